"""Giving a user's own estimator its columns in the types of the fit, which a text file loses."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evoensemble.data._inputs import is_numeric
from evoensemble.data._rule import ColumnRule, is_date

_CATEGORY = "category of "
_FROM_TEXT: dict[str, Callable[[str], Any]] = {"i": int, "u": int, "f": float, "b": "True".__eq__}


def with_dtype(rule: ColumnRule, column: pd.Series) -> ColumnRule:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return replace(rule, dtype=_CATEGORY + column.dtype.categories.dtype.kind)
    kind = column.dtype.kind
    lost = kind == "M" or (rule.kind == "category" and kind in _FROM_TEXT)
    return replace(rule, dtype=kind) if lost else rule


def as_typed_at_fit(frame: pd.DataFrame, rules: Iterable[ColumnRule], decimal: str) -> pd.DataFrame:
    """`frame` has a column for each rule, in their order."""
    for position, rule in enumerate(rules):
        if rule.dtype and rule.kind != "dropped":
            column = frame.iloc[:, position]
            if (typed := _typed(column, str(column.name), rule, decimal)) is not column:
                frame = frame.copy(deep=False)
                frame.isetitem(position, typed.array)
    return frame


def _typed(column: pd.Series, name: str, rule: ColumnRule, decimal: str) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype) or is_date(column.dtype):
        return column
    if rule.kind == "date":
        moments = pd.Series(rule.moments(column, name))
        return moments.dt.tz_localize("UTC").dt.tz_convert(rule.zone) if rule.zone else moments
    is_declared = rule.dtype.startswith(_CATEGORY)
    if rule.kind != "category":
        return column.astype("category") if is_declared else column
    if not is_declared and (is_numeric(column.dtype) or column.dtype.kind == "b"):
        return column
    codes = np.nan_to_num(rule.apply(column, name, decimal)[0], nan=-1).astype(int)
    levels = [_FROM_TEXT.get(rule.dtype[-1], str)(level) for level in rule.categories]
    typed = pd.Series(pd.Categorical.from_codes(codes, levels))
    return typed if is_declared else pd.Series(np.asarray(typed))
