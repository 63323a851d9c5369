import pickle
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    LeaveOneGroupOut,
    RepeatedKFold,
    TimeSeriesSplit,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from evoensemble import EvoensembleWarning, FormulaFusion, GPEnsembleClassifier, InputError
from evoensemble.model._holders import model_of
from tests.made_up import mixed_table, tiny_pool

pytestmark = pytest.mark.filterwarnings("ignore::evoensemble.EvoensembleWarning")


def model(estimators=None, **settings):
    return GPEnsembleClassifier(estimators or tiny_pool(), **{"random_state": 0, **settings})


def blobs(counts, seed=0):
    y = np.repeat(np.arange(len(counts)), counts)
    rng = np.random.default_rng(seed)
    return rng.normal(size=(len(counts), 4))[y] * 2 + rng.normal(size=(len(y), 4)), y


def expected_failures(estimator):
    reason = "repeated rows fall into different folds, which a weighted row cannot"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(
    [model(tiny_pool()[:1], cv=2, generations=1), FormulaFusion(generations=1)],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("preset", ["default", "fast", "paper"])
def test_each_preset_fits_a_mixed_table_and_keeps_only_what_it_uses(preset):
    X, y = mixed_table()
    fitted = GPEnsembleClassifier(preset=preset, cv=3, generations=6, random_state=0).fit(X, y)
    assert fitted.score(*mixed_table(500, seed=1)) > 0.62
    assert set(model_of(fitted).predictors) == set(fitted.formula_.learners)
    assert fitted.skipped_ == {}
    assert fitted.oof_scores_[fitted.formula_.learners[0]].shape == (150, 3)
    with ThreadPoolExecutor(8) as threads:
        for result in threads.map(fitted.predict_proba, [X] * 16):
            np.testing.assert_array_equal(result, fitted.predict_proba(X))


def test_workers_do_not_change_the_model():
    X, y = mixed_table()
    one, two = (GPEnsembleClassifier(preset="fast", n_jobs=n, random_state=0) for n in (1, 2))
    np.testing.assert_array_equal(one.fit(X, y).predict_proba(X), two.fit(X, y).predict_proba(X))


@pytest.mark.parametrize("labels", [[3, 11], ["01", "1"], [False, True], ["NA", "None"]])
def test_labels_come_back_with_their_type(labels):
    X, y = blobs([30, 30])
    given = np.array(labels)[y]
    predicted = model().fit(X, given).predict(X)
    assert predicted.dtype == given.dtype
    assert np.mean(predicted == given) > 0.8


def test_a_class_of_one_row_fits_with_one_warning():
    X, y = blobs([30, 30, 1])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fitted = model().fit(X, np.array(["a", "b", "lone"])[y])
    assert sum("lone" in str(each.message) for each in caught) == 1
    assert np.isfinite(fitted.estimate_["log_loss"])
    assert fitted.predict_proba(X).shape == (61, 3)


def test_one_in_a_thousand_and_a_hundred_classes():
    X, y = blobs([20_000, 20])
    assert model(metric="balanced_accuracy").fit(X, y).predict(X[-20:]).mean() >= 0.8
    X, y = blobs([8] * 100)
    assert model(tiny_pool()[1:], preset="fast").fit(X, y).score(X, y) > 0.2


@pytest.mark.parametrize(
    ("y", "message"), [(np.ones(40), "only one class"), (np.linspace(0, 1, 40), "continuous")]
)
def test_hopeless_targets_are_refused(y, message):
    with pytest.raises(InputError, match=message):
        model().fit(blobs([40])[0], y)


class Recorder(ClassifierMixin, BaseEstimator):
    calls = []  # noqa: RUF012 - shared by the clones

    def fit(self, X, y, sample_weight=None):
        self.calls.append((np.asarray(X)[:, -1], sample_weight))
        self.inner_ = GaussianNB().fit(np.asarray(X)[:, :-1], y)
        self.classes_ = self.inner_.classes_
        return self

    def predict_proba(self, X):
        return self.inner_.predict_proba(np.asarray(X)[:, :-1])


def test_weights_reach_fold_fits_final_fit_and_fitness():
    X, y = blobs([40, 40])
    weights, seen = np.random.default_rng(0).uniform(1, 2, 80), []

    def metric(y, probabilities, sample_weight):
        seen.append(set(sample_weight))
        return -log_loss(y, probabilities, sample_weight=sample_weight, labels=[0, 1])

    Recorder.calls.clear()
    fitted = model([("spy", Recorder())], class_weight={1: 3}, metric=metric, generations=0)
    fitted.fit(np.column_stack([X, weights * (1 + 2 * y)]), y, sample_weight=weights)
    assert [len(given) for _, given in Recorder.calls] == [64] * 5 + [80]
    for expected, given in Recorder.calls:
        np.testing.assert_allclose(given, expected)
    assert set.union(*seen) == set(weights * (1 + 2 * y))


def test_costs_reach_the_learners_and_leave_probabilities_calibrated():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    y = (X[:, 0] + rng.logistic(size=3000) > 0).astype(int)
    Recorder.calls.clear()
    costs = [[0, 1], [9, 0]]
    model([("spy", Recorder())], cost_matrix=costs).fit(np.column_stack([X, y]), y)
    labels, weights = Recorder.calls[-1]
    assert weights[labels == 1][0] / weights[labels == 0][0] == pytest.approx(9)
    fitted = model(tiny_pool()[:1], cost_matrix=costs).fit(X, y)
    assert np.abs(fitted.predict_proba(X)[:, 1] - 1 / (1 + np.exp(-X[:, 0]))).mean() < 0.03
    assert fitted.predict(X).mean() > 0.9


def test_repeated_rows_in_groups_give_an_estimate_near_chance():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(150), 5)
    X, y = rng.normal(size=(150, 4))[groups], rng.integers(2, size=150)[groups]
    pool = [("nearest", KNeighborsClassifier(1))]
    for cv in (GroupKFold(3), None):
        assert model(pool, cv=cv).fit(X, y, groups=groups).estimate_["accuracy"] < 0.62
    with pytest.warns(EvoensembleWarning, match="duplicates"):
        assert model(pool).fit(X, y).estimate_["accuracy"] > 0.9


