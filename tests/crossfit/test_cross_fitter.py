import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupKFold, RepeatedKFold, TimeSeriesSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from evoensemble import EvoensembleWarning, InputError
from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.crossfit._executor import Executor
from evoensemble.data._dataset import Dataset
from evoensemble.learners._pools import resolve_pool
from tests.crossfit.mapped import is_mapped
from tests.fakes import FakeExecutor
from tests.made_up_learners import Scripted

X, Y = make_blobs([45, 45, 10], 3, cluster_std=3, random_state=0)
DATASET = Dataset.from_arrays(X, Y)
BAYES = ("bayes", make_pipeline(GaussianNB()))


def score(pool, X=X, y=Y, cv=3, weights=None, groups=None, **options):
    dataset = Dataset.from_arrays(X, y, weights, groups)
    with CrossFitter(dataset, dataset.splits(cv, 0), **options) as fitter:
        names = fitter.complete(resolve_pool(pool))
        fitter.report_skipped(bool(names))
    (scores := fitter.score_set(names)).check()
    return scores, fitter.skipped


def test_scores_equal_cross_val_predict():
    pairs = DATASET.splits(3, 0).pairs
    expected = cross_val_predict(GaussianNB(), X, Y, cv=pairs, method="predict_proba")
    scores, skipped = score([BAYES], y=np.array([3, 11, 12])[Y])
    np.testing.assert_allclose(scores.scores[0].T, expected, atol=1e-6)
    assert (scores.names, scores.kinds, skipped) == (("bayes",), ("probability",), {})
    assert [(label, type(label)) for label in scores.classes] == [(3, int), (11, int), (12, int)]


def test_a_class_with_one_row_keeps_its_column():
    y = np.where(np.arange(100) == 7, 1, Y // 2 * 2)
    with pytest.warns(EvoensembleWarning, match="fewer than 5 rows"):
        scores, _ = score("fast", y=y, cv=5)
    np.testing.assert_allclose(scores.scores.sum(axis=1), 1, atol=1e-5)
    assert not scores.scores[:, 1, 7].any()


def test_weights_reach_fold_fits_the_final_fit_and_the_score_set():
    weights = np.arange(1.0, 101)
    pool = [make_pipeline(Scripted(lambda X, weights: weights.sum())), KNeighborsClassifier()]
    scores, skipped = score(pool, weights=weights)
    assert scores.scores[0, 0].tolist() == [weights[scores.folds != f].sum() for f in scores.folds]
    assert (scores.weights.tolist(), skipped) == (weights.tolist(), {})
    with CrossFitter(Dataset.from_arrays(X, Y, weights)) as fitter:
        final = fitter.refit(resolve_pool(pool))
    assert (final["scripted"].scores(DATASET.features) == weights.sum()).all()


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
    scores, _ = score([KNeighborsClassifier(1)], X[groups], y, cv, groups=groups)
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
        (Scripted(lambda X, _: np.linalg.cholesky(-X.T @ X)), "LinAlgError"),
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
    with (
        CrossFitter(DATASET, executor=Executor(2)) as fitter,
        pytest.raises(InputError, match=r"final fit.*'bad'.*ZeroDivisionError"),
    ):
        fitter.refit(learners)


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


def test_scoring_in_steps_repeats_nothing_and_ends_the_same():
    (rda, knn), executor = resolve_pool(["rda", "knn"]), FakeExecutor()
    with CrossFitter(DATASET, DATASET.splits(5, 0), executor=executor) as steps:
        part = steps.score([rda], [1])
        assert (part.names, steps.score([knn, rda]).names) == (("rda",), ("knn", "rda"))
    assert len(executor.started) == len(set(executor.started)) == 10
    assert (part.scored == (steps.splits.folds == 1)).all()
    whole = score([rda, knn], cv=5)[0].scores
    np.testing.assert_array_equal(steps.score_set(["rda", "knn"]).scores, whole)
    np.testing.assert_array_equal(part.scores[0], whole[0] * part.scored)


def test_large_scores_are_mapped(monkeypatch):
    small = score(["rda"])[0].scores
    monkeypatch.setattr("evoensemble.data._score_set._MAPPED_BYTES", 100)
    large = score(["rda"])[0].scores
    assert (is_mapped(small), is_mapped(large)) == (False, True)
    np.testing.assert_array_equal(large, small)
