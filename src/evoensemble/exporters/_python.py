"""The formula as a Python module that needs only the standard library."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from evoensemble.exporters._check import Answers
from evoensemble.exporters._operators import translate
from evoensemble.exporters._terms import Expression, Variables, filled, number
from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import BOUND, Label
from evoensemble.metrics._thresholds import Threshold

_FOR_CLASSES = '''\
"""A formula from evoensemble: from one row's scores to its probabilities and label.

`scores` maps each name in LEARNERS to that learner's score for each class in CLASSES.
For two classes, one number scores the second.
"""

import math
{imports}
CLASSES = {classes!a}
LEARNERS = {learners!a}


def predict_proba(scores):
    """A list of probabilities, in the order of CLASSES."""
    return _evaluate(scores)[0]


def predict(scores):
    """The label."""
    merits = _evaluate(scores)[1]
    return CLASSES[merits.index(max(merits))]


def _evaluate(scores):
    classes = range(len(CLASSES))
{body}


def _read(scores, name, total):
    given = scores[name]
    values = [float(each) for each in given] if hasattr(given, "__len__") else [float(given)]
    if len(values) == 1 and len(CLASSES) == 2:
        values.insert(0, total - values[0])
    if len(values) != len(CLASSES) or not all(map(math.isfinite, values)):
        raise ValueError(f"{{name!r}} needs a finite score for each of {{len(CLASSES)}} classes")
    return [_clip(value, {bound!r}) for value in values]


def _softmax(values):
    largest = max(values)
    powers = [math.exp(value - largest) for value in values]
    total = sum(powers)
    return [power / total for power in powers]
'''
_FOR_A_NUMBER = '''\
"""A formula from evoensemble: from the learners' predictions for one row to its own.

`scores` maps each name in LEARNERS to that learner's prediction, in the target's units.
"""

import math

LEARNERS = {learners!a}


def predict(scores):
    """The prediction."""
{body}


def _read(scores, name):
    value = float(scores[name])
    if not math.isfinite(value):
        raise ValueError(f"{{name!r}} needs a finite number")
    return _clip(value, {bound!r})
'''
_PROTECTIONS = """

def _clip(value, limit):
    return max(min(value, limit), -limit)


def _divisor(value, smallest):
    return value if abs(value) >= smallest else 1.0
"""
_SINGLE = """

def _single(value):
    return struct.unpack("f", struct.pack("f", value))[0]
"""


class _Python:
    """A term is an expression in the class `k`; a variable is a list with an entry a class."""

    module, subscript = _FOR_CLASSES, "[k]"

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._variables = Variables()

    number = staticmethod(number)

    def assign(self, code: str, hint: str) -> Expression:
        name = self._variables.new(hint)
        self.lines.append(f"{name} = {code}")
        return Expression(name + self.subscript, simple=True)

    def read(self, learner: str, total: float) -> Expression:
        return self.assign(f"_read(scores, {learner!a}, {float(total)!r})", learner)

    def result(self, values: Expression, merits: Expression) -> str:
        return f"{self.as_list(values)}, {self.as_list(merits, 'merit')}"

    def named(self, value: Expression, hint: str) -> Expression:
        if value.simple and value.text.endswith("[k]"):
            return value
        if whole := re.fullmatch(r"(_softmax\(\w+\))\[k\]", value.text):
            return self.assign(whole[1], hint)
        return self.assign(f"[{value.text} for k in classes]", hint)

    def as_list(self, value: Expression, hint: str = "part") -> str:
        return self.named(value, hint).text.removesuffix("[k]")

    def per_class(self, values: Sequence[float]) -> Expression:
        return self.assign(repr([float(value) for value in values]), "per class")

    def of_class(self, value: Expression, position: int) -> Expression:
        return Expression(f"{self.as_list(value)}[{position}]")

    def least(self, first: Expression, second: Expression) -> Expression:
        return filled("min({0}, {1})", first, second)

    def greatest(self, first: Expression, second: Expression) -> Expression:
        return filled("max({0}, {1})", first, second)

    def clip(self, value: Expression, limit: float) -> Expression:
        return filled("_clip({0}, {1})", value, number(limit))

    def flushed(self, value: Expression) -> Expression:
        return value  # Python underflows quietly

    def divisor(self, value: Expression, smallest: float) -> Expression:
        return filled("_divisor({0}, {1})", value, number(smallest))

    def function(self, name: str, value: Expression) -> Expression:
        return filled(f"math.{name}({{0}})", value)

    def to_single(self, value: Expression) -> Expression:
        return filled("_single({0})", value)

    def softmax(self, value: Expression) -> Expression:
        return Expression(f"_softmax({self.as_list(value, 'logit')})[k]")

    def expected(self, probabilities: Expression, costs: Sequence[Sequence[float]]) -> Expression:
        table = self.as_list(self.assign(repr(np.array(costs, float).tolist()), "gains"))
        return Expression(f"sum({self.as_list(probabilities)}[t] * {table}[t][k] for t in classes)")


class _NumericPython(_Python):
    """Terms and variables are plain floats."""

    module, subscript = _FOR_A_NUMBER, ""

    def read(self, learner: str, total: float) -> Expression:
        return self.assign(f"_read(scores, {learner!a})", learner)

    def result(self, values: Expression, merits: Expression) -> str:
        return values.text

    def named(self, value: Expression, hint: str) -> Expression:
        return value if value.simple else self.assign(value.text, hint)


def python_module(
    parts: Parts, classes: list[Label], single: bool, threshold: Threshold | None
) -> str:
    code = _NumericPython() if parts.numeric else _Python()
    scores = {name: code.read(name, parts.sums.get(name, 1)) for name in parts.learners()}
    result = f"return {code.result(*translate(parts, scores, code, single, threshold))}"
    text = code.module.format(
        imports="import struct\n" * single,
        classes=classes,
        learners=list(parts.learners()),
        body="\n".join(f"    {line}" for line in [*code.lines, result]),
        bound=BOUND,
    )
    return text + _PROTECTIONS + _SINGLE * single


def run_python(text: str, scores: dict[str, np.ndarray], classes: list[Label]) -> Answers:
    module: dict[str, Any] = {}
    exec(compile(text, "formula.py", "exec"), module)
    if not classes:
        scores = {name: values[:, 0] for name, values in scores.items()}
    lines = zip(*(values.tolist() for values in scores.values()), strict=True)
    rows = [dict(zip(scores, line, strict=True)) for line in lines]
    predictions = [*map(module["predict"], rows)]
    if not classes:
        return Answers(np.array(predictions)[:, None], [])
    return Answers(np.array([*map(module["predict_proba"], rows)]), predictions)
