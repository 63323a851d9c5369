"""A short cut past `Schema` for frames whose types leave nothing to decide.

Looking at each column's cells takes several times as long as fitting the quicker learners. The
results here are `Schema`'s own; anything unusual is left to it.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoensemble._jit import allocating_kernel
from evoensemble.data._features import Features
from evoensemble.data._rule import ColumnRule
from evoensemble.data._schema import Schema

_LARGEST = float(np.finfo(np.float32).max)


class _Typed(NamedTuple):
    features: Features
    categories: dict[str, tuple[str, ...]]


def infer_and_transform(X: Any) -> tuple[Schema, Features]:
    if (typed := _read(X)) is None:
        schema = Schema.infer(X, tidy=False)
        return schema, schema.transform(X)
    rules = {name: ColumnRule("category", words) for name, words in typed.categories.items()}
    return Schema(typed.features.names, True, rules), typed.features


def transform(schema: Schema, X: Any) -> Features:
    typed = _read(X)
    if typed and typed.features.names == schema.columns:
        expected = {name: rule.categories for name, rule in schema.rules.items()}
        if typed.categories == expected:
            return typed.features
    return schema.transform(X)


def transform_one(schema: Schema, X: Any, position: int, n_categories: np.ndarray) -> Features:
    """For a model that reads one feature: the others may be left as zeros."""
    if type(X) is pd.DataFrame and len(X) and texts(X.columns) == schema.columns:
        name, columns = schema.columns[position], np.zeros((len(schema.columns), len(X)))
        same_layout = all(rule.kind == "category" for rule in schema.rules.values())
        if same_layout and _copy(X[name], columns[position]) == schema.rule(name).categories:
            one = slice(position, position + 1)
            if _finish(columns[one], n_categories[one]):
                return Features(columns.T, n_categories, schema.columns)
    return schema.transform(X)


def texts(index: pd.Index) -> tuple[str, ...] | None:
    """The labels, if there are any and all are text."""
    labels = tuple(index.tolist())
    return labels if set(map(type, labels)) == {str} else None


def _read(X: Any) -> _Typed | None:
    """Read a frame of NumPy numbers and of categories that are text, with distinct names."""
    if type(X) is not pd.DataFrame or not len(X) or X.attrs:
        return None
    names = texts(X.columns)
    if names is None or "" in names or len(set(names)) < len(names):
        return None
    categories, n_categories = {}, np.zeros(len(names), np.int32)
    if all(map(_is_plain_number, X.dtypes.tolist())):
        columns = np.require(X.to_numpy(np.float64).T, requirements=["C", "W"])
    else:
        columns = np.empty((len(names), len(X)))
        for position, (_, series) in enumerate(X.set_axis(range(len(names)), axis=1).items()):
            if (words := _copy(series, columns[position])) is None:
                return None
            if words:
                categories[names[position]], n_categories[position] = words, len(words)
    if not _finish(columns, n_categories):
        return None
    return _Typed(Features(columns.T, n_categories, names), categories)


def _copy(series: pd.Series, column: np.ndarray) -> tuple[str, ...] | None:
    """Copy numbers or codes, and return the categories. None if the type is any other."""
    cells = series.values if isinstance(series.dtype, np.dtype) else series.array
    if isinstance(cells, pd.Categorical):
        column[:] = cells.codes
        return texts(cells.categories)
    if not _is_plain_number(series.dtype):
        return None
    column[:] = cells
    return ()


def _is_plain_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf"


@allocating_kernel
def _finish(columns: np.ndarray, n_categories: np.ndarray) -> bool:
    """Turn pandas' code for a missing category into NaN. False if a number is too large."""
    n_extreme = 0
    for attribute in range(len(columns)):
        column = columns[attribute]
        for row in range(len(column)):
            n_extreme += abs(column[row]) > _LARGEST
        for row in range(len(column) if n_categories[attribute] else 0):
            column[row] = np.nan if column[row] < 0 else column[row]
    return not n_extreme
