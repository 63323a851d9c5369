"""One view of the kinds of model: fusion, bagging, a blend of scores, and a classic learner."""

from typing import Any

import numpy as np

from evoensemble._errors import InputError, listing
from evoensemble.data._schema import Schema
from evoensemble.formula._inputs import checked_scores, for_every_class, named_scores


def schema_of(model: Any) -> Schema | None:
    """None for a blend, whose input is scores."""
    return getattr(model, "_schema", getattr(model, "schema_", None))


def learners_of(model: Any) -> list[tuple[str, Any]]:
    """The fitted learners of a model of a table, each with its name."""
    if hasattr(model, "formula_"):
        return [(name, model._predictors[name]) for name in model.formula_.learners]
    if hasattr(model, "_committee"):
        return list(zip(model._committee.variants, model._committee.members, strict=True))
    return [(type(model).__name__, model.model_)]


def score_names(model: Any) -> tuple[str, ...]:
    """The learners whose scores a formula takes. A constant one needs any, to count the rows."""
    return tuple(model.formula_.learners or getattr(model, "_names", ("scores",))[:1])


def given_scores(model: Any, rows: Any) -> dict[str, np.ndarray]:
    """The formula's inputs, each of shape (rows, classes), from anything that `predict` takes."""
    names, parts, n_classes = score_names(model), model.formula_._parts, len(model.classes_)
    if (schema := schema_of(model)) is not None:
        features = schema.transform(rows)
        given = {name: learner.scores(features) for name, learner in learners_of(model)}
        given = given or {names[0]: np.zeros((len(features), n_classes))}
    else:
        rows = model._validated(rows)
        given = named_scores(rows)
        if isinstance(rows, np.ndarray):
            given = dict(zip(model._names, given.values(), strict=False))
        if not parts.learners():
            given = dict(zip(names, given.values(), strict=False))
    if missing := [name for name in names if name not in given]:
        raise InputError(f"scores are missing for {listing(missing)}")
    checked = {name: checked_scores(name, given[name], parts.classes) for name in names}
    return {
        name: for_every_class(name, values, n_classes, parts.sums.get(name, 1)).T.astype(float)
        for name, values in checked.items()
    }
