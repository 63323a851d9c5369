"""The decision stump: one test, with branches for yes, no and missing."""

import numpy as np

from evoensemble._records import record, require
from evoensemble.data._features import Features
from evoensemble.learners._checks import require_columns, require_numbers, require_whole
from evoensemble.learners._protocol import ScoreKind
from evoensemble.learners.classic._data import Prepared, table_to_score
from evoensemble.learners.classic._splitting import choose_stump
from evoensemble.learners.classic._text import Names
from evoensemble.learners.classic._tree import LEAF


@record
class Stump:
    """Tests for the category `point`, or for values up to it; `attribute` is -1 for no test."""

    n_categories: np.ndarray
    attribute: int
    point: float
    counts: np.ndarray  # (3, classes)

    @property
    def kind(self) -> ScoreKind:
        return "probability"

    @property
    def n_leaves(self) -> int:
        return 1 if self.attribute == LEAF else 3

    def scores(self, features: Features) -> np.ndarray:
        values = table_to_score(features, self.n_categories)
        filled = self.counts.any(axis=1, keepdims=True)
        counts = np.where(filled, self.counts, self.counts.sum(axis=0))
        branches = _branches(values, self.n_categories, self.attribute, self.point)
        return (counts / counts.sum(axis=1, keepdims=True)).take(branches, axis=0)

    def to_text(self, names: Names) -> str:
        overall = self.counts.sum(axis=0)
        if self.attribute == LEAF:
            return names.outcome(overall)
        feature = names.feature(self.attribute)
        if self.n_categories[self.attribute]:
            category = names.category(self.attribute, int(self.point))
            tests = [f"{feature} = {category}", f"{feature} != {category}"]
        else:
            tests = [names.test(self.attribute, side, self.point) for side in (0, 1)]
        branches = zip([*tests, f"{feature} is missing"], self.counts, strict=True)
        return "\n".join(f"{test}: {names.outcome(counts, overall)}" for test, counts in branches)

    def check(self) -> None:
        require_whole(self.attribute, "attribute", LEAF, require_columns(self.n_categories))
        require(type(self.point) is float and np.isfinite(self.point), "point is not a number")
        if self.attribute != LEAF and (width := self.n_categories[self.attribute]):
            require(self.point.is_integer() and 0 <= self.point < width, "point is not a category")
        require_numbers(self.counts, "counts", 3, None, low=0)
        require(self.counts.any(), "the stump has no rows")


def fit_stump(prepared: Prepared, bag: np.ndarray, seed: int = 0) -> Stump:
    data = prepared.sample(bag)
    attribute, point = choose_stump(data)
    branches = _branches(prepared.table, data.n_categories, attribute, point)
    counts = np.bincount(branches * data.n_classes + data.y, data.weight, 3 * data.n_classes)
    return Stump(data.n_categories, attribute, point, counts.reshape(3, -1))


def _branches(
    values: np.ndarray, n_categories: np.ndarray, attribute: int, point: float
) -> np.ndarray:
    if attribute == LEAF:
        return np.zeros(len(values), np.intp)
    column = values[:, attribute]
    fails = column != point if n_categories[attribute] else column > point
    return np.where(np.isnan(column), 2, fails)
