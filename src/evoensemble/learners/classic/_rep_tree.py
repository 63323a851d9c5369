"""REPTree: grow by information gain on most rows, and prune on the rest."""

import math

import numpy as np

from evoensemble._jit import allocating_kernel
from evoensemble.learners.classic._c45 import all_rows, build
from evoensemble.learners.classic._data import Prepared
from evoensemble.learners.classic._splitting import TOLERANCE, grow
from evoensemble.learners.classic._tree import LEAF, Nodes, Tree


def fit_rep_tree(
    prepared: Prepared,
    bag: np.ndarray,
    seed: int = 0,
    *,
    min_samples_leaf: float = 2,
    n_folds: int = 3,
) -> Tree:
    bag, weights = prepared.counted(bag)
    bag = np.random.default_rng(seed).permutation(bag)
    bag = bag[np.argsort(prepared.y[bag], kind="stable")]
    is_held = np.arange(len(bag)) % n_folds == 0
    is_held[0] = len(bag) > 1  # something must be left to grow on
    data = prepared.sample(bag[~is_held])
    nodes = build(grow, data, all_rows(data.lists, data.weight), float(min_samples_leaf), False)
    held = np.zeros_like(nodes.counts)
    _send_down(prepared.values, data.n_categories, data.y, weights, bag[is_held], nodes, held)
    _reduce_errors(data.n_categories, nodes, held)
    nodes = nodes._replace(counts=nodes.counts + held)
    return Tree.from_nodes(nodes, data.n_categories, strict=True)


@allocating_kernel
def _send_down(
    values: np.ndarray,
    n_categories: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    nodes: Nodes,
    held: np.ndarray,
) -> None:
    pending, parts = np.zeros(len(held), np.int64), np.zeros(len(held))
    for row in rows:
        pending[0], parts[0], depth = 0, weights[row], 1
        while depth:
            depth -= 1
            node, part = pending[depth], parts[depth]
            held[node, y[row]] += part
            attribute, first = nodes.attribute[node], nodes.first_child[node]
            if attribute == LEAF:
                continue
            x, width = values[row, attribute], n_categories[attribute]
            if math.isnan(x):
                for child in range(first, first + max(width, 2)):
                    pending[depth], parts[depth] = child, part * nodes.share[child]
                    depth += 1
            else:
                pending[depth] = first + (int(x) if width else int(x > nodes.threshold[node]))
                depth += 1


@allocating_kernel
def _reduce_errors(n_categories: np.ndarray, nodes: Nodes, held: np.ndarray) -> None:
    """Make a leaf of each subtree that gets no more held-out rows right than the leaf."""
    labels, right = np.zeros(len(held), np.int64), np.zeros(len(held))
    for node in range(len(held)):
        most = 0.0
        for label in range(held.shape[1]):
            if nodes.counts[node, label] > most + TOLERANCE:
                most, labels[node] = nodes.counts[node, label], label
        if nodes.attribute[node] != LEAF:
            for branch in range(max(n_categories[nodes.attribute[node]], 2)):
                labels[nodes.first_child[node] + branch] = labels[node]  # stays if it is empty
    for node in range(len(held) - 1, -1, -1):
        if nodes.attribute[node] != LEAF:
            for branch in range(max(n_categories[nodes.attribute[node]], 2)):
                right[node] += right[nodes.first_child[node] + branch]
        if right[node] <= held[node, labels[node]] + TOLERANCE:
            nodes.attribute[node], right[node] = LEAF, held[node, labels[node]]
