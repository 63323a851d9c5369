"""Deciding what a column is, from all of its cells."""

import re
from typing import Any

import numpy as np
import pandas as pd

from evoensemble._errors import listing, notify
from evoensemble.data._dates import (
    PARTS,
    date_order,
    date_part,
    looks_like_date,
    parse_dates,
    to_utc,
)
from evoensemble.data._inputs import distinct, is_numeric, tally
from evoensemble.data._numbers import is_code, may_be_numbers
from evoensemble.data._rule import NUMBER, ColumnRule, as_numbers, is_date
from evoensemble.data._words import (
    MISSING_NUMBERS,
    as_text,
    fold,
    quoted,
    usual_spellings,
)

_FEWEST_ROWS = 20  # in fewer, distinct values are no sign of an identifier
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uid|uuid)|id[\W_].*|index|row|key)|.*[a-z](Id|ID)")
_SERIAL_NAME = re.compile(r"(?i:.*number|(.*[\W_])?(no|nr)\.?)")
_NO_NAME = re.compile(r"column 1|Unnamed: 0")


def infer_rule(column: pd.Series, name: str, *, tidy: bool, decimal: str) -> ColumnRule:
    if is_numeric(column.dtype):
        return _number_rule(column.to_numpy(na_value=np.nan, dtype=float), name) if tidy else NUMBER
    if column.dtype.kind == "m":
        return NUMBER
    if is_date(column.dtype):
        return _date_rule(to_utc(column)) if tidy else ColumnRule("date", parts=PARTS[:1])
    codes, values = distinct(column, name)
    counts = tally(codes, len(values))
    texts = [as_text(value) for value in values]
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    if not declared and not all(isinstance(value, bool | np.bool_) for value in values):
        if not tidy and not any(isinstance(value, str | bytes) for value in values):
            if not as_numbers(values, decimal).stray.any():
                return NUMBER
        elif tidy and (rule := _parsed_rule(values, texts, codes, counts, name, decimal)):
            return rule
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
                    "in letter case or spacing"
                )
            texts = usual
        texts.sort(key=(lambda text: (fold(text), text)) if tidy else None)
    return ColumnRule("category", tuple(dict.fromkeys(texts))) if texts else NUMBER


def _number_rule(values: np.ndarray, name: str) -> ColumnRule:
    if (values == values[0]).all() or np.isnan(values).all():
        return ColumnRule("constant")
    # Distinct whole numbers may well be a measurement, so the name must agree.
    size = len(values)
    named = _ID_NAME.fullmatch(name) or (size >= 100 and _SERIAL_NAME.fullmatch(name))
    if size < _FEWEST_ROWS or not (named or _NO_NAME.fullmatch(name)):
        return NUMBER
    if not (values == np.floor(values)).all():
        return NUMBER
    rounded = np.abs(values).max() > 2**53  # ids this long collide as floats
    if not rounded and len(pd.unique(values)) < size:
        return NUMBER
    counts_rows = values.min() in (0, 1) and values.max() - values.min() == size - 1
    return ColumnRule("identifier") if named or counts_rows else NUMBER


def _date_rule(moments: np.ndarray, order: str = "", lenient: bool = False) -> ColumnRule:
    known = moments[~np.isnat(moments)]
    parts = tuple(part for part in PARTS if len(known) and np.ptp(date_part(known, part)) > 0)
    return ColumnRule("date", (), parts, order, lenient) if parts else ColumnRule("constant")


def _parsed_rule(
    values: list[Any], texts: list[str], codes: np.ndarray, counts: np.ndarray, name: str, mark: str
) -> ColumnRule | None:
    """The rule for text that turns out to be numbers or dates."""
    if may_be_numbers(texts):
        numbers = as_numbers(values, mark)
        read = ~np.isnan(numbers.values)
        if any(map(is_code, texts)) and read.sum() * 2 <= len(codes):
            return None
        if read.any() and not numbers.stray.any():
            return _number_rule(np.append(numbers.values, np.nan)[codes], name)
        # 0, 1, 2 and "3+" are categories; many numbers and a few words are a measurement.
        if read.sum() > 10 or (numbers.values > np.floor(numbers.values)).any():
            if _few(counts[numbers.stray].sum(), counts[read].sum()):
                return ColumnRule("number", lenient=True)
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
    moments = parse_dates(texts, order)
    unread = np.flatnonzero(np.isnat(moments))
    strays = sum(counts[i] for i in unread if texts[i].strip().lower() not in MISSING_NUMBERS)
    if not _few(strays, counts.sum() - counts[unread].sum()):
        return None
    if not sure:
        notify(
            f"column {name!r}: dates such as {quoted(texts[0])} are read with the "
            f"{'day' if order == 'dmy' else 'month'} first; if that is wrong, write them as "
            "YYYY-MM-DD"
        )
    return _date_rule(moments, order, lenient=bool(strays))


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
