import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, is_dataclass, replace
from unittest import mock

import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import softmax
from sklearn import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, RidgeClassifier, RidgeClassifierCV
from sklearn.metrics import pairwise_distances
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from evoensemble import InputError
from evoensemble._compat import lbfgs_network
from evoensemble.data._features import Features
from evoensemble.learners._boosting import freeze_booster
from evoensemble.learners._discriminant import ClassMoments
from evoensemble.learners._encoded_rows import EncodedRows
from evoensemble.learners._forests import freeze_trees, grow_forest
from evoensemble.learners._frozen import _model, _trees
from evoensemble.learners._frozen._layers import KernelTable
from evoensemble.learners._frozen._neighbours import NeighbourTable
from evoensemble.learners._frozen._trees import IN_SET, MISSING_LEFT, Trees, join_trees
from evoensemble.learners._kernels import freeze_svc, kernel_ridge
from evoensemble.learners._neural import freeze_network
from evoensemble.learners._pools import resolve_pool
from evoensemble.storage._format import tag_of
from tests.floors import OLD_SCIKIT_LEARN

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
CLASS_COUNTS = pytest.mark.parametrize("n_classes", [2, 4])
PAPER = {learner.name: learner for learner in resolve_pool("paper")}


def table(n_classes, n_rows=160, gaps=0.0, seed=0):
    """Three numeric columns, and one of 40 categories."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(n_rows, 3)), rng.integers(40, size=n_rows)])
    signal = X[:, 0] + X[:, 1] ** 2 + X[:, 3] % 3 + rng.normal(size=n_rows) / 2
    y = signal.argsort().argsort() * n_classes // n_rows
    X[rng.random(X.shape) < gaps] = np.nan
    return X.astype(np.float32), y


def as_features(X):
    return Features(X.astype(float), np.array([0, 0, 0, 40], np.int32), tuple("abcd"))


def as_sample(X, y, weights=None):
    return EncodedRows(X, y, np.ones(len(y)) if weights is None else weights, y.max() + 1, 0)


def chain(stages, X):
    for stage in stages:
        X = stage.apply(X)
    return X


def assert_equal(ours, theirs):
    np.testing.assert_allclose(ours, np.reshape(theirs, ours.shape), atol=1e-5, rtol=0)


@CLASS_COUNTS
@pytest.mark.parametrize("gaps", [0.0, 0.15])
def test_boosted_trees_equal_lightgbm(n_classes, gaps):
    X, y = table(n_classes, 600, gaps)
    settings = {"min_data_per_group": 3, "cat_smooth": 1, "verbosity": -1, "num_threads": 1}
    model = lightgbm.LGBMClassifier(n_estimators=15, **settings)
    booster = model.fit(X, y, categorical_feature=[3]).booster_
    trees = freeze_booster(booster)
    unseen = table(n_classes, gaps=0.2, seed=1)[0]
    unseen[:5, 3] = [0, 39, 64, 500, -1]
    trees.check()
    assert (trees.rules == IN_SET).any()
    assert_equal(trees.apply(unseen), booster.predict(unseen, raw_score=True, num_threads=1))
    assert_equal(join_trees([trees, trees]).apply(unseen), 2 * trees.apply(unseen))


@CLASS_COUNTS
@pytest.mark.parametrize("kind", [RandomForestClassifier, ExtraTreesClassifier])
def test_forests_equal_scikit_learn(n_classes, kind):
    forest = kind(6, min_samples_leaf=2, random_state=0).fit(*table(n_classes, gaps=0.1))
    halves = (forest.estimators_[:2], forest.estimators_[2:])
    trees = join_trees([freeze_trees([member.tree_ for member in half]) for half in halves])
    unseen = table(n_classes, gaps=0.2, seed=1)[0]
    assert_equal(trees.apply(unseen) / 6, forest.predict_proba(unseen))


@pytest.mark.parametrize(("n_classes", "n_rows"), [(2, 160), (4, 160), (4, 400)])
def test_grown_trees_are_gini_trees_whichever_class_grows_them(n_classes, n_rows):
    X, y = table(n_classes, n_rows)
    weights = np.random.default_rng(0).uniform(0.5, 1.5, n_rows)
    trees = grow_forest(as_sample(X, y, weights), bootstrap=False, max_depth=2)
    tree = DecisionTreeClassifier(max_depth=2).fit(X, y, weights)
    assert_equal(trees.apply(X) / 100, tree.predict_proba(X))


def walk(trees, row):
    sums = np.zeros(trees.n_outputs)
    for node in trees.roots:
        while node >= 0:
            value, threshold = row[trees.columns[node]], trees.thresholds[node]
            if trees.rules[node] == IN_SET:
                left = value in np.flatnonzero(trees.sets[int(threshold)])
            else:
                left = trees.rules[node] == MISSING_LEFT if np.isnan(value) else value <= threshold
            node = trees.children[node, 0 if left else 1]
        entries = slice(*trees.leaf_starts[~node : ~node + 2])
        np.add.at(sums, trees.leaf_outputs[entries], trees.leaf_values[entries])
    return sums


@given(st.integers(0, 2**32 - 1))
def test_tree_kernels_equal_a_plain_walk(seed):
    rng = np.random.default_rng(seed)
    later = rng.integers(np.arange(1, 13)[:, None], 18, (12, 2))
    trees = Trees(
        roots=rng.integers(-3, 6, 4, np.int32),
        children=np.where(later < 12, later, 11 - later).astype(np.int32),
        columns=rng.integers(0, 3, 12, np.int32),
        thresholds=rng.integers(0, 3, 12).astype(float),
        rules=rng.integers(0, 3, 12, np.uint8),
        sets=rng.random((3, 3)) < 0.5,
        leaf_starts=np.array([0, 1, 1, 3, 4, 6, 8], np.int32),
        leaf_outputs=rng.integers(0, 2, 8, np.int32),
        leaf_values=rng.random(8, np.float32),
        n_inputs=3,
        n_outputs=2,
    )
    trees.check()
    X = rng.choice(np.array([-1, 0, 0, 1, 2, 3, np.nan], np.float32), (10, 3))
    expected = [walk(trees, row) for row in X]
    assert_equal(trees.apply(X), expected)
    assert_equal(trees.apply(sparse.csr_matrix(X)), expected)
    # Trees that lie in order are swept, if the rows are many.
    parts = [replace(trees, roots=np.array([root], np.int32)) for root in (0, -2, 0)]
    for each in (trees, join_trees(parts)):
        with mock.patch.object(_trees, "_MANY", 0):
            swept = each.apply(np.tile(X, (30, 1)))
        assert_equal(swept, [walk(each, row) for row in X] * 30)
        assert (swept[:10] == each.apply(X)).all()
    assert join_trees(parts)._sweepable


@CLASS_COUNTS
def test_pairwise_margins_equal_libsvm(n_classes):
    X, y = table(n_classes)
    machine = SVC(gamma=0.1, decision_function_shape="ovo").fit(X, y)
    kernel = KernelTable(X[machine.support_], np.ones(4), "gaussian", 0.1)
    margins = freeze_svc(machine, 1.0).margins(kernel.apply(X))
    first, second = np.triu_indices(n_classes, 1)
    ours = margins[:, first, second] * (-1 if n_classes == 2 else 1)
    assert_equal(ours, machine.decision_function(X))


@CLASS_COUNTS
def test_network_equals_scikit_learn(n_classes):
    X, y = table(n_classes)
    model = MLPClassifier((8, 4), max_iter=20, random_state=0).fit(X, y)
    logits = chain(freeze_network(model), X)
    logits = np.hstack([0 * logits, logits]) if n_classes == 2 else logits
    assert_equal(softmax(logits, axis=1), model.predict_proba(X))


def test_weighted_laplace_ridge_equals_scikit_learn():
    X, y = table(3)
    sample = as_sample(X, y, np.linspace(0.2, 1.8, len(y)))
    kernel = np.exp(-0.5 * pairwise_distances(X.astype(float)))
    theirs = KernelRidge(0.3, kernel="precomputed").fit(kernel, sample.signs, sample.weights)
    for centres in (X, X.copy()):  # solved exactly, then as an approximation on every row
        ours = KernelTable(centres, np.ones(4), "laplace", 0.5)
        layer = kernel_ridge(ours, sample, sample.signs, 0.3)
        assert_equal(chain([ours, layer], X), theirs.predict(kernel))


@pytest.mark.parametrize(
    ("pooling", "model"),
    [
        (1.0, LinearDiscriminantAnalysis(solver="lsqr")),
        pytest.param(
            0.0,
            QuadraticDiscriminantAnalysis(),
            marks=pytest.mark.skipif(OLD_SCIKIT_LEARN, reason="its QDA divides by n - 1"),
        ),
    ],
)
def test_discriminant_ends_equal_scikit_learn(pooling, model):
    X, y = table(4)
    logits = ClassMoments(as_sample(X, y)).model(pooling, 0.0).apply(X)
    assert_equal(softmax(logits, axis=1), model.fit(X.astype(float), y).predict_proba(X))


@CLASS_COUNTS
@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("svm", SVC()),
        ("ridge", RidgeClassifier()),
        ("kridge", KernelRidge(kernel="poly", degree=2)),
        ("klogistic", LogisticRegression()),
        ("gkridge", RidgeClassifierCV(alphas=np.logspace(-3, 3, 7))),
        ("knn1", KNeighborsClassifier(1)),
        ("knn3", KNeighborsClassifier(3)),
        ("nb", GaussianNB()),
        ("mlp", lbfgs_network((10,), "tanh", max_iter=100, random_state=7)),
    ],
)
def test_paper_learners_equal_one_against_the_rest(name, model, n_classes):
    (X, y), unseen = table(n_classes, 80, 0.05), as_features(table(n_classes, 50, 0.1, 1)[0])
    frozen = PAPER[name].fit(as_features(X), y, None, n_classes, 7)
    train, test = (frozen.encoding.apply(rows) for rows in (X.astype(float), unseen.values))
    if name != "mlp":
        train, test = train.astype(float), test.astype(float)
    if name in ("klogistic", "gkridge"):
        kernel = frozen.stages[0]
        values, vectors = np.linalg.eigh(kernel.apply(kernel.centres))
        train, test = (kernel.apply(rows) @ vectors / np.sqrt(values) for rows in (train, test))
    if name == "gkridge":  # one penalty serves all the classes
        expected = model.fit(train, y).decision_function(test).reshape(len(test), -1)
    elif name == "kridge":
        expected = model.fit(train, as_sample(train, y).signs).predict(test)
    else:
        members = (
            clone(model).fit(train, signs, np.ones(80))
            if name == "mlp"
            else clone(model).fit(train, signs)
            for signs in as_sample(train, y).signs.T
        )
        expected = np.column_stack(
            [
                2 * member.predict_proba(test)[:, 1] - 1
                if hasattr(member, "predict_proba")
                else member.decision_function(test)
                for member in members
            ]
        )
    expected = np.hstack([-expected, expected]) if n_classes == 2 else expected
    assert frozen.kind == "margin"
    assert_equal(frozen.scores(unseen), expected.clip(-1, 1))


def test_tied_neighbours_share_the_last_place():
    rows = np.array([[0], [1], [-1], [1], [5]], np.float32)
    labels = np.array([0, 1, 1, 2, 0], np.int32)
    votes = NeighbourTable(rows, labels, np.ones(5), np.ones(1), 2, False, 3).apply(rows[:1])
    assert_equal(votes, [1 / 2, 1 / 3, 1 / 6])


@pytest.fixture(scope="module")
def fitted():
    X, y = table(3, 90, 0.1)
    features = as_features(X)
    learners = [*resolve_pool("default"), PAPER["nb"]]
    return features, [learner.fit(features, y, None, 3, 0) for learner in learners]


def test_threads_and_chunks_change_nothing(fitted, monkeypatch):
    features, models = fitted
    expected = [model.scores(features) for model in models]
    with ThreadPoolExecutor(8) as threads:
        results = list(threads.map(lambda model: model.scores(features), models * 8))
    np.testing.assert_array_equal(results, expected * 8)
    monkeypatch.setattr(_model, "_CHUNK_CELLS", 500)
    np.testing.assert_allclose([model.scores(features) for model in models], expected, atol=1e-9)


def test_no_rows_and_wrong_width(fitted):
    features, models = fitted
    assert models[0].scores(features.take(np.arange(0))).shape == (0, 3)
    with pytest.raises(InputError, match="4 features, but got 3"):
        models[0].scores(replace(features, values=features.values[:, :3]))


def damaged(value):
    """Copies of a record, each with one thing wrong somewhere inside."""
    if is_dataclass(value):
        assert tag_of(value)
        for field in (each for each in fields(value) if getattr(value, each.name) is not None):
            for wrong in (None, *damaged(getattr(value, field.name))):
                yield replace(value, **{field.name: wrong})
    elif isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from ((*value[:index], wrong, *value[index + 1 :]) for wrong in damaged(item))
    elif isinstance(value, np.ndarray):
        yield value.astype(np.float16)
        yield value[None, None]
        if value.size:
            yield value[1:] if value.ndim == 1 and value.dtype != np.int32 else value.ravel()[0]
        if value.size and value.dtype == np.int32:
            yield from (np.full_like(value, wrong) for wrong in (2**31 - 1, -(2**31)))
    else:
        assert isinstance(value, bool | int | float | str)
        yield {bool: 2, int: -1, float: np.nan, str: "other"}[type(value)]


def test_models_are_plain_records_and_damage_is_refused(fitted):
    for model in fitted[1]:
        model.check()
        for copy in damaged(model):
            with pytest.raises(ValueError):  # noqa: PT011
                copy.check()


def test_a_looping_tree_is_refused(fitted):
    trees = fitted[1][0].stages[0]
    with pytest.raises(ValueError, match="loop"):
        replace(trees, children=np.zeros_like(trees.children)).check()


def test_records_import_without_the_libraries_that_fit_them():
    code = (
        "import sys, evoensemble.learners._frozen; print({'sklearn', 'lightgbm'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
