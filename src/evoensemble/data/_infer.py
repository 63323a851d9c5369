"""Deciding what a column is, from all of its cells."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evoensemble._errors import listing, notify
from evoensemble.data._dates import (
    PARTS,
    POSIX_FIRST_YEAR,
    Times,
    date_order,
    date_part,
    first_year_of,
    looks_like_date,
    named_zone,
    parse_dates,
    typed_dates,
)
from evoensemble.data._inputs import distinct, is_numeric, tally
from evoensemble.data._notations import CLOCK, TRUTH, is_known, is_no_value, read_cell
from evoensemble.data._numbers import Numbers, decimal_evidence, is_code, may_be_numbers
from evoensemble.data._rule import NUMBER, ColumnRule, as_notated_numbers, as_numbers, is_date
from evoensemble.data._words import (
    as_text,
    fold,
    quoted,
    usual_spellings,
)

_FEWEST_ROWS = 20  # in fewer, distinct values are no sign of an identifier
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uid|uuid)|id[\W_].*|index|row|key)|.*[a-z](Id|ID)")
_SERIAL_NAME = re.compile(r"(?i:.*number|(.*[\W_])?(no|nr)\.?)")
# What pandas, Arrow and R call an index that was saved with its table.
_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|level_0|__index_level_0__|\.\.\.1")


def infer_rule(
    column: pd.Series, name: str, *, tidy: bool, decimal: str, unit: str = "", blank: bool = False
) -> ColumnRule:
    """`unit` is the one that a reader took off. A `blank` column alone has no name in its file."""
    if is_numeric(column.dtype):
        if not tidy:
            return NUMBER
        return _number_rule(column.to_numpy(na_value=np.nan, dtype=float), name, unit, blank)
    if column.dtype.kind == "m":
        return replace(NUMBER, unit=CLOCK)
    if is_date(column.dtype):
        dated = _date_rule(typed_dates(column), named_zone(column.dtype))
        return dated if tidy else replace(dated, kind="date", parts=PARTS[:1])
    codes, values = distinct(column, name)
    counts = tally(codes, len(values))
    texts = [as_text(value) for value in values]
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    if not declared and not all(isinstance(value, bool | np.bool_) for value in values):
        if not tidy and not any(isinstance(value, str | bytes) for value in values):
            if not as_numbers(values, decimal).stray.any():
                return NUMBER
        elif tidy and (rule := _parsed_rule(values, texts, codes, counts, name, decimal)):
            proven = rule.kind == "number" and decimal_evidence(texts, read_cell)[0]
            return replace(rule, decimal=proven) if proven and proven != decimal else rule
    if tidy and (kind := _useless_text(texts, counts, len(codes))):
        return ColumnRule(kind)
    return category_rule(column, name, tidy=tidy)


def category_rule(column: pd.Series, name: str, *, tidy: bool) -> ColumnRule:
    codes, values = distinct(column, name)
    texts = [as_text(value) for value in values]
    if is_numeric(column.dtype):
        texts = [as_text(value) for value in sorted(values)]
    elif not isinstance(column.dtype, pd.CategoricalDtype):
        if tidy:
            usual, _ = usual_spellings(texts, tally(codes, len(texts)).tolist())
            if merged := [text for text, best in zip(texts, usual, strict=True) if text != best]:
                notify(
                    f"column {name!r}: {listing(merged, 3)} joined a category that differs only "
                    "in letter case, spacing or the word for true or false"
                )
            texts = usual
        texts.sort(key=(lambda text: (fold(text), text)) if tidy else None)
    return ColumnRule("category", tuple(dict.fromkeys(texts)), notated=tidy) if texts else NUMBER


def _number_rule(values: np.ndarray, name: str, unit: str, blank: bool = False) -> ColumnRule:
    if (values == values[0]).all() or np.isnan(values).all():
        return ColumnRule("constant")
    if _is_identifier(values, name, blank):
        return ColumnRule("identifier")
    if not unit and all(np.isin(part[part == part], (0, 1)).all() for part in (values[:9], values)):
        unit = TRUTH
    return replace(NUMBER, unit=unit) if unit else NUMBER


def _is_identifier(values: np.ndarray, name: str, blank: bool) -> bool:
    """Distinct whole numbers may well be a measurement, so the name must agree."""
    size, is_index = len(values), blank or _SAVED_INDEX.fullmatch(name)
    named = _ID_NAME.fullmatch(name) or (size >= 100 and _SERIAL_NAME.fullmatch(name))
    if size < _FEWEST_ROWS or not (named or is_index or name == "column 1"):
        return False
    if not (values == np.floor(values)).all():
        return False
    n_values = len(pd.unique(values))
    if is_index:  # rows may have been filtered, and tables stacked
        return n_values >= _FEWEST_ROWS
    rounded = np.abs(values).max() > 2**53  # ids this long collide as floats
    counts_rows = values.min() in (0, 1) and values.max() - values.min() == size - 1
    return bool((rounded or n_values == size) and (named or counts_rows))


def _date_rule(times: Times, zone: str = "", order: str = "", lenient: bool = False) -> ColumnRule:
    zone = zone or times.usual_offset()
    known = (moments := times.in_utc(zone or "UTC"))[~np.isnat(moments)]
    parts = tuple(part for part in PARTS if len(known) and np.ptp(date_part(known, part)) > 0)
    if not parts:
        return ColumnRule("constant")
    first, last = (
        int(each.astype("datetime64[Y]").astype(int)) for each in (known.min(), known.max())
    )
    # The century is centred on the fit's years, and always holds the latest.
    first_year = 1970 + max((first + last) // 2 - 49, last - 99)
    return ColumnRule("date", (), parts, order, lenient, True, zone=zone, first_year=first_year)


def _parsed_rule(
    values: list[Any], texts: list[str], codes: np.ndarray, counts: np.ndarray, name: str, mark: str
) -> ColumnRule | None:
    """The rule for text that turns out to be numbers or dates."""
    if may_be_numbers(texts, read_cell):
        numbers = as_notated_numbers(values, mark)
        read = ~np.isnan(numbers.values)
        if any(map(is_code, texts)) and read.sum() * 2 <= len(codes):
            return None
        # 0, 1, 2 and "3+" are categories; many numbers and a few words are a measurement.
        measured = read.sum() > 10 or (numbers.values > np.floor(numbers.values)).any()
        if read.any() and not numbers.stray.any():
            if not measured and _may_be_codes(numbers, values, mark):
                return None
            return _number_rule(np.append(numbers.values, np.nan)[codes], name, numbers.unit)
        if measured:
            if _few(counts[numbers.stray].sum(), counts[read].sum()):
                return replace(NUMBER, lenient=True, unit=numbers.unit)
            if counts[read].sum() > counts[numbers.stray].sum():
                notify(
                    f"column {name!r} mixes numbers with text such as "
                    f"{quoted(texts[numbers.stray.argmax()])}, so it is not read as numbers"
                )
        return None
    sample = texts[:: max(1, len(texts) // 50)]
    if sum(map(looks_like_date, sample)) * 2 < len(sample):
        return None
    order, sure = date_order(texts)
    first_year = first_year_of(texts)
    times = parse_dates(texts, order, first_year or POSIX_FIRST_YEAR)
    unread = np.flatnonzero(np.isnat(times.local))
    strays = sum(counts[i] for i in unread if not is_no_value(texts[i]))
    if not _few(strays, counts.sum() - counts[unread].sum()):
        return None
    if not sure:
        notify(
            f"column {name!r}: dates such as {quoted(texts[0])} are read with the "
            f"{'day' if order == 'dmy' else 'month'} first; if that is wrong, write them as "
            "YYYY-MM-DD"
        )
    rule = _date_rule(times, "", order, lenient=bool(strays))
    return replace(rule, first_year=first_year) if first_year else rule


def _may_be_codes(numbers: Numbers, values: list[Any], mark: str) -> bool:
    """Whether the unit is only letters on the digits, as in 3G."""
    is_doubtful = numbers.unit and not is_known(numbers.unit)
    return bool(is_doubtful and as_numbers(values, mark).stray.any())


def _few(strays: int, readable: int) -> bool:
    return readable > strays and strays <= max(1, readable // 10)


def _useless_text(texts: list[str], counts: np.ndarray, n_rows: int) -> str | None:
    n_values, n_filled = np.count_nonzero(counts), counts.sum()
    if n_values == 0 or (n_values == 1 and n_filled == n_rows):
        return "constant"
    if n_filled < _FEWEST_ROWS or n_values * 2 <= n_filled:
        return None
    if np.mean([len(text.split()) for text in texts[:1000]]) >= 4:
        return "text"
    return "identifier" if n_values >= 0.95 * n_filled and n_filled * 2 > n_rows else None


def has_phrases(column: pd.Series, name: str) -> bool:
    """Whether the cells mostly differ, and have words enough to learn from."""
    if is_numeric(column.dtype) or isinstance(column.dtype, pd.CategoricalDtype):
        return False
    codes, values = distinct(column, name)
    if (n_filled := int(np.sum(codes >= 0))) < _FEWEST_ROWS or len(values) * 2 <= min(
        n_filled, 2000
    ):
        return False
    # Chinese and Japanese leave no spaces, and have about two characters to a word.
    words = (re.findall(r"[\u3040-\u9fff]{1,2}|\S+", as_text(value)) for value in values[:1000])
    return bool(np.mean(list(map(len, words))) >= 3)
