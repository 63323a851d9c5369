"""What the oldest supported libraries lack. Each shim goes when its floor rises."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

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
