"""The multiway tree that C4.5 and REPTree fit."""

import math
from typing import NamedTuple

import numpy as np

from evoensemble._jit import allocating_kernel
from evoensemble._records import record, require
from evoensemble.data._features import Features
from evoensemble.learners._checks import require_columns, require_indices, require_numbers
from evoensemble.learners._protocol import ScoreKind
from evoensemble.learners.classic._data import rows_to_score
from evoensemble.learners.classic._text import Names

LEAF = -1
UNEXPANDED = -2  # only in PART's partial trees


class Nodes(NamedTuple):
    """A tree under construction. A node's children lie side by side, after it."""

    attribute: np.ndarray
    threshold: np.ndarray
    first_child: np.ndarray
    share: np.ndarray
    counts: np.ndarray

    @classmethod
    def with_room(cls, n_nodes: int, n_classes: int) -> "Nodes":
        return cls(
            np.empty(n_nodes, np.int32),
            np.zeros(n_nodes),
            np.zeros(n_nodes, np.int64),
            np.ones(n_nodes),
            np.empty((n_nodes, n_classes)),
        )


@record
class Tree:
    """Nodes in breadth-first order, which fixes where each one's children are.

    A nominal test has a child for each category, and a numeric one has two, the first for
    values up to `threshold`. `share` is a node's part of the rows that lack its parent's
    attribute. `strict` prints "up to t" as "below the next number after t".
    """

    n_categories: np.ndarray
    attribute: np.ndarray
    threshold: np.ndarray
    share: np.ndarray
    counts: np.ndarray
    strict: bool

    @classmethod
    def from_nodes(cls, nodes: Nodes, n_categories: np.ndarray, strict: bool) -> "Tree":
        kept = _breadth_first(nodes.attribute, nodes.first_child, n_categories)
        attribute = nodes.attribute[kept]
        threshold = np.where(attribute == LEAF, 0.0, nodes.threshold[kept])
        share, counts = nodes.share[kept], nodes.counts[kept]
        return cls(n_categories, attribute, threshold, share, counts, strict)

    @property
    def kind(self) -> ScoreKind:
        return "probability"

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.attribute == LEAF))

    def child_starts(self) -> np.ndarray:
        """Node i has the children `starts[i]:starts[i + 1]`."""
        widths = np.maximum(self.n_categories[self.attribute], 2) * (self.attribute != LEAF)
        starts = np.ones(len(widths) + 1, np.int64)
        starts[1:] += np.cumsum(widths)
        return starts

    def scores(self, features: Features) -> np.ndarray:
        values = rows_to_score(features, self.n_categories)
        scores = np.zeros((len(values), self.counts.shape[1]))
        tests = self.n_categories, self.attribute, self.threshold, self.child_starts(), self.share
        _descend(values, *tests, self.counts, scores)
        return scores

    def to_text(self, names: Names) -> str:
        if self.attribute[0] == LEAF:
            return names.outcome(self.counts[0])
        starts = self.child_starts()
        cuts = np.nextafter(self.threshold, np.inf) if self.strict else self.threshold
        lines = []
        pending = [(0, child, 0) for child in reversed(range(starts[0], starts[1]))]
        while pending:
            parent, node, depth = pending.pop()
            branch = node - starts[parent]
            test = names.test(self.attribute[parent], branch, cuts[parent], self.strict)
            if self.attribute[node] == LEAF:
                test += ": " + names.outcome(self.counts[node], self.counts[parent])
            lines.append("|   " * depth + test)
            children = reversed(range(starts[node], starts[node + 1]))
            pending.extend((node, child, depth + 1) for child in children)
        return "\n".join(lines)

    def check(self) -> None:
        require_indices(self.attribute, "attribute", LEAF, require_columns(self.n_categories), None)
        n_nodes = len(self.attribute)
        require_numbers(self.threshold, "threshold", n_nodes)
        require_numbers(self.share, "share", n_nodes, low=0, high=1)
        require_numbers(self.counts, "counts", n_nodes, None, low=0)
        require(type(self.strict) is bool, "strict has the wrong type")
        starts = self.child_starts()
        connected = starts[-1] == n_nodes and np.all(starts[:-1] > np.arange(n_nodes))
        require(connected, "the nodes do not form a tree")
        require(self.counts[0].sum() > 0, "the root has no rows")
        shares = np.add.reduceat(self.share, starts[:-1][self.attribute != LEAF])
        require(np.allclose(shares, 1), "the shares of a test do not sum to 1")


@allocating_kernel
def _breadth_first(
    attribute: np.ndarray, first_child: np.ndarray, n_categories: np.ndarray
) -> np.ndarray:
    kept = np.zeros(len(attribute), np.int64)
    position, n_kept = 0, 1
    while position < n_kept:
        node = kept[position]
        if attribute[node] != LEAF:
            for branch in range(max(n_categories[attribute[node]], 2)):
                kept[n_kept] = first_child[node] + branch
                n_kept += 1
        position += 1
    return kept[:n_kept]


@allocating_kernel
def _descend(
    values: np.ndarray,
    n_categories: np.ndarray,
    attribute: np.ndarray,
    threshold: np.ndarray,
    starts: np.ndarray,
    share: np.ndarray,
    counts: np.ndarray,
    scores: np.ndarray,
) -> None:
    n_nodes, n_classes = counts.shape
    total, source = np.zeros(n_nodes), np.zeros(n_nodes, np.int64)
    for node in range(n_nodes):  # an empty node answers with its parent's counts
        for label in range(n_classes):
            total[node] += counts[node, label]
        if total[node] > 0:
            source[node] = node
        for child in range(starts[node], starts[node + 1]):
            source[child] = source[node]
    pending, parts = np.zeros(n_nodes, np.int64), np.zeros(n_nodes)
    for row in range(len(values)):
        pending[0], parts[0], depth = 0, 1.0, 1
        while depth:
            depth -= 1
            node, part = pending[depth], parts[depth]
            while attribute[node] != LEAF and not math.isnan(values[row, attribute[node]]):
                x, nominal = values[row, attribute[node]], n_categories[attribute[node]] > 0
                node = starts[node] + (int(x) if nominal else int(x > threshold[node]))
            if attribute[node] == LEAF:
                for label in range(n_classes):
                    scores[row, label] += part * counts[source[node], label] / total[source[node]]
            for child in range(starts[node], starts[node + 1]):
                pending[depth], parts[depth] = child, part * share[child]
                depth += 1
