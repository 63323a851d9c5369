"""A real Dask cluster, on this machine."""

import math
import os
import signal
import socket
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from joblib import Parallel, delayed, parallel_config
from sklearn.dummy import DummyClassifier

from evoensemble import (
    GPEnsembleClassifier,
    GPEnsembleRegressor,
    HeterogeneousBaggingClassifier,
    InputError,
    compare,
    load,
)
from evoensemble._budget import TimeBudget
from evoensemble.cli._main import main
from evoensemble.crossfit._cluster import Cluster
from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.crossfit._executor import Executor
from evoensemble.crossfit._jobs import ALL_ROWS, Job, Workload
from evoensemble.data._dataset import Dataset
from evoensemble.data._given_scores import GivenScores
from evoensemble.learners._pools import resolve_pool
from evoensemble.metrics._metric import LOG_LOSS
from evoensemble.search._estimate import nested_estimate
from evoensemble.search._holdout import outer_splits
from evoensemble.search.fusion._cost_limit import CostLimit
from evoensemble.search.fusion._search import fusion_search
from evoensemble.search.fusion._settings import Settings
from tests.fakes import FakeClock
from tests.made_up import mixed_table, noisy_scores, prices

distributed = pytest.importorskip("distributed")
X, Y = mixed_table()
DATASET = Dataset.from_arrays(X, Y)
ON_THIS_MACHINE = {
    "host": "127.0.0.1",
    "protocol": "tcp",
    "dashboard_address": None,
    "threads_per_worker": 1,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(n_workers=2, **ON_THIS_MACHINE) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def data(tmp_path):
    X.assign(grade=Y).to_csv(tmp_path / "data.csv", index=False)
    return str(tmp_path / "data.csv")


def tasks_run(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


@contextmanager
def running(client, n_tasks, ahead=0):
    """The workers must run so many tasks in the block, which leaves none for this process."""
    before = sum(tasks_run(client).values())
    yield
    assert n_tasks <= sum(tasks_run(client).values()) - before <= n_tasks + ahead


class Counted:
    """Each arrival of a copy leaves a folder."""

    def __init__(self, folder):
        self.folder = str(folder)

    def __deepcopy__(self, memo):
        return self

    def __reduce__(self):
        return tempfile.mkdtemp, ("", "", self.folder)


def scored(source=None, **options):
    """Ten fits to folds, and two to all the rows."""
    features, learners = replace(DATASET.features, source=source), resolve_pool(["rda", "knn"])
    dataset = replace(DATASET, features=features)
    with CrossFitter(dataset, DATASET.splits(5, 0), **options) as fitter:
        fitter.score(learners, [0])
        return fitter.score(learners).scores, fitter.refit(learners)["rda"].scores(features)


def tables_held(client):
    held = client.run(lambda dask_worker: [n for n in dask_worker.plugins if "evoensemble" in n])
    return sum(map(len, held.values()))


def assert_tables_get_freed(client):
    for _ in range(600):
        if not tables_held(client):
            break
        time.sleep(0.05)
    assert tables_held(client) == 0


def test_each_worker_gets_the_table_once_and_then_frees_it(client, tmp_path):
    expected = scored()
    with parallel_config("dask", client=client), running(client, 12):
        np.testing.assert_equal(scored(Counted(tmp_path)), expected)
    assert (len(list(tmp_path.iterdir())), tables_held(client)) == (2, 0)


def test_the_table_of_a_client_that_left_is_freed(client):
    with (
        distributed.Client(client.scheduler.address, set_as_default=False) as other,
        parallel_config("dask", client=other),
    ):
        Executor().open(Workload.of(DATASET, 0), TimeBudget())
        assert tables_held(client) == 2
    assert_tables_get_freed(client)


def test_a_job_that_is_stopped_frees_its_worker(client):
    def endless(rows):
        for _ in range(9000):
            time.sleep(0.01)

    (rda,) = resolve_pool(["rda"])
    with parallel_config("dask", client=client):
        workers = Executor().open(Workload.of(DATASET, 0), TimeBudget())
    for job in (jobs := [Job(replace(rda, method=endless), ALL_ROWS) for _ in "ab"]):
        assert workers.start(job)
    for _ in range(600):
        if all(client.run(lambda dask_worker: len(dask_worker.active_keys)).values()):
            break
        time.sleep(0.05)
    for job in jobs:
        workers.stop(job)
    assert workers.start(Job(rda, ALL_ROWS))
    ended = next(filter(None, (workers.finished(20) for _ in range(3))))
    workers.close()
    assert [outcome.kind for _, outcome in ended] == ["probability"]


def test_the_estimates_folds_are_the_same_on_a_cluster(client):
    def in_turn(calls, budget):
        return iter(client.gather([client.submit(call, TimeBudget()) for call in calls]))

    scores = GivenScores.from_arrays(*noisy_scores()).scores
    search = fusion_search(Settings(generations=2))
    search = search.for_estimate(scores := search.checked(scores), [CostLimit(1)], False)
    setting = search, scores, outer_splits(scores)[:1], LOG_LOSS, TimeBudget(), 0
    here, there = nested_estimate(*setting), nested_estimate(*setting, in_turn=in_turn)
    np.testing.assert_array_equal(there.own.probabilities, here.own.probabilities)
    assert list(there.alternatives) == [CostLimit(1)]


def test_bagging_is_the_same_on_a_cluster(client):
    pool = ["NaiveBayes", "OneR"]
    model = HeterogeneousBaggingClassifier(pool, n_bags=3, cv=2, random_state=0)
    expected = model.fit(X, Y).predict_proba(X)
    n_refits = len(set(model.members_))
    with parallel_config("dask", client=client), running(client, 2 * len(pool) + n_refits):
        np.testing.assert_array_equal(model.fit(X, Y).predict_proba(X), expected)


def test_fit_with_a_scheduler(client, data, tmp_path):
    expected = GPEnsembleClassifier(preset="fast", cv=2, random_state=0).fit(X, Y)
    flags = ["--preset", "fast", "--folds", "2", "-o", str(tmp_path / "m.evo")]
    n_learners = len(expected.oof_scores_)
    with running(client, 2 * n_learners + len(expected.formula_.learners), 3 * n_learners + 6):
        assert main(["fit", data, *flags, "--scheduler", client.scheduler.address]) == 0
    assert str(load(tmp_path / "m.evo").formula_) == str(expected.formula_)


def test_a_study_is_the_same_on_a_cluster(client, data, tmp_path):
    def results(folder, *more):
        flags = ["--methods", "average,best-single", "--pool", "fast", "--runs", "2", "--jobs", "1"]
        assert main(["compare", data, *flags, "-o", str(tmp_path / folder), *more]) == 0
        return pd.read_csv(tmp_path / folder / "results.csv")[["run", "method", "log_loss"]]

    with running(client, 2):
        there = results("there", "--scheduler", client.scheduler.address)
    pd.testing.assert_frame_equal(there, results("here"))


def test_a_study_is_sent_to_each_worker_once(client, tmp_path):
    methods = [("counted", DummyClassifier(constant=Counted(tmp_path))), ("b", DummyClassifier())]
    with parallel_config("dask", client=client), running(client, 3):
        compare(X, Y, methods=methods, n_runs=3)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.skipif(os.name != "posix", reason="needs SIGSTOP")
@pytest.mark.parametrize("study", [False, True], ids=["fit", "study"])
def test_a_frozen_worker_is_passed_over(client, study):
    methods = [("a", DummyClassifier()), ("b", DummyClassifier())]
    (frozen, pid), (sound, _) = client.run(os.getpid).items()
    before = tasks_run(client)
    os.kill(pid, signal.SIGSTOP)
    try:
        with parallel_config("dask", client=client):
            compare(X, Y, methods=methods, n_runs=12) if study else scored()
    finally:
        os.kill(pid, signal.SIGCONT)
    assert tasks_run(client) == {frozen: before[frozen], sound: before[sound] + 12}
    assert_tables_get_freed(client)


def test_an_adaptive_cluster_starts_a_worker():
    with (
        distributed.LocalCluster(n_workers=0, processes=False, **ON_THIS_MACHINE) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        expected = scored()
        cluster.adapt(minimum=0, maximum=1, interval="50ms")
        with parallel_config("dask", client=client):
            np.testing.assert_equal(scored(), expected)


def test_a_package_that_the_workers_lack_is_named(client):
    class Absent:
        def __reduce__(self):
            return __import__, ("absent_package",)

    workload = Workload.of(replace(DATASET, features=replace(DATASET.features, source=Absent())), 0)
    with (
        parallel_config("dask", client=client),
        pytest.raises(InputError, match=r"same packages.*absent_package"),
    ):
        Executor().open(workload, TimeBudget())
    assert not client.cluster.scheduler.worker_plugins.keys() - {"shuffle"}


def test_a_worker_killed_midway_changes_nothing(client):
    (_, victim), (survivor, _) = client.run(os.getpid).items()
    expected, victims, before = scored(), [victim], tasks_run(client)[survivor]

    def progress(stage, done, total):
        if done == 5 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    with parallel_config("dask", client=client):
        np.testing.assert_equal(scored(progress=progress), expected)
    assert victims == []
    assert tasks_run(client)[survivor] > before


@pytest.mark.parametrize("fault", ["closed port", "no address", "no dask"])
def test_no_cluster_is_one_clear_error(fault, data, capsys, monkeypatch):
    monkeypatch.setattr("evoensemble.crossfit._cluster._CONNECT_SECONDS", 0.3)
    if fault == "no dask":
        monkeypatch.setitem(sys.modules, "distributed", None)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and never listening
        address = "" if fault == "no address" else f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert main(["fit", data, "--scheduler", address]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    wanted = {"closed port": "no Dask scheduler answers", "no address": "HOST", "no dask": "[dask]"}
    assert wanted[fault] in line


@pytest.mark.parametrize(("limit", "seconds"), [(None, 30), (math.inf, 30), (22, 12), (9, 5)])
def test_a_limit_shortens_the_wait_for_workers(limit, seconds):
    def wait_for_workers(count, timeout):
        waits.append(timeout)
        raise TimeoutError

    budget, waits = TimeBudget(limit, clock := FakeClock()), []
    client = SimpleNamespace(wait_for_workers=wait_for_workers, nthreads=lambda: {"closing": 1})
    clock.now = 10
    with pytest.raises(InputError, match="no workers"):
        Cluster(client, Workload.of(DATASET, 0), budget)
    assert waits == [seconds]


@pytest.fixture
def doomed():
    """Sets joblib to a cluster whose only worker leaves when the first task is submitted."""

    class Client(distributed.Client):
        def submit(self, *arguments, **options):
            self.retire_workers(list(self.nthreads()), close_workers=True)
            return super().submit(*arguments, **options)

    with (
        distributed.LocalCluster(n_workers=1, processes=False, **ON_THIS_MACHINE) as cluster,
        distributed.Client(cluster, set_as_default=False) as sound,
        Client(cluster, set_as_default=False) as client,
    ):
        with parallel_config("dask", client=sound):
            assert Parallel()([delayed(lambda: Executor().n_slots())()]) == [1]
        with parallel_config("dask", client=client):
            yield


def test_a_fit_that_loses_the_last_worker_is_an_error(doomed):
    with pytest.raises(InputError, match="no workers"):
        scored(budget=TimeBudget(clock=FakeClock(tick=1)))


def test_a_study_that_loses_the_last_worker_is_an_error(doomed, monkeypatch):
    # A study takes no budget, so it waits on the real clock.
    monkeypatch.setattr("evoensemble.crossfit._cluster._WAIT_FOR_A_WORKER_SECONDS", 0.1)
    monkeypatch.setattr("evoensemble.crossfit._cluster._RECOUNT_SECONDS", 0.05)
    with pytest.raises(InputError, match="no workers"):
        compare(X, Y, methods=["average", "best-single"], pool="fast", n_runs=1)


def test_a_regressor_is_the_same_on_a_cluster(client):
    rows, y = prices()
    model = GPEnsembleRegressor(["linear", "gam_log"], features="none", cv=3, random_state=0)
    alone, before = model.fit(rows, y).predict_interval(rows), sum(tasks_run(client).values())
    with parallel_config("dask", client=client):
        model.set_params(n_jobs=-1).fit(rows, y)
    assert sum(tasks_run(client).values()) - before >= 6
    np.testing.assert_array_equal(model.predict_interval(rows), alone)
