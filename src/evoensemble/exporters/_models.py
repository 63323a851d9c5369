"""A model's inputs and learners, in the order in which an export has them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from evoensemble.data._schema import Schema
from evoensemble.learners._frozen._user import UserPredictor
from evoensemble.model._holders import is_ours, model_of
from evoensemble.model._model import Model


class Unconvertible(Exception):
    """A part of a model has no form in this format. The message says what it is."""


def learners_of(model: Model) -> list[tuple[str, Any]]:
    """The fitted learners of a model of a table, each with its name."""
    if model.formula is not None:
        return [(name, model.predictors[name]) for name in model.formula.learners]
    return [(member.name, member.predictor) for member in model.members]


def classic_model(member: UserPredictor) -> Model:
    """Of the estimators that a user lists, only our classic classifiers are plain arrays."""
    if not is_ours(member.estimator) or (lone := model_of(member.estimator)).method != "classic":
        raise Unconvertible(f"your own {type(member.estimator).__name__}")
    return lone


def reread(schema: Schema, own: Schema) -> Iterator[tuple[int, np.ndarray | None]]:
    """The features of a member that reads the table for itself, from the ensemble's features.

    For each: its position there, and for a category the member's own codes, last that of a gap.
    """
    given = [name for name in schema.columns if schema.rule(name).kind != "dropped"]
    places = {name: place for place, name in enumerate(schema.feature_names)}
    for name, own_name in zip(given, own.columns, strict=True):
        rule, wanted = schema.rule(name), own.rule(own_name)
        names, words = wanted.feature_names(name), wanted.categories
        alike = rule.kind == wanted.kind and set(words) <= set(rule.categories)
        if names and not (alike and all(each in places for each in names)):
            raise Unconvertible(f"it reads column {name!r} in a way of its own")
        codes = np.array([*map(wanted.vocabulary.find, rule.categories), -1])
        for each in names:
            yield places[each], np.where(codes < 0, np.nan, codes) if words else None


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
