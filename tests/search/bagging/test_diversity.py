from itertools import combinations

import numpy as np
import pytest

from evoensemble.search.bagging._diversity import diversity
from evoensemble.search.bagging._votes import NO_VOTE


def by_the_book(right):
    size, pairs = len(right), []
    for a, b in combinations(right, 2):
        both, neither, first, second = map(np.mean, (a & b, ~a & ~b, a & ~b, ~a & b))
        q = (both * neither - first * second) / (both * neither + first * second)
        pairs.append((first + second, q, neither))
    hits, mean = right.sum(axis=0), right.mean()
    spread = np.mean(hits * (size - hits))
    return {
        **dict(
            zip(("disagreement", "q_statistic", "double_fault"), np.mean(pairs, 0), strict=True)
        ),
        "kappa": 1 - spread / size / ((size - 1) * mean * (1 - mean)),
        "entropy": np.mean(np.minimum(hits, size - hits)) / (size - np.ceil(size / 2)),
        "kohavi_wolpert": spread / size**2,
    }


@pytest.mark.parametrize("size", [2, 3, 8])
def test_the_measures_follow_their_definitions_and_a_weight_is_a_repeat(size):
    rng = np.random.default_rng(size)
    votes, y, copies = (
        rng.integers(3, size=(size, 80)),
        rng.integers(3, size=80),
        rng.integers(4, size=80),
    )
    expected = by_the_book((votes == y).repeat(copies, axis=1))
    assert diversity(votes, y, copies.astype(float)) == pytest.approx(expected)
    with_absentee = np.vstack([votes, np.full(80, NO_VOTE)])
    assert diversity(with_absentee, y, copies.astype(float)) == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
def test_undefined_measures_are_nan():
    y = np.arange(6) % 2
    assert np.isnan(list(diversity(y[None], y, np.ones(6)).values())).all()
    perfect = diversity(np.array([y, y]), y, np.ones(6))
    assert perfect["disagreement"] == 0
    assert np.isnan([perfect["kappa"], perfect["q_statistic"]]).all()
