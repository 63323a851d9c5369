"""Numbers as people write them: decimal commas, thousands separators, and a plain unit.

The readers and models of format 1 know these and no more. `_notations` builds on them.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from evoensemble.data._words import MISSING_NUMBERS, clean

PLAIN_SIGNS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {
    ord("\N{MINUS SIGN}"): ord("-"),
    ord("\N{EN DASH}"): ord("-"),
    ord("\N{RIGHT SINGLE QUOTATION MARK}"): ord("'"),
    ord("\N{THIN SPACE}"): ord(" "),
}
_CURRENCY = "[$€£¥₹₩₽]"
_DRESSED = re.compile(
    rf"(?P<sign>[+-]?)(?P<before>{_CURRENCY} ?)?(?P<digits>[+-]?[.,]?\d(?:[\d.,' ]*[\d.])?)"
    rf"(?P<minus>-?)(?P<after> ?(?:%|{_CURRENCY}|°[CF]?)| [^\W\d_][^\s\d]{{0,11}})?"
)


def _pattern(mark: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}(?!,)"
    body = rf"(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+"
    return re.compile(rf"[+-]?(?:(?:{body})(?:e[+-]?\d+)?|inf|infinity)", re.I | re.ASCII)


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PYTHON = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # as Python would print it
_CODE = re.compile(r"0\d+|-?\d{16,}")
_STRAY = (np.nan, None)
Parser = Callable[[str, str], tuple[float, str | None]]


def parse_number(text: str, decimal: str) -> tuple[float, str | None]:
    """The value and its unit. The unit is "" if there is none, and None if this is no number."""
    number, unit = _NUMBER[decimal], ""
    if not number.fullmatch(text):
        text = clean(text)
        if text.lower() in MISSING_NUMBERS:
            return np.nan, ""
        text = text.translate(PLAIN_SIGNS)
        if text.startswith("(") and text.endswith(")"):
            text = "-" + text[1:-1]
        if not number.fullmatch(text):
            if not (parts := _DRESSED.fullmatch(text)):
                return _STRAY
            text = parts["sign"] + parts["minus"] + parts["digits"]
            unit = (parts["before"] or "").strip() + (parts["after"] or "").strip()
            if not number.fullmatch(text):
                return _STRAY
    return float(text.translate(_TO_PYTHON[decimal])), unit


def is_number(text: str) -> bool:
    """Whether this is a bare number under either decimal mark."""
    readings = (parse_number(text, mark) for mark in ".,")
    return any(unit == "" and value == value for value, unit in readings)


def is_code(text: str) -> bool:
    """Whether reading these digits as a number would lose some: 007, or a 19-digit id."""
    return bool(_CODE.fullmatch(text))


def decimal_evidence(
    cells: Iterable[str], read: Parser = parse_number
) -> tuple[str | None, str | None]:
    """The decimal mark that the cells prove, and a cell such as 1,234 that fits either."""
    votes: Counter[str] = Counter()
    ambiguous = None
    for cell in cells:
        if "," not in cell and "." not in cell:
            continue
        marks = [mark for mark in ".," if not np.isnan(read(cell, mark)[0])]
        if len(marks) == 1:
            votes[marks[0]] += 1
            if votes[marks[0]] >= 200:
                break
        elif marks and ambiguous is None:
            ambiguous = cell.strip()
    return max(votes, key=votes.__getitem__, default=None), ambiguous


@dataclass(frozen=True)
class Numbers:
    """A column's distinct texts, read as numbers."""

    values: np.ndarray  # NaN where missing or stray
    stray: np.ndarray  # true where a text is neither a number nor a spelling of missing
    unit: str


def parse_numbers(texts: Sequence[str], decimal: str) -> Numbers:
    readings = [parse_number(text, decimal) for text in texts]
    units = Counter(unit for _, unit in readings if unit)
    unit = max(units, key=units.__getitem__, default="")
    # 5 kg and 300 g are not 5 and 300, and "3 or more" is not 3.
    if units[unit] * 2 < sum(value == value for value, _ in readings) and unit.isalpha():
        unit = ""
    stray = np.array([found not in ("", unit) for _, found in readings], bool)
    return Numbers(np.where(stray, np.nan, [value for value, _ in readings]), stray, unit)


def may_be_numbers(texts: Sequence[str], read: Parser = parse_number) -> bool:
    """A quick look that spares columns of plain words a full parse."""
    spread = texts[:: max(1, len(texts) // 50)]
    fits = sum(any(read(text, mark)[1] is not None for mark in ".,") for text in spread)
    return fits * 2 >= len(spread)
