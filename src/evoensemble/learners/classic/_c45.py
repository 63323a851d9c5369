"""C4.5 release 8: grow by gain ratio, collapse, then prune with subtree raising."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from evoensemble._jit import allocating_kernel
from evoensemble.learners.classic._data import Bag, Prepared
from evoensemble.learners.classic._splitting import Rows, grow, prune
from evoensemble.learners.classic._tree import LEAF, Nodes, Tree


def fit_c45(
    prepared: Prepared,
    bag: np.ndarray,
    seed: int = 0,
    *,
    confidence: float = 0.25,
    min_samples_leaf: float = 2,
) -> Tree:
    data = prepared.sample(bag)
    root = all_rows(data.lists, data.weight)
    nodes = build(grow, data, root, float(min_samples_leaf), True)
    _collapse(nodes.attribute, nodes.first_child, nodes.counts, data.n_categories)
    trial = nodes._replace(share=nodes.share.copy(), counts=nodes.counts.copy())
    prune(data, root._replace(lists=data.lists[:1]), nodes, trial, *pessimism(confidence))
    return Tree.from_nodes(nodes, data.n_categories, strict=False)


def pessimism(confidence: float) -> tuple[float, float]:
    return float(confidence), -NormalDist().inv_cdf(confidence)


def all_rows(lists: np.ndarray, weight: np.ndarray) -> Rows:
    return Rows(lists, weight[lists[0]], 0, lists.shape[1])


def build(grower: Callable[..., int], data: Bag, root: Rows, *settings: float) -> Nodes:
    """Run a growing kernel, again with more room for as long as its tree does not fit."""
    room = root.stop + 256
    while True:
        nodes = Nodes.with_room(room, data.n_classes)
        nodes.counts[0] = np.bincount(data.y[root.lists[0]], root.weights, data.n_classes)
        if n_nodes := grower(data, root, nodes, *settings):
            return Nodes(*(field[:n_nodes] for field in nodes))
        room *= 8


@allocating_kernel
def _collapse(
    attribute: np.ndarray, first_child: np.ndarray, counts: np.ndarray, n_categories: np.ndarray
) -> None:
    """Make a leaf of each subtree that gets no more training rows right than the leaf."""
    right = np.zeros(len(attribute))
    for node in range(len(attribute) - 1, -1, -1):
        as_leaf = 0.0
        for label in range(counts.shape[1]):
            as_leaf = max(as_leaf, counts[node, label])
        if attribute[node] == LEAF:
            right[node] = as_leaf
            continue
        for branch in range(max(n_categories[attribute[node]], 2)):
            right[node] += right[first_child[node] + branch]
        if right[node] <= as_leaf + 1e-3:
            attribute[node] = LEAF
