"""The labels of a fit, checked together with all that weighs on them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evoensemble._errors import InputError, listing
from evoensemble.data._numeric_target import AnyTarget, NumericTarget, read_target
from evoensemble.data._target import Target, encode_target
from evoensemble.data._words import counted


def weighted_labels(
    y: Any,
    n_rows: int,
    sample_weight: Any = None,
    class_weight: Any = None,
    *,
    numeric: bool = False,
) -> tuple[AnyTarget, np.ndarray, np.ndarray | None]:
    """The target, each row's int32 code or its number, and its weight times that of its class."""
    if numeric:
        return _weighted_numbers(y, n_rows, sample_weight)
    classes, codes = encode_target(y)
    if len(codes) != n_rows:
        raise InputError(f"X has {n_rows} rows, but y has {len(codes)}")
    if len(classes) < 2:
        raise InputError(
            f"the target has only one class, {listing(classes)}: nothing to tell apart"
        )
    weights = _row_weights(sample_weight, n_rows)
    by_class = None
    if class_weight is not None:
        by_class = _class_weights(class_weight, classes, np.bincount(codes, weights))
        weights = by_class[codes] * (1 if weights is None else weights)
    if weights is not None and np.count_nonzero(np.bincount(codes, weights)) < 2:
        raise InputError("the weights are zero for all rows, or for all but one class")
    return Target(classes, by_class), np.array(codes, np.int32), _moderate(weights)


def _weighted_numbers(
    y: Any, n_rows: int, sample_weight: Any
) -> tuple[NumericTarget, np.ndarray, np.ndarray | None]:
    numbers, unit = read_target(y)
    if len(numbers) != n_rows:
        raise InputError(f"X has {n_rows} rows, but y has {len(numbers)}")
    if n_missing := int(np.isnan(numbers).sum()):
        raise InputError(
            f"y contains NaN: it has no number for {counted(n_missing, 'row')}; leave those out"
        )
    weights = _row_weights(sample_weight, n_rows)
    if weights is not None and not weights.any():
        raise InputError("the weights are zero for all rows")
    counting = numbers if weights is None else numbers[weights > 0]
    return NumericTarget.of(counting, unit), numbers, _moderate(weights)


def _moderate(weights: np.ndarray | None) -> np.ndarray | None:
    """Their squares and products must stay finite."""
    return weights if weights is None or 1e-30 < weights.max() < 1e30 else weights / weights.max()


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
