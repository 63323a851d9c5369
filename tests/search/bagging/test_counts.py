from itertools import product

import numpy as np
import pytest

from evoensemble.crossfit._bag_job import BagFit
from evoensemble.data._target import Target
from evoensemble.search.bagging._counts import Brier, evolve_counts
from evoensemble.search.bagging._genetic import fitness
from evoensemble.search.bagging._means import DEPTH, MeanTable
from evoensemble.search.bagging._votes import NO_VOTE

CLASSES = Target(np.arange(2))


def fits_of(scores, outside):
    return {
        str(learner): [
            BagFit(-1, slot, np.flatnonzero(rows), values[rows].astype(np.float32), None)
            for slot, (values, rows) in enumerate(zip(own, outside[learner], strict=True))
        ]
        for learner, own in enumerate(scores)
    }


@pytest.mark.parametrize("chance", [0.05, 0.4, 1])
def test_the_table_holds_running_means_of_each_rows_own_scores(chance):
    rng, shares = np.random.default_rng(0), np.array([0.5, 0.3, 0.2])
    scores, outside = rng.dirichlet([1, 1, 1], (2, 24, 30)), rng.random((2, 24, 30)) < chance
    table = MeanTable.of(fits_of(scores, outside), np.arange(30), shares, CLASSES)
    for learner, row in product(range(2), range(30)):
        own = scores[learner, outside[learner, :, row], row][:DEPTH]
        means = [own[: depth + 1].mean(axis=0) if len(own) else shares for depth in range(DEPTH)]
        np.testing.assert_allclose(table.means[learner, :, row], means, atol=1e-6)
        variance = own.var(axis=0, ddof=1).sum() if len(own) > 1 else 0
        assert table.variances[learner, row] == pytest.approx(variance, abs=1e-5)
        votes = [*own.argmax(axis=1), *[NO_VOTE] * (DEPTH - len(own))]
        assert table.votes[learner, :, row].tolist() == votes


@pytest.mark.parametrize("counts", [[1, 0, 0], [1, 1, 1], [0, 2, 7], [20, 3, 20]])
def test_the_fitness_is_the_brier_score_that_fresh_bags_would_get(counts):
    rng, rows = np.random.default_rng(0), np.arange(3000)
    y, weights = rng.integers(2, size=3000), rng.uniform(0.5, 2, 3000)
    centres = (0.3 + 0.4 * y + rng.normal(0, 0.15, (3, 1, 3000))).clip(0, 1)

    def bags(n_bags):
        return np.eye(2)[(rng.random((3, n_bags, 3000)) < centres).astype(int)]

    table = MeanTable.of(
        fits_of(bags(20), rng.random((3, 20, 3000)) < 0.37), rows, np.ones(2) / 2, CLASSES
    )
    fresh = sum(own[:count].sum(axis=0) for own, count in zip(bags(20), counts, strict=True))
    actual = np.average((fresh[:, 1] / sum(counts) - y) ** 2, weights=weights)
    expected = Brier.of(table, rows, y, weights, ridge=0)(np.array([counts]))[0]
    assert expected == pytest.approx(actual, rel=0.06)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("n_bags", "size_weight"), [(1, 0), (9, 0), (12, 0.05), (5, 1)])
def test_the_search_reaches_the_best_counts_within_the_caps(seed, n_bags, size_weight):
    rng, most = np.random.default_rng(seed), np.array([2, 6, 6, 4])
    errors = rng.normal(0.3, 0.3, (4, 12))
    brier = Brier(errors @ errors.T / 12, rng.uniform(0, 0.1, 4))
    every = np.array([each for each in product(*map(range, most + 1)) if sum(each) <= n_bags])
    best = fitness(brier(every), every.sum(axis=1), n_bags, size_weight).max()
    counts, history = evolve_counts(brier, most, n_bags, size_weight, seed)
    assert 0 < counts.sum() <= n_bags
    assert (counts <= most).all()
    assert history[-1].best_fitness == pytest.approx(best, abs=1e-9)
