"""Each record's graph against the record's own arithmetic."""

from dataclasses import replace
from typing import get_args

import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special

from evoensemble.data._features import Features
from evoensemble.data._schema import Schema
from evoensemble.exporters._functions import asinh, erfc
from evoensemble.exporters._graph import DOUBLE, Graph
from evoensemble.exporters._learners import CONVERTERS, convert
from evoensemble.exporters._probes import probe_rows
from evoensemble.learners._bagged import prepare_for_bags
from evoensemble.learners._extended import ExtendedPredictor
from evoensemble.learners._frozen._encoding import Encoding
from evoensemble.learners._frozen._model import Stage
from evoensemble.learners._frozen._neighbours import NeighbourTable
from evoensemble.learners._frozen._trees import Trees
from evoensemble.learners._frozen._user import UserPredictor
from evoensemble.learners._pools import resolve_pool
from evoensemble.learners._protocol import NotApplicable
from evoensemble.learners._variants import varied_pool
from evoensemble.learners.classic._ibk import fit_ibk
from evoensemble.learners.classic._smo import PairwiseMachines
from evoensemble.storage._format import RECORDS, record_class

POOLED = {f"{pool}-{each.name}": each for pool in ("best", "paper") for each in resolve_pool(pool)}


def through_onnx(function, values):
    graph = Graph(["x", "y"])
    graph.output("y", function(graph.input("x", DOUBLE, values.shape[1], doc="")), np.float64, None)
    session = onnxruntime.InferenceSession(graph.finish("test", {}).SerializeToString())
    assert len(session.run(None, {"x": np.empty((0, values.shape[1]))})[0]) == 0
    return session.run(None, {"x": values.astype(np.float64)})[0]


def assert_same_scores(model, features, tolerance=1e-5):
    values = features.values.toarray() if features.is_sparse else features.values
    theirs = through_onnx(lambda x: convert(model, x), values)
    np.testing.assert_allclose(theirs, model.scores(features), atol=tolerance, equal_nan=False)


def table(n_classes, seed, n_rows=120):
    """A plain, a heavy-tailed and a whole number, and two categories, all with gaps."""
    rng = np.random.default_rng(seed)
    numbers = [rng.normal(50, 3, n_rows), rng.lognormal(0, 2, n_rows)]
    X = np.column_stack([*numbers, *(rng.integers(size, size=n_rows) for size in (4, 2, 7))])
    signal = X[:, 0] / 3 + np.log(X[:, 1]) / 2 + X[:, 4] % 3 + rng.normal(size=n_rows) / 2
    X[rng.random(X.shape) < 0.1] = np.nan
    features = Features(X, np.array([0, 0, 0, 2, 7], np.int32), tuple("abcde"))
    return features, signal.argsort().argsort() * n_classes // n_rows


def old_and_new(features):
    """The training rows, whose values are thresholds and exact neighbours; new ones; outliers."""
    odd = [[np.nan] * 5, [1e30, -1e30, 0, 0, 0], [0, 1e-30, 1e5, 1, 6]]
    return replace(features, values=np.vstack([features.values, table(2, 1)[0].values, odd]))


def test_every_stage_and_learner_has_a_converter():
    learners = {
        kind for kind in map(record_class, RECORDS) if callable(getattr(kind, "scores", None))
    }
    wanted = {*get_args(Stage), *get_args(Encoding), *learners}
    wanted -= {UserPredictor, ExtendedPredictor}  # these wrap another, and need the schema
    assert len(wanted) > 15
    assert wanted - CONVERTERS.keys() == set()


@pytest.mark.parametrize("n_seen", [2, 3])
@pytest.mark.parametrize("name", POOLED)
def test_pooled_learners(name, n_seen):
    features, y = table(n_seen, 0)
    y = np.where(y == 2, 3, y)  # so that one class of four is absent
    try:
        model = POOLED[name].fit(features, y, None, y.max() + 1, 0)
    except NotApplicable as reason:
        pytest.skip(str(reason))
    assert_same_scores(model, old_and_new(features))


@pytest.mark.parametrize("name", ["lgbm", "rf", "logit"])
def test_learners_of_sparse_tables(name):
    features, y = table(3, 0)
    values = sparse.csr_matrix(np.where(features.values > 1, features.values, 0))
    features = Features(values, np.zeros(5, np.int32), features.names)
    assert_same_scores(POOLED[f"best-{name}"].fit(features, y, None, 3, 0), features)


