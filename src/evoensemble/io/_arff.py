"""ARFF and KEEL files, which declare each column's type above the rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from evoensemble._errors import InputError, listing
from evoensemble.data._limits import require_memory, require_width
from evoensemble.data._numbers import parse_number
from evoensemble.data._words import Vocabulary, clean, counted, find_column, quoted
from evoensemble.io._table import Opened, RawRows, Request, Wanted

_START = re.compile(rb"(?:[ \t]*(?:[%#][^\n]*)?\n)*+[ \t]*@(?:relation|attribute)\s", re.I)
_QUOTED = r"""'((?:[^'\\]|\\.)*+)'|"((?:[^"\\]|\\.)*+)\""""
_VALUE = re.compile(rf"\s*+(?:(?:{_QUOTED})\s*+|([^,]*+))(,|$)")
_ENTRY = re.compile(rf"\s*+(\d{{1,9}})\s++(?:(?:{_QUOTED})\s*+|([^,]*+))(,|$)")
_ATTRIBUTE = re.compile(rf"(?:{_QUOTED}|([^\s{{]+))\s*(.*)")
_COMMENT = re.compile(rf"{_QUOTED}|(?<!\S)(%)")
_WEIGHT = re.compile(r"[,\s]\s*\{\s*([^\s{}]+)\s*\}$")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_MISSING = frozenset({"?", "<null>", ""})
_JAVA_DATE = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"}
_JAVA_DATE |= {"dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M"}
_JAVA_DATE |= {"ss": "%S", "SSS": "%f", "a": "%p", "EEE": "%a", "Z": "%z", "X": "%z", "XXX": "%z"}
_DENSE_CELLS = 5_000_000  # a sparse file with more keeps its numeric columns sparse

Cell = str | None


@dataclass
class _Attribute:
    name: str
    kind: str  # numeric, nominal, string or date
    levels: list[str] = field(default_factory=list)
    date_format: str = "ISO8601"


def is_arff(data: bytes) -> bool:
    return bool(_START.match(data))


def open_arff(data: bytes, request: Request, guesses: dict[str, Any]) -> Opened:
    lines = _content(data)
    attributes: list[_Attribute] = []
    roles: dict[str, list[str]] = {}
    for number, line in lines:
        keyword, rest = [*line.split(None, 1), ""][:2]
        keyword = keyword.lower()
        if keyword == "@data":
            break
        if keyword == "@attribute":
            attributes.append(_attribute(rest, number))
            require_width(len(attributes))
        elif keyword in ("@input", "@inputs", "@output", "@outputs"):
            roles[keyword.rstrip("s")] = [name for name in _split(rest) if name]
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
        return _rows(lines, attributes, wanted.text | wanted.verbatim, request.notes)

    guesses = guesses | {"format": "keel" if roles else "arff"}
    return Opened(names, load, guesses, target=outputs[-1] if outputs else None)


def _content(data: bytes) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(data.decode().split("\n"), 1):
        if "%" in line:
            line = line[: next((m.start() for m in _COMMENT.finditer(line) if m[3]), len(line))]
        if line := line.strip():
            yield number, line


def _cell(single: str | None, double: str | None, bare: str | None) -> Cell:
    if bare is not None:
        return None if (bare := bare.strip()) in _MISSING else bare
    text = single or double or ""
    return re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), text) if "\\" in text else text


def _split(line: str) -> list[Cell]:
    if "'" not in line and '"' not in line:
        return [None if cell in _MISSING else cell for cell in map(str.strip, line.split(","))]
    cells = []
    for match in _VALUE.finditer(line):
        cells.append(_cell(*match.groups()[:3]))
        if not match[4]:
            break
    return cells


def _split_blanks(line: str) -> list[Cell]:
    return [_cell(*match.groups()) for match in re.finditer(rf"{_QUOTED}|(\S+)", line)]


def _attribute(text: str, number: int) -> _Attribute:
    if match := _ATTRIBUTE.fullmatch(text):
        name, declared = clean(_cell(*match.groups()[:3]) or ""), match[4]
        if declared.startswith("{") and declared.endswith("}"):
            levels = [level for level in _split(declared[1:-1]) if level is not None]
            return _Attribute(name, "nominal", list(dict.fromkeys(levels)))
        kind = re.split(r"[\s\[]", declared)[0].lower()
        if kind in ("numeric", "real", "integer"):
            return _Attribute(name, "numeric")
        if kind == "string" or declared.lower() == "date":
            return _Attribute(name, kind)
        if kind == "date":
            pattern = _split(declared[4:].strip())[0] if declared[4:].strip()[0] in "'\"" else None
            return _Attribute(name, "date", date_format=_strptime(pattern or declared[4:].strip()))
    raise InputError(
        f"line {number}: {quoted(text)} is not a name followed by numeric, string, date or {{...}}"
    )


