import os
import pickle
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, RepeatedKFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info

from evoensemble import EvoensembleWarning, HeterogeneousBaggingClassifier, InputError, learners
from evoensemble.learners import _bagged
from evoensemble.model._holders import model_of
from evoensemble.training import _bag_scores
from tests.made_up import mixed_table

pytestmark = pytest.mark.filterwarnings("ignore::evoensemble.EvoensembleWarning")
both_presets = pytest.mark.parametrize("preset", ["default", "paper"])


def model(preset, estimators=("NaiveBayes", "C45"), **settings):
    quick = {"n_bags": 4, "cv": 3 if preset == "paper" else None, "random_state": 0}
    return HeterogeneousBaggingClassifier(estimators, preset=preset, **quick | settings)


def blobs(counts, spread=2.0, seed=0):
    y = np.repeat(np.arange(len(counts)), counts)
    centres = np.random.default_rng(0).normal(size=(len(counts), 4)) * spread
    return centres[y] + np.random.default_rng(seed + 1).normal(size=(len(y), 4)), y


class Spy(ClassifierMixin, BaseEstimator):
    """Naive Bayes on all but the first column, which names the row."""

    fits: ClassVar[list] = []
    tests: ClassVar[list] = []

    def fit(self, X, y, sample_weight=None):
        self.rows_, self.inner_ = X[:, 0], GaussianNB().fit(X[:, 1:], y, sample_weight)
        self.classes_ = self.inner_.classes_
        self.fits.append((X[:, 0], sample_weight))
        return self

    def predict_proba(self, X):
        if len(set(X[:, 0])) < 80:  # only the finished model's profile predicts every row
            self.tests.append((self.rows_, X[:, 0]))
        return self.inner_.predict_proba(X[:, 1:])


class Awkward(GaussianNB):
    def __init__(self, fault=None):
        super().__init__()
        self.fault = fault

    def fit(self, X, y):
        if self.fault == "slow":
            time.sleep(600)
        if self.fault == "dies":
            os._exit(1)
        if self.fault == "moody" and y.sum() % 2:
            raise ValueError("an odd bag")
        if self.fault == "final" and len(y) == 60:
            raise ValueError("too many rows")
        if self.fault == "threads" and any(pool["num_threads"] > 1 for pool in threadpool_info()):
            raise ValueError("more than one thread")
        return super().fit(X, y)


@pytest.fixture
def numbered():
    Spy.fits.clear()
    Spy.tests.clear()
    X, y = blobs([40, 40])
    order = np.random.default_rng(0).permutation(80)
    return np.column_stack([np.arange(80), X[order]]), y[order]


def expected_failures(estimator):
    reason = "repeated rows are drawn into bags one by one, which a weighted row cannot be"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


def tiny(preset):
    """One learner that steps aside for sparse input, and one that takes it."""
    return model(preset, ["NaiveBayes", DecisionTreeClassifier()], n_bags=3)


@parametrize_with_checks([tiny("default"), tiny("paper")], expected_failed_checks=expected_failures)
def test_scikit_learns_contract(estimator, check, few_generations):
    check(estimator)


@pytest.mark.parametrize(("preset", "most"), [("default", 100), ("paper", 10)])
def test_each_preset_fits_a_mixed_table_and_describes_itself(preset, most):
    X, y = mixed_table()
    fitted = HeterogeneousBaggingClassifier(preset=preset, random_state=0).fit(X, y)
    accuracy = fitted.score(*mixed_table(1000, seed=1))
    assert accuracy > 0.66
    assert abs(fitted.estimate_["accuracy"] - accuracy) < 3 * fitted.estimate_se_["accuracy"]
    assert 0 < len(fitted.members_) == fitted.composition_["bags"].sum() <= most
    assert set(fitted.members_) <= set(learners.__all__) <= set(fitted.leaderboard_["name"])
    assert 0 < fitted.diversity_["disagreement"] < 0.5
    assert fitted.front_["size"].iloc[0] > fitted.front_["size"].iloc[-1]
    assert (1 - fitted.front_["error"]).tolist().count(pytest.approx(fitted.estimate_["accuracy"]))
    assert fitted.history_["best_size"].iloc[-1] == len(fitted.members_)
    assert fitted.skipped_ == {}
    expected = fitted.predict_proba(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(X), expected)
    with ThreadPoolExecutor(8) as threads:
        for result in threads.map(fitted.predict_proba, [X] * 8):
            np.testing.assert_array_equal(result, expected)


