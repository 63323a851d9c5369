import os
import signal
import socket
import sys
import tempfile
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config

from evoensemble import GPEnsembleClassifier, HeterogeneousBaggingClassifier, load
from evoensemble.cli._main import main
from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.crossfit._jobs import Table
from evoensemble.data._features import Features
from evoensemble.data._splits import make_splits
from evoensemble.learners._pools import resolve_pool
from evoensemble.studies import _runner
from tests.made_up import mixed_table

distributed = pytest.importorskip("distributed")
X, Y = mixed_table()


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def data(tmp_path):
    X.assign(grade=Y).to_csv(tmp_path / "data.csv", index=False)
    return str(tmp_path / "data.csv")


@pytest.fixture
def not_here(monkeypatch):
    """Called, it makes any fit in this process fail."""
    return lambda: monkeypatch.setattr(Table, "features_for", None)


class Counted:
    """Each arrival of a copy leaves a folder."""

    def __init__(self, folder):
        self.folder = str(folder)

    def __reduce__(self):
        return tempfile.mkdtemp, ("", "", self.folder)


def scored(source=None, **options):
    values = X[["width", "noise"]].to_numpy()
    features = Features(values, np.zeros(2, np.int32), (), source)
    y, learners = pd.factorize(Y)[0], resolve_pool(["rda", "knn"])
    options |= {"weights": None, "groups": None, "seed": 0, "n_jobs": None}
    with CrossFitter(features, y, "abc", splits=make_splits(5, y, y, None, 0), **options) as fitter:
        fitter.score(learners, [0])
        scores = fitter.score_set(fitter.score(learners)).scores
        return scores, fitter.refit(learners)["rda"].scores(features)


def tables_held(client):
    held = client.run(lambda dask_worker: [n for n in dask_worker.plugins if "evoensemble" in n])
    return sum(map(len, held.values()))


def test_each_worker_gets_the_table_once_and_then_frees_it(client, tmp_path, not_here):
    expected = scored()
    not_here()
    with parallel_config("dask", client=client):
        np.testing.assert_equal(scored(Counted(tmp_path)), expected)
    assert (len(list(tmp_path.iterdir())), tables_held(client)) == (2, 0)


def test_the_table_of_a_client_that_left_is_freed(client):
    from evoensemble.crossfit._dask import Shared

    with distributed.Client(client.scheduler.address, set_as_default=False) as other:
        Shared("table").register(other)
        assert tables_held(client) == 2
    for _ in range(600):
        if not tables_held(client):
            break
        time.sleep(0.05)
    assert tables_held(client) == 0


def test_bagging_is_the_same_on_a_cluster(client, not_here):
    model = HeterogeneousBaggingClassifier(["NaiveBayes", "OneR"], n_bags=3, cv=2, random_state=0)
    expected = model.fit(X, Y).predict_proba(X)
    not_here()
    with parallel_config("dask", client=client):
        np.testing.assert_array_equal(model.fit(X, Y).predict_proba(X), expected)


def test_fit_with_a_scheduler(client, data, tmp_path, not_here):
    expected = GPEnsembleClassifier(preset="fast", cv=2, random_state=0).fit(X, Y)
    not_here()
    flags = ["--preset", "fast", "--folds", "2", "-o", str(tmp_path / "m.evo")]
    assert main(["fit", data, *flags, "--scheduler", client.scheduler.address]) == 0
    assert str(load(tmp_path / "m.evo").formula_) == str(expected.formula_)


def test_a_study_is_the_same_and_sends_its_table_once(
    client, data, tmp_path, monkeypatch, not_here
):
    def results(folder, *more):
        flags = ["--methods", "average,best-single", "--pool", "fast", "--runs", "3", "--jobs", "1"]
        assert main(["compare", data, *flags, "-o", str(tmp_path / folder), *more]) == 0
        return pd.read_csv(tmp_path / folder / "results.csv")[["run", "method", "log_loss"]]

    expected, trial = results("here"), _runner.run_methods
    (arrivals := tmp_path / "arrivals").mkdir()

    def counting(ledger, methods, n_runs, protocol, place):
        protocol = replace(protocol, own_estimators={"counted": Counted(arrivals)})
        return trial(ledger, methods, n_runs, protocol, place)

    monkeypatch.setattr("evoensemble.studies._compare.run_methods", counting)
    not_here()
    pd.testing.assert_frame_equal(
        results("there", "--scheduler", client.scheduler.address), expected
    )
    assert len(list(arrivals.iterdir())) == 2


def test_a_worker_killed_midway_changes_nothing(client, not_here):
    expected, victims = scored(), list(client.run(os.getpid).values())[:1]

    def progress(stage, done, total):
        if done == 5 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    not_here()
    with parallel_config("dask", client=client):
        np.testing.assert_equal(scored(progress=progress), expected)
    assert victims == []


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
