import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_pinball_loss, root_mean_squared_error
from sklearn.model_selection import TimeSeriesSplit
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from evoensemble import (
    EvoensembleWarning,
    Formula,
    FormulaFusionRegressor,
    GPEnsembleClassifier,
    GPEnsembleRegressor,
    HeterogeneousBaggingRegressor,
    InputError,
    load,
    save,
)
from tests.estimators.test_gp_ensemble import expected_failures
from tests.made_up import noisy_numbers, prices

pytestmark = pytest.mark.filterwarnings("ignore::evoensemble.EvoensembleWarning")
X, Y = prices()
NEW, TRUTH = prices(1500, seed=1)
SMOOTH = ("linear", "gam")


def fusion(estimators=SMOOTH, **settings):
    quick = {"features": "none", "cv": 3, "generations": 6, "random_state": 0}
    return GPEnsembleRegressor(list(estimators), **quick | settings)


def bagging(estimators=("linear", "tree"), **settings):
    quick = {"n_bags": 4, "cv": 3 if settings.get("preset") else None, "random_state": 0}
    return HeterogeneousBaggingRegressor(list(estimators), **quick | settings)


def blend(**settings):
    return FormulaFusionRegressor(**{"random_state": 0} | settings)


EACH_TABLE_METHOD = pytest.mark.parametrize(
    "make",
    [fusion, partial(bagging, SMOOTH), partial(bagging, SMOOTH, preset="paper")],
    ids=["fusion", "bagging", "paper"],
)


