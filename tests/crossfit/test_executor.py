"""Real threads and processes."""

import math
import os
import socket
import sys
import tempfile
import threading
import warnings
from dataclasses import replace

import numpy as np
import pytest
from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.parallel import ThreadingBackend
from sklearn.datasets import make_blobs
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_info, threadpool_limits

from evoensemble import EvoensembleWarning, InputError
from evoensemble._budget import TimeBudget
from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.crossfit._executor import Executor
from evoensemble.crossfit._jobs import Job, Workload
from evoensemble.crossfit._processes import MappedWorkload
from evoensemble.data._dataset import Dataset
from evoensemble.learners._pools import resolve_pool
from tests.crossfit.mapped import is_mapped
from tests.fakes import FakeClock
from tests.made_up_learners import Scripted

DATASET = Dataset.from_arrays(*make_blobs([45, 45, 10], 3, cluster_std=3, random_state=0))
SPLITS = DATASET.splits(3, 0)
RDA, KNN = resolve_pool(["rda", "knn"])


def score(pool, n_jobs=1):
    with CrossFitter(DATASET, SPLITS, executor=Executor(n_jobs)) as fitter:
        scores = fitter.score(resolve_pool(pool))
        fitter.report_skipped()
    return scores


def n_slots(n_jobs):
    return Executor(n_jobs).n_slots()


def test_n_jobs_counts_as_in_scikit_learn():
    cpus = cpu_count()
    assert list(map(n_slots, (None, 2, -1, -2, -cpus - 6))) == [1, 2, cpus, max(cpus - 1, 1), 1]
    with pytest.raises(InputError, match="n_jobs"):
        Executor(0)


def test_no_n_jobs_means_what_joblib_is_set_to_and_one_inside_its_workers():
    with parallel_config("threading", n_jobs=3):
        assert [n_slots(None), n_slots(2)] == [3, 2]
        assert Parallel()(delayed(n_slots)(None) for _ in "ab") == [1, 1]
    with parallel_config(n_jobs=2):
        assert n_slots(None) == 2


@pytest.fixture(scope="module")
def varied():
    threads = Scripted(lambda X, _: max(pool["num_threads"] for pool in threadpool_info()))
    pool = [threads, RandomForestClassifier(3), LogisticRegression(), *resolve_pool("fast"), "svm"]
    return pool, score(pool).scores


@pytest.mark.parametrize("backend", [{}, {"backend": "threading"}], ids=str)
def test_workers_change_nothing_and_use_one_thread_each(backend, varied):
    pool, expected = varied
    with parallel_config(**backend):
        scores = score(pool, n_jobs=2).scores
    np.testing.assert_array_equal(scores, expected)
    assert (scores[0] == 1).all()


def test_the_configured_backend_is_used():
    with parallel_config("threading"):
        assert (score([Scripted(lambda X, _: os.getpid())], n_jobs=2).scores == os.getpid()).all()


def test_a_backend_of_the_users_own_gets_the_jobs():
    submitted = []

    class Counting(ThreadingBackend):
        def submit(self, func, callback=None):
            submitted.append(func)
            return super().submit(func, callback)

    with parallel_config(Counting()):
        assert score([RDA, KNN], n_jobs=2).names == ("rda", "knn")
    assert len(submitted) == 6


@pytest.mark.parametrize("learner", [RDA, KNN], ids=["rda", "knn"])
def test_much_work_gets_a_process_where_built_in_learners_give_the_same(learner):
    here, method = os.getpid(), learner.method

    def elsewhere(rows):
        assert os.getpid() != here
        return method(rows)

    workload = Workload.of(DATASET, 0, SPLITS.pairs)
    workers = Executor(2).open(workload, TimeBudget())
    try:
        workers.expect(1000, 10, math.inf)
        assert workers.finished(120) == []  # which returns once the process is ready
        assert workers.start(Job(replace(learner, method=elsewhere), 0))
        ((_, outcome),) = workers.finished(120)
    finally:
        workers.close()
    np.testing.assert_array_equal(outcome.result, Job(learner, 0).run(workload).result)


