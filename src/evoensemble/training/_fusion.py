"""The steps of a fusion fit: score the pool, fuse, and refit the learners that were kept."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evoensemble._budget import current_interrupt
from evoensemble._errors import notify
from evoensemble.crossfit._cores import worker_count
from evoensemble.crossfit._cross_fitter import CrossFitter, report_dropped
from evoensemble.crossfit._jobs import ALL_ROWS, Job, is_built_in
from evoensemble.crossfit._out_of_fold import as_read_by
from evoensemble.crossfit._pacing import LEADERS, affordable_rows, refit_seconds
from evoensemble.crossfit._prefit import prefit_scores
from evoensemble.crossfit._workers import n_slots
from evoensemble.data._score_set import ScoreSet, require_room_for_scores
from evoensemble.data._splits import Splits, make_splits
from evoensemble.estimators._base import Training
from evoensemble.estimators._fused import fused
from evoensemble.learners._pools import resolve_pool
from evoensemble.learners._protocol import Learner
from evoensemble.search.fusion._settings import Settings
from evoensemble.training._options import least_fusion_seconds, search_deadline
from evoensemble.training._pool_search import evolve_pool
from evoensemble.training._racing import score_pool

_ENOUGH_ROWS = 48_000  # held out; a formula has few constants, and gains nothing from more
_ENOUGH_OF_A_CLASS, _TOO_RARE_TO_WAIT_FOR = 200, 20
# Rows are given up for time only where the first fold alone is guessed at this many limits.
_HOPELESS = 2.0
_SAMPLE_SHARE = 0.8  # of the time, for the first fold of a sample
_FUSION_SHARE = 0.1  # of the time that is left when the pool starts to evolve


def fit_and_fuse(model: Any, training: Training, groups: Any, settings: Settings) -> dict[str, Any]:
    pool = model.preset.partition("-")[0] if model.estimators is None else model.estimators
    learners = resolve_pool(pool, seed=settings.seed, classes=training.labels.classes.tolist())
    race = model.estimators is None and model.cv is None and settings.method == "guarded"
    with open_scorer(model, training, groups, settings, learners) as fitter:
        scores = score_pool(
            fitter, learners, training.labels.weights, race=race, budget=settings.budget
        )
        if model.preset != "best":
            return fuse_and_refit(fitter, scores, settings)
        scores, recipes = evolve_pool(fitter, scores, settings, _end_of_evolving(fitter, scores))
        settings = replace(settings, newcomers=tuple(recipes))
        return {**fuse_and_refit(fitter, scores, settings), "recipes": recipes}


def _end_of_evolving(fitter: CrossFitter, scores: ScoreSet) -> float:
    sizes = len(scores.names), len(scores.classes), int(scores.scored.sum())
    left = fitter.seconds_left() * (1 - _FUSION_SHARE) - least_fusion_seconds(*sizes)
    return time.monotonic() + left


def open_scorer(
    model: Any, training: Training, groups: Any, settings: Settings, learners: Sequence[Learner]
) -> CrossFitter:
    """With as many of the splits and rows as these learners need, and have time for."""
    labels, features = training.labels, as_read_by(learners, training.features)
    require_room_for_scores(len(learners), len(labels.classes), len(features))
    splits = _splits(model.cv, training, groups, settings)
    if model.cv is None and settings.method == "guarded":
        splits = splits.first(_enough_folds(splits, labels.y))
    if settings.deadline is not None:
        splits = _within_reach(splits, training, learners, settings, model.n_jobs)
    return CrossFitter(
        features,
        labels.y,
        labels.plain_classes(),
        weights=labels.learner_weights(),
        groups=groups,
        splits=splits,
        seed=settings.seed,
        n_jobs=model.n_jobs,
        deadline=settings.deadline,
        memory=model.memory,
        progress=settings.progress,
    )


def fuse_and_refit(fitter: CrossFitter, scores: ScoreSet, settings: Settings) -> dict[str, Any]:
    """The fitted attributes. The search leaves time to refit a few of the learners."""
    runner, skipped = fitter.runner, report_dropped(fitter.dropped, True)
    fitter.forget([name for name in fitter.learners if name not in scores.names])
    if (deadline := search_deadline(settings.deadline, scores)) is not None:
        refits = runner.cheapest_first(
            Job(fitter.learners[name], ALL_ROWS) for name in scores.names
        )
        deadline -= refit_seconds(runner, refits[-LEADERS:])
    fitted = fused(scores, replace(settings, deadline=deadline, interrupted=runner.interrupt))
    kept = [fitter.learners[name] for name in scores.names if name in fitted["formula_"].learners]
    return {**fitted, "_predictors": fitter.refit(kept), "skipped_": skipped}


def fuse_fitted(model: Any, training: Training, groups: Any, settings: Settings) -> dict[str, Any]:
    labels, interrupt = training.labels, current_interrupt()
    scores, predictors = prefit_scores(
        model.estimators,
        training.features,
        labels.y,
        labels.classes.tolist(),
        weights=labels.weights,
        groups=groups,
        splits=_splits(model.cv, training, groups, settings),
    )
    interrupt.can_finish = True
    deadline = search_deadline(settings.deadline, scores)
    settings = replace(settings, deadline=deadline, interrupted=interrupt)
    fitted = fused(replace(scores, classes=labels.plain_classes()), settings)
    kept = {name: predictors[name] for name in fitted["formula_"].learners}
    return {**fitted, "_predictors": kept, "skipped_": {}}


def _splits(cv: Any, training: Training, groups: Any, settings: Settings) -> Splits:
    folds, features = 5 if settings.method == "guarded" else 10, training.features
    table = features.values if features.source is None else features.source
    return make_splits(folds if cv is None else cv, table, training.labels.y, groups, settings.seed)


def _enough_folds(splits: Splits, y: np.ndarray) -> int:
    counts = np.bincount(y)
    wanted = np.where(counts < _TOO_RARE_TO_WAIT_FOR, 0, counts.clip(max=_ENOUGH_OF_A_CLASS))
    held = np.zeros_like(counts)
    for n_folds, (_, test) in enumerate(splits.pairs, 1):
        held += np.bincount(y[test], minlength=len(counts))
        if held.sum() >= _ENOUGH_ROWS and (held >= wanted).all():
            return n_folds
    return len(splits)


def _within_reach(
    splits: Splits,
    training: Training,
    learners: Sequence[Any],
    settings: Settings,
    n_jobs: int | None,
) -> Splits:
    """A good learner on a sample of the rows beats a crude one on all of them."""
    assert settings.deadline is not None
    features, y, n_classes = training.features, training.labels.y, len(training.labels.classes)
    left, workers = settings.deadline - time.monotonic(), n_slots(worker_count(n_jobs))

    def first_fold_seconds(share: float) -> float:
        n_rows = max(int(share * len(splits.pairs[0][0])), 1)
        part = replace(features, values=features.values[:n_rows])
        guesses = [e.expected_seconds(part, n_classes) for e in learners if is_built_in(e)]
        return max([sum(guesses) / workers, *guesses])

    if first_fold_seconds(1) <= _HOPELESS * max(left, 0):
        return splits
    shares = (2.0**-halvings for halvings in range(1, 20))
    share = next((each for each in shares if first_fold_seconds(each) < _SAMPLE_SHARE * left), 0)
    rows = affordable_rows(y, share, settings.seed)
    if rows is None or not len(fewer := splits.among(rows)):
        return splits
    notify(
        f"the time limit leaves time to compare the learners on {len(rows):,} of {len(y):,} rows"
    )
    return fewer