@both_presets
@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_do_not_change_the_model(preset, backend):
    X, y = mixed_table()
    one = model(preset, None).fit(X, y)
    with parallel_config(backend):
        two = model(preset, None, n_jobs=2).fit(X, y)
    np.testing.assert_array_equal(one.predict_proba(X), two.predict_proba(X))
    assert one.estimate_ == two.estimate_


@both_presets
def test_it_works_in_a_pipeline_and_a_grid_search(preset):
    X, y = blobs([40, 40])
    pool = [("tree", learners.C45()), ("svm", SVC())]
    pipeline = make_pipeline(StandardScaler(), model(preset, pool, n_bags=2))
    setting = "heterogeneousbaggingclassifier__svm__C"
    search = GridSearchCV(pipeline, {setting: [0.5, 2]}, cv=2, error_score="raise").fit(X, y)
    assert search.best_score_ > 0.8
    assert search.best_estimator_[-1].skipped_ == {}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"preset": "fast"}, "no preset 'fast'"),
        ({"n_bags": 0}, "n_bags"),
        ({"n_bags": 2.5}, "n_bags"),
        ({"size_weight": 1.5}, "size_weight"),
        ({"size_weight": np.nan}, "size_weight"),
        ({"size_weight": "0.1"}, "size_weight"),
        ({"estimators": ["J48"]}, "unknown learner"),
        ({"estimators": [FrozenEstimator(GaussianNB().fit(*blobs([5, 5])))]}, "in-sample"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        HeterogeneousBaggingClassifier(**settings).fit(*blobs([10, 10]))


@both_presets
@pytest.mark.parametrize("labels", [[3, 11], ["01", "1"], [False, True]])
def test_labels_come_back_with_their_type(preset, labels):
    X, y = blobs([30, 30])
    given = np.array(labels)[y]
    predicted = model(preset).fit(X, given).predict(X)
    assert predicted.dtype == given.dtype
    assert np.mean(predicted == given) > 0.8


@both_presets
@pytest.mark.parametrize("counts", [[45, 45, 10], [30, 1, 30], [1, 1], [2, 1, 2]])
def test_bags_that_lack_a_class_still_give_every_column(preset, counts):
    X, y = blobs(counts)
    names = np.array(["a", "lone", "z"])[y]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fitted = model(preset, ["SMO", "RBFNetwork", "PART", ("svc", SVC())]).fit(X, names)
    assert all(each.category is EvoensembleWarning for each in caught)
    assert sum("lone" in str(each.message) for each in caught) == (counts[1] == 1)
    probabilities = fitted.predict_proba(X)
    assert probabilities.shape == (len(y), len(counts))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert np.isfinite(fitted.estimate_["log_loss"]) == (len(y) >= 10)
    assert len(y) < 10 or fitted.score(X, names) > 0.85


@both_presets
def test_a_hundred_classes(preset):
    fitted = model(preset, ["NaiveBayes", "IBk"]).fit(*blobs([6] * 100, spread=12))
    assert fitted.score(*blobs([3] * 100, spread=12, seed=1)) > 0.9


@both_presets
def test_each_fit_happens_once_and_gets_its_rows_weights(preset, numbered, monkeypatch):
    # Importance shuffles the column that names the rows.
    monkeypatch.setattr("evoensemble.training._bagging.importance", lambda *_: [])
    X, y = numbered
    weights = np.arange(80) % 4.0
    pool = [make_pipeline("passthrough", Spy()), KNeighborsClassifier(1)]
    fitted = model(preset, pool).fit(X, y, weights)
    final = fitted.members_.count("spy")
    assert final
    assert len(Spy.fits) == (3 * 4 + final if preset == "paper" else 12)
    for rows, given in Spy.fits:
        assert len(set(rows)) < len(rows)
        assert given.all()
        np.testing.assert_array_equal(given, rows % 4)
    assert not any(set(train) & set(test) for train, test in Spy.tests)
    assert fitted.skipped_ == {}


@both_presets
def test_weights_reach_the_fitness_and_the_estimate(preset):
    """Most rows follow one column, and most of the weight follows the other."""
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["many", "heavy"])
    heavy = np.arange(300) % 4 == 0
    y = np.where(heavy, X["heavy"] > 0, X["many"] > 0)
    pool = [
        (name, make_pipeline(make_column_transformer(("passthrough", [name])), GaussianNB()))
        for name in X
    ]
    plain, weighted = (model(preset, pool, n_bags=1).fit(X, y, w) for w in (None, 1 + 99 * heavy))
    assert (plain.members_, weighted.members_) == (["many"], ["heavy"])
    assert weighted.estimate_["accuracy"] > 0.88


