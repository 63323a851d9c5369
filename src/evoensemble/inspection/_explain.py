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
from evoensemble.formula._formula import run
from evoensemble.formula._inputs import named_scores
from evoensemble.formula._parts import Parts
from evoensemble.formula._print import Printer, name_text
from evoensemble.formula._tree import Node, scores_in
from evoensemble.inspection._facts import evolved_model
from evoensemble.model._model import Model
from evoensemble.model._votes import MeanVote

COVERAGE = 0.9


def explain(model: Any, X: Any, row: int = 0) -> dict[str, Any]:
    """What each learner said about one row, and how the model combined it. Needs no extra.

    Parameters
    ----------
    model : estimator
        An ensemble for classes or numbers, fitted or loaded.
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

        For a number, each list holds one value, and `interval` replaces `classes` and
        `probabilities`: the bounds at 90% coverage, or None if the fit had too few rows. Bagging
        has `terms` too. The `prediction` is their `total`, unless that is under the model's floor.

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
    (values,), (decision,) = model.predict(X)
    if model.formula is not None:
        steps = _formula_steps(model, model.formula._parts, X)
    elif isinstance(model.combiner, MeanVote):
        steps = _mean_steps(model, model.combiner, X)
    else:
        steps = _vote_steps(model, X)
    if model.target.numeric:
        return steps | {"prediction": float(decision), "interval": _interval(model, X)}
    classes = model.target.classes.tolist()
    return {
        "classes": classes,
        **steps,
        "probabilities": values.tolist(),
        "prediction": classes[decision],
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


def node_values(
    node: Node, parts: Parts, learners: list[dict[str, Any]], n_outputs: int
) -> np.ndarray:
    """Of any part of the formula, given the `learners` of an explanation."""
    primed = [leaf.learner for leaf in scores_in(node) if leaf.calibrated]
    own = Parts(node, {name: parts.calibrations[name] for name in primed}, numeric=parts.numeric)
    needed = set(own.learners())
    raw = {each["name"]: np.c_[each["raw"]] for each in learners if each["name"] in needed}
    return run(own, raw, n_outputs, 1)[0][0]


def _interval(model: Model, X: Any) -> list[float] | None:
    if (residuals := model.summary.residuals) is None or residuals.most_coverage < COVERAGE:
        return None
    return model.predict_interval(X, COVERAGE, check=False)[1][0].tolist()


def _formula_steps(model: Model, parts: Parts, X: Any) -> dict[str, Any]:
    learners: list[dict[str, Any]] = [
        {"name": name, "raw": scores[0].tolist(), "calibrated": None}
        for name, scores in model.learner_outputs(X).items()
    ]

    def values(node: Node) -> np.ndarray:
        return node_values(node, parts, learners, model.target.n_outputs)

    for learner in learners:
        if (tree := parts.calibrations.get(learner["name"])) is not None:
            learner["calibrated"] = values(tree).tolist()
    body, printer = sum_of(parts), Printer(parts)
    terms = [
        {
            "term": printer.tree(term) if sign > 0 else f"-({printer.tree(term)})",
            "values": (sign * values(term)).tolist(),
        }
        for sign, term in signed_terms(body, 1)
    ]
    return {"learners": learners, "terms": terms, "total": values(body).tolist()}


def sum_of(parts: Parts) -> Node:
    """What lies under the softmax, or under a number's floor."""
    top = parts.expression
    floored = parts.numeric and top.op == "max" and top.args[1].op == "constant"
    return top.args[0] if floored or top.op == "softmax" else top


def signed_terms(node: Node, sign: int) -> list[tuple[int, Node]]:
    if node.op not in ("add", "sub"):
        return [(sign, node)]
    left, right = node.args
    return signed_terms(left, sign) + signed_terms(right, sign if node.op == "add" else -sign)


def _vote_steps(model: Model, X: Any) -> dict[str, Any]:
    ballots, bags = model.learner_outputs(X), Counter(member.name for member in model.members)
    learners = [
        {"name": name, "bags": bags[name], "vote": (own / bags[name]).tolist()}
        for name, (own,) in ballots.items()
    ]
    total = sum((own for (own,) in ballots.values()), np.zeros(model.target.n_outputs))
    return {"learners": learners, "total": (total / max(len(model.members), 1)).tolist()}


def _mean_steps(model: Model, rule: MeanVote, X: Any) -> dict[str, Any]:
    ballots, bags = model.learner_outputs(X), Counter(member.name for member in model.members)
    means = {name: float(rule.centre + own[0, 0] / bags[name]) for name, own in ballots.items()}
    shares = rule.shares(bags)
    terms = {
        f"{share:.4g}*{name_text(name)}": share * means[name] for name, share in shares.items()
    }
    if rule.weights or not shares:  # a plain mean has no constant
        terms["constant"] = rule.shift + rule.centre * (1 - sum(shares.values()))
    return {
        "learners": [{"name": n, "bags": bags[n], "vote": [mean]} for n, mean in means.items()],
        "terms": [{"term": term, "values": [value]} for term, value in terms.items()],
        "total": [sum(terms.values())],
    }
