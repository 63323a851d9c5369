"""Another point of the menu, whose new learners are fitted as the first fit would have."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evoensemble._budget import TimeBudget
from evoensemble._errors import InputError, listing, notify
from evoensemble._progress import Progress, silent
from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.crossfit._executor import Executor
from evoensemble.crossfit._jobs import as_read_by
from evoensemble.crossfit._prefit import prefit_scores
from evoensemble.data._audit import check_order
from evoensemble.data._dataset import Dataset
from evoensemble.data._schema import Schema
from evoensemble.data._target import encode_target
from evoensemble.data._weights import checked_costs, weighted_labels
from evoensemble.features._columns import ColumnTypes
from evoensemble.features._frozen import stored_term
from evoensemble.features._search import FeatureSearch
from evoensemble.learners._glass import GLASS_LEARNER
from evoensemble.learners._pools import named_entries, plain_twin, resolve_pool
from evoensemble.learners._protocol import Learner, Predictor
from evoensemble.learners._recipes import Recipe
from evoensemble.metrics._summary import RefitFacts
from evoensemble.model._model import Model
from evoensemble.storage._format import Unsaved
from evoensemble.training._features import features_of_all_rows
from evoensemble.training._monotone import constrained_again
from evoensemble.training._options import BaggingOptions, FusionOptions, Options
from evoensemble.training._profiling import with_profile

_UNUSED = "These rows are ignored, as no learner has to be fitted; to learn from them, fit again"
_MAY_NOT_SUIT = (
    "The formula and its estimate still come from the first fit, and may not suit learners fitted "
    "on these rows"
)


def refit_facts(dataset: Dataset, options: FusionOptions | BaggingOptions, seed: int) -> RefitFacts:
    facts: RefitFacts = {"seed": seed, "rows": len(dataset), "digest": dataset.digest}
    if monotone := dataset.features.monotone:
        facts["monotone"] = tuple(monotone.items())
    if not isinstance(options.estimators, str | None):  # a list with an object in it is not saved
        pairs = named_entries(options.estimators)
        facts["built_in"] = {name: entry for name, entry in pairs if isinstance(entry, str)}
    return facts


def choose(
    model: Model,
    point: Any,
    options: FusionOptions,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    progress: Progress = silent,
) -> Model:
    """Rows are needed only if the point has learners that the model lacks."""
    names = model.point(point)["formula"].learners
    missing = [name for name in names if name not in model.predictors and model.method != "blend"]
    dataset = (
        None if X is None and y is None else as_in_the_fit(model, options, X, y, sample_weight)
    )
    if not missing:
        if dataset is not None and model.summary.refit:
            _compare_rows(model.summary.refit, dataset, _UNUSED)
        return model.at_point(point, {})
    if dataset is None:
        raise InputError(f"the training data is needed, to fit {listing(missing)}")
    if not (facts := model.summary.refit) or type(facts.get("seed")) is not int:
        raise InputError("the model does not remember how it was fitted; fit it again")
    if options.prefit:
        _compare_rows(facts, dataset, _UNUSED)
        return model.at_point(point, _as_given(options.estimators, missing, dataset))
    learners = learners_named(model, options, missing)
    _compare_rows(facts, dataset, _MAY_NOT_SUIT)
    dataset, executor = as_read_by(learners, dataset), Executor(options.n_jobs)
    known = {"seed": facts["seed"], "additions": same_features(facts, dataset)}
    with CrossFitter(dataset, executor=executor, progress=progress, **known) as fitter:
        chosen = model.at_point(point, fitter.refit(learners))
    # New learners may use other columns, and have met other rows.
    return with_profile(chosen, dataset, TimeBudget()) if model.profile else chosen


def same_features(facts: RefitFacts, dataset: Dataset) -> Any:
    """The terms of the first fit, with no search."""
    if not (known := facts.get("features")):
        return {}
    terms, gains = zip(*known, strict=True)
    search = FeatureSearch(ColumnTypes((), (), ()), tuple(map(stored_term, terms)), 0, gains=gains)
    return features_of_all_rows(search, dataset, facts["seed"])


def learners_named(model: Model, options: FusionOptions, names: Sequence[str]) -> list[Learner]:
    """The unfitted learners behind these names of the menu."""
    facts, pool = model.summary.refit or {}, options.pool
    recipes = facts.get("recipes", {})
    if isinstance(pool, Unsaved):
        pool = facts.get("built_in", {})
        _require_saved([name for name in names if name not in pool and name not in recipes])
    by_name: dict[str, Learner] = {
        name: Recipe(*recipes[name]).learner(name) for name in names if name in recipes
    }
    if len(by_name) < len(names):
        learners = resolve_pool(pool, seed=facts["seed"], target=model.target)
        if options.estimators is None and options.preset != "glass":
            learners += [plain_twin(learners[0]), GLASS_LEARNER]
        by_name |= {learner.name: learner for learner in learners}
    if absent := [name for name in names if name not in by_name]:
        raise InputError(f"the model's pool no longer holds {listing(absent)}")
    return [by_name[name] for name in names]


def _require_saved(own_names: Sequence[str]) -> None:
    if own_names:
        raise InputError(
            f"your own estimators were not saved with this model, and {listing(own_names)} must "
            "be fitted: in Python, pass them to set_params(estimators=...) and try again"
        )


def as_in_the_fit(
    model: Model, options: FusionOptions | BaggingOptions, X: Any, y: Any, sample_weight: Any
) -> Dataset:
    """Read, coded and constrained as in the fit, however the labels are spelled."""
    check_order(X, y=y, sample_weight=sample_weight)
    dataset = _labelled(model, options, X, y, sample_weight)
    return constrained_again(dataset, options.monotone, model.summary.refit or {})


def _labelled(model: Model, options: Options, X: Any, y: Any, sample_weight: Any) -> Dataset:
    assert isinstance(model.schema, Schema)
    features = model.schema.transform(X)
    if model.target.numeric:
        numbers = weighted_labels(
            model.target.encode(y), len(features), sample_weight, numeric=True
        )
        return Dataset(model.schema, features, model.target, *numbers[1:])
    given, codes = encode_target(y)
    classes, positions = model.target.classes, model.target.encode(given)
    if (positions < 0).any():
        raise InputError(
            f"the labels {listing(given[positions < 0])} are not among the model's classes, "
            f"{listing(classes)}"
        )
    if len(absent := np.delete(classes, positions)):
        raise InputError(f"no row has the class {listing(absent)}; each of the model's is needed")
    costs = options.cost_matrix if model.costs is None else model.costs  # a plain vote keeps none
    for name, value in (("class_weight", options.class_weight), ("cost_matrix", costs)):
        if isinstance(value, Unsaved):
            raise InputError(f"{name} was not saved with this model; set it again")
    y = model.target.decode(positions[codes])
    labels = weighted_labels(y, len(features), sample_weight, options.class_weight)
    return Dataset(model.schema, features, *labels, checked_costs(costs, classes))


def _compare_rows(facts: RefitFacts, dataset: Dataset, consequence: str) -> None:
    if facts.get("rows") != len(dataset):
        difference = f"there are {len(dataset)} rows, and the fit had {facts.get('rows')}"
    elif facts.get("digest") != dataset.digest:
        difference = "its values, labels, weights or order differ"
    else:
        return
    notify(f"this is not the training data: {difference}. {consequence}")


def _as_given(estimators: Any, names: Sequence[str], dataset: Dataset) -> dict[str, Predictor]:
    _require_saved(names if isinstance(estimators, Unsaved) else [])
    entries = dict(named_entries(estimators))
    if absent := [name for name in names if name not in entries]:
        raise InputError(f"estimators no longer holds {listing(absent)}")
    splits = dataset.splits(2, 0)  # the scores are not used
    return prefit_scores([(name, entries[name]) for name in names], dataset, splits)[1]
