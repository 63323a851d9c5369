"""The default fusion step: calibrate, seed, search, and keep what wins on rows held back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from evoensemble._budget import TimeBudget
from evoensemble.data._score_set import ScoreSet
from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import Node, apply, score, scores_in
from evoensemble.metrics._metric import Metric, Predictions
from evoensemble.metrics._uncertainty import paired_gain
from evoensemble.search._holdout import are_lopsided, subsample, validation_split
from evoensemble.search._search import Generation, Outcome, SearchResult
from evoensemble.search.fusion._blend import Blend, Term, readable, refit
from evoensemble.search.fusion._calibration import calibrate, upright
from evoensemble.search.fusion._cost_limit import CostLimit
from evoensemble.search.fusion._decisions import bias_shift, decision_offsets, numeric_shift
from evoensemble.search.fusion._evolution import evolve_blends
from evoensemble.search.fusion._own_units import in_own_units
from evoensemble.search.fusion._predict import predictions_of
from evoensemble.search.fusion._search_data import SearchData
from evoensemble.search.fusion._seeds import Seeder, is_pool
from evoensemble.search.fusion._settings import Settings

LEAST_ROWS_TO_SEARCH = 50
GUARD_ERRORS = 1.5  # paired standard errors by which a challenger must win
_STEP_METRICS = ("balanced_accuracy", "macro_f1", "mcc")

# A formula has few constants, so more cells (rows x classes) than these add time and little else.
_CALIBRATION_CELLS = (8_000, 20_000)  # for each learner, by how many share the next figure
_ALL_CALIBRATION_CELLS = 400_000
_SEARCH_CELLS = 30_000
FIT_CELLS = 100_000
HURRIED_CELLS = 8_000  # once the time is up
_LEAST_ROWS_A_CLASS = 50
_UNMOVED = 1e12  # a ridge


class _Searched(NamedTuple):
    winner: Blend | None  # None if no challenger beat the best seed
    seeds: list[Blend]
    seeder: Seeder
    history: list[Generation]


class Blender:
    """The best simple blend within any limit, for the menu. It does nothing until it is asked."""

    def __init__(self, seeder: Callable[[], Seeder], settings: Settings) -> None:
        self._seeder, self._settings = cache(seeder), settings
        self._blends: dict[CostLimit, Blend] = {}

    def _blend(self, limit: CostLimit) -> Blend:
        if limit not in self._blends:
            self._blends[limit] = self._seeder().blends(limit)[0]
        return self._blends[limit]

    def members(self, limit: CostLimit) -> tuple[tuple[str, ...], float]:
        """Its learners, and its loss on the rows that chose them."""
        return self._blend(limit).learners(), self._blend(limit).loss

    def parts(self, limit: CostLimit) -> Parts:
        return _with_decisions(self._blend(limit), self._seeder().sample, self._settings)


@dataclass(frozen=True, kw_only=True)
class GuardedResult(SearchResult[Parts]):
    blender: Blender


def fuse_guarded(scores: ScoreSet, settings: Settings, budget: TimeBudget) -> GuardedResult:
    searched, lopsided, hurried = None, are_lopsided(scores), budget.expired()
    may_search = settings.generations and not (lopsided or hurried or settings.monotone)
    if len(scores) >= LEAST_ROWS_TO_SEARCH and may_search:
        searched = _guarded_search(scores, settings, budget)
    cells = HURRIED_CELLS if hurried else FIT_CELLS
    rows = subsample(scores, rows_for(cells, scores), settings.seed)
    # A search with all the rows that a calibration takes could also tell which learners matter.
    trusted = searched is not None and (
        len(rows) < len(scores) or len(searched.seeder.sample.scores) >= _calibration_rows(scores)
    )

    @cache
    def seeder() -> Seeder:
        if searched is not None and trusted and searched.seeds[0].terms:
            return searched.seeder
        sample = _calibrated(rows, settings)
        # A few numbers have no strata, by which to tell whether their folds are lopsided.
        if lopsided or (sample.numeric and not scores.strata.any()):
            sample = SearchData(rows.of_learners(upright(sample.calibrations)), sample.calibrations)
        return Seeder(sample, monotone=settings.monotone)

    outcome: Outcome = "blend"
    if searched is not None and searched.winner is not None:
        # Its inner constants were tuned to these calibrations, so they stay as the guard saw them.
        calibrations = searched.seeder.sample.calibrations
        sample = SearchData(rows.of_learners(searched.winner.learners()), calibrations)
        blend = refit(searched.winner, sample)
        if not (is_pool(blend, sample) or any(searched.winner is seed for seed in searched.seeds)):
            outcome = "evolved"
    elif searched is not None and seeder() is searched.seeder:
        names = [name for seed in searched.seeds[:2] for name in seed.learners()]
        sample = SearchData(rows.of_learners(names), searched.seeder.sample.calibrations)
        blend = Seeder(sample).blends(settings.cost_limit)[0]
    else:
        sample, blend = seeder().sample, seeder().blends(settings.cost_limit)[0]
    parts = _with_decisions(blend, sample, settings)
    history = [] if searched is None else searched.history
    outcome = outcome if parts.learners() else "class shares"
    return GuardedResult(parts, outcome, history, blender=Blender(seeder, settings))


def glass_alone(scores: ScoreSet, settings: Settings) -> Parts:
    """The last learner as it is, but for a constant, so that its terms keep their sizes."""
    alone = scores.of_learners(scores.names[-1:])
    sample = _calibrated(subsample(alone, rows_for(FIT_CELLS, alone), settings.seed), settings)
    whole = Term(score(alone.names[0]), 1.0, _UNMOVED)
    fitted = refit(Blend((whole,), np.zeros(alone.n_outputs)), sample)
    return _with_decisions(fitted._replace(terms=(whole,)), sample, settings)


def rows_for(cells: int, scores: ScoreSet) -> int:
    n_classes = scores.n_outputs
    return max(cells // n_classes, _LEAST_ROWS_A_CLASS * n_classes)


def _calibration_rows(scores: ScoreSet) -> int:
    cells = np.clip(_ALL_CALIBRATION_CELLS // max(len(scores.names), 1), *_CALIBRATION_CELLS)
    return rows_for(int(cells), scores)


def _calibrated(scores: ScoreSet, settings: Settings) -> SearchData:
    rows = subsample(scores, _calibration_rows(scores), settings.seed + 1)
    return SearchData(scores, calibrate(rows, monotone=settings.monotone), settings.n_threads)


def _guarded_search(scores: ScoreSet, settings: Settings, budget: TimeBudget) -> _Searched | None:
    search_rows, validation_rows = validation_split(scores)
    if min(len(search_rows), len(validation_rows)) < LEAST_ROWS_TO_SEARCH // 5:
        return None
    rows = subsample(scores, rows_for(_SEARCH_CELLS, scores), settings.seed, search_rows)
    seeder = Seeder(_calibrated(rows, settings))
    sample, seeds = seeder.sample, seeder.blends(settings.cost_limit)
    challengers, history = _evolved_within_limit(seeds, sample, settings, budget)
    if not _ranks_as_its_loss(settings.metric):  # by which the seeds were ranked
        challengers = seeds[1:4] + challengers
    if not challengers:
        return _Searched(None, seeds, seeder, history)
    validation = subsample(scores, rows_for(FIT_CELLS, scores), settings.seed, validation_rows)
    entries = [
        predictions_of(_with_decisions(blend, sample, settings), validation)
        for blend in (seeds[0], *challengers)
    ]
    winner = guard_winner(entries, settings.metric, validation.groups)
    return _Searched([None, *challengers][winner], seeds, seeder, history)


def _evolved_within_limit(
    seeds: list[Blend], sample: SearchData, settings: Settings, budget: TimeBudget
) -> tuple[list[Blend], list[Generation]]:
    """The search counts learners but knows no costs, so it is offered those with room to join."""
    if settings.max_latency is None:
        return evolve_blends(seeds, sample, settings, budget)
    scores, allows = sample.scores, CostLimit(latency=settings.max_latency).on(sample.scores)
    names = {name for seed in seeds[:2] for name in seed.learners()}
    names |= {name for name in scores.names if allows([*seeds[0].learners(), name])}
    offered = SearchData(scores.of_learners(names), sample.calibrations, settings.n_threads)
    blends, history = evolve_blends(seeds[:2], offered, settings, budget)
    return [blend for blend in blends if allows(blend.learners())], history


def guard_winner(entries: Sequence[Predictions], metric: Metric, groups: np.ndarray | None) -> int:
    """The index of the last entry to beat the one that held the title, starting with the first."""
    winner = 0
    for index, entry in enumerate(entries[1:], 1):
        gain, error = paired_gain(metric.loss, entry, entries[winner], groups)
        wins = gain > GUARD_ERRORS * error
        if not _ranks_as_its_loss(metric):
            gain, error = paired_gain(metric, entry, entries[winner], groups)
            # A step metric is noisy, so a clear win in log-loss counts unless the metric objects.
            wins = gain > (GUARD_ERRORS + 0.5) * error or (wins and gain >= 0)
        if wins:
            winner = index
    return winner


def _ranks_as_its_loss(metric: Metric) -> bool:
    return metric.name in (metric.fitted_by, "r2")


def _parts(body: Node, sample: SearchData) -> Parts:
    if sample.numeric:
        return in_own_units(body, sample.scores)
    used = dict.fromkeys(leaf.learner for leaf in scores_in(body) if leaf.calibrated)
    calibrations = {name: sample.calibrations[name].tree for name in used}
    return Parts(apply("softmax", body), calibrations, sample.scores.classes)


def _with_decisions(blend: Blend, sample: SearchData, settings: Settings) -> Parts:
    parts, metric = _parts(readable(blend, sample), sample), settings.metric
    if settings.costs is not None:
        return replace(parts, costs=tuple(map(tuple, settings.costs.tolist())))
    if metric.name in _STEP_METRICS:
        offsets = decision_offsets(metric, predictions_of(parts, sample.scores))
        return replace(parts, offsets=tuple((offsets + 0.0).tolist())) if offsets.any() else parts
    if metric.name == "custom":
        said, target = predictions_of(parts, sample.scores), sample.scores.numeric_target
        shift = (numeric_shift if target else bias_shift)(metric, said, sample.scores.groups)
        shift = shift / target.scale if target else shift
        if shift.any():
            return _parts(readable(blend._replace(bias=blend.bias + shift), sample), sample)
    return parts
