"""Training rows laid out once for many fits, and one bag of them as the kernels see it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evoensemble._errors import InputError
from evoensemble._jit import allocating_kernel
from evoensemble.data._features import Features
from evoensemble.learners._protocol import NotApplicable

# A column that varies less than this is constant: dividing by its spread could overflow.
LEAST_SPREAD = 1e-100
MOST_WEIGHT = 1e30  # sums of weighted squares stay finite


class Bag(NamedTuple):
    """A bag as counts. Arrays indexed by row cover the whole table, with 0 outside the bag.

    Row numbers and classes are unsigned, which spares the kernels a test for negative indices.
    """

    columns: np.ndarray  # (attributes, rows)
    n_categories: np.ndarray
    n_classes: int
    y: np.ndarray
    copies: np.ndarray
    weight: np.ndarray  # of all a row's copies together
    size: int  # rows in the bag, repeats included
    lists: np.ndarray  # the distinct rows; then again by each numeric attribute, missing last
    slot: np.ndarray  # which list is sorted by an attribute; 0 for a nominal one


@dataclass(frozen=True, eq=False)
class Prepared:
    """What all bags of one training set share. Fits only read it, so threads may share it."""

    table: np.ndarray  # in whichever memory order it came
    n_categories: np.ndarray
    y: np.ndarray
    n_classes: int
    weights: np.ndarray

    @cached_property
    def values(self) -> np.ndarray:
        return _for_kernels(self.table)

    @cached_property
    def columns(self) -> np.ndarray:
        return _for_kernels(self.table.T)

    @cached_property
    def order(self) -> np.ndarray:
        """The rows by each numeric attribute in turn, missing last."""
        # Sorting values that carry their row in the last bits is far faster than argsort.
        numeric, mask = np.flatnonzero(self.n_categories == 0), 2 ** len(self.y).bit_length() - 1
        order, keys = np.empty((len(numeric), len(self.y)), np.uint32), np.empty(len(self.y))
        for attribute, rows in zip(numeric.tolist(), order, strict=True):
            column = self.columns[attribute]
            _pack(column, mask, keys, keys.view(np.int64))
            keys.sort()
            if not _unpack(column, mask, keys.view(np.int64), rows):
                rows[:] = np.argsort(column)
        return order

    @cached_property
    def slot(self) -> np.ndarray:
        numeric = self.n_categories == 0
        return np.cumsum(numeric) * numeric

    def counted(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The bag without its weightless rows, and the weight of one copy of any row.

        If no row of the bag has weight, they all count equally.
        """
        bag = np.asarray(bag, np.intp)
        if bag.ndim != 1 or not len(bag) or bag.min() < 0:
            raise ValueError("a bag must be a list of at least one row index")
        heavy = bag[self.weights[bag] > 0]
        return (heavy, self.weights) if len(heavy) else (bag, np.ones(len(self.y)))

    def distinct(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The bag's distinct rows, with the number and the total weight of each one's copies."""
        bag, weights = self.counted(bag)
        copies = np.bincount(bag)
        rows = np.flatnonzero(copies)
        return rows, copies[rows], copies[rows] * weights[rows]

    def sample(self, bag: np.ndarray) -> Bag:
        bag, weights = self.counted(bag)
        copies = np.bincount(bag, minlength=len(self.y))
        rows = np.flatnonzero(copies)
        lists = np.empty((len(self.order) + 1, len(rows)), np.uint32)
        lists[0] = rows
        if len(rows) == len(copies):
            lists[1:] = self.order
        else:
            _keep_drawn(self.order, copies, lists)
        return Bag(
            self.columns,
            self.n_categories,
            self.n_classes,
            self.y.view(np.uint32),
            copies,
            copies * weights,
            len(bag),
            lists,
            self.slot,
        )


def prepare(
    features: Features, y: np.ndarray, n_classes: int, weights: np.ndarray | None = None
) -> Prepared:
    """Lay out a training set for any number of fits. `y` holds indices below `n_classes`."""
    values = _dense(features)
    y = np.array(y, np.int32)
    try:
        weights = np.ones(len(y)) if weights is None else np.array(weights, np.float64)
    except (TypeError, ValueError):
        raise InputError("the row weights must be numbers") from None
    if not values.size:
        raise InputError("the table has no rows or no columns")
    if y.shape != (len(values),) or y.min() < 0 or y.max() >= n_classes:
        raise InputError(f"y must hold one class index below {n_classes} for each row")
    if weights.shape != y.shape or not (weights.min() >= 0 and weights.max() <= MOST_WEIGHT):
        raise InputError(f"there must be one weight from 0 to {MOST_WEIGHT:g} for each row")
    return Prepared(values, np.array(features.n_categories, np.int32), y, int(n_classes), weights)


def rows_to_score(features: Features, n_categories: np.ndarray) -> np.ndarray:
    return _for_kernels(table_to_score(features, n_categories))


def table_to_score(features: Features, n_categories: np.ndarray) -> np.ndarray:
    """The feature values, once it is certain that a model's indices fit them."""
    values = _dense(features)
    fits = values.shape[1] == len(n_categories)
    if not (fits and np.array_equal(features.n_categories, n_categories)):
        raise InputError("the columns differ from those that the learner was fitted on")
    return values


def category_starts(n_categories: np.ndarray) -> np.ndarray:
    """Where each attribute begins in a list of all categories; the last entry is its length."""
    starts = np.zeros(len(n_categories) + 1, np.int64)
    np.cumsum(n_categories, out=starts[1:])
    return starts


def _dense(features: Features) -> np.ndarray:
    if not isinstance(features.values, np.ndarray):
        raise NotApplicable("it needs dense input")
    return np.asarray(features.values, np.float64)


def _for_kernels(values: np.ndarray) -> np.ndarray:
    values = np.ascontiguousarray(values)
    return values if values.flags.writeable else values.copy()  # or every kernel compiles twice


@allocating_kernel
def _pack(column: np.ndarray, mask: int, keys: np.ndarray, bits: np.ndarray) -> None:
    """Copy a column to `keys`, of which `bits` is a view, with the row in the bits of `mask`."""
    for row in range(len(column)):
        keys[row] = column[row] if column[row] < 1e300 else 1e300  # NaN sorts last
    for row in range(len(column)):
        bits[row] = bits[row] & ~mask | row


@allocating_kernel
def _unpack(column: np.ndarray, mask: int, bits: np.ndarray, rows: np.ndarray) -> bool:
    """Read the rows back. False if the bits that they overwrote mattered to the order."""
    ordered, previous = True, -np.inf
    for index in range(len(rows)):
        rows[index] = bits[index] & mask
        ordered &= not column[rows[index]] < previous
        previous = column[rows[index]]
    return ordered


@allocating_kernel
def _keep_drawn(order: np.ndarray, copies: np.ndarray, lists: np.ndarray) -> None:
    for index in range(len(order)):
        source, kept = order[index], lists[index + 1]
        position = n_kept = 0
        while n_kept < len(kept):
            row = source[position]
            kept[n_kept] = row
            n_kept += copies[row] > 0
            position += 1
