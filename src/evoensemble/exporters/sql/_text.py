"""Names, labels and numbers as SQL. Users' text only ever goes between quotes."""

from collections.abc import Iterable, Sequence
from itertools import count

from evoensemble.exporters._terms import Expression, filled, reads_of
from evoensemble.formula._tree import Label

_LONGEST_NAME = 63  # bytes; PostgreSQL cuts a name there
TINY = 1e-100  # less counts as 0: PostgreSQL makes a product that underflows an error
NULL = Expression("NULL", simple=True)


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


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(label: Label) -> str:
    if not isinstance(label, str):
        return str(label).upper() if isinstance(label, bool) else repr(label)
    return " || char(0) || ".join("'" + run.replace("'", "''") + "'" for run in label.split("\0"))


def number(value: float) -> Expression:
    """With an exponent: DuckDB takes 0.5 for a decimal, and products of those run out of digits."""
    text = repr(0.0 if abs(value) < TINY else float(value))
    return Expression(text if "e" in text else f"{text}e0", simple=True)


def exact(value: float) -> Expression:
    """For a number that a cell may equal: SQLite now and then misreads the last of 17 digits."""
    short = number(value)
    return short if len(short.text) < 16 else Expression(f"{value:.19e}", simple=True)


def double(value: Expression) -> Expression:
    """PostgreSQL takes a constant for a decimal, whose arithmetic is slow and rounds otherwise."""
    return filled("CAST({0} AS DOUBLE PRECISION)", value)


def first_of(cases: Sequence[tuple[Expression, Expression]], otherwise: Expression) -> Expression:
    """The value beside the first test that holds."""
    if not cases:
        return otherwise
    tests = " ".join(f"WHEN {test.text} THEN {value.text}" for test, value in cases)
    reads = reads_of([otherwise, *(term for case in cases for term in case)])
    return Expression(f"CASE {tests} ELSE {otherwise.text} END", reads)
