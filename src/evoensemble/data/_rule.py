"""How one column becomes features."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from evoensemble._errors import InputError, notify
from evoensemble._records import record, require
from evoensemble.data._dates import (
    ORDERS,
    PARTS,
    POSIX_FIRST_YEAR,
    Times,
    date_order,
    date_part,
    is_zone,
    parse_dates,
    typed_dates,
)
from evoensemble.data._inputs import distinct, is_numeric, spread
from evoensemble.data._notations import (
    CLOCK,
    SCALED,
    converted,
    factor,
    is_no_value,
    read_cell,
    read_numbers,
)
from evoensemble.data._numbers import Numbers, decimal_evidence, parse_numbers
from evoensemble.data._words import Vocabulary, as_text, quoted

USED = ("number", "category", "date")
LEFT_OUT = ("dropped", "identifier", "constant", "text")


@dataclass
class Strays:
    """A count of one column's stray text, over the chunks of a file."""

    first_row: int = 0  # the rows above it have been counted before
    count: int = 0
    held: str = ""
    example: str = ""

    def report(self, name: str, n_rows: int) -> None:
        if self.count:
            notify(
                f"column {name!r} holds {self.held}; other text, such as {self.example}, is taken "
                f"as missing ({self.count:,} of {n_rows:,} rows)"
            )


@record
class ColumnRule:
    """What was decided about a column at fit time.

    Attributes
    ----------
    kind : str
        One of USED, or one of LEFT_OUT. Only "dropped" is the user's own choice. Text that is
        `notated` is used: its feature is 0, or a gap if it is empty, and its cells go beside it.
    categories : tuple of str
    parts : tuple of str
        The features made from a date.
    order : str
        Whether dates such as 01/02/2024 have the day or the month first.
    lenient : bool
        The column had stray text at fit time, so such text is missing instead of an error.
    notated : bool
        Whether the rule knows the column's notation. Those of format 1 do not: they read cells
        as that release did, and leave the fields below as they are.
    unit : str
        That of the numbers. Cells in a related unit are converted.
    decimal : str
        The mark that the column's text proved, if that is not the table's.
    zone : str
        That of the times, which later ones without a zone are in; "" if they had none.
    first_year : int
        Two-digit years are in the hundred from this one.
    dtype : str
        pandas' type at fit time, where a text file would lose it; see `_source`.
    """

    kind: str
    categories: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    order: str = ""
    lenient: bool = False
    notated: bool = False
    unit: str = ""
    zone: str = ""
    first_year: int = POSIX_FIRST_YEAR
    dtype: str = ""
    decimal: str = ""

    def check(self) -> None:
        require(self.kind in USED + LEFT_OUT, "a column has an unknown kind")
        require(are_distinct_texts(self.categories), "a column's categories are not distinct text")
        require(bool(self.categories) == (self.kind == "category"), "categories are misplaced")
        require(are_distinct_texts(self.parts) and set(self.parts) <= set(PARTS), "bad date parts")
        require(bool(self.parts) == (self.kind == "date"), "date parts are misplaced")
        require(self.order in ORDERS and isinstance(self.lenient, bool), "a column rule is damaged")
        texts = all(isinstance(each, str) for each in (self.unit, self.zone, self.dtype))
        require(self.decimal in ("", ".", ","), "a decimal mark is damaged")
        require(texts and type(self.first_year) is int, "a column's notation is damaged")
        require(not self.zone or is_zone(self.zone), f"the time zone {self.zone!r} is unknown")

    def feature_names(self, name: str) -> list[str]:
        if self.kind == "date":
            return [f"{name} ({part})" for part in self.parts]
        return [name] if self.is_used else []

    @property
    def is_used(self) -> bool:
        return self.kind in USED or (self.kind == "text" and self.notated)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.categories, loose=self.notated)

    def apply(
        self, column: pd.Series, name: str, decimal: str, tally: Strays | None = None
    ) -> list[np.ndarray]:
        """The column's features, as float64. A `tally` takes the place of a notice."""
        if self.kind == "category":
            codes, values = distinct(column, name)
            found = spread([self.vocabulary.find(value) for value in values], codes, -1)
            return [np.where(found < 0, np.nan, found)]
        if self.kind == "text":
            return [np.where(texts_of(column, name) == "", np.nan, 0.0)]
        if self.kind == "date":
            moments = self.moments(column, name, tally)
            return [date_part(moments, part) for part in self.parts]
        if is_numeric(column.dtype):
            return [column.to_numpy(np.float64, na_value=np.nan)]
        if column.dtype.kind == "m":
            seconds = column.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
            return [converted(seconds, self.factor_from(CLOCK, name))]
        codes, values = distinct(column, name)
        if not self.notated:
            numbers = as_numbers(values, decimal)
        else:
            unit = self.unit or (SCALED if self.lenient else "")  # stray units stay stray
            numbers = as_notated_numbers(values, self.decimal or decimal, unit)
            if numbers.unit != unit and not numbers.stray.any():
                notify(
                    f"column {name!r} had bare numbers at the fit, so {numbers.unit!r} is taken "
                    "off, and nothing is converted"
                )
        held = f"numbers ({self.unit})" if self.unit else "numbers"
        self._meet_strays(name, held, values, numbers.stray, codes, tally)
        return [spread(numbers.values, codes)]

    def factor_from(self, unit: str, name: str) -> float:
        """What turns numbers in this unit into those of the fit."""
        if (ratio := factor(unit, self.unit) if self.unit else 1.0) is None:
            raise InputError(f"column {name!r} was in {self.unit!r} at the fit, and is in {unit!r}")
        return ratio

    def moments(self, column: pd.Series, name: str, tally: Strays | None = None) -> np.ndarray:
        """In UTC if the fit's times had a zone, and otherwise as a clock showed them."""
        if is_date(column.dtype):
            return self._as_at_fit_time(typed_dates(column), name)
        codes, values = distinct(column, name)
        texts = [as_text(value) for value in values]
        order, sure = (self.order, True) if self.order else date_order(texts)
        if not sure:
            raise InputError(
                f"column {name!r} has dates such as {quoted(texts[0])}, where the day or the month "
                "may come first; write them as YYYY-MM-DD"
            )
        moments = self._as_at_fit_time(parse_dates(texts, order, self.first_year), name)
        stray = np.isnat(moments)
        stray[stray] = [not is_no_value(texts[i]) for i in np.flatnonzero(stray)]
        held = {"dmy": "day-first dates", "mdy": "month-first dates"}.get(self.order, "dates")
        self._meet_strays(name, held, texts, stray, codes, tally)
        return spread(moments, codes, np.datetime64("NaT", "us"))

    def _as_at_fit_time(self, times: Times, name: str) -> np.ndarray:
        if not self.notated:
            return times.in_utc()
        if not self.zone:
            if times.offsets[times.zoned].any():
                notify(
                    f"column {name!r} has a time zone, and had none at the fit, so its times are "
                    "read as the local clock shows them"
                )
            return times.local
        if self.zone[0] in "+-" and (~times.zoned & ~np.isnat(times.local)).any():
            notify(f"column {name!r} has times without a zone; they are read as UTC{self.zone}")
        return times.in_utc(self.zone)

    def _meet_strays(
        self,
        name: str,
        held: str,
        values: list[Any],
        stray: np.ndarray,
        codes: np.ndarray,
        tally: Strays | None,
    ) -> None:
        if not stray.any() or not len(rows := np.flatnonzero(spread(stray, codes, False))):
            return
        value = quoted(values[codes[rows[0]]])
        if not self.lenient:
            raise StrayTextError(f"column {name!r} should hold {held}, but has {value}", rows[0])
        strays = tally or Strays()
        strays.count += int((rows >= strays.first_row).sum())
        strays.held, strays.example = held, strays.example or value
        if tally is None:
            strays.report(name, len(codes))


