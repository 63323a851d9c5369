"""From a pool's name, or a user's list of estimators, to learners."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import is_dataclass, replace
from typing import Any

from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from evoensemble._errors import InputError, listing
from evoensemble._extras import require_extra
from evoensemble.data._numeric_target import AnyTarget, NumericTarget
from evoensemble.learners._frozen._user import scoring_method
from evoensemble.learners._named import FOR_CLASSES, FOR_NUMBERS, NUMERIC_POOLS, OPTIONAL, POOLS
from evoensemble.learners._protocol import Learner
from evoensemble.learners._user import UserLearner, suitable_style, unfitted_copy


def resolve_pool(
    estimators: Any, *, seed: int = 0, target: AnyTarget | None = None
) -> list[Learner]:
    """The learners of a named pool, or of a list.

    A list may hold (name, estimator) pairs, bare estimators, learners, and the names of the
    default pool's learners. `seed` picks a homogeneous pool's features. Without a `target` they
    are for classes, and a `class_weight` keyed by label is not translated to class indices.
    """
    numeric = isinstance(target, NumericTarget)
    classes = () if target is None else target.classes.tolist()
    if isinstance(estimators, str):
        if estimators not in (pools := NUMERIC_POOLS if numeric else POOLS):
            raise InputError(f"unknown pool {estimators!r}; choose from {listing(pools, 30)}")
        if isinstance(target, NumericTarget):
            return list(NUMERIC_POOLS[estimators](target))
        return list(POOLS[estimators](seed))
    return [_as_learner(name, entry, classes, numeric) for name, entry in named_entries(estimators)]


def plain_twin(learner: Any) -> Learner:
    """A built-in learner again, without made features."""
    return replace(learner, name=f"{learner.name}_plain", plain=True)


def named_entries(estimators: Any) -> list[tuple[str, Any]]:
    """A user's list or dict as pairs with distinct names."""
    if isinstance(estimators, Mapping):
        estimators = list(estimators.items())
    if not isinstance(estimators, list | tuple) or not estimators:
        raise InputError("estimators must be a pool's name or a list of (name, estimator) pairs")
    given = [_given_name(position, entry) for position, entry in enumerate(estimators)]
    counts = Counter(name for name, _ in given if name is not None)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"estimators repeats the name {listing(repeated)}")
    taken, pairs = set(counts), []
    for name, entry in given:
        pairs.append((name or _free_name(entry, taken), entry))
        taken.add(pairs[-1][0])
    return pairs


def _given_name(position: int, entry: Any) -> tuple[str | None, Any]:
    if isinstance(entry, str):
        return entry, entry
    if not isinstance(entry, list | tuple):
        return (entry.name if _is_learner(entry) else None), entry
    if len(entry) != 2 or not isinstance(entry[0], str) or not entry[0].strip():
        raise InputError(f"estimators[{position}] is not a (name, estimator) pair")
    return entry[0], entry[1]


def _free_name(estimator: Any, taken: set[str]) -> str:
    while isinstance(estimator, Pipeline | FrozenEstimator):
        estimator = estimator[-1] if isinstance(estimator, Pipeline) else estimator.estimator
    kind = estimator if isinstance(estimator, type) else type(estimator)
    stem = kind.__name__.replace("Classifier", "").replace("Regressor", "") or "classifier"
    stem = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", stem).lower()
    names = (stem if number == 1 else f"{stem}_{number}" for number in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)


def _is_learner(entry: Any) -> bool:
    named = isinstance(getattr(entry, "name", None), str) and hasattr(entry, "fit")
    return named and not hasattr(entry, "get_params") and scoring_method(entry) is None


def _as_learner(name: str, entry: Any, classes: Sequence[Any], numeric: bool) -> Learner:
    if isinstance(entry, str):
        if entry not in (known := FOR_NUMBERS if numeric else FOR_CLASSES):
            raise InputError(f"unknown learner {entry!r}; choose from {listing(known, 30)}")
        if known[entry] in OPTIONAL:
            require_extra(entry, "boosting", f"the learner {name!r} needs")
        entry = known[entry]
    if isinstance(entry, type):
        raise InputError(f"estimator {name!r} is a class; pass an instance: {entry.__name__}()")
    if _is_learner(entry):
        if entry.name != name and not is_dataclass(entry):
            raise InputError(f"the learner {entry.name!r} cannot be renamed {name!r}")
        return entry if entry.name == name else replace(entry, name=name)
    if any(isinstance(part, FrozenEstimator) for part in nested_parts(entry)):
        raise InputError(
            f"estimator {name!r} is or holds a FrozenEstimator, whose out-of-fold scores would be "
            "in-sample; pass it unfitted, or fuse fitted estimators on a validation set"
        )
    if numeric:
        require_regressor(name, entry)
        return UserLearner(name, entry, suitable_style(entry))
    regressor = isinstance(entry, BaseEstimator) and is_regressor(entry)
    # Some, such as StackingClassifier, have no way to predict until they are fitted.
    scores = scoring_method(entry) or (isinstance(entry, BaseEstimator) and is_classifier(entry))
    if regressor or not hasattr(entry, "fit") or not scores:
        raise InputError(f"estimator {name!r} is not a classifier: got {type(entry).__name__}")
    return UserLearner(name, _weights_by_index(entry, classes), suitable_style(entry))


def require_regressor(name: str, estimator: Any) -> None:
    ours = isinstance(estimator, BaseEstimator)
    predicts = hasattr(estimator, "predict") or (ours and is_regressor(estimator))
    classifies = hasattr(estimator, "predict_proba") or (ours and is_classifier(estimator))
    if classifies or not predicts or not hasattr(estimator, "fit"):
        raise InputError(f"estimator {name!r} is not a regressor: got {type(estimator).__name__}")


def nested_parts(value: Any) -> Iterator[Any]:
    """The value and everything nested in its settings."""
    yield value
    if hasattr(value, "get_params") and not isinstance(value, type):
        value = value.get_params(deep=False)
    if isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from nested_parts(part)


def _weights_by_index(estimator: Any, classes: Sequence[Any]) -> Any:
    if not len(classes) or not hasattr(estimator, "get_params"):
        return estimator
    changes = {
        path: {index: value.get(label, 1.0) for index, label in enumerate(classes)}
        for path, value in estimator.get_params(deep=True).items()
        if path.endswith(("class_weight", "class_weights"))
        and isinstance(value, dict)
        and set(value) & set(classes)
    }
    return unfitted_copy(estimator).set_params(**changes) if changes else estimator
