"""Thresholds: the table of held-out rows, and what a chosen one delivers on fresh rows."""

import copy
import pickle
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import average_precision_score, precision_score, recall_score
from sklearn.tree import DecisionTreeClassifier

from evoensemble import (
    FormulaFusion,
    GPEnsembleClassifier,
    GPEnsembleRegressor,
    HeterogeneousBaggingClassifier,
    InputError,
    load,
    save,
)
from tests.made_up import noisy_scores
from tests.notices import notices  # noqa: F401

QUICK = {"generations": 0, "random_state": 0}


def customers(n_rows, seed, strength=1.5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 2))
    return X, (rng.random(n_rows) < expit(strength * X[:, 0] - 1)).astype(int)


def scored(n_rows, seed, strength=1.5):
    X, y = customers(n_rows, seed, strength)
    return {"a": expit(np.outer(strength * X[:, 0] - 1, [-1, 1]))}, y


@pytest.fixture(scope="module")
def blend():
    return FormulaFusion(**QUICK).fit(*scored(4000, 0))


@pytest.fixture
def model(blend):
    return copy.copy(blend)


@pytest.mark.parametrize(
    "model",
    [
        GPEnsembleClassifier(["logit"], features="none", class_weight={0: 1, 1: 4}, **QUICK),
        GPEnsembleClassifier(["logit"], features="none", cost_matrix=[[0, 1], [5, 0]], **QUICK),
        HeterogeneousBaggingClassifier(["NaiveBayes"], n_bags=10, class_weight="balanced"),
    ],
    ids=["class weights", "costs", "bagging"],
)
def test_an_aim_is_delivered_on_fresh_rows(model):
    model.set_params(random_state=0).fit(*customers(3000, 0))
    X, y = customers(20_000, 1)
    for label in (1, 0):
        for name, measure in (("precision", precision_score), ("recall", recall_score)):
            said = model.set_threshold(**{name: 0.8}, label=label).predict(X)
            assert measure(y, said, pos_label=label) == pytest.approx(0.8, abs=0.04)
        said = model.set_threshold(share=0.1).predict(X)
        assert np.mean(said == label) == pytest.approx(0.1, abs=0.015)


def test_row_weights_count_in_the_table():
    scores, y = scored(1000, 0)
    weights = np.where(y, 3.0, 1.0)
    everyone = FormulaFusion(**QUICK).fit(scores, y, weights).thresholds_.iloc[-1]
    assert everyone.tolist() == pytest.approx([0, np.average(y, weights=weights), 1, 1, 1])


def test_the_table_is_of_rows_that_the_learners_did_not_see():
    X, y = customers(600, 0, strength=3)
    model = GPEnsembleClassifier([("tree", DecisionTreeClassifier())], features="none", **QUICK)
    assert model.fit(X, y).score(X, y) == 1
    assert model.thresholds_.query("share > 0.2")["precision"].max() < 0.85


def test_a_precision_that_only_luck_reaches_is_refused():
    tempted = taken = 0
    for seed in range(12):  # no threshold that flags 20 such rows has a true precision of 0.65
        model = FormulaFusion(cv=2, **QUICK).fit(*scored(1000, seed, strength=0.55))
        tempted += model.thresholds_.query("share >= 0.02")["precision"].max() >= 0.65
        with suppress(InputError):
            taken += bool(model.set_threshold(precision=0.65))
    assert taken <= tempted / 2


def test_a_refusal_names_an_aim_that_can_be_set(model):
    with pytest.raises(InputError, match=r"a precision of 0\.999") as refusal:
        model.set_threshold(precision=0.999)
    nearest = float(re.search(r"nearest is ([\d.]+),", str(refusal.value))[1])
    scores, y = scored(50_000, 1)
    said = model.set_threshold(precision=nearest).predict(scores)
    assert precision_score(y, said) == pytest.approx(nearest, abs=0.05)
    with pytest.raises(InputError):
        model.set_threshold(precision=nearest + 0.002)


def test_classes_that_are_apart_allow_a_precision_of_one():
    scores, y = scored(300, 0)
    y = (scores["a"][:, 1] > 0.5).astype(int)
    said = FormulaFusion(**QUICK).fit(scores, y).set_threshold(precision=1).predict(scores)
    assert precision_score(y, said) == 1
    assert recall_score(y, said) > 0.9


