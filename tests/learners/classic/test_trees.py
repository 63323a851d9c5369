"""C4.5, PART, REPTree and the stump against recursive versions on written-out bags."""

from dataclasses import dataclass, field
from itertools import pairwise
from statistics import NormalDist

import numpy as np
import pytest
from numpy.testing import assert_allclose

from evoensemble.learners.classic._c45 import fit_c45, pessimism
from evoensemble.learners.classic._part import fit_part
from evoensemble.learners.classic._rep_tree import fit_rep_tree
from evoensemble.learners.classic._splitting import pessimistic_errors
from evoensemble.learners.classic._stump import fit_stump

EPS = 1e-6


@dataclass
class Node:
    counts: np.ndarray
    test: tuple | None = None
    children: list = field(default_factory=list)
    shares: np.ndarray | None = None

    def leaves(self):
        return [leaf for child in self.children for leaf in child.leaves()] or [self]

    def cut_back(self):
        self.test, self.children = None, []


def tally(c, w):
    return np.bincount(c.y, w, c.K)


def entropy(counts):
    p = np.array([count for count in counts if count > 0]) / max(sum(counts), 1e-300)
    return -(p * np.log2(p)).sum()


def spread(tables):
    return sum(counts.sum() * entropy(counts) for counts in tables)


def first_least(values, tolerance):
    best = 0
    for index, value in enumerate(values):
        if value < values[best] - tolerance:
            best = index
    return best


def sides(c, test, X=None):
    """Which rows take each branch. A missing value takes none."""
    attribute, threshold = test
    x = (c.X if X is None else X)[..., attribute]
    return [x == code for code in range(c.V[attribute])] or [x <= threshold, x > threshold]


def send(c, test, w, shares=None):
    masks = sides(c, test)
    if shares is None:
        known = np.array([w[mask].sum() for mask in masks])
        shares = known / known.sum()
    missing = np.isnan(c.X[:, test[0]])
    return [w * (mask + missing * share) for mask, share in zip(masks, shares, strict=True)], shares


def midpoints(c, attribute, w):
    x = c.X[w > 0, attribute]
    return [(low + high) / 2 for low, high in pairwise(np.unique(x[~np.isnan(x)]))]


def branch_tallies(c, test, w):
    return [tally(c, w * mask) for mask in sides(c, test)]


def is_final(counts):
    return counts.sum() < 4 - EPS or counts.sum() - counts.max() < EPS


def c45_test(c, w):
    if is_final(tally(c, w)):
        return None
    candidates = []
    for a, width in enumerate(c.V):
        known = w * ~np.isnan(c.X[:, a])
        test, charge = (a, None), 0
        if not width:
            least = np.clip(0.1 * known.sum() / c.K, 2, 25) - EPS
            cuts = [(t, branch_tallies(c, (a, t), w)) for t in midpoints(c, a, w)]
            cuts = [(t, parts) for t, parts in cuts if min(map(sum, parts)) >= least]
            if not cuts or np.count_nonzero(known) < 2 * least:
                continue
            middle = cuts[first_least([spread(parts) for _, parts in cuts], EPS * w.sum())][0]
            test, charge = (a, c.X[c.X[:, a] <= middle + EPS, a].max()), np.log2(len(cuts))
        parts = branch_tallies(c, test, w)
        sizes = [part.sum() for part in parts]
        gain = (spread([tally(c, known)]) - spread(parts) - charge) / w.sum()
        if sum(size >= 2 - EPS for size in sizes) >= 2 and (width or gain >= EPS):
            candidates.append((test, gain, gain / entropy([*sizes, w.sum() - known.sum()])))
    wide = 0.3 * len(w) - EPS <= c.V
    gains = [gain for test, gain, _ in candidates if wide.all() or not wide[test[0]]]
    good = [(t, ratio) for t, gain, ratio in candidates if gains and gain >= np.mean(gains) - 1e-3]
    good = [(None, 0.0), *good]
    return good[first_least([-ratio for _, ratio in good], EPS)][0]