@parametrize_with_checks(
    [fusion([Ridge()], cv=2, generations=1), blend(generations=1), bagging([Ridge()], n_bags=2)],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_contract(estimator, check, few_generations):
    check(estimator)


@pytest.mark.parametrize(
    "model",
    [
        GPEnsembleRegressor(cv=3, features="none", random_state=0),
        GPEnsembleRegressor(preset="fast", random_state=0),
        fusion(preset="paper", population_size=20),
        HeterogeneousBaggingRegressor(n_bags=12, random_state=0),
        bagging(["gam", "tree", "knn"], preset="paper"),
    ],
    ids=["default", "fast", "paper", "bagging", "paper bagging"],
)
def test_each_preset_predicts_estimates_and_survives_a_file(model, tmp_path):
    predicted = model.fit(X, Y).predict(NEW)
    assert model.score(NEW, TRUTH) > 0.7
    error = root_mean_squared_error(TRUTH, predicted)
    assert abs(model.estimate_["rmse"] - error) < 3.5 * model.estimate_se_["rmse"]
    assert set(model.estimate_) == {"rmse", "mae", "r2", "rmsle", "mape", "poisson_deviance"}
    assert model.leaderboard_["name"].iloc[-1] == "constant"
    assert not hasattr(model, "classes_")
    assert not hasattr(model, "predict_proba")
    save(model, tmp_path / "model.evo")
    for copy in (load(tmp_path / "model.evo"), pickle.loads(pickle.dumps(model))):
        assert type(copy) is type(model)
        np.testing.assert_array_equal(copy.predict(NEW), predicted)
        np.testing.assert_array_equal(copy.predict_interval(NEW), model.predict_interval(NEW))
    np.testing.assert_allclose(model.predict(NEW[:1]), predicted[:1], rtol=1e-12)


@EACH_TABLE_METHOD
def test_the_targets_unit_costs_no_accuracy(make):
    def error(factor, shift):
        predicted = make().fit(X, Y * factor + shift).predict(NEW)
        return root_mean_squared_error(TRUTH, (predicted - shift) / factor)

    errors = [error(1e-12, 0), error(1e9, 0), error(1e-3, 1e12)]
    assert errors == pytest.approx([error(1, 0)] * 3, rel=0.03)


def test_the_printed_formula_gives_the_predictions_in_the_targets_units():
    scores, y = noisy_numbers()
    model = blend().fit(scores, y)
    assert {"m0", "m1"} <= set(model.formula_.learners) <= {"m0", "m1", "m2"}
    by_hand = eval(model.formula_.expression, {"max": np.maximum}, scores)
    np.testing.assert_allclose(model.predict(scores), by_hand)
    np.testing.assert_array_equal(Formula.parse(str(model.formula_)).predict(scores), by_hand)


@pytest.mark.parametrize("metric", ["rmse", "mae"])
@pytest.mark.parametrize(("factor", "shift"), [(0.001, 0), (1000, 0), (1, 1e4)])
def test_predictions_in_other_units_blend_as_well(metric, factor, shift):
    scores, y = noisy_numbers()
    moved = scores | {"m0": scores["m0"] * factor + shift}
    plain, other = (blend(metric=metric, generations=0).fit(each, y) for each in (scores, moved))
    assert other.score(moved, y) == pytest.approx(plain.score(scores, y), abs=0.003)


def test_evolution_finds_a_rule_that_no_weighted_mean_can_follow():
    a, b, noise = np.random.default_rng(0).normal(100, 10, (3, 2000))
    y = np.maximum(a, b) + noise / 10 - 10
    model = blend().fit({"a": a[:1000], "b": b[:1000]}, y[:1000])
    assert "beat the best simple blend" in model.note_
    assert root_mean_squared_error(y[1000:], model.predict({"a": a[1000:], "b": b[1000:]})) < 1.3


@pytest.mark.parametrize(
    ("metric", "factor"),
    [
        ("rmse", np.exp(0.5)),
        ("poisson_deviance", np.exp(0.5)),
        ("mae", 1),
        ("rmsle", 1),
        ("mape", np.exp(-1)),
    ],
)
def test_the_formula_is_fitted_for_the_metric(metric, factor):
    """With log-normal noise, each metric has its own best multiple of the median."""
    rng = np.random.default_rng(0)
    median = rng.uniform(100, 1000, 6000)
    model = blend(metric=metric, generations=0).fit({"m": median}, rng.lognormal(np.log(median)))
    assert model.predict({"m": [550.0]})[0] == pytest.approx(550 * factor, rel=0.1)
    assert model.leaderboard_.columns[2] == metric


def test_a_users_metric_moves_the_predictions_its_way():
    scores, y = noisy_numbers()
    model = blend(metric=lambda y, said: -mean_pinball_loss(y, said, alpha=0.9)).fit(scores, y)
    assert np.mean(y < model.predict(scores)) == pytest.approx(0.9, abs=0.04)
    with pytest.raises(InputError, match="Negate it"):
        blend(metric=root_mean_squared_error).fit(scores, y)


@pytest.mark.parametrize("make", [fusion, bagging])
def test_noise_gives_the_mean_and_says_so(make):
    y = np.random.default_rng(0).normal(7, 1, len(X))
    with pytest.warns(EvoensembleWarning, match=r"Found nothing.*than a constant"):
        model = make().fit(X, y)
    np.testing.assert_allclose(model.predict(NEW), y.mean(), atol=0.01)
    assert model.estimate_["r2"] < 0.02


@EACH_TABLE_METHOD
def test_rows_without_weight_teach_nothing(make):
    spoilt = np.arange(len(Y)) % 4 == 0
    model = make().fit(X, Y.where(~spoilt, -1e9), sample_weight=~spoilt)
    assert model.score(NEW, TRUTH) > 0.6
    assert model.estimate_["r2"] > 0.6


@pytest.mark.parametrize("make", [fusion, bagging])
def test_groups_keep_a_memorised_target_out_of_the_estimate(make):
    rng, groups = np.random.default_rng(0), np.arange(200).repeat(3)
    rows, y = rng.normal(size=(200, 3))[groups], rng.normal(size=200)[groups]
    rows += rng.normal(0, 1e-3, rows.shape)
    assert make(["tree"]).fit(rows, y, groups=groups).estimate_["r2"] < 0.1


def test_time_order_leaves_the_first_rows_unscored():
    model = fusion(cv=TimeSeriesSplit(4)).fit(X, Y)
    scores = model.oof_scores_["gam"]
    assert np.isnan(scores[:60]).all()
    assert np.corrcoef(scores[60:], Y[60:])[0, 1] > 0.8
    assert np.mean(scores[60:]) == pytest.approx(Y[60:].mean(), rel=0.1)


def test_features_are_evolved_for_a_number():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(700, 4)), columns=list("abcd"))
    y = table.a * table.b * table.c + rng.normal(0, 0.1, 700)
    model = fusion(["linear"], features="auto", preset="fast").fit(table[:500], y[:500])
    assert model.features_["feature"][0] == "a * b * c"
    assert model.score(table[500:], y[500:]) > 0.95


def test_text_is_read_for_a_number():
    rng = np.random.default_rng(0)
    words = rng.choice(["superb", "poor", "the", "red", "wine", "with", "oak", "dry"], (300, 9))
    y = 85 + 2.0 * (words == "superb").sum(axis=1) - 2 * (words == "poor").any(axis=1)
    table = pd.DataFrame({"review": [" ".join(row) for row in words]})
    assert fusion(["linear"], features="auto", text=["review"]).fit(table, y).estimate_["r2"] > 0.5


