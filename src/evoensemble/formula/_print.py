"""Formulas as text that parses back to the same trees."""

import json
import re
from collections.abc import Iterable
from itertools import count

from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import FUNCTIONS, Label, Node

PLAIN_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
SUM, PRODUCT, SIGNED, POWER, ATOM = range(5)


def binding(node: Node) -> int:
    """How tightly the node's infix form holds together."""
    if node.op in SIGNS:
        return SUM if node.op in ("add", "sub") else PRODUCT
    if node.op == "square":
        return POWER
    return SIGNED if node.op == "constant" and node.value < 0 else ATOM


def number_text(value: float) -> str:
    return repr(value).removesuffix(".0")


def label_text(label: Label) -> str:
    """JSON, with escapes for whatever a terminal would not show as itself."""
    return json.dumps(label, ensure_ascii=not str(label).isprintable())


def name_text(name: str) -> str:
    plain = re.fullmatch(PLAIN_NAME, name) and name not in FUNCTIONS
    return name if plain else label_text(name)


def constant_names(parts: Parts) -> dict[Node, str]:
    """A name for each per-class constant that no learner has."""
    taken = {*parts.learners(), *parts.sums}
    body = parts.expression
    body = body.args[0] if body.op == "softmax" else body
    last = body.args[1] if body.op == "add" else body
    numbered = (name for index in count(1) if (name := f"c{index}") not in taken)
    names: dict[Node, str] = {}
    for leaf in parts.leaves():
        if leaf.op == "per_class" and leaf not in names:
            names[leaf] = "bias" if leaf == last and "bias" not in taken else next(numbered)
    return names


def _list_text(values: Iterable[float]) -> str:
    return f"[{', '.join(map(number_text, values))}]"


class Printer:
    def __init__(self, parts: Parts, *, prefix: bool = False) -> None:
        self._parts = parts
        self._names = constant_names(parts)
        self.tree = self._prefix if prefix else self._infix

    def lines(self) -> list[str]:
        parts = self._parts
        below = [f"{name_text(name)}' = {self.tree(t)}" for name, t in parts.calibrations.items()]
        below += [f"{name} = {_list_text(leaf.value)}" for leaf, name in self._names.items()]
        below += [f"sum({name_text(name)}) = {number_text(s)}" for name, s in parts.sums.items()]
        if parts.offsets is not None:
            below.append(f"offsets = {_list_text(parts.offsets)}")
        if parts.costs is not None:
            below.append(f"costs = [{', '.join(map(_list_text, parts.costs))}]")
        if parts.classes is not None:
            below.append(f"classes = [{', '.join(map(label_text, parts.classes))}]")
        if parts.numeric:
            below.append("task = regression")
        return [self.tree(parts.expression), *(f"  {line}" for line in below)]

    def _leaf(self, node: Node) -> str:
        if node.op == "constant":
            return number_text(node.value)
        if node.op == "per_class":
            return self._names[node]
        learner, calibrated, column = node.value
        text = name_text(learner) + "'" * calibrated
        if column is None:
            return text
        classes = self._parts.classes
        return f"{text}[{column if classes is None else label_text(classes[column])}]"

    def _infix(self, node: Node, at_least: int = SUM) -> str:
        level = binding(node)
        if not node.args:
            text = self._leaf(node)
        elif node.op in SIGNS:
            # Floating point is not associative, so a + (b + c) keeps its brackets.
            left, right = self._infix(node.args[0], level), self._infix(node.args[1], level + 1)
            gap = " " if level == SUM else ""
            text = f"{left}{gap}{SIGNS[node.op]}{gap}{right}"
        elif node.op == "square":
            text = f"{self._infix(node.args[0], ATOM)}^2"
        else:
            text = f"{node.op}({', '.join([self._infix(arg) for arg in node.args])})"
        return text if level >= at_least else f"({text})"

    def _prefix(self, node: Node) -> str:
        if not node.args:
            return self._leaf(node)
        head = "^2" if node.op == "square" else SIGNS.get(node.op, node.op)
        return f"{head}({', '.join([self._prefix(arg) for arg in node.args])})"
