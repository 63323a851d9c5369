"""Stages that are matrix arithmetic: dense layers, kernels, class densities, pairwise votes."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from evoensemble._jit import deferred, kernel, lanes, pick
from evoensemble._records import record, require
from evoensemble.learners._frozen._checks import require_finite, require_positive, require_starts

# Relative to a row's squared length, a smaller squared distance is only rounding.
_ROUNDING = 1e-12
_FEW_ROWS = 8


def squared_distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Between float64 rows. Equal rows are exactly 0 apart, whatever the rounding."""
    return Points(others).distances(rows)


class Points:
    """Fixed float64 rows, with what each distance to them needs."""

    def __init__(self, rows: np.ndarray) -> None:
        self._columns = np.multiply(rows.T, -2, order="C")
        self._norms = np.vecdot(rows, rows)

    def distances(self, rows: np.ndarray, factor: float = 1.0, root: bool = False) -> np.ndarray:
        """`factor` times the squared distances, or with `root` the plain ones."""
        products = rows.dot(self._columns)
        _finish_distances(products, np.vecdot(rows, rows), self._norms, factor, root)
        return products


@deferred(0.05, lambda products, *_: (len(products), 7 * len(products) + products.size / 200))
@kernel
def _finish_distances(
    products: np.ndarray, row_norms: np.ndarray, norms: np.ndarray, factor: float, root: bool
) -> None:
    for row in range(len(products)):
        own = row_norms[row]
        for i in lanes(len(norms)):
            squared = products[row, i] + own + norms[i]
            squared = pick(squared < _ROUNDING * own, 0.0, squared)
            products[row, i] = factor * (np.sqrt(squared) if root else squared)


@record
class DenseLayer:
    """activation(x @ weights + bias), the activation being "identity", "relu", "tanh" or "exp"."""

    weights: np.ndarray
    bias: np.ndarray
    activation: str = "identity"

    @property
    def n_inputs(self) -> int:
        return self.weights.shape[0]

    @property
    def n_outputs(self) -> int:
        return self.weights.shape[1]

    @property
    def footprint(self) -> int:
        return self.n_outputs

    def apply(self, X: Any) -> np.ndarray:
        sums = X @ self.weights
        sums += self.bias
        if self.activation == "relu":
            return np.maximum(sums, 0.0, out=sums)
        if self.activation == "identity":
            return sums
        return np.tanh(sums, out=sums) if self.activation == "tanh" else np.exp(sums, out=sums)

    def check(self) -> None:
        require_finite(self.weights, "weights", np.float64, None, None)
        require_finite(self.bias, "bias", np.float64, self.n_outputs)
        require(self.activation in ("identity", "relu", "tanh", "exp"), "unknown activation")


@record
class KernelTable:
    """A row's similarity to each centre, both multiplied by `stretch` first.

    The shape is "gaussian", exp(-gamma d^2); "laplace", exp(-gamma d); or "quadratic",
    (gamma x.c + 1)^2.
    """

    centres: np.ndarray
    stretch: np.ndarray
    shape: str
    gamma: float

    @property
    def n_inputs(self) -> int:
        return self.centres.shape[1]

    @property
    def n_outputs(self) -> int:
        return len(self.centres)

    @property
    def footprint(self) -> int:
        return self.n_outputs

    def apply(self, X: np.ndarray) -> np.ndarray:
        rows = X * self.stretch
        if self.shape == "quadratic":
            return np.square(self.gamma * rows @ self._stretched.T + 1)
        exponents = self._points.distances(rows, -self.gamma, self.shape == "laplace")
        return np.exp(exponents, out=exponents)

    @cached_property
    def _stretched(self) -> np.ndarray:
        return self.centres * self.stretch

    @cached_property
    def _points(self) -> Points:
        return Points(self.centres * self.stretch)

    def check(self) -> None:
        require_finite(self.centres, "centres", np.float32, None, None)
        require_finite(self.stretch, "stretch", np.float64, self.n_inputs)
        require(self.shape in ("gaussian", "laplace", "quadratic"), "unknown kernel")
        require_positive(self.gamma, "gamma")


