"""Rows with one column's cell from another row, which is how a column's part is measured."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evoensemble.data._features import Features
from evoensemble.data._schema import Schema
from evoensemble.data._source import as_typed_at_fit


def swapped(
    schema: Schema, features: Features, rows: np.ndarray, donors: np.ndarray, columns: np.ndarray
) -> Features:
    """Each of `rows`, with its donor's cell in its one of `columns`, which index the used ones."""
    result = features.take(rows)
    given = [name for name in schema.columns if schema.rule(name).kind != "dropped"]
    for column in np.unique(columns):
        name, changed = schema.used_columns[column], np.flatnonzero(columns == column)
        for index in schema.column_features[name]:
            result.values[changed, index] = features.values[donors[changed], index]
            if index in features.texts:
                result.texts[index][changed] = features.texts[index][donors[changed]]
        if result.source is not None:
            takers, place = np.where(columns == column, donors, rows), given.index(name)
            if isinstance(result.source, pd.DataFrame):
                result.source.isetitem(place, features.source.iloc[takers, place].array)
            else:
                result.source[:, place] = features.source[takers, place]
    return result


def with_rows(schema: Schema, features: Features, values: np.ndarray) -> Features:
    """Followed by rows that are known by their features alone. Their texts are empty."""
    blank = np.full(len(values), "", object)
    return replace(
        features,
        values=np.vstack([features.values, values]),
        source=None if features.source is None else _longer(schema, features.source, values),
        texts={index: np.append(cells, blank) for index, cells in features.texts.items()},
    )


def cells_of(schema: Schema, name: str, values: np.ndarray) -> pd.Series:
    """A used column as a user would give it, from rows of features."""
    rule, first = schema.rule(name), values[:, schema.column_features[name][0]]
    if rule.kind == "category":
        words = np.array([*rule.categories, None], object)
        return pd.Series(words[np.nan_to_num(first, nan=-1).astype(np.intp)], name=name)
    if rule.kind == "date":
        seconds = np.round(86_400 * first) if rule.parts[0] == "days" else first * np.nan
        moments = pd.Series(pd.to_datetime(seconds, unit="s"), name=name)
        return moments.dt.tz_localize("UTC").dt.tz_convert(rule.zone) if rule.zone else moments
    return pd.Series("" if rule.kind == "text" else first, range(len(first)), name=name)


def _longer(schema: Schema, source: Any, values: np.ndarray) -> Any:
    """The new rows have the first row's cells in the columns that are left out."""
    given = pd.DataFrame(source).reset_index(drop=True)
    names = [name for name in schema.columns if schema.rule(name).kind != "dropped"]
    new = given.iloc[np.zeros(len(values), np.intp)].reset_index(drop=True)
    for name in schema.used_columns:
        new.isetitem(names.index(name), cells_of(schema, name, values).array)
    both = pd.concat([given, as_typed_at_fit(new, map(schema.rule, names), schema.decimal)])
    for place in np.flatnonzero(given.dtypes == "category"):
        both.isetitem(place, both.iloc[:, place].astype("category").array)
    return both.reset_index(drop=True) if isinstance(source, pd.DataFrame) else both.to_numpy()
