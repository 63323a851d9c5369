"""Columns that are not features but say how rows count: their weights, and their times."""

import numpy as np

from evoensemble._errors import InputError
from evoensemble.data._infer import infer_rule
from evoensemble.data._rule import NUMBER, StrayTextError
from evoensemble.data._words import find_column
from evoensemble.io._table import RawTable


def role_column(table: RawTable, name: str, flag: str) -> str:
    """The column that the user means, which must not be the target."""
    assert table.target is not None
    try:
        found = find_column(name, [*table.frame.columns, table.target])
    except InputError as error:
        raise InputError(f"--{flag}: {table.name}: {error}") from None
    if found == table.target:
        raise InputError(f"--{flag} names {found!r}, which is the target; see --target")
    return found


def row_weights(table: RawTable, name: str | None) -> np.ndarray | None:
    """The file's own, as ARFF has them, times those in this column."""
    own = table.frame.attrs.get("weights")
    if name is None:
        return None if own is None else np.array(own, np.float64)
    weights = column_numbers(table, name)
    _refuse(table, ~np.isfinite(weights) | (weights < 0), f"{name!r} needs a weight of 0 or more")
    return weights * (1 if own is None else np.asarray(own))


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