@pytest.mark.parametrize(("n_seen", "n_rows"), [(1, 5), (2, 4), (2, 120), (4, 120)])
@pytest.mark.parametrize("learner", varied_pool(table(2, 0)[0]), ids=lambda each: each.name)
def test_classic_learners_and_their_variants(learner, n_seen, n_rows):
    features, y = table(n_seen, 0, n_rows)
    prepared = prepare_for_bags(features, y + 1, None, n_seen + 1)
    bag = np.random.default_rng(0).integers(n_rows, size=n_rows)
    model = learner.fit_bag(prepared, bag, 0)
    assert_same_scores(model, old_and_new(features), 1e-7)
    probes = probe_rows(Schema(features.names, False, {}), [model])
    assert np.isfinite(probes[0]).all()


def test_a_margin_of_zero_votes_for_the_first_class_whatever_the_rounding():
    ones, classes = np.ones(3), np.arange(2, dtype=np.int32)
    terms = np.array([[0.1, 0.2, -0.3]])  # their sum is above 0 in any order
    model = PairwiseMachines(
        np.zeros(3, np.int32), 2, classes, ones, 0 * ones, ones, terms, np.zeros(1)
    )
    features = Features(np.ones((1, 3)), model.n_categories, tuple("abc"))
    assert model.scores(features).tolist() == [[1, 0]]
    assert_same_scores(model, features)


@pytest.mark.parametrize("k", [1, 4, 500])
def test_tied_and_repeated_classic_neighbours(k):
    features, y = table(3, 0)
    features = replace(features, values=(features.values * [0.1, 0, 1, 1, 1]).round())
    bag = np.random.default_rng(0).integers(120, size=120)
    model = fit_ibk(prepare_for_bags(features, y, None, 3), bag, n_neighbors=k)
    assert_same_scores(model, old_and_new(features), 1e-12)


@pytest.mark.parametrize("tapered", [False, True])
def test_tied_neighbours_share_the_last_place(tapered):
    rng = np.random.default_rng(0)
    rows, queries = rng.integers(3, size=(2, 40, 3)).astype(np.float32)
    labels = rng.integers(3, size=40, dtype=np.int32)
    stage = NeighbourTable(rows, labels, rng.uniform(1, 2, 40), np.full(3, 0.7), 4, tapered, 3)
    theirs = through_onnx(lambda x: convert(stage, x), queries)
    np.testing.assert_allclose(theirs, stage.apply(queries), atol=1e-6)


@given(st.integers(0, 2**32 - 1), st.integers(1, 3))
def test_any_trees_at_their_thresholds(seed, n_outputs):
    rng = np.random.default_rng(seed)
    later, rules = rng.integers(np.arange(1, 13)[:, None], 18, (12, 2)), rng.integers(0, 3, 12)
    # float32 rounds 0.1 up and 0.7 down.
    cuts = rng.choice([0.1, 0.7, 1, 1e300, np.inf], 12)
    trees = Trees(
        roots=rng.integers(-3, 6, 4, np.int32),
        children=np.where(later < 12, later, 11 - later).astype(np.int32),
        columns=rng.integers(0, 3, 12, np.int32),
        thresholds=np.where(rules == 2, rng.integers(0, 3, 12), cuts),
        rules=rules.astype(np.uint8),
        sets=rng.random((3, 3)) < 0.5,
        leaf_starts=np.array([0, 1, 1, 3, 4, 6, 8], np.int32),
        leaf_outputs=rng.integers(0, n_outputs, 8, np.int32),
        leaf_values=rng.random(8, np.float32),
        n_inputs=3,
        n_outputs=n_outputs,
    )
    X = rng.choice([-1, 0, 0.1, 0.7, 1, 1 + 1e-12, 2, 3, np.nan], (30, 3))
    theirs = through_onnx(lambda x: convert(trees, x), X)
    np.testing.assert_allclose(theirs, trees.apply(X.astype(np.float32)), atol=1e-6)


@pytest.mark.parametrize(
    ("ours", "theirs", "sizes"),
    [
        (asinh, np.arcsinh, np.logspace(-250, 250, 2001)),
        (erfc, special.erfc, np.linspace(0, 25, 2001)),
    ],
)
def test_functions_keep_double_precision(ours, theirs, sizes):
    values = np.stack([sizes, -sizes])
    np.testing.assert_allclose(through_onnx(ours, values), theirs(values), rtol=1e-11)