@both_presets
@pytest.mark.parametrize(
    "tilt", [{"class_weight": {0: 1, 1: 9}}, {"cost_matrix": [[0, 1], [9, 0]]}]
)
def test_class_weights_and_costs_lower_the_cost(preset, tilt):
    (X, y), (X_new, y_new) = (blobs([360, 40], 1.0, seed) for seed in (0, 1))
    plain, tilted = (model(preset, ["NaiveBayes", "SMO"], **each).fit(X, y) for each in ({}, tilt))
    before, after = (
        np.mean((m.predict(X_new) != y_new) * (1 + 8 * y_new)) for m in (plain, tilted)
    )
    assert after < 0.85 * before
    if "cost_matrix" in tilt:
        assert abs(tilted.estimate_["cost"] - after) < 3 * tilted.estimate_se_["cost"]
    if "cost_matrix" in tilt and preset == "default":
        assert tilted.predict_proba(X_new)[:, 1].mean() == pytest.approx(0.1, abs=0.03)


@both_presets
def test_no_later_row_informs_an_earlier_one(preset, numbered):
    fitted = model(preset, [Spy()], cv=TimeSeriesSplit(3)).fit(*numbered)
    assert len(Spy.tests) >= 12
    assert all(train.max() < test.min() for train, test in Spy.tests)
    assert model_of(fitted).summary.estimate_rows == 40
    assert max(rows.max() for rows, _ in Spy.fits) >= 60


@both_presets
@pytest.mark.parametrize("cv", [None, GroupKFold(3)])
def test_repeated_rows_of_one_group_do_not_flatter_the_estimate(preset, cv):
    rng, groups = np.random.default_rng(0), np.arange(100).repeat(5)
    X, y = rng.normal(size=(100, 4))[groups], rng.integers(2, size=100)[groups]
    fitted = model(preset, ["IBk", "C45"], cv=cv).fit(X, y, groups=groups)
    assert fitted.estimate_["accuracy"] < 0.65
    assert fitted.estimate_se_["accuracy"] > 0.03


@both_presets
def test_a_repeated_splitter_counts_each_row_once(preset):
    fitted = model(preset, cv=RepeatedKFold(n_splits=3, n_repeats=2)).fit(*blobs([40, 40]))
    assert model_of(fitted).summary.estimate_rows == 80
    assert fitted.estimate_["accuracy"] > 0.85


def test_the_searchs_luck_stays_out_of_the_papers_estimate():
    searched, estimated = [], []
    for seed in range(8):
        X, y = np.random.default_rng(seed).normal(size=(100, 6)), np.arange(100) % 2
        pool = ["OneR", "IBk", "DecisionStump"]
        fitted = model("paper", pool, n_bags=10, size_weight=0, random_state=seed).fit(X, y)
        searched.append(fitted.history_["best_fitness"].iloc[-1])
        estimated.append(fitted.estimate_["accuracy"])
    assert np.mean(estimated) == pytest.approx(0.5, abs=0.04)
    assert np.mean(searched) > np.mean(estimated) + 0.06


def test_shuffled_labels_give_the_class_shares_and_a_notice():
    X, y = mixed_table(300)
    y = np.random.default_rng(0).permutation(y)
    with pytest.warns(EvoensembleWarning, match="Found nothing"):
        fitted = HeterogeneousBaggingClassifier(random_state=0).fit(X, y)
    shares = np.unique(y, return_counts=True)[1] / 300
    np.testing.assert_allclose(fitted.predict_proba(X), np.tile(shares, (300, 1)))
    assert fitted.estimate_["log_loss"] < log_loss(y, np.tile(shares, (300, 1))) + 0.02
    assert fitted.members_ == []


@both_presets
def test_sparse_input_stays_sparse(preset, monkeypatch):
    y = np.arange(120) % 2
    X = sparse.random(120, 100_000, 2e-4, "lil", rng=0)
    X[np.arange(0, 120, 2), 7] = X[np.arange(1, 120, 2), 8] = 5
    to_array = sparse.csr_matrix.toarray

    def guarded(matrix, *arguments, **options):
        assert matrix.shape[1] < 100_000
        return to_array(matrix, *arguments, **options)

    for kind in (sparse.csr_matrix, sparse.csr_array):
        monkeypatch.setattr(kind, "toarray", guarded)
    for pool in (None, ["C45", MultinomialNB()]):
        fitted = model(preset, pool, n_bags=2).fit(X.tocsr(), y)
        assert "dense" in fitted.skipped_["C45"]
        assert fitted.score(X.tocsr(), y) > 0.9


