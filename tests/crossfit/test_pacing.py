"""How a `CrossFitter` spends a limited time."""

import math

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.naive_bayes import GaussianNB

from evoensemble import EvoensembleWarning
from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.crossfit._jobs import ALL_ROWS, OUT_OF_TIME
from evoensemble.data._dataset import Dataset
from evoensemble.learners._pools import resolve_pool
from tests.fakes import FakeExecutor

DATASET = Dataset.from_arrays(*make_blobs([45, 45, 10], 3, cluster_std=3, random_state=0))
SPLITS = DATASET.splits(5, 0)
A_FOLD = 0.8  # of a fit to all the rows
(RDA,) = resolve_pool(["rda"])


def fitter_on(executor, seconds=None, splits=SPLITS):
    return CrossFitter(DATASET, splits, executor.budget(seconds), executor)


def test_work_is_projected_from_the_folds_that_are_done():
    with fitter_on(FakeExecutor({"rda": 100})) as fitter:
        fitter.score([RDA], [0, 1])
        assert fitter.projected([RDA]) == pytest.approx(3 * 100 * A_FOLD)
        fitter.score([RDA])
        assert fitter.projected([RDA]) == 0
        assert fitter.projected([RDA], [ALL_ROWS]) == pytest.approx(100)


@pytest.mark.parametrize(
    ("after_first_folds", "least_folds", "n_folds", "dropped"),
    [
        (10_000, 1, 5, ""),
        (2_800, 1, 5, "a"),  # the least promising goes first
        (1_700, 1, 3, "a"),  # then folds
        (1_400, 5, 5, "b"),  # unless they are too small to spare: then the slowest leader
        (300, 1, 1, ""),
    ],
)
def test_short_time_goes_to_the_promising(after_first_folds, least_folds, n_folds, dropped):
    a_fold = {"a": 100, "b": 300, "c": 100, "d": 50}
    executor = FakeExecutor({name: seconds / A_FOLD for name, seconds in a_fold.items()})
    learners = resolve_pool([(name, "rda") for name in a_fold])
    with fitter_on(executor, sum(a_fold.values()) + after_first_folds) as fitter:
        reached = fitter.score_paced(learners, fitter.budget, lambda: "bcda", least_folds, False)
    assert reached == n_folds
    assert fitter.skipped == dict.fromkeys(dropped, OUT_OF_TIME)
    assert (fitter.budget.expired(), executor.stopped) == (False, [])


@pytest.mark.parametrize(("limit", "started"), [(110, "ab"), (1, "a")])
def test_one_job_at_most_is_given_up_before_any_has_finished(limit, started):
    executor = FakeExecutor(dict.fromkeys("abcd", 100 / A_FOLD))
    learners = resolve_pool([(name, GaussianNB()) for name in "abcd"])
    with fitter_on(executor, limit, SPLITS.first(1)) as fitter:
        fitter.score_paced(learners, fitter.budget, lambda: "abcd", 1, False)
    assert set(fitter.skipped) == set("abcd") - {started[-1]}
    assert [name for name, _ in executor.started] == list(started)


@pytest.mark.parametrize(
    ("executor", "limit", "begun"),
    [
        (lambda: FakeExecutor({("rda", ALL_ROWS): math.inf}), 600, True),
        (lambda: FakeExecutor({"rda": 100}), 401, False),
        (lambda: FakeExecutor(ctrl_c_at=6), None, True),
    ],
    ids=["it never ends", "it could not end", "Ctrl-C"],
)
def test_a_fold_stands_in_for_a_refit_that_cannot_finish(executor, limit, begun):
    with fitter_on(executor := executor(), limit) as fitter:
        scores = fitter.score([RDA])
        with pytest.warns(EvoensembleWarning, match="no time to refit 'rda'"):
            predictor = fitter.refit([RDA])["rda"]
    rows = SPLITS.pairs[0][1]
    expected = scores.scores[0].T[rows]
    np.testing.assert_allclose(predictor.scores(DATASET.features.take(rows)), expected, atol=1e-6)
    assert executor.started[5:] == executor.stopped == [("rda", ALL_ROWS)] * begun
    assert executor.clock.now < 1.05 * (limit or 3)


def test_a_refit_without_a_stand_in_takes_what_it_needs():
    with fitter_on(executor := FakeExecutor({"rda": 100}), 10) as fitter:
        assert list(fitter.refit([RDA])) == ["rda"]
    assert executor.clock.now == 100
