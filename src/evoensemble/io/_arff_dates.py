"""Dates in a pattern of Java's notation, as ARFF files declare them."""

import re
from collections.abc import Iterable

import pandas as pd

from evoensemble._compat import to_utc

_PIECE = re.compile(r"'([^']*)'|([A-Za-z])\2*")
# By the number of times that the letter stands; the last also serves for more.
_LETTERS = {"y": "YyY", "M": "mmbB", "E": "aaaA", "d": "d", "D": "j", "H": "H", "h": "I"}
_LETTERS |= {"m": "M", "s": "S", "S": "f", "a": "p", "z": "z", "Z": "z", "X": "z"}
_ZONES = {
    **{"UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2},
    **{"EEST": 3, "SAST": 2, "MSK": 3, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AWST": 8},
    **{"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "BRT": -3, "EDT": -4, "EST": -5},
    **{"CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8, "HST": -10},
}
_ZONE = re.compile(rf"(?:GMT|UTC)([+-])(\d\d?):?(\d\d)?|({'|'.join(_ZONES)})(?![A-Za-z])")
_MILLISECONDS = re.compile(r"(?<=[.,])\d\d?(?![\d:]|.*[.,]\d)")


def parse_java_dates(words: Iterable[str], pattern: str | None) -> pd.DatetimeIndex:
    """In UTC, and NaT where a word does not fit. No pattern means ISO 8601."""
    pieces = {piece[0] for piece in _PIECE.finditer(pattern or "")}
    if any(piece[0] in "zZ" for piece in pieces):
        words = [_ZONE.sub(_offset, word) for word in words]
    if pieces & {"S", "SS"}:  # a count of milliseconds, where %f reads a fraction
        words = [_MILLISECONDS.sub(lambda digits: digits[0].zfill(3), word) for word in words]
    layout = "ISO8601" if pattern is None else _PIECE.sub(_directive, pattern)
    return to_utc(words, layout)


def _directive(piece: re.Match[str]) -> str:
    if piece[1] is not None:
        return piece[1] or "'"
    forms = _LETTERS.get(piece[2])
    return "%" + forms[: len(piece[0])][-1] if forms else piece[0]


def _offset(zone: re.Match[str]) -> str:
    if zone[4]:
        return f"{_ZONES[zone[4]]:+03}00"
    return f"{zone[1]}{zone[2]:0>2}{zone[3] or '00'}"
