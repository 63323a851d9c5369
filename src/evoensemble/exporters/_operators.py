"""The formula's protected operators, stated once for every language that it is written in."""

from collections.abc import Mapping, Sequence
from math import exp, log, sqrt
from typing import Any, Protocol

from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import BOUND, EXP_LIMIT, LOG_FLOOR, SMALLEST_DIVISOR, Node

_DEEPEST = 16  # levels in one expression: parsers limit nesting


class Language(Protocol):
    """Its values have + - * / and stand for one number a row and class."""

    def number(self, value: float) -> Any: ...
    def per_class(self, values: Sequence[float]) -> Any: ...
    def of_class(self, value: Any, position: int) -> Any: ...
    def least(self, first: Any, second: Any) -> Any: ...
    def greatest(self, first: Any, second: Any) -> Any: ...
    def clip(self, value: Any, limit: float) -> Any: ...
    def divisor(self, value: Any, smallest: float) -> Any: ...
    def function(self, name: str, value: Any) -> Any: ...
    def to_single(self, value: Any) -> Any: ...
    def softmax(self, value: Any) -> Any: ...
    def expected(self, probabilities: Any, costs: Sequence[Sequence[float]]) -> Any: ...
    def named(self, value: Any, hint: str) -> Any: ...


def translate(
    parts: Parts, scores: Mapping[str, Any], language: Language, single: bool
) -> tuple[Any, Any]:
    """The formula's values, and the merits whose first largest picks the label.

    `scores` are within BOUND. With `single`, each step is rounded to float32, as the machine's is.
    """
    walk = _Walk(language, single)
    for name in parts.learners():
        walk.inputs[name, False] = walk.kept(scores[name], name), BOUND
    for name, tree in parts.calibrations.items():
        value, size = walk.value(tree)
        walk.inputs[name, True] = language.named(value, f"calibrated {name}"), size
    normalised = parts.expression.op == "softmax"
    body = parts.expression.args[0] if normalised else parts.expression
    values = merits = language.named(walk.value(body)[0], "formula")
    if normalised:
        values = language.named(language.softmax(merits), "probability")
    if parts.costs is not None:
        merits = language.expected(values, [[-cost for cost in line] for line in parts.costs])
    elif parts.offsets is not None:
        merits = merits + language.per_class(parts.offsets)
    return values, merits


def _bounded(value: float) -> float:
    return min(max(value, -BOUND), BOUND)


class _Walk:
    """Tracks how large each value can get, so that only those which can pass BOUND are clipped."""

    def __init__(self, language: Language, single: bool) -> None:
        self._language, self._single = language, single
        self.inputs: dict[tuple[str, bool], tuple[Any, float]] = {}

    def kept(self, value: Any, hint: str) -> Any:
        return self._language.named(self._rounded(value), hint) if self._single else value

    def value(self, node: Node, level: int = 1) -> tuple[Any, float]:
        language = self._language
        if node.op == "score":
            value, size = self.inputs[node.value.learner, node.value.calibrated]
            column = node.value.column
            return (value if column is None else language.of_class(value, column)), size
        if node.op == "constant":
            value, size = language.number(_bounded(node.value)), abs(_bounded(node.value))
        elif node.op == "per_class":
            numbers = [*map(_bounded, node.value)]
            value, size = language.per_class(numbers), max(map(abs, numbers))
        elif len(node.args) == 1:
            value, size = self._unary(node.op, *self.value(node.args[0], level + 1))
        else:
            first, second = (self.value(operand, level + 1) for operand in node.args)
            value, size = self._binary(node, *first, *second)
        if node.args and not level % _DEEPEST:
            value = language.named(value, "part")
        if size > BOUND:
            value, size = language.clip(value, BOUND), BOUND
        return self._rounded(value), size

    def _rounded(self, value: Any) -> Any:
        return self._language.to_single(value) if self._single else value

    def _binary(
        self, node: Node, a: Any, a_size: float, b: Any, b_size: float
    ) -> tuple[Any, float]:
        if node.op in ("add", "sub"):
            return (a + b if node.op == "add" else a - b), a_size + b_size
        if node.op == "mul":
            return a * b, a_size * b_size
        if node.op == "div":
            if node.args[1].op == "constant" and b_size >= SMALLEST_DIVISOR:
                return a / b, a_size / b_size
            return a / self._language.divisor(b, SMALLEST_DIVISOR), a_size / SMALLEST_DIVISOR
        pick = {"min": self._language.least, "max": self._language.greatest}[node.op]
        return pick(a, b), max(a_size, b_size)

    def _unary(self, op: str, x: Any, size: float) -> tuple[Any, float]:
        language, number = self._language, self._language.number
        if op == "softmax":
            return language.softmax(x), 1
        if op == "square":
            x = language.named(x, "base")
            return x * x, size * size
        if op == "sqrt":
            return language.function("sqrt", language.greatest(x, number(0))), sqrt(size)
        if op in ("log", "log10"):
            value = language.function("log", language.greatest(x, number(LOG_FLOOR)))
            return (value if op == "log" else value / number(log(10))), log(BOUND)
        x = language.clip(x, EXP_LIMIT) if size > EXP_LIMIT else x
        if op == "exp":
            return language.function("exp", x), exp(min(size, EXP_LIMIT))
        assert op == "sigmoid", op
        power = self._rounded(language.function("exp", number(0) - x))
        return number(1) / self._rounded(number(1) + power), 1
