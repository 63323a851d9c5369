"""Compiled sums behind the metrics. Probabilities have shape (rows, classes)."""

import numpy as np

from evoensemble._jit import kernel

PROBABILITY_FLOOR = 1e-15


@kernel
def confusion_matrix(
    y: np.ndarray, chosen: np.ndarray, weights: np.ndarray, n_classes: int
) -> np.ndarray:
    matrix = np.zeros((n_classes, n_classes))
    for row in range(len(y)):
        matrix[y[row], chosen[row]] += weights[row]
    return matrix


@kernel
def log_losses(y: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    losses = np.empty(len(y))
    for row in range(len(y)):
        losses[row] = -np.log(max(probabilities[row, y[row]], PROBABILITY_FLOOR))
    return losses


@kernel
def brier_losses(y: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Squared error summed over the classes; halved for two classes, as scikit-learn does."""
    n_classes = probabilities.shape[1]
    losses = np.zeros(len(y))
    for row in range(len(y)):
        for k in range(n_classes):
            error = probabilities[row, k] - (1.0 if y[row] == k else 0.0)
            losses[row] += error * error * (0.5 if n_classes == 2 else 1.0)
    return losses


@kernel
def area_under_roc(
    order: np.ndarray, scores: np.ndarray, positive: np.ndarray, weights: np.ndarray
) -> float:
    """The weighted share of pairs ranked rightly, ties counting half. `order` sorts `scores`."""
    area = negatives = positives = tied_negatives = tied_positives = 0.0
    for rank in range(len(order)):
        row = order[rank]
        if positive[row]:
            tied_positives += weights[row]
        else:
            tied_negatives += weights[row]
        if rank + 1 == len(order) or scores[order[rank + 1]] != scores[row]:
            area += tied_positives * (negatives + tied_negatives / 2)
            negatives += tied_negatives
            positives += tied_positives
            tied_negatives = tied_positives = 0.0
    return area / (positives * negatives) if positives * negatives > 0 else np.nan