def gain_test(c, w):
    if is_final(tally(c, w)):
        return None
    options = [(None, spread([tally(c, w)]))]
    for a, width in enumerate(c.V):
        cuts = [None] if width else midpoints(c, a, w)
        if cuts and w[~np.isnan(c.X[:, a])].any():
            cut = cuts[first_least([spread(branch_tallies(c, (a, t), w)) for t in cuts], 1e-9)]
            test = (a, cut if width else np.nextafter(cut, -np.inf))
            parts = [tally(c, part) for part in send(c, test, w)[0]]
            heavy = sum(part.sum() >= 2 - EPS for part in parts)
            options.append((test if heavy >= 2 else None, spread(parts)))
    return options[first_least([value for _, value in options], 1e-9)][0]


def grow(c, w, choose):
    node = Node(tally(c, w), choose(c, w))
    if node.test:
        parts, node.shares = send(c, node.test, w)
        node.children = [grow(c, part, choose) for part in parts]
    return node


def upper(n, e):
    z = NormalDist().inv_cdf(0.75)
    if n < EPS:
        return 0
    if e < 1:
        flawless = n * (1 - 0.25 ** (1 / n))
        return e + flawless + e * (max(upper(n, 1) - 1, 0) - flawless)
    if e + 0.5 >= n:
        return n
    f = (e + 0.5) / n
    return n * (f + z**2 / 2 / n + z * np.sqrt(f * (1 - f) / n + z**2 / 4 / n**2)) / (1 + z**2 / n)


def estimate(*nodes):
    return sum(upper(node.counts.sum(), node.counts.sum() - node.counts.max()) for node in nodes)


def collapse(node):
    if sum(leaf.counts.max() for leaf in node.leaves()) <= node.counts.max() + 1e-3:
        node.cut_back()
    for child in node.children:
        collapse(child)


def recounted(c, node, w):
    if not node.test:
        return Node(tally(c, w))
    parts, shares = send(c, node.test, w)
    children = [recounted(c, *pair) for pair in zip(node.children, parts, strict=True)]
    return Node(tally(c, w), node.test, children, shares)


def prune(c, node, w):
    if not node.test:
        return node
    parts = send(c, node.test, w)[0]
    node.children = [prune(c, *pair) for pair in zip(node.children, parts, strict=True)]
    backwards = node.children[::-1]
    raised = recounted(c, backwards[first_least([-n.counts.sum() for n in backwards], EPS)], w)
    as_tree, as_raised = estimate(*node.leaves()), estimate(*raised.leaves())
    if estimate(node) <= min(as_tree, as_raised) + 0.1:
        return Node(node.counts)
    return prune(c, raised, w) if as_raised <= as_tree + 0.1 else node


def predict(c, node, row, inherited=None):
    counts = node.counts if node.counts.any() else inherited
    if not node.test:
        return counts / counts.sum()
    parts = node.shares if np.isnan(row[node.test[0]]) else sides(c, node.test, row)
    return sum(p * predict(c, n, row, counts) for p, n in zip(parts, node.children, strict=True))


@pytest.mark.parametrize("seed", range(40))
def test_c45_matches_reference(random_case, seed):
    c = random_case(seed)
    tree = grow(c, c.w, c45_test)
    collapse(tree)
    tree = prune(c, tree, c.w)
    model = fit_c45(c.prepared, c.bag)
    assert model.n_leaves == len(tree.leaves())
    assert_allclose(model.scores(c.test), [predict(c, tree, x) for x in c.test.values], atol=1e-9)


def hold_out(c, node, w, inherited=0):
    """Prune on held-out weights and add them in. Returns the weight that is right."""
    label = first_least(-node.counts, EPS) if node.counts.any() else inherited
    held, right = tally(c, w), 0
    if node.test:
        parts = send(c, node.test, w, node.shares)[0]
        right = sum(hold_out(c, *pair, label) for pair in zip(node.children, parts, strict=True))
    node.counts = node.counts + held
    if right <= held[label] + EPS:
        node.cut_back()
    return max(right, held[label])


