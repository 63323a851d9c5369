import os

import numpy as np
import pytest
from joblib import parallel_config
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_blobs
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, RepeatedKFold, TimeSeriesSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info

from evoensemble import EvoensembleWarning, InputError
from evoensemble.crossfit import _cores
from evoensemble.crossfit._out_of_fold import out_of_fold_scores, refit
from evoensemble.data._features import Features
from evoensemble.data._splits import make_splits
from evoensemble.learners._pools import resolve_pool

X, Y = make_blobs([45, 45, 10], 3, cluster_std=3, random_state=0)
BAYES = ("bayes", make_pipeline(GaussianNB()))


class Scripted(ClassifierMixin, BaseEstimator):
    """Calls `action(X, weights)` when fitted; its margin for every class is the result."""

    def __init__(self, action):
        self.action = action

    def fit(self, X, y, sample_weight=None):
        self.classes_, self.margin_ = np.unique(y), self.action(X, sample_weight) or 0.0
        return self

    def decision_function(self, X):
        return np.full((len(X), len(self.classes_)), self.margin_)


def numeric(X):
    return Features(X, np.zeros(X.shape[1], np.int32), (), X)


def score(pool, X=X, y=Y, cv=3, classes=("a", "b", "c"), **options):
    options = {"weights": None, "groups": None, "seed": 0, "n_jobs": None} | options
    splits = make_splits(cv, X, y, options["groups"], 0)
    scores, skipped = out_of_fold_scores(
        resolve_pool(pool), numeric(X), y, classes, splits=splits, **options
    )
    scores.check()
    return scores, skipped


def test_scores_equal_cross_val_predict():
    pairs = make_splits(3, X, Y, None, 0).pairs
    expected = cross_val_predict(GaussianNB(), X, Y, cv=pairs, method="predict_proba")
    scores, skipped = score([BAYES], classes=np.array([3, 11, 12]))
    np.testing.assert_allclose(scores.scores[0].T, expected, atol=1e-6)
    assert (scores.names, scores.kinds, skipped) == (("bayes",), ("probability",), {})
    assert [(label, type(label)) for label in scores.classes] == [(3, int), (11, int), (12, int)]