class StrayTextError(InputError):
    """Carries the row, for callers that know its line in a file."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


NUMBER = ColumnRule("number", notated=True)
TEXT = ColumnRule("text", notated=True)
FORMAT_1_NUMBER = ColumnRule("number")


def texts_of(column: pd.Series, name: str) -> np.ndarray:
    codes, values = distinct(column, name)
    return np.array([*(as_text(value).strip() for value in values), ""], object)[codes]


def are_distinct_texts(items: Any) -> bool:
    texts = isinstance(items, tuple) and all(isinstance(item, str) for item in items)
    return texts and len(set(items)) == len(items)


def is_date(dtype: Any) -> bool:
    return dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype)


def as_numbers(values: list[Any], decimal: str) -> Numbers:
    """As format 1 does. `decimal` decides only where the text does not."""
    return _mixed(values, lambda texts: parse_numbers(texts, decimal_evidence(texts)[0] or decimal))


def as_notated_numbers(values: list[Any], decimal: str, unit: str | None = None) -> Numbers:
    def read(texts: list[str]) -> Numbers:
        return read_numbers(texts, decimal_evidence(texts, read_cell)[0] or decimal, unit)

    return _mixed(values, read)


def _mixed(values: list[Any], read: Callable[[list[str]], Numbers]) -> Numbers:
    """Read a mix of numbers and text."""
    typed = np.array([isinstance(value, Real | Decimal | np.bool_) for value in values], bool)
    parsed = read([as_text(value) for value, skip in zip(values, typed, strict=True) if not skip])
    numbers, stray = np.empty(len(values)), np.zeros(len(values), bool)
    numbers[typed] = [_as_float(values[position]) for position in np.flatnonzero(typed)]
    numbers[~typed], stray[~typed] = parsed.values, parsed.stray
    return Numbers(numbers, stray, parsed.unit)


def _as_float(value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        return np.inf