def test_a_model_that_found_nothing_flags_all_rows_or_none():
    scores, y = scored(500, 0)
    model = FormulaFusion(**QUICK).fit(scores, np.roll(y, 1))
    assert model.set_threshold(recall=0.5).predict(scores).all()
    with pytest.raises(InputError, match="the nearest is 1,"):
        model.set_threshold(share=0.5)


def test_the_estimate_and_the_leaderboard_follow_the_labels(blend, model):
    scores, y = scored(4000, 0)
    accuracy = model.set_threshold(0.15).estimate_["accuracy"]
    assert accuracy == pytest.approx(model.score(scores, y), abs=0.01)
    assert accuracy < blend.estimate_["accuracy"] - 0.1
    assert model.leaderboard_.set_index("name").loc["formula", "accuracy"] == accuracy
    assert model.estimate_["log_loss"] == blend.estimate_["log_loss"]
    assert (model.predict_proba(scores) == blend.predict_proba(scores)).all()


def test_a_value_between_two_levels_of_probability_splits_neither():
    scores, y = scored(1000, 0)
    high = scores["a"][:, 1] > 0.4
    model = FormulaFusion(**QUICK).fit({"a": np.eye(2)[high * 1] * 0.6 + 0.2}, y)
    for value in (0.25, 0.55):
        assert model.set_threshold(value).estimate_["accuracy"] == pytest.approx(np.mean(high == y))


def test_it_lasts_until_the_formula_changes(notices, tmp_path):  # noqa: F811
    scores, y = noisy_scores(n_classes=2)
    model = FormulaFusion(**QUICK).fit(scores, y)
    plain, own = model.predict(scores), model.menu_["chosen"].idxmax()
    flagged = model.set_threshold(0.2, label=0).predict_proba(scores)[:, 0] >= 0.2
    save(model, tmp_path / "model.evo")
    for each in (
        load(tmp_path / "model.evo"),
        pickle.loads(pickle.dumps(model)),
        model.choose(own),
    ):
        assert ((each.predict(scores) == 0) == flagged).all()
        assert each.thresholds_.equals(model.thresholds_)
    assert (clone(model).fit(scores, y).predict(scores) == plain).all()
    assert (model.choose(model.menu_.index[-1]).choose(own).predict(scores) == plain).all()
    assert "the threshold was set for the earlier formula, and is dropped" in notices()


@pytest.mark.parametrize(
    ("aims", "message"),
    [
        ({}, "exactly one"),
        ({"value": 0.5, "recall": 0.5}, "exactly one"),
        *(({"precision": aim}, "between 0 and 1") for aim in (80, np.nan, "0.8", True)),
        ({"value": 0.5, "label": 2}, "not one of the model's classes"),
    ],
)
def test_a_wrong_aim_is_refused(model, aims, message):
    with pytest.raises(InputError, match=message):
        model.set_threshold(**aims)


def test_it_is_for_two_classes():
    model = FormulaFusion(**QUICK).fit(*noisy_scores(100))
    assert not hasattr(model, "thresholds_")
    assert not hasattr(GPEnsembleRegressor(), "set_threshold")
    with pytest.raises(InputError, match="this model has 3"):
        model.set_threshold(0.5)


def test_a_file_without_a_table_takes_a_value_and_forgets_its_accuracy():
    model = load(Path(__file__).parents[1] / "storage" / "fixtures" / "v2" / "bagging.evo")
    with pytest.raises(InputError, match="can still be set by its value"):
        model.set_threshold(recall=0.5)
    assert np.isnan(model.set_threshold(0.3).estimate_["accuracy"])


def test_average_precision_can_be_the_metric():
    model = FormulaFusion(metric="average_precision", generations=2, random_state=0)
    model.fit(*scored(2000, 0))
    scores, y = scored(20_000, 1)
    fresh = average_precision_score(y, model.predict_proba(scores)[:, 1])
    error = model.estimate_se_["average_precision"]
    assert 0.01 < error < 0.03
    assert model.estimate_["average_precision"] == pytest.approx(fresh, abs=2.5 * error)
    assert model.leaderboard_.columns[2] == "average_precision"
