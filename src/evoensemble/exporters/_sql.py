"""The formula as one query, in the SQL that SQLite, PostgreSQL and DuckDB share.

For classes, the query turns each row into one a class, so that the formula is written once. Steps
are materialised: a planner that pasted them into each other would repeat operands exponentially.
"""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import count

import numpy as np

from evoensemble._errors import InputError
from evoensemble.exporters._check import Answers
from evoensemble.exporters._operators import SMALLEST, translate
from evoensemble.exporters._terms import Expression, Variables, filled
from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import BOUND, Label

_LONGEST_NAME = 63  # bytes; PostgreSQL cuts a name there
_SPLITTER = 2.0**29 + 1  # Veltkamp's factor, which leaves a double the 24 bits of a float32
_ROW = "OVER (PARTITION BY id)"
_HEADER = """\
-- A formula from evoensemble: from learners' scores to {outputs}.
-- It reads a table or view named scores, with a unique id and these columns:
"""


def column_names(wanted: Iterable[str]) -> list[str]:
    """As near to the wanted names as every database allows: printable, short and distinct."""
    names, taken = [], set()
    for text in wanted:
        shown = "".join(char if char.isprintable() else "_" for char in text or "_").encode()
        for repeat in count(1):
            suffix = f"_{repeat}" * (repeat > 1)
            name = shown[: _LONGEST_NAME - len(suffix)].decode(errors="ignore") + suffix
            if name.casefold() not in taken:
                break
        taken.add(name.casefold())
        names.append(name)
    return names


def score_columns(learners: Sequence[str], classes: Sequence[Label]) -> dict[str, list[str]]:
    """A column a class. A number has no classes, and one column, which is never the id's."""
    if not classes:
        own = column_names(["id", *learners])[1:]
        return {learner: [name] for learner, name in zip(learners, own, strict=True)}
    names = iter(column_names(f"{learner}_{label}" for learner in learners for label in classes))
    return {learner: [next(names) for _ in classes] for learner in learners}


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _literal(label: Label) -> str:
    if not isinstance(label, str):
        return str(label).upper() if isinstance(label, bool) else repr(label)
    return " || char(0) || ".join("'" + run.replace("'", "''") + "'" for run in label.split("\0"))


def number(value: float) -> Expression:
    """With an exponent: DuckDB takes 0.5 for a decimal, and products of those run out of digits."""
    text = repr(float(value))
    return Expression(text if "e" in text else f"{text}e0", simple=True)


def _by_class(values: Iterable[str], between: str = " ") -> str:
    cases = (f"WHEN {position} THEN {value}" for position, value in enumerate(values))
    return between.join(["CASE k", *cases]) + " END"


class _Sql:
    """A term is an expression over rows with an `id` and any class `k`; a variable is a column."""

    def __init__(self) -> None:
        self.steps: dict[int, list[str]] = defaultdict(list)
        self._variables = Variables()

    number = staticmethod(number)

    def named(self, value: Expression, hint: str = "part") -> Expression:
        return value if value.simple else self.column(value, hint)

    def column(self, value: Expression, hint: str) -> Expression:
        name = self._variables.new(hint)
        self.steps[value.step + 1].append(f"{value.text} AS {name}")
        return Expression(name, value.step + 1, simple=True)

    def select(self, outputs: list[str], keys: str, source: str) -> str:
        """Every step, from the `keys` of `source` on, and then the id and `outputs`."""
        steps = []
        for step in range(max(self.steps) + 1):
            made = ",\n    ".join(["*" if step else keys, *self.steps[step]])
            steps.append(f"step{step} AS MATERIALIZED (\n  SELECT {made}\n  FROM {source}\n)")
            source = f"step{step}"
        return ",\n".join(steps) + "\n" + ",\n  ".join(["SELECT id", *outputs]) + f"\nFROM {source}"

    def _case(self, template: str, *terms: Expression) -> Expression:
        return filled(f"CASE {template} END", *map(self.named, terms))

    def per_class(self, values: Sequence[float]) -> Expression:
        return Expression(
            f"CAST({_by_class(repr(float(each)) for each in values)} AS DOUBLE PRECISION)"
        )

    def of_class(self, value: Expression, position: int) -> Expression:
        own = filled(f"MAX(CASE WHEN k = {position} THEN {{0}} END) {_ROW}", self.named(value))
        return self.named(own, "of class")

    def least(self, first: Expression, second: Expression) -> Expression:
        return self._case("WHEN {0} < {1} THEN {0} ELSE {1}", first, second)

    def greatest(self, first: Expression, second: Expression) -> Expression:
        return self._case("WHEN {0} > {1} THEN {0} ELSE {1}", first, second)

    def clip(self, value: Expression, limit: float) -> Expression:
        template = "WHEN {0} > {1} THEN {1} WHEN {0} < {2} THEN {2} ELSE {0}"
        return self._case(template, value, number(limit), number(-limit))

    def flushed(self, value: Expression) -> Expression:
        """PostgreSQL makes underflow an error."""
        return self._case("WHEN ABS({0}) < {1} THEN 0.0 ELSE {0}", value, number(SMALLEST))

    def finite(self, cell: Expression, hint: str) -> Expression:
        """NULL unless it is written in digits: NaN and infinity are not, in any database.

        A comparison would not do, since SQLite casts even '' and 'NA' to a number.
        """
        text, marks = "CAST({0} AS TEXT)", "+-.eE "
        digits = f"LTRIM({text}, '{marks}0123456789') = '' AND LTRIM({text}, '{marks}') <> ''"
        return self.column(
            self._case(f"WHEN {digits} THEN CAST({{0}} AS DOUBLE PRECISION)", cell), hint
        )

    def divisor(self, value: Expression, smallest: float) -> Expression:
        return self._case("WHEN ABS({0}) >= {1} THEN {0} ELSE 1.0", value, number(smallest))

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
        behind = value - filled(f"MAX({{0}}) {_ROW}", value)
        template = "WHEN {0} < {1} THEN 0.0 ELSE EXP({0})"
        power = self._case(template, behind, number(math.floor(math.log(SMALLEST))))
        power = self.named(power, "power")
        return power / filled(f"SUM({{0}}) {_ROW}", power)

    def expected(self, probabilities: Expression, costs: Sequence[Sequence[float]]) -> Expression:
        terms = [self.of_class(probabilities, t) * self.per_class(c) for t, c in enumerate(costs)]
        return sum(terms[1:], terms[0])


