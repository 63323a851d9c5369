"""Sums over decision trees: forests and boosted trees alike."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from evoensemble._jit import as_argument, kernel
from evoensemble._records import record, require, require_array
from evoensemble.learners._frozen._checks import (
    require_count,
    require_finite,
    require_indices,
    require_starts,
)

MISSING_RIGHT, MISSING_LEFT, IN_SET = 0, 1, 2
_WALKS = 256  # under way at once
_SWEPT_ROWS, _MOST_SWEPT_SPLITS = 256, 400  # at once; and in the average tree
_MANY = 300_000  # rows times trees; fewer are not worth compiling a second kernel for


@record
class Trees:
    """The sum, over trees, of the values in the leaf that a row reaches.

    Attributes
    ----------
    roots, children : int32 arrays of shape (trees,) and (splits, 2)
        A later split's index, or ~index of a leaf.
    columns, thresholds, rules : arrays of shape (splits,)
        A row goes left if its value is at most the threshold, and the rule says where NaN goes.
        Under the rule IN_SET the threshold is a row of `sets`, and that row's categories go left.
    sets : bool array of shape (sets, categories)
    leaf_starts, leaf_outputs, leaf_values : arrays
        Each leaf's slice of (output, value) pairs; outputs that it does not list get 0.
    """

    roots: np.ndarray
    children: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    rules: np.ndarray
    sets: np.ndarray
    leaf_starts: np.ndarray
    leaf_outputs: np.ndarray
    leaf_values: np.ndarray
    n_inputs: int
    n_outputs: int

    @property
    def footprint(self) -> int:
        return self.n_outputs

    def apply(self, X: Any) -> np.ndarray:
        n_rows, width = X.shape
        require(width == self.n_inputs, "the table has the wrong number of columns")
        sums, walks = np.zeros((n_rows, self.n_outputs)), np.empty(2 * _WALKS, np.uint64)
        if isinstance(X, np.ndarray) and n_rows * len(self.roots) >= _MANY and self._sweepable:
            columns, nodes = as_argument(X.T, np.float32), np.empty(_SWEPT_ROWS, np.int32)
            _sweep_rows(columns, self._sweepable[0], *self._packed, nodes, sums)
        elif isinstance(X, np.ndarray):
            _add_rows(as_argument(X, np.float32).ravel(), width, *self._packed, walks, sums)
        else:
            row, entries = np.zeros(width, np.float32), (X.indptr, X.indices, X.data)
            _add_sparse_rows(*map(as_argument, entries), row, *self._packed, walks, sums)
        return sums

    @cached_property
    def _packed(self) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
        """Four words a split, side by side: its children, its column and rule, its threshold."""
        words = np.empty((len(self.columns), 4), np.int32)
        words[:, :2], words[:, 2] = self.children, self.columns << 2 | self.rules
        words[:, 3] = _rounded_down(self.thresholds).view(np.int32)
        splits = (self.roots, words.ravel(), words.ravel().view(np.float32), self.sets)
        leaves = (self.leaf_starts, self.leaf_outputs, self.leaf_values)
        return tuple(map(as_argument, splits)), tuple(map(as_argument, leaves))

    @cached_property
    def _sweepable(self) -> tuple[np.ndarray, ...]:
        """Where each tree's splits end; nothing unless the trees are small and lie in order."""
        n_splits, firsts = len(self.columns), self.roots[self.roots >= 0]
        if not 0 < n_splits <= _MOST_SWEPT_SPLITS * len(firsts) or (np.diff(firsts) <= 0).any():
            return ()
        ends = np.append(firsts, n_splits)
        own_ends = ends[firsts.searchsorted(np.arange(n_splits), "right")]
        if (self.children >= own_ends[:, None]).any():
            return ()
        return (
            np.where(self.roots < 0, self.roots, ends[firsts.searchsorted(self.roots, "right")]),
        )

    def check(self) -> None:
        require_count(self.n_inputs, "n_inputs")
        require_count(self.n_outputs, "n_outputs", 1)
        require_indices(self.columns, "columns", self.n_inputs)
        n_splits = len(self.columns)
        require_finite(self.leaf_values, "leaf_values", np.float32, None)
        require_indices(self.leaf_outputs, "leaf_outputs", self.n_outputs, len(self.leaf_values))
        require_starts(self.leaf_starts, "leaf_starts", len(self.leaf_values))
        require_array(self.roots, "roots", np.int32, None)
        require_array(self.children, "children", np.int32, n_splits, 2)
        nodes = np.concatenate([self.roots, self.children.ravel()])
        inside = (nodes < n_splits) & (~nodes < len(self.leaf_starts) - 1)
        require(inside.all(), "a tree points outside itself")
        onward = (self.children < 0) | (self.children > np.arange(n_splits)[:, None])
        require(onward.all(), "a tree has a loop")
        require_array(self.thresholds, "thresholds", np.float64, n_splits)
        require_array(self.rules, "rules", np.uint8, n_splits)
        require((self.rules <= IN_SET).all(), "unknown split rule")
        require_array(self.sets, "sets", np.bool_, None, None)
        chosen = self.thresholds[self.rules == IN_SET]
        require(((chosen >= 0) & (chosen < len(self.sets))).all(), "a split has no category set")


