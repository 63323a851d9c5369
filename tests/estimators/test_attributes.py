"""What the ensembles promise of their parameters and fitted attributes."""

import pickle
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from evoensemble import (
    Formula,
    FormulaFusion,
    GPEnsembleClassifier,
    HeterogeneousBaggingClassifier,
    load,
    save,
)
from evoensemble.training._options import BaggingOptions, BlendOptions, FusionOptions
from tests.made_up import mixed_table

FIXTURES = Path(__file__).parents[1] / "storage" / "fixtures" / "v1"
ROWS = pd.read_csv(FIXTURES / "rows.csv")


def with_its_copies(model, folder):
    save(model, folder / "model.evo")
    return model, load(folder / "model.evo"), pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize(
    ("options", "estimator"),
    [
        (FusionOptions, GPEnsembleClassifier),
        (BlendOptions, FormulaFusion),
        (BaggingOptions, HeterogeneousBaggingClassifier),
    ],
)
def test_options_have_their_estimators_names_and_defaults(options, estimator):
    assert asdict(options()) == estimator().get_params(deep=False)


@pytest.mark.parametrize("name", ["guarded", "blend", "bagging", "c45"])
def test_a_users_own_attribute_survives_files_and_pickles(name, tmp_path):
    model = load(FIXTURES / f"{name}.evo")
    model.trained_on_ = {"source": "sales.csv", "rows": 150}
    for each in with_its_copies(model, tmp_path):
        assert each.trained_on_ == {"source": "sales.csv", "rows": 150}


@pytest.mark.parametrize("name", ["guarded", "blend", "bagging"])
def test_classes_can_be_assigned(name, tmp_path):
    model = load(FIXTURES / f"{name}.evo")
    expected = [f"new {label}" for label in model.predict(ROWS)]
    model.classes_ = np.array([f"new {label}" for label in model.classes_])
    for each in with_its_copies(model, tmp_path):
        assert each.predict(ROWS).tolist() == expected


@pytest.mark.parametrize("name", ["guarded", "blend"])
def test_a_formula_can_be_assigned(name, tmp_path):
    model = load(FIXTURES / f"{name}.evo")
    before, classes = model.predict_proba(ROWS), model.classes_.tolist()
    expression = model.formula_.expression
    doubled = f"softmax(2*{expression.removeprefix('softmax')})"
    model.formula_ = formula = Formula.parse(str(model.formula_).replace(expression, doubled))
    expected = before**2 / (before**2).sum(axis=1, keepdims=True)
    for each in with_its_copies(model, tmp_path):
        assert (each.formula_, each.classes_.tolist()) == (formula, classes)
        np.testing.assert_allclose(each.predict_proba(ROWS), expected, atol=1e-5)


def test_skipped_and_diversity_can_be_assigned(tmp_path):
    model = load(FIXTURES / "bagging.evo")
    model.skipped_, model.diversity_ = {"a": "slow"}, {"kappa": 0.5}
    for each in with_its_copies(model, tmp_path):
        assert (each.skipped_, each.diversity_) == ({"a": "slow"}, {"kappa": 0.5})


def test_a_subclass_can_set_its_classes_before_the_fit():
    class Own(GPEnsembleClassifier):
        def fit(self, X, y):
            self.classes_ = np.unique(y)
            return super().fit(X, np.searchsorted(self.classes_, y))

    X, y = mixed_table()
    assert Own(["logit"], preset="fast").fit(X, y).classes_.tolist() == [0, 1, 2]
