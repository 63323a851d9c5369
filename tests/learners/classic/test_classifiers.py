"""The public classes: scikit-learn's contract, declared classes, and printed models."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

from evoensemble import EvoensembleWarning, InputError, learners
from evoensemble.learners import (
    C45,
    PART,
    SMO,
    DecisionStump,
    DecisionTable,
    IBk,
    NaiveBayes,
    OneR,
    RBFNetwork,
    REPTree,
)
from evoensemble.storage._format import tag_of

ALL = [getattr(learners, name) for name in learners.__all__]
NOT_REPEATS = {
    REPTree: "a weighted row is held out whole, while its repeats are dealt out one by one",
    DecisionTable: "leave-one-out takes out a weighted row whole, but only one of its repeats",
    IBk: "the smoothing term is one over the number of rows, not of their weight",
}


def expected_failures(estimator):
    reason = NOT_REPEATS.get(type(estimator))
    known = {"check_sample_weight_equivalence_on_sparse_data": "1.6 ignores the tag against sparse"}
    return known | ({"check_sample_weight_equivalence_on_dense_data": reason} if reason else {})


@parametrize_with_checks([cls() for cls in ALL], expected_failed_checks=expected_failures)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.fixture
def weather():
    """Quinlan's fourteen days."""
    outlook = np.array(["sunny", "overcast", "rainy"])[[0, 0, 1, 2, 2, 2, 1, 0, 0, 2, 0, 1, 1, 2]]
    X = pd.DataFrame(
        {
            "outlook": pd.Categorical(outlook, ["sunny", "overcast", "rainy"]),
            "temperature": [85, 80, 83, 70, 68, 65, 64, 72, 69, 75, 75, 72, 81, 71],
            "humidity": [85, 90, 86, 96, 80, 70, 65, 95, 70, 80, 70, 90, 75, 91],
            "windy": ["strong" if day == "1" else "calm" for day in "01000110001101"],
        }
    )
    play = ["yes" if day == "1" else "no" for day in "00111010111110"]
    return X, pd.Series(pd.Categorical(play, ["yes", "no"]))


PRINTED = {
    C45: """\
outlook = sunny
|   humidity <= 75: yes (2)
|   humidity > 75: no (3)
outlook = overcast: yes (4)
outlook = rainy
|   windy = calm: yes (3)
|   windy = strong: no (2)""",
    PART: """\
if outlook = overcast: yes (4)
elif windy = strong: no (4/1)
elif outlook = sunny: no (3/1)
else: yes (3)""",
    DecisionStump: """\
outlook = overcast: yes (4)
outlook != overcast: yes (10/5)
outlook is missing: yes (0)""",
    OneR: """\
outlook = sunny: no
outlook = overcast: yes
outlook = rainy: yes
outlook is missing: yes""",
}


@pytest.mark.parametrize("cls", PRINTED)
def test_weather_models_print_with_the_users_names(weather, cls):
    model = cls().fit(*weather)
    assert str(model) == model.to_text() == PRINTED[cls]
    size = model.n_leaves_ if cls in (C45, DecisionStump) else model.n_rules_
    assert size == PRINTED[cls].count(":")
    assert repr(model) == str(cls()) == f"{cls.__name__}()"


@pytest.mark.parametrize(
    ("model", "text"),
    [
        (OneR(), "dose < 1.5: low\n1.5 <= dose < 2.5: mid\ndose >= 2.5: top\ndose is missing: top"),
        (
            REPTree(random_state=0),
            "dose < 2.5\n|   dose < 1.5: low (12)\n|   dose >= 1.5: mid (12)\n"
            "dose >= 2.5: top (24)",
        ),
        (
            DecisionTable(),
            "dose        class\n<= 1.5      low (12)\n(1.5, 2.5]  mid (12)\n> 2.5       top (24)\n"
            "otherwise: top",
        ),
    ],
)
def test_numeric_tests_print_the_side_that_a_cut_belongs_to(model, text):
    X = pd.DataFrame({"dose": np.repeat([1.0, 2, 3, 3], 12)})
    y = pd.Categorical(np.repeat(["low", "mid", "top", "top"], 12), ["top", "mid", "low"])
    assert model.fit(X, y).to_text() == text
    at_cut = model.predict(pd.DataFrame({"dose": [2.5]}))
    assert at_cut == ("mid" if isinstance(model, DecisionTable) else "top")


def test_a_name_cannot_break_a_printed_line():
    X = pd.DataFrame({"a\nb": ["", "x "] * 4})
    assert str(C45().fit(X, [0, 1] * 4)) == "'a\\nb' = '': 0 (4)\n'a\\nb' = 'x ': 1 (4)"


