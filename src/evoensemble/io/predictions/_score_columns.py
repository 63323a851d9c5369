"""Which columns of a prediction file hold scores, and which are ids, folds or labels."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from evoensemble._errors import InputError, listing, notify
from evoensemble.data._inputs import distinct, is_numeric
from evoensemble.data._numbers import may_be_numbers
from evoensemble.data._target import match_labels
from evoensemble.data._words import as_text, name_key, quoted
from evoensemble.io._roles import column_numbers
from evoensemble.io.predictions._matching import is_id_name, is_index_name, is_whole
from evoensemble.io.predictions._sheets import Sheet, texts

_FOLD = re.compile(r"(cv|k)?(fold|split)s?(id|no|num|number|index)?|rep(eat)?|resample")
_CHOICE = re.compile(r"y?(hat|pred(icted|ictions?)?)(class|label)?")
TRUTH_NAME = re.compile(r"y?(true|truth|actual|obs|observed)(class|label|y)?|groundtruth|y")


def score_columns(
    sheet: Sheet, keys: Collection[str], roles: Collection[str], *, numeric: bool
) -> list[str]:
    """The columns that may be scores. `roles` names those that the user gave another use."""
    taken = set(map(name_key, roles))
    kept, unusable, choices = [], [], []
    for name, column in sheet.table.frame.items():
        key = name_key(name)
        bookkeeping = is_bookkeeping(sheet, name)
        if key in taken:
            continue
        if name in keys or not _holds_numbers(sheet, column, bookkeeping):
            if not bookkeeping and not _CHOICE.fullmatch(key):
                unusable.append(name)
        elif (bookkeeping or (_CHOICE.fullmatch(key) and not numeric)) and is_whole(
            numbers_in(sheet, name)
        ):
            choices += [] if bookkeeping else [name]
        else:
            kept.append(name)
    if not kept and not choices:
        wanted = "predictions of the target" if numeric else "probabilities or margins"
        raise InputError(f"{sheet.name}: no column holds {wanted}: {listing(sheet.table.frame)}")
    if unusable:
        notify(f"{sheet.name}: left out as text or ids, not scores: {listing(unusable)}")
    return kept or choices


def is_bookkeeping(sheet: Sheet, name: str) -> bool:
    named = is_id_name(name) or is_index_name(name) or _FOLD.fullmatch(name_key(name))
    return sheet.named and bool(named)


def read_scores(sheet: Sheet, names: Collection[str]) -> Mapping[str, np.ndarray]:
    scores = {name: numbers_in(sheet, name) for name in names}
    for name, values in scores.items():
        if len(bad := np.flatnonzero(~np.isfinite(values))):
            row = bad[sheet.table.lines[bad].argmin()]
            kind = "infinite" if np.isinf(values[row]) else "NaN or empty"
            more = f", as are {len(bad) - 1:,} more" if len(bad) > 1 else ""
            raise sheet.fault(row, f"the score in {name!r} is {kind}{more}")
    return scores


def label_copies(sheet: Sheet, labels: Sheet, classes: np.ndarray, y: np.ndarray) -> list[str]:
    """The columns that repeat the labels, under any name or coding. The rows are matched already.

    A column that claims to be the labels and differs from them shows that the rows are not.
    """
    frame, target, copies = sheet.table.frame, name_key(str(labels.table.target)), []
    numeric = {name for name, column in frame.items() if is_numeric(column.dtype)}
    few = [
        name
        for name, column in frame.items()
        if len(_distinct(sheet, column.head(5 * len(classes)))[1]) <= len(classes)
    ]
    claimed = {
        name for name in few if name_key(name) == target or TRUTH_NAME.fullmatch(name_key(name))
    }
    claimed = claimed if sheet.named else set()
    fractional = any(not is_whole(numbers_in(sheet, name)) for name in numeric)
    for name in few:
        codes, values = _distinct(sheet, frame[name])
        if len(values) > len(classes) or (codes < 0).any():
            continue
        if name in numeric and not is_whole(np.array(values, float)):
            continue
        claims = name in claimed
        found = match_labels(frame[name], classes)
        if name in numeric and (found < 0).any() and set(values) <= set(range(len(classes))):
            found = frame[name].to_numpy(int)
        recoded = len(values) == len(classes) == len(np.unique(codes * len(classes) + y))
        if (found == y).all() or recoded:
            # One model's perfect 0 and 1 are no copy: they get the warning about in-sample scores.
            lone = numeric.intersection(few) == {name} and not fractional
            paired = name in numeric and any(
                (frame[name] + frame[other] == 1).all() for other in numeric - claimed
            )
            if claims or not (name in numeric and (lone or paired)):
                copies.append(name)
                if not claims and not _CHOICE.fullmatch(name_key(name)):
                    notify(f"{sheet.name}: left out {name!r}, which is a copy of the labels")
        elif claims and fractional and (found >= 0).all() and match_labels([name], classes)[0] < 0:
            row = int((found != y).argmax())
            raise sheet.fault(
                row,
                f"{name!r} is {quoted(as_text(frame[name].iloc[row]))}, but the label on "
                f"{labels.place(row)} of {labels.name} is {quoted(classes[y[row]])}; match the "
                "rows with --id, or if the column holds predicted labels, name it 'prediction'",
            )
    return copies


def _distinct(sheet: Sheet, column: pd.Series) -> tuple[np.ndarray, list[object]]:
    try:
        codes, values = distinct(column, str(column.name))
    except InputError as error:
        raise InputError(f"{sheet.name}: {error}") from None
    return codes.astype(np.int64), values


def _holds_numbers(sheet: Sheet, column: pd.Series, bookkeeping: bool) -> bool:
    """Whether it is meant to, so that a stray word is an error and does not lose a model."""
    if is_numeric(column.dtype) or column.dtype.kind == "b":
        return True
    if bookkeeping or column.dtype.kind in "mM":
        return False
    _distinct(sheet, column.head())
    return may_be_numbers(texts(column.head(1000)).dropna().tolist())


def numbers_in(sheet: Sheet, name: str) -> np.ndarray:
    column = sheet.table.frame[name]
    if column.dtype == np.float32:
        return column.to_numpy()
    if is_numeric(column.dtype) or column.dtype.kind == "b":
        return column.to_numpy(np.float64, na_value=np.nan)
    return column_numbers(sheet.table, name).astype(np.float64)
