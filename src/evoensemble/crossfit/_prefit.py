"""Scores of classifiers that are already fitted, on rows that they did not see."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from evoensemble._errors import InputError, listing
from evoensemble.crossfit._cross_fitter import plain_labels
from evoensemble.crossfit._jobs import Dropped, checked_scores
from evoensemble.data._features import Features
from evoensemble.data._score_set import ScoreSet
from evoensemble.data._splits import Splits, group_ids
from evoensemble.learners._frozen._user import UserPredictor, scoring_method
from evoensemble.learners._pools import named_entries
from evoensemble.learners._protocol import Predictor


def prefit_scores(
    estimators: Any,
    features: Features,
    y: np.ndarray,
    classes: Sequence[Any],
    *,
    weights: np.ndarray | None,
    groups: Any,
    splits: Splits,
) -> tuple[ScoreSet, dict[str, Predictor]]:
    """Score a validation set. Nothing is fitted; `splits` only gives the fusion its folds.

    Each classifier reads the table as the user gave it, and must have exactly these classes.
    """
    if isinstance(estimators, str):
        raise InputError(f"fitted classifiers must be given as a list, not the pool {estimators!r}")
    labels = plain_labels(classes)
    predictors: dict[str, Predictor] = {
        name: _predictor(name, estimator, labels) for name, estimator in named_entries(estimators)
    }
    scores = np.empty((len(predictors), len(labels), len(y)), np.float32)
    seconds = np.empty(len(predictors))
    for index, (name, predictor) in enumerate(predictors.items()):
        started = time.perf_counter()
        try:
            scores[index] = checked_scores(predictor, features, len(labels)).T
        except Exception as error:
            reason = Dropped.by(error).reason
            raise InputError(f"classifier {name!r} cannot score these rows: {reason}") from error
        seconds[index] = time.perf_counter() - started
    scores[:, :, splits.folds < 0] = 0
    score_set = ScoreSet(
        scores=scores,
        names=tuple(predictors),
        kinds=tuple(predictor.kind for predictor in predictors.values()),
        classes=labels,
        y=np.asarray(y, np.int32),
        weights=None if weights is None else np.asarray(weights, np.float64),
        folds=splits.folds,
        groups=group_ids(groups, len(y)),
        ordered=splits.ordered,
        fit_seconds=np.zeros(len(predictors)),
        predict_seconds=seconds,
    )
    return score_set, predictors


def _predictor(name: str, estimator: Any, labels: tuple[Any, ...]) -> UserPredictor:
    while isinstance(estimator, FrozenEstimator):
        estimator = estimator.estimator
    method = scoring_method(estimator)
    if method is None or isinstance(estimator, type) or not hasattr(estimator, "classes_"):
        raise InputError(f"{name!r} is not a fitted classifier: it has no classes_")
    own = plain_labels(estimator.classes_)
    if len(own) != len(labels) or set(own) != set(labels):
        raise InputError(
            f"classifier {name!r} has the classes {listing(own)}, but the validation labels are "
            f"{listing(labels)}" + _type_hint(own, labels)
        )
    if method == "decision_function" and len(own) > 2 and _is_pairwise(estimator):
        raise InputError(f"classifier {name!r} needs decision_function_shape='ovr'")
    seen = np.array([labels.index(label) for label in own], np.int32)
    return UserPredictor(estimator, method, None, seen, len(labels))


def _type_hint(own: tuple[Any, ...], labels: tuple[Any, ...]) -> str:
    kinds = [type(each[0]).__name__ for each in (own, labels) if each]
    return f" ({' against '.join(kinds)})" if len(set(kinds)) > 1 else ""


def _is_pairwise(estimator: Any) -> bool:
    settings = estimator.get_params(deep=True) if hasattr(estimator, "get_params") else {}
    return any(k.endswith("decision_function_shape") and v == "ovo" for k, v in settings.items())
