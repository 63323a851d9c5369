"""A file's target column, as labels or as numbers."""

import unicodedata
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from evoensemble._compat import is_text
from evoensemble._errors import InputError
from evoensemble.data._inputs import distinct, is_numeric, spread
from evoensemble.data._limits import MAX_CLASSES
from evoensemble.data._numbers import decimal_evidence, parse_number
from evoensemble.data._numeric_target import NumericTarget
from evoensemble.data._rule import as_notated_numbers
from evoensemble.data._task import is_continuous, is_regression
from evoensemble.data._words import counted, quoted
from evoensemble.io._labels import read_labels
from evoensemble.io._table import RawTable

_FIRST_ROWS = 20 * MAX_CLASSES
_COMMA_GROUPED = frozenset("$£¥₹₩")  # after these, nobody means 1.2 by 1,200


def pop_target(
    table: RawTable,
    name: str,
    notes: list[str],
    *,
    numeric: bool | None,
    classes: Collection[str] | None = None,
    unit: str | None = None,
    lenient: bool = False,
) -> pd.Series:
    """Take the column out of the frame. Where `numeric` is None, its values decide.

    `classes` and `unit` are a fitted model's. Numbers have their unit in ``attrs["unit"]``.
    If `lenient`, numbers with a faulty cell stay as they are written, and are no error.
    """
    attrs, table.frame.attrs = table.frame.attrs, {}
    column = table.frame.pop(name)
    table.frame.attrs = attrs
    first = column.head(_FIRST_ROWS)
    if numeric is None and is_text(first) and first.nunique() > 2 * MAX_CLASSES:
        numeric = is_continuous(first) or None  # spares comparing the spellings of every number
    if not numeric:
        of_labels: list[str] = []
        labels = read_labels(column, of_labels, classes)
        if numeric is False or not is_continuous(labels):
            notes += of_labels
            return labels
    try:
        return _numbers(column, table, notes, unit)
    except InputError:
        if lenient:
            return read_labels(column, [])
        raise


def predicts_numbers(table: RawTable, task: str | None, metric: Any) -> bool:
    """`is_regression` for labelled rows that were read leniently. Errors say where a fault is."""
    from evoensemble.metrics._metric import metric_named  # reading does not wait for Numba
    from evoensemble.metrics._numeric import outside_domain, require_domain

    assert table.labels is not None
    if not is_regression(table.labels, task, metric):
        return False
    try:
        y, where = target_numbers(table).to_numpy(), table.name
    except InputError as error:
        reason = f"; the metric {metric} is for regression" if metric_named(metric) else ""
        raise InputError(f"{table.name}: {error}{reason}") from None
    try:
        NumericTarget.of(y)
        if (found := metric_named(metric)) and len(rows := outside_domain(found.name, y)[0]):
            where += f": line {table.lines[rows].min()}"
            require_domain(found.name, y)
    except InputError as error:
        raise InputError(f"{where}: column {table.target!r}: {error}") from None
    return True


def target_numbers(table: RawTable) -> pd.Series:
    """The labels of a table that was read leniently. An error names the line of a fault."""
    assert table.labels is not None
    return _numbers(table.labels, table, [], None)


def _numbers(column: pd.Series, table: RawTable, notes: list[str], unit: str | None) -> pd.Series:
    name, found = str(column.name), ""
    if is_numeric(column.dtype):
        numbers = column.to_numpy(np.float64, na_value=np.nan)
        stray = np.zeros(len(numbers), bool)
    else:
        codes, cells = distinct(column, name)
        decimal = table.guesses.get("decimal", ".")
        values, strays, found = _read_cells(cells, name, decimal, unit, notes)
        numbers, stray = spread(values, codes), spread(strays, codes, False)
    for faulty, fault in ((stray, "not a number"), (np.isinf(numbers), "infinite")):
        if faulty.any():
            row = int(faulty.argmax())
            advice = "correct or empty the cell, or name another column with --target"
            if unit and faulty is stray and (own := _unit_of(str(column.iloc[row]))):
                fault, advice = f"in {own!r}", f"the model predicts {unit!r}, so convert them"
            raise InputError(
                f"line {table.lines[row]}: the target {name!r} is {quoted(column.iloc[row])}, "
                f"which is {fault} ({counted(int(faulty.sum()), 'such row')} of {len(column):,}); "
                f"{advice}"
            )
    if unit == "%" and _look_like_shares(column, numbers):
        notes.append(
            f"the target {name!r} has no % sign, but the model predicts percentages: 0.12 is read "
            "as 0.12%, not 12%"
        )
    series = pd.Series(numbers, name=name)
    series.attrs = {"unit": found} if found else {}
    return series


def _look_like_shares(column: pd.Series, numbers: np.ndarray) -> bool:
    """As a spreadsheet stores its percentages."""
    small = (np.abs(numbers) <= 1).sum() > (np.abs(numbers) > 1).sum()
    return bool(small) and not column.astype(str).str.contains("%").any()


def _is_money(unit: str) -> bool:
    return any(unicodedata.category(char) == "Sc" for char in unit)


def _unit_of(cell: str) -> str | None:
    return parse_number(cell, ".")[1] or parse_number(cell, ",")[1]


def _read_cells(
    cells: list[Any], name: str, decimal: str, unit: str | None, notes: list[str]
) -> tuple[np.ndarray, np.ndarray, str]:
    """Their values, which of them are no numbers, and their unit."""
    texts = [cell for cell in cells if isinstance(cell, str)]
    if decimal == "." and len(texts) == len(cells) and not any("_" in text for text in texts):
        with suppress(ValueError):  # plain numbers, many times faster
            return np.array(list(map(float, texts))), np.zeros(len(texts), bool), ""
    read, (proven, ambiguous) = as_notated_numbers(cells, decimal, unit), decimal_evidence(texts)
    if read.unit and not unit:
        example = ", so 12% is 12" * (read.unit == "%")
        notes.append(f"the target {name!r} is read as numbers, in {read.unit!r}{example}")
    if ambiguous and not proven:
        notes += _doubts(ambiguous, name, decimal, read.unit, notes)
    return read.values, read.stray, read.unit


def _doubts(cell: str, name: str, decimal: str, unit: str, notes: list[str]) -> list[str]:
    """Of a cell such as 1,200, in a column that proves neither decimal mark."""
    if ("," in cell) != (decimal == ","):
        if "," in cell and unit in _COMMA_GROUPED:
            return []
        doubt = "a thousands separator; set --decimal if it is a decimal mark"
    elif _is_money(unit) and not any("as a decimal mark" in note for note in notes):
        # Money seldom has three decimals, and the file's own guess may have been silent.
        doubt = "a decimal mark; set --decimal if it separates thousands"
    else:
        return []
    return [f"the target {name!r}: the mark in {quoted(cell)} is read as {doubt}"]
