"""Monotone constraints, by sweeps of a column against which the data itself goes."""

import copy

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from evoensemble import (
    GPEnsembleClassifier,
    GPEnsembleRegressor,
    HeterogeneousBaggingClassifier,
    HeterogeneousBaggingRegressor,
    InputError,
    load,
    save,
)
from evoensemble.formula._code import Compiler
from evoensemble.formula._tree import apply, score
from tests.notices import notices  # noqa: F401

WAYS = {"debt": 1, "age": -1}
QUICK = {"features": "none", "cv": 2, "random_state": 0}


def loans(n_rows=300, seed=0):
    """Risk mostly rises with debt and falls with age, but each has a stretch that does not."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"region": rng.choice(["north", "south", "west"], n_rows)})
    X["income"], X["debt"] = rng.lognormal(0, 0.5, n_rows), rng.normal(0, 1.5, n_rows)
    X["age"] = rng.integers(20, 70, n_rows).astype(float)
    risk = X["debt"] - 2 * np.sin(2 * X["debt"]) - np.abs(X["age"] - 35) / 10 + 1.5
    risk += (X["region"] == "west") - np.log(X["income"]) + rng.normal(0, 0.4, n_rows)
    X.loc[::7, "income"], X.loc[::13, "debt"], X.loc[::17, "region"] = np.nan, np.nan, None
    return X, risk


def target(model, risk):
    return risk > 0 if hasattr(model, "predict_proba") else np.exp(risk / 3)


def fitted(model):
    X, risk = loans()
    return model.fit(X, target(model, risk))


def steps(model, column, prepare=lambda rows: rows):
    """The changes of the output along a sweep, in the constraint's direction, for a few rows."""
    rows, seen = loans(8, seed=5)[0], loans()[0][column].dropna().to_numpy()
    far = 10.0 ** np.array([2, 3, 6, 15, 30])
    grid = np.r_[far, -far, np.linspace(seen.min(), seen.max(), 60), seen[:10]]
    single = grid.astype(np.float32)
    near = np.nextafter(grid, np.inf), np.nextafter(single, np.float32(np.inf)), grid * 1.000001
    grid = np.unique(np.concatenate([grid, single, *near]))
    swept = prepare(rows.loc[rows.index.repeat(len(grid))].assign(**{column: np.tile(grid, 8)}))
    said = model.predict_proba(swept)[:, 1] if hasattr(model, "classes_") else model.predict(swept)
    said = said.reshape(8, -1)
    return WAYS[column] * np.diff(said) / np.maximum(np.abs(said[:, 1:]), 1)


def assert_monotone(model, **options):
    moves = [steps(model, column, **options) for column in WAYS]
    assert min(each.min() for each in moves) >= -1e-12
    assert moves[0].sum(axis=1).min() > 0.1  # and it does use the column


def test_without_the_constraint_the_sweep_finds_violations():
    model = fitted(GPEnsembleClassifier(["lgbm"], generations=0, **QUICK))
    assert steps(model, "debt").min() < -0.05
    assert steps(model, "age").min() < -0.01


@pytest.mark.parametrize(
    "model",
    [
        GPEnsembleClassifier(["lgbm_shallow", "lgbm_random", "et", "logit"], **QUICK),
        GPEnsembleRegressor(["lgbm_log", "tree_random", "linear"], **QUICK),
        GPEnsembleClassifier(preset="glass", **QUICK),
        GPEnsembleRegressor(preset="glass", **QUICK),
        HeterogeneousBaggingClassifier(n_bags=4, random_state=0),
        HeterogeneousBaggingRegressor(["tree", "linear"], n_bags=4, random_state=0),
    ],
    ids=["classes", "numbers", "glass", "glass numbers", "bagging", "bagging numbers"],
)
def test_every_point_of_the_menu_keeps_to_it_and_so_does_a_refit(model, tmp_path):
    model, (X, risk) = fitted(model.set_params(monotone=WAYS)), loans()
    assert_monotone(model)
    for point in model.menu_.query("not chosen").index if hasattr(model, "menu_") else ():
        assert_monotone(copy.copy(model).choose(point, X, target(model, risk)))
    save(model, tmp_path / "model.evo")
    X, risk = loans(seed=1)
    assert_monotone(load(tmp_path / "model.evo").refit(X, target(model, risk)))


