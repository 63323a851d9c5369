"""Rewrites that shorten a tree and leave every value exactly as it was.

Most of algebra is out of reach: protection and rounding break log(exp(x)) = x and (x*y)/y = x.
"""

import numpy as np

from evoensemble.formula._machine import Machine
from evoensemble.formula._tree import Node, apply, constant, per_class

_ZERO, _ONE = constant(0), constant(1)


def simplify(node: Node) -> Node:
    if not node.args:
        return node
    node = apply(node.op, *[simplify(arg) for arg in node.args])
    if node.op == "softmax":
        return node
    if all(arg.op in ("constant", "per_class") for arg in node.args):
        return _folded(node)
    return _by_identity(node.op, *node.args) or node if len(node.args) == 2 else node


def _folded(node: Node) -> Node:
    widths = [len(arg.value) for arg in node.args if arg.op == "per_class"]
    values = Machine([], np.empty((0, max(widths, default=1), 1), np.float32)).values(node)[:, 0]
    shortest = [float(str(value)) for value in values]
    return per_class(shortest) if widths else constant(shortest[0])


def _by_identity(op: str, left: Node, right: Node) -> Node | None:
    if left == right and op in ("min", "max", "sub"):
        return _ZERO if op == "sub" else left
    if (right == _ZERO and op in ("add", "sub", "div")) or (right == _ONE and op in ("mul", "div")):
        return left
    if (left == _ZERO and op == "add") or (left == _ONE and op == "mul"):
        return right
    if (left == _ZERO and op in ("mul", "div")) or (right == _ZERO and op == "mul"):
        return _ZERO
    if op in ("add", "sub") and (positive := _without_minus(right)):
        return apply("sub" if op == "add" else "add", left, positive)
    return None


def _without_minus(node: Node) -> Node | None:
    """The node's negation, if it starts with a negative constant."""
    if node.op == "constant" and node.value < 0:
        return constant(-node.value)
    if node.op in ("mul", "div") and (first := _without_minus(node.args[0])):
        return simplify(apply(node.op, first, node.args[1]))
    return None
