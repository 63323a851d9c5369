"""NaiveBayes, IBk, OneR and DecisionTable against plain versions on written-out bags."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import entropy, norm

from evoensemble.learners.classic._decision_table import fit_decision_table
from evoensemble.learners.classic._ibk import fit_ibk
from evoensemble.learners.classic._naive_bayes import fit_naive_bayes
from evoensemble.learners.classic._one_r import fit_one_r


def shares(counts):
    return counts / counts.sum(axis=-1, keepdims=True)


@pytest.mark.parametrize("seed", range(30))
def test_naive_bayes_matches_reference(random_case, seed):
    c = random_case(seed, most_rows=160 if seed % 5 else 2000)
    logs = np.tile(np.log(np.bincount(c.y, c.w, c.K) + 1), (len(c.test), 1))
    for x, asked, width in zip(c.X.T, c.test.values.T, c.V, strict=True):
        seen = np.unique(x[~np.isnan(x)])
        step = np.ptp(seen) / (len(seen) - 1) if len(seen) > 1 else 0.01
        for label in range(c.K):
            rows = (c.y == label) & ~np.isnan(x)
            if width:
                factor = (((asked[:, None] == x[rows]) @ c.w[rows]) + 1) / (c.w[rows].sum() + width)
            else:
                own, mean, variance = np.rint(x[rows] / step) * step, 0, 0
                if rows.any():
                    mean = np.average(own, weights=c.w[rows])
                    variance = np.average((own - mean) ** 2, weights=c.w[rows])
                away, s = abs(np.rint(asked / step) * step - mean), max(variance**0.5, step / 6)
                factor = norm.sf((away - step / 2) / s) - norm.sf((away + step / 2) / s)
            logs[:, label] += np.where(np.isnan(asked), 0, np.log(np.maximum(factor, 1e-75)))
    scores = fit_naive_bayes(c.prepared, c.bag).scores(c.test)
    assert_allclose(scores, softmax(logs, axis=1), rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("k", [1, 4])
@pytest.mark.parametrize("seed", range(20))
def test_ibk_matches_reference(random_case, seed, k):
    c = random_case(seed, most_rows=160 if seed % 5 else 2000)
    distances = np.zeros((len(c.test), len(c.y)))
    for x, asked, width in zip(c.X.T, c.test.values.T[:, :, None], c.V, strict=True):
        if width:
            distances += asked != x
            continue
        low, span = np.nanmin(x), (np.nanmax(x) - np.nanmin(x)) or np.inf
        a, b = (asked - low) / span, (x - low) / span
        either = np.nan_to_num(np.fmax(np.maximum(a, 1 - a), np.maximum(b, 1 - b)), nan=1)
        distances += np.where(np.isnan(a - b), either, a - b) ** 2
    voters = distances <= np.sort(distances)[:, [k - 1]] + 1e-13
    expected = shares((voters * c.w) @ np.eye(c.K)[c.y] + 1 / len(c.y))
    assert_allclose(fit_ibk(c.prepared, c.bag, n_neighbors=k).scores(c.test), expected)


def one_rule(x, y, width, n_classes):
    def majority(rows):
        return np.bincount(y[rows], minlength=n_classes).argmax()

    cuts, seen = [], np.unique(x[~np.isnan(x)])
    for previous, value in pairwise(seen):
        bucket = (x >= (cuts[-1] if cuts else -np.inf)) & (x <= previous)
        if np.sum(y[bucket] == majority(bucket)) >= 6 and majority(x == value) != majority(bucket):
            cuts.append((previous + value) / 2)

    def branch(values):
        return np.where(np.isnan(values), -1, values if width else np.digitize(values, cuts))

    return lambda values: np.array([majority(branch(x) == b) for b in branch(values)])


@pytest.mark.parametrize("seed", range(30))
def test_one_r_matches_reference(random_case, seed):
    c = random_case(seed)
    rules = [one_rule(x, c.y, width, c.K) for x, width in zip(c.X.T, c.V, strict=True)]
    best = np.argmax([np.sum(rule(x) == c.y) for rule, x in zip(rules, c.X.T, strict=True)])
    model = fit_one_r(c.prepared, c.bag)
    assert model.attribute == best
    assert_array_equal(model.scores(c.test), np.eye(c.K)[rules[best](c.test.values[:, best])])
    assert c.V[best] or np.all(np.diff(model.labels[:-1]) != 0)


def mdl_cuts(x, y, w):
    def h(rows):
        return entropy(np.bincount(y[rows], w[rows]), base=2)

    cuts = [(low + high) / 2 for low, high in pairwise(np.unique(x))]
    if not cuts:
        return []
    after = [sum(w[side].sum() * h(side) for side in (x <= cut, x > cut)) for cut in cuts]
    cut = cuts[np.argmin(np.round(after, 9))]
    gain, k, halves = w.sum() * h(...) - min(after), len(set(y)), (x <= cut, x > cut)
    cost = np.log2(len(cuts) * (3**k - 2)) - k * h(...) + sum(len(set(y[s])) * h(s) for s in halves)
    if gain <= max(cost, 1e-9):
        return []
    below, above = (mdl_cuts(x[side], y[side], w[side]) for side in halves)
    return [*below, cut, *above]


@pytest.mark.parametrize("skip_first_row", [False, True])
@pytest.mark.parametrize("seed", range(16))
def test_decision_table_matches_reference(random_case, seed, skip_first_row):
    c = random_case(seed, most_rows=100)
    codes, overall = np.vstack([c.X, c.test.values]), np.bincount(c.y, c.w, c.K)
    for a in np.flatnonzero(c.V == 0):
        known = ~np.isnan(c.X[:, a])
        cuts = mdl_cuts(c.X[known, a], c.y[known], c.w[known])
        codes[:, a] = np.searchsorted(cuts, codes[:, a]) + 0 * codes[:, a]
    train, test = np.split(np.nan_to_num(codes, nan=-1), [len(c.y)])
    own = np.eye(c.K)[c.y] * c.w[:, None]

    def table(subset):
        cells = {}
        for key, counts in zip(map(tuple, train[:, subset]), own, strict=True):
            cells[key] = cells[key] + counts if key in cells else counts * (not skip_first_row)
        return cells

    def score(subset):
        cells = table(subset)
        left = np.array([cells[tuple(key)] for key in train[:, subset]]) - own
        left = np.where(left.max(axis=1, keepdims=True) > 1e-9, left, overall - own)
        return round(c.w @ (left.round(9).argmax(axis=1) == c.y), 9)

    best, stale = (score([]), []), 0
    open_list = [best]
    while open_list and stale < 5:
        subset, stale = open_list.pop(0)[1], stale + 1
        for a in sorted(set(range(len(c.V))) - set(subset)):
            open_list.append((score([*subset, a]), [*subset, a]))
            if open_list[-1][0] > best[0]:
                best, stale = open_list[-1], 0
        open_list = sorted(open_list, key=lambda entry: -entry[0])[:5]
    cells = table(best[1])
    expected = shares(np.array([cells.get(tuple(key), overall) for key in test[:, best[1]]]) + 1)
    model = fit_decision_table(c.prepared, c.bag, skip_first_row=skip_first_row)
    assert (model.attributes.tolist(), model.n_rules) == (sorted(best[1]), len(cells))
    assert_allclose(model.scores(c.test), expected)