def test_another_point_of_the_menu_has_its_own_intervals():
    model = fusion(["linear", "rbf"]).fit(X, Y)
    before = np.diff(model.predict_interval(NEW)).mean()
    model.choose(len(model.menu_), X, Y.map("${:,.2f}".format))
    assert model.formula_.learners == ("linear",)
    lower, upper = model.predict_interval(NEW).T
    assert np.mean(upper - lower) > before
    assert np.mean((lower <= TRUTH) & (upper >= TRUTH)) == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("make", [fusion, bagging])
def test_workers_and_a_cache_change_nothing(make, tmp_path):
    alone = make().fit(X, Y).predict_interval(NEW)
    for settings in ({"n_jobs": 2, "memory": tmp_path}, {"memory": tmp_path}):
        np.testing.assert_array_equal(make(**settings).fit(X, Y).predict_interval(NEW), alone)
    assert any(tmp_path.iterdir())


def test_a_users_regressors_join_unfitted_or_fitted(tmp_path):
    rows, new = X[["width", "noise"]], NEW[["width", "noise"]]
    own = [Ridge(), DecisionTreeRegressor(max_depth=3)]
    model = fusion(own).fit(rows, Y)
    assert set(model.oof_scores_) == {"ridge", "decision_tree"}
    save(model, tmp_path / "own.evo")
    np.testing.assert_array_equal(load(tmp_path / "own.evo").predict(new), model.predict(new))
    given = fusion([Ridge().fit(new, TRUTH)], prefit=True).fit(rows, Y)
    assert given.formula_.learners == ("ridge",)
    assert given.score(new, TRUTH) > 0.25


@pytest.mark.parametrize("make", [lambda: fusion(["linear", "lgbm"]), bagging])
def test_a_sparse_table_works(make):
    rows = sparse.random(300, 12, 0.4, "csr", random_state=0)
    y = rows @ np.arange(12.0)
    model = make().fit(rows, y)
    assert model.score(rows, y) > 0.95
    assert model.predict_interval(rows).shape == (300, 2)


def test_a_target_that_was_never_negative_is_never_predicted_so():
    model = fusion(["linear"]).fit(X, Y)
    far = NEW[:5].assign(width=-9.0)
    assert not model.predict(far).any()
    assert model.predict_interval(far).min() == 0
    assert fusion(["linear"]).fit(X, Y - 1000).predict(far).max() < -1000


def test_amounts_are_read_as_cells_are():
    written = fusion().fit(X, Y.round().map("${:,.0f}".format))
    assert written.formula_ == fusion().fit(X, Y.round()).formula_


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (Y.astype(object).where(Y.index != 7, "unsold"), {}, "'unsold' at row index 7"),
        (Y.where(Y.index != 7, np.inf), {}, "infinity in 1 row, first at row index 7"),
        (Y.where(Y.index > 2), {}, "no number for 3 rows"),
        (0 * Y + 5, {}, "is 5 in all 300 rows"),
        (Y.where(Y.index > 1, -1), {"metric": "rmsle"}, "negative, as it is in 2 of 300"),
        (Y.where(Y.index > 1, 0), {"metric": "mape"}, "is 0, as it is in 2 of 300"),
        (Y, {"metric": "accuracy"}, "is for classification"),
        (Y, {"estimators": [LogisticRegression()]}, "is not a regressor"),
        (Y, {"estimators": ["svm"]}, "unknown learner 'svm'.*'linear'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(y, settings, message):
    with pytest.raises(InputError, match=message):
        fusion(**settings).fit(X, y)


def test_a_classifier_points_to_the_regressor():
    with pytest.raises(InputError, match=r"continuous.*regressor"):
        GPEnsembleClassifier().fit(X, Y)


@pytest.mark.parametrize("preset", ["default", "paper", "paper-add"])
@pytest.mark.parametrize(("n_folds", "size"), [(40, 1), (5, 40)])
def test_a_folds_numbers_are_not_read_back_from_the_mean_of_the_others(preset, n_folds, size):
    rng, folds = np.random.default_rng(0), np.arange(n_folds).repeat(size)
    y = rng.normal(size=n_folds)[folds] + rng.normal(0, 0.3, len(folds))
    means = np.array([y[folds != fold].mean() for fold in folds])
    model = blend(preset=preset, generations=2, population_size=20)
    model.fit({"mean": means}, y, groups=folds)
    assert model.formula_.learners == ()
    assert model.estimate_["rmse"] > 0.95 * y.std()
