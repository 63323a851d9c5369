"""Stages that are matrix arithmetic: dense layers, kernels, class densities, pairwise votes."""

from typing import Any

import numpy as np

from evoensemble._records import record, require
from evoensemble.learners._frozen._checks import require_finite, require_positive, require_starts


def squared_distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Between float64 rows. Equal rows are exactly 0 apart, whatever the rounding."""
    row_norms, other_norms = (np.einsum("ij,ij->i", each, each) for each in (rows, others))
    distances = (-2 * rows) @ others.T
    distances += row_norms[:, None]
    distances += other_norms
    distances[distances < 1e-12 * row_norms[:, None]] = 0
    return distances


@record("dense_layer")
class DenseLayer:
    """activation(x @ weights + bias), the activation being "identity", "relu" or "tanh"."""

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
        sums = X @ self.weights + self.bias
        if self.activation == "relu":
            return np.maximum(sums, 0, out=sums)
        return np.tanh(sums, out=sums) if self.activation == "tanh" else sums

    def check(self) -> None:
        require_finite(self.weights, "weights", np.float64, None, None)
        require_finite(self.bias, "bias", np.float64, self.n_outputs)
        require(self.activation in ("identity", "relu", "tanh"), "unknown activation")


@record("kernel_table")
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
        rows, centres = X * self.stretch, self.centres * self.stretch
        if self.shape == "quadratic":
            return np.square(self.gamma * rows @ centres.T + 1)
        distances = squared_distances(rows, centres)
        if self.shape == "laplace":
            np.sqrt(distances, out=distances)
        distances *= -self.gamma
        return np.exp(distances, out=distances)

    def check(self) -> None:
        require_finite(self.centres, "centres", np.float32, None, None)
        require_finite(self.stretch, "stretch", np.float64, self.n_inputs)
        require(self.shape in ("gaussian", "laplace", "quadratic"), "unknown kernel")
        require_positive(self.gamma, "gamma")


@record("pairwise_margins")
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
        n_classes = self.n_outputs
        support = np.zeros((len(X), n_classes, n_classes))
        for own in range(n_classes):
            group = slice(self.starts[own], self.starts[own + 1])
            support[:, own, np.arange(n_classes) != own] = X[:, group] @ self.coefficients[group]
        return support - support.transpose(0, 2, 1) + self.bias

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
    return -np.log(np.exp(-np.clip(log_odds, -200, 200)).sum(axis=2))


@record("gaussians")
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
        lengths = np.empty((len(X), self.n_outputs))
        for index, (mean, whitener) in enumerate(zip(self.means, self.whiteners, strict=True)):
            white = (X - mean) @ whitener if whitener.ndim == 2 else (X - mean) * whitener
            lengths[:, index] = np.einsum("ij,ij->i", white, white)
        return self.offsets - lengths / 2

    def check(self) -> None:
        require_finite(self.means, "means", np.float64, None, None)
        square = (self.n_inputs,) if np.ndim(self.whiteners) == 3 else ()
        require_finite(self.whiteners, "whiteners", np.float64, *self.means.shape, *square)
        require_finite(self.offsets, "offsets", np.float64, self.n_outputs)
