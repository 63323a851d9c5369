"""The plain fusers and single learners that a formula is shown beside."""

import numpy as np

from evoensemble.data._score_set import ScoreSet
from evoensemble.metrics._metric import Predictions
from evoensemble.search._holdout import subsample
from evoensemble.search._search import BEST_LEARNER, CLASS_PRIOR, Entry
from evoensemble.search.fusion._baselines import (
    as_probabilities,
    greedy_means,
    greedy_weights,
    logistic_stacking,
    nonnegative_weights,
)
from evoensemble.search.fusion._settings import Settings

_RIVAL_ROWS = 20_000
_RIVAL_WORK = 1e7  # rows x learners x about classes^2, which their time follows


def rivals(known: ScoreSet, held: ScoreSet, settings: Settings) -> dict[Entry, Predictions]:
    n_classes = known.n_outputs
    affordable = max(
        20 * n_classes, int(_RIVAL_WORK / (len(known.names) * n_classes * (n_classes + 6)))
    )
    known = subsample(known, min(_RIVAL_ROWS, affordable), settings.seed)
    if known.target.numeric:
        return _for_numbers(known, held, settings)
    weights = known.row_weights
    fitted, unseen = as_probabilities(known, held)
    merits = [settings.metric.merit(decided(each, known, settings.costs)) for each in fitted]
    counts = np.bincount(known.y, weights / weights.mean(), n_classes).clip(0.5)
    fusers = {
        "greedy selection": np.tensordot(greedy_weights(fitted, known.y, weights), unseen, 1),
        "logistic stacking": logistic_stacking(fitted, known.y, weights, unseen),
        "average": unseen.mean(axis=0),
        BEST_LEARNER[0]: unseen[np.argmax(merits)],
        CLASS_PRIOR[0]: np.repeat(counts[:, None], len(held), axis=1),
    }
    entries = _entries(fusers, known.names, unseen)
    return {entry: decided(values, held, settings.costs) for entry, values in entries.items()}


def _for_numbers(known: ScoreSet, held: ScoreSet, settings: Settings) -> dict[Entry, Predictions]:
    target = known.numeric_target
    assert target is not None

    def said(values: np.ndarray, rows: ScoreSet) -> Predictions:
        values = values if target.floor is None else values.clip(target.floor)
        return Predictions.of_numbers(rows.y, rows.row_weights, values)

    fitted, unseen = known.in_own_units()[:, 0], held.in_own_units()[:, 0]
    merits = [settings.metric.merit(said(each, known)) for each in fitted]
    taught = fitted, known.y, known.row_weights
    fusers = {
        "greedy selection": greedy_means(*taught) @ unseen,
        "non-negative least squares": nonnegative_weights(*taught) @ unseen,
        "average": unseen.mean(axis=0),
        BEST_LEARNER[0]: unseen[np.argmax(merits)],
        CLASS_PRIOR[0]: target.restored(known.loss().baseline()).repeat(len(held)),
    }
    return {entry: said(own, held) for entry, own in _entries(fusers, known.names, unseen).items()}


def _entries(
    fusers: dict[str, np.ndarray], names: tuple[str, ...], scores: np.ndarray
) -> dict[Entry, np.ndarray]:
    learners = {(name, "learner"): each for name, each in zip(names, scores, strict=True)}
    return {(name, "baseline"): values for name, values in fusers.items()} | learners


def decided(values: np.ndarray, scores: ScoreSet, costs: np.ndarray | None) -> Predictions:
    probabilities = np.ascontiguousarray(values.T, np.float64)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    chosen = probabilities.argmax(axis=1) if costs is None else (probabilities @ costs).argmin(1)
    return Predictions(scores.y, scores.row_weights, probabilities, chosen)
