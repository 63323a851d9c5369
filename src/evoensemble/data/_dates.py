"""Dates written as text, and the features made from dates."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from evoensemble._compat import to_utc, zone_to_utc

PARTS = ("days", "month", "day", "weekday", "hour")
ORDERS = ("", "dmy", "mdy")  # "" where the text leaves no doubt
POSIX_FIRST_YEAR = 1969

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = rf"({'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_TIME = r"(?:(?:T|,? +)(\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?) ?([ap]m)? ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/.](\d\d?)[-/.](\d\d?){_TIME}", re.I)
# Dotted dates need a full year, or version numbers would pass for them.
_YEAR_LAST = re.compile(
    rf"(\d\d?)(?:[-/]|\.(?=\d+\.\d{{4}}))(\d\d?)[-/.](\d{{4}}|\d\d){_TIME}", re.I
)
_DAY_NAME = re.compile(rf"(\d\d?)\.?[- ]{_NAME},?[- ](\d{{4}}|\d\d){_TIME}", re.I)
_NAME_DAY = re.compile(rf"{_NAME} (\d\d?),? (\d{{4}}){_TIME}", re.I)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z?)?")
_ZONE = re.compile(r"(?:Z|[+-]\d\d:?\d\d)$")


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


def first_year_of(texts: Sequence[str]) -> int | None:
    """Where the century of any two-digit years begins: in the longest run of years unused."""
    years = np.unique([int(year) for text in texts if len(year := _year(text)) == 2])
    if len(years) < 2:
        return POSIX_FIRST_YEAR if len(years) else None
    steps = np.diff(years, append=years[0] + 100)
    last = years[steps.argmax()] + (2000 if years[steps.argmax()] < 69 else 1900)
    return int(last - 99 + (steps.max() - 1) // 2)


def _year(text: str) -> str:
    match = _YEAR_LAST.fullmatch(text.strip()) or _DAY_NAME.fullmatch(text.strip())
    return match[3] if match else ""


class Times(NamedTuple):
    """Microseconds as a clock showed them, with NaT for what is not a date."""

    local: np.ndarray
    offsets: np.ndarray  # from UTC; NaT where no zone was given

    @property
    def zoned(self) -> np.ndarray:
        return ~np.isnat(self.offsets)

    def in_utc(self, zone: str = "UTC") -> np.ndarray:
        """Those without a zone are in this one."""
        moments, bare = self.local - self.offsets, ~self.zoned
        moments[bare] = self.local[bare]
        if zone != "UTC" and bare.any():
            # When the clocks change, an hour comes twice or never; either guess is within it.
            guesses = {"ambiguous": np.ones(bare.sum(), bool), "nonexistent": "shift_forward"}
            moments[bare] = zone_to_utc(moments[bare], zone, **guesses)
        return moments

    def usual_offset(self) -> str:
        """As a zone; "" if none was given."""
        if not len(offsets := self.offsets[self.zoned]):
            return ""
        if len(offsets) * 2 <= np.sum(~np.isnat(self.local)):
            return "UTC"
        found, counts = np.unique(offsets // np.timedelta64(1, "m"), return_counts=True)
        hours, minutes = divmod(abs(usual := int(found[counts.argmax()])), 60)
        return f"{'+' if usual > 0 else '-'}{hours:02}:{minutes:02}" if usual else "UTC"


def parse_dates(texts: Sequence[str], order: str, first_year: int = POSIX_FIRST_YEAR) -> Times:
    iso = [_to_iso(text, order, first_year) for text in texts]
    moments = _naive(to_utc(iso, "ISO8601"))
    zones = (text and _ZONE.search(text, 16) for text in iso)
    offsets = np.array([_minutes(zone[0]) if zone else "NaT" for zone in zones], "timedelta64[m]")
    offsets[np.isnat(moments)] = "NaT"
    return Times(np.where(np.isnat(offsets), moments, moments + offsets), offsets)


def _minutes(zone: str) -> int:
    return 0 if zone == "Z" else int(f"{zone[0]}1") * (60 * int(zone[1:3]) + int(zone[-2:]))


def typed_dates(column: pd.Series) -> Times:
    if isinstance(column.dtype, pd.PeriodDtype):
        index = pd.PeriodIndex(column).to_timestamp()
    else:
        index = pd.DatetimeIndex(column)
    local = _naive(index.tz_localize(None))
    if index.tz is None:
        return Times(local, np.full(len(local), "NaT", "timedelta64[us]"))
    return Times(local, local - _naive(index))


def named_zone(dtype: Any) -> str:
    """Such as Asia/Tokyo, which knows its summer time; "" if the type has none."""
    name = str(getattr(dtype, "tz", ""))
    return name if "/" in name and is_zone(name) else ""


def is_zone(name: str) -> bool:
    try:
        return bool(re.fullmatch(r"[+-]\d\d:\d\d|UTC", name) or ZoneInfo(name))
    except (KeyError, ValueError, OSError):
        return False


def _naive(index: pd.DatetimeIndex) -> np.ndarray:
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


def _to_iso(text: str, order: str, first_year: int = POSIX_FIRST_YEAR) -> str | None:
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
        year = f"{first_year + (int(year) - first_year) % 100:04}"
    date = f"{year}-{month:0>2}-{day:0>2}"
    hour, rest, half, zone = match.groups()[3:]
    if hour is None:
        return date
    zone = zone and zone + "00" * (len(zone) == 3 and not zone.isalpha())  # PostgreSQL writes +01
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    return f"{date}T{hours:02}{rest}{'Z' if zone and zone.isalpha() else zone or ''}"