def sql_query(parts: Parts, classes: list[Label], single: bool) -> str:
    code, columns = _Sql(), score_columns(parts.learners(), classes)
    scores, notes = {}, []
    for learner, names in columns.items():
        # Qualified, since SQLite takes a lone quoted name for text if there is no such column.
        cells = [f"scores.{_identifier(name)}" for name in names]
        cell = cells[0] if parts.numeric else _by_class(cells, "\n      ")
        given = code.finite(code.column(Expression(cell, -1), learner), learner)
        scores[learner] = code.column(code.flushed(code.clip(given, BOUND)), learner)
        notes.append(f"--   {learner!a}: {', '.join(map(_identifier, names))}\n")
    known = code.column(sum(scores.values(), number(0)), "known").text  # NULL if any score is
    values, merits = translate(parts, scores, code, single)
    result = code.column(values, "result").text
    if parts.numeric:
        header, query = _HEADER.format(outputs="the prediction"), _for_a_number(code, known, result)
    else:
        header = _HEADER.format(outputs="the label and the probabilities")
        query = _for_classes(code, known, result, merits, classes)
    return f"{header}{''.join(notes)}{query}\nORDER BY id;\n"


def _for_a_number(code: _Sql, known: str, result: str) -> str:
    prediction = f"CASE WHEN {known} IS NOT NULL THEN CAST({result} AS DOUBLE PRECISION) END"
    return "WITH " + code.select([f"{prediction} AS prediction"], "scores.id AS id", "scores")


def _for_classes(
    code: _Sql, known: str, result: str, merits: Expression, classes: list[Label]
) -> str:
    merits = code.column(merits, "merit")
    order = filled("ROW_NUMBER() OVER (PARTITION BY id ORDER BY {0} DESC, k)", merits)
    place = code.column(order, "place").text
    whole = f"CASE WHEN COUNT({known}) = {len(classes)} THEN"
    labels = " ".join(f"WHEN {k} THEN {_literal(label)}" for k, label in enumerate(classes))
    outputs = [f"{whole} CASE MAX(CASE WHEN {place} = 1 THEN k END) {labels} END END AS label"]
    for k, name in enumerate(column_names(f"p_{label}" for label in classes)):
        own = f"MAX(CASE WHEN k = {k} THEN {result} END)"
        outputs.append(f"{whole} {own} END AS {_identifier(name)}")
    positions = ", ".join(f"({position})" for position in range(len(classes)))
    selected = code.select(outputs, "scores.id AS id, classes.k AS k", "scores CROSS JOIN classes")
    return f"WITH classes (k) AS (VALUES {positions}),\n{selected}\nGROUP BY id"


def run_sql(text: str, scores: dict[str, np.ndarray], classes: list[Label]) -> Answers:
    names = [name for each in score_columns(list(scores), classes).values() for name in each]
    table = np.hstack(list(scores.values())).tolist()
    with closing(sqlite3.connect(":memory:")) as database:
        try:
            database.execute("SELECT LN(1), EXP(1), SQRT(1)")
        except sqlite3.OperationalError:  # this SQLite was built without them
            for name, function in (("LN", math.log), ("EXP", math.exp), ("SQRT", math.sqrt)):
                database.create_function(name, 1, function)
        try:
            database.execute(f"CREATE TABLE scores (id, {', '.join(map(_identifier, names))})")
            insert = f"INSERT INTO scores VALUES (?{', ?' * len(names)})"
            database.executemany(insert, ((number, *row) for number, row in enumerate(table)))
            rows = database.execute(text).fetchall()
        except sqlite3.OperationalError as error:
            raise InputError(f"SQLite cannot run this formula: {error}") from None
    if not classes:
        return Answers(np.array([row[1:] for row in rows], float), [])
    return Answers(np.array([row[2:] for row in rows], float), [row[1] for row in rows])
