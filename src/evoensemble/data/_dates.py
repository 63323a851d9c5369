"""Dates written as text, and the features made from dates."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

PARTS = ("days", "month", "day", "weekday", "hour")
ORDERS = ("", "dmy", "mdy")  # "" where the text leaves no doubt

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = rf"({'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_TIME = r"(?:(?:T|,? +)(\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?) ?([ap]m)? ?(Z|UTC|[+-]\d\d:?\d\d)?)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/.](\d\d?)[-/.](\d\d?){_TIME}", re.I)
# Dotted dates need a full year, or version numbers would pass for them.
_YEAR_LAST = re.compile(
    rf"(\d\d?)(?:[-/]|\.(?=\d+\.\d{{4}}))(\d\d?)[-/.](\d{{4}}|\d\d){_TIME}", re.I
)
_DAY_NAME = re.compile(rf"(\d\d?)\.?[- ]{_NAME},?[- ](\d{{4}}|\d\d){_TIME}", re.I)
_NAME_DAY = re.compile(rf"{_NAME} (\d\d?),? (\d{{4}}){_TIME}", re.I)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z?)?")


def looks_like_date(text: str) -> bool:
    return _to_iso(text, "dmy") is not None


def date_order(texts: Sequence[str]) -> tuple[str, bool]:
    """Whether the day or the month comes first, and whether the texts prove it."""
    found = [match for text in texts if (match := _YEAR_LAST.fullmatch(text.strip()))]
    day_first = sum(int(match[1]) > 12 for match in found)
    month_first = sum(int(match[2]) > 12 for match in found)
    if day_first or month_first:
        return ("dmy" if day_first >= month_first else "mdy"), True
    if all(int(match[1]) == int(match[2]) for match in found):
        return "", True
    if len(found) > 2 and len({match[1] for match in found}) == 1 and int(found[0][1]) == 1:
        return "dmy", False  # the first of each month is likelier than twelve days of January
    return ("mdy" if "/" in found[0][0] else "dmy"), False


def parse_dates(texts: Sequence[str], order: str) -> np.ndarray:
    """Microseconds in UTC, with NaT for what is not a date."""
    iso = pd.Index([_to_iso(text, order) for text in texts], dtype=object)
    return to_utc(pd.to_datetime(iso, format="ISO8601", utc=True, errors="coerce"))


def to_utc(moments: pd.Series | pd.Index) -> np.ndarray:
    if isinstance(moments.dtype, pd.PeriodDtype):
        moments = pd.PeriodIndex(moments).to_timestamp()
    index = pd.DatetimeIndex(moments)
    return np.asarray(index if index.tz is None else index.tz_convert(None), "datetime64[us]")


def date_part(moments: np.ndarray, part: str) -> np.ndarray:
    days, months = moments.astype("datetime64[D]"), moments.astype("datetime64[M]")
    values: np.ndarray
    if part == "days":
        values = moments.astype(np.int64) / 86_400e6
    elif part == "month":
        values = months.astype(np.int64) % 12 + 1
    elif part == "day":
        values = (days - months).astype(np.int64) + 1
    elif part == "weekday":
        values = (days.astype(np.int64) + 3) % 7  # Monday is 0; 1970 began on a Thursday
    else:
        values = (moments - days).astype(np.int64) / 3_600e6
    return np.where(np.isnat(moments), np.nan, values)


def _to_iso(text: str, order: str) -> str | None:
    if _ISO.fullmatch(text := text.strip()):
        return text
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = match.groups()[:3]
    elif match := _YEAR_LAST.fullmatch(text):
        day, month, year = match.groups()[:3]
        if order == "mdy":
            day, month = month, day
    elif match := _DAY_NAME.fullmatch(text):
        day, month, year = match.groups()[:3]
    elif match := _NAME_DAY.fullmatch(text):
        month, day, year = match.groups()[:3]
    else:
        return None
    if not month.isdigit():
        month = str(_MONTHS.index(month.casefold()) + 1)
    if len(year) == 2:
        year = ("19" if int(year) >= 69 else "20") + year  # the rule of POSIX
    date = f"{year}-{month:0>2}-{day:0>2}"
    hour, rest, half, zone = match.groups()[3:]
    if hour is None:
        return date
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    return f"{date}T{hours:02}{rest}{zone if zone and zone[0] in '+-' else ''}"
