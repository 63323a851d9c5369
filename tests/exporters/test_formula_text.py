"""The formula as Python and as SQL."""

import ast
import json
import subprocess
import sys

import numpy as np
import pytest

from evoensemble import InputError, export
from evoensemble.exporters import _python
from evoensemble.exporters._export import write_export
from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import ARITY, apply, score
from evoensemble.model._holders import model_of
from tests.exporters.formulas import LINES, TEXTS, blend, named_by, parsed

FORMATS = pytest.mark.parametrize("format", ["onnx", "python", "sql"])


def largest_gap(model, folder, format, scores=None):
    """Between the export and the model, on these scores or else on made-up ones."""
    checked = write_export(model_of(model), folder / "out", format, scores)
    return checked.differences["made-up rows" if scores is None else "given rows"][1]


@FORMATS
@pytest.mark.parametrize("op", ARITY)
def test_operators_are_protected_as_in_the_machine(op, format, tmp_path):
    edges = [0, 1e-30, 1e-19, 1e-12, 0.3, 1, 39, 50, 1e17, 1e30]
    a, b = (each.reshape(-1, 2) for each in np.meshgrid(*[[*edges, *np.negative(edges)]] * 2))
    model = blend(Parts(apply(op, *[score("a"), score("b")][: ARITY[op]])), [0, 1])
    assert largest_gap(model, tmp_path, format, {"a": a, "b": b}) < 1e-5


@FORMATS
@pytest.mark.parametrize("line", LINES)
def test_every_line_of_a_formula(line, format, tmp_path):
    assert largest_gap(blend(LINES[line]), tmp_path, format) < 1e-5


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


def test_users_text_stays_text_in_python(tmp_path):
    export(named_by(TEXTS), tmp_path / "formula.py")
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


def test_users_text_stays_text_in_onnx(tmp_path):
    scores = dict.fromkeys(TEXTS, np.eye(len(TEXTS)))
    assert largest_gap(named_by(TEXTS), tmp_path, "onnx", scores) < 1e-9


@pytest.mark.parametrize("format", ["onnx", "sql"])
def test_text_that_is_not_unicode_is_refused(format, tmp_path):
    with pytest.raises(InputError, match="not valid Unicode"):
        export(blend(Parts(score("a")), ["a", "\udc80"]), tmp_path / "out", format=format)


def test_python_takes_one_number_for_two_classes_and_refuses_bad_scores(tmp_path):
    export(blend(Parts(score("a"), sums={"a": 0.0}), ["no", "yes"]), tmp_path / "f.py")
    exec((tmp_path / "f.py").read_text(), module := {})
    assert module["predict_proba"]({"a": 2}) == [-2, 2]
    for bad in (np.nan, [1, 2, 3]):
        with pytest.raises(ValueError, match="'a' needs a finite score"):
            module["predict"]({"a": bad})
