"""Running a query in SQLite, to compare it with the model."""

import math
import sqlite3
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from evoensemble._errors import InputError
from evoensemble.exporters._check import Answers
from evoensemble.exporters.sql._text import identifier

_FUNCTIONS: dict[str, Callable[[float], float]] = {
    "LN": math.log,
    "SIGN": np.sign,
    **{name.upper(): getattr(math, name) for name in ("exp", "sqrt", "floor", "asinh", "tanh")},
}


def run_query(
    text: str, table: str, columns: Mapping[str, Iterable[Any]], has_labels: bool
) -> Answers:
    with closing(sqlite3.connect(":memory:")) as database:
        try:
            database.execute("SELECT LN(1)")
        except sqlite3.OperationalError:  # this SQLite was built without them
            for name, function in _FUNCTIONS.items():
                database.create_function(name, 1, partial(_unless_null, function))
        try:
            database.execute(f"CREATE TABLE {table} ({', '.join(map(identifier, columns))})")
            insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})"
            database.executemany(insert, zip(*columns.values(), strict=True))
            rows = database.execute(text).fetchall()
        except sqlite3.OperationalError as error:
            raise InputError(f"SQLite cannot run this query: {error}") from None
    if not has_labels:
        return Answers(np.array([row[1:] for row in rows], float), [])
    return Answers(np.array([row[2:] for row in rows], float), [row[1] for row in rows])


def _unless_null(function: Callable[[float], float], value: float | None) -> float | None:
    return None if value is None else float(function(value))
