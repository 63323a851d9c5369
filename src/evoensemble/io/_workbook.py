"""A sheet of an xlsx workbook, written as CSV so that it is laid out and typed like any other."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections import Counter, defaultdict
from dataclasses import replace
from functools import lru_cache
from typing import Any

import pandas as pd

from evoensemble._errors import InputError, listing
from evoensemble.data import _limits
from evoensemble.data._inputs import is_numeric
from evoensemble.data._notations import FRACTION
from evoensemble.data._numbers import parse_number
from evoensemble.data._words import as_text, match_names
from evoensemble.io._delimited import open_delimited
from evoensemble.io._source import import_extra
from evoensemble.io._table import Opened, RawRows, Request, Wanted

_PERCENT_STYLE = re.compile(rb"""%|numFmtId=["'](9|10)["']""")
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*\]')

Rows = list[list[str]]


def open_workbook(data: bytes, request: Request) -> Opened:
    openpyxl = import_extra("openpyxl", "excel")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            styled = not request.format_1 and _has_percent_style(data)
            title, rows, units = _chosen_sheet(book.worksheets, request, styled)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets the errors of its zip and XML layers through
        raise InputError(f"the workbook is damaged ({type(error).__name__})") from None
    width = max(map(len, rows), default=0)
    _limits.require_memory(16 * width * sum(map(bool, rows)))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows(row + [""] * (width - len(row)) if row else row for row in rows)
    guesses = {"format": "xlsx", "sheet": title}
    opened = open_delimited(text.getvalue().encode(), replace(request, sep=","), guesses)

    def load(wanted: Wanted) -> RawRows:
        assert opened.load is not None
        return _with_units(opened.load(wanted), units, wanted, request)

    guesses = {key: value for key, value in opened.guesses.items() if key != "sep"}
    return replace(opened, load=load, guesses=guesses)


def _has_percent_style(data: bytes) -> bool:
    """Reading each cell's format is slow, and few workbooks need it."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        styles = "xl/styles.xml"
        return styles in archive.namelist() and bool(_PERCENT_STYLE.search(archive.read(styles)))


def _chosen_sheet(
    sheets: list[Any], request: Request, styled: bool
) -> tuple[str, Rows, dict[int, str]]:
    titles, decimal = [sheet.title for sheet in sheets], request.decimal or "."
    if request.sheet is None:
        candidates = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    elif (position := match_names([str(request.sheet)], titles)[0]) is not None:
        candidates = [sheets[position]]
    elif str(request.sheet) in map(str, range(1, len(sheets) + 1)):
        candidates = [sheets[int(request.sheet) - 1]]
    else:
        raise InputError(f"there is no sheet {request.sheet!r}; the sheets are {listing(titles)}")
    for sheet in candidates:
        rows, units = _read_sheet(sheet, decimal, styled)
        # A cover sheet of a line or two is not the table.
        if sum(len(row) > 1 for row in rows) > 1 or (sheet is candidates[-1] and any(rows)):
            break
    else:
        if len(candidates) < 2:
            raise InputError("the sheet is empty")
        sheet = candidates[0]
        rows, units = _read_sheet(sheet, decimal, styled)
    if request.sheet is None and len(sheets) > 1:
        request.notes.append(
            f"read the sheet {sheet.title!r}; --sheet picks another of {listing(titles)}"
        )
    return sheet.title, rows, units


def _read_sheet(sheet: Any, decimal: str, styled: bool) -> tuple[Rows, dict[int, str]]:
    """The cells as text, and the unit in which most of a column's numbers are shown."""
    sheet.reset_dimensions()  # some programs record them wrongly
    if not styled:
        return [_row_text(row, decimal) for row in sheet.iter_rows(values_only=True)], {}
    rows, typed = [], []
    shown: dict[int, Counter[str]] = defaultdict(Counter)
    for cells in sheet.iter_rows():
        rows.append(_row_text([cell.value for cell in cells], decimal))
        for position, cell in enumerate(cells):
            if type(cell.value) in (int, float):
                shown[position][_unit_of(cell.number_format)] += 1
            elif isinstance(cell.value, str) and "%" in cell.value:
                typed.append((rows[-1], position))
    units = {at: unit for at, counts in shown.items() if (unit := counts.most_common(1)[0][0])}
    for row, position in typed:  # the text 12% among cells that hold 0.12
        value, sign = parse_number(row[position].replace(",", "."), ".")
        if sign == "%" and units.get(position) == FRACTION:
            row[position] = _cell_text(value / 100, decimal)
    return rows, units


@lru_cache(256)
def _unit_of(number_format: str) -> str:
    """A % in quotes is only shown; a bare one also multiplies by 100."""
    if "%" in _LITERAL.sub("", number_format):
        return FRACTION
    return "%" if re.search(r'\\%|" ?%"', number_format) else ""


def _with_units(rows: RawRows, units: dict[int, str], wanted: Wanted, request: Request) -> RawRows:
    found = dict(rows.units)
    for position in units.keys() & set(range(len(rows.columns))) - wanted.text - wanted.verbatim:
        column = rows.columns[position]
        if is_numeric(column.dtype) or request.known_names:
            found.setdefault(position, units[position])
            continue
        # Among stray words the schema goes by what each cell says.
        scale, cells = 100 if units[position] == FRACTION else 1, pd.Series(column)
        readings = {cell: parse_number(cell, request.decimal or ".") for cell in cells.dropna()}
        percents = {
            cell: _cell_text(round(scale * value, 12), request.decimal or ".") + "%"
            for cell, (value, unit) in readings.items()
            if unit == "" and value == value
        }
        rows.columns[position] = cells.map(percents).fillna(cells).astype(cells.dtype)
    return replace(rows, units=found)


def _row_text(row: Any, decimal: str) -> list[str]:
    cells = [_cell_text(value, decimal) for value in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _cell_text(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        return as_text(value).replace(".", decimal)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else " ".join(str(value).splitlines())
