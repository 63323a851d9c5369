"""Exports of models that predict a number."""

from dataclasses import replace
from functools import cache

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from evoensemble import (
    Formula,
    FormulaFusionRegressor,
    GPEnsembleRegressor,
    HeterogeneousBaggingRegressor,
    InputError,
    export,
)
from evoensemble.data._score_schema import ScoreSchema
from evoensemble.exporters import _learners, _operators
from evoensemble.exporters.sql._formula import score_columns
from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import ARITY, apply, score, total
from evoensemble.learners._frozen._trees import Trees
from evoensemble.learners._named import FOR_NUMBERS, OPTIONAL
from evoensemble.model._holders import model_of
from tests.exporters.formulas import TEXTS
from tests.exporters.test_onnx import run
from tests.made_up import altered, mixed_table

X = mixed_table(120)[0]
SIGNAL = (X["width"] * X["noise"] + (X["colour"] == "red") + X["height"].fillna(0) / 4).to_numpy()
TARGETS = {
    "huge": 1e12 + SIGNAL,
    "tiny": 1e-9 * SIGNAL,
    "amounts": np.maximum(np.exp(SIGNAL / 2) - 1, 0) * 1000,
}
EVERY_TARGET = pytest.mark.parametrize("target", TARGETS)


@cache
def boosted(target):
    options = {"preset": "fast", "features": ["width * noise", "target(colour)"], "cv": 2}
    model = GPEnsembleRegressor(["lgbm"], random_state=0, **options)
    return model.fit(X, TARGETS[target])


@cache
def fitted_blend(target):
    y, rng = TARGETS[target], np.random.default_rng(0)
    scores = {name: y + rng.normal(0, y.std(), len(y)) for name in "ab"}
    return FormulaFusionRegressor(preset="fast", random_state=0).fit(scores, y), scores


def holding(formula, target="amounts"):
    """A blend with this formula, or this text of one."""
    if isinstance(formula, str):
        formula = Formula.parse(f"{formula}\ntask = regression")
    schema = ScoreSchema(formula.learners or ("a",))
    return altered(fitted_blend(target)[0], schema=schema, combiner=formula)


def assert_close(theirs, ours, target):
    np.testing.assert_allclose(theirs, ours, rtol=1e-15, atol=1e-5 * TARGETS[target].std())


def by_onnx(model, rows, folder):
    export(model, path := folder / "model.onnx", data=rows)
    onnx.checker.check_model(path, full_check=True)
    (numbers,) = run(path, rows)
    assert (numbers.dtype, numbers.ndim) == (np.float64, 1)
    return numbers


def by_python(model, scores, folder):
    export(model, path := folder / "formula.py")
    exec(path.read_text("ascii"), module := {})
    return [module["predict"](row) for row in pd.DataFrame(scores).to_dict("records")]


def by_sql(model, scores, folder, database):
    export(model, path := folder / "formula.sql")
    names = score_columns(list(scores), [])
    columns = {names[name][0]: np.asarray(own).tolist() for name, own in scores.items()}
    database.load("scores", {"id": range(len(next(iter(columns.values())))), **columns})
    header, rows = database.query(path)
    assert header == ["id", "prediction"]
    return [number for _, number in rows]


@pytest.fixture(params=[by_onnx, by_python])
def by_file(request):
    return request.param


@EVERY_TARGET
def test_a_model_with_made_features_keeps_the_targets_precision(target, tmp_path):
    model = boosted(target)
    assert len(model_of(model).made_features.terms) == 2
    assert_close(by_onnx(model, X, tmp_path), model.predict(X), target)
    assert run(tmp_path / "model.onnx", X[:0])[0].shape == (0,)


def test_every_learner_converts(tmp_path):
    names = [name for name, learner in FOR_NUMBERS.items() if learner not in OPTIONAL]
    model = GPEnsembleRegressor(names, preset="paper-average", cv=2, random_state=0)
    model.fit(X[:60], TARGETS["amounts"][:60])
    assert set(model.formula_.learners) == set(names)
    assert_close(by_onnx(model, X, tmp_path), model.predict(X), "amounts")


@pytest.mark.parametrize("target", ["huge", "amounts"])
def test_bagging_with_members_alike_or_weighted(target, tmp_path):
    model = HeterogeneousBaggingRegressor(["tree", "linear"], n_bags=5, random_state=0)
    vote = model_of(model.fit(X, TARGETS[target])).combiner
    for weights in ({}, {"tree": 0.3, "linear": 0.9}):
        model = altered(model, combiner=replace(vote, shift=-50.0, weights=weights))
        ours = model.predict(X)
        assert (ours == 0).any() == (target == "amounts")
        assert_close(by_onnx(model, X, tmp_path), ours, target)


