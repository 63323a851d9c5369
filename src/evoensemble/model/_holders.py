"""From an estimator to the model that it holds."""

from collections.abc import Mapping
from typing import Any

from evoensemble import learners
from evoensemble.data._target import Target
from evoensemble.metrics._summary import Summary
from evoensemble.model._model import ESTIMATOR_NAMES, Member, Model

OWN_ESTIMATORS = (*ESTIMATOR_NAMES.values(), *learners.__all__)


class ModelHolder:
    """An estimator whose fit is a `Model`."""

    def _fitted_model(self) -> Model:
        raise NotImplementedError


def is_ours(estimator: object) -> bool:
    """A user's subclass is not ours: its behaviour is not in the model."""
    kind = type(estimator)
    return kind.__name__ in OWN_ESTIMATORS and kind.__module__.startswith("evoensemble.")


def is_model(estimator: object) -> bool:
    return isinstance(estimator, ModelHolder) or is_ours(estimator)


def model_of(estimator: Any) -> Model:
    """That of an ensemble, or a classic learner as a model of one member."""
    if isinstance(estimator, ModelHolder):
        return estimator._fitted_model()
    from sklearn.utils.validation import check_is_fitted

    check_is_fitted(estimator)
    return lone_learner(type(estimator).__name__, vars(estimator))


def lone_learner(name: str, fitted: Mapping[str, Any]) -> Model:
    """From a classic learner's fitted attributes."""
    members, target = (Member(name, fitted["model_"]),), Target(fitted["classes_"])
    nothing = Summary("", "", "", {}, {}, 0, {}, {})
    return Model(fitted["schema_"], target, members, fitted["declared_classes_"], nothing)
