"""A model's inputs and learners, in the order in which an export has them."""

from typing import Any

import numpy as np

from evoensemble.model._model import Model


def learners_of(model: Model) -> list[tuple[str, Any]]:
    """The fitted learners of a model of a table, each with its name."""
    if model.formula is not None:
        return [(name, model.predictors[name]) for name in model.formula.learners]
    return [(member.name, member.predictor) for member in model.members]


def score_names(model: Model) -> tuple[str, ...]:
    """The learners whose scores a formula takes. A constant one needs any, to count the rows."""
    assert model.formula is not None
    return model.formula.learners or (
        model.schema.columns[:1] if model.method == "blend" else ("scores",)
    )


def given_scores(model: Model, rows: Any) -> dict[str, np.ndarray]:
    """The formula's inputs, each of shape (rows, outputs), from anything that `predict` takes."""
    given = {name: scores.astype(float) for name, scores in model.learner_outputs(rows).items()}
    return given or {score_names(model)[0]: np.zeros_like(model.predict(rows).values)}
