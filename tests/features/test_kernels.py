"""The kernels against plain versions."""

import re
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evoensemble.features._ngrams import alphabet_of, hashed_ngrams, letter_table
from evoensemble.features._objective import Objective
from evoensemble.features._rating import KEEP, NO_RATING, OPERATORS, Rater
from evoensemble.features._terms import column, evaluate
from evoensemble.formula._tree import apply


def plain_bins(values):
    first = np.sort(values[:256][~np.isnan(values[:256])])
    edges = first[np.arange(1, 32) * len(first) // 32] if len(first) else np.full(31, np.nan)
    repeated = np.append(False, edges[1:] == edges[:-1])
    bins = np.where(repeated, values[:, None] > edges, values[:, None] >= edges).sum(axis=1)
    return np.where(np.isnan(values), 32, bins)


def plain_rating(values, objective, raw):
    """The gain of a ridge regression on the bins' indicators and the model's output."""
    residuals, curvatures = objective.derivatives(raw)

    def gain(bins):
        total = 0
        for r, h, z in zip(residuals.T, curvatures.T, raw.T, strict=True):
            noise = max(r @ r / h.sum(), 0 if objective.numeric else 0.05)
            design = np.column_stack([bins[:, None] == np.unique(bins), z - h @ z / h.sum()])
            slope, system = design.T @ r / noise, (design.T * h) @ design / noise
            total += slope @ np.linalg.solve(system + 2 * np.eye(len(slope)), slope)
        return total

    ratings = [NO_RATING]
    for bins in (plain_bins(values), plain_bins(values) // 4):
        freedom = (len(np.unique(bins)) - 1) * raw.shape[1]
        if freedom:
            ratings.append(gain(bins) - gain(0 * bins) - freedom - 2 * np.sqrt(2 * freedom))
    return max(ratings)


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 3]), st.sampled_from([90, 500]))
def test_a_recipe_is_rated_as_its_term_would_be(seed, n_classes, n_rows):
    rng = np.random.default_rng(seed)
    bank = rng.integers(-4, 40, (3, n_rows)).astype(np.float32)
    bank[1], bank[2, rng.random(n_rows) < 0.1] = bank[1] // 10, np.nan
    first, second = rng.integers(KEEP), rng.integers(KEEP + 1)
    term = apply(OPERATORS[first], column(0), column(1))
    term = term if second == KEEP else apply(OPERATORS[second], term, column(2))
    values = evaluate(term, bank.T, None)[:, 0].astype(np.float32)
    merit = np.nan_to_num(values).argsort().argsort() / n_rows + rng.normal(0, 0.2, n_rows)
    y = np.digitize(merit, [0.4, 0.7][: n_classes - 1]) if n_classes > 1 else merit
    objective = Objective.of(y, rng.random(n_rows) + 0.5, n_classes)
    raw = rng.normal(0, 0.5, objective.wanted.shape)
    rating = Rater(objective, raw).rate(bank, np.array([[0, first, 1, second, 2]]))[0]
    np.testing.assert_allclose(rating, plain_rating(values, objective, raw), rtol=1e-3, atol=0.01)


def plain_buckets(text):
    def runs(word, size):
        for at in range(len(word) + 3 - size):
            value = size
            for letter in f"\0{word}\0"[at : at + size]:
                value = (value * 1_000_003 + ord(letter)) % 2**40
            yield value

    words = re.findall("[a-z0-9é語😀]+", text.lower())
    sums = [sum(runs(word, 3)) for word in words]
    values = [value for word in words for size in (3, 5) for value in runs(word, size)]
    values += [each + 1 for each in sums] + [31 * a + b for a, b in pairwise(sums)]
    return {value % 1_048_573 for value in (*values, min(-(-len(words) // 4), 30))}


@given(st.lists(st.text("abB1 ,.\nÉ—語😀ж", max_size=30), min_size=1, max_size=4))
def test_ngrams_are_those_of_a_plain_split(texts):
    buckets, starts = hashed_ngrams(texts, letter_table(alphabet_of(["é語, 😀—"])))
    found = [sorted(part) for part in np.split(buckets, starts[1:-1])]
    assert found == [sorted(plain_buckets(text)) for text in texts]
