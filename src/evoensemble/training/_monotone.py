"""Monotone constraints: from the user's names to the features, and the learners that obey them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import pandas as pd

from evoensemble._errors import InputError, listing, notify
from evoensemble.data._dataset import Dataset
from evoensemble.data._schema import Schema
from evoensemble.data._words import find_column
from evoensemble.learners._protocol import NOT_MONOTONE, Learner
from evoensemble.metrics._summary import RefitFacts
from evoensemble.storage._format import Unsaved

_CONTRARY = 0.1  # a rank correlation
_HOLDS = {"category": "categories", "date": "dates", "text": "text", "identifier": "identifiers"}


def constrained(dataset: Dataset, monotone: Any, preset: str) -> Dataset:
    if not (ways := _by_feature(monotone, dataset.schema)):
        return dataset
    if preset.startswith("paper"):
        raise InputError("the papers' methods cannot be made monotone; use another preset")
    if (count := dataset.target.n_outputs) > 2:
        raise InputError(f"monotone needs two classes or a number, and there are {count} classes")
    for feature, way in ways.items() if not dataset.features.is_sparse else ():
        _notice_if_contrary(dataset, feature, way)
    return replace(dataset, features=replace(dataset.features, monotone=ways))


def _notice_if_contrary(dataset: Dataset, feature: int, way: int) -> None:
    """A constraint is about the second class, which a user may not have had in mind."""
    pairs = pd.DataFrame({"cell": dataset.features.values[:, feature], "y": dataset.y}).dropna()
    if way * pairs.corr("spearman").iat[0, 1] < -max(_CONTRARY, 4 / (len(pairs) + 1) ** 0.5):
        classes = dataset.target.plain_classes
        output = f"the probability of {listing(classes[1:])}" if classes else "the prediction"
        notify(
            f"monotone makes {output} {'rise' if way > 0 else 'fall'} with "
            f"{dataset.schema.feature_columns[feature]!r}, but the rows go the other way"
        )


def constrained_again(dataset: Dataset, monotone: Any, facts: RefitFacts) -> Dataset:
    """As in the fit. A formula or a feature that was found under other constraints may not obey."""
    ways = dict(facts.get("monotone", ()))
    if not isinstance(monotone, Unsaved | None) and _by_feature(monotone, dataset.schema) != ways:
        raise InputError("monotone is not what the model was fitted with; to change it, fit again")
    return replace(dataset, features=replace(dataset.features, monotone=ways))


def complying(
    learners: Sequence[Learner], dataset: Dataset
) -> tuple[list[Learner], dict[str, str]]:
    """Those that may be fitted, and the reason for each of the others."""
    if not dataset.features.monotone:
        return list(learners), {}
    others = [each.name for each in learners if not getattr(each, "takes_monotone", False)]
    if len(others) == len(learners):
        raise InputError(
            f"none of {listing(others)} can keep to a monotone constraint; the built-in trees, "
            "linear models and glass box can"
        )
    if others:
        notify(f"left out learner {listing(others, 20)}: {NOT_MONOTONE}")
    return [e for e in learners if e.name not in others], dict.fromkeys(others, NOT_MONOTONE)


def _by_feature(monotone: Any, schema: Schema) -> dict[int, int]:
    if not isinstance(monotone, Mapping | None):
        raise InputError(
            f'monotone must map columns to 1 or -1, as {{"debt": 1}}, not {monotone!r}'
        )
    ways: dict[int, int] = {}
    for key, way in (monotone or {}).items():
        if isinstance(way, bool) or not isinstance(way, Real) or way not in (1, -1, 0):
            raise InputError(f"monotone gives {key!r} the direction {way!r}; use 1 or -1")
        is_position = not isinstance(key, str) and not schema.named
        name = find_column(f"x{key}" if is_position else key, schema.columns)
        if not way or (rule := schema.rule(name)).kind in ("dropped", "constant"):
            continue  # nothing can depend on it
        if rule.kind != "number":
            raise InputError(
                f"column {name!r} holds {_HOLDS[rule.kind]}, and only numbers can be monotone"
            )
        if ways.setdefault(schema.feature_columns.index(name), 1 if way == 1 else -1) != way:
            raise InputError(f"monotone gives column {name!r} both directions")
    return dict(sorted(ways.items()))
