"""Checks of the settings and weights that the estimators share."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from evoensemble._errors import InputError, listing, notify
from evoensemble.crossfit._cores import worker_count
from evoensemble.data._score_set import ScoreSet
from evoensemble.data._target import encode_target
from evoensemble.metrics._metric import (
    ACCURACY,
    LOG_LOSS,
    check_direction,
    cost_metric,
    resolve_metric,
)
from evoensemble.search.fusion._settings import Settings, preset_settings


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def draw_seed(random_state: Any) -> int:
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**31 - 1))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    return whole_number("random_state", random_state, 0) % 2**32


def deadline_after(time_limit: Any, started: float | None) -> float | None:
    if time_limit is None:
        return None
    if (
        isinstance(time_limit, bool)
        or not isinstance(time_limit, Real)
        or not float(time_limit) > 0
    ):
        raise InputError(f"time_limit must be a positive number of seconds, not {time_limit!r}")
    return (
        (started or time.monotonic()) + float(time_limit)
        if np.isfinite(float(time_limit))
        else None
    )


def least_fusion_seconds(n_learners: int, n_classes: int, n_rows: int) -> float:
    """A guess at the fusion step without its search. It samples the rows of a large table."""
    cells = n_learners * min(n_classes * n_rows, 100_000)
    return 0.3 + 5e-7 * cells + 1e-8 * n_learners * n_classes * n_rows


def search_deadline(deadline: float | None, scores: ScoreSet) -> float | None:
    """When a search must stop for the step that it is part of to end by `deadline`."""
    if deadline is None:
        return None
    sizes = len(scores.names), len(scores.classes), int(scores.scored.sum())
    return deadline - 0.5 * least_fusion_seconds(*sizes)


def report_overrun(deadline: float | None, time_limit: Any) -> None:
    if deadline is not None and (late := time.monotonic() - deadline) > max(1, time_limit / 10):
        notify(f"the time limit was overrun by {late:.0f} s, which it took to get a model at all")


@dataclass(frozen=True, eq=False)
class Labels:
    """The target of a fit, with everything that weighs on it."""

    classes: np.ndarray
    y: np.ndarray  # int32 indices into `classes`
    weights: np.ndarray | None  # row weights times class weights
    costs: np.ndarray | None  # [true class, predicted class]

    def take(self, rows: np.ndarray) -> "Labels":
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, y=self.y[rows], weights=weights)

    def plain_classes(self) -> tuple[Any, ...]:
        """As a formula or a manifest can hold them."""
        labels = [each.item() if isinstance(each, np.generic) else each for each in self.classes]
        return tuple(each if isinstance(each, str | int | float) else str(each) for each in labels)

    def learner_weights(self) -> np.ndarray | None:
        """Learners also attend to costly classes. Calibration takes that tilt out again."""
        if self.costs is None:
            return self.weights
        regrets = (self.costs - self.costs.min(axis=1, keepdims=True)).sum(axis=1)
        if np.ptp(regrets) == 0:
            return self.weights
        tilt = np.maximum(regrets, regrets.max() / 1000)[self.y]
        return tilt / tilt.mean() * (1 if self.weights is None else self.weights)


def checked_labels(
    y: Any, n_rows: int, sample_weight: Any, class_weight: Any, cost_matrix: Any
) -> Labels:
    classes, codes = encode_target(y)
    if len(codes) != n_rows:
        raise InputError(f"X has {n_rows} rows, but y has {len(codes)}")
    if len(classes) < 2:
        raise InputError(
            f"the target has only one class, {listing(classes)}: nothing to tell apart"
        )
    weights = _row_weights(sample_weight, n_rows)
    if class_weight is not None:
        by_class = _class_weights(class_weight, classes, np.bincount(codes, weights))
        weights = by_class[codes] * (1 if weights is None else weights)
    if weights is not None and np.count_nonzero(np.bincount(codes, weights)) < 2:
        raise InputError("the weights are zero for all rows, or for all but one class")
    if weights is not None and not 1e-30 < weights.max() < 1e30:
        weights = weights / weights.max()  # their squares and products must stay finite
    return Labels(classes, np.array(codes, np.int32), weights, checked_costs(cost_matrix, classes))


def _numbers(name: str, values: Any) -> np.ndarray:
    try:
        return np.array(np.asarray(values), np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from None


def _row_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = _numbers("sample_weight", sample_weight)
    if weights.ndim and weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows")
    weights = np.full(n_rows, weights)
    if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise InputError(f"sample_weight is {weights[bad[0]]} at row index {bad[0]}")
    return weights


def _class_weights(class_weight: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise InputError(f'class_weight must be "balanced" or a dict, not {class_weight!r}')
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # A cross-validation fold may lack a class, so a spare key alone is no mistake.
    if unknown and not all(label in class_weight for label in labels):
        raise InputError(f"class_weight names {unknown!r}, but the classes are {labels!r}")
    weights = _numbers("class_weight", [class_weight.get(label, 1) for label in labels])
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("class_weight must hold finite numbers that are not negative")
    return weights


def checked_costs(cost_matrix: Any, classes: np.ndarray) -> np.ndarray | None:
    if cost_matrix is None:
        return None
    costs, size = _numbers("cost_matrix", cost_matrix), len(classes)
    if costs.shape != (size, size) or not np.isfinite(costs).all():
        raise InputError(
            f"cost_matrix must be {size} x {size} finite numbers, a row for each true class and a "
            f"column for each predicted one, in the order {listing(classes)}"
        )
    if hasattr(cost_matrix, "index") and hasattr(cost_matrix, "columns"):
        names = [str(label) for label in classes]
        rows, columns = ([*map(str, axis)] for axis in (cost_matrix.index, cost_matrix.columns))
        if sorted(rows) == sorted(columns) == sorted(names):
            return costs[np.ix_([*map(rows.index, names)], [*map(columns.index, names)])]
        if not rows == columns == [*map(str, range(size))]:
            raise InputError(f"cost_matrix must be labelled with the classes {listing(classes)}")
    return costs


def search_settings(estimator: Any, labels: Labels, seed: int) -> Settings:
    """The estimator's preset, with its own settings in place of the preset's."""
    settings = preset_settings(estimator.preset)
    if estimator.metric is not None:
        metric = resolve_metric(estimator.metric, weighted=labels.weights is not None)
        if callable(estimator.metric):
            check_direction(metric, labels.y, labels.weights, len(labels.classes))
    elif labels.costs is not None:
        metric = cost_metric(labels.costs)
    else:
        metric = LOG_LOSS if settings.method == "guarded" else ACCURACY
    least = {"max_learners": 1, "population_size": 2, "generations": 0}
    given: dict[str, Any] = {
        name: whole_number(name, getattr(estimator, name), least[name])
        for name in least
        if getattr(estimator, name) is not None
    }
    threads = worker_count(estimator.n_jobs)
    return replace(
        settings, metric=metric, costs=labels.costs, seed=seed, n_threads=threads, **given
    )
