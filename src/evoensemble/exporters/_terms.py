"""Arithmetic as text, and names that are safe in any generated code."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

_SUM, _PRODUCT, _ATOM = range(3)


def _infix(sign: str, binding: int) -> Callable[["Expression", "Expression"], "Expression"]:
    def method(left: "Expression", right: "Expression") -> "Expression":
        first = left.text if left.binding >= binding else f"({left.text})"
        second = right.text if right.binding > binding else f"({right.text})"
        return Expression(f"{first} {sign} {second}", max(left.step, right.step), binding)

    return method


@dataclass(frozen=True)
class Expression:
    """`step` is the last step of the program that it reads. Only a `simple` one is repeated."""

    text: str
    step: int = 0
    binding: int = _ATOM
    simple: bool = False

    __add__, __sub__ = _infix("+", _SUM), _infix("-", _SUM)
    __mul__, __truediv__ = _infix("*", _PRODUCT), _infix("/", _PRODUCT)


def number(value: float) -> Expression:
    return Expression(repr(float(value)), simple=True)


def filled(template: str, *terms: Expression) -> Expression:
    """A call or a bracketed form, with the terms in its numbered gaps."""
    return Expression(
        template.format(*(term.text for term in terms)), max(term.step for term in terms)
    )


class Variables:
    """Names that recall users' text but hold none of it beyond letters and digits.

    Each ends in a number of its own, so none is a keyword or equal to another in any letter case.
    """

    def __init__(self) -> None:
        self._numbers = count(1)

    def new(self, hint: str) -> str:
        stem = re.sub("[^a-z0-9]+", "_", hint.lower()).lstrip("_0123456789")[:30].rstrip("_")
        return f"{stem or 'score'}_{next(self._numbers)}"