def test_time_ordered_and_repeated_splitters():
    X, y = mixed_table(200)
    fitted = model(cv=TimeSeriesSplit(3)).fit(X, y)
    scores = fitted.oof_scores_["linear"]
    assert np.isnan(scores[:50]).all()
    later = model(cv=TimeSeriesSplit(3)).fit(X, y.where(y.index < 150, "low"))
    np.testing.assert_array_equal(later.oof_scores_["linear"], scores)
    assert model(cv=RepeatedKFold(n_splits=3, n_repeats=2)).fit(X, y).estimate_["accuracy"] > 0.6


def test_fitted_models_are_fused_without_a_refit():
    X, y = blobs([100, 100, 100])
    members = [(name, each.fit(X[::2], y[::2])) for name, each in tiny_pool()]
    before = pickle.dumps(members)
    fitted = model(members, prefit=True).fit(X[1::2], y[1::2])
    assert pickle.dumps(members) == before
    scores = {name: each.predict_proba(X) for name, each in members}
    np.testing.assert_array_equal(fitted.predict_proba(X), fitted.formula_.evaluate(scores))
    with pytest.raises(InputError, match="has the classes"):
        model(members, prefit=True).fit(X, y + 1)
    with pytest.raises(InputError, match="in-sample"):
        model([("frozen", FrozenEstimator(members[0][1]))]).fit(X, y)


def test_a_failing_learner_is_dropped_and_all_failing_is_one_error():
    X, y = blobs([30, 30])
    pool = [("qda", QuadraticDiscriminantAnalysis(priors=[0.2, 0.3, 0.5]))]  # one too many
    with pytest.warns(EvoensembleWarning, match="qda"):
        assert list(model(pool + tiny_pool()).fit(X, y).skipped_) == ["qda"]
    with pytest.raises(InputError, match="no learner could be fitted: 'qda'"):
        model(pool).fit(X, y)


class Sleeper(GaussianNB):
    def fit(self, X, y, sample_weight=None):
        time.sleep(3600)


