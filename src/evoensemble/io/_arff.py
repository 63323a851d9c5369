"""ARFF and KEEL files, which declare each column's type above the rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from evoensemble._compat import text_array
from evoensemble._errors import InputError, listing
from evoensemble.data._limits import require_memory, require_width
from evoensemble.data._words import Vocabulary, clean, counted, find_column, quoted
from evoensemble.io._arff_dates import parse_java_dates
from evoensemble.io._arff_syntax import (
    Cell,
    before_percents,
    by_commas,
    by_commas_or_blanks,
    content,
    dense_row,
    java_number,
    name_and_rest,
    sparse_row,
    weighed,
)
from evoensemble.io._table import Opened, RawRows, Request, Wanted

_START = re.compile(rb"(?:[ \t]*(?:[%#][^\n]*)?\n)*+[ \t]*@(?:relation|attribute)\s", re.I)
_KEYWORD = re.compile(r"([^\s%{]*)\s*(.*)", re.S)
_DENSE_CELLS = 5_000_000  # a sparse file with more keeps its numeric columns sparse


@dataclass
class _Attribute:
    name: str
    kind: str  # numeric, nominal, string or date
    levels: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)  # the levels, if blanks separate them too
    date_pattern: str | None = None


def is_arff(data: bytes) -> bool:
    return bool(_START.match(data))


def open_arff(data: bytes, request: Request, guesses: dict[str, Any]) -> Opened:
    lines = content(data, codes=not request.format_1)
    attributes: list[_Attribute] = []
    roles: dict[str, list[str]] = {}
    for number, line in lines:
        keyword, rest = _KEYWORD.findall(line)[0]
        keyword = keyword.lower()
        if keyword == "@data":
            if rest and not rest.startswith("%"):
                lines = chain([(number, rest)], lines)
            break
        if keyword == "@attribute":
            attributes.append(_attribute(rest, number))
            require_width(len(attributes))
        elif keyword in ("@input", "@inputs", "@output", "@outputs"):
            roles[keyword.rstrip("s")] = [name for name in by_commas(rest) if name]
        elif keyword != "@relation" and not keyword.startswith("#"):
            raise InputError(f"line {number}: expected @attribute or @data, not {quoted(line)}")
    if not attributes:
        raise InputError("the file declares no @attribute")
    names = [attribute.name for attribute in attributes]
    outputs = [find_column(name, names) for name in roles.get("@output", [])]
    if not outputs and "@input" in roles:
        inputs = set(roles["@input"])
        outputs = [name for name in names if name not in inputs]
    if len(outputs) > 1:
        request.notes.append(f"it has several outputs, {listing(outputs)}; --target picks one")

    def load(wanted: Wanted) -> RawRows:
        return _rows(lines, attributes, wanted.text | wanted.verbatim, request)

    guesses = guesses | {"format": "keel" if roles else "arff"}
    return Opened(names, load, guesses, target=outputs[-1] if outputs else None)


def _attribute(text: str, number: int) -> _Attribute:
    for name, declared in map(name_and_rest, [*before_percents(text), text]):
        name, kind = clean(name), re.split(r"[\s\[]", declared)[0].lower()
        if declared.startswith("{") and declared.endswith("}"):
            levels, words = (
                [level for level in dict.fromkeys(split(declared[1:-1])) if level is not None]
                for split in (by_commas, by_commas_or_blanks)
            )
            return _Attribute(name, "nominal", levels, words)
        if kind in ("numeric", "real", "integer"):
            return _Attribute(name, "numeric")
        if kind == "string" or declared.lower() == "date":
            return _Attribute(name, kind)
        if kind == "date":
            pattern = declared[4:].strip()
            inside = by_commas(pattern)[0] if pattern.startswith(("'", '"')) else None
            return _Attribute(name, "date", date_pattern=inside or pattern)
    raise InputError(
        f"line {number}: {quoted(text)} is not a name followed by numeric, string, date or {{...}}"
    )


def _uncommented(line: str, number: int, attributes: list[_Attribute]) -> str:
    """A % starts a comment once the row is whole, unless it belongs to a declared category."""
    for start in before_percents(line):
        if start.startswith("{"):
            if start.endswith("}"):
                return start
            continue
        row = dense_row(weighed(start, number, attached=True)[0], len(attributes))
        if len(row) == len(attributes) and not any(
            level.startswith(f"{row[-1]}%") for level in attributes[-1].levels
        ):
            return start
    return line


def _rows(
    lines: Iterator[tuple[int, str]], attributes: list[_Attribute], text: set[int], request: Request
) -> RawRows:
    width = len(attributes)
    numbers: list[int] = []
    weights: list[float] = []
    # For each attribute, the cells that the file spells out, and their rows if any row is sparse.
    cells: list[list[Cell]] = [[] for _ in attributes]
    rows: list[list[int]] | None = None
    shared: dict[Cell, Cell] = {}
    for number, line in lines:
        if "%" in line and not request.format_1:
            line = _uncommented(line, number, attributes)
        line, weight = weighed(line, number, attached=not request.format_1)
        entries: Any
        if line.startswith("{"):
            rows = rows or [list(range(len(numbers))) for _ in attributes]
            entries = sparse_row(line, number, width).items()
        else:
            if len(row := dense_row(line, width)) != width:
                raise InputError(
                    f"line {number} has {counted(len(row), 'value')}, but there are "
                    f"{counted(width, 'attribute')}"
                )
            entries = enumerate(row)
        for position, cell in entries:
            cells[position].append(shared.setdefault(cell, cell))
            if rows:
                rows[position].append(len(numbers))
        numbers.append(number)
        weights.append(weight)
    if not numbers:
        raise InputError("the file has a header but no rows")

    size, line_numbers = len(numbers), np.array(numbers)
    stay_sparse = bool(rows) and size * width > _DENSE_CELLS
    n_dense = sum(not stay_sparse or attribute.kind != "numeric" for attribute in attributes)
    require_memory(size * n_dense * (1 if stay_sparse else 8))
    columns = []
    for position, attribute in enumerate(attributes):
        where = np.array(rows[position], int) if rows else np.arange(size)
        as_text = position in text
        values = _convert(attribute, cells[position], line_numbers[where], as_text, request)
        columns.append(_filled(values, where, size, stay_sparse))
        cells[position] = []
    given = None if np.isnan(weights).all() else np.nan_to_num(weights, nan=1.0)
    return RawRows(columns, line_numbers, given)


def _convert(
    attribute: _Attribute, cells: list[Cell], lines: np.ndarray, as_text: bool, request: Request
) -> Any:
    codes, words = pd.factorize(np.array(cells, dtype=object))

    def refuse(bad: Any, wanted: str) -> None:
        for code in islice(np.flatnonzero(bad), 1):
            raise InputError(
                f"line {lines[np.argmax(codes == code)]}: column {attribute.name!r} has "
                f"{quoted(words[code])}, which is not {wanted}"
            )

    if attribute.kind == "nominal":
        levels = attribute.levels if request.format_1 else _levels(attribute, set(words))
        known = Vocabulary(levels)
        found = np.array([known.find(word) for word in words], int)
        if len(extra := words[found < 0]):
            request.notes.append(
                f"line {lines[np.argmax(codes == np.argmax(found < 0))]}: column "
                f"{attribute.name!r} has undeclared values, added as categories: {listing(extra)}"
            )
            found[found < 0] = len(levels) + np.arange(len(extra))
        return pd.Categorical.from_codes(np.append(found, -1)[codes], [*levels, *extra])
    if attribute.kind == "date":
        try:
            dates = parse_java_dates(words, attribute.date_pattern)
        except (ValueError, re.error):
            raise InputError(f"column {attribute.name!r} has an unknown date format") from None
        refuse(dates.isna(), "a date in the declared format")
        return dates.array.take(codes, allow_fill=True)
    if attribute.kind == "numeric":
        readings = list(map(java_number, words))
        refuse([unit != "" for _, unit in readings], "a number")
        if not as_text:
            return np.array([*(value for value, _ in readings), np.nan])[codes]
    return text_array(words).take(codes, allow_fill=True)


def _levels(attribute: _Attribute, seen: set[str]) -> list[str]:
    """The rows show whether {p q} declares one category or two."""
    whole, parts = set(attribute.levels), set(attribute.words)
    apart = not seen & (whole - parts) and (len(whole) == 1 or seen & (parts - whole))
    return attribute.words if apart else attribute.levels


def _filled(values: Any, rows: np.ndarray, size: int, stay_sparse: bool) -> Any:
    """The whole column, where cells that a sparse row leaves out are 0 or the first category."""
    if isinstance(values, np.ndarray):
        column = np.zeros(size)
        column[rows] = values
        return pd.arrays.SparseArray(column, fill_value=0.0) if stay_sparse else column
    if len(rows) == size:
        return values
    if isinstance(values, pd.Categorical):
        codes = np.full(size, 0 if len(values.categories) else -1, values.codes.dtype)
        codes[rows] = values.codes
        return pd.Categorical.from_codes(codes, dtype=values.dtype)
    positions = np.full(size, -1)
    positions[rows] = np.arange(len(rows))
    zero = pd.Timestamp("1970-01-01").as_unit("s") if values.dtype.kind == "M" else "0"
    return values.take(positions, allow_fill=True, fill_value=zero)
