"""Offsets that suit the predictions to a step metric, or to the user's own."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from evoensemble.formula._machine import softmax
from evoensemble.metrics._metric import Metric, Predictions
from evoensemble.metrics._uncertainty import paired_gain

_PRIOR_POWERS = np.linspace(0, 1.25, 11)
_STEPS = (-1.5, -1, -0.6, -0.3, -0.15, 0.15, 0.3, 0.6, 1, 1.5)
_FREE_CLASSES = 5
_OBSERVED_SHARE = 0.25
_LEAST_GAIN = 1e-3


def decision_offsets(metric: Metric, predictions: Predictions) -> np.ndarray:
    """Offsets for a metric of the confusion matrix.

    They mostly serve the matrix that the probabilities expect. It is far steadier than the observed
    one, which a few rows near a threshold can sway, so it shrinks them.
    """
    assert metric.of_confusions is not None
    of_confusions = metric.of_confusions
    logs = np.log(predictions.probabilities + 1e-300)
    n_rows, n_classes = logs.shape
    truth = (1 - _OBSERVED_SHARE) * predictions.probabilities
    truth[np.arange(n_rows), predictions.y] += _OBSERVED_SHARE
    masses = (truth * predictions.weights[:, None]).ravel()
    true_cells = n_classes * np.arange(n_classes)

    def merit(offsets: np.ndarray) -> float:
        cells = (true_cells + (logs + offsets).argmax(axis=1)[:, None]).ravel()
        matrix = np.bincount(cells, masses, n_classes**2).reshape(n_classes, n_classes)
        return metric.sign * float(of_confusions(matrix))

    return _climb(merit, predictions, _LEAST_GAIN)


def bias_shift(metric: Metric, predictions: Predictions, groups: np.ndarray | None) -> np.ndarray:
    """A user's metric sees only probabilities, so they shift, where that clearly helps it."""
    logs = np.log(predictions.probabilities + 1e-300)

    def shifted(offsets: np.ndarray) -> Predictions:
        probabilities = np.ascontiguousarray(softmax((logs + offsets).T).T)
        return replace(predictions, probabilities=probabilities, chosen=probabilities.argmax(1))

    offsets = _climb(lambda offsets: metric.merit(shifted(offsets)), predictions, 0)
    gain, error = paired_gain(metric, shifted(offsets), predictions, groups)
    return offsets if gain > error else np.zeros_like(offsets)


def numeric_shift(
    metric: Metric, predictions: Predictions, groups: np.ndarray | None
) -> np.ndarray:
    """Likewise for numbers, since one kind of error may cost more than the other."""

    def shifted(shift: float) -> Predictions:
        return Predictions.of_numbers(
            predictions.y, predictions.weights, predictions.chosen + shift
        )

    shifts = np.quantile(predictions.y - predictions.chosen, np.linspace(0.025, 0.975, 39))
    best = max(shifts, key=lambda shift: metric.merit(shifted(shift)))
    gain, error = paired_gain(metric, shifted(best), predictions, groups)
    return np.array([best if gain > error else 0.0])


def _climb(
    merit: Callable[[np.ndarray], float], predictions: Predictions, least_gain: float
) -> np.ndarray:
    """First a power of the class prior, then a step for each of the rarest few classes."""
    n_classes = predictions.probabilities.shape[1]
    counts = np.bincount(predictions.y, predictions.weights, n_classes)
    rarity = np.log(counts.max() / np.where(counts > 0, counts, counts.max()))
    offsets = np.zeros(n_classes)
    best = merit(offsets)
    moves = [[power * rarity for power in _PRIOR_POWERS]]
    for k in np.argsort(counts, kind="stable")[: min(_FREE_CLASSES, n_classes - 1)]:
        moves.append([step * (np.arange(n_classes) == k) for step in _STEPS])
    for choices in moves:
        merits = [merit(offsets + choice) for choice in choices]
        if max(merits) > best + least_gain:
            offsets, best = offsets + choices[int(np.argmax(merits))], max(merits)
    return offsets.round(2)
