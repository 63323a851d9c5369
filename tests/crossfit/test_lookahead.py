"""Jobs that idle workers run before they are needed."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.naive_bayes import GaussianNB

from evoensemble.crossfit._cache import Cache
from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.crossfit._jobs import DIED
from evoensemble.data._dataset import Dataset
from evoensemble.learners._pools import resolve_pool
from tests.fakes import FakeExecutor

DATASET = Dataset.from_arrays(*make_blobs([45, 45, 10], 3, cluster_std=3, random_state=0))
SPLITS = DATASET.splits(2, 0)  # so a fold takes half of a learner's seconds
RDA, MINE = resolve_pool(["rda", ("mine", GaussianNB())])
A, B, C = (replace(RDA, name=name, effort=1000) for name in "abc")


def foreseeing(executor, learners, cache=None, seconds=None):
    fitter = CrossFitter(DATASET, SPLITS, executor.budget(seconds), executor, cache)
    fitter.runner.workers.foresee(lambda: fitter.likely_jobs(learners, [0, 1]))
    return fitter


@pytest.mark.parametrize(("n_workers", "seconds"), [(1, 50), (2, 25), (4, 25)])
def test_a_job_is_run_once_whether_it_is_claimed_finished_or_running(n_workers, seconds):
    executor = FakeExecutor({"a": 20, ("b", 0): 10, ("b", 1): 40, "c": 30}, n_workers=n_workers)
    with foreseeing(executor, [B, MINE]) as fitter:
        fitter.score([A], [0])
        assert (fitter.finished_folds(["b"]), list(fitter.learners)) == ([], ["a"])
        fitter.score([B, C], [0])
        fitter.score([B])
    assert sorted(executor.started) == [("a", 0), ("b", 0), ("b", 1), ("c", 0)]
    assert executor.clock.now == seconds


def test_a_failure_ahead_drops_nobody_and_is_tried_again():
    def run(job, workload):
        return DIED if executor.folds_of("b") == [0, 1] and job.learner is B else job.run(workload)

    executor = FakeExecutor({"a": 20}, run=run, n_workers=3)
    with foreseeing(executor, [B]) as fitter:
        fitter.score([A], [0])
        assert fitter.complete([B]) == ["b"]
    assert executor.folds_of("b") == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("seconds", "limit", "stops"), [(2, None, True), (400, None, False), (400, 9000, True)]
)
def test_a_job_ahead_gives_way_unless_more_would_be_lost(seconds, limit, stops):
    executor = FakeExecutor({"a": seconds, "b": 500, "c": 20}, n_workers=2)
    with foreseeing(executor, [B], seconds=limit) as fitter:
        fitter.score([A], [0])
        fitter.score([C])
        assert executor.stopped == [("b", 0)] * stops


def test_what_is_no_longer_wished_for_is_stopped_and_never_cached(tmp_path):
    executor = FakeExecutor({"a": 20, ("b", 1): 500}, n_workers=3)
    with foreseeing(executor, [B], Cache(tmp_path)) as fitter:
        fitter.score([A], [0])
        fitter.start_refits(["a"])
        assert (executor.stopped, executor.folds_of("a")) == ([("b", 1)], [0, -1])
    assert len(list(tmp_path.rglob("*.fit"))) == 1
    with foreseeing(again := FakeExecutor(n_workers=3), [A], Cache(tmp_path)) as fitter:
        fitter.score([C], [0])
    assert again.folds_of("a") == [1]


@pytest.mark.parametrize(("seconds", "here"), [(1, [0]), (1000, [0, 1, 2])], ids=["soon", "late"])
def test_calls_come_in_turn_and_are_made_here_if_they_are_late(seconds, here):
    def call(number, given):
        if given is budget:
            made_here.append(number)
            executor.clock.now += 4
        return np.square(number)

    executor, made_here = FakeExecutor({"call": seconds}, n_workers=3), []
    with foreseeing(executor, []) as fitter:
        calls, budget = (partial(call, number) for number in range(3)), fitter.budget
        assert list(fitter.runner.workers.in_turn(calls, budget)) == [0, 1, 4]
    assert made_here == here
