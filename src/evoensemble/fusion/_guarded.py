"""The default fusion step: calibrate, seed, search, and keep what wins on rows held back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import Node, apply, scores_in
from evoensemble.fusion._blend import Blend, readable, refit
from evoensemble.fusion._calibration import Calibration, calibrate
from evoensemble.fusion._decisions import bias_shift, decision_offsets
from evoensemble.fusion._evolution import evolve_blends
from evoensemble.fusion._holdout import are_lopsided, guard_split, thinned
from evoensemble.fusion._predict import predictions_of
from evoensemble.fusion._sample import Sample
from evoensemble.fusion._seeds import seed_blends
from evoensemble.fusion._settings import Found, Generation, Outcome, Settings
from evoensemble.metrics._metric import LOG_LOSS, Metric, Predictions
from evoensemble.metrics._uncertainty import paired_gain
from evoensemble.scores._score_set import ScoreSet

LEAST_ROWS_TO_SEARCH = 50
GUARD_ERRORS = 1.5  # paired standard errors by which a challenger must win
_STEP_METRICS = ("balanced_accuracy", "macro_f1", "mcc")

# A formula has few constants, so more cells (rows x classes) than these add time and little else.
_CALIBRATION_CELLS = (8_000, 20_000)  # for each learner, by how many share the next figure
_ALL_CALIBRATION_CELLS = 400_000
_SEARCH_CELLS = 30_000
FIT_CELLS = 100_000
_LEAST_ROWS_A_CLASS = 50


class _Searched(NamedTuple):
    winner: Blend | None  # None if no challenger beat the best seed
    seeds: list[Blend]
    calibrations: Mapping[str, Calibration]
    history: list[Generation]


def fuse_guarded(scores: ScoreSet, settings: Settings) -> Found:
    searched = None
    if are_lopsided(scores):
        calibrations = _calibrated(
            thinned(scores, rows_for(FIT_CELLS, scores), 0), settings
        ).calibrations
        scores = scores.of_learners([name for name, c in calibrations.items() if not c.reversed])
    elif (
        len(scores) >= LEAST_ROWS_TO_SEARCH and settings.generations and not settings.out_of_time()
    ):
        searched = _guarded_search(scores, settings)
    rows = thinned(scores, rows_for(FIT_CELLS, scores), settings.seed)
    outcome: Outcome = "blend"
    if searched is not None and searched.winner is not None:
        # Its inner constants were tuned to these calibrations, so they stay as the guard saw them.
        sample = Sample(rows.of_learners(searched.winner.learners()), searched.calibrations)
        blend, outcome = refit(searched.winner, sample), "evolved"
    else:
        if searched is not None and searched.seeds[0].terms and len(rows) < len(scores):
            # The search had rows enough to calibrate, and to tell which learners matter.
            names = [name for seed in searched.seeds[:2] for name in seed.learners()]
            sample = Sample(rows.of_learners(names), searched.calibrations)
        else:
            sample = _calibrated(rows, settings)
        blend = seed_blends(sample, settings.max_learners)[0]
    parts = _with_decisions(blend, sample, settings)
    history = [] if searched is None else searched.history
    return Found(parts, outcome if parts.learners() else "class shares", history)


def rows_for(cells: int, scores: ScoreSet) -> int:
    n_classes = len(scores.classes)
    return max(cells // n_classes, _LEAST_ROWS_A_CLASS * n_classes)


def _calibrated(scores: ScoreSet, settings: Settings) -> Sample:
    cells = np.clip(_ALL_CALIBRATION_CELLS // max(len(scores.names), 1), *_CALIBRATION_CELLS)
    rows = thinned(scores, rows_for(int(cells), scores), settings.seed + 1)
    return Sample(scores, calibrate(rows), settings.n_threads)


def _guarded_search(scores: ScoreSet, settings: Settings) -> _Searched | None:
    search_rows, guard_rows = guard_split(scores)
    if min(len(search_rows), len(guard_rows)) < LEAST_ROWS_TO_SEARCH // 5:
        return None
    rows = thinned(scores, rows_for(_SEARCH_CELLS, scores), settings.seed, search_rows)
    sample = _calibrated(rows, settings)
    seeds = seed_blends(sample, settings.max_learners)
    challengers, history = evolve_blends(seeds, sample, settings)
    if settings.metric is not LOG_LOSS:  # the seeds were ranked by log-loss
        challengers = seeds[1:4] + challengers
    if not challengers:
        return _Searched(None, seeds, sample.calibrations, history)
    guard = thinned(scores, rows_for(FIT_CELLS, scores), settings.seed, guard_rows)
    entries = [
        predictions_of(_with_decisions(blend, sample, settings), guard)
        for blend in (seeds[0], *challengers)
    ]
    winner = guard_winner(entries, settings.metric, guard.groups)
    return _Searched([None, *challengers][winner], seeds, sample.calibrations, history)


def guard_winner(entries: Sequence[Predictions], metric: Metric, groups: np.ndarray | None) -> int:
    """The index of the last entry to beat the one that held the title, starting with the first."""
    winner = 0
    for index, entry in enumerate(entries[1:], 1):
        gain, error = paired_gain(LOG_LOSS, entry, entries[winner], groups)
        wins = gain > GUARD_ERRORS * error
        if metric is not LOG_LOSS:
            gain, error = paired_gain(metric, entry, entries[winner], groups)
            # A step metric is noisy, so a clear win in log-loss counts unless the metric objects.
            wins = gain > (GUARD_ERRORS + 0.5) * error or (wins and gain >= 0)
        if wins:
            winner = index
    return winner


def _parts(body: Node, sample: Sample) -> Parts:
    used = dict.fromkeys(leaf.learner for leaf in scores_in(body) if leaf.calibrated)
    calibrations = {name: sample.calibrations[name].tree for name in used}
    return Parts(apply("softmax", body), calibrations, sample.scores.classes)


def _with_decisions(blend: Blend, sample: Sample, settings: Settings) -> Parts:
    parts, metric = _parts(readable(blend, sample), sample), settings.metric
    if settings.costs is not None:
        return replace(parts, costs=tuple(map(tuple, settings.costs.tolist())))
    if metric.name in _STEP_METRICS:
        offsets = decision_offsets(metric, predictions_of(parts, sample.scores))
        return replace(parts, offsets=tuple((offsets + 0.0).tolist())) if offsets.any() else parts
    if metric.name == "custom":
        shift = bias_shift(metric, predictions_of(parts, sample.scores), sample.scores.groups)
        if shift.any():
            return _parts(readable(blend._replace(bias=blend.bias + shift), sample), sample)
    return parts
