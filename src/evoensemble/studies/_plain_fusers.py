"""The methods that join a pool's scores without a search."""

import numpy as np

from evoensemble._errors import InputError
from evoensemble.data._score_set import ScoreSet
from evoensemble.metrics._metric import ALL_METRICS, Predictions
from evoensemble.search.fusion._baselines import (
    as_probabilities,
    greedy_means,
    greedy_weights,
    logistic_stacking,
    nonnegative_weights,
)
from evoensemble.search.fusion._rivals import decided
from evoensemble.studies._pool_scores import PoolScores

PLAIN_FUSERS = ("best-single", "average", "greedy", "stacking")
LEARNER = "learner:"  # before a name from the pool, it makes a method of that learner alone


def fuse_plainly(
    name: str, fitness: str, scored: PoolScores
) -> tuple[Predictions, tuple[str, ...]]:
    """The predictions for the test rows, and the learners that they need."""
    train, test, numeric = scored.train, scored.test, scored.train.target.numeric
    fitted, unseen = (
        [side.in_own_units()[:, 0] for side in (train, test)]
        if numeric
        else as_probabilities(train, test)
    )
    taught = fitted, train.y, np.ones(len(train))
    if name == "stacking" and not numeric:
        return _said(logistic_stacking(*taught, unseen), test), train.names
    if name == "stacking":
        shares = nonnegative_weights(*taught)
    elif name == "greedy":
        shares = (greedy_means if numeric else greedy_weights)(*taught)
    elif name == "average":
        shares = np.ones(len(fitted)) / (len(fitted) if numeric else 1)  # `decided` normalises
    elif name == "best-single":
        merits = [ALL_METRICS[fitness].merit(_said(each, train)) for each in fitted]
        shares = np.eye(len(fitted))[np.argmax(merits)]
    else:
        shares = np.array([each == name.removeprefix(LEARNER) for each in train.names], float)
        if not shares.any():
            raise InputError(f"{name} could not be fitted")
    used = tuple(each for each, share in zip(train.names, shares, strict=True) if share)
    return _said(np.tensordot(shares, unseen, 1), test), used


def _said(values: np.ndarray, rows: ScoreSet) -> Predictions:
    if rows.numeric_target is None:
        return decided(values, rows, None)
    floor = rows.numeric_target.floor
    values = values if floor is None else values.clip(floor)
    return Predictions.of_numbers(rows.y, rows.row_weights, values)
