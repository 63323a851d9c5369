"""Short forms of trees' child pairs, in which a child is a later row or ~index of a leaf."""

import numpy as np

from evoensemble._records import require


def are_links(pairs: np.ndarray) -> bool:
    return bool(((pairs < 0) | (pairs > np.arange(len(pairs))[:, None])).all())


def relative(links: np.ndarray) -> np.ndarray:
    """Twice the rows ahead; for a leaf, one plus twice its step from the leaf before."""
    steps = 2 * (links - np.arange(len(links))[:, None])
    steps[links < 0] = 2 * np.diff(links[links < 0].astype(np.int64), prepend=0) + 1
    return steps


def absolute(steps: np.ndarray) -> np.ndarray:
    require(steps.ndim == 2, "links have the wrong shape")
    halves, is_leaf = steps.astype(np.int64) >> 1, steps & 1 > 0
    links = halves + np.arange(len(halves))[:, None]
    links[is_leaf] = np.cumsum(halves[is_leaf])
    return links.astype(np.int32)


def preorder(links: np.ndarray) -> np.ndarray | None:
    """A bit a node, set for a split; None unless splits and leaves are numbered depth first."""
    splits, with_leaf = np.arange(len(links)), np.flatnonzero(links[:, 0] < 0)
    n_leaves = -int(links.min())
    if not len(with_leaf) or with_leaf[-1] != splits[-1] or n_leaves > 4 * len(links):
        return None
    leaves_before = ~links[with_leaf[np.searchsorted(with_leaf, splits)], 0]
    is_split = np.zeros(len(links) + n_leaves, bool)
    is_split[splits + leaves_before] = True
    bits = np.packbits(is_split)
    return bits if np.array_equal(from_preorder(bits), links) else None


def from_preorder(bits: np.ndarray) -> np.ndarray:
    """The left child is the next node; the right one, the next with as many subtrees open."""
    is_split = np.append(np.unpackbits(bits).view(bool), False)
    n_splits = np.cumsum(is_split) - is_split
    n_leaves = np.arange(len(is_split)) - n_splits
    numbers = np.where(is_split, n_splits, ~n_leaves).astype(np.int32)
    order = np.argsort(n_splits - n_leaves, kind="stable")
    following = np.empty_like(order)
    following[order] = np.roll(order, -1)
    splits = np.flatnonzero(is_split)
    return np.column_stack([numbers[splits + 1], numbers[following[splits]]])
