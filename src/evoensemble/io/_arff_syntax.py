"""One line of an ARFF file as values.

Weka separates values by commas or blanks, and starts a comment at any unquoted %. Other programs
write blanks and % in values without quotes. Each reading is taken where the line bears it out.
"""

import re
from collections.abc import Iterator

import numpy as np

from evoensemble._errors import InputError
from evoensemble.data._numbers import parse_number
from evoensemble.data._words import quoted

Cell = str | None

_QUOTED = r"""'((?:[^'\\]|\\.)*+)'|"((?:[^"\\]|\\.)*+)\""""
_VALUE = re.compile(rf"\s*+(?:(?:{_QUOTED})\s*+|([^,]*+))(,|$)")
_TOKEN = re.compile(rf"{_QUOTED}|([^\s,]+)")
_ENTRY = re.compile(rf"\s*+(\d{{1,9}})\s++(?:(?:{_QUOTED})\s*+|([^,]*+))(,|$)")
_NAMED = re.compile(rf"(?:{_QUOTED}|([^\s{{]+))\s*(.*)")
_PERCENT = re.compile(rf"{_QUOTED}|(%)")
_QUOTE_AND_BLANK = re.compile(r"""['"](?:(?<=[ \t].)|[ \t])""")
_GAP = re.compile(r"^,|,\s*+(?:,|$)")
_WEIGHT = re.compile(r"\{\s*+([^\s{}]+)\s*\}")
_JAVA_NUMBER = re.compile(r"(.*[\d.])[dDfF]")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_CONTROLS = {"a": "\a", "b": "\b", "f": "\f", "v": "\v"}
_CODED = re.compile(r"\\(?:([0-3][0-7]{0,2}|[4-7][0-7]?)|(.))")
_MISSING = frozenset({"?", "<null>", ""})
_MOST_PERCENTS = 50  # each is tried as the start of a comment


def content(data: bytes, *, codes: bool) -> Iterator[tuple[int, str]]:
    """Numbered lines, less the comments that follow a blank. `codes` reads escapes like \\101."""
    for number, line in enumerate(data.decode().split("\n"), 1):
        if "%" in line:
            apart = (at for at in _percents(line) if not line[at - 1 : at].strip())
            line = line[: next(apart, len(line))]
        if codes and "\\" in line:
            line = re.sub(_QUOTED, lambda text: _CODED.sub(_decoded, text[0]), line)
        if line := line.strip():
            yield number, line


def _percents(line: str) -> Iterator[int]:
    return (match.start() for match in _PERCENT.finditer(line) if match[3])


def _decoded(escape: re.Match[str]) -> str:
    """Still escaped, where the character would end the value or the line."""
    if escape[2]:
        return _CONTROLS.get(escape[2], escape[0])
    letter = chr(int(escape[1], 8))
    return "\\n" if letter == "\n" else "\\" * (letter in "'\"\\") + letter


def before_percents(line: str) -> list[str]:
    """What is left of the line if a comment starts at its first %, its second, and so on."""
    return [line[:at] for at, _ in zip(_percents(line), range(_MOST_PERCENTS), strict=False)]


def _cell(single: str | None, double: str | None, bare: str | None) -> Cell:
    if bare is not None:
        return None if (bare := bare.strip()) in _MISSING else bare
    text = single or double or ""
    return re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), text) if "\\" in text else text


def name_and_rest(text: str) -> tuple[str, str]:
    match = _NAMED.fullmatch(text)
    return (_cell(*match.groups()[:3]) or "", match[4]) if match else ("", "")


def by_commas(line: str) -> list[Cell]:
    if "'" not in line and '"' not in line:
        return [None if cell in _MISSING else cell for cell in map(str.strip, line.split(","))]
    cells = []
    for match in _VALUE.finditer(line):
        cells.append(_cell(*match.groups()[:3]))
        if not match[4]:
            break
    return cells


def by_commas_or_blanks(line: str) -> list[Cell]:
    if "'" not in line and '"' not in line:
        return [None if cell in _MISSING else cell for cell in line.replace(",", " ").split()]
    return [_cell(*match.groups()) for match in _TOKEN.finditer(line)]


def dense_row(line: str, width: int) -> list[Cell]:
    """As many values as `width`, if any reading gives that."""
    row = by_commas(line)
    # A blank beside a quote separates, though a comma inside it may even out the count.
    doubtful = ("'" in line or '"' in line) and _QUOTE_AND_BLANK.search(line)
    if doubtful and len(other := by_commas_or_blanks(line)) == width:
        return row if len(row) == width and _GAP.search(line) else other
    if len(row) > width and line.endswith(",") and row[width:] == [None]:
        row.pop()
    if len(row) == width:
        return row
    other = by_commas_or_blanks(line)
    return other if len(other) == width or len(row) == 1 else row


def sparse_row(line: str, number: int, width: int) -> dict[int, Cell]:
    inside, closed = line[1:-1].strip(), line.endswith("}")
    cells = by_commas_or_blanks(inside)
    indexes = [int(cell) for cell in cells[::2] if cell and cell.isdecimal() and len(cell) < 10]
    entries = dict(zip(indexes, cells[1::2], strict=False))
    if closed and 2 * len(entries) == len(cells) and max(indexes, default=0) < width:
        return entries
    entries, position = {}, 0
    while position < len(inside) or not closed:
        match = _ENTRY.match(inside, position) if closed else None
        if not match or int(match[1]) >= width or int(match[1]) in entries:
            raise InputError(
                f"line {number}: a sparse row is {{index value, ...}}, with each index once and "
                f"below {width}"
            )
        entries[int(match[1])], position = _cell(*match.groups()[1:4]), match.end()
    return entries


def weighed(line: str, number: int, *, attached: bool) -> tuple[str, float]:
    """The row, and its weight or NaN. `attached` takes one that follows a value at once."""
    start = line.rfind("{") if line.endswith("}") else 0
    if start < 1 or not (match := _WEIGHT.fullmatch(line, start)):
        return line, np.nan
    weight = java_number(match[1])[0]
    if line[start - 1].strip(", \t") and not (attached and weight == weight):
        return line, np.nan
    if not 0 <= weight < np.inf:
        raise InputError(f"line {number}: {quoted(match[1])} is not a row weight")
    return line[:start].rstrip(", \t"), weight


def java_number(text: str) -> tuple[float, str | None]:
    """As `parse_number`, but 1d and 1f are 1."""
    reading = parse_number(text, ".")
    if reading[1] is None and (typed := _JAVA_NUMBER.fullmatch(text)):
        return parse_number(typed[1], ".")
    return reading
