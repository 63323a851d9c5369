"""Expression trees: immutable, hashable, and shared freely between formulas."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

Label = str | int | float | bool

BINARY = ("add", "sub", "mul", "div", "min", "max")
UNARY = ("square", "sqrt", "log", "log10", "exp", "sigmoid")
ARITY = {**dict.fromkeys(BINARY, 2), **dict.fromkeys(UNARY, 1)}
FUNCTIONS = ("min", "max", "sqrt", "log", "log10", "exp", "sigmoid", "softmax")

# The protections. The product of two bounded values still fits in float32.
BOUND = 1e18
SMALLEST_DIVISOR = 1e-18
LOG_FLOOR = 1e-9
EXP_LIMIT = 40.0

MAX_DEPTH = 200
MAX_NODES = 20_000
_TERMS_PER_RUN = 50


class Score(NamedTuple):
    """A learner's score: for the class being computed, or for one fixed `column`."""

    learner: str
    calibrated: bool = False
    column: int | None = None


class Node(NamedTuple):
    """An operator over `args`, or a leaf ("score", "constant", "per_class") with a `value`.

    "softmax" looks across classes, so it stands only at a root.
    """

    op: str
    args: tuple["Node", ...]
    value: Any
    size: int
    depth: int


def score(learner: str, calibrated: bool = False, column: int | None = None) -> Node:
    return Node("score", (), Score(learner, calibrated, column), 1, 1)


def constant(value: float) -> Node:
    return Node("constant", (), float(value) + 0.0, 1, 1)  # adding zero turns -0.0 into 0.0


def per_class(values: Any) -> Node:
    return Node("per_class", (), tuple(float(value) + 0.0 for value in values), 1, 1)


def apply(op: str, first: Node, second: Node | None = None) -> Node:
    if second is None:
        return Node(op, (first,), None, first.size + 1, first.depth + 1)
    depth = first.depth if first.depth > second.depth else second.depth
    return Node(op, (first, second), None, first.size + second.size + 1, depth + 1)


def scaled(weight: float, node: Node) -> Node:
    return apply("mul", constant(weight), node)


def total(terms: Sequence[Node]) -> Node:
    """The sum of the terms, bracketed in runs if there are too many to chain."""
    if len(terms) > _TERMS_PER_RUN:
        starts = range(0, len(terms), _TERMS_PER_RUN)
        terms = [total(terms[start : start + _TERMS_PER_RUN]) for start in starts]
    return reduce(lambda left, right: apply("add", left, right), terms)


def leaves(node: Node) -> Iterator[Node]:
    """The leaves from left to right."""
    pending = [node]
    while pending:
        node = pending.pop()
        if node.args:
            pending.extend(reversed(node.args))
        else:
            yield node


def scores_in(node: Node) -> list[Score]:
    return [leaf.value for leaf in leaves(node) if leaf.op == "score"]


def learners_in(node: Node) -> tuple[str, ...]:
    return tuple(dict.fromkeys(leaf.learner for leaf in scores_in(node)))


def map_leaves(node: Node, change: Callable[[Node], Node]) -> Node:
    """Rebuild the tree, calling `change` on each leaf from left to right."""
    if not node.args:
        return change(node)
    return apply(node.op, *[map_leaves(arg, change) for arg in node.args])


def subtree(node: Node, position: int) -> Node:
    """The subtree at a position in prefix order."""
    while position:
        first = node.args[0]
        if position <= first.size:
            node, position = first, position - 1
        else:
            node, position = node.args[1], position - 1 - first.size
    return node


def graft(node: Node, position: int, branch: Node) -> Node:
    """The tree with `branch` in place of the subtree at a position in prefix order."""
    if not position:
        return branch
    first = node.args[0]
    if position <= first.size:
        return apply(node.op, graft(first, position - 1, branch), *node.args[1:])
    return apply(node.op, first, graft(node.args[1], position - 1 - first.size, branch))


def significant(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")
