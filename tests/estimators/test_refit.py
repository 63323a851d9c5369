"""The same model on next month's rows."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from evoensemble import (
    GPEnsembleClassifier,
    GPEnsembleRegressor,
    HeterogeneousBaggingClassifier,
    InputError,
    load,
    report,
    save,
)
from tests.made_up import mixed_table, prices
from tests.notices import notices  # noqa: F401

FORMAT_1 = Path(__file__).parents[1] / "storage" / "fixtures" / "v1"
QUICK = {"cv": 2, "generations": 0, "random_state": 0}


def month(number, n_rows=240):
    """From the second on there is a new plan, whose customers leave, and another complaint."""
    rng = np.random.default_rng(number)
    X = pd.DataFrame({"debt": rng.uniform(1, 9, n_rows), "income": rng.uniform(2, 6, n_rows)})
    X["plan"] = rng.choice(["basic", "plus", "app"][: 2 + bool(number)], n_rows)
    X["joined"] = pd.Timestamp(2024, 1 + number, 1) + pd.to_timedelta(X.index % 28, "D")
    X["remark"] = rng.choice(["all is well", "too slow", "too dear"][: 2 + bool(number)], n_rows)
    risk = 2 * (X["debt"] / X["income"] - 1.8) + 4 * (X["plan"] == "app")
    risk += 3 * (X["remark"] == "too dear") + rng.logistic(0, 0.5, n_rows)
    return X, pd.Series(np.where(risk > 0, "yes", "no"))


@pytest.fixture(scope="module")
def first():
    made = {"features": ["debt / income", "target(plan)"], "text": ["remark"]}
    return GPEnsembleClassifier(["lgbm", "logit"], **made, **QUICK).fit(*month(0))


@pytest.fixture
def model(first):
    return copy.copy(first)


def reloaded(model, tmp_path):
    save(model, tmp_path / "model.evo")
    return load(tmp_path / "model.evo")


def test_it_learns_new_categories_and_words_under_the_same_formula(first, model, tmp_path):
    X, y = month(1)
    model = reloaded(model.set_threshold(0.4), tmp_path)
    estimate = model.estimate_
    assert model.refit(X[X.columns[::-1]], y) is model
    assert (model.formula_, model.estimate_) == (first.formula_, estimate)
    for shown in (lambda m: m.features_, lambda m: m.thresholds_, report.importance):
        pd.testing.assert_frame_equal(shown(model), shown(first))
    X, y = month(2)
    assert first.score(X, y) < 0.65 < 0.8 < model.score(X, y)
    assert [report.drift(m, X).loc["plan", "missing"] > 0 for m in (first, model)] == [True, False]
    for each in (model, reloaded(model, tmp_path), pickle.loads(pickle.dumps(model))):
        assert ((each.predict(X) == "yes") == (model.predict_proba(X)[:, 1] >= 0.4)).all()
    assert "app" in report.effect(model, "plan").to_string()


def test_the_estimate_is_marked_once_and_stays_so(first, model, tmp_path):
    model = reloaded(model.refit(*month(1)).refit(*month(2)), tmp_path)
    assert "earlier data" not in first.note_ + first._repr_html_()
    assert "earlier data" in model._repr_html_()
    for point in model.menu_.index:
        assert model.choose(point, *month(2)).set_threshold(0.3).note_.count("earlier data") == 1


def test_the_earlier_rows_scores_are_gone(model):
    assert hasattr(model, "oof_scores_")
    assert not hasattr(model.refit(*month(1)), "oof_scores_")


def test_the_same_rows_give_the_same_model_and_weights_count(first, model):
    X, y = month(0)
    np.testing.assert_allclose(model.refit(X, y).predict_proba(X), first.predict_proba(X))
    model.refit(X, y, np.where(y == "yes", 9, 1))
    assert (model.predict_proba(X) - first.predict_proba(X))[:, 1].mean() > 0.1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X.drop(columns="debt"), y), "missing: 'debt'"),
        (lambda X, y: (X, y.replace("no", "maybe")), "'maybe' are not among the model's classes"),
        (lambda X, y: (X, y.replace("no", "yes")), "no row has the class 'no'"),
        (lambda X, y: (X, y[:9]), "240 rows"),
        (lambda X, y: (X, y, -np.ones(len(y))), "sample_weight is -1"),
    ],
)
def test_a_failed_refit_leaves_the_model_as_it_was(first, model, change, message):
    with pytest.raises(InputError, match=message):
        model.refit(*change(*month(1)))
    assert pickle.dumps(model) == pickle.dumps(first)


def test_own_estimators_are_asked_for_again_after_loading_but_the_seed_is_not(tmp_path):
    pool, settings = [("own", LogisticRegression())], {"random_state": np.random.RandomState(0)}
    model, (X, y) = GPEnsembleClassifier(pool, **QUICK | settings), mixed_table(seed=1)
    with pytest.raises(NotFittedError):
        model.refit(X, y)
    loaded = reloaded(model.fit(*mixed_table()), tmp_path)
    with pytest.raises(InputError, match="your own estimators were not saved"):
        loaded.refit(X, y)
    loaded.set_params(estimators=pool).refit(X, y)
    np.testing.assert_allclose(loaded.predict_proba(X), model.refit(X, y).predict_proba(X))


def test_a_plain_vote_remembers_its_seed_and_its_costs():
    X, y = month(0)
    X, costs = X[["debt", "income"]], [[0, 1], [30, 0]]
    model = HeterogeneousBaggingClassifier(preset="paper", n_bags=4, cv=2, cost_matrix=costs)
    model.set_params(estimators=["NaiveBayes"], random_state=np.random.RandomState(0)).fit(X, y)
    share = np.mean(model.predict(X) == "yes")
    votes = model.refit(X, y).predict_proba(X)
    assert np.mean(model.predict(X) == "yes") == pytest.approx(share, abs=0.08)
    assert share > np.mean(y == "yes") + 0.2
    assert (model.refit(X, y).predict_proba(X) == votes).all()


def test_a_number_follows_the_new_level_and_keeps_its_intervals(notices):  # noqa: F811
    model = GPEnsembleRegressor(preset="glass", features="none", cv=2, random_state=0)
    (X, y), (later, truth) = prices(seed=1), prices(seed=2)
    model.fit(*prices()).refit(X.replace("blue", "teal"), y + 500)
    later, truth = later.replace("blue", "teal"), truth + 500
    assert model.score(later, truth) > 0.7
    lower, upper = model.predict_interval(later, 0.8).T
    assert 0.75 < np.mean((lower <= truth) & (truth <= upper)) < 0.97
    assert "negative" not in notices()
    model.refit(X, y - 1000)
    assert "It never was at the fit, so no prediction will be" in notices()


def test_a_model_that_found_nothing_says_that_it_learns_nothing(notices):  # noqa: F811
    X, y = mixed_table()
    GPEnsembleClassifier(["logit"], **QUICK).fit(X[["noise"]], y).refit(X, y)
    assert "the model has no learners, so it predicts as before" in notices()


@pytest.mark.parametrize("name", ["classic_pool", "bagging"])
def test_a_model_of_format_1(name, tmp_path):
    model, X = load(FORMAT_1 / f"{name}.evo"), pd.read_csv(FORMAT_1 / "rows.csv")
    X = pd.concat([X] * 8, ignore_index=True)
    y = np.roll(model.predict(X), 1)
    y[: len(model.classes_)] = model.classes_
    before, model = model.score(X, y), reloaded(model.refit(X, y), tmp_path)
    assert model.score(X, y) > before + 0.2
    assert "earlier data" in model.note_
