import errno
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from evoensemble import (
    EvoensembleWarning,
    GPEnsembleClassifier,
    HeterogeneousBaggingClassifier,
    InputError,
)
from evoensemble.crossfit import _cache
from evoensemble.crossfit._jobs import ALL_ROWS, Job
from tests.made_up import mixed_table

X, Y = mixed_table()


def fusion(memory, pool=("rda", "knn"), **settings):
    settings = {"cv": 2, "generations": 0, "random_state": 0} | settings
    return GPEnsembleClassifier(list(pool), memory=memory, **settings)


def bagging(memory, pool=("NaiveBayes", "OneR"), **settings):
    return HeterogeneousBaggingClassifier(
        list(pool), n_bags=3, memory=memory, random_state=0, **settings
    )


def paper_bagging(memory, pool=("NaiveBayes", "OneR")):
    return bagging(memory, pool, preset="paper", cv=2)


def entries(folder):
    return sorted(folder.rglob("*.fit"))


def assert_same(first, second):
    np.testing.assert_array_equal(first.predict_proba(X), second.predict_proba(X))
    assert first.estimate_ == second.estimate_


@pytest.fixture
def ran(monkeypatch):
    run, keys = Job.run, []
    monkeypatch.setattr(Job, "run", lambda job, table: keys.append(job.key) or run(job, table))
    return keys


@pytest.mark.parametrize("make", [fusion, bagging, paper_bagging])
@pytest.mark.parametrize("pool", [["rda"], [DecisionTreeClassifier(max_depth=2)]], ids=str)
def test_a_second_run_fits_nothing_and_reads_no_pickle(make, pool, tmp_path, ran, monkeypatch):
    expected = make(None, pool).fit(X, Y)
    make(tmp_path, pool).fit(X, Y)
    ran.clear()
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.setattr(pickle, name, None)
    assert_same(make(joblib.Memory(tmp_path), pool).fit(X.copy(), Y), expected)
    assert ran == []


@pytest.mark.parametrize("make", [fusion, bagging, paper_bagging])
def test_one_more_learner_scores_no_other_again(make, tmp_path, ran):
    model = make(tmp_path).fit(X, Y)
    ran.clear()
    model.set_params(estimators=["logit", *model.estimators], n_jobs=2).fit(X, Y)
    assert {name for name, fold in ran if fold != ALL_ROWS} == {"logit"}


def test_a_new_metric_fits_nothing(tmp_path, ran):
    fusion(tmp_path, ["rda"]).fit(X, Y)
    fusion(tmp_path, ["rda"], metric="macro_f1").fit(X, Y)
    assert len(ran) == 3


@pytest.mark.parametrize("change", ["cell", "label", "weights", "cv", "seed", "setting", "version"])
def test_whatever_a_fit_depends_on_is_in_its_key(change, tmp_path, ran, monkeypatch):
    fusion(tmp_path, [GaussianNB()]).fit(X, Y)
    ran.clear()
    model, data = fusion(tmp_path, [GaussianNB()]), [X.copy(), Y.copy()]
    match change:
        case "cell":
            data[0].loc[149, "width"] += 1e-9
        case "label":
            data[1][0] = "low" if Y[0] != "low" else "top"
        case "weights":
            data.append(1 + np.arange(150) % 2)
        case "cv":
            model.cv = [(np.arange(75), np.arange(75, 150)), (np.arange(75, 150), np.arange(75))]
        case "seed":
            model.random_state = 1
        case "setting":
            model.estimators = [GaussianNB(var_smoothing=1e-8)]
        case "version":
            monkeypatch.setattr(_cache, "_software", lambda: "newer")
    model.fit(*data)
    assert {0, 1} <= {fold for _, fold in ran}


class Own(GaussianNB):
    def _share(self):
        return 0.5


def test_editing_ones_own_class_changes_the_key(tmp_path, ran, monkeypatch):
    for _ in range(2):
        fusion(tmp_path, [Own()]).fit(X, Y)
    assert len(ran) == 3
    monkeypatch.setattr(Own, "_share", lambda self: 0.25)
    fusion(tmp_path, [Own()]).fit(X, Y)
    assert len(ran) == 6


def test_damaged_entries_are_fitted_again_and_mended(tmp_path, ran):
    expected = fusion(tmp_path).fit(X, Y)
    flipped, cut, empty, swapped, other = entries(tmp_path)[:5]
    flipped.write_bytes((content := flipped.read_bytes())[:-1] + bytes([content[-1] ^ 1]))
    cut.write_bytes(cut.read_bytes()[:-9])
    empty.write_bytes(b"")
    swapped.write_bytes(other.read_bytes())
    ran.clear()
    for _ in range(2):
        assert_same(fusion(tmp_path).fit(X, Y), expected)
    assert len(ran) == 4


def test_two_runs_share_a_folder(tmp_path, ran):
    with ThreadPoolExecutor(2) as threads:
        models = list(threads.map(lambda _: fusion(tmp_path).fit(X, Y), range(2)))
    ran.clear()
    assert_same(*models)
    assert_same(models[0], fusion(tmp_path).fit(X, Y))
    assert (ran, list(tmp_path.rglob("*.draft"))) == ([], [])


@pytest.mark.parametrize("fault", ["full", "no folder"])
def test_a_cache_that_cannot_be_written_loses_nothing(fault, tmp_path, monkeypatch):
    def fill(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "file").touch()
    monkeypatch.setattr(Path, "write_bytes", fill)
    with pytest.warns(EvoensembleWarning, match="cannot be written") as notices:
        fitted = fusion(tmp_path if fault == "full" else tmp_path / "file" / "cache").fit(X, Y)
    assert_same(fitted, fusion(None).fit(X, Y))
    assert (len(notices), list(tmp_path.rglob("*.draft"))) == (1, [])


def test_a_learner_with_a_lambda_is_not_cached(tmp_path):
    odd = make_pipeline(FunctionTransformer(lambda X: X[["width"]]), GaussianNB())
    with pytest.warns(EvoensembleWarning, match="'odd' is not cached"):
        assert fusion(tmp_path, [("odd", odd)]).fit(X, Y).formula_.learners == ("odd",)
    assert entries(tmp_path) == []


@pytest.mark.parametrize("memory", [3, "", __file__])
def test_memory_must_be_a_folder(memory):
    with pytest.raises(InputError, match="folder"):
        fusion(memory).fit(X, Y)
