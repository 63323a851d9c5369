"""Penalised log-loss under a softmax, minimised by damped Gauss-Newton steps.

Values have shape (classes, rows). Losses are summed over the rows, in nats, so that one price or
penalty means the same amount of evidence on any table.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evoensemble.formula._kernels import softmax_loss
from evoensemble.metrics._newton_kernels import DAMPING, add_system, solve_step, system_scratch

_CONVERGED = 0.01
_MOST_HALVINGS = 8


class Jacobian(NamedTuple):
    """The derivatives of the values with respect to the parameters, in the parameters' order."""

    scalars: np.ndarray  # (parameters, classes, rows)
    per_class: Sequence[np.ndarray] = ()  # each (classes, rows), for one parameter a class


Differentiable = Callable[[np.ndarray], tuple[np.ndarray, Callable[[], Jacobian]]]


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
        self._true_cells = y.astype(np.intp) * len(y) + np.arange(len(y))

    @cached_property
    def ones(self) -> np.ndarray:
        """The slopes of a bias."""
        return np.ones_like(self.one_hot)

    def of_true_class(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(*values.shape[:-2], -1).take(self._true_cells, axis=-1)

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
        values = np.ascontiguousarray(values, np.float32)
        probabilities = np.empty(self.one_hot.shape, np.float32)
        return softmax_loss(values, self.one_hot, self.weights, probabilities), probabilities

    def system(self, probabilities: np.ndarray, slopes: Jacobian) -> tuple[np.ndarray, np.ndarray]:
        """The gradient of the loss and its Gauss-Newton matrix."""
        scalars = np.ascontiguousarray(slopes.scalars, np.float32)
        if len(slopes.per_class) == 1:  # nearly always the bias, which need not be copied
            tables = np.ascontiguousarray(slopes.per_class[0], np.float32)[None]
        else:
            tables = np.array(slopes.per_class, np.float32).reshape(-1, *self.one_hot.shape)
        size = len(scalars) + len(self.one_hot) * len(tables)
        gradient, matrix = np.zeros(size), np.zeros((size, size))
        rows = (np.ascontiguousarray(probabilities, np.float32), self.one_hot, self.weights)
        add_system(*rows, scalars, tables, gradient, matrix, system_scratch(size))
        return gradient, matrix


def regularised_inverse(matrix: np.ndarray, ridge: np.ndarray | float) -> np.ndarray:
    """Works on the correlation form, so that parameters of any scale are treated alike."""
    identity = np.eye(len(matrix))
    full = matrix + identity * ridge
    scale = 1 / np.sqrt(np.abs(full.diagonal()) + 1e-30)
    outer = scale[:, None] * scale
    return np.linalg.inv(full * outer + DAMPING * identity) * outer


def minimise(
    model: Differentiable,
    targets: Targets,
    start: np.ndarray,
    anchor: np.ndarray,
    ridge: np.ndarray,
    most_steps: int = 25,
) -> Fit:
    """Minimise loss + sum(ridge * (parameters - anchor)^2) / 2. It never ends above its start."""

    def attempt(parameters: np.ndarray) -> tuple[Fit, Callable[[], Jacobian]]:
        values, slopes = model(parameters)
        loss, probabilities = targets.loss(values)
        penalty = float(ridge @ (parameters - anchor) ** 2) / 2
        return Fit(parameters, loss, penalty, probabilities), slopes

    ridge, step = np.ascontiguousarray(ridge, np.float64), np.empty(len(start))
    with np.errstate(all="ignore"):  # a wild step overflows, and is then refused
        fit, slopes = attempt(start)
        for _ in range(most_steps):
            gradient, matrix = targets.system(fit.probabilities, slopes())
            gradient += ridge * (fit.parameters - anchor)
            if not solve_step(matrix, gradient, ridge, step) > _CONVERGED:  # or NaN, on overflow
                break
            for _ in range(_MOST_HALVINGS):
                trial, trial_slopes = attempt(fit.parameters + step)
                gain = fit.loss + fit.penalty - trial.loss - trial.penalty
                if gain > 0:
                    fit, slopes = trial, trial_slopes
                    break
                step /= 3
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
    slopes = Jacobian(features, [targets.ones] if len(start) > count else [])

    def model(parameters: np.ndarray) -> tuple[np.ndarray, Callable[[], Jacobian]]:
        narrow = parameters.astype(np.float32)
        values = np.dot(narrow[:count], flat).reshape(targets.one_hot.shape)
        if slopes.per_class:
            values += narrow[count:, None]
        return values, lambda: slopes

    return minimise(model, targets, start, anchor, ridge)
