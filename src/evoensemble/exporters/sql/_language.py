"""Arithmetic that gives the same in every database, and raises an error in none."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from evoensemble.data._inputs import LARGEST
from evoensemble.exporters._operators import SMALLEST
from evoensemble.exporters._terms import Expression, filled, total
from evoensemble.exporters.sql._steps import Selects
from evoensemble.exporters.sql._text import NULL, double, exact, literal, number

_SPLITTER = 2.0**29 + 1  # Veltkamp's factor, which leaves a double the 24 bits of a float32
_LONGEST_CASE = 32  # a longer table is joined
_PLAIN_CONSTANTS = 2_000
_MOST_SHARED = 500  # inputs; more are repeated for each output, to spare columns


def by_class(values: Sequence[Expression], between: str = " ") -> Expression:
    cases = (f"WHEN {position} THEN {{{position}}}" for position in range(len(values)))
    return filled(between.join(["CASE k", *cases]) + " END", *values)


def cell(value: float) -> Expression:
    """NaN is NULL."""
    return NULL if math.isnan(value) else exact(value)


class Sql(Selects):
    """A term is an expression over a row; a variable is a column. `row` is a row's own key."""

    def __init__(self, row: str) -> None:
        super().__init__()
        self.row, self.over_classes, self._n_constants = row, f"OVER (PARTITION BY {row})", 0

    number = staticmethod(number)

    def operand(self, constant: Expression) -> Expression:
        """One of very many. SQLite compares every plain one with all before it, for minutes."""
        self._n_constants += 1
        if self._n_constants <= _PLAIN_CONSTANTS:
            return constant
        return filled("COALESCE({0}, {1})", self.column(double(NULL), "no"), constant)

    def look_up(self, key: Expression, keys: Iterable[Any], values: np.ndarray) -> list[Expression]:
        """The row of `values` for a key, which is text or a number. Any other gets the last row."""
        key = self.named(key, "key")
        known = [literal(k) if isinstance(k, str) else _whole_or_exact(k) for k in keys]
        lines = [[cell(value).text for value in line] for line in values.tolist()]
        rows = [(k, *line) for k, line in zip(known, lines[:-1], strict=True) if line != lines[-1]]
        if len(rows) > _LONGEST_CASE:
            fields, join = self.joined(key, rows)
            found = (f"COALESCE({a}, {b})" for a, b in zip(fields, lines[-1], strict=True))
            return [self.column(double(Expression(t, key.reads)), "found", join) for t in found]
        texts = []
        for at, otherwise in enumerate(lines[-1], 1):
            cases = "".join(f" WHEN {r[0]} THEN {r[at]}" for r in rows if r[at] != otherwise)
            texts.append(f"CASE {key.text}{cases} ELSE {otherwise} END" if cases else otherwise)
        return [double(Expression(text, key.reads)) for text in texts]

    def linear(self, x: Sequence[Expression], weights: np.ndarray, bias: Any) -> list[Expression]:
        """x @ weights + bias."""
        used = weights != 0
        if len(x) <= _MOST_SHARED:
            x = [self.named(v) if own.sum() > 1 else v for v, own in zip(x, used, strict=True)]
        sums = []
        for output, shift in enumerate(np.broadcast_to(bias, weights.shape[1])):
            pairs = (
                (x[at], weights[at, output]) for at in np.flatnonzero(used[:, output]).tolist()
            )
            terms = [v if w == 1 else v * self.operand(number(w)) for v, w in pairs]
            sums.append(total(terms + [self.operand(number(shift))] * bool(shift)))
        return sums

    def within(self, value: Expression, low: float, high: float) -> Expression:
        template = "WHEN {0} > {1} THEN {1} WHEN {0} < {2} THEN {2} ELSE {0}"
        return self.case(template, value, number(high), number(low))

    def power(self, value: Expression) -> Expression:
        """Of e. What would underflow is 0."""
        template = "WHEN {0} < {1} THEN 0.0 ELSE EXP({0})"
        return self.case(template, value, number(math.floor(math.log(SMALLEST))))

    def or_missing(self, value: Expression, smallest: float = SMALLEST) -> Expression:
        """NULL for what float32 cannot hold, as in the model."""
        template = "WHEN ABS({0}) < {1} THEN 0.0 WHEN ABS({0}) <= {2} THEN {0}"
        return self.case(template, value, number(smallest), exact(LARGEST))

    def case(self, template: str, *terms: Expression) -> Expression:
        return filled(f"CASE {template} END", *map(self.named, terms))

    def per_class(self, values: Sequence[float]) -> Expression:
        return double(by_class([number(value) for value in values]))

    def of_class(self, value: Expression, position: int) -> Expression:
        own = filled(
            f"MAX(CASE WHEN k = {position} THEN {{0}} END) {self.over_classes}", self.named(value)
        )
        return self.named(own, "of class")

    def least(self, first: Expression, second: Expression) -> Expression:
        return self.case("WHEN {0} < {1} THEN {0} ELSE {1}", first, second)

    def greatest(self, first: Expression, second: Expression) -> Expression:
        return self.case("WHEN {0} > {1} THEN {0} ELSE {1}", first, second)

    def clip(self, value: Expression, limit: float) -> Expression:
        return self.within(value, -limit, limit)

    def flushed(self, value: Expression) -> Expression:
        """PostgreSQL makes underflow an error."""
        return self.case("WHEN ABS({0}) < {1} THEN 0.0 ELSE {0}", value, number(SMALLEST))

    def finite(self, cell: Expression, hint: str, text: Expression | None = None) -> Expression:
        """NULL unless it is written in digits: NaN and infinity are not, in any database.

        A comparison would not do, since SQLite casts even '' and 'NA' to a number.
        """
        text, marks = text or filled("CAST({0} AS TEXT)", cell), "+-.eE "
        digits = f"LTRIM({{0}}, '{marks}0123456789') = '' AND LTRIM({{0}}, '{marks}') <> ''"
        return self.column(filled(f"CASE WHEN {digits} THEN {{1}} END", text, double(cell)), hint)

    def divisor(self, value: Expression, smallest: float) -> Expression:
        return self.case("WHEN ABS({0}) >= {1} THEN {0} ELSE 1.0", value, number(smallest))

    def function(self, name: str, value: Expression) -> Expression:
        return filled(f"{'LN' if name == 'log' else name.upper()}({{0}})", value)

    def to_single(self, value: Expression) -> Expression:
        if value.simple and not value.text[0].isalpha():  # a constant
            return number(float(np.float32(value.text)))
        value = self.named(value)
        split = value * number(_SPLITTER)
        return split - (split - value)

    def softmax(self, value: Expression) -> Expression:
        value = self.named(value, "logit")
        behind = value - filled(f"MAX({{0}}) {self.over_classes}", value)
        power = self.named(self.power(behind), "power")
        return power / filled(f"SUM({{0}}) {self.over_classes}", power)

    def expected(self, probabilities: Expression, costs: Sequence[Sequence[float]]) -> Expression:
        terms = [self.of_class(probabilities, t) * self.per_class(c) for t, c in enumerate(costs)]
        return sum(terms[1:], terms[0])


def _whole_or_exact(value: float) -> str:
    return (
        str(int(value)) if float(value).is_integer() and abs(value) < 2**53 else exact(value).text
    )