def test_a_class_with_one_row_keeps_its_column():
    y = np.where(np.arange(100) == 7, 1, Y // 2 * 2)
    scores, _ = score("fast", y=y, cv=5)
    np.testing.assert_allclose(scores.scores.sum(axis=1), 1, atol=1e-5)
    assert not scores.scores[:, 1, 7].any()


def test_weights_reach_fold_fits_the_final_fit_and_the_score_set():
    weights = np.arange(1.0, 101)
    pool = [make_pipeline(Scripted(lambda X, weights: weights.sum())), KNeighborsClassifier()]
    scores, skipped = score(pool, weights=weights)
    assert scores.scores[0, 0].tolist() == [weights[scores.folds != f].sum() for f in scores.folds]
    assert (scores.weights.tolist(), skipped) == (weights.tolist(), {})
    final = refit(resolve_pool(pool), numeric(X), Y, 3, weights=weights, seed=0, n_jobs=1)
    assert (final["scripted"].scores(numeric(X)) == weights.sum()).all()


def test_no_later_row_informs_an_earlier_one():
    times = np.arange(100.0)[:, None]
    scores, _ = score([Scripted(lambda X, _: X.max())], times, cv=TimeSeriesSplit(3))
    assert scores.ordered
    assert scores.scored.tolist() == [False] * 25 + [True] * 75
    assert scores.scores[0, 0].tolist() == np.repeat([0, 24, 49, 74], 25).tolist()


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_repeated_rows_in_groups_score_near_chance(cv):
    groups = np.arange(400) // 4
    y = np.random.default_rng(0).integers(2, size=100)[groups]
    scores, _ = score([KNeighborsClassifier(1)], X[groups], y, cv, (0, 1), groups=groups)
    assert (scores.scores[0].argmax(axis=0) == y).mean() < 0.65
    assert scores.groups.tolist() == groups.tolist()


def test_repeated_splits_are_averaged():
    pairs = list(RepeatedKFold(n_splits=2, n_repeats=2, random_state=0).split(X))
    rounds = [score([BAYES], cv=half)[0].scores for half in (pairs[:2], pairs[2:])]
    np.testing.assert_allclose(score([BAYES], cv=pairs)[0].scores, np.mean(rounds, 0), atol=1e-6)


def test_a_gap_that_only_the_test_rows_have():
    gappy = X.copy()
    gappy[0, 0] = np.nan
    assert score([BAYES], gappy)[1] == {}


def test_huge_margins_stay_finite():
    assert (score([Scripted(lambda X, _: 1e300)])[0].scores == np.float32(1e30)).all()


@pytest.mark.parametrize(
    ("estimator", "reason"),
    [
        (QuadraticDiscriminantAnalysis(), "LinAlgError"),
        (Scripted(lambda X, _: np.nan), "not finite"),
        (Scripted(lambda X, _: exit(3)), "SystemExit"),
    ],
)
def test_a_failing_learner_is_dropped_or_all_are_listed(estimator, reason):
    twice = np.hstack([X, X])
    with pytest.warns(EvoensembleWarning, match=f"'bad'.*{reason}"):
        scores, skipped = score([("bad", estimator), BAYES], twice)
    assert (scores.names, list(skipped)) == (("bayes",), ["bad"])
    with pytest.raises(InputError, match=f"'bad'.*{reason}.*'worse'.*ZeroDivisionError"):
        score([("bad", estimator), ("worse", Scripted(lambda X, _: 1 / 0))], twice)


def test_a_failing_final_fit_is_an_error():
    learners = resolve_pool([("bad", Scripted(lambda X, _: 1 / 0))])
    with pytest.raises(InputError, match=r"final fit.*'bad'"):
        refit(learners, numeric(X), Y, 3, weights=None, seed=0, n_jobs=2)


def test_dense_learners_step_aside_from_a_sparse_table():
    with pytest.warns(EvoensembleWarning, match="'rda', 'knn': it needs dense input"):
        scores, _ = score("fast", sparse.csr_matrix(X))
    assert scores.names == ("lgbm", "logit")


def test_progress_counts_up_to_the_total():
    calls = []
    with pytest.warns(EvoensembleWarning):
        score([BAYES, Scripted(lambda X, _: 1 / 0)], progress=lambda *call: calls.append(call))
    assert (calls[0], calls[-1]) == (("scoring", 0, 6), ("scoring", 6, 6))
    assert calls == sorted(calls)


def test_a_fit_depends_on_the_seed_and_name_only():
    forest = ("forest", RandomForestClassifier(3))
    alone = score([forest])[0].scores[0]
    assert (score([BAYES, forest])[0].scores[1] == alone).all()
    assert (score([forest], seed=1)[0].scores[0] != alone).any()


@pytest.mark.parametrize("backend", [{}, {"backend": "threading"}], ids=str)
def test_workers_change_nothing_and_use_one_thread_each(backend):
    threads = Scripted(lambda X, _: max(pool["num_threads"] for pool in threadpool_info()))
    pool = [threads, RandomForestClassifier(3), LogisticRegression(), *resolve_pool("fast"), "svm"]
    with parallel_config(**backend):
        scores = score(pool, n_jobs=2)[0].scores
    np.testing.assert_array_equal(scores, score(pool, n_jobs=1)[0].scores)
    assert (scores[0] == 1).all()


def test_the_configured_backend_is_used():
    with parallel_config("threading"):
        scores, _ = score([Scripted(lambda X, _: os.getpid())], n_jobs=2)
    assert (scores.scores == os.getpid()).all()


def test_worker_count(monkeypatch):
    monkeypatch.setattr(_cores, "cpu_count", lambda: 3)
    assert list(map(_cores.worker_count, (None, 2, -1, -2, -9))) == [1, 2, 3, 2, 1]
    with pytest.raises(InputError, match="n_jobs"):
        _cores.worker_count(0)


def test_a_learner_that_kills_its_worker_is_named():
    with pytest.warns(EvoensembleWarning, match="'killer': its worker process died"):
        scores, _ = score([("killer", Scripted(lambda X, _: os._exit(1))), BAYES], n_jobs=2)
    np.testing.assert_array_equal(scores.scores, score([BAYES])[0].scores)
