"""What a fitted learner costs to keep and to run, from its array sizes and never a clock."""

import math
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

import numpy as np

from evoensemble.learners._protocol import Predictor


class Cost(NamedTuple):
    microseconds: float  # for one row alone
    bytes: float


UNKNOWN = Cost(np.nan, np.nan)

# Microseconds for each unit of work; `python -m benchmarks.cost_model` fits them.
RATES = {
    "learner": 4.9,
    "stage": 5.7,
    "coupling": 23.0,
    "input": 0.042,
    "split": 0.0047,
    "multiply-add": 0.00014,
    "table cell": 0.00044,
    "classic model": 11.0,
    "classic tree": 14.0,
    "classic table cell": 0.0039,
}

Work = Iterator[tuple[str, float]]


def cost_of(predictor: Predictor) -> Cost:
    """Unknown for users' own estimators, whose insides are not ours to read."""
    if not is_our_own(predictor):
        return UNKNOWN
    microseconds = sum(RATES[kind] * count for kind, count in work_of(predictor))
    return Cost(microseconds, sum(array.nbytes for array in _arrays(predictor)))


def is_our_own(predictor: Predictor) -> bool:
    return _record_name(getattr(predictor, "member", predictor)) not in ("", "UserPredictor")


def _record_name(part: Any) -> str:
    """Empty for anything that is not ours."""
    return type(part).__name__ if type(part).__module__.startswith("evoensemble.") else ""


def work_of(part: Any) -> Work:
    """What one row takes. Parts go by name, so that no learner's module is imported."""
    name = _record_name(part)
    if name == "FrozenModel":
        yield "learner", 1
        yield "input", part.encoding.n_outputs
        for stage in part.stages:
            yield "stage", 1
            yield from work_of(stage)
    elif name == "ExtendedPredictor":
        yield "stage", sum(tree.size for tree in part.map.trees) / 3 + 3 * len(part.map.tables)
        yield from work_of(part.member)
    elif name == "GlassBox":
        yield "learner", 1
        yield "stage", sum(len(shape.axes) for shape in part.shapes)
    elif name == "BaggedPredictor":
        for member in part.members:
            yield from work_of(member)
    elif type(part).__module__.startswith("evoensemble.learners.classic."):
        yield "classic model", 1
        yield from _classic_work(name, part)
    elif name == "Trees":
        yield "split", _splits_passed(len(part.roots), len(part.columns))
        yield "multiply-add", len(part.roots) * len(part.leaf_values) / len(part.leaf_starts)
    elif name in ("KernelTable", "NeighbourTable"):
        yield "table cell", (part.centres if name == "KernelTable" else part.rows).size
    elif name == "CategoryValues":
        yield "input", part.n_outputs
    else:
        yield "coupling", name == "PairwiseMargins"
        yield "multiply-add", _numbers(part)


def _classic_work(name: str, model: Any) -> Work:
    yield "input", len(model.n_categories)
    if name == "Neighbours":
        yield "classic table cell", model.columns.size
    elif name == "Tree":
        yield "classic tree", 1
        yield "split", _splits_passed(1, len(model.attribute) // 2)
    elif name == "RuleList":
        yield "split", len(model.attribute) / 2
    elif name == "Table":
        yield "split", len(model.attributes) + math.log2(1 + len(model.counts))
    else:
        yield "multiply-add", _numbers(model)


def _splits_passed(n_trees: int, n_splits: int) -> float:
    """As if the trees were balanced; reaching a leaf counts as one more."""
    return n_trees * (1 + math.log2(1 + n_splits / max(n_trees, 1)))


def _numbers(part: Any) -> int:
    return sum(array.size for array in _arrays(part))


def _arrays(value: Any) -> Iterator[np.ndarray]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _arrays(item)
    elif is_dataclass(value):
        for field in fields(value):
            yield from _arrays(getattr(value, field.name))
