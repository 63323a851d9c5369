"""One prediction, step by step."""

from collections import Counter
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from evoensemble._errors import InputError
from evoensemble.data._inputs import as_table
from evoensemble.data._score_schema import validated_scores
from evoensemble.formula._inputs import named_scores
from evoensemble.formula._machine import Machine
from evoensemble.formula._parts import Parts
from evoensemble.formula._print import Printer
from evoensemble.formula._tree import Node
from evoensemble.inspection._facts import evolved_model
from evoensemble.model._model import Model


def explain(model: Any, X: Any, row: int = 0) -> dict[str, Any]:
    """What each learner said about one row, and how the model combined it. Needs no extra.

    Parameters
    ----------
    model : GPEnsembleClassifier, FormulaFusion or HeterogeneousBaggingClassifier
        Fitted or loaded.
    X : anything that `model.predict` takes
        The rows, one of which is explained.
    row : int, default=0
        A position in `X`, from 0.

    Returns
    -------
    dict
        Plain data, in which each list of numbers follows `classes`. It has `classes`,
        `probabilities`, `prediction` and `learners`.

        For a formula, a learner has its `name`, its `raw` scores, and its `calibrated` scores, or
        None if the formula uses none. `terms` lists the `term` and `values` of each part of the
        sum under the softmax, and `total` is that sum.

        For bagging, a learner has its `name`, its `bags` and its members' mean `vote`, and
        `total` is the mean vote of all members.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from evoensemble import GPEnsembleClassifier, report
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = GPEnsembleClassifier(["logit", "rda"], random_state=0).fit(X, y)
    >>> steps = report.explain(model, X, row=3)
    >>> steps["prediction"], len(steps["learners"]) == len(model.formula_.learners)
    (0, True)
    """
    model = evolved_model(model)
    X = one_row(model, X, row)
    (probabilities,), (chosen,) = model.predict(X)
    classes, formula = model.target.classes.tolist(), model.formula
    steps = (
        _bagging_steps(model, X) if formula is None else _formula_steps(model, formula._parts, X)
    )
    return {
        "classes": classes,
        **steps,
        "probabilities": probabilities.tolist(),
        "prediction": classes[chosen],
    }


def one_row(model: Model, X: Any, row: int) -> Any:
    """The row, in a form that the model predicts from."""
    if model.formula is None or model.method != "blend":
        return _taken(as_table(X), row)
    if isinstance(X, Mapping) or hasattr(X, "columns"):
        given = named_scores(X)
        needed = [name for name in model.formula.learners if name in given] or list(given)
        if isinstance(X, Mapping) or all(isinstance(name, str) for name in X.columns):
            return {name: _taken(given[name], row) for name in needed}
    return _taken(validated_scores(X), row)


def _taken(table: Any, row: int) -> Any:
    if not hasattr(table, "iloc") and not hasattr(table, "columns") and not sparse.issparse(table):
        table = np.atleast_1d(table)
    n_rows = table.shape[0]
    if isinstance(row, bool) or not isinstance(row, Integral) or not 0 <= row < n_rows:
        raise InputError(f"row must be a position from 0 to {n_rows - 1}, not {row!r}")
    return getattr(table, "iloc", table)[row : row + 1]


def row_machine(parts: Parts, learners: list[dict[str, Any]], n_classes: int) -> Machine:
    """Evaluates any part of the formula, given the `learners` of an explanation."""
    inputs = {
        (each["name"], kind == "calibrated"): np.array(each[kind])[:, None]
        for each in learners
        for kind in ("raw", "calibrated")
        if each[kind] is not None
    }
    return Machine.over(inputs, n_classes, 1)


def _formula_steps(model: Model, parts: Parts, X: Any) -> dict[str, Any]:
    n_classes = model.target.n_outputs
    learners: list[dict[str, Any]] = [
        {"name": name, "raw": scores[0].tolist(), "calibrated": None}
        for name, scores in model.learner_outputs(X).items()
    ]
    machine = row_machine(parts, learners, n_classes)
    for learner in learners:
        if (tree := parts.calibrations.get(learner["name"])) is not None:
            learner["calibrated"] = machine.values(tree)[:, 0].tolist()
    machine, printer = row_machine(parts, learners, n_classes), Printer(parts)
    body = parts.expression.args[0] if parts.expression.op == "softmax" else parts.expression
    terms = [
        {
            "term": printer.tree(term) if sign > 0 else f"-({printer.tree(term)})",
            "values": (sign * machine.values(term)[:, 0]).tolist(),
        }
        for sign, term in _signed_terms(body, 1)
    ]
    return {"learners": learners, "terms": terms, "total": machine.values(body)[:, 0].tolist()}


def _signed_terms(node: Node, sign: int) -> list[tuple[int, Node]]:
    if node.op not in ("add", "sub"):
        return [(sign, node)]
    left, right = node.args
    return _signed_terms(left, sign) + _signed_terms(right, sign if node.op == "add" else -sign)


def _bagging_steps(model: Model, X: Any) -> dict[str, Any]:
    ballots, bags = model.learner_outputs(X), Counter(member.name for member in model.members)
    learners = [
        {"name": name, "bags": bags[name], "vote": (own / bags[name]).tolist()}
        for name, (own,) in ballots.items()
    ]
    total = sum((own for (own,) in ballots.values()), np.zeros(model.target.n_outputs))
    return {"learners": learners, "total": (total / max(len(model.members), 1)).tolist()}
