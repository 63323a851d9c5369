"""Each prediction kernel against a plain version."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse, special
from scipy.spatial.distance import cdist

from evoensemble.learners._frozen._encoding import DenseEncoding, _encode
from evoensemble.learners._frozen._layers import Gaussians, Points
from evoensemble.learners._frozen._links import LINK_CODES, apply_link
from evoensemble.learners._frozen._neighbours import NeighbourTable, closeness
from evoensemble.learners._frozen._trees import IN_SET, MISSING_LEFT, Trees, join_trees

pytestmark = pytest.mark.parametrize("seed", range(8))


def int32(values):
    return np.array(values, np.int32)


def plain_encoding(encoding, row):
    cells = []
    for column, centre, spread in zip(
        encoding.numeric, encoding.centre, encoding.spread, strict=True
    ):
        cell = np.arcsinh((row[column] - centre) / spread) if spread else row[column] - centre
        cells.append(0 if encoding.one_hot and np.isnan(cell) else cell)
    cells += list(np.isnan(row[encoding.flagged]))
    for column, ends in zip(encoding.categorical, pairwise(encoding.slot_starts), strict=True):
        table = encoding.slots[slice(*ends)]
        slot = table[int(row[column]) if 0 <= row[column] < len(table) - 1 else -1]
        if encoding.one_hot:
            cells += list(np.arange(table.max() + 1) == slot)
        else:
            cells.append(slot if slot >= 0 else np.nan)
    return np.clip((cells - encoding.shift) / encoding.scale, -1e15, 1e15)


def test_encoding(seed):
    rng, one_hot = np.random.default_rng(seed), bool(seed % 2)
    slots = int32(rng.integers(-1, 3, 7))
    width = 4 + (slots[:3].max() + slots[3:].max() + 2 if one_hot else 2)
    numbers = (int32([4, 0, 2]), rng.normal(size=3), np.array([0, 0.5, 0]), int32([0]))
    categories = (int32([1, 3]), slots, int32([0, 3, 7]), one_hot)
    encoding = DenseEncoding(5, *numbers, *categories, *rng.uniform(0.5, 2, (2, width)))
    encoding.check()
    values = rng.choice([np.nan, -1, 0, 1, 2, 3, 9.5, 3e38, -3e38], (40, 5))
    expected = [plain_encoding(encoding, row) for row in values]
    frozen = np.asfortranarray(values)
    frozen.flags.writeable = False
    for given in (values, frozen):
        np.testing.assert_allclose(encoding.apply(given), expected, rtol=1e-6)
    assert len(_encode.signatures) == 1


@pytest.mark.parametrize("link", LINK_CODES)
def test_links(seed, link):
    rng = np.random.default_rng(seed)
    seen = int32([0, 2, 3] if seed % 2 or link == "shares" else [1, 3])
    outputs = rng.normal(0, 10.0 ** (seed % 4), (20, 3 if len(seen) == 3 else 1))
    outputs = np.abs(outputs) if link == "shares" else outputs
    apply_link(outputs, LINK_CODES[link], seen, scores := np.empty((20, 5)))
    margin = link in ("margin", "confidence", "identity")
    full = outputs if len(seen) == 3 else np.hstack([-outputs * margin, outputs])
    expected = np.full((20, 5), -1.0 * margin)
    expected[:, seen] = {
        "softmax": lambda: special.softmax(full, axis=1),
        "shares": lambda: full / full.sum(axis=1, keepdims=True),
        "margin": lambda: full,
        "identity": lambda: full,
        "confidence": lambda: full.clip(-1, 1),
    }[link]()
    np.testing.assert_allclose(scores, expected, rtol=1e-12, atol=1e-300)


def test_distances(seed):
    rows = np.random.default_rng(seed).normal(50, 1, (30, 1 + seed))
    for root, metric in ((False, "sqeuclidean"), (True, "euclidean")):
        found = Points(rows).distances(rows[:9], -0.5, root)
        np.testing.assert_allclose(found, -0.5 * cdist(rows[:9], rows, metric), atol=1e-4)
        assert not found.diagonal().any()


def test_neighbours_share_the_last_place(seed):
    rng, k, tapered = np.random.default_rng(seed), (1, 2, 7, 40)[seed // 2], bool(seed % 2)
    rows, X = rng.integers(4, size=(2, 40, 2)).astype(np.float32)
    labels, weights = int32(rng.integers(3, size=40)), rng.uniform(0.5, 2, 40)
    found = NeighbourTable(rows, labels, weights, np.ones(2), k, tapered, 3).apply(X)
    for shares, squared in zip(found, cdist(X, rows, "sqeuclidean"), strict=True):
        last = np.sort(squared)[k - 1]
        nearer, tied = squared < last, squared == last
        votes = weights * (nearer + tied * (k - nearer.sum()) / tied.sum())
        votes = votes * closeness(squared, last) if tapered else votes
        np.testing.assert_allclose(shares, np.bincount(labels, votes, 3) / votes.sum(), rtol=1e-6)


def test_densities_of_few_rows_and_of_many(seed):
    rng = np.random.default_rng(seed)
    whiteners = rng.normal(size=(3, 4, 4) if seed % 2 else (3, 4))
    stage = Gaussians(rng.normal(size=(3, 4)), whiteners, rng.normal(size=3))
    X = rng.normal(size=(30, 4)).astype(np.float32)
    np.testing.assert_allclose(stage.apply(X[: seed + 1]), stage.apply(X)[: seed + 1])


def plain_sums(trees, row):
    sums = np.zeros(trees.n_outputs)
    for node in trees.roots:
        while node >= 0:
            value, threshold = float(row[trees.columns[node]]), trees.thresholds[node]
            if trees.rules[node] == IN_SET:
                left = 0 <= value < trees.sets.shape[1] and trees.sets[int(threshold), int(value)]
            else:
                left = trees.rules[node] == MISSING_LEFT if np.isnan(value) else value <= threshold
            node = trees.children[node, 0 if left else 1]
        for entry in range(trees.leaf_starts[~node], trees.leaf_starts[~node + 1]):
            sums[trees.leaf_outputs[entry]] += trees.leaf_values[entry]
    return sums


def test_trees(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_trees = ((1, 300), (7, 100), (129, 5), (600, 3))[seed % 4]
    children = np.arange(30)[:, None] + rng.integers(1, 12, (30, 2))
    rules = rng.integers(3, size=30).astype(np.uint8)
    # Some thresholds lie a hair from a single-precision value.
    limits = rng.choice([0.1, float(np.float32(0.1)), 1 - 1e-12, 1, -1e300, 1e300, np.inf], 30)
    starts = int32([0, *np.cumsum(rng.integers(3, size=11))])
    trees = Trees(
        int32(rng.integers(-4, 12, n_trees)),
        int32(np.where(children < 30, children, 29 - children)),
        int32(rng.integers(4, size=30)),
        np.where(rules == IN_SET, rng.integers(5, size=30), limits),
        rules,
        rng.random((5, 3)) < 0.5,
        starts,
        int32(rng.integers(3, size=starts[-1])),
        rng.normal(size=starts[-1]).astype(np.float32),
        4,
        3,
    )
    trees.check()
    X = rng.choice([np.nan, -2, 0, 0.1, 1, 2, 3, 3e38], (n_rows, 4)).astype(np.float32)
    expected = [plain_sums(trees, row) for row in X]
    for found in (trees.apply(X), trees.apply(sparse.csr_matrix(X)), join_trees([trees]).apply(X)):
        np.testing.assert_array_equal(found, expected)