def test_declared_classes_enter_the_prior_but_not_classes_():
    X = pd.DataFrame({"colour": pd.Categorical(["red", "red", "blue"], ["red", "blue", "green"])})
    model = NaiveBayes().fit(X, pd.Categorical(["z", "z", "a"], ["z", "unused", "a"]))
    assert model.classes_.tolist() == ["a", "z"]
    assert_allclose(model.model_.prior, [3 / 6, 1 / 6, 2 / 6])
    a, z = 2 / 6 * 1 / 4, 3 / 6 * 3 / 5
    assert_allclose(model.predict_proba(X[:1]), [[a / (a + z), z / (a + z)]])


@pytest.mark.parametrize("cls", [NaiveBayes, C45, DecisionStump, IBk, OneR, PART, DecisionTable])
def test_ties_go_to_the_class_declared_first(cls):
    X, y = np.zeros((4, 1)), ["a", "b", "a", "b"]
    assert cls().fit(X, y).predict(X[:1]) == "a"
    assert cls().fit(X, pd.Categorical(y, ["b", "a"])).predict(X[:1]) == "b"


def test_a_class_without_rows_is_never_predicted():
    y = pd.Categorical(["b", "a"], ["unused", "b", "a"])
    model = OneR().fit([[0.0], [1.0]], y)
    assert model.predict([[np.nan]]) == "b"
    assert_array_equal(model.predict_proba([[np.nan]]), [[0.5, 0.5]])


@pytest.mark.parametrize("cls", ALL)
def test_fitted_state_is_records_and_survives_pickling(weather, cls):
    X, y = weather
    X.loc[3, "humidity"], X.loc[5, "outlook"] = np.nan, np.nan
    model = cls().fit(X, y)
    plain = {"classes_", "n_features_in_", "feature_names_in_", *model.get_params()}
    for name in vars(model).keys() - plain:
        assert tag_of(getattr(model, name))
        getattr(model, name).check()
    copy = pickle.loads(pickle.dumps(model))
    assert_array_equal(copy.predict_proba(X[X.columns[::-1]]), model.predict_proba(X))
    with pytest.raises(NotFittedError):
        clone(model).predict(X)


@pytest.mark.parametrize("cls", ALL)
def test_an_unseen_category_is_a_missing_value(weather, cls):
    X, y = weather
    model = cls().fit(X, y)
    unseen, missing = (model.predict_proba(X.assign(outlook=value)) for value in ("foggy", None))
    assert_array_equal(unseen, missing)


@pytest.mark.parametrize("labels", [[3, 11], ["01", "1"], [False, True]])
def test_labels_keep_their_type(labels):
    X = np.array([[0.0], [1.0]] * 4)
    predicted = C45().fit(X, labels * 4).predict(X[:2]).tolist()
    assert [(type(label), label) for label in predicted] == [(type(x), x) for x in labels]


@pytest.mark.parametrize(
    ("cls", "setting", "good", "bad"),
    [
        (C45, "confidence", 0.01, 0.7),
        (C45, "min_samples_leaf", 30, 0),
        (PART, "confidence", 1e-6, "low"),
        (PART, "min_samples_leaf", 30, float("nan")),
        (REPTree, "n_folds", 2, 1),
        (REPTree, "min_samples_leaf", 30, True),
        (REPTree, "random_state", np.random.RandomState(1), -1),
        (RBFNetwork, "n_clusters", 3, 2.5),
        (RBFNetwork, "random_state", 1, "1"),
        (SMO, "C", 0.01, 0),
        (IBk, "n_neighbors", 5, 0),
        (OneR, "min_bucket_size", 1, None),
        (DecisionTable, "skip_first_row", True, "yes"),
    ],
)
def test_each_setting_has_an_effect_and_is_checked(cls, setting, good, bad):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4))
    y = X.sum(axis=1) + rng.normal(size=400) > 0
    model = cls(random_state=0) if cls in (REPTree, RBFNetwork) else cls()
    usual = model.fit(X, y).predict_proba(X)
    assert not np.allclose(model.set_params(**{setting: good}).fit(X, y).predict_proba(X), usual)
    with pytest.raises(InputError, match=setting):
        model.set_params(**{setting: bad}).fit(X, y)


@pytest.mark.parametrize("weights", [[1, -1], [1, np.inf], [1], ["a", "b"], [0, 0], [1e200, 1]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(InputError, match="weight"):
        C45().fit([[0], [1]], [0, 1], sample_weight=weights)


def test_weights_that_sum_to_one_get_a_notice(weather):
    with pytest.warns(EvoensembleWarning, match="divide it by its mean"):
        assert C45().fit(*weather, sample_weight=np.full(14, 1 / 14)).n_leaves_ == 1


def test_importing_the_package_does_not_load_the_learners():
    code = "import sys, evoensemble.learners; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