@record
class PairwiseMargins:
    """One-against-one margins of a kernel machine, coupled into a log-probability a class.

    The inputs are kernel values grouped by class at `starts`. Class i's margin over class j is
    the sum of both groups' inputs times their coefficients, plus `bias[i, j]`. A group's
    coefficients have a column for each other class, signed in its own class's favour.
    """

    coefficients: np.ndarray
    starts: np.ndarray
    bias: np.ndarray
    slope: float

    @property
    def n_inputs(self) -> int:
        return len(self.coefficients)

    @property
    def n_outputs(self) -> int:
        return len(self.starts) - 1

    @property
    def footprint(self) -> int:
        return self.n_outputs**2

    def margins(self, X: np.ndarray) -> np.ndarray:
        """Of shape (rows, classes, classes)."""
        support = np.empty((len(X), self.n_outputs, self.n_outputs))
        for own, (group, coefficients) in enumerate(self._groups):
            support[:, own] = X[:, group] @ coefficients
        return support - support.transpose(0, 2, 1) + self.bias

    @cached_property
    def _groups(self) -> list[tuple[slice, np.ndarray]]:
        """Each class's inputs, and their coefficients with a column of zeros for itself."""
        groups = [slice(*ends) for ends in pairwise(self.starts.tolist())]
        return [
            (group, np.insert(self.coefficients[group], own, 0, axis=1))
            for own, group in enumerate(groups)
        ]

    def apply(self, X: np.ndarray) -> np.ndarray:
        return couple(self.slope * self.margins(X))

    def check(self) -> None:
        require_finite(self.coefficients, "coefficients", np.float64, None, None)
        require_starts(self.starts, "starts", self.n_inputs)
        require(self.coefficients.shape[1] == self.n_outputs - 1, "a class has no coefficients")
        require_finite(self.bias, "bias", np.float64, self.n_outputs, self.n_outputs)
        require_positive(self.slope, "slope")


def couple(log_odds: np.ndarray) -> np.ndarray:
    """log p_i = -log sum_j exp(-log_odds_ij), after Price, Knerr, Personnaz and Dreyfus (1995)."""
    against = np.exp(np.minimum(np.maximum(-log_odds, -200.0), 200.0))
    return -np.log(np.add.reduce(against, 2))


@record
class Gaussians:
    """Log-densities: offset - |(x - mean) whitener|^2 / 2, one a row of `means`.

    A whitener is a square matrix, or a vector where the covariance is diagonal.
    """

    means: np.ndarray
    whiteners: np.ndarray
    offsets: np.ndarray

    @property
    def n_inputs(self) -> int:
        return self.means.shape[1]

    @property
    def n_outputs(self) -> int:
        return len(self.means)

    @property
    def footprint(self) -> int:
        return self.n_outputs

    def apply(self, X: np.ndarray) -> np.ndarray:
        if len(X) <= _FEW_ROWS:  # all classes at once
            centred, whiteners = X - self.means[:, None], self.whiteners
            white = centred @ whiteners if whiteners.ndim == 3 else centred * whiteners[:, None]
            return self.offsets - np.vecdot(white, white).T / 2
        lengths = np.empty((len(X), self.n_outputs))
        for index, (mean, whitener) in enumerate(zip(self.means, self.whiteners, strict=True)):
            white = (X - mean) @ whitener if whitener.ndim == 2 else (X - mean) * whitener
            lengths[:, index] = np.vecdot(white, white)
        return self.offsets - lengths / 2

    def check(self) -> None:
        require_finite(self.means, "means", np.float64, None, None)
        square = (self.n_inputs,) if np.ndim(self.whiteners) == 3 else ()
        require_finite(self.whiteners, "whiteners", np.float64, *self.means.shape, *square)
        require_finite(self.offsets, "offsets", np.float64, self.n_outputs)
