"""Metrics of labels, from confusion matrices of shape (..., true class, predicted class)."""

import numpy as np


def _margins(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per class: the weight predicted rightly, its true weight, and its predicted weight."""
    return np.diagonal(matrices, axis1=-2, axis2=-1), matrices.sum(-1), matrices.sum(-2)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.inf)


def accuracy(matrices: np.ndarray) -> np.ndarray:
    return _ratio(matrices.diagonal(0, -2, -1).sum(-1), matrices.sum(-1).sum(-1))


def balanced_accuracy(matrices: np.ndarray) -> np.ndarray:
    right, true, _ = _margins(matrices)
    return _ratio(_ratio(right, true).sum(-1), (true > 0).sum(-1))


def macro_f1(matrices: np.ndarray) -> np.ndarray:
    right, true, predicted = _margins(matrices)
    return _ratio(_ratio(2 * right, true + predicted).sum(-1), (true + predicted > 0).sum(-1))


def matthews(matrices: np.ndarray) -> np.ndarray:
    right, true, predicted = _margins(matrices)
    total = true.sum(-1, keepdims=True)
    covariance = (right * total - true * predicted).sum(-1)
    true_spread = (true * (total - true)).sum(-1)
    predicted_spread = (predicted * (predicted.sum(-1, keepdims=True) - predicted)).sum(-1)
    return _ratio(covariance, np.sqrt(true_spread * predicted_spread))


def mean_cost(costs: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    return _ratio((matrices * costs).sum((-2, -1)), matrices.sum((-2, -1)))
