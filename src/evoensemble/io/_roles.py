"""Columns that are not features but say how rows count: their weights, and their times."""

import numpy as np

from evoensemble._errors import InputError
from evoensemble.data._infer import infer_rule
from evoensemble.data._rule import NUMBER, StrayTextError
from evoensemble.io._table import RawTable


def column_weights(table: RawTable, name: str) -> np.ndarray:
    weights = column_numbers(table, name)
    _refuse(table, ~np.isfinite(weights) | (weights < 0), f"{name!r} needs a weight of 0 or more")
    return weights


def column_times(table: RawTable, name: str) -> np.ndarray:
    """Numbers or dates, as values that sort in time order."""
    column = table.frame[name]
    rule = infer_rule(column, name, tidy=True, decimal=table.guesses.get("decimal", "."))
    if rule.kind == "date":
        times = rule.moments(column, name)
    elif rule.kind == "number" and column.dtype.kind in "iu":
        times = column.to_numpy()  # float64 would merge nanosecond stamps
    else:
        times = column_numbers(table, name)
    _refuse(table, np.isnan(times), f"{name!r} needs a date or a number")
    return times


def column_numbers(table: RawTable, name: str) -> np.ndarray:
    try:
        return NUMBER.apply(table.frame[name], name, table.guesses.get("decimal", "."))[0]
    except StrayTextError as error:
        raise InputError(f"{table.name}: line {table.lines[error.row]}: {error}") from None


def _refuse(table: RawTable, faulty: np.ndarray, problem: str) -> None:
    if faulty.any():
        raise InputError(f"{table.name}: line {table.lines[faulty.argmax()]}: column {problem}")
