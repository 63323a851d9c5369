"""A formula over standardised numbers, rewritten in the target's own units."""

import math
from collections import defaultdict

import numpy as np

from evoensemble.data._score_set import ScoreSet
from evoensemble.formula._machine import Machine
from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import (
    Node,
    apply,
    constant,
    learners_in,
    map_leaves,
    scaled,
    score,
    significant,
)

_ONE = constant(1)
_DIGITS = 6
_ROWS = 2000


def in_own_units(body: Node, scores: ScoreSet) -> Parts:
    """Weights on single learners need no change. Other terms read standardised scores, as lgbm'."""
    target = scores.numeric_target
    assert target is not None
    weights: dict[Node, float] = defaultdict(float)
    _gather(body, 1.0, weights)
    shift, terms = target.centre + target.scale * weights.pop(_ONE, 0), []
    primed: dict[str, Node] = {}
    for tree, weight in weights.items():
        if tree.op == "score":
            terms.append((weight := significant(weight, _DIGITS), tree))
            shift -= weight * target.centre
            continue
        terms.append((significant(weight * target.scale, _DIGITS), map_leaves(tree, _primed)))
        for name in learners_in(tree):
            centred = _sum([(1.0, score(name)), (-target.centre, _ONE)])
            primed[name] = apply("div", centred, constant(target.scale))
    expression = _sum([*terms, (round(shift, _decimals(body, scores)), _ONE)])
    if target.floor is not None and expression.op == "constant":
        expression = constant(max(expression.value, target.floor))
    elif target.floor is not None:
        expression = apply("max", expression, constant(target.floor))
    used = {name: primed[name] for name in learners_in(expression) if name in primed}
    return Parts(expression, used, numeric=True)


def rescaled(body: Node, factor: float, shift: float = 0.0) -> Node:
    """`factor * body + shift`, with the factor in the terms' own weights."""
    weights: dict[Node, float] = defaultdict(float)
    _gather(body, factor, weights)
    shift += weights.pop(_ONE, 0)
    terms = [(significant(weight, _DIGITS), tree) for tree, weight in weights.items()]
    return _sum([*terms, (significant(shift, 2 * _DIGITS), _ONE)])


def _gather(node: Node, factor: float, weights: dict[Node, float]) -> None:
    """Add the node to a weighted sum of terms, in which a constant is a weight on 1."""
    first, last = (node.args[0], node.args[-1]) if node.args else (node, node)
    if node.op in ("constant", "per_class"):
        weights[_ONE] += factor * float(np.ravel(node.value)[0])
    elif node.op in ("add", "sub"):
        _gather(first, factor, weights)
        _gather(last, factor if node.op == "add" else -factor, weights)
    elif node.op == "mul" and first.op == "constant":
        _gather(last, factor * first.value, weights)
    elif node.op in ("mul", "div") and last.op == "constant" and last.value:
        _gather(first, factor * (last.value if node.op == "mul" else 1 / last.value), weights)
    else:
        own, rest = _without_factor(node)
        weights[rest] += factor * own


def _without_factor(node: Node) -> tuple[float, Node]:
    """A product's leading constant, and the rest of it."""
    if node.op not in ("mul", "div"):
        return 1.0, node
    first, second = node.args
    if node.op == "mul" and first.op == "constant":
        return first.value, second
    factor, rest = _without_factor(first)
    return factor, apply(node.op, rest, second)


def _primed(leaf: Node) -> Node:
    return score(leaf.value.learner, calibrated=True) if leaf.op == "score" else leaf


def _sum(terms: list[tuple[float, Node]]) -> Node:
    def weighted(weight: float, tree: Node) -> Node:
        return constant(weight) if tree == _ONE else tree if weight == 1 else scaled(weight, tree)

    first, *others = [term for term in terms if term[0]] or [(0.0, _ONE)]
    result = weighted(*first)
    for weight, tree in others:
        result = apply("add" if weight > 0 else "sub", result, weighted(abs(weight), tree))
    return result


def _decimals(body: Node, scores: ScoreSet) -> int:
    """Those that the constant needs, to be exact within a tenth of a small error."""
    target = scores.numeric_target
    assert target is not None
    scores = scores.take(np.arange(0, len(scores), len(scores) // _ROWS + 1))
    values = Machine([(name, False) for name in scores.names], scores.scores).values(body)[0]
    small = float(np.quantile(np.abs(target.restored(values) - scores.y), 0.1))
    return 1 - math.floor(math.log10(max(small, 1e-6 * target.scale)))
