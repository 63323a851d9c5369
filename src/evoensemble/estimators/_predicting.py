"""From a table's features, through the learners and the formula, to probabilities and labels."""

from collections.abc import Mapping

import numpy as np

from evoensemble._errors import InputError
from evoensemble.formula._formula import Formula, run
from evoensemble.formula._inputs import checked_scores
from evoensemble.learners._protocol import Predictor
from evoensemble.tables._features import Features

_CELLS_A_CHUNK = 2_000_000  # rows x classes held at once for each learner


def decide_by_formula(
    formula: Formula, predictors: Mapping[str, Predictor], features: Features, n_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities, and the index of each row's label."""
    probabilities = np.empty((len(features), n_classes))
    chosen = np.empty(len(features), np.intp)
    step = max(_CELLS_A_CHUNK // n_classes, 1)
    for start in range(0, len(features), step):
        rows = np.arange(start, min(start + step, len(features)))
        part = features if len(rows) == len(features) else features.take(rows)
        scores = {}
        for name, predictor in predictors.items():
            try:
                scores[name] = checked_scores(name, predictor.scores(part), None)
            except (ValueError, TypeError, AttributeError, KeyError) as error:
                raise InputError(f"learner {name!r} cannot score these rows: {error}") from error
        probabilities[rows], chosen[rows] = run(formula._parts, scores, n_classes, len(rows))
    return probabilities, chosen
