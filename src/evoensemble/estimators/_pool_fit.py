"""The steps of a fusion fit: score the pool, fuse, and refit the learners that were kept."""

import time
from dataclasses import replace
from typing import Any

from evoensemble.estimators._base import Training
from evoensemble.estimators._fused import fused
from evoensemble.fusion._settings import Settings
from evoensemble.learners._pools import resolve_pool
from evoensemble.scores._out_of_fold import out_of_fold_scores, refit
from evoensemble.scores._prefit import prefit_scores
from evoensemble.scores._score_set import require_room_for_scores
from evoensemble.scores._splits import Splits, make_splits

_LEARNERS_SHARE_OF_TIME = 0.8


def fit_and_fuse(model: Any, training: Training, groups: Any, settings: Settings) -> dict[str, Any]:
    labels, features, deadline = training.labels, training.features, settings.deadline
    pool = model.preset.partition("-")[0] if model.estimators is None else model.estimators
    learners = resolve_pool(pool, seed=settings.seed, classes=labels.classes.tolist())
    require_room_for_scores(len(learners), len(labels.classes), len(features))
    splits = _splits(model.cv, training, groups, settings)
    jobs: dict[str, Any] = {
        "weights": labels.learner_weights(),
        "seed": settings.seed,
        "n_jobs": model.n_jobs,
        "progress": settings.progress,
    }
    if deadline is not None:
        spare = (1 - _LEARNERS_SHARE_OF_TIME) * (deadline - time.monotonic())
        deadline -= spare
    scores, skipped = out_of_fold_scores(
        learners,
        features,
        labels.y,
        labels.plain_classes(),
        groups=groups,
        splits=splits,
        deadline=deadline,
        **jobs,
    )
    if settings.deadline is not None and scores.fit_seconds is not None:
        refits = float(scores.fit_seconds.sum()) / max(len(splits) - 1, 1)
        settings = replace(settings, deadline=settings.deadline - refits)
    fitted = fused(replace(scores, weights=labels.weights), settings)
    kept = [learner for learner in learners if learner.name in fitted["formula_"].learners]
    predictors = refit(kept, features, labels.y, len(labels.classes), scores=scores, **jobs)
    return {**fitted, "_predictors": predictors, "skipped_": skipped}


def fuse_fitted(model: Any, training: Training, groups: Any, settings: Settings) -> dict[str, Any]:
    labels = training.labels
    scores, predictors = prefit_scores(
        model.estimators,
        training.features,
        labels.y,
        labels.classes.tolist(),
        weights=labels.weights,
        groups=groups,
        splits=_splits(model.cv, training, groups, settings),
    )
    fitted = fused(replace(scores, classes=labels.plain_classes()), settings)
    kept = {name: predictors[name] for name in fitted["formula_"].learners}
    return {**fitted, "_predictors": kept, "skipped_": {}}


def _splits(cv: Any, training: Training, groups: Any, settings: Settings) -> Splits:
    folds, features = 5 if settings.method == "guarded" else 10, training.features
    table = features.values if features.source is None else features.source
    return make_splits(folds if cv is None else cv, table, training.labels.y, groups, settings.seed)
