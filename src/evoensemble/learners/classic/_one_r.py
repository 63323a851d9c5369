"""OneR: the single attribute whose values best predict the class."""

import math

import numpy as np

from evoensemble._jit import allocating_kernel
from evoensemble._records import record, require
from evoensemble.data._features import Features
from evoensemble.learners._checks import (
    require_columns,
    require_indices,
    require_numbers,
    require_whole,
)
from evoensemble.learners._protocol import ScoreKind
from evoensemble.learners.classic._data import Bag, Prepared, table_to_score
from evoensemble.learners.classic._text import Names, number


@record
class OneRule:
    """A class for each category, or each interval from one cut up to the next; then for missing."""

    n_categories: np.ndarray
    n_classes: int
    attribute: int
    cuts: np.ndarray
    labels: np.ndarray

    @property
    def kind(self) -> ScoreKind:
        return "probability"

    @property
    def n_rules(self) -> int:
        return len(self.labels)

    def scores(self, features: Features) -> np.ndarray:
        column = table_to_score(features, self.n_categories)[:, self.attribute]
        nominal = self.n_categories[self.attribute]
        known = column if nominal else np.searchsorted(self.cuts, column, side="right")
        branches = np.where(np.isnan(column), -1, known).astype(np.intp)
        scores = np.zeros((len(column), self.n_classes))
        scores[np.arange(len(column)), self.labels[branches]] = 1
        return scores

    def to_text(self, names: Names) -> str:
        feature, cuts = names.feature(self.attribute), [number(cut) for cut in self.cuts]
        if width := self.n_categories[self.attribute]:
            tests = [names.test(self.attribute, code, 0) for code in range(width)]
        elif cuts:
            inner = [f"{cuts[i]} <= {feature} < {cuts[i + 1]}" for i in range(len(cuts) - 1)]
            tests = [f"{feature} < {cuts[0]}", *inner, f"{feature} >= {cuts[-1]}"]
        else:
            tests = [f"{feature} is known"]
        branches = zip([*tests, f"{feature} is missing"], self.labels, strict=True)
        return "\n".join(f"{test}: {names.label(label)}" for test, label in branches)

    def check(self) -> None:
        require_whole(self.attribute, "attribute", 0, require_columns(self.n_categories))
        require_whole(self.n_classes, "n_classes", 1, 2**20)
        require_numbers(self.cuts, "cuts", None)
        require(np.all(np.diff(self.cuts) > 0), "cuts is out of order")
        width = int(self.n_categories[self.attribute]) or len(self.cuts) + 1
        require_indices(self.labels, "labels", 0, self.n_classes, width + 1)


def fit_one_r(
    prepared: Prepared, bag: np.ndarray, seed: int = 0, *, min_bucket_size: int = 6
) -> OneRule:
    data = prepared.sample(bag)
    room = max(data.lists.shape[1], int(data.n_categories.max())) + 1
    cuts, labels = np.empty(room), np.empty(room, np.int32)
    attribute, width = _choose(data, int(min_bucket_size), cuts, labels)
    cuts = cuts[: 0 if data.n_categories[attribute] else width - 1].copy()
    return OneRule(data.n_categories, data.n_classes, attribute, cuts, labels[: width + 1].copy())


@allocating_kernel
def _majority(counts: np.ndarray, line: int) -> int:
    best, most = 0, counts[line, 0]
    for label in range(1, counts.shape[1]):
        best, most = label if counts[line, label] > most else best, max(most, counts[line, label])
    return best


@allocating_kernel
def _nominal_rule(data: Bag, attribute: int, labels: np.ndarray) -> tuple[int, int]:
    """Fill in `labels`; return the rows it gets right, and its branches for known values."""
    column, width = data.columns[attribute], data.n_categories[attribute]
    counts = np.zeros((width + 1, data.n_classes), np.int64)
    for row in data.lists[0]:
        branch = width if math.isnan(column[row]) else int(column[row])
        counts[branch, data.y[row]] += data.copies[row]
    right = 0
    for branch in range(width + 1):
        labels[branch] = _majority(counts, branch)
        right += counts[branch, labels[branch]]
    return right, width


@allocating_kernel
def _numeric_rule(
    data: Bag, attribute: int, bucket_size: int, cuts: np.ndarray, labels: np.ndarray
) -> tuple[int, int]:
    """As `_nominal_rule`, filling in `cuts` too."""
    column, rows = data.columns[attribute], data.lists[data.slot[attribute]]
    y, copies, n_classes = data.y, data.copies, data.n_classes
    counts = np.zeros((3, n_classes), np.int64)
    bucket, value, missing = np.int64(0), np.int64(1), np.int64(2)
    stop = len(rows)
    while stop and math.isnan(column[rows[stop - 1]]):
        stop -= 1
        counts[missing, y[rows[stop]]] += copies[rows[stop]]
    position = right = last = 0
    labels[0], previous = 0, 0.0
    while position < stop:
        x = column[rows[position]]
        while position < stop and column[rows[position]] == x:
            counts[value, y[rows[position]]] += copies[rows[position]]
            position += 1
        leader = _majority(counts, bucket)
        if counts[bucket, leader] >= bucket_size and _majority(counts, value) != leader:
            right += counts[bucket, leader]
            if not last or labels[last - 1] != leader:
                labels[last] = leader
                last += 1
            cuts[last - 1] = (previous + x) / 2 if (previous + x) / 2 > previous else x
            for label in range(n_classes):
                counts[bucket, label] = 0
        for label in range(n_classes):
            counts[bucket, label] += counts[value, label]
            counts[value, label] = 0
        previous = x
    leader = _majority(counts, bucket)
    if not last or labels[last - 1] != leader:
        labels[last] = leader
        last += 1
    labels[last] = _majority(counts, missing)
    return right + counts[bucket, leader] + counts[missing, labels[last]], last


@allocating_kernel
def _choose(data: Bag, bucket_size: int, cuts: np.ndarray, labels: np.ndarray) -> tuple[int, int]:
    n_attributes = len(data.columns)
    most, chosen, width = 0, n_attributes - 1, 0
    for step in range(n_attributes + 1):  # the extra step writes the winner's rule again
        attribute = step if step < n_attributes else chosen
        if data.n_categories[attribute]:
            right, width = _nominal_rule(data, attribute, labels)
        else:
            right, width = _numeric_rule(data, attribute, bucket_size, cuts, labels)
        if right > most:
            most, chosen = right, attribute
    return chosen, width
