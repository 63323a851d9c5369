import errno
import importlib.util
import inspect
import pickle
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import evoensemble
from evoensemble import (
    EvoensembleWarning,
    GPEnsembleClassifier,
    HeterogeneousBaggingClassifier,
    InputError,
)
from evoensemble._budget import TimeBudget
from evoensemble.crossfit._cache import Cache
from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.crossfit._jobs import ALL_ROWS
from evoensemble.data._dataset import Dataset
from evoensemble.learners._pools import resolve_pool
from evoensemble.training._bagging import fit_bagging
from evoensemble.training._fusion import fit_fusion
from evoensemble.training._options import BaggingOptions, FusionOptions
from tests.fakes import FakeExecutor
from tests.made_up import mixed_table

X, Y = mixed_table()
DATASET = Dataset.from_arrays(X, Y)
SPLITS = DATASET.splits(2, 0)


def fusion(memory, pool=("rda", "knn"), dataset=DATASET, **settings):
    """The model, and the jobs that it took."""
    options = FusionOptions(estimators=pool, memory=memory, cv=2, generations=0, random_state=0)
    options, executor = replace(options, **settings), FakeExecutor()
    return fit_fusion(dataset, options, TimeBudget(), executor=executor).model, executor.started


def bagging(memory, pool, dataset=DATASET, **settings):
    options = BaggingOptions(estimators=pool, memory=memory, n_bags=3, random_state=0)
    options, executor = replace(options, **settings), FakeExecutor()
    return fit_bagging(dataset, options, TimeBudget(), executor=executor), executor.started


def paper_bagging(memory, pool, dataset=DATASET, **settings):
    return bagging(memory, pool, dataset, preset="paper", cv=2, **settings)


def folds_fitted(memory, learner, dataset=DATASET, splits=SPLITS, seed=0):
    executor, learners = FakeExecutor(), resolve_pool([("learner", learner)])
    with CrossFitter(dataset, splits, None, executor, Cache.of(memory), seed=seed) as fitter:
        fitter.score(learners)
        fitter.refit(learners)
    return executor.folds_of("learner")


def entries(folder):
    return sorted(folder.rglob("*.fit"))


def assert_same(first, second):
    np.testing.assert_array_equal(first.predict(X).values, second.predict(X).values)
    assert first.summary.estimate == second.summary.estimate


@pytest.fixture(scope="module")
def uncached():
    return fusion(None)[0]


@pytest.mark.parametrize("fit", [fusion, bagging, paper_bagging])
@pytest.mark.parametrize("pool", [["rda"], [DecisionTreeClassifier(max_depth=2)]], ids=str)
def test_a_second_run_fits_nothing_and_reads_no_pickle(fit, pool, tmp_path, monkeypatch):
    expected = fit(None, pool)[0]
    fit(tmp_path, pool)
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.setattr(pickle, name, None)
    model, jobs = fit(joblib.Memory(tmp_path), pool, Dataset.from_arrays(X.copy(), Y))
    assert_same(model, expected)
    assert jobs == []


@pytest.mark.parametrize("fit", [fusion, bagging, paper_bagging])
def test_one_more_learner_scores_no_other_again(fit, tmp_path):
    pool = ["rda", "knn"] if fit is fusion else ["NaiveBayes", "OneR"]
    fit(tmp_path, pool)
    jobs = fit(tmp_path, ["logit", *pool], n_jobs=2)[1]
    assert {name for name, fold in jobs if fold != ALL_ROWS} == {"logit"}


def test_a_new_metric_fits_nothing(tmp_path):
    assert len(fusion(tmp_path, ["rda"])[1]) == 3
    assert fusion(tmp_path, ["rda"], metric="macro_f1")[1] == []


def test_the_estimators_fill_the_same_cache_with_any_workers(tmp_path):
    settings = {"memory": tmp_path, "random_state": 0, "n_jobs": 2}
    GPEnsembleClassifier(["rda"], cv=2, generations=0, **settings).fit(X, Y)
    HeterogeneousBaggingClassifier(["OneR"], n_bags=3, **settings).fit(X, Y)
    assert fusion(tmp_path, ["rda"])[1] == bagging(tmp_path, ["OneR"])[1] == []


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filled")
    assert folds_fitted(folder, GaussianNB()) == [0, 1, ALL_ROWS]
    assert folds_fitted(folder, GaussianNB()) == []
    return folder


