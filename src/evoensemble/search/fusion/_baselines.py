"""The plain fusers, of probabilities (learners, classes, rows) or numbers (learners, rows)."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import nnls
from sklearn.linear_model import LogisticRegression

from evoensemble._compat import in_this_process
from evoensemble.data._score_set import ScoreSet
from evoensemble.formula._machine import Machine, softmax
from evoensemble.learners._quiet import quiet_solvers
from evoensemble.search.fusion._calibration import calibrate

GREEDY_ROUNDS = 100


def as_probabilities(fitted_on: ScoreSet, *others: ScoreSet) -> list[np.ndarray]:
    """Probabilities stay as they are; margins get a temperature from the first set's rows."""
    margins = [index for index, kind in enumerate(fitted_on.kinds) if kind == "margin"]
    calibrations = calibrate(fitted_on, [fitted_on.names[index] for index in margins])
    results = []
    for scores in (fitted_on, *others):
        machine = Machine([(name, False) for name in scores.names], scores.scores)
        probabilities = np.maximum(scores.scores, np.float32(1e-15))
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        for index, calibration in zip(margins, calibrations.values(), strict=True):
            probabilities[index] = softmax(machine.values(calibration.tree.args[0]))
        results.append(probabilities)
    return results


def greedy_weights(probabilities: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Caruana's ensemble selection on log-loss, with replacement; the best round is kept."""
    likelihoods = np.ascontiguousarray(probabilities[:, y, np.arange(len(y))]) + np.float32(1e-15)
    shares = (weights / weights.sum()).astype(np.float32)
    return _greedy(likelihoods, lambda sums, size: np.log(sums, out=sums) @ shares - np.log(size))


def greedy_means(numbers: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The same selection, on the squared error."""
    errors = (numbers - y) * np.sqrt(weights / weights.sum())
    return _greedy(errors, lambda sums, size: -np.log(np.vecdot(sums, sums) / size**2 + 1e-300))


def nonnegative_weights(numbers: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    roots = np.sqrt(weights / weights.sum()) / (np.abs(y).max() or 1)
    return nnls((numbers * roots).T, y * roots, maxiter=100 * len(numbers))[0]


def _greedy(values: np.ndarray, merits_of: Callable[[np.ndarray, int], np.ndarray]) -> np.ndarray:
    """`merits_of` rates sums of so many rows of `values`, and may overwrite them."""
    counts, summed = np.zeros(len(values)), np.zeros_like(values[0])
    best, best_merit = counts, -np.inf
    trials = np.empty_like(values)
    for size in range(1, GREEDY_ROUNDS + 1):
        merits = merits_of(np.add(values, summed, out=trials), size)
        choice = int(merits.argmax())
        counts[choice] += 1
        summed += values[choice]
        if merits[choice] > best_merit + 1e-6:
            best, best_merit = counts / size, merits[choice]
    return best


def logistic_stacking(
    probabilities: np.ndarray, y: np.ndarray, weights: np.ndarray, unseen: np.ndarray
) -> np.ndarray:
    """scikit-learn's default stacker, fitted on `probabilities` and applied to `unseen`."""

    def columns(values: np.ndarray) -> np.ndarray:
        kept = values[:, 1:] if values.shape[1] == 2 else values
        return kept.reshape(-1, values.shape[2]).T

    present = np.unique(y)
    result = np.zeros(unseen.shape[1:])
    if len(present) == 1:
        result[present] = 1
        return result
    with quiet_solvers(), in_this_process():
        stacker = LogisticRegression()
        stacker.fit(columns(probabilities), y, sample_weight=weights / weights.mean())
    result[present] = stacker.predict_proba(columns(unseen)).T
    return result
