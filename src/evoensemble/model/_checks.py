"""Whether the parts of a model that came from a file belong together."""

from typing import Any

import numpy as np

from evoensemble._records import require, require_array
from evoensemble.data._schema import Schema
from evoensemble.formula._formula import Formula
from evoensemble.learners._extended import ExtendedPredictor
from evoensemble.metrics._metric import headline_metrics
from evoensemble.metrics._summary import Summary
from evoensemble.metrics._thresholds import Threshold
from evoensemble.model._background import N_ROWS
from evoensemble.model._model import Model
from evoensemble.model._profile import Profile
from evoensemble.model._spread import Spread
from evoensemble.model._votes import VoteRule


def check_model(model: Model) -> None:
    classes = model.target.classes
    require(isinstance(classes, np.ndarray) and classes.ndim == 1, "bad classes")
    require(isinstance(model.summary, Summary), "the summary has the wrong type")
    require(all(isinstance(name, str) for name in model.roles.values()), "bad column roles")
    fitted = all(hasattr(member.predictor, "scores") for member in model.members)
    require(fitted, "a member is not a fitted learner")
    for each in (member.predictor for member in model.members):
        if isinstance(each, ExtendedPredictor):
            fits = isinstance(schema := model.schema, Schema) and each.map.suits(schema)
            require(fits, "the features are another table's")
    if (profile := model.profile) is not None:
        require(isinstance(profile, Profile), "the profile has the wrong type")
        sizes = len(model.schema.feature_names), model.target.n_outputs  # type: ignore[union-attr]
        require((len(profile.use), len(profile.outputs)) == sizes, "the profile is another model's")
    require(isinstance(model.spread, Spread | None), "the spread has the wrong type")
    if model.threshold is not None:
        require(isinstance(model.threshold, Threshold) and len(classes) == 2, "bad threshold")
    _check_explanations(model)
    if ways := (model.summary.refit or {}).get("monotone"):
        features = range(len(model.schema.feature_names))  # type: ignore[union-attr]
        require(all(at in features and way in (1, -1) for at, way in ways), "bad constraints")
    if isinstance(model.combiner, Formula):
        _check_formulas(model, model.combiner)
    elif isinstance(model.combiner, VoteRule):
        require(model.combiner.n_classes == model.target.n_outputs, "bad class count")
        require(len(set(map(len, model.front.values()))) <= 1, "the front is damaged")
        require(all(isinstance(v, float) for v in model.diversity.values()), "bad diversity")


def _check_explanations(model: Model) -> None:
    schema = model.schema if isinstance(model.schema, Schema) else Schema((), False, {})
    for summary in (model.summary, *(point["summary"] for point in model.summary.menu)):
        if summary.importance is not None:
            require_array(summary.importance, "importance", np.float64, len(schema.used_columns), 2)
    if (rows := model.background) is not None:
        require_array(rows, "background", np.float64, N_ROWS, len(schema.feature_names))
        for cells, names in zip(rows.T, schema.categories, strict=True):
            known = not names or np.isin(cells[cells == cells], np.arange(len(names))).all()
            require(known, "the background is another table's")


def _check_formulas(model: Model, own: Formula) -> None:
    if isinstance(model.schema, Schema):
        require(set(own.learners) == model.predictors.keys(), "a learner is missing")
        _check_recipes((model.summary.refit or {}).get("recipes", {}), model.schema)
    else:
        require(set(own.learners) <= set(model.schema.columns), "a learner is missing")
    for formula in (own, *(point["formula"] for point in model.summary.menu)):
        require(formula._parts.class_counts() == {model.target.n_outputs}, "bad class count")
    for summary in (point["summary"] for point in model.summary.menu):
        known = {summary.metric, *headline_metrics(model.target.numeric)} <= set(summary.estimate)
        require(known, "a point of the menu has no estimate")


def _check_recipes(recipes: Any, schema: Schema) -> None:
    require(isinstance(recipes, dict), "the recipes have the wrong type")
    features = range(len(schema.feature_names) if recipes else 0)
    for name, recipe in recipes.items():
        match name, recipe:
            case str(), (str(), tuple(settings), tuple() | None as columns):
                sound = all(map(_is_setting, settings)) and columns != ()
                sound &= all(type(index) is int and index in features for index in columns or ())
            case _:
                sound = False
        require(sound, "an evolved learner's recipe is damaged")


def _is_setting(pair: Any) -> bool:
    match pair:
        case (str(), int() | float() | str() | None):
            return True
    return False
