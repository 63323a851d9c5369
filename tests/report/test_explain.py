import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.exceptions import NotFittedError

from evoensemble import FormulaFusion, InputError
from evoensemble.learners import OneR
from evoensemble.report import explain


def test_it_is_plain_data_that_ends_in_the_models_own_prediction(case):
    model, X = case
    steps = explain(model, X, 7)
    assert json.loads(json.dumps(steps)) == steps
    assert steps["prediction"] == model.predict(X)[7]
    np.testing.assert_allclose(steps["probabilities"], model.predict_proba(X)[7], atol=1e-6)


@pytest.mark.parametrize("name", ["fusion", "blend", "many_classes", "many_learners", "nothing"])
def test_the_terms_add_up_to_the_probabilities(name, fitted):
    model, X, _ = fitted(name)
    steps = explain(model, X, 3)
    assert tuple(each["name"] for each in steps["learners"]) == model.formula_.learners
    summed = np.sum([term["values"] for term in steps["terms"]], axis=0)
    np.testing.assert_allclose(summed, steps["total"], atol=1e-4)
    np.testing.assert_allclose(softmax(steps["total"]), steps["probabilities"], atol=1e-6)


def test_each_step_of_a_known_formula(with_formula):
    model, X = with_formula("softmax(2*m0' - (m1 - 0.5))\nm0' = softmax(3*m0)")
    steps, first, second = explain(model, X, 5), X["m0"][5], X["m1"][5]
    assert steps["learners"] == [
        {
            "name": "m0",
            "raw": pytest.approx(first),
            "calibrated": pytest.approx(softmax(3 * first)),
        },
        {"name": "m1", "raw": pytest.approx(second), "calibrated": None},
    ]
    assert steps["terms"] == [
        {"term": "2*m0'", "values": pytest.approx(2 * softmax(3 * first))},
        {"term": "-(m1)", "values": pytest.approx(-second)},
        {"term": "0.5", "values": [0.5] * 3},
    ]


@pytest.mark.parametrize("name", ["bagging", "published_bagging"])
def test_the_votes_of_bagging_add_up(name, fitted):
    model, X, _ = fitted(name)
    steps = explain(model, X, 3)
    bags, votes = zip(*[(each["bags"], each["vote"]) for each in steps["learners"]], strict=True)
    assert sum(bags) == len(model.members_)
    np.testing.assert_allclose(np.average(votes, 0, bags), steps["total"])
    assert steps["classes"][np.argmax(steps["total"])] == steps["prediction"]


@pytest.mark.parametrize(
    "form",
    [
        lambda X: np.stack(list(X.values()), axis=1),
        lambda X: pd.DataFrame({name: values[:, 1] for name, values in X.items()}),
        lambda X: pd.DataFrame(np.column_stack([values[:, 1] for values in X.values()])),
        lambda X: {name: values.tolist() for name, values in X.items()},
        lambda X: {
            name: pd.DataFrame(values[:, ::-1], columns=[1, 0]) for name, values in X.items()
        },
    ],
)
def test_scores_come_in_any_form_that_predict_takes(form, fitted):
    model, X, _ = fitted("many_learners")
    raw = [each["raw"] for each in explain(model, form(X), 9)["learners"]]
    np.testing.assert_allclose(raw, [values[9] for values in X.values()], atol=1e-6)


@pytest.mark.parametrize("row", [-1, 150, 1.0, True, "0"])
def test_a_row_that_is_not_there_is_refused(row, fitted):
    with pytest.raises(InputError, match="from 0 to 149"):
        explain(*fitted("fusion")[:2], row)


def test_other_models_are_refused():
    with pytest.raises(NotFittedError):
        explain(FormulaFusion(), {"a": [0.5]})
    with pytest.raises(InputError, match="not a OneR"):
        explain(OneR(), [[1]])