@both_presets
def test_a_learner_that_always_fails_is_dropped_and_all_failing_is_one_error(preset):
    X, y = blobs([30, 30])
    failing = ("qda", QuadraticDiscriminantAnalysis(reg_param=-1))
    with pytest.warns(EvoensembleWarning, match="left out learner 'qda'"):
        assert list(model(preset, [failing, "C45"]).fit(X, y).skipped_) == ["qda"]
    with pytest.raises(
        InputError, match="no learner could be fitted: 'qda': InvalidParameterError"
    ):
        model(preset, [failing]).fit(X, y)


@both_presets
def test_a_member_that_cannot_fit_its_bag_has_no_vote(preset):
    X, y = blobs([30, 30])
    with pytest.warns(EvoensembleWarning, match=r"failed on \d+ of 24 bags|of 32 bags"):
        fitted = model(preset, [Awkward("moody")], n_bags=8 if preset == "paper" else 32).fit(X, y)
    assert fitted.score(X, y) > 0.8


@both_presets
def test_if_every_final_fit_fails_the_model_still_predicts(preset):
    X, y = blobs([40, 20])
    with pytest.warns(EvoensembleWarning, match="failed on its final bags"):
        fitted = model(preset, [Awkward("final")], cv=3).fit(X, y)
    assert fitted.members_ == []
    assert np.isnan(fitted.estimate_["accuracy"])
    np.testing.assert_allclose(fitted.predict_proba(X[:1]), [[2 / 3, 1 / 3]])


@both_presets
def test_a_learner_far_slower_than_the_time_limit_is_abandoned(preset):
    fitted = model(preset, ["C45", Awkward("slow")], time_limit=2).fit(*blobs([30, 30]))
    assert "time limit" in fitted.skipped_["awkward"]
    assert set(fitted.members_) == {"C45"}


def test_workers_have_one_thread_each_and_one_that_dies_is_named():
    pool = [("dies", Awkward("dies")), ("threads", Awkward("threads"))]
    fitted = model("default", pool, n_jobs=2).fit(*blobs([30, 30]))
    assert list(fitted.skipped_) == ["dies"]
    assert "died" in fitted.skipped_["dies"]


class Extreme(SVC):
    def decision_function(self, X):
        return np.sign(super().decision_function(X)) * 1e30


@both_presets
def test_huge_margins_and_certain_scores_give_finite_probabilities(preset):
    X, y = blobs([30, 30], spread=0.7)
    fitted = model(preset, [Extreme(), "OneR"]).fit(X, y)
    assert fitted.skipped_ == {}
    assert (fitted.predict_proba(X) > 0).all()


def test_a_long_table_is_scored_on_a_sample_that_keeps_the_rare_class(monkeypatch):
    monkeypatch.setattr(_bag_scores, "_SCORED_CELLS", 600)
    monkeypatch.setattr(_bagged, "MOST_QUADRATIC_ROWS", 200)
    X, y = blobs([1900, 100], spread=0.6)
    fitted = model("default", ["IBk", "NaiveBayes"]).fit(X, y)
    assert 300 < model_of(fitted).summary.estimate_rows < 500
    assert fitted.predict_proba(X)[:, 1].mean() == pytest.approx(0.05, abs=0.015)


def test_duplicate_rows_get_a_notice():
    X, y = blobs([30, 30])
    with pytest.warns(EvoensembleWarning, match="duplicates"):
        model("default").fit(np.tile(X, (2, 1)), np.tile(y, 2))


@pytest.mark.parametrize("seed", range(4))
def test_repeated_rows_of_noise_in_groups_leave_no_members(seed):
    rng, groups = np.random.default_rng(seed), np.arange(40).repeat(10)
    X, y = rng.normal(size=(40, 4))[groups], rng.permutation(40)[groups] % 2
    model = HeterogeneousBaggingClassifier(["C45", "IBk", "NaiveBayes"], random_state=seed)
    with pytest.warns(EvoensembleWarning, match="Found nothing") as caught:
        assert not len(model.fit(X, y, groups=groups).members_)
    assert len(caught) == 1
