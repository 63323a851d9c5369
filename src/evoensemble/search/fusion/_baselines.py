"""The plain fusers. Each takes probabilities of shape (learners, classes, rows)."""

import numpy as np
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
    counts, summed = np.zeros(len(likelihoods)), np.zeros(len(y), np.float32)
    best, best_merit = counts, -np.inf
    trials = np.empty_like(likelihoods)
    for size in range(1, GREEDY_ROUNDS + 1):
        merits = np.log(np.add(likelihoods, summed, out=trials), out=trials) @ shares - np.log(size)
        choice = int(merits.argmax())
        counts[choice] += 1
        summed += likelihoods[choice]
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
