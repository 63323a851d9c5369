import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs
from threadpoolctl import threadpool_limits

from evoensemble import InputError
from evoensemble.data._features import Features
from evoensemble.learners import _forests, _kernels, _neural, _paper
from evoensemble.learners._encoded_rows import EncodedRows
from evoensemble.learners._frozen._layers import KernelTable
from evoensemble.learners._named import OPTIONAL
from evoensemble.learners._pools import resolve_pool
from evoensemble.learners._protocol import NotApplicable

pytestmark = pytest.mark.filterwarnings("error")
LEARNERS = {
    f"{pool}-{learner.name}": learner
    for pool in ("default", "paper")
    for learner in resolve_pool(pool)
} | {learner.name: learner for learner in OPTIONAL}
EVERY_LEARNER = pytest.mark.parametrize("learner", LEARNERS.values(), ids=LEARNERS)


@pytest.fixture(autouse=True, scope="module")
def small_forests_on_one_thread():
    with pytest.MonkeyPatch.context() as patch, threadpool_limits(1):
        for module in (_forests, _paper):
            patch.setattr(module, "N_TREES", 8)
        patch.setattr(_neural, "_MOST_ROW_VISITS", 20_000)
        yield


def numeric(X):
    return Features(X, np.zeros(X.shape[1], np.int32), ())


def blobs(sizes):
    X, y = make_blobs(sizes, 3, cluster_std=0.6, random_state=1)
    return numeric(X), y


def fit_and_score(learner, features, y, n_classes, weights=None):
    model = learner.fit(features, y, weights, n_classes, 0)
    model.check()
    scores = model.scores(features)
    assert scores.shape == (len(y), n_classes)
    assert np.isfinite(scores).all()
    if model.kind == "probability":
        np.testing.assert_allclose(scores.sum(axis=1), 1)
    return scores


@EVERY_LEARNER
def test_an_absent_class_and_a_class_of_one_row(learner):
    features, y = blobs([25, 25, 1])
    y = np.array([0, 2, 3])[y]
    scores = fit_and_score(learner, features, y, 4)
    assert (scores.argmax(axis=1) == y).mean() > 0.9
    assert (scores[:, 1] == (-1 if learner.link in ("margin", "confidence") else 0)).all()


@EVERY_LEARNER
@pytest.mark.parametrize("sizes", [[1, 1], [5, 5], [1] * 4], ids=str)
def test_tiny_tables(learner, sizes):
    features, y = blobs(sizes)
    fit_and_score(learner, features, y, len(sizes))


