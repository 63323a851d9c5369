import math
import threading
import time
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from joblib import Parallel, delayed, parallel_config
from sklearn.exceptions import ConvergenceWarning

from evoensemble._errors import InputError
from evoensemble.crossfit import _cluster, _run
from evoensemble.crossfit._cores import worker_count
from evoensemble.crossfit._jobs import Fitted, Job, Table
from evoensemble.data._features import Features
from evoensemble.learners._built_in import BuiltIn
from evoensemble.learners._encode import STANDARD
from evoensemble.learners._user import UserLearner

FEATURES = Features(np.arange(8.0)[:, None], np.zeros(1, np.int32), ("x",))
TABLE = Table(FEATURES, np.arange(8) % 2, None, 2, 0, ((np.arange(4), np.arange(4, 8)),))


class TenSecondsAJob:
    """One worker, and the clock that it moves."""

    def __init__(self):
        self.now, self.ends, self.started = 0, {}, []

    def monotonic(self):
        return self.now

    def start(self, job):
        if self.ends:
            return False
        self.ends[job] = self.now + 10
        self.started.append(job.learner.name)
        return True

    def stop(self, job):
        del self.ends[job]

    def finished(self, timeout):
        self.now += 1
        over = [job for job, end in self.ends.items() if end <= self.now]
        return [(job, Fitted(None, "probability", self.ends.pop(job))) for job in over]


@pytest.mark.parametrize(("deadline", "started"), [(20, "ab"), (5, "a")])
def test_one_job_at_most_is_given_up_before_any_has_finished(monkeypatch, deadline, started):
    monkeypatch.setattr(_run, "time", workers := TenSecondsAJob())
    runner = _run.Runner(TABLE, 1, deadline)
    runner._workers = workers
    jobs = [Job(UserLearner(name, None, None), 0) for name in "abcd"]
    assert len(runner.run(jobs, 0.7 * deadline, patience=7, need_one=True)) == 3
    assert workers.started == list(started)


def test_an_abandoned_fit_leaves_the_warning_filters_alone():
    entered, released, threads = threading.Event(), threading.Event(), []

    def method(sample):
        threads.append(threading.current_thread())
        warnings.warn("capped", ConvergenceWarning, stacklevel=1)
        with warnings.catch_warnings():  # as libraries do
            entered.set()
            released.wait()

    warnings.simplefilter("error", ConvergenceWarning)
    runner = _run.Runner(TABLE)
    runner.interrupt = lambda: entered.is_set()
    before = list(warnings.filters)
    runner.run([Job(BuiltIn("stuck", method, STANDARD, "softmax", 0.01), 0)])
    try:
        assert entered.is_set()
        assert warnings.filters == before
        warnings.filterwarnings("ignore", "added afterwards")
        before = list(warnings.filters)
    finally:
        released.set()
    threads[0].join()
    assert warnings.filters == before


def test_no_n_jobs_means_what_joblib_is_set_to_and_one_inside_its_workers():
    with parallel_config("threading", n_jobs=3):
        assert [worker_count(None), worker_count(2)] == [3, 2]
        assert Parallel()(delayed(worker_count)(None) for _ in "ab") == [1, 1]
    with parallel_config(n_jobs=2):
        assert worker_count(None) == 2


@pytest.mark.parametrize(("deadline", "seconds"), [(None, 30), (math.inf, 30), (12, 12), (-1, 5)])
def test_a_deadline_shortens_the_wait_for_workers(monkeypatch, deadline, seconds):
    monkeypatch.setattr(_cluster, "time", SimpleNamespace(monotonic=lambda: 0))
    assert _cluster._seconds_to_wait(deadline) == seconds


@pytest.mark.parametrize("study", [False, True])
def test_a_cluster_that_loses_its_last_worker_is_an_error(monkeypatch, study):
    distributed = pytest.importorskip("distributed")
    share = _cluster.share

    def share_then_lose_the_worker(*arguments):
        share(*arguments)
        cluster.scale(0)
        while client.nthreads():
            time.sleep(0.01)
        monkeypatch.setattr(_cluster, "_WAIT_FOR_A_WORKER_SECONDS", 0.1)

    def work():
        if study:
            return list(_cluster.call_all(client, [int]))
        runner = _run.Runner(TABLE)
        try:
            return runner.run([Job(UserLearner("any", None, None), 0)])
        finally:
            runner.close()

    monkeypatch.setattr(_cluster, "share", share_then_lose_the_worker)
    monkeypatch.setattr(_cluster, "_RECOUNT_SECONDS", 0.05)
    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, processes=False, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        parallel_config("dask", client=client),
    ):
        assert Parallel()([delayed(worker_count)(None)]) == [1]
        with pytest.raises(InputError, match="no workers"):
            work()
