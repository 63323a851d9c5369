"""A formula's predictions on stored scores."""

from evoensemble.data._score_set import ScoreSet
from evoensemble.formula._formula import run
from evoensemble.formula._parts import Parts
from evoensemble.metrics._metric import Predictions


def predictions_of(parts: Parts, scores: ScoreSet) -> Predictions:
    by_name = dict(zip(scores.names, scores.in_own_units(), strict=True))
    probabilities, chosen = run(parts, by_name, scores.n_outputs, len(scores))
    return Predictions(scores.y, scores.row_weights, probabilities, chosen)
