"""Each row's loss under the metrics of a number. Outside a metric's domain it is NaN."""

from collections.abc import Callable

import numpy as np

from evoensemble._errors import InputError


def _squared_log_errors(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """A negative prediction counts as 0."""
    return (np.log1p(np.where(y < 0, np.nan, y)) - np.log1p(np.maximum(predicted, 0))) ** 2


def _relative_errors(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.abs(y - predicted) / np.where(y == 0, np.nan, np.abs(y))


def _poisson_deviances(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    defined = (y >= 0) & ((predicted > 0) | ((predicted == 0) & (y == 0)))
    ratios = np.divide(y, predicted, out=np.ones(defined.shape), where=defined & (y > 0))
    return np.where(defined, 2 * (y * np.log(ratios) - y + predicted), np.nan)


ROW_LOSSES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "rmse": lambda y, predicted: (y - predicted) ** 2,
    "mae": lambda y, predicted: np.abs(y - predicted),
    "rmsle": _squared_log_errors,
    "mape": _relative_errors,
    "poisson_deviance": _poisson_deviances,
}


def outside_domain(name: str, y: np.ndarray) -> tuple[np.ndarray, str]:
    """The rows on which this metric is undefined, and what their target is."""
    if name == "mape":
        return np.flatnonzero(y == 0), "0"
    return np.flatnonzero((y < 0) & (name in ("rmsle", "poisson_deviance"))), "negative"


def require_domain(name: str, y: np.ndarray) -> None:
    rows, fault = outside_domain(name, y)
    if len(rows):
        raise InputError(
            f"{name} is undefined where the target is {fault}, as it is in {len(rows):,} of "
            f"{len(y):,} rows; leave those out, or choose rmse or mae"
        )