def test_features_may_use_the_column_where_their_direction_is_certain():
    features = ["debt / abs(income)", "age - 10 * debt", "max(debt, income)", "debt > 1"]
    settings = QUICK | {"features": features, "monotone": WAYS}
    model = fitted(GPEnsembleClassifier(["lgbm", "logit"], **settings))
    assert len(model.features_) == 4
    assert_monotone(model)
    X, risk = loans(seed=1)
    assert_monotone(model.refit(X, risk > 0))


@pytest.mark.parametrize(
    "feature",
    ["debt / income", "debt + age", "1 / debt", "debt^2", "exp(debt)", "mean(debt by region)"],
)
def test_a_feature_that_could_undo_it_is_refused(feature):
    with pytest.raises(InputError, match="could go against a monotone column"):
        fitted(GPEnsembleClassifier(["logit"], features=[feature], monotone=WAYS))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_the_columns_of_an_array_go_by_position(form):
    def prepare(rows):
        return form(rows[["income", "debt", "age"]].fillna(0).to_numpy())

    X, risk = loans()
    model = GPEnsembleClassifier(["lgbm", "logit"], monotone={1: 1, 2: -1}, **QUICK)
    assert_monotone(model.fit(prepare(X), risk > 0), prepare=prepare)


def test_learners_that_cannot_comply_are_left_out_and_named(notices):  # noqa: F811
    pool = ["logit", "knn", ("own", LogisticRegression())]
    model = fitted(GPEnsembleClassifier(pool, monotone=WAYS, **QUICK))
    assert model.skipped_ == dict.fromkeys(
        ["knn", "own"], "it cannot keep to a monotone constraint"
    )
    assert "left out learner 'knn', 'own'" in notices()
    assert model.formula_.learners == ("logit",)


def test_a_cache_of_unconstrained_fits_is_not_reused(tmp_path):
    model = fitted(GPEnsembleClassifier(["lgbm"], generations=0, memory=tmp_path, **QUICK))
    assert_monotone(fitted(model.set_params(monotone=WAYS)))


def test_a_refit_keeps_the_constraints_of_the_fit_and_takes_no_others():
    model, (X, risk) = fitted(GPEnsembleClassifier(["lgbm"], monotone=WAYS, **QUICK)), loans()
    assert_monotone(model.set_params(monotone=None).refit(X, risk > 0))
    with pytest.raises(InputError, match="monotone is not what the model was fitted with"):
        model.set_params(monotone=WAYS | {"income": -1}).refit(X, risk > 0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotone": {"dept": 1}}, "no column 'dept'; did you mean 'debt'"),
        ({"monotone": {"region": 1}}, "'region' holds categories"),
        ({"monotone": {"id": 1}}, "'id' holds identifiers"),
        *(({"monotone": {"debt": way}}, "use 1 or -1") for way in (2, "+", True, np.ones(2))),
        ({"monotone": ["debt"]}, "must map columns"),
        ({"monotone": {"debt": 1, "Debt": -1}}, "both directions"),
        ({"monotone": WAYS, "preset": "paper"}, "cannot be made monotone"),
        ({"monotone": WAYS, "estimators": ["knn"]}, "none of 'knn' can keep"),
    ],
)
def test_what_cannot_be_promised_is_refused(settings, message):
    X, risk = loans()
    with pytest.raises(InputError, match=message):
        GPEnsembleClassifier(**settings).fit(X.assign(id=X.index), risk > 0)


def test_more_classes_have_no_direction():
    X, risk = loans()
    with pytest.raises(InputError, match="there are 3 classes"):
        HeterogeneousBaggingClassifier(monotone=WAYS).fit(X, np.digitize(risk, [-1, 1]))


def test_the_quick_logarithm_never_falls_from_one_float_to_the_next():
    """A blend's only inexact function. Every mantissa is tried, and so each seam of its series."""
    cells = np.arange(*np.array([0.25, 1], np.float32).view(np.int32), dtype=np.int32)
    cells, logs = cells.view(np.float32)[None], np.empty((1, len(cells)), np.float32)
    Compiler([("p", False)], 1).compile(apply("log", score("p"))).evaluate(cells, logs)
    assert (logs[0, 1:] >= logs[0, :-1]).all()
