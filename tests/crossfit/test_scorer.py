import math
import mmap
import tempfile
import threading
import time
from dataclasses import dataclass

import numpy as np
import pytest
from joblib import parallel_config
from joblib.parallel import ThreadingBackend
from sklearn.datasets import make_blobs

from evoensemble import EvoensembleWarning
from evoensemble.crossfit import _workers
from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.crossfit._jobs import ALL_ROWS, OUT_OF_TIME, Job, Table
from evoensemble.crossfit._pacing import affordable_rows, other_folds
from evoensemble.crossfit._processes import MappedTable
from evoensemble.crossfit._threads import Stoppable
from evoensemble.data import _score_set
from evoensemble.data._features import Features
from evoensemble.data._splits import make_splits
from evoensemble.learners._pools import resolve_pool

X, Y = make_blobs([45, 45, 10], 3, cluster_std=3, random_state=0)
FEATURES = Features(X, np.zeros(3, np.int32), ())
RDA, KNN = resolve_pool(["rda", "knn"])


def fitter(**options):
    options = {"weights": None, "groups": None, "seed": 0, "n_jobs": None} | options
    return CrossFitter(FEATURES, Y, "abc", splits=make_splits(5, X, Y, None, 0), **options)


@dataclass(frozen=True)
class Endless:
    """A built-in learner that never finishes a fit to more than `most` rows."""

    name: str
    most: int = 0

    def expected_seconds(self, features, n_classes):
        return 0.1

    def fit(self, features, *others):
        while len(features) > self.most:
            time.sleep(0.01)
        return RDA.fit(features, *others)


def test_scoring_in_steps_repeats_nothing_and_ends_the_same(monkeypatch):
    run, ran = Job.run, []
    monkeypatch.setattr(Job, "run", lambda job, table: ran.append(job.key) or run(job, table))
    with fitter() as steps:
        assert steps.score([RDA], [1]) == ["rda"]
        part = steps.score_set(["rda"], [1])
        assert steps.score([KNN, RDA]) == ["knn", "rda"]
    assert len(ran) == len(set(ran)) == 10
    assert (part.scored == (steps.splits.folds == 1)).all()
    with fitter() as once:
        once.score([RDA, KNN])
    whole = once.score_set(["rda", "knn"]).scores
    np.testing.assert_array_equal(steps.score_set(["rda", "knn"]).scores, whole)
    np.testing.assert_array_equal(part.scores[0], whole[0] * part.scored)


def test_a_fit_that_is_given_up_ends():
    with fitter() as timed:
        assert timed.score([Endless("endless")], until=time.monotonic() + 0.3) == []
    for thread in threading.enumerate():
        if isinstance(thread, Stoppable):
            thread.join(30)
            assert not thread.is_alive()


def test_a_fold_stands_in_for_a_refit_that_cannot_finish():
    learner = Endless("slow", most=90)
    with fitter(deadline=time.monotonic() + 3600) as timed:
        timed.score([learner])
        timed.runner.deadline = time.monotonic() + 0.3
        with pytest.warns(EvoensembleWarning, match="no time to refit 'slow'"):
            predictor = timed.refit([learner])["slow"]
    rows = timed.splits.pairs[0][1]
    expected = timed.score_set(["slow"]).scores[0].T[rows]
    np.testing.assert_allclose(predictor.scores(FEATURES.take(rows)), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("seconds", "least_folds", "n_folds", "dropped"),
    [
        (10_000, 1, 5, ""),
        (2_300, 1, 5, "a"),  # the least promising goes first
        (1_100, 1, 3, "a"),  # then folds
        (1_400, 5, 5, "b"),  # unless they are too small to spare: then the slowest leader
        (300, 1, 1, ""),
    ],
)
def test_short_time_goes_to_the_promising(seconds, least_folds, n_folds, dropped):
    a_fold = {"a": 100, "b": 300, "c": 100, "d": 50}
    with fitter(deadline=time.monotonic() + seconds) as timed:
        learners, runner = resolve_pool([(name, "rda") for name in a_fold]), timed.runner
        timed.score(learners, [0])
        runner.projected = lambda job: 0 if runner.is_done(job) else a_fold[job.learner.name]
        reached = other_folds(
            runner,
            {learner.name: timed.jobs(learner) for learner in learners},
            runner.deadline,
            ranking=lambda: ["b", "c", "d", "a"],
            final_job=lambda name: None,
            least_folds=least_folds,
        )
    assert reached == n_folds
    assert {n: d.reason for n, d in timed.dropped.items()} == dict.fromkeys(dropped, OUT_OF_TIME)


def test_a_sample_for_time_keeps_rare_classes():
    y = np.repeat([0, 1], [200_000, 15])
    rows = affordable_rows(y, 0.11, 0)
    assert np.bincount(y[rows]).tolist() == [pytest.approx(25_000, rel=0.03), 15]
    np.testing.assert_array_equal(rows, affordable_rows(y, 0.13, 0))
    assert affordable_rows(y, math.inf, 0) is affordable_rows(y[-3000:], -1, 0) is None


def is_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(getattr(array, "obj", array), mmap.mmap)


@pytest.mark.parametrize("order", "CF")
def test_workers_map_the_table(order, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    values = np.asarray(np.random.default_rng(0).random((10_000, 3)), order=order)
    table = Table(Features(values, np.zeros(3, np.int32), ()), Y, None, 3, 0)
    mapped = MappedTable.of(table)
    loaded = mapped.load().features.values
    assert len(mapped.content) < 5_000
    assert is_mapped(loaded)
    assert loaded.flags.writeable
    np.testing.assert_array_equal(loaded, values)
    del loaded
    mapped.remove()
    assert list(tmp_path.iterdir()) == []
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    np.testing.assert_array_equal(MappedTable.of(table).load().features.values, values)


def test_large_scores_are_mapped(monkeypatch):
    with fitter() as plain:
        plain.score([RDA])
    small = plain.score_set(["rda"])
    monkeypatch.setattr(_score_set, "_MAPPED_BYTES", 100)
    (large := plain.score_set(["rda"])).check()
    assert (is_mapped(small.scores), is_mapped(large.scores)) == (False, True)
    np.testing.assert_array_equal(large.scores, small.scores)


def test_built_in_learners_give_the_same_in_a_process(monkeypatch):
    monkeypatch.setattr(_workers, "_WORK_FOR_A_PROCESS", 0)
    monkeypatch.setattr(_workers, "_WORK_FOR_A_SPARE_PROCESS", 0)
    with fitter() as one, fitter(n_jobs=2) as two:
        one.score([RDA, KNN])
        two.score([RDA], [0, 1])
        while not two.runner.workers._idle:
            two.runner.workers.finished(1)
        two.score([RDA, KNN])
        assert two.runner.workers._proven
        assert two.projected([RDA]) == 0 < two.projected([RDA], [ALL_ROWS])
    np.testing.assert_array_equal(*(each.score_set(["rda", "knn"]).scores for each in (one, two)))


def test_a_backend_of_the_users_own_gets_the_jobs():
    submitted = []

    class Counting(ThreadingBackend):
        def submit(self, func, callback=None):
            submitted.append(func)
            return super().submit(func, callback)

    with parallel_config(Counting()), fitter(n_jobs=2) as elsewhere:
        assert elsewhere.score([RDA, KNN]) == ["rda", "knn"]
    assert len(submitted) == 10
