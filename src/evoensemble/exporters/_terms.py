"""Arithmetic as text, and names that are safe in any generated code."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count

_SUM, _PRODUCT, _ATOM = range(3)
_GROUP = 16


def _infix(sign: str, binding: int) -> Callable[["Expression", "Expression | int"], "Expression"]:
    def method(left: "Expression", right: "Expression | int") -> "Expression":
        right = right if isinstance(right, Expression) else Expression(str(right))
        first = left.text if left.binding >= binding else f"({left.text})"
        second = right.text if right.binding > binding else f"({right.text})"
        return Expression(f"{first} {sign} {second}", left.reads | right.reads, binding)

    return method


@dataclass(frozen=True)
class Expression:
    """`reads` has its variables, if the language keeps track. Only a `simple` one is repeated."""

    text: str
    reads: frozenset[str] = frozenset()
    binding: int = _ATOM
    simple: bool = False

    __add__, __sub__ = _infix("+", _SUM), _infix("-", _SUM)
    __mul__, __truediv__ = _infix("*", _PRODUCT), _infix("/", _PRODUCT)


def number(value: float) -> Expression:
    return Expression(repr(float(value)), simple=True)


def filled(template: str, *terms: Expression) -> Expression:
    """A call or a bracketed form, with the terms in its numbered gaps."""
    return Expression(template.format(*(term.text for term in terms)), reads_of(terms))


def reads_of(terms: Iterable[Expression]) -> frozenset[str]:
    return frozenset().union(*(term.reads for term in terms))


def total(terms: Sequence[Expression], between: str = " + ") -> Expression:
    """In bracketed groups, since parsers limit the depth of a sum too."""
    if len(terms) > _GROUP:
        starts = range(0, len(terms), _GROUP)
        groups = [filled("({0})", total(terms[at : at + _GROUP], between)) for at in starts]
        return total(groups, between)
    if len(terms) < 2:
        return terms[0] if terms else Expression("0e0", simple=True)
    return Expression(between.join(term.text for term in terms), reads_of(terms), _SUM)


class Variables:
    """Names that recall users' text but hold none of it beyond letters and digits.

    Each ends in a number of its own, so none is a keyword or equal to another in any letter case.
    """

    def __init__(self) -> None:
        self._numbers = count(1)

    def new(self, hint: str) -> str:
        stem = re.sub("[^a-z0-9]+", "_", hint.lower()).lstrip("_0123456789")[:30].rstrip("_")
        return f"{stem or 'score'}_{next(self._numbers)}"