def test_a_learner_that_kills_its_worker_is_named():
    killer, other = ("killer", Scripted(lambda X, _: os._exit(1))), LogisticRegression()
    with pytest.warns(EvoensembleWarning, match="'killer': its worker process died"):
        scores = score([killer, other], n_jobs=2)
    np.testing.assert_array_equal(scores.scores, score([other]).scores)


def test_a_worker_starts_in_spite_of_its_surroundings(tmp_path, monkeypatch, capfd):
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text("print('Welcome', flush=True); print(open(0).read())")
    (tmp_path / "signal.py").write_text("raise SystemExit")
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    monkeypatch.chdir(tmp_path)
    X, y = make_blobs(10_000, 3, random_state=0)  # enough to go through a file
    dataset = Dataset.from_arrays(X, y)
    pool = resolve_pool([Scripted(lambda X, _: print("fitting", flush=True) or X.max())])
    socket.setdefaulttimeout(60)
    try:
        with CrossFitter(dataset, dataset.splits(2, 0), TimeBudget(600)) as fitter:
            scores = fitter.score(pool).scores
    finally:
        socket.setdefaulttimeout(None)
    assert scores.max() == np.float32(X.max())
    out, err = capfd.readouterr()
    assert (out, err.count("fitting")) == ("", 2)


def test_fits_that_overlap_leave_the_filters_and_thread_limits_as_they_were():
    entered, released = threading.Semaphore(0), [threading.Event(), threading.Event()]

    def fit(turn):
        def wait(X, weights):
            if not released[turn].is_set():
                entered.release()
                released[turn].wait()

        score([Scripted(wait)])

    threads = [threading.Thread(target=fit, args=[turn], daemon=True) for turn in (0, 1)]
    with threadpool_limits(2, "blas"):
        before = list(warnings.filters), threadpool_info()
        for thread in threads:
            thread.start()
            assert entered.acquire(timeout=120)
        for thread, event in zip(threads, released, strict=True):
            event.set()
            thread.join()
        assert (warnings.filters, threadpool_info()) == before


def test_a_fit_that_is_given_up_ends():
    clock, threads = FakeClock(), []

    def endless(rows):
        threads.append(threading.current_thread())
        while True:
            clock.now += 1

    with CrossFitter(DATASET, SPLITS, TimeBudget(60, clock)) as fitter:
        assert fitter.complete([replace(RDA, method=endless)]) == []
    (thread,) = threads
    thread.join(30)
    assert not thread.is_alive()


def test_an_abandoned_fit_leaves_the_warning_filters_alone():
    budget, released, threads = TimeBudget(), threading.Event(), []

    def stuck(rows):
        threads.append(threading.current_thread())
        warnings.warn("capped", ConvergenceWarning, stacklevel=1)
        with warnings.catch_warnings():  # as libraries do
            budget.interrupt()
            released.wait()

    warnings.simplefilter("error", ConvergenceWarning)
    budget.can_finish_now()
    before = list(warnings.filters)
    try:
        with CrossFitter(DATASET, SPLITS, budget) as fitter:
            fitter.complete([replace(RDA, method=stuck)])
        assert budget.interrupted
        assert warnings.filters == before
        warnings.filterwarnings("ignore", "added afterwards")
        before = list(warnings.filters)
    finally:
        released.set()
    threads[0].join()
    assert warnings.filters == before


@pytest.mark.parametrize("order", "CF")
def test_workers_map_the_table(order, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    values = np.asarray(np.random.default_rng(0).random((10_000, 3)), order=order)
    features = replace(DATASET.features, values=values, source=None)
    workload = Workload.of(replace(DATASET, features=features), 0)
    mapped = MappedWorkload.of(workload)
    loaded = mapped.load().features.values
    assert len(mapped.content) < 5_000
    assert is_mapped(loaded)
    assert loaded.flags.writeable
    np.testing.assert_array_equal(loaded, values)
    assert os.name == "nt" or list(tmp_path.iterdir()) == []  # where it has a name while open
    mapped.close()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    np.testing.assert_array_equal(MappedWorkload.of(workload).load().features.values, values)
