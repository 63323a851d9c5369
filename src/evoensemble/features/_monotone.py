"""Which way a term goes as the monotone columns push the output up, where that is certain."""

from collections.abc import Mapping

from evoensemble.features._terms import STATISTICS, columns_in
from evoensemble.formula._tree import Node

# The way that each goes with each of its arguments. exp would soon overflow, and leave a gap.
_SLOPES = {
    **dict.fromkeys(("add", "min", "max"), (1, 1)),
    **dict.fromkeys(("sub", "gt", "ge"), (1, -1)),
    **dict.fromkeys(("lt", "le"), (-1, 1)),
}


def direction_of(node: Node, monotone: Mapping[int, int]) -> int | None:
    """1 or -1 whatever the cells hold; 0 if it reads no such column; None if it may go any way."""
    if monotone.keys().isdisjoint(columns_in(node)):
        return 0
    if node.op == "column":
        return monotone[node.value]
    if node.op in STATISTICS or None in (ways := [direction_of(a, monotone) for a in node.args]):
        return None
    slopes = _SLOPES.get(node.op, (0, 0))
    if node.op in ("mul", "div") and not all(ways):
        slopes = _sign(node.args[1]), _sign(node.args[0]) * (node.op == "mul")
    found = {way * slope for way, slope in zip(ways, slopes, strict=False) if way}
    return found.pop() or None if len(found) == 1 else None


def _sign(node: Node) -> int:
    """0 unless its values never take the other sign."""
    if node.op == "constant":
        return 1 if node.value >= 0 else -1
    return int(node.op in ("abs", "square", "sqrt", "exp", "count"))
