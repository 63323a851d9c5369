"""One prediction, step by step."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from evoensemble._errors import InputError
from evoensemble.data._inputs import as_table
from evoensemble.formula._inputs import checked_scores, for_every_class, named_scores
from evoensemble.formula._machine import Machine
from evoensemble.formula._parts import Parts
from evoensemble.formula._print import Printer
from evoensemble.formula._tree import Node
from evoensemble.inspection._facts import is_fusion, summary_of
from evoensemble.model._committee import member_probabilities


def explain(model: Any, X: Any, row: int = 0) -> dict[str, Any]:
    """What each learner said about one row, and how the model combined it. Needs no extra.

    Parameters
    ----------
    model : fitted ensemble
    X : anything that `model.predict` takes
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
    """
    summary_of(model)
    X = one_row(model, X, row)
    (probabilities,), (chosen,) = model._decide(X)
    classes = model.classes_.tolist()
    steps = _formula_steps(model, X) if is_fusion(model) else _bagging_steps(model, X)
    return {
        "classes": classes,
        **steps,
        "probabilities": probabilities.tolist(),
        "prediction": classes[chosen],
    }


def one_row(model: Any, X: Any, row: int) -> Any:
    """The row, in a form that the model predicts from."""
    if hasattr(model, "_schema"):
        return _taken(as_table(X), row)
    if isinstance(X, Mapping) or hasattr(X, "columns"):
        given = named_scores(X)
        needed = [name for name in model.formula_.learners if name in given] or list(given)
        if isinstance(X, Mapping) or all(isinstance(name, str) for name in X.columns):
            return {name: _taken(given[name], row) for name in needed}
    return _taken(model._validated(X), row)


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


def _formula_steps(model: Any, X: Any) -> dict[str, Any]:
    parts, n_classes = model.formula_._parts, len(model.classes_)
    learners: list[dict[str, Any]] = [
        {"name": name, "raw": scores[:, 0].tolist(), "calibrated": None}
        for name, scores in _raw_scores(model, X).items()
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


def _raw_scores(model: Any, X: Any) -> dict[str, np.ndarray]:
    parts = model.formula_._parts
    if hasattr(model, "_schema"):
        features = model._schema.transform(X)
        return {
            name: checked_scores(name, model._predictors[name].scores(features), None)
            for name in parts.learners()
        }
    given = X if isinstance(X, Mapping) else dict(zip(model._names, X.swapaxes(0, 1), strict=True))
    return {
        name: for_every_class(
            name,
            checked_scores(name, given[name], parts.classes),
            len(model.classes_),
            parts.sums.get(name, 1),
        )
        for name in parts.learners()
    }


def _signed_terms(node: Node, sign: int) -> list[tuple[int, Node]]:
    if node.op not in ("add", "sub"):
        return [(sign, node)]
    left, right = node.args
    return _signed_terms(left, sign) + _signed_terms(right, sign if node.op == "add" else -sign)


def _bagging_steps(model: Any, X: Any) -> dict[str, Any]:
    committee, features, n_classes = (
        model._committee,
        model._schema.transform(X),
        len(model.classes_),
    )
    votes: dict[str, list[np.ndarray]] = {}
    for name, member in zip(committee.variants, committee.members, strict=True):
        (ballot,) = committee.rule.ballot(member_probabilities(member, features, n_classes))
        votes.setdefault(name, []).append(ballot)
    learners = [
        {"name": name, "bags": len(own), "vote": np.mean(own, axis=0).tolist()}
        for name, own in votes.items()
    ]
    total = sum((np.sum(own, axis=0) for own in votes.values()), np.zeros(n_classes))
    return {"learners": learners, "total": (total / max(len(committee.members), 1)).tolist()}