@EVERY_LEARNER
def test_one_class_or_constant_columns_give_the_class_shares(learner):
    features, _ = blobs([4, 4])
    assert (fit_and_score(learner, features, np.ones(8, int), 3).argmax(axis=1) == 1).all()
    constant = numeric(np.tile([3.0, np.nan], (8, 1)))
    scores = fit_and_score(learner, constant, np.arange(8) // 6, 2)
    assert scores[0].round(9).tolist() in ([0.75, 0.25], [0.5, -0.5])
    assert np.ptp(fit_and_score(learner, features, np.arange(8) % 2, 2, np.zeros(8))) == 0


@EVERY_LEARNER
def test_extreme_values_and_gaps(learner):
    features, y = blobs([20, 20])
    X = np.column_stack([features.values, 1e-300 * y, np.where(y, np.nan, 1), np.zeros(40)])
    X[0, 0], X[1, 0], X[2, 1], X[3, 5] = 3e38, -3e38, np.nan, 1e-30
    model = learner.fit(numeric(X), y, None, 2, 0)
    model.check()
    assert (model.scores(numeric(X)).argmax(axis=1) == y).mean() > 0.85
    for value in (3e38, -3e38, np.nan):
        scores = model.scores(numeric(np.full((1, 6), value)))
        assert np.isfinite(scores.astype(np.float32)).all()


def test_boosting_on_a_column_too_empty_to_split():
    X = np.r_[1.0, 2.0, np.full(98, np.nan)][:, None]
    scores = fit_and_score(LEARNERS["default-lgbm"], numeric(X), np.arange(100) // 75, 2)
    np.testing.assert_allclose(scores, [[0.75, 0.25]] * 100, atol=1e-6)


@EVERY_LEARNER
def test_weights_decide_between_conflicting_rows(learner):
    x = np.tile(np.linspace(0, 1, 30), 2)
    y = np.concatenate([x[:30] > 0.5, x[30:] < 0.5]).astype(int)
    scores = fit_and_score(learner, numeric(x[:, None]), y, 2, np.repeat([0.01, 1.0], 30))
    assert (scores.argmax(axis=1) == y)[30:].mean() > 0.85


@EVERY_LEARNER
def test_rows_of_weight_zero_and_the_weights_scale_change_nothing(learner):
    features, y = blobs([12, 12])
    kept = np.arange(4, 24)
    weighted = learner.fit(features, y, 1e-20 * (np.arange(24) >= 4), 2, 0)
    without = learner.fit(features.take(kept), y[kept], None, 2, 0)
    np.testing.assert_array_equal(weighted.scores(features), without.scores(features))


@EVERY_LEARNER
def test_one_row_in_a_thousand(learner):
    features, y = blobs([1000, 1])
    scores = fit_and_score(learner, features, y, 2)
    assert (scores.argmax(axis=1) == y).mean() > 0.99


@EVERY_LEARNER
def test_a_hundred_classes(learner):
    y = np.arange(200) % 100
    X = np.column_stack([y % 10, y // 10]) + np.random.default_rng(0).normal(0, 0.05, (200, 2))
    scores = fit_and_score(learner, numeric(X), y, 100)
    assert (scores.argmax(axis=1) == y).mean() > 0.03


@EVERY_LEARNER
def test_a_wide_sparse_table_is_never_made_dense(learner):
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    words = np.column_stack([rng.integers(100_000, size=(300, 5)), np.tile(10 * y, (10, 1)).T])
    words[:, 5:] += np.arange(10)
    counts = (np.ones(words.size), words.ravel(), np.arange(0, words.size + 1, 15))
    features = numeric(sparse.csr_matrix(counts, (300, 100_000)))
    if not learner.takes_sparse:
        with pytest.raises(NotApplicable, match="dense"):
            learner.fit(features, y, None, 2, 0)
        return
    assert (fit_and_score(learner, features, y, 2).argmax(axis=1) == y).mean() > 0.9
    tracemalloc.start()
    fit_and_score(learner, features, y, 2)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 300 * 100_000 / 2


@pytest.mark.parametrize("name", ["default-svm", "default-krr", "paper-svm", "paper-kridge"])
def test_kernels_stop_growing_with_the_rows(name, monkeypatch):
    for limit in ("_MOST_SVM_ROWS", "_MOST_EXACT_RIDGE_ROWS", "_RIDGE_CENTRES", "_TRIAL_ROWS"):
        monkeypatch.setattr(_kernels, limit, 300)
    X = np.random.default_rng(0).normal(size=(2100, 2))
    y = (X[:, 0] * X[:, 1] > 0).astype(int)
    model = LEARNERS[name].fit(numeric(X), y, None, 2, 0)
    assert isinstance(model.stages[0], KernelTable)
    assert len(model.stages[0].centres) <= 300
    assert (model.scores(numeric(X)).argmax(axis=1) == y).mean() > 0.9


def test_the_network_for_large_tables_learns(monkeypatch):
    monkeypatch.setattr(_neural, "_FULL_BATCH_ROWS", 10)
    features, y = blobs([100, 100, 100])
    assert (fit_and_score(LEARNERS["default-mlp"], features, y, 3).argmax(1) == y).mean() > 0.95


def test_a_large_table_is_sampled_before_it_is_encoded():
    features, y = blobs([900, 90, 3])
    model = replace(LEARNERS["default-knn"], most_rows=100).fit(features, y, None, 3, 0)
    table = model.stages[0]
    assert len(table.rows) < 120
    shares = np.bincount(table.labels, table.weights) / table.weights.sum()
    np.testing.assert_allclose(shares, np.bincount(y) / len(y))


def test_a_learner_reads_only_its_own_columns():
    features, y = blobs([30, 30])
    model = replace(LEARNERS["default-lgbm"], columns=(0, 2)).fit(features, y, None, 2, 0)
    assert model.encoding.numeric.tolist() == [0, 2]


@pytest.mark.parametrize("name", ["catboost", "xgboost"])
def test_a_missing_booster_names_its_extra(name, monkeypatch):
    monkeypatch.setitem(sys.modules, name, None)
    assert name not in [learner.name for learner in resolve_pool("best")]
    with pytest.raises(InputError, match=r"pip install \"\.\[boosting\]"):
        resolve_pool([name])


def test_thinning_keeps_every_class_and_its_share_of_the_weight():
    y = np.repeat([0, 1, 2], [5000, 50, 1])
    sample = EncodedRows(y[:, None], y, np.ones(len(y)), 3, 0)
    part = sample.at_most(200)
    assert 200 <= len(part) < 230
    np.testing.assert_allclose(part.class_weights / len(part), sample.class_weights / len(y))
    assert all(len(np.unique(part.y[train])) == 3 for train, _ in part.splits(3, 1000))


def test_homogeneous_copies_keep_their_features_and_draw_new_rows():
    features = numeric(np.random.default_rng(0).normal(size=(40, 30)))
    y = np.arange(40) % 2
    copies = resolve_pool("homogeneous:knn1", seed=3)
    fits = [[copy.fit(features, y, None, 2, seed) for seed in (0, 1)] for copy in copies]
    assert len({copy.name for copy in copies}) == 10
    assert len({tuple(first.encoding.numeric) for first, _ in fits}) == 10
    for first, second in fits:
        assert first.stages[0].rows.shape == (20, 15)
        assert first.encoding.numeric.tolist() == second.encoding.numeric.tolist()
        assert first.encoding.centre.tolist() != second.encoding.centre.tolist()
    assert copies[0].halves != resolve_pool("homogeneous:knn1", seed=4)[0].halves
