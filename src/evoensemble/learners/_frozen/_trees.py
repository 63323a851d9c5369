"""Sums over decision trees: forests and boosted trees alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from evoensemble._jit import kernel
from evoensemble._records import record, require, require_array
from evoensemble.learners._frozen._checks import (
    require_count,
    require_finite,
    require_indices,
    require_starts,
)

MISSING_RIGHT, MISSING_LEFT, IN_SET = 0, 1, 2


@record("trees")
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
        sums = np.zeros((X.shape[0], self.n_outputs))
        splits = (self.roots, self.children, self.columns, self.thresholds, self.rules, self.sets)
        leaves = (self.leaf_starts, self.leaf_outputs, self.leaf_values)
        if sparse.issparse(X):
            row = np.zeros((1, self.n_inputs), np.float32)
            _add_sparse_rows(X.indptr, X.indices, X.data, row, splits, leaves, sums)
        else:
            _add_rows(np.ascontiguousarray(X, np.float32), splits, leaves, sums)
        return sums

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
        np.concatenate(thresholds),
        np.concatenate([part.rules for part in parts]),
        np.concatenate([part.sets for part in parts]),
        np.concatenate(starts),
        np.concatenate([part.leaf_outputs for part in parts]),
        np.concatenate([part.leaf_values for part in parts]),
        parts[0].n_inputs,
        parts[0].n_outputs,
    )


@kernel
def _add_rows(X: np.ndarray, splits: tuple, leaves: tuple, sums: np.ndarray) -> None:
    roots, children, columns, thresholds, rules, sets = splits
    starts, outputs, values = leaves
    for root in roots:  # a tree at a time, so that it stays in the cache
        for row in range(X.shape[0]):
            node = root
            while node >= 0:
                value = X[row, columns[node]]
                if rules[node] == IN_SET:
                    left = 0 <= value < sets.shape[1] and sets[int(thresholds[node]), int(value)]
                elif np.isnan(value):
                    left = rules[node] == MISSING_LEFT
                else:
                    left = value <= thresholds[node]
                node = children[node, 0 if left else 1]
            for entry in range(starts[~node], starts[~node + 1]):
                sums[row, outputs[entry]] += values[entry]


@kernel
def _add_sparse_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    scratch: np.ndarray,
    splits: tuple,
    leaves: tuple,
    sums: np.ndarray,
) -> None:
    for row in range(len(sums)):
        for entry in range(indptr[row], indptr[row + 1]):
            scratch[0, indices[entry]] = data[entry]
        _add_rows(scratch, splits, leaves, sums[row : row + 1])
        for entry in range(indptr[row], indptr[row + 1]):
            scratch[0, indices[entry]] = 0