def _strptime(pattern: str) -> str:
    """Translate a date pattern from Java's notation."""
    return re.sub(
        r"'([^']*)'|([A-Za-z])\2*",
        lambda match: _JAVA_DATE.get(match[0], match[0]) if match[1] is None else match[1],
        pattern,
    )


def _entries(line: str, number: int, width: int) -> dict[int, Cell]:
    inside, position = line[1:-1].strip(), 0
    entries: dict[int, Cell] = {}
    while position < len(inside) or not line.endswith("}"):
        match = _ENTRY.match(inside, position) if line.endswith("}") else None
        if not match or int(match[1]) >= width or int(match[1]) in entries:
            raise InputError(
                f"line {number}: a sparse row is {{index value, ...}}, with each index once and "
                f"below {width}"
            )
        entries[int(match[1])], position = _cell(*match.groups()[1:4]), match.end()
    return entries


def _weighed(line: str, number: int) -> tuple[str, float]:
    if not line.endswith("}") or not (match := _WEIGHT.search(line)):
        return line, np.nan
    weight = parse_number(match[1], ".")[0]
    if not 0 <= weight < np.inf:
        raise InputError(f"line {number}: {quoted(match[1])} is not a row weight")
    return line[: match.start()].rstrip(", \t"), weight


def _rows(
    lines: Iterator[tuple[int, str]], attributes: list[_Attribute], text: set[int], notes: list[str]
) -> RawRows:
    width = len(attributes)
    numbers: list[int] = []
    weights: list[float] = []
    # For each attribute, the cells that the file spells out, and their rows if any row is sparse.
    cells: list[list[Cell]] = [[] for _ in attributes]
    rows: list[list[int]] | None = None
    shared: dict[Cell, Cell] = {}
    for number, line in lines:
        line, weight = _weighed(line, number)
        entries: Any
        if line.startswith("{"):
            rows = rows or [list(range(len(numbers))) for _ in attributes]
            entries = _entries(line, number, width).items()
        else:
            row = _split(line) if "," in line or width == 1 else _split_blanks(line)
            if len(row) > width and line.endswith(",") and row[width:] == [None]:
                row.pop()
            if len(row) != width:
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
        values = _convert(attribute, cells[position], line_numbers[where], position in text, notes)
        columns.append(_filled(values, where, size, stay_sparse))
        cells[position] = []
    given = None if np.isnan(weights).all() else np.nan_to_num(weights, nan=1.0)
    return RawRows(columns, line_numbers, given)


def _convert(
    attribute: _Attribute, cells: list[Cell], lines: np.ndarray, as_text: bool, notes: list[str]
) -> Any:
    codes, words = pd.factorize(np.array(cells, dtype=object))

    def refuse(bad: Any, wanted: str) -> None:
        for code in islice(np.flatnonzero(bad), 1):
            raise InputError(
                f"line {lines[np.argmax(codes == code)]}: column {attribute.name!r} has "
                f"{quoted(words[code])}, which is not {wanted}"
            )

    if attribute.kind == "nominal":
        known = Vocabulary(attribute.levels)
        found = np.array([known.find(word) for word in words], int)
        if len(extra := words[found < 0]):
            notes.append(
                f"line {lines[np.argmax(codes == np.argmax(found < 0))]}: column "
                f"{attribute.name!r} has undeclared values, added as categories: {listing(extra)}"
            )
            found[found < 0] = len(attribute.levels) + np.arange(len(extra))
        return pd.Categorical.from_codes(np.append(found, -1)[codes], [*attribute.levels, *extra])
    if attribute.kind == "date":
        try:
            dates = pd.to_datetime(words, format=attribute.date_format, utc=True, errors="coerce")
        except (ValueError, re.error):
            raise InputError(f"column {attribute.name!r} has an unknown date format") from None
        refuse(dates.isna(), "a date in the declared format")
        return dates.tz_convert(None).array.take(codes, allow_fill=True)
    if attribute.kind == "numeric":
        readings = [parse_number(word, ".") for word in words]
        refuse([unit != "" for _, unit in readings], "a number")
        if not as_text:
            return np.array([*(value for value, _ in readings), np.nan])[codes]
    return pd.array(words, dtype="str").take(codes, allow_fill=True)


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
