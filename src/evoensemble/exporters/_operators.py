"""The formula's protected operators, stated once for every language that it is written in."""

from collections.abc import Callable, Mapping, Sequence
from math import exp, log, nextafter, sqrt
from typing import Any, NamedTuple, Protocol

from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import BOUND, EXP_LIMIT, LOG_FLOOR, SMALLEST_DIVISOR, Node
from evoensemble.metrics._thresholds import Threshold

_DEEPEST = 16  # levels in one expression: parsers limit nesting
SMALLEST = 1e-45  # float32 has nothing below
_DIGITS = 53  # binary, of a double
_USUAL_PLACES = 170 + _DIGITS  # of a number that is 0, or at least a millionth of SMALLEST
_MOST_PLACES = 500  # a product of two such numbers is still a normal double


class Language(Protocol):
    """Its values have + - * / and stand for one number a row and class."""

    def number(self, value: float) -> Any: ...
    def per_class(self, values: Sequence[float]) -> Any: ...
    def of_class(self, value: Any, position: int) -> Any: ...
    def least(self, first: Any, second: Any) -> Any: ...
    def greatest(self, first: Any, second: Any) -> Any: ...
    def clip(self, value: Any, limit: float) -> Any: ...
    def flushed(self, value: Any) -> Any: ...
    def divisor(self, value: Any, smallest: float) -> Any: ...
    def function(self, name: str, value: Any) -> Any: ...
    def to_single(self, value: Any) -> Any: ...
    def softmax(self, value: Any) -> Any: ...
    def expected(self, probabilities: Any, costs: Sequence[Sequence[float]]) -> Any: ...
    def named(self, value: Any, hint: str) -> Any: ...


def translate(
    parts: Parts,
    scores: Mapping[str, Any],
    language: Language,
    single: bool,
    threshold: Threshold | None,
) -> tuple[Any, Any]:
    """The formula's values, and the merits whose first largest picks the label.

    `scores` are flushed, and within BOUND. With `single`, each step is rounded to float32, as the
    machine's is for classes.
    """
    walk = _Walk(language, single)
    for name in parts.learners():
        walk.inputs[name, False] = _Bounded(walk.kept(scores[name], name), BOUND, _USUAL_PLACES)
    for name, tree in parts.calibrations.items():
        value, size, places = walk.value(tree)
        value = language.named(value, f"calibrated {name}")
        walk.inputs[name, True] = _Bounded(value, size, places)
    normalised = parts.expression.op == "softmax"
    body = parts.expression.args[0] if normalised else parts.expression
    values = merits = language.named(walk.value(body).value, "formula")
    if normalised:
        values = language.named(language.softmax(merits), "probability")
    if threshold is not None:
        merits = against(threshold, values, language.per_class)
    elif parts.costs is not None:
        merits = language.expected(values, [[-cost for cost in line] for line in parts.costs])
    elif parts.offsets is not None:
        merits = merits + language.per_class(parts.offsets)
    return values, merits


def against(threshold: Threshold, probabilities: Any, per_class: Callable[[Any], Any]) -> Any:
    """Merits: the flagged class has its probability, and the other has the threshold."""
    if threshold.position == 0:
        return probabilities * per_class([1, 0]) + per_class([0, threshold.value])
    # A tie goes to the first class, so its merit lies just below.
    below = nextafter(threshold.value, 0) if threshold.value > SMALLEST else -1
    return probabilities * per_class([0, 1]) + per_class([below, 0])


def _in_range(value: float) -> float:
    return min(max(value, -BOUND), BOUND) if abs(value) >= SMALLEST else 0.0


class _Bounded(NamedTuple):
    """A value of at most `size`, with at most `places` binary digits after the point."""

    value: Any
    size: float
    places: int


def _places_of(number: float) -> int:
    return float(number).as_integer_ratio()[1].bit_length() - 1


def _places(op: str, operands: Sequence[int]) -> int:
    """Places, unlike a least size, survive the cancellation in a sum."""
    if op in ("mul", "square"):
        return operands[0] + operands[-1]
    if op == "div":
        return operands[0] + int(BOUND).bit_length() + _DIGITS
    if op == "sqrt":
        return (operands[0] + 1) // 2 + _DIGITS
    return max(operands) if op in ("add", "sub", "min", "max") else _USUAL_PLACES


class _Walk:
    """Tracks how large and how small each value can get, to clip or flush only where it must."""

    def __init__(self, language: Language, single: bool) -> None:
        self._language, self._single = language, single
        self.inputs: dict[tuple[str, bool], _Bounded] = {}

    def kept(self, value: Any, hint: str) -> Any:
        return self._language.named(self._rounded(value), hint) if self._single else value

    def value(self, node: Node, level: int = 1) -> _Bounded:
        language = self._language
        if node.op == "score":
            value, size, places = self.inputs[node.value.learner, node.value.calibrated]
            if node.value.column is not None:
                value = language.of_class(value, node.value.column)
            return _Bounded(value, size, places)
        if not node.args:
            alone = node.op == "constant"
            numbers = [*map(_in_range, [node.value] if alone else node.value)]
            value = language.number(numbers[0]) if alone else language.per_class(numbers)
            size, places = max(map(abs, numbers)), max(map(_places_of, numbers))
            return _Bounded(self._rounded(value), size, places)
        a, *others = operands = [self.value(operand, level + 1) for operand in node.args]
        if others:
            value, size = self._binary(node, a.value, a.size, others[0].value, others[0].size)
        else:
            value, size = self._unary(node.op, a.value, a.size)
        if not level % _DEEPEST:
            value = language.named(value, "part")
        if (places := _places(node.op, [each.places for each in operands])) > _MOST_PLACES:
            value, places = language.flushed(value), _USUAL_PLACES
        if size > BOUND:
            value, size = language.clip(value, BOUND), BOUND
        return _Bounded(self._rounded(value), size, places)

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