def join_trees(parts: Sequence[Trees]) -> Trees:
    """The trees of all the parts, which must have the same inputs and outputs."""
    roots, children, thresholds, starts = [], [], [], [np.zeros(1, np.int32)]
    n_splits = n_leaves = n_values = n_sets = 0
    for part in parts:
        roots.append(np.where(part.roots < 0, part.roots - n_leaves, part.roots + n_splits))
        nodes = part.children
        children.append(np.where(nodes < 0, nodes - n_leaves, nodes + n_splits))
        thresholds.append(part.thresholds + n_sets * (part.rules == IN_SET))
        starts.append(part.leaf_starts[1:] + n_values)
        n_splits += len(part.columns)
        n_leaves += len(part.leaf_starts) - 1
        n_values += len(part.leaf_values)
        n_sets += len(part.sets)
    return Trees(
        np.concatenate(roots),
        np.concatenate(children),
        np.concatenate([part.columns for part in parts]),
        _rounded_down(np.concatenate(thresholds)).astype(np.float64),  # half the room in a file
        np.concatenate([part.rules for part in parts]),
        np.concatenate([part.sets for part in parts]),
        np.concatenate(starts),
        np.concatenate([part.leaf_outputs for part in parts]),
        np.concatenate([part.leaf_values for part in parts]),
        parts[0].n_inputs,
        parts[0].n_outputs,
    )


def _rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """Single-precision thresholds that send every single-precision value the same way."""
    with np.errstate(over="ignore", invalid="ignore"):
        nearest = thresholds.astype(np.float32)
        return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


