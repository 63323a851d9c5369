"""Penalised log-loss under a softmax, minimised by damped Gauss-Newton steps.

Values have shape (classes, rows). Losses are summed over the rows, in nats, so that one price or
penalty means the same amount of evidence on any table.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

_CONVERGED = 0.01
_MOST_HALVINGS = 8


class Slopes(NamedTuple):
    """The derivatives of the values with respect to the parameters, in the parameters' order."""

    scalars: np.ndarray  # (parameters, classes, rows)
    per_class: Sequence[np.ndarray] = ()  # each stands for one parameter a class


Model = Callable[[np.ndarray], tuple[np.ndarray, Callable[[], Slopes]]]


class Fit(NamedTuple):
    parameters: np.ndarray
    loss: float  # without the penalty
    penalty: float
    probabilities: np.ndarray


class Targets:
    """Labels, and weights scaled to sum to the effective number of rows."""

    def __init__(self, y: np.ndarray, weights: np.ndarray, n_classes: int) -> None:
        relative = weights / weights.max()
        self.y = y
        self.weights = (relative * relative.sum() / np.sum(relative**2)).astype(np.float32)
        self.one_hot = (y == np.arange(n_classes)[:, None]).astype(np.float32)
        self.ones = np.ones((n_classes, 1), np.float32)
        self._true_cells = y.astype(np.intp) * len(y) + np.arange(len(y))

    def of_true_class(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(*values.shape[:-2], -1)[..., self._true_cells]

    def repetition(self, groups: np.ndarray | None) -> float:
        """How many times over the rows count the same evidence, as a group's labels agree."""
        if groups is None:
            return 1.0
        shares = self.one_hot @ self.weights / self.weights.sum()
        residuals = (self.one_hot - shares[:, None]) * self.weights
        by_group = sum(np.sum(np.bincount(groups, row) ** 2) for row in residuals)
        return max(1.0, float(by_group / (np.sum(residuals**2) + 1e-12)))

    def loss(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """The summed log-loss of softmax(values), and those probabilities."""
        shifted = values - values.max(axis=0)
        true = self.of_true_class(shifted)
        # Denormal numbers would slow every later product.
        probabilities = np.exp(np.maximum(shifted, -30, out=shifted), out=shifted)
        sums = probabilities.sum(axis=0)
        probabilities /= sums
        return float(np.sum((np.log(sums) - true) * self.weights, dtype=np.float64)), probabilities

    def system(self, probabilities: np.ndarray, slopes: Slopes) -> tuple[np.ndarray, np.ndarray]:
        """The gradient of the loss and its Gauss-Newton matrix."""
        n_scalars, n_classes = len(slopes.scalars), len(probabilities)
        errors = (probabilities - self.one_hot) * self.weights
        shares = probabilities * self.weights
        # Centring first avoids cancellation where a probability is near 1.
        centred = slopes.scalars - np.einsum("jkn,kn->jn", slopes.scalars, probabilities)[:, None]
        weighted = centred * shares
        flat = centred.reshape(n_scalars, errors.size)
        size = n_scalars + n_classes * len(slopes.per_class)
        gradient, matrix = np.empty(size), np.empty((size, size))
        gradient[:n_scalars] = flat @ errors.ravel()
        matrix[:n_scalars, :n_scalars] = weighted.reshape(flat.shape) @ flat.T
        spans = [slice(start, start + n_classes) for start in range(n_scalars, size, n_classes)]
        for index, (span, slope) in enumerate(zip(spans, slopes.per_class, strict=True)):
            gradient[span] = (slope * errors).sum(axis=1)
            mixed = (weighted if slope is self.ones else weighted * slope).sum(axis=2)
            matrix[:n_scalars, span], matrix[span, :n_scalars] = mixed, mixed.T
            left = slope * shares
            for other_span, other in zip(spans[index:], slopes.per_class[index:], strict=True):
                block = np.diag((left * other).sum(axis=1)) - left @ (other * probabilities).T
                matrix[span, other_span], matrix[other_span, span] = block, block.T
        return gradient, matrix


def regularised_inverse(matrix: np.ndarray, ridge: np.ndarray | float) -> np.ndarray:
    """Works on the correlation form, so that parameters of any scale are treated alike."""
    full = matrix + np.diag(np.broadcast_to(ridge, len(matrix)))
    scale = 1 / np.sqrt(np.abs(np.diag(full)) + 1e-30)
    outer = np.outer(scale, scale)
    return np.linalg.inv(full * outer + 1e-5 * np.eye(len(full))) * outer


def minimise(
    model: Model,
    targets: Targets,
    start: np.ndarray,
    anchor: np.ndarray,
    ridge: np.ndarray,
    most_steps: int = 25,
) -> Fit:
    """Minimise loss + sum(ridge * (parameters - anchor)^2) / 2. It never ends above its start."""

    def attempt(parameters: np.ndarray) -> tuple[Fit, Callable[[], Slopes]]:
        values, slopes = model(parameters)
        loss, probabilities = targets.loss(values)
        penalty = float(ridge @ (parameters - anchor) ** 2) / 2
        return Fit(parameters, loss, penalty, probabilities), slopes

    with np.errstate(all="ignore"):  # a wild step overflows, and is then refused
        fit, slopes = attempt(start)
        for _ in range(most_steps):
            gradient, matrix = targets.system(fit.probabilities, slopes())
            if not np.isfinite(matrix).all():
                break
            gradient += ridge * (fit.parameters - anchor)
            step = -regularised_inverse(matrix, ridge) @ gradient
            if not -(gradient @ step) / 2 > _CONVERGED:
                break
            for halvings in range(_MOST_HALVINGS):
                trial, trial_slopes = attempt(fit.parameters + step / 3**halvings)
                gain = fit.loss + fit.penalty - trial.loss - trial.penalty
                if gain > 0:
                    fit, slopes = trial, trial_slopes
                    break
            if not gain > _CONVERGED:
                break
    return fit


def fit_linear(
    features: np.ndarray,
    targets: Targets,
    start: np.ndarray,
    anchor: np.ndarray,
    ridge: np.ndarray,
) -> Fit:
    """A weight for each feature, then a bias for each class if `start` is that long."""
    count = len(features)
    flat = features.reshape(count, targets.one_hot.size)
    slopes = Slopes(features, [targets.ones] if len(start) > count else [])

    def model(parameters: np.ndarray) -> tuple[np.ndarray, Callable[[], Slopes]]:
        narrow = parameters.astype(np.float32)
        values = (narrow[:count] @ flat).reshape(targets.one_hot.shape)
        return values + narrow[count:, None] if slopes.per_class else values, lambda: slopes

    return minimise(model, targets, start, anchor, ridge)
