"""The formula as Python and as SQL."""

import ast
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np
import pytest

from evoensemble import Formula, InputError, export, load
from evoensemble.data._score_schema import ScoreSchema
from evoensemble.exporters import _python
from evoensemble.exporters._export import write_export
from evoensemble.exporters._sql import column_names
from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import ARITY, MAX_DEPTH, apply, constant, per_class, score, total
from evoensemble.model._holders import model_of
from tests.made_up import altered

BLEND = load(Path(__file__).parents[1] / "storage" / "fixtures" / "v1" / "blend.evo")
FORMATS = pytest.mark.parametrize("format", ["onnx", "python", "sql"])
TEXTS = [
    *("it's", 'say "hi"', '"""', "two\nlines\r", "nul\0inside", "select", "class", "k", "id"),
    *("-- note", "/* note", "*/ # note", "a;b", "back\\", "{0}", "%s ? :name $1", "", " "),
    *("größe", "名前\u2028", "RF", "rf", "x" * 70, "x" * 71, "1", "math"),
]


def blend(parts, classes=("a", "b", "c")):
    model = altered(BLEND, schema=ScoreSchema(parts.learners() or ("m0",)))
    model.formula_ = Formula(replace(parts, classes=tuple(classes)))
    model.classes_ = np.array(classes, object)
    return model


def largest_gap(model, folder, format, scores=None):
    """Between the export and the model, on these scores or else on made-up ones."""
    checked = write_export(model_of(model), folder / "out", format, scores)
    return checked.differences["made-up rows" if scores is None else "given rows"][1]


def parsed(text):
    return blend(Formula.parse(text)._parts)


def query(path, columns):
    """The result's column names and rows, for a table with these columns."""
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in columns)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE scores ({names})")
        rows = zip(*columns.values(), strict=True)
        database.executemany(f"INSERT INTO scores VALUES ({','.join('?' * len(columns))})", rows)
        result = database.execute(path.read_bytes().decode())
        return [column[0] for column in result.description], result.fetchall()


@FORMATS
@pytest.mark.parametrize("op", ARITY)
def test_operators_are_protected_as_in_the_machine(op, format, tmp_path):
    edges = [0, 1e-30, 1e-19, 1e-12, 0.3, 1, 39, 50, 1e17, 1e30]
    a, b = (each.reshape(-1, 2) for each in np.meshgrid(*[[*edges, *np.negative(edges)]] * 2))
    model = blend(Parts(apply(op, *[score("a"), score("b")][: ARITY[op]])), [0, 1])
    assert largest_gap(model, tmp_path, format, {"a": a, "b": b}) < 1e-5


@FORMATS
@pytest.mark.parametrize(
    "parts",
    [
        Parts(apply("softmax", per_class([0.1, 0.5, -1]))),
        Parts(apply("softmax", score("a")), offsets=(0.5, 0, -0.5)),
        Parts(apply("softmax", score("a")), costs=((0, 1, 1), (9, 0, 1), (1, 3, 0))),
        Parts(apply("sub", score("a"), apply("sub", score("b", column=2), constant(-2)))),
        Parts(score("a", True, 1), {"a": apply("softmax", apply("div", score("a"), constant(0)))}),
        Parts(reduce(lambda x, _: apply("max", x, score("b")), range(MAX_DEPTH - 1), score("a"))),
        Parts(reduce(lambda x, _: apply("sub", constant(1), x), range(MAX_DEPTH - 1), score("a"))),
    ],
    ids=["constant", "offsets", "costs", "column", "calibrated", "deep calls", "deep brackets"],
)
def test_every_line_of_a_formula(parts, format, tmp_path):
    assert largest_gap(blend(parts), tmp_path, format) < 1e-5


@FORMATS
def test_a_formula_that_feels_single_precision_is_rounded_likewise(format, tmp_path):
    scores = {"a": [[0.0, 0.9, 1.0]], "b": [[1.0, 2.0, 3.0]]}
    model = parsed("softmax(a + (b + 1e9 - 1e9))")  # float32 loses b
    assert largest_gap(model, tmp_path, format, scores) < 1e-6


def test_a_wrong_translation_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(_python._Python, "least", _python._Python.greatest)
    with pytest.raises(InputError, match="nothing was written"):
        export(parsed("softmax(min(a, b))"), tmp_path / "formula.py")
    assert not list(tmp_path.iterdir())


@pytest.fixture
def awkward():
    return blend(Parts(apply("softmax", total([score(name) for name in TEXTS]))), TEXTS)


def test_users_text_stays_text_in_python(awkward, tmp_path):
    export(awkward, tmp_path / "formula.py")
    source = (tmp_path / "formula.py").read_text("ascii")
    imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import)]
    assert [alias.name for node in imports for alias in node.names] == ["math"]
    use = (
        "import json, formula as f\n"
        "rows = [dict.fromkeys(f.LEARNERS, [c == k for c in f.CLASSES]) for k in f.CLASSES]\n"
        "print(json.dumps([f.LEARNERS, [*map(f.predict, rows)]]))"
    )
    printed = subprocess.check_output([sys.executable, "-S", "-c", use], cwd=tmp_path)
    assert json.loads(printed) == [TEXTS, TEXTS]


def test_users_text_stays_text_in_sql(awkward, tmp_path):
    export(awkward, tmp_path / "formula.sql")
    names = column_names(f"{learner}_{label}" for learner in TEXTS for label in TEXTS)
    assert len({name.lower() for name in names}) == len(TEXTS) ** 2
    assert max(len(name.encode()) for name in names) == 63
    sure = np.tile(np.eye(len(TEXTS)), len(TEXTS)).T.tolist()
    columns = {"id": range(len(TEXTS)), **dict(zip(names, sure, strict=True))}
    header, rows = query(tmp_path / "formula.sql", columns)
    assert [row[1] for row in rows] == TEXTS
    assert {"p_RF", "p_rf_2", "p_nul_inside", 'p_say "hi"', "p_größe"} < set(header)


def test_users_text_stays_text_in_onnx(awkward, tmp_path):
    scores = dict.fromkeys(TEXTS, np.eye(len(TEXTS)))
    assert largest_gap(awkward, tmp_path, "onnx", scores) < 1e-9


@pytest.mark.parametrize("format", ["onnx", "sql"])
def test_text_that_is_not_unicode_is_refused(format, tmp_path):
    with pytest.raises(InputError, match="not valid Unicode"):
        export(blend(Parts(score("a")), ["a", "\udc80"]), tmp_path / "out", format=format)


def test_sql_divides_whole_numbers_and_answers_null_to_null(tmp_path):
    export(blend(Parts(apply("div", score("a"), score("b"))), [3, 5]), tmp_path / "f.sql")
    columns = {"id": "xy", "a_3": [1, 1], "a_5": [3, None], "b_3": [2, 2], "b_5": [4, 4]}
    header, rows = query(tmp_path / "f.sql", columns)
    assert header == ["id", "label", "p_3", "p_5"]
    assert rows == [("x", 5, 0.5, 0.75), ("y", None, None, None)]
    del columns["b_5"]
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        query(tmp_path / "f.sql", columns)


def test_python_takes_one_number_for_two_classes_and_refuses_bad_scores(tmp_path):
    export(blend(Parts(score("a"), sums={"a": 0.0}), ["no", "yes"]), tmp_path / "f.py")
    exec((tmp_path / "f.py").read_text(), module := {})
    assert module["predict_proba"]({"a": 2}) == [-2, 2]
    for bad in (np.nan, [1, 2, 3]):
        with pytest.raises(ValueError, match="'a' needs a finite score"):
            module["predict"]({"a": bad})
