"""What evolution finds, what the guard refuses, and whose labels a feature may see."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from evoensemble import FeatureEvolver, GPEnsembleClassifier
from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.data._dataset import Dataset
from evoensemble.data._forward import forward_splits
from evoensemble.training._features import feature_search, fit_features
from tests.features.planted import RULES, planted, reviews

pytestmark = pytest.mark.filterwarnings("ignore::evoensemble.EvoensembleWarning")


def by_fold(search, dataset, splits):
    with CrossFitter(dataset, splits) as fitter:
        return fit_features(search, fitter)


def evolver(features="auto", **more):
    return FeatureEvolver(features, random_state=0, **more)


@pytest.mark.parametrize("rule", RULES)
def test_a_planted_rule_comes_first(rule):
    X, y = planted(rule, 2000)
    best = evolver().fit(X, y).features_.iloc[0]
    assert set(re.findall(r"\w+", best["feature"])) & set(X) == RULES[rule]
    assert best["gain"] > 0.05


def test_noise_keeps_nothing():
    tables = [planted("noise", 600, seed) for seed in range(10)]
    assert sum(len(evolver().fit(*table).features_) > 0 for table in tables) <= 1


def test_rows_without_weight_teach_nothing():
    (X, y), (other, chance) = planted("ratio", 1500), planted("noise", 1500, 1)
    both = pd.concat([X, X[["debt", "income"]].join(other)]), np.append(y, chance)
    weights = np.repeat([1.0, 0], 1500)
    assert len(evolver().fit(*both, sample_weight=weights).features_)
    assert evolver().fit(*both, sample_weight=1 - weights).features_.empty


def test_a_groups_own_labels_do_not_pass_for_a_feature():
    rng = np.random.default_rng(0)
    person = np.arange(300).repeat(5)
    X = pd.DataFrame({"badge": rng.permutation(300)[person], "noise": rng.normal(size=1500)})
    y = rng.integers(2, size=300)[person]
    alone, grouped = (
        evolver(["target(badge)"]).fit_transform(X, y, groups=g) for g in (None, person)
    )
    assert roc_auc_score(y, alone["target(badge)"]) > 0.95
    assert grouped["target(badge)"].nunique() == 1


@pytest.mark.parametrize("table", [planted("cross", 900), reviews(400)], ids=["cross", "text"])
def test_a_folds_features_owe_nothing_to_the_labels_that_it_tests(table):
    (X, y), cv = table, [(np.arange(len(table[1]) - 100), np.arange(-100, 0) + len(table[1]))]
    changed, found = np.append(y[:-100], y[-100:][::-1]), []
    for labels in (y, changed):
        dataset = Dataset.from_arrays(X, labels, text=())
        search = feature_search("auto", "default", dataset)
        found.append(by_fold(search, dataset, dataset.splits(cv, 0))[0])
    assert found[0].map.terms == found[1].map.terms
    np.testing.assert_array_equal(*(each.map.apply(dataset.features) for each in found))


def test_in_time_order_a_rows_statistic_comes_from_earlier_rows():
    X, y = planted("cross", 600)
    changed, values = np.append(y[:-50], y[-50:][::-1]), []
    for labels in (y, changed):
        dataset = Dataset.from_arrays(X, labels)
        search = feature_search(["target(region)"], "default", dataset)
        values.append(by_fold(search, dataset, dataset.splits(TimeSeriesSplit(11), 0))[-1].values)
    np.testing.assert_array_equal(*values)
    assert len(np.unique(values[0][:50])) == 1


def test_training_rows_get_statistics_without_their_own_labels():
    X, y = planted("noise", 600)
    X["code"], fitted = np.arange(600) // 2, evolver(["target(code)"])
    assert roc_auc_score(y, fitted.fit_transform(X, y)["target(code)"]) < 0.6
    assert roc_auc_score(y, fitted.transform(X)["target(code)"]) > 0.8


def test_it_serves_any_other_model():
    (X, y), (new, truth) = (
        (X.select_dtypes("number"), y) for X, y in (planted("product", 1500, s) for s in (0, 1))
    )
    for given, later in ((X, new), (X.to_numpy(), new.to_numpy())):
        pipeline = make_pipeline(evolver(), LogisticRegression()).fit(given, y)
        assert pipeline.score(later, truth) > 0.65
    assert pipeline[0].get_feature_names_out()[19] == "x16 * x17 * x18"


def test_the_same_seed_gives_the_same_model_on_any_number_of_workers():
    X, y = planted("cross", 900)
    one, two = (GPEnsembleClassifier(["logit"], n_jobs=n, random_state=0).fit(X, y) for n in (1, 2))
    assert len(one.features_)
    np.testing.assert_array_equal(one.predict_proba(X), two.predict_proba(X))


@parametrize_with_checks([FeatureEvolver()])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


def test_groups_stay_whole_in_time_order_too():
    shops = np.random.default_rng(0).integers(30, size=600) + np.arange(600) // 20
    dataset = Dataset.from_arrays(pd.DataFrame({"shop": shops}), shops % 2, groups=shops)
    search = feature_search(["target(shop)"], "default", dataset)
    splits = dataset.splits(forward_splits(np.arange(600), 2, shops), 0)
    assert np.ptp(by_fold(search, dataset, splits)[-1].values) == 0


@pytest.mark.parametrize("n_columns", [4, 16])
def test_a_rule_without_noise_is_found_though_trees_come_close(n_columns):
    X = planted("noise", 1000)[0].iloc[:, :n_columns]
    assert evolver().fit(X, X["n0"] * X["n1"] > 0).features_["feature"][0] in ("n0 * n1", "n0 / n1")
