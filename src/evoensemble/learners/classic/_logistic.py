"""Multinomial logistic regression with next to no penalty: the RBF network's output layer."""

import math

import numpy as np

from evoensemble._jit import allocating_reordering_kernel

RIDGE = 1e-8
MOST_NEWTON_PARAMETERS = 800  # beyond this, factorising the Hessian costs more than it saves
MOST_NEWTON_STEPS = 100


def fit_logistic(
    inputs: np.ndarray, y: np.ndarray, copies: np.ndarray, n_classes: int
) -> np.ndarray:
    """Coefficients of shape (classes, inputs + 1), the intercept last.

    The penalty applies to standardised inputs. The last class is the reference, with zeros.
    """
    weights = copies.astype(np.float64)
    mean = (inputs * weights[:, None]).sum(axis=0) / weights.sum()
    squares = ((inputs - mean) ** 2 * weights[:, None]).sum(axis=0)
    deviation = np.sqrt(squares / max(weights.sum() - 1, 1))
    deviation[deviation < 1e-9] = np.inf
    design = np.ones((len(y), len(mean) + 1))
    design[:, :-1] = (inputs - mean) / deviation
    coefficients = np.zeros((n_classes, design.shape[1]))
    free = coefficients[:-1].reshape(-1)
    if len(free) > MOST_NEWTON_PARAMETERS:
        free[:] = _quasi_newton(design, y, weights, n_classes)
    elif len(free):
        _newton(design, y, weights, free)
    coefficients[:, :-1] /= deviation
    coefficients[:, -1] -= (coefficients[:, :-1] * mean).sum(axis=1)
    return coefficients


def _quasi_newton(
    design: np.ndarray, y: np.ndarray, weights: np.ndarray, n_classes: int
) -> np.ndarray:
    from scipy.optimize import minimize

    probabilities = np.empty((len(y), n_classes))

    def objective(free: np.ndarray) -> tuple[float, np.ndarray]:
        gradient = np.empty_like(free)
        return _loss(design, y, weights, free, probabilities, gradient), gradient

    start = np.zeros((n_classes - 1) * design.shape[1])
    return minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 300}).x


@allocating_reordering_kernel
def _loss(
    design: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    free: np.ndarray,
    probabilities: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """The penalised loss. Also fills in `probabilities` and `gradient`."""
    width, n_classes, loss = design.shape[1], probabilities.shape[1], 0.0
    theta, slope = free.reshape((n_classes - 1, width)), gradient.reshape((n_classes - 1, width))
    for label in range(n_classes - 1):
        for index in range(width):
            ridge = RIDGE if index < width - 1 else 0.0
            loss += ridge * theta[label, index] * theta[label, index]
            slope[label, index] = 2 * ridge * theta[label, index]
    for row in range(len(y)):
        most = probabilities[row, n_classes - 1] = 0.0
        for label in range(n_classes - 1):
            logit = 0.0
            for index in range(width):
                logit += theta[label, index] * design[row, index]
            probabilities[row, label], most = logit, max(most, logit)
        own, total = probabilities[row, y[row]] - most, 0.0
        for label in range(n_classes):
            behind = probabilities[row, label] - most
            probabilities[row, label] = math.exp(behind) if behind > -50 else 0.0
            total += probabilities[row, label]
        loss += weights[row] * (math.log(total) - own)
        for label in range(n_classes):
            probabilities[row, label] /= total
        for label in range(n_classes - 1):
            error = weights[row] * (probabilities[row, label] - (label == y[row]))
            if error:
                for index in range(width):
                    slope[label, index] += error * design[row, index]
    return loss


@allocating_reordering_kernel
def _hessian(design: np.ndarray, weights: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Summed over pairs of classes, so that skipping negligible pairs keeps it positive."""
    width, n_classes = design.shape[1], probabilities.shape[1]
    outer = np.zeros(width * (width + 1) // 2)
    sums = np.zeros((n_classes * (n_classes - 1) // 2, len(outer)))
    for row in range(len(design)):
        pair, ready = 0, False
        for a in range(n_classes):
            for b in range(a):
                curvature = weights[row] * probabilities[row, a] * probabilities[row, b]
                if curvature > 1e-13:
                    if not ready:
                        position, ready = np.uint64(0), True
                        for i in range(width):
                            for j in range(i + 1):
                                outer[position] = design[row, i] * design[row, j]
                                position += np.uint64(1)
                    for index in range(len(outer)):
                        sums[pair, index] += curvature * outer[index]
                pair += 1
    size = (n_classes - 1) * width
    hessian, pair = np.zeros((size, size)), 0
    for a in range(n_classes):
        for b in range(a):
            for i in range(width):
                for j in range(width):
                    term = sums[pair, max(i, j) * (max(i, j) + 1) // 2 + min(i, j)]
                    hessian[b * width + i, b * width + j] += term
                    if a < n_classes - 1:
                        hessian[a * width + i, a * width + j] += term
                        hessian[a * width + i, b * width + j] -= term
            pair += 1
    for index in range(size):
        hessian[index, index] = hessian[index, index] * (1 + 1e-12) + 2 * RIDGE
    return hessian


@allocating_reordering_kernel
def _cholesky_solve(matrix: np.ndarray, vector: np.ndarray, solution: np.ndarray) -> None:
    """Solve from the lower triangle of a positive definite matrix, which is overwritten."""
    size = len(vector)
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = rest / matrix[j, j] if j < i else math.sqrt(max(rest, RIDGE))
        rest = vector[i]
        for k in range(i):
            rest -= matrix[i, k] * solution[k]
        solution[i] = rest / matrix[i, i]
    for i in range(size - 1, -1, -1):
        solution[i] /= matrix[i, i]
        for k in range(i):
            solution[k] -= matrix[i, k] * solution[i]


@allocating_reordering_kernel
def _newton(design: np.ndarray, y: np.ndarray, weights: np.ndarray, free: np.ndarray) -> None:
    size = len(free)
    probabilities = np.zeros((len(y), size // design.shape[1] + 1))
    gradient, step, trial = np.zeros(size), np.zeros(size), np.zeros(size)
    loss = _loss(design, y, weights, free, probabilities, gradient)
    for _ in range(MOST_NEWTON_STEPS):
        _cholesky_solve(_hessian(design, weights, probabilities), gradient, step)
        promised = 0.0
        for index in range(size):
            promised += gradient[index] * step[index]
        if not promised > 1e-7 * (1 + loss):
            return
        length = 1.0
        while True:
            for index in range(size):
                trial[index] = free[index] - length * step[index]
            reached = _loss(design, y, weights, trial, probabilities, gradient)
            if reached <= loss - 1e-4 * length * promised:
                break
            length /= 4
            if length < 1e-12:
                return
        loss = reached
        for index in range(size):
            free[index] = trial[index]