def test_a_learner_far_slower_than_the_limit_is_abandoned():
    fitted = model([("slow", Sleeper()), *tiny_pool()], time_limit=4).fit(*blobs([30, 30]))
    assert "slow" in fitted.skipped_
    assert fitted.estimate_["accuracy"] > 0.7  # a busy machine leaves time for one learner only


def test_frames_of_any_kind_and_members_that_select_columns():
    X, y = mixed_table()
    picker = make_pipeline(make_column_transformer((StandardScaler(), ["width"])), GaussianNB())
    fitted = model([("picker", picker), *tiny_pool()]).fit(X, y)
    assert fitted.skipped_ == {}
    expected = fitted.predict_proba(X)
    np.testing.assert_array_equal(fitted.predict_proba(X.iloc[:, ::-1].assign(extra=1)), expected)
    polars = clone(fitted).fit(pl.from_pandas(X), pl.from_pandas(y))
    np.testing.assert_allclose(polars.predict_proba(pl.from_pandas(X)), expected)
    with pytest.raises(InputError, match="missing: 'width'"):
        fitted.predict(X.drop(columns="width"))


def test_a_wide_sparse_matrix_stays_sparse(monkeypatch):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    words = rng.integers(2, 100_000, (200, 6))
    words[:, 0] = np.where(rng.random(200) < 0.9, y, 1 - y)
    X = sparse.csr_matrix((np.ones(1200), words.ravel(), np.arange(201) * 6), (200, 100_000))
    to_array = sparse.csr_matrix.toarray

    def narrow_only(self, *args, **kwargs):
        assert self.shape[1] < 5000
        return to_array(self, *args, **kwargs)

    for kind in (sparse.csr_matrix, sparse.csr_array):
        monkeypatch.setattr(kind, "toarray", narrow_only)
    fitted = GPEnsembleClassifier(preset="fast", random_state=0).fit(X, y)
    assert fitted.score(X, y) > 0.85
    assert fitted.skipped_
    assert all("sparse" in reason or "dense" in reason for reason in fitted.skipped_.values())


def test_grid_search_reaches_nested_settings_through_a_pipeline():
    X, y = blobs([30, 30])
    pipeline = make_pipeline(StandardScaler(), model(cv=2, generations=0))
    grid = {
        "gpensembleclassifier__linear__C": [0.5, 2.0],
        "gpensembleclassifier__bayes": [LogisticRegression(C=7)],
    }
    best = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, y).best_estimator_
    assert [each.C for _, each in best[-1].estimators] in ([0.5, 7], [2.0, 7])
    assert pipeline[-1].estimators[0][1].C == 1
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(best)).predict(X), best.predict(X))


def test_shuffled_labels_are_reported_as_nothing_found():
    X, y = mixed_table(300)
    y = pd.Series(np.random.default_rng(0).permutation(y))
    fitted = GPEnsembleClassifier(preset="fast", random_state=0).fit(X, y)
    assert "Found nothing" in fitted.note_
    shares = y.value_counts(normalize=True).sort_index()
    np.testing.assert_allclose(fitted.predict_proba(X[:1])[0], shares, atol=1e-3)


def test_scores_that_cannot_fit_in_memory_are_refused_before_any_fit(monkeypatch):
    monkeypatch.setattr("evoensemble.data._limits.memory_size", lambda: 1000)
    Recorder.calls.clear()
    with pytest.raises(InputError, match="memory"):
        model([("spy", Recorder())]).fit(*blobs([50, 50]))
    assert not Recorder.calls


@pytest.mark.parametrize("seed", range(3))
def test_leaving_one_group_out_does_not_give_the_labels_away(seed):
    rng = np.random.default_rng(seed)
    X, groups = rng.normal(size=(400, 3)), np.arange(400) % 20
    y = rng.permutation(np.arange(20) % 2)[groups]
    fitted = model(cv=LeaveOneGroupOut()).fit(X, y, groups=groups)
    assert fitted.estimate_["accuracy"] < 0.6
    assert np.abs(fitted.predict_proba(rng.normal(size=(50, 3))) - 0.5).max() < 0.3
    fitted = model(cv=LeaveOneGroupOut()).fit(X + 2 * y[:, None], y, groups=groups)
    assert fitted.estimate_["accuracy"] > 0.9
    assert "folds differ" in fitted.note_
