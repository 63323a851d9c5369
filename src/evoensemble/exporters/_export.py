"""Writing a model in another language, once it is shown to predict the same there."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evoensemble._atomic import atomic_write
from evoensemble._errors import InputError, listing
from evoensemble._extras import require_extra
from evoensemble.data._schema import Schema
from evoensemble.exporters._check import Answers, Mismatch, compare, plain_labels
from evoensemble.exporters._models import given_scores, learners_of, score_names
from evoensemble.exporters._probes import probe_rows, probe_scores
from evoensemble.exporters._python import python_module, run_python
from evoensemble.exporters.sql._formula import formula_query, run_formula
from evoensemble.exporters.sql._whole import run_whole, whole_query
from evoensemble.model._holders import is_ours, model_of
from evoensemble.model._model import Model

_FORMATS = {".onnx": "onnx", ".py": "python", ".sql": "sql"}
_PROBES, _GIVEN = "made-up rows", "given rows"
_Differences = dict[str, tuple[int, float]]  # for each set of rows: its size, the largest gap


class Checked(NamedTuple):
    content: bytes
    differences: _Differences


def export(
    model: Any,
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    data: Any = None,
    whole: bool = False,
) -> None:
    """Write a fitted model as an ONNX graph or an SQL query, or its formula alone as Python or SQL.

    The result is first run on made-up rows, and on `data`. Unless its probabilities are within
    0.0001 of the model's and its labels the same, ties apart, nothing is written. A predicted
    number must be within 0.0001 of the target's standard deviation. Intervals are not exported.

    Parameters
    ----------
    model : fitted estimator
        One of the ensembles, for classes or numbers, or a classic learner.
    path : str or path
        The file to write.
    format : {"onnx", "python", "sql"}, optional
        By default that of the suffix: .onnx, .py or .sql.
    data : anything that the model's `predict` takes, optional
        More rows to compare on.
    whole : bool, default=False
        For SQL: the whole model, as a query on a table `data` with `id` and the raw columns.
        This takes the glass box, trees and linear learners. An ONNX graph is always whole.

    Raises
    ------
    InputError
        If a learner cannot convert, or the result disagrees with the model.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from evoensemble import GPEnsembleClassifier, export
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = GPEnsembleClassifier(["logit", "rda"], random_state=0).fit(X, y)
    >>> export(model, "model.sql", data=X, whole=True)
    """
    format = chosen_format(path, format)
    if not is_ours(model):
        raise InputError(f"export takes an evoensemble model, not a {type(model).__name__}")
    write_export(model_of(model), path, format, data, whole)


def chosen_format(path: str | os.PathLike[str], format: str | None) -> str:
    if format is None:
        if (suffix := Path(path).suffix.lower()) not in _FORMATS:
            raise InputError(
                f"{os.fspath(path)}: end the name in .onnx, .py or .sql, or give the format"
            )
        return _FORMATS[suffix]
    if format not in _FORMATS.values():
        raise InputError(f"there is no format {format!r}; choose {listing(_FORMATS.values())}")
    return format


def write_export(
    model: Model, path: str | os.PathLike[str], format: str, data: Any, whole: bool = False
) -> Checked:
    try:
        if format == "onnx":
            checked = _graph(model, data)
        else:
            checked = (_whole if whole else _formula)(model, format, data)
    except UnicodeEncodeError as error:
        letters = error.object[error.start : error.end]
        raise InputError(f"a name or label holds {letters!a}, which is not valid Unicode") from None
    with atomic_write(path) as stream:
        stream.write(checked.content)
    return checked


def _graph(model: Model, data: Any) -> Checked:
    for module in ("onnx", "onnxruntime"):
        require_extra(module, "onnx", "ONNX files need")
    from evoensemble.exporters._onnx import onnx_file, onnx_runner

    content = onnx_file(model)
    return Checked(content, _on_rows(model, onnx_runner(model, content), data))


def _on_rows(model: Model, run: Callable[[Any, int], Answers], data: Any) -> _Differences:
    probes: Any
    if not isinstance(schema := model.schema, Schema):
        probes = probe_scores(score_names(model), model.target)
    else:
        learners = (learner for _, learner in learners_of(model))
        probes = probe_rows(schema, learners, model.background)
    differences = {}
    for name, rows in {_PROBES: probes, _GIVEN: data}.items():
        if rows is not None:
            ours, chosen = model.predict(rows, check=False)
            differences[name] = len(ours), compare(model, ours, chosen, run(rows, len(ours)), name)
    return differences


def _whole(model: Model, format: str, data: Any) -> Checked:
    if format != "sql":
        raise InputError("Python holds only the formula; export the whole model as .sql or .onnx")
    if not isinstance(schema := model.schema, Schema):
        raise InputError(
            "a blend has no learners or columns: its formula is all there is to export"
        )

    def checked(single: bool) -> Checked:
        text = whole_query(model, schema, single)
        content = text.encode()
        return Checked(
            content, _on_rows(model, lambda x, _: run_whole(text, model, schema, x), data)
        )

    return _in_either_precision(model, checked)


def _formula(model: Model, format: str, data: Any) -> Checked:
    if model.formula is None:
        raise InputError(
            f"a {model.estimator_name} has no formula; export it as .onnx, or whole as .sql"
        )
    sets = {_PROBES: probe_scores(score_names(model), model.target)}
    if data is not None:
        sets[_GIVEN] = given_scores(model, data)
    return _in_either_precision(model, partial(_formula_text, model, format, sets))


def _in_either_precision(model: Model, checked: Callable[[bool], Checked]) -> Checked:
    try:
        return checked(False)
    except Mismatch:
        if model.target.numeric or model.formula is None:
            raise
        # This formula feels the rounding of float32, so the text must round too.
        return checked(True)


def _formula_text(
    model: Model, format: str, sets: dict[str, dict[str, np.ndarray]], single: bool
) -> Checked:
    assert model.formula is not None
    classes, differences = plain_labels(model.target.classes), {}
    write, run = (python_module, run_python) if format == "python" else (formula_query, run_formula)
    text = write(model.formula._parts, classes, single, model.threshold)
    content = text.encode()
    for name, scores in sets.items():
        theirs = run(text, scores, classes)
        ours, chosen = model.formula._run(scores)
        chosen = model.threshold.decisions(ours) if model.threshold else chosen
        differences[name] = len(ours), compare(model, ours, chosen, theirs, name)
    return Checked(content, differences)
