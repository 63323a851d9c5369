"""PART: a rule list, each rule the heaviest leaf of a partial C4.5 tree."""

import math

import numpy as np

from evoensemble._jit import allocating_kernel
from evoensemble._records import record, require
from evoensemble.data._features import Features
from evoensemble.learners._checks import (
    require_columns,
    require_indices,
    require_numbers,
    require_starts,
)
from evoensemble.learners._protocol import ScoreKind
from evoensemble.learners.classic._c45 import all_rows, build, pessimism
from evoensemble.learners.classic._data import Prepared, rows_to_score
from evoensemble.learners.classic._splitting import TOLERANCE, grow_partial
from evoensemble.learners.classic._text import Names
from evoensemble.learners.classic._tree import LEAF, Nodes

Tests = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@record
class RuleList:
    """Rule i has the tests `starts[i]:starts[i + 1]`; the last rule has none.

    A test asks for a category, or for the low (0) or high (1) side of a threshold. A row that
    lacks the value passes by `share`.
    """

    n_categories: np.ndarray
    starts: np.ndarray
    attribute: np.ndarray
    branch: np.ndarray
    threshold: np.ndarray
    share: np.ndarray
    counts: np.ndarray

    @property
    def kind(self) -> ScoreKind:
        return "probability"

    @property
    def n_rules(self) -> int:
        return len(self.counts)

    def scores(self, features: Features) -> np.ndarray:
        values = rows_to_score(features, self.n_categories)
        frequencies = self.counts / self.counts.sum(axis=1, keepdims=True)
        tests = self.attribute, self.branch, self.threshold, self.share
        return _apply(values, self.n_categories, tests, self.starts, frequencies)

    def to_text(self, names: Names) -> str:
        lines = []
        for rule, counts in enumerate(self.counts):
            condition = " and ".join(
                names.test(self.attribute[test], self.branch[test], self.threshold[test])
                for test in range(self.starts[rule], self.starts[rule + 1])
            )
            opening = "elif" if rule else "if"
            head = f"{opening} {condition}: " if condition else "else: " if rule else ""
            lines.append(head + names.outcome(counts))
        return "\n".join(lines)

    def check(self) -> None:
        require_indices(self.attribute, "attribute", 0, require_columns(self.n_categories), None)
        n_tests = len(self.attribute)
        widths = np.maximum(self.n_categories[self.attribute], 2)
        require_indices(self.branch, "branch", 0, widths, n_tests)
        require_numbers(self.threshold, "threshold", n_tests)
        require_numbers(self.share, "share", n_tests, low=0, high=1)
        require_numbers(self.counts, "counts", None, None, low=0)
        require(self.counts.size and self.counts.sum(axis=1).all(), "a rule has no rows")
        require_starts(self.starts, "starts", len(self.counts), n_tests)
        require(self.starts[-2] == n_tests, "the last rule has a condition")


def fit_part(
    prepared: Prepared,
    bag: np.ndarray,
    seed: int = 0,
    *,
    confidence: float = 0.25,
    min_samples_leaf: float = 2,
) -> RuleList:
    data = prepared.sample(bag)
    lists, weight = data.lists, data.weight.copy()
    settings = float(min_samples_leaf), *pessimism(confidence)
    rules: list[Tests] = []
    counts, starts = [], [0]
    while not rules or len(rules[-1][0]):
        nodes = build(grow_partial, data, all_rows(lists, weight), *settings)
        tests, leaf = _heaviest_path(nodes, data.n_categories)
        rules.append(tests)
        counts.append(nodes.counts[leaf].copy())
        starts.append(starts[-1] + len(tests[0]))
        lists = _uncovered(prepared.values, data.n_categories, tests, lists, weight)
    attribute, branch, threshold, share = map(np.concatenate, zip(*rules, strict=True))
    bounds = np.array(starts, np.int32)
    return RuleList(
        data.n_categories, bounds, attribute, branch, threshold, share, np.array(counts)
    )


@allocating_kernel
def _heaviest_path(nodes: Nodes, n_categories: np.ndarray) -> tuple[Tests, int]:
    """The tests on the way to the heaviest expanded leaf, and that leaf."""
    n_nodes = len(nodes.share)
    heaviest, towards = np.zeros(n_nodes), np.zeros(n_nodes, np.int64)
    for node in range(n_nodes - 1, -1, -1):
        if nodes.attribute[node] == LEAF:
            for label in range(nodes.counts.shape[1]):
                heaviest[node] += nodes.counts[node, label]
        elif nodes.attribute[node] >= 0:
            first = nodes.first_child[node]
            for child in range(first, first + max(n_categories[nodes.attribute[node]], 2)):
                if heaviest[child] > heaviest[node] * (1 + 1e-11):
                    heaviest[node], towards[node] = heaviest[child], child
    attribute, branch = np.empty(n_nodes, np.int32), np.empty(n_nodes, np.int32)
    threshold, share = np.zeros(n_nodes), np.zeros(n_nodes)
    node = n = 0
    while towards[node]:
        attribute[n], threshold[n] = nodes.attribute[node], nodes.threshold[node]
        branch[n], share[n] = towards[node] - nodes.first_child[node], nodes.share[towards[node]]
        node = towards[node]
        n += 1
    return (attribute[:n], branch[:n], threshold[:n], share[:n]), node


@allocating_kernel
def _passes(x: float, width: int, branch: int, threshold: float, share: float) -> float:
    if math.isnan(x):
        return share
    return 1.0 if (int(x) if width else int(x > threshold)) == branch else 0.0


@allocating_kernel
def _uncovered(
    values: np.ndarray,
    n_categories: np.ndarray,
    tests: Tests,
    lists: np.ndarray,
    weight: np.ndarray,
) -> np.ndarray:
    """Take what a rule covers off each row's weight, and list the rows that keep some."""
    attribute, branch, threshold, share = tests
    n_left = 0
    for row in lists[0]:
        coverage = 1.0
        for test in range(len(attribute)):
            x, width = values[row, attribute[test]], n_categories[attribute[test]]
            coverage *= _passes(x, width, branch[test], threshold[test], share[test])
        weight[row] *= 1 - coverage if coverage < 1 - TOLERANCE else 0.0
        n_left += weight[row] > 0
    left = np.empty((len(lists), n_left), np.uint32)
    for which in range(len(lists)):
        position = n_kept = 0
        while n_kept < n_left:
            left[which, n_kept] = lists[which, position]
            n_kept += weight[lists[which, position]] > 0
            position += 1
    return left


@allocating_kernel
def _apply(
    values: np.ndarray,
    n_categories: np.ndarray,
    tests: Tests,
    starts: np.ndarray,
    frequencies: np.ndarray,
) -> np.ndarray:
    attribute, branch, threshold, share = tests
    scores = np.zeros((len(values), frequencies.shape[1]))
    for row in range(len(values)):
        rest = 1.0
        for rule in range(len(frequencies)):
            coverage = 1.0
            for test in range(starts[rule], starts[rule + 1]):
                x, width = values[row, attribute[test]], n_categories[attribute[test]]
                coverage *= _passes(x, width, branch[test], threshold[test], share[test])
                if not coverage:
                    break
            if coverage:
                for label in range(scores.shape[1]):
                    scores[row, label] += rest * coverage * frequencies[rule, label]
                rest *= 1 - coverage
                if not rest:
                    break
    return scores
