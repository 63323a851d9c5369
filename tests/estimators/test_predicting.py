import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from evoensemble import GPEnsembleClassifier, InputError, save
from evoensemble.model import _model
from evoensemble.model._model import Member
from tests.made_up import altered, mixed_table

X, Y = mixed_table()


def fit(pool):
    settings = {"cv": 2, "generations": 1, "population_size": 8, "random_state": 0}
    return GPEnsembleClassifier(pool, preset="paper-average", **settings).fit(X, Y)


@pytest.fixture(scope="module")
def model():
    return fit(["logit", "svm", "knn", "rf", "lgbm"])


def test_single_rows_chunks_and_threads_give_the_batchs_result(model, monkeypatch):
    batch = model.predict_proba(X)
    rows = [X.iloc[[row], :: (-1) ** row] for row in range(len(X))]
    with ThreadPoolExecutor(4) as threads:
        singly = np.vstack(list(threads.map(model.predict_proba, rows)))
    np.testing.assert_allclose(singly, batch, atol=1e-7)
    monkeypatch.setattr(_model, "_FORMULA_CELLS", 100)
    np.testing.assert_allclose(model.predict_proba(X), batch, atol=1e-7)


def test_what_predicting_derives_stays_out_of_pickles_and_files(model, tmp_path):
    fresh = pickle.loads(pickle.dumps(model))
    pickled = pickle.dumps(fresh)
    save(fresh, tmp_path / "before.evo")
    fresh.predict(X[:1]), fresh.predict(X)
    save(fresh, tmp_path / "after.evo")
    assert pickle.dumps(fresh) == pickled
    assert (tmp_path / "after.evo").read_bytes() == (tmp_path / "before.evo").read_bytes()


def test_a_refit_leaves_nothing_stale():
    model, other = fit(["logit"]), X.iloc[:, ::-1].drop(columns="width")
    model.predict_proba(X[:1])
    model.set_params(estimators=["knn"]).fit(other, Y == "mid")
    fresh = GPEnsembleClassifier(**model.get_params(deep=False)).fit(other, Y == "mid")
    np.testing.assert_array_equal(model.predict_proba(X[:1]), fresh.predict_proba(other[:1]))


def test_a_learner_that_gives_nan_is_named():
    class Broken:
        def scores(self, features):
            return np.where(np.arange(len(features))[:, None] == 4, np.nan, np.ones(3))

    model = altered(fit(["logit"]), members=(Member("logit", Broken()),))
    with pytest.raises(InputError, match=r"'logit' cannot score.*row index 4"):
        model.predict(X)