@pytest.mark.parametrize("seed", range(20))
def test_rep_tree_matches_reference(random_case, seed):
    c = random_case(seed)
    order = sorted(np.random.default_rng(seed).permutation(len(c.y)), key=lambda row: c.y[row])
    held = np.isin(np.arange(len(c.y)), order[::3])
    tree = grow(c, c.w * ~held, gain_test)
    hold_out(c, tree, c.w * held)
    model = fit_rep_tree(c.prepared, c.bag, seed)
    assert model.n_leaves == len(tree.leaves())
    assert_allclose(model.scores(c.test), [predict(c, tree, x) for x in c.test.values], atol=1e-9)


def partial_tree(c, w):
    """The expanded leaves, each with the (test, branch, share) steps that lead to it."""
    as_leaf = [([], tally(c, w))]
    if not (test := c45_test(c, w)):
        return as_leaf
    parts, shares = send(c, test, w)
    heavy = [branch for branch, part in enumerate(parts) if part.sum() >= 2 - EPS]
    below = {}
    for branch in sorted(heavy, key=lambda b: round(entropy(tally(c, parts[b])), 9)):
        below[branch] = partial_tree(c, parts[branch])
        if below[branch][0][0]:
            break
    else:
        if estimate(Node(tally(c, w))) <= estimate(*(Node(tally(c, p)) for p in parts)) + 0.1:
            return as_leaf
    return [([(test, b, shares[b]), *path], n) for b in sorted(below) for path, n in below[b]]


def coverage(c, path, X):
    covered = np.ones(len(X))
    for test, branch, share in path:
        covered *= np.where(np.isnan(X[:, test[0]]), share, sides(c, test, X)[branch])
    return covered


@pytest.mark.parametrize("seed", range(20))
def test_part_matches_reference(random_case, seed):
    c = random_case(seed, most_rows=120)
    w, rest, expected, n_rules = c.w, np.ones(len(c.test)), 0, 0
    while w.any():
        leaves = partial_tree(c, w)
        path, counts = leaves[first_least([-counts.sum() for _, counts in leaves], 1e-9)]
        covered = coverage(c, path, c.test.values)
        expected += np.outer(rest * covered, counts / counts.sum())
        w, rest, n_rules = w * (1 - coverage(c, path, c.X)), rest * (1 - covered), n_rules + 1
    model = fit_part(c.prepared, c.bag)
    assert model.n_rules == n_rules
    assert_allclose(model.scores(c.test), expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(30))
def test_stump_matches_reference(random_case, seed):
    c = random_case(seed)

    def branches(X, a, point):
        return np.where(np.isnan(X[:, a]), 2, X[:, a] != point if c.V[a] else X[:, a] > point)

    tests = [(a, p) for a, width in enumerate(c.V) for p in range(width) or midpoints(c, a, c.w)]
    tables = [[tally(c, c.w * (branches(c.X, *t) == b)) for b in range(3)] for t in tests]
    best = first_least([spread(table) for table in tables], 1e-9)
    counts = np.array([n if n.any() else tally(c, c.w) for n in tables[best]])
    expected = (counts / counts.sum(axis=1, keepdims=True))[branches(c.test.values, *tests[best])]
    assert_allclose(fit_stump(c.prepared, c.bag).scores(c.test), expected, atol=1e-9)


@pytest.mark.parametrize(("n", "rate"), [(6, 0.206), (9, 0.143), (1, 0.750)])
def test_pessimistic_error_of_a_flawless_leaf_is_the_binomial_limit(n, rate):
    errors = pessimistic_errors(np.array([n, 0.0]), *pessimism(0.25))
    assert errors / n == pytest.approx(rate, abs=5e-4)
