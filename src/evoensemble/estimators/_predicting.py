"""From a table, through the learners and the formula, to probabilities and labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evoensemble._errors import InputError
from evoensemble._jit import as_argument
from evoensemble._records import require
from evoensemble.data._features import Features
from evoensemble.data._schema import Schema
from evoensemble.formula._formula import Formula
from evoensemble.formula._program import Program
from evoensemble.learners._frozen._model import FrozenModel
from evoensemble.learners._protocol import Predictor

_CELLS_A_CHUNK = 2_000_000  # rows x classes held at once for each learner


@dataclass(frozen=True, eq=False)
class BareFusion:
    """A fitted `GPEnsembleClassifier`'s means of predicting, under their names there.

    Importing scikit-learn for the estimator itself would nearly double a command's start-up.
    """

    classes_: np.ndarray
    formula_: Formula
    _predictors: dict[str, Predictor]
    _schema: Schema
    _roles: dict[str, str]

    def _decide(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        n_classes = len(self.classes_)
        return decide_by_formula(self.formula_, self._predictors, self._schema, X, n_classes)

    def check(self) -> None:
        require(isinstance(self.classes_, np.ndarray) and self.classes_.ndim == 1, "bad classes")
        require(isinstance(self._schema, Schema), "the schema has the wrong type")
        require(all(isinstance(name, str) for name in self._roles.values()), "bad column roles")
        require(set(self.formula_.learners) == self._predictors.keys(), "a learner is missing")
        require(self.formula_._parts.class_counts() == {len(self.classes_)}, "bad class count")


def decide_by_formula(
    formula: Formula, predictors: Mapping[str, Predictor], schema: Schema, X: Any, n_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities, and the index of each row's label.

    What is worked out once lives in the formula, the schema and the learners, none of which ever
    changes, so a refit leaves nothing stale.
    """
    source = any(type(predictor) is not FrozenModel for predictor in predictors.values())
    features, program = schema.transform(X, source=source), formula._program(n_classes)
    n_rows, step = len(features), max(_CELLS_A_CHUNK // n_classes, 1)
    probabilities = np.empty((n_rows, n_classes))
    if n_rows <= step:
        return probabilities, program.decide(_inputs(program, predictors, features), probabilities)
    chosen = np.empty(n_rows, np.intp)
    for start in range(0, n_rows, step):
        rows = slice(start, min(start + step, n_rows))
        inputs = _inputs(program, predictors, features.take(np.arange(start, rows.stop)), start)
        chosen[rows] = program.decide(inputs, probabilities[rows])
    return probabilities, chosen


def _inputs(
    program: Program, predictors: Mapping[str, Predictor], features: Features, first_row: int = 0
) -> np.ndarray:
    inputs = program.new_inputs(len(features))
    for index, name in enumerate(program.learners):
        try:
            scores = as_argument(predictors[name].scores(features), np.float64)
            if not program.set_scores(inputs, index, scores):
                row = first_row + np.isfinite(scores).all(axis=1).argmin()
                raise ValueError(f"its scores hold NaN or infinity at row index {row}")
        except (ValueError, TypeError, AttributeError, KeyError) as error:
            raise InputError(f"learner {name!r} cannot score these rows: {error}") from error
    return inputs
