"""Fitting the learners that another point of the menu needs, as the first fit would have."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evoensemble._errors import InputError, listing, notify
from evoensemble.crossfit._out_of_fold import refit
from evoensemble.crossfit._prefit import prefit_scores
from evoensemble.data._features import Features
from evoensemble.data._splits import make_splits
from evoensemble.data._target import encode_target, match_labels
from evoensemble.estimators._base import Unsaved
from evoensemble.estimators._evolved import recipes_of
from evoensemble.learners._cost import cost_of
from evoensemble.learners._pools import named_entries, resolve_pool
from evoensemble.learners._protocol import Learner, Predictor
from evoensemble.learners._recipes import Recipe
from evoensemble.search.fusion._settings import Progress
from evoensemble.training._options import Labels, checked_labels

_CELLS_A_CHUNK = 1_000_000


def refit_facts(features: Features, labels: Labels, seed: int, estimators: Any) -> dict[str, Any]:
    """What a model remembers of its fit, so that it can fit more learners later."""
    facts = {"seed": seed, "rows": len(features), "digest": _digest(features, labels)}
    if not isinstance(estimators, str | None):  # a list with an object in it is not saved
        pairs = named_entries(estimators)
        facts["built_in"] = {name: entry for name, entry in pairs if isinstance(entry, str)}
    return facts


def learners_named(model: Any, names: Sequence[str]) -> list[Learner]:
    facts, recipes, pool = model._summary.refit, recipes_of(model), model.estimators
    if isinstance(pool, Unsaved):
        pool = facts.get("built_in", {})
        _require_saved([name for name in names if name not in pool and name not in recipes])
    by_name: dict[str, Learner] = {
        name: Recipe(*recipes[name]).learner(name) for name in names if name in recipes
    }
    if len(by_name) < len(names):
        pool = model.preset.partition("-")[0] if pool is None else pool
        learners = resolve_pool(pool, seed=facts["seed"], classes=model.classes_.tolist())
        by_name |= {learner.name: learner for learner in learners}
    if absent := [name for name in names if name not in by_name]:
        raise InputError(f"the model's pool no longer holds {listing(absent)}")
    return [by_name[name] for name in names]


def _require_saved(own_names: Sequence[str]) -> None:
    if own_names:
        raise InputError(
            f"your own estimators were not saved with this model, and {listing(own_names)} must "
            "be fitted: in Python, pass them to set_params(estimators=...) and choose again"
        )


def _digest(features: Features, labels: Labels) -> str:
    values, digest = features.values, hashlib.sha256()
    arrays = [values.data, values.indices, values.indptr] if features.is_sparse else [values]
    weights = labels.learner_weights()
    for array in (*arrays, labels.y, np.ones(len(labels.y)) if weights is None else weights):
        step = max(_CELLS_A_CHUNK * len(array) // max(array.size, 1), 1)
        for start in range(0, len(array), step):
            # Single precision, so that the same rows match when they come from a text file.
            cells = np.array(array[start : start + step], "<f4", order="C") + 0
            cells[np.isnan(cells)] = np.nan  # NaN has many bit patterns
            digest.update(cells.tobytes())
    return digest.hexdigest()[:16]


def report_overspend(predictors: dict[str, Predictor], max_latency: float | None) -> None:
    if max_latency is None:
        return
    latency = sum(cost_of(each).microseconds for each in predictors.values()) / 1000
    if latency > max_latency:
        notify(
            f"refitted on all rows, the learners grew to {latency:.3g} ms a row, which is over "
            f"the max_latency of {max_latency:g}; menu_ may have a cheaper point"
        )


def predictors_for(
    model: Any, names: Sequence[str], X: Any, y: Any, sample_weight: Any, progress: Progress | None
) -> dict[str, Predictor]:
    """Those that the model has already, and the others fitted on these rows."""
    predictors, facts = dict(model._predictors), model._summary.refit
    missing = [name for name in names if name not in predictors]
    if X is None and y is None:
        if missing:
            raise InputError(f"the training data is needed, to fit {listing(missing)}")
        return {name: predictors[name] for name in names}
    features = model._schema.transform(X)
    labels = _labels(model, y, len(features), sample_weight)
    if missing:
        if not facts or type(facts.get("seed")) is not int:
            raise InputError("the model does not remember how it was fitted; fit it again")
        if model.prefit:
            _require_saved(missing if isinstance(model.estimators, Unsaved) else [])
            predictors |= _as_given(model, missing, features, labels)
        else:
            learners = model._learners_named(missing)
            _compare_rows(facts, features, labels)
            predictors |= refit(
                learners,
                features,
                labels.y,
                len(labels.classes),
                weights=labels.learner_weights(),
                seed=facts["seed"],
                n_jobs=model.n_jobs,
                progress=progress,
            )
    return {name: predictors[name] for name in names}


def _labels(model: Any, y: Any, n_rows: int, sample_weight: Any) -> Labels:
    """Coded as in the fit, however the labels are spelled."""
    given, codes = encode_target(y)
    positions = match_labels(given, model.classes_)
    if (positions < 0).any():
        raise InputError(
            f"the labels {listing(given[positions < 0])} are not among the model's classes, "
            f"{listing(model.classes_)}"
        )
    if len(absent := np.delete(model.classes_, positions)):
        raise InputError(f"no row has the class {listing(absent)}; give the training data")
    if isinstance(model.class_weight, Unsaved):
        raise InputError("class_weight was not saved with this model; set it again to choose")
    y = model.classes_[positions[codes]]
    labels = checked_labels(y, n_rows, sample_weight, model.class_weight, None)
    costs = model.formula_._parts.costs
    return replace(labels, costs=None if costs is None else np.array(costs, np.float64))


def _compare_rows(facts: dict[str, Any], features: Features, labels: Labels) -> None:
    if facts.get("rows") != len(features):
        difference = f"there are {len(features)} rows, and the fit had {facts.get('rows')}"
    elif facts.get("digest") != _digest(features, labels):
        difference = "its values, labels, weights or order differ"
    else:
        return
    notify(
        f"this is not the training data: {difference}. The formula and its estimate still come "
        "from the first fit, and may not suit learners fitted on these rows"
    )


def _as_given(
    model: Any, names: Sequence[str], features: Features, labels: Labels
) -> dict[str, Predictor]:
    entries = dict(named_entries(model.estimators))
    if absent := [name for name in names if name not in entries]:
        raise InputError(f"estimators no longer holds {listing(absent)}")
    splits = make_splits(2, features.values, labels.y, None, 0)  # its scores are not used
    wanted, classes = [(name, entries[name]) for name in names], labels.classes.tolist()
    options: dict[str, Any] = {"weights": None, "groups": None, "splits": splits}
    return prefit_scores(wanted, features, labels.y, classes, **options)[1]
