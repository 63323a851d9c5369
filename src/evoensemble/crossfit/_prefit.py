"""Scores of estimators that are already fitted, on rows that they did not see."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from evoensemble._budget import stopwatch
from evoensemble._errors import InputError, listing
from evoensemble.crossfit._jobs import Dropped, checked_scores
from evoensemble.data._dataset import Dataset
from evoensemble.data._score_set import ScoreSet
from evoensemble.data._splits import Splits
from evoensemble.learners._frozen._user import UserPredictor, scoring_method
from evoensemble.learners._pools import named_entries, require_regressor
from evoensemble.learners._protocol import Predictor


def prefit_scores(
    estimators: Any, dataset: Dataset, splits: Splits
) -> tuple[ScoreSet, dict[str, Predictor]]:
    """Score a validation set. Nothing is fitted; `splits` only gives the fusion its folds.

    Each reads the table as the user gave it. A classifier must have exactly these classes.
    """
    if isinstance(estimators, str):
        raise InputError(f"fitted estimators must be given as a list, not the pool {estimators!r}")
    labels, n_outputs = _plain(dataset.target.classes), dataset.target.n_outputs
    predictors: dict[str, Predictor] = {
        name: _predictor(name, estimator, labels) for name, estimator in named_entries(estimators)
    }
    scores = np.empty((len(predictors), n_outputs, len(dataset)), np.float32)
    seconds, role = np.empty(len(predictors)), "classifier" if labels else "regressor"
    for index, (name, predictor) in enumerate(predictors.items()):
        elapsed = stopwatch()
        try:
            own = checked_scores(predictor, dataset.features, n_outputs)
            scores[index] = dataset.target.standardised(own).T
        except Exception as error:
            reason = Dropped.by(error).reason
            raise InputError(f"{role} {name!r} cannot score these rows: {reason}") from error
        seconds[index] = elapsed()
    scores[:, :, splits.folds < 0] = 0
    known = dataset.target, dataset.y, dataset.weights, splits.folds, dataset.group_ids
    return replace(
        ScoreSet.without_learners(*known, splits.ordered),
        scores=scores,
        names=tuple(predictors),
        kinds=tuple(predictor.kind for predictor in predictors.values()),
        fit_seconds=np.zeros(len(predictors)),
        predict_seconds=seconds,
    ), predictors


def _plain(classes: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(label.item() if isinstance(label, np.generic) else label for label in classes)


def _predictor(name: str, estimator: Any, labels: tuple[Any, ...]) -> UserPredictor:
    while isinstance(estimator, FrozenEstimator):
        estimator = estimator.estimator
    if not labels:
        require_regressor(name, estimator)
        return UserPredictor(estimator, "predict", None, np.zeros(1, np.int32), 1)
    method = scoring_method(estimator)
    if method is None or isinstance(estimator, type) or not hasattr(estimator, "classes_"):
        raise InputError(f"{name!r} is not a fitted classifier: it has no classes_")
    own = _plain(estimator.classes_)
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
