"""Matching the rows of one file to those of another: by id, or by position."""

import re

import numpy as np
import pandas as pd

from evoensemble._compat import factorize, is_text
from evoensemble._errors import InputError, notify
from evoensemble.data._inputs import is_numeric
from evoensemble.data._words import counted, name_key, quoted
from evoensemble.io.predictions._sheets import Sheet, texts

_INDEX = re.compile(r"column \d+|unnamed: \d+(\.\d+)?|index|level_0|\.\.\.1|x", re.I)
_ID = re.compile(r"(?i:(.*[\W_])?(u?u?id|idx|key)|row([\W_]?(id|names?))?)|.*[a-z]I[dD]")
_FEWEST_ROWS = 10  # fewer whole numbers may well differ by chance


def is_index_name(name: str) -> bool:
    return bool(_INDEX.fullmatch(name))


def is_id_name(name: str) -> bool:
    return bool(_ID.fullmatch(name))


def is_whole(values: np.ndarray) -> bool:
    parts = (values[:100], values)  # the first rows nearly always settle it
    return all((np.isfinite(part) & (part == np.floor(part))).all() for part in parts)


def key_columns(sheet: Sheet) -> dict[str, pd.Series]:
    """The columns that tell every row apart, as ids and pandas' index do."""
    keys = {}
    for name, column in sheet.table.frame.items():
        telling = sheet.named and (is_id_name(name) or is_index_name(name))
        if is_numeric(column.dtype):
            if not is_whole(column.head(100).to_numpy(float, na_value=np.nan)):
                continue
            values = column.to_numpy(float, na_value=np.nan)
            fits = is_whole(values) and np.abs(values).max() <= 2.0**64  # huge margins are whole
        elif fits := is_text(column) or column.dtype.kind == "M":
            fractions = column.head(50).astype("str").str.fullmatch(r"[+-]?\d*[.,]\d+(e.*)?")
            fits = telling or not fractions.any()
        checked = sheet.ids is not None and sheet.ids.name == name
        if fits and (telling or len(column) >= _FEWEST_ROWS) and (checked or column.is_unique):
            keys[name] = column
    return keys


def rows_by_id(sheet: Sheet, reference: Sheet, needed: np.ndarray) -> np.ndarray:
    """The sheet's row for each of the reference's rows that is needed."""
    assert sheet.ids is not None
    assert reference.ids is not None
    if sheet.ids.equals(reference.ids):
        return needed
    # The reference's ids are distinct and come first, so their codes are their rows.
    both = pd.concat([reference.ids, sheet.ids], ignore_index=True)
    found = factorize(both)[0][len(reference) :]
    if len(extra := np.flatnonzero(found >= len(reference))):
        raise sheet.fault(
            extra[0],
            f"the id {quoted(sheet.ids.iloc[extra[0]])} is not in {reference.name}"
            f"{_others(extra)}; ids are compared as text, and its first is "
            f"{quoted(reference.ids.iloc[0])}",
        )
    rows = np.full(len(reference), -1)
    rows[found] = np.arange(len(found))
    if len(absent := needed[rows[needed] < 0]):
        raise InputError(
            f"{sheet.name}: the id {quoted(reference.ids.iloc[absent[0]])}, on "
            f"{reference.place(absent[0])} of {reference.name}, is missing{_others(absent)}"
        )
    return rows[needed]


def _others(rows: np.ndarray) -> str:
    return f" (the first of {len(rows):,} such ids)" if len(rows) > 1 else ""


class Order:
    """Checks files whose rows match by position for any sign that they do not."""

    def __init__(self, reference: Sheet) -> None:
        self._reference = reference
        self._seen: list[tuple[Sheet, str, pd.Series]] | None = None

    def check(self, sheet: Sheet, keys: dict[str, pd.Series]) -> list[str]:
        """Refuse another count or order. Return the keys that no earlier file confirms."""
        reference = self._reference
        if len(sheet) != len(reference):
            if len(sheet) < len(reference) and not keys:
                sheet.refuse_empty_line()
            raise InputError(
                f"{sheet.name} has {counted(len(sheet), 'row')}, but {reference.name} has "
                f"{len(reference):,}; rows without an --id match by position"
            )
        if not keys:
            return []
        if self._seen is None:
            self._seen = [(reference, *key) for key in key_columns(reference).items()]
        new = [name for name, column in keys.items() if not self._confirms(sheet, name, column)]
        self._seen += [(sheet, name, keys[name]) for name in new]
        return new

    def _confirms(self, sheet: Sheet, name: str, column: pd.Series) -> bool:
        if all(column.equals(other) for _, _, other in self._seen or ()):
            return bool(self._seen)
        ours, confirmed = texts(column), False
        for other, other_name, other_column in self._seen or ():
            theirs = texts(other_column)
            differs = (ours != theirs).to_numpy(bool)
            indexes = is_index_name(name), is_index_name(other_name)
            if not differs.any():
                confirmed = True
                continue
            if name_key(name) != name_key(other_name) and not all(indexes):
                # A fresh index only counts rows, so it says nothing about ids in its range.
                fresh = (indexes[0] and _counts(ours)) or (indexes[1] and _counts(theirs))
                if fresh or not ours.isin(theirs).all():
                    continue
            elif any(indexes) and not ours.isin(theirs).all():
                continue
            row = int(differs.argmax())
            raise sheet.fault(
                row,
                f"{name!r} is {quoted(ours.iloc[row])}, but {other.name} has "
                f"{quoted(theirs.iloc[row])} in that row of {other_name!r}, so the rows are in "
                "another order; name the column that matches them with --id",
            )
        return confirmed


def check_unconfirmed(sheet: Sheet, column: pd.Series, labels: Sheet) -> None:
    """The labels have nothing to compare this key with, but a shuffled count speaks for itself."""
    name = str(column.name)
    if not is_numeric(column.dtype):
        shuffled = False
    elif column.is_monotonic_increasing:
        return
    else:
        shuffled = column.min() in (0, 1) and column.max() - column.min() == len(column) - 1
    if shuffled and (is_index_name(name) or is_id_name(name)):
        raise sheet.fault(
            int((column.to_numpy() != column.min() + np.arange(len(column))).argmax()),
            f"{name!r} numbers the rows in another order than they stand; sort the file by it, or "
            f"add it to {labels.name} and pass --id",
        )
    notify(
        f"{sheet.name}: {labels.name} has no ids like those in {name!r}, so rows match by position"
    )


def _counts(ids: pd.Series) -> bool:
    first = ids.iloc[0]
    return first in ("0", "1") and bool(
        (ids == pd.Series(np.arange(len(ids)) + int(first)).astype("str")).all()
    )
