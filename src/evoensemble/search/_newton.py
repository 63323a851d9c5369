"""A penalised loss, minimised by damped Gauss-Newton steps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dsysv

from evoensemble.metrics._loss import Jacobian, Loss

_DAMPING = 1e-5  # of each diagonal entry: about what float32 sums lose
_CONVERGED = 0.01
_MOST_HALVINGS = 8


Differentiable = Callable[[np.ndarray], tuple[np.ndarray, Callable[[], Jacobian]]]


class Fit(NamedTuple):
    parameters: np.ndarray
    loss: float  # without the penalty
    penalty: float
    probabilities: np.ndarray


def regularised_inverse(matrix: np.ndarray, ridge: np.ndarray | float) -> np.ndarray:
    """Works on the correlation form, so that parameters of any scale are treated alike."""
    identity = np.eye(len(matrix))
    full = matrix + identity * ridge
    scale = 1 / np.sqrt(np.abs(full.diagonal()) + 1e-30)
    outer = scale[:, None] * scale
    return np.linalg.inv(full * outer + _DAMPING * identity) * outer


def solve_step(matrix: np.ndarray, gradient: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    """It uses up `matrix`. LAPACK is called directly, as NumPy's checks would take longer."""
    diagonal = matrix.diagonal() + ridge
    matrix.flat[:: len(matrix) + 1] = diagonal + _DAMPING * (np.abs(diagonal) + 1e-30)
    return dsysv(matrix, -gradient)[2] if len(matrix) else gradient


def minimise(
    model: Differentiable,
    objective: Loss,
    start: np.ndarray,
    anchor: np.ndarray,
    ridge: np.ndarray,
    most_steps: int = 25,
) -> Fit:
    """Minimise loss + sum(ridge * (parameters - anchor)^2) / 2. It never ends above its start."""

    def attempt(parameters: np.ndarray) -> tuple[Fit, Callable[[], Jacobian]]:
        values, jacobian = model(parameters)
        loss, probabilities = objective.value(values)
        penalty = float(ridge @ (parameters - anchor) ** 2) / 2
        return Fit(parameters, loss, penalty, probabilities), jacobian

    with np.errstate(all="ignore"):  # a wild step overflows, and is then refused
        fit, jacobian = attempt(start)
        for _ in range(most_steps):
            gradient, matrix = objective.derivatives(fit.probabilities, jacobian())
            gradient += ridge * (fit.parameters - anchor)
            step = solve_step(matrix, gradient, ridge)
            if not -(gradient @ step) / 2 > _CONVERGED:  # the gain foretold; NaN on overflow
                break
            for _ in range(_MOST_HALVINGS):
                trial, trial_jacobian = attempt(fit.parameters + step)
                gain = fit.loss + fit.penalty - trial.loss - trial.penalty
                if gain > 0:
                    fit, jacobian = trial, trial_jacobian
                    break
                step /= 3
            if not gain > _CONVERGED:
                break
    return fit


def fit_linear(
    features: np.ndarray,
    objective: Loss,
    start: np.ndarray,
    anchor: np.ndarray,
    ridge: np.ndarray,
) -> Fit:
    """A weight for each feature, then a bias for each class if `start` is that long."""
    count = len(features)
    flat = features.reshape(count, objective.wanted.size)
    jacobian = Jacobian(features, [objective.ones] if len(start) > count else [])

    def model(parameters: np.ndarray) -> tuple[np.ndarray, Callable[[], Jacobian]]:
        narrow = parameters.astype(np.float32)
        values = np.dot(narrow[:count], flat).reshape(objective.wanted.shape)
        if jacobian.per_class:
            values += narrow[count:, None]
        return values, lambda: jacobian

    return minimise(model, objective, start, anchor, ridge)