def test_the_output_gives_way_to_a_column_of_its_name(tmp_path):
    export(holding("prediction + 1"), path := tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(path)
    assert session.run(["prediction.1"], {"prediction": np.array([2.0])})[0].tolist() == [3]


def test_your_own_regressor_is_named_and_its_formula_exports(tmp_path):
    model = GPEnsembleRegressor([("ridge", Ridge()), "tree"], preset="paper-average", cv=2)
    model.fit(X, TARGETS["tiny"])
    with pytest.raises(InputError, match=r"'ridge' \(your own Ridge\).*formula alone"):
        export(model, tmp_path / "model.onnx")
    export(model, tmp_path / "formula.py", data=X)
    assert [file.name for file in tmp_path.iterdir()] == ["formula.py"]


@EVERY_TARGET
def test_a_fitted_blend(target, by_file, tmp_path):
    model, scores = fitted_blend(target)
    assert_close(by_file(model, scores, tmp_path), model.predict(scores), target)


@pytest.mark.parametrize("target", ["huge", "tiny"])
def test_a_fitted_blend_in_sql(target, database, tmp_path):
    model, scores = fitted_blend(target)
    scores = {name: own[:20] for name, own in scores.items()}
    assert_close(by_sql(model, scores, tmp_path, database), model.predict(scores), target)


EDGES = [0, 1e-30, 1e-19, 1e-9, 0.3, 39, 50, 1e12 + 0.25, 1e30]
A, B = (each.ravel() for each in np.meshgrid(*[[*EDGES, *np.negative(EDGES)]] * 2))
LINES = {
    **{
        op: Formula(Parts(apply(op, *[score("a"), score("b")][: ARITY[op]]), numeric=True))
        for op in ARITY
        if op != "softmax"
    },
    "constant": "1/3",
    "calibrated": "max(4800*(0.6*a' + a'*b'^2) - 71, 0)\na' = (a - 7100)/4800\nb' = b/3",
    "a factor that is 1 in float32": "1.00000001*a + b/0.99999999",
}


@pytest.mark.parametrize("line", LINES)
def test_operators_and_lines(line, by_file, tmp_path):
    model = holding(LINES[line])
    scores = {name: {"a": A, "b": B}[name] for name in model.formula_.learners or "a"}
    np.testing.assert_allclose(
        by_file(model, scores, tmp_path), model.predict(scores), 1e-14, 1e-17
    )


@pytest.mark.parametrize("line", LINES)
def test_operators_and_lines_in_sql(line, database, tmp_path):
    model = holding(LINES[line])
    scores = {name: {"a": A, "b": B}[name][::11] for name in model.formula_.learners or "a"}
    theirs = by_sql(model, scores, tmp_path, database)
    assert {type(number) for number in theirs} == {float}
    np.testing.assert_allclose(theirs, model.predict(scores), 1e-14, 1e-17)


def test_a_score_that_predict_refuses_gives_no_number(database, tmp_path):
    model, scores = holding("max(a, b)"), {"a": [1.0, np.nan, -np.inf], "b": [2.0] * 3}
    assert by_sql(model, scores, tmp_path, database) == [2, None, None]
    with pytest.raises(ValueError, match="'a' needs a finite number"):
        by_python(model, scores, tmp_path)
    export(model, tmp_path / "model.onnx")
    np.testing.assert_array_equal(run(tmp_path / "model.onnx", scores)[0], [2, np.nan, np.nan])


def test_users_text_stays_text(database, tmp_path):
    model = holding(Formula(Parts(total([score(name) for name in TEXTS]), numeric=True)))
    scores = {name: [2.0**power] for power, name in enumerate(TEXTS)}
    assert by_sql(model, scores, tmp_path, database) == [2 ** len(TEXTS) - 1]
    assert by_python(model, scores, tmp_path) == [2 ** len(TEXTS) - 1]
    export(model, tmp_path / "model.onnx", data=scores)


@pytest.mark.parametrize("target", ["huge", "tiny"])
def test_an_error_that_is_small_only_in_other_units_is_caught(target, tmp_path, monkeypatch):
    right = _learners.CONVERTERS[Trees]
    monkeypatch.setitem(_learners.CONVERTERS, Trees, lambda trees, x: right(trees, x) + 0.1)
    with pytest.raises(InputError, match=r"predictions, by up to .* nothing was written"):
        export(boosted(target), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", ["python", "sql"])
def test_a_wrong_translation_is_not_written(format, tmp_path, monkeypatch):
    monkeypatch.setattr(_operators, "_in_range", lambda value: float(np.float32(value)))
    with pytest.raises(InputError, match="nothing was written"):
        export(holding("0.1*a + 0.9*b", "huge"), tmp_path / "out", format=format)


def test_latex_has_the_lines_of_a_numeric_formula():
    formula = holding("max(2e-09*a', 0)\na' = (a - 7100)/4800").formula_
    assert formula.to_latex().splitlines()[1:-1] == [
        r"f &= \max\left(2 \times 10^{-9} \cdot \text{a}', 0\right) \\",
        r"\text{a}' &= \frac{\text{a} - 7100}{4800}",
    ]
