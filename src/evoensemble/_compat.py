"""What the oldest supported libraries lack. Each shim goes when its floor rises."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

_OLD_PANDAS = pd.__version__.startswith("2.")
_ZONED = re.compile(r"\d[T ]\d.*[Z+-]")

# Before pandas 3, text is held as objects, and asking for "str" turns a gap into "nan".
_HAS_STR = isinstance(pd.api.types.pandas_dtype("str"), pd.StringDtype)
TEXT_IN_ARROW = _HAS_STR and pd.StringDtype().storage == "pyarrow"

# scikit-learn 1.6 passes options that SciPy has since deprecated.
OLD_SOLVER_OPTIONS = r"scipy\.optimize: The `disp` and `iprint` options"
# LightGBM 4.6 makes up names for an array's columns, and scikit-learn then misses them.
MADE_UP_NAMES = "X does not have valid feature names, but LGBM"


def text_array(cells: Sequence[str | None]) -> Any:
    """A pandas array of text, in the type that `read_csv` gives it. None becomes NaN."""
    if _HAS_STR:
        return pd.array(cells, "str")
    return pd.array([np.nan if cell is None else cell for cell in cells], object)


def is_text(column: pd.Series) -> bool:
    if _HAS_STR or column.dtype != object:
        return isinstance(column.dtype, pd.StringDtype)
    return pd.api.types.infer_dtype(column) in ("string", "empty")


def is_ascii(column: pd.Series) -> pd.Series:
    """For each cell of text; False in a gap."""
    if _HAS_STR:
        return column.str.isascii()
    return column.map(lambda cell: isinstance(cell, str) and cell.isascii()).astype(bool)


def factorize(column: pd.Series) -> tuple[np.ndarray, Any]:
    """Codes, and the distinct values as an array. pandas 2 warns of its own wrapper of NumPy's."""
    wrapped = not _HAS_STR and type(column.array) is pd.arrays.NumpyExtensionArray
    return pd.factorize(column.to_numpy() if wrapped else column.array)


def to_utc(texts: Iterable[str | None], layout: str) -> pd.DatetimeIndex:
    """Times without a zone, and NaT for text that does not fit the layout of `to_datetime`."""

    def parsed(part: np.ndarray) -> pd.DatetimeIndex:
        index = pd.Index(part, dtype=object)
        return pd.to_datetime(index, format=layout, utc=True, errors="coerce").tz_convert(None)

    cells = np.array([*texts], object)
    if not _OLD_PANDAS:
        return parsed(cells)
    # pandas 2 gives a time without a zone that of an earlier one, and only knows 1677 to 2262.
    moments = np.empty(len(cells), "datetime64[us]")
    zoned = np.array([bool(cell and _ZONED.search(cell)) for cell in cells], bool)
    for rows in (zoned, ~zoned):
        moments[rows] = parsed(cells[rows]).to_numpy()
    for row in np.flatnonzero(np.isnat(moments)):
        moments[row] = _distant_time(cells[row] or "", layout)
    return pd.DatetimeIndex(moments)


def _distant_time(text: str, layout: str) -> np.datetime64:
    try:
        time = (
            datetime.fromisoformat(text) if layout == "ISO8601" else datetime.strptime(text, layout)
        )
    except ValueError:
        return np.datetime64("NaT", "us")
    return np.datetime64(time.replace(tzinfo=None)) - np.timedelta64(time.utcoffset() or 0, "us")


def zone_to_utc(local: np.ndarray, zone: str, **guesses: Any) -> np.ndarray:
    """pandas 2 finds no summer time after 2037 by name, and overflows at the calendar's ends."""
    rules: ZoneInfo | str = zone
    near = local
    if _OLD_PANDAS and "/" in zone:
        rules, near = ZoneInfo(zone), local.clip(np.datetime64("0002"), np.datetime64("9999"))
    moments = pd.DatetimeIndex(near).tz_localize(rules, **guesses).tz_convert(None)
    return moments.to_numpy() + (local - near)


def in_this_process() -> Any:
    """A context. scikit-learn 1.6 would send a logistic regression to joblib's current backend."""
    from joblib import parallel_config

    return parallel_config("sequential")


def lbfgs_network(*settings: Any, **more: Any) -> Any:
    """An `MLPClassifier` whose `fit` takes sample weights."""
    return _network_class()(*settings, solver="lbfgs", **more)


@cache
def _network_class() -> Any:
    # Imported here, since predicting reads tables and must not wait for scikit-learn.
    from sklearn.neural_network import MLPClassifier
    from sklearn.utils.validation import has_fit_parameter

    if has_fit_parameter(MLPClassifier(), "sample_weight"):
        return MLPClassifier

    from sklearn.neural_network._base import DERIVATIVES

    class WeightedNetwork(MLPClassifier):
        """scikit-learn 1.6, with the loss of 1.7. L-BFGS sees all rows at once, and in order."""

        def fit(self, X: Any, y: Any, sample_weight: np.ndarray | None = None) -> Any:
            self._weights = sample_weight
            return super().fit(X, y)

        def _backprop(self, X: Any, y: Any, *buffers: Any) -> Any:
            if self._weights is None:
                return super()._backprop(X, y, *buffers)
            activations, _, coef_grads, intercept_grads = buffers
            outputs = self._forward_pass(activations)[-1]
            weights, total = self._weights[:, None].astype(outputs.dtype), self._weights.sum()
            least = np.finfo(outputs.dtype).eps
            clipped = outputs.clip(least, 1 - least)
            likelihood = y * np.log(clipped)
            if self.out_activation_ == "logistic":
                likelihood += (1 - y) * np.log(1 - clipped)
            penalty = self.alpha / 2 * sum(np.vdot(each, each) for each in self.coefs_)
            delta = (outputs - y) * weights
            for layer, coefs in reversed(list(enumerate(self.coefs_))):
                coef_grads[layer] = (activations[layer].T @ delta + self.alpha * coefs) / total
                intercept_grads[layer] = delta.sum(axis=0) / total
                if layer:
                    delta = delta @ coefs.T
                    DERIVATIVES[self.activation](activations[layer], delta)
            return (penalty - (weights * likelihood).sum()) / total, coef_grads, intercept_grads

    return WeightedNetwork