@kernel
def _add_rows(
    cells: np.ndarray, width: int, splits: tuple, leaves: tuple, walks: np.ndarray, sums: np.ndarray
) -> None:
    """Many walks, each of one row down one tree, take a step in turn.

    No step waits for the one before it or branches on a comparison, so the processor overlaps
    them. The first half of `walks` has the open ones as (split, row, number), in 32, 16 and 16
    bits; the second has each one's leaf. Unsigned indices spare the test for a negative one.
    """
    roots, words, thresholds, sets = splits
    starts, outputs, values = leaves
    n_rows, n_trees, u = len(sums), len(roots), np.uint64
    rows_at_once = _WALKS if n_rows > _WALKS or not n_rows else n_rows
    trees_at_once = _WALKS // rows_at_once
    for first_tree in range(0, n_trees, trees_at_once):
        trees = min(trees_at_once, n_trees - first_tree)
        for first_row in range(0, n_rows, rows_at_once):
            rows, first_cell = min(rows_at_once, n_rows - first_row), u(first_row * width)
            n_open = u(0)
            for tree in range(trees):
                root = roots[first_tree + tree]
                for row in range(rows):
                    number = u(tree * rows + row)
                    walks[n_open] = u(root) << u(32) | u(row) << u(16) | number
                    walks[u(_WALKS) + number] = u(~root)
                    n_open += u(root >= 0)
            while n_open:
                n_left = u(0)
                for turn in range(n_open):
                    walk = walks[turn]
                    at = (walk >> u(32)) * u(4)
                    test, threshold = u(words[at + u(2)]), thresholds[at + u(3)]
                    value = cells[first_cell + (walk >> u(16) & u(255)) * u(width) + (test >> u(2))]
                    left = u(value <= threshold)
                    if test & u(IN_SET):
                        left = u(0 <= value < sets.shape[1] and sets[int(threshold), int(value)])
                    elif value != value:
                        left = test & u(MISSING_LEFT)
                    onward = words[at + u(1) - left]
                    walks[n_left] = u(onward) << u(32) | walk & u(0xFFFFFFFF)
                    walks[u(_WALKS) + (walk & u(255))] = u(~onward)
                    n_left += u(onward >= 0)
                n_open = n_left
            for tree in range(trees):
                for row in range(rows):
                    leaf = walks[u(_WALKS + tree * rows + row)]
                    entry, stop = u(starts[leaf]), u(starts[leaf + u(1)])
                    while entry < stop:
                        sums[u(first_row + row), u(outputs[entry])] += values[entry]
                        entry += u(1)


@kernel
def _sweep_rows(
    columns: np.ndarray,
    ends: np.ndarray,
    splits: tuple,
    leaves: tuple,
    nodes: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Each split in turn moves on those of a block of rows that stand at it.

    That tests every split for every row, but eight rows at a time, and with no load that waits.
    """
    roots, words, thresholds, sets = splits
    starts, outputs, values = leaves
    u, i32 = np.uint64, np.int32
    for first in range(0, len(sums), _SWEPT_ROWS):
        n = _SWEPT_ROWS if len(sums) - first > _SWEPT_ROWS else len(sums) - first
        for tree in range(len(roots)):
            for i in range(n):
                nodes[i] = roots[tree]
            for split in range(roots[tree], ends[tree]):
                at, test, threshold = i32(split), words[4 * split + 2], thresholds[4 * split + 3]
                left, right, column = words[4 * split], words[4 * split + 1], u(test >> 2)
                if test & IN_SET:
                    for i in range(n):
                        if nodes[i] == at:
                            value = columns[column, u(first + i)]
                            known = 0 <= value < sets.shape[1]
                            nodes[i] = left if known and sets[int(threshold), int(value)] else right
                    continue
                gap = left if test & MISSING_LEFT else right
                # Exclusive or keeps the store unmasked; a masked one is slow on some processors.
                left, right, gap = i32(left ^ at), i32(right ^ at), i32(gap ^ at)
                for i in range(n):
                    value = columns[column, u(first + i)]
                    step = left if value <= threshold else (right if value > threshold else gap)
                    nodes[i] ^= step if nodes[i] == at else i32(0)
            for i in range(n):
                leaf = u(~nodes[i])
                entry, stop = u(starts[leaf]), u(starts[leaf + u(1)])
                while entry < stop:
                    sums[u(first + i), u(outputs[entry])] += values[entry]
                    entry += u(1)


@kernel
def _add_sparse_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    scratch: np.ndarray,
    splits: tuple,
    leaves: tuple,
    walks: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in range(len(sums)):
        for entry in range(indptr[row], indptr[row + 1]):
            scratch[indices[entry]] = data[entry]
        _add_rows(scratch, len(scratch), splits, leaves, walks, sums[row : row + 1])
        for entry in range(indptr[row], indptr[row + 1]):
            scratch[indices[entry]] = 0
