"""The formula's query, in each database that it is written for."""

from functools import reduce

import numpy as np
import pytest

from evoensemble import FormulaFusion, export
from evoensemble.exporters.sql._text import column_names
from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import ARITY, apply, constant, score, total
from tests.exporters.formulas import LINES, TEXTS, blend, parsed
from tests.made_up import noisy_scores

A, B = score("a"), score("b")
PLAIN = blend(Parts(apply("div", A, B)), [3, 5])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "formula.sql"


def assert_agrees(model, scores, database, path):
    export(model, path)
    columns = {
        f"{name}_{label}": column
        for name, values in scores.items()
        for label, column in zip(model.classes_, np.transpose(values).tolist(), strict=True)
    }
    scores = {name: scores[name] for name in model.formula_.learners} or {"m0": scores["a"]}
    expected = model.predict_proba(scores)
    database.load("scores", {"id": range(len(expected)), **columns})
    rows = database.query(path)[1]
    np.testing.assert_allclose(np.array([row[2:] for row in rows], float), expected, 1e-5, 1e-5)
    return [row[1] for row in rows], model.predict(scores).tolist()


def test_a_fitted_blend(database, path):
    scores, y = noisy_scores(100, 3, 3)
    model = FormulaFusion(preset="fast", random_state=0).fit(scores, y)
    theirs, ours = assert_agrees(model, scores, database, path)
    assert theirs == ours


@pytest.mark.parametrize("op", ARITY)
def test_operators_at_the_ends_of_their_range(op, database, path):
    edges = [0, 5e-324, 1e-44, 1e-19, 0.3, 50, 1e17, 1.7e308]
    a, b = (each.reshape(-1, 2) for each in np.meshgrid(*[[*edges, *np.negative(edges)]] * 2))
    model = blend(Parts(apply(op, *[A, B][: ARITY[op]])), [0, 1])
    assert_agrees(model, {"a": a, "b": b}, database, path)


@pytest.mark.parametrize("line", ["constant", "offsets", "costs", "column", "deep brackets"])
def test_every_line_of_a_formula(line, database, path):
    a, b = noisy_scores(30, 3, 2)[0].values()
    theirs, ours = assert_agrees(blend(LINES[line]), {"a": a, "b": b}, database, path)
    assert theirs == ours


def test_a_formula_that_rounds_to_single_precision(database, path):
    scores = {"a": [[0.0, 0.9, 1e-44]], "b": [[1.0, 2.0, 3.0]]}
    assert_agrees(parsed("softmax(a^2^2^2 + (b + 1e9 - 1e9))"), scores, database, path)


def repeated(step, times, start=A):
    return reduce(lambda x, _: step(x), range(times), start)


SHRINKING = {
    "powers": repeated(lambda x: apply("square", x), 4),
    "products": repeated(lambda x: apply("mul", x, A), 9),
    "quotients": repeated(lambda x: apply("div", x, B), 20),
    "small factors": repeated(lambda x: apply("mul", x, constant(1e-18)), 20),
    "one tiny factor": apply("mul", A, constant(1e-300)),
    "cancelled": repeated(lambda x: apply("square", x), 5, apply("sub", A, constant(1))),
    "exp": repeated(lambda x: apply("square", x), 5, apply("exp", apply("sub", A, B))),
    "softmax": repeated(lambda x: apply("square", x), 4, score("a", True)),
}


@pytest.mark.parametrize("name", SHRINKING)
def test_a_value_too_small_for_a_double_is_zero(name, database, path):
    sharpened = {"a": apply("softmax", apply("mul", A, constant(100)))} if name == "softmax" else {}
    model = blend(Parts(apply("softmax", apply("min", SHRINKING[name], constant(1))), sharpened))
    scores = {"a": [[1e-44, 1 + 1e-15, 0.5]], "b": [[1e18, 1.0, 1.0]]}
    assert_agrees(model, scores, database, path)


def test_an_ordinary_formula_flushes_only_its_scores(path):
    export(parsed("softmax(0.3*log(a) + 0.7*a*b - b/3)"), path)
    assert path.read_text().count("1e-45") == 2


def test_whole_numbers_divide_to_fractions(database, path):
    export(PLAIN, path)
    database.load("scores", {"id": "x", "a_3": [1], "a_5": [3], "b_3": [2], "b_5": [4]})
    assert database.query(path) == (["id", "label", "p_3", "p_5"], [("x", 5, 0.5, 0.75)])


@pytest.mark.parametrize(
    "cells",
    [[3.0, None, np.nan, np.inf, -np.inf], [" 0.3e+1", None, "", "NA", "NaN", "inf", "0,5", "-"]],
    ids=["numbers", "text"],
)
def test_a_score_that_predict_refuses_gives_nulls(cells, database, path):
    export(PLAIN, path)
    ones = [1.0] * len(cells)
    database.load(
        "scores", {"id": range(len(cells)), "a_3": ones, "a_5": ones, "b_3": cells, "b_5": cells}
    )
    first, *others = database.query(path)[1]
    assert first == (0, 3, 1 / 3, 1 / 3)
    assert others == [(row, None, None, None) for row in range(1, len(cells))]


def test_one_bad_score_empties_its_whole_row(database, path):
    export(blend(Parts(apply("max", A, B)), [3, 5]), path)
    columns = {"id": [1], "a_3": [0.5], "a_5": [-np.inf], "b_3": [0.5], "b_5": [0.5]}
    database.load("scores", columns)
    assert database.query(path)[1] == [(1, None, None, None)]


def test_a_missing_column_is_an_error(database, path):
    export(PLAIN, path)
    database.load("scores", {"id": "x", "a_3": [1], "a_5": [3], "b_3": [2]})
    with pytest.raises(database.error, match="b_5"):
        database.query(path)


@pytest.mark.parametrize("in_learners", [False, True])
def test_users_text_stays_text(in_learners, database, path):
    texts = [text for text in TEXTS if "\0" not in text or database.name == "sqlite"]
    learners, classes = (texts, ["RF", "rf"]) if in_learners else (["a"], texts)
    export(blend(Parts(apply("softmax", total([*map(score, learners)]))), classes), path)
    names = column_names(f"{learner}_{label}" for learner in learners for label in classes)
    assert len({name.lower() for name in names}) == len(learners) * len(classes)
    assert max(len(name.encode()) for name in names) == 63
    sure = np.tile(np.eye(len(classes)), len(learners)).T.tolist()
    database.load("scores", {"id": range(len(classes)), **dict(zip(names, sure, strict=True))})
    header, rows = database.query(path)
    assert [row[1] for row in rows] == classes
    assert {"p_RF", "p_rf_2"} < set(header)
    assert in_learners or {"p_two_lines_", 'p_say "hi"', "p_größe"} < set(header)