@pytest.mark.parametrize("change", ["cell", "label", "weights", "cv", "seed", "setting"])
def test_whatever_a_fit_depends_on_is_in_its_key(change, filled):
    data, fit = [X.copy(), Y.copy()], {"learner": GaussianNB()}
    match change:
        case "cell":
            data[0].loc[149, "width"] += 1e-9
        case "label":
            data[1][0] = "low" if Y[0] != "low" else "top"
        case "weights":
            data.append(1 + np.arange(150) % 2)
        case "cv":
            fit["splits"] = DATASET.splits(2, seed=1)
        case "seed":
            fit["seed"] = 1
        case "setting":
            fit["learner"] = GaussianNB(var_smoothing=1e-8)
    assert {0, 1} <= set(folds_fitted(filled, dataset=Dataset.from_arrays(*data), **fit))


class Own(GaussianNB):
    def _share(self):
        return 0.5


def test_editing_ones_own_class_changes_the_key(tmp_path, monkeypatch):
    assert [len(folds_fitted(tmp_path, Own())) for _ in range(2)] == [3, 0]
    monkeypatch.setattr(Own, "_share", lambda self: 0.25)
    assert len(folds_fitted(tmp_path, Own())) == 3


def test_an_entry_is_found_only_by_the_code_that_wrote_it(tmp_path):
    package = Path(evoensemble.__file__).parent

    def cache_of(install):
        """As a new process would open it, with the package installed there."""
        source = install / Path(inspect.getfile(Cache)).relative_to(package)
        spec = importlib.util.spec_from_file_location("installed", source)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module.Cache(tmp_path / "cache")

    no_bytecode = shutil.ignore_patterns("__pycache__")
    first = shutil.copytree(package, tmp_path / "first" / package.name, ignore=no_bytecode)
    second = shutil.copytree(first, tmp_path / "second" / package.name)
    assert cache_of(first).write(("key",), "value")
    assert cache_of(second).read(("key",)) == "value"
    with min((second / "learners").glob("_[a-z]*.py")).open("a") as source:
        source.write("EDITED = True\n")
    assert cache_of(second).read(("key",)) is None


def flip_a_bit_of_an_array(path):
    with zipfile.ZipFile(path) as archive:
        member = max((archive.read(name) for name in archive.namelist()[1:]), key=len)
    path.write_bytes(path.read_bytes().replace(member, member[:-1] + bytes([member[-1] ^ 1])))


def test_damaged_entries_are_fitted_again_and_mended(tmp_path, uncached):
    fusion(tmp_path)
    flipped, cut, empty, swapped, other = entries(tmp_path)[:5]
    flip_a_bit_of_an_array(flipped)
    cut.write_bytes(cut.read_bytes()[:-9])
    empty.write_bytes(b"")
    swapped.write_bytes(other.read_bytes())
    for n_jobs_run in (4, 0):
        model, jobs = fusion(tmp_path)
        assert_same(model, uncached)
        assert len(jobs) == n_jobs_run


def test_two_runs_share_a_folder(tmp_path, uncached):
    with ThreadPoolExecutor(2) as threads:
        models = list(threads.map(lambda _: fusion(tmp_path)[0], range(2)))
    later, jobs = fusion(tmp_path)
    for model in (*models, later):
        assert_same(model, uncached)
    assert (jobs, list(tmp_path.rglob("*.draft"))) == ([], [])


@pytest.mark.parametrize("fault", ["full", "no folder"])
def test_a_cache_that_cannot_be_written_loses_nothing(fault, tmp_path, monkeypatch, uncached):
    def fill(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "file").touch()
    monkeypatch.setattr(zipfile.ZipFile, "writestr", fill)
    with pytest.warns(EvoensembleWarning, match="cannot be written") as notices:
        model, _ = fusion(tmp_path if fault == "full" else tmp_path / "file" / "cache")
    assert_same(model, uncached)
    assert (len(notices), list(tmp_path.rglob("*.draft"))) == (1, [])


def test_a_learner_with_a_lambda_is_not_cached(tmp_path):
    odd = make_pipeline(FunctionTransformer(lambda X: X[["width"]]), GaussianNB())
    with pytest.warns(EvoensembleWarning, match="'odd' is not cached"):
        assert fusion(tmp_path, [("odd", odd)])[0].formula.learners == ("odd",)
    assert entries(tmp_path) == []


@pytest.mark.parametrize("memory", [3, "", __file__])
def test_memory_must_be_a_folder(memory):
    with pytest.raises(InputError, match="folder"):
        GPEnsembleClassifier(["rda"], memory=memory).fit(X, Y)
