import numpy as np
import pandas as pd
import pytest
from scipy import stats

from evoensemble.studies._statistics import (
    holm,
    paired_across_sets,
    paired_by_set,
    paired_t,
    wilcoxon,
)

# Student's (1908) hours of sleep gained under two drugs, as differences.
SLEEP = np.array([1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4])


@pytest.mark.parametrize("seed", range(8))
def test_t_and_wilcoxon_agree_with_scipy(seed):
    first, second = np.random.default_rng(seed).normal(size=(2, 3 + 6 * seed)).round(3)
    assert paired_t(first - second) == pytest.approx(stats.ttest_rel(first, second).pvalue)
    expected = stats.wilcoxon((first - second).round(3)).pvalue
    assert wilcoxon(first - second) == pytest.approx(expected)


def test_students_example():
    assert paired_t(SLEEP) == pytest.approx(0.002833, abs=1e-6)
    assert wilcoxon(SLEEP) == pytest.approx(2 / 2**9)  # nine differences, all of one sign


def test_the_correction_by_hand():
    # Mean 1.58, variance 1.51289: t = 1.58 / sqrt(1.51289 (1/10 + 3/7)) = 1.76686.
    assert paired_t(SLEEP, 3 / 7) == pytest.approx(2 * stats.t.sf(1.76686, 9), rel=1e-4)


def test_holm_by_hand():
    adjusted = holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005]))
    np.testing.assert_allclose(adjusted, [0.03, 0.06, np.nan, 0.06, 0.02])
    assert holm(np.array([0.7, 0.8])).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("differences", "t", "ranks"),
    [
        ([], np.nan, np.nan),
        ([0.5, np.nan], np.nan, np.nan),
        ([0.0, 0.0, 0.0], 1, 1),
        ([0.5, 0.5, 0.5], 0, 0.25),
    ],
)
def test_degenerate_differences(differences, t, ranks):
    differences = np.array(differences)
    np.testing.assert_allclose([paired_t(differences), wilcoxon(differences)], [t, ranks])


@pytest.mark.parametrize(("sign", "wins", "losses"), [(1, 2, 1), (-1, 1, 2)])
def test_sets_won_and_lost(sign, wins, losses):
    gaps = pd.DataFrame([SLEEP, SLEEP + 9, -SLEEP, SLEEP - SLEEP.mean()], list("abcd"))
    by_set = paired_by_set(gaps + 5, {"other": 0 * gaps + 5, "same": gaps + 5}, 0.3)
    other, same = paired_across_sets(by_set, sign).to_dict("records")
    assert (other["wins"], other["losses"], same["wins"], same["p_holm"]) == (wins, losses, 0, 1)
    assert other["wins_corrected"] + other["losses_corrected"] == 1


def test_rounding_in_percentages_is_no_difference():
    ours = pd.DataFrame([[73.9130, 72.8261], [80.0, 81.0]])
    theirs = pd.DataFrame([[73.3696, 73.36953], [79.0, 80.0]])
    assert paired_by_set(ours, {"other": theirs}, 0.3)["difference"].tolist() == [0, 1]
