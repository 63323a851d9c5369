"""What an estimator answers for some rows: at once, or lazily for a table in partitions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from evoensemble._errors import InputError, blamed_on, listing
from evoensemble.data._schema import Schema
from evoensemble.data._words import match_names
from evoensemble.model._model import Model
from evoensemble.partitioned._table import is_dask, is_partitioned, open_folder

Question = Callable[[Model, Any, bool], np.ndarray]  # of a model, rows, and whether to check them


def decisions(model: Model, X: Any, check: bool) -> np.ndarray:
    return model.target.decode(model.predict(X, check=check).decisions)


def probabilities(model: Model, X: Any, check: bool) -> np.ndarray:
    return model.predict(X, check=check).values


def bounds(model: Model, X: Any, check: bool, coverage: float) -> np.ndarray:
    return model.predict_interval(X, coverage, check=check)[1]


def answer(model: Model, X: Any, question: Question) -> Any:
    """A partition may be one class or one day, so it is not checked against the profile."""
    if not (is_partitioned(X) and isinstance(model.schema, Schema)):
        return question(model, X, True)
    folder = None if is_dask(X) else open_folder(X)
    import dask
    from dask import dataframe, delayed

    call = delayed(partial(_for_rows, model, question), traverse=False)  # sent once
    with dask.config.set({"dataframe.convert-string": False}):
        if folder is None:
            if model.schema.named:
                columns_read(model, [str(name) for name in X.columns], "X")
            return X.map_partitions(_apply, call, meta=_for_rows(model, question, X._meta))
        pieces = folder.pieces(columns_read(model, folder.columns, folder.name))
        parts = [delayed(partial(_for_piece, piece))(call) for piece in pieces]
        meta = _for_rows(model, question, pd.DataFrame())
        return dataframe.from_delayed(parts, meta, verify_meta=False)


def columns_read(model: Model, names: list[str], table_name: str) -> list[str]:
    """Those of a table's columns that the model needs or may use."""
    schema = model.schema
    assert isinstance(schema, Schema)
    if not schema.named:
        return names
    found = dict(zip(schema.columns, match_names(schema.columns, names), strict=True))
    if absent := [name for name in schema.needed_columns if found[name] is None]:
        raise InputError(
            f"{table_name}: columns that the model needs are missing: {listing(absent)}"
        )
    wanted = schema.columns if model.reads_source else schema.used_columns
    return [names[place] for name in wanted if (place := found[name]) is not None]


def _for_rows(model: Model, question: Question, rows: pd.DataFrame) -> Any:
    target = model.target
    if question is decisions:
        none = np.zeros(0) if target.numeric else target.classes[:0]
        values = question(model, rows, False) if len(rows) else none
        return pd.Series(values, rows.index, values.dtype, "prediction")
    columns = ["lower", "upper"] if target.numeric else list(map(str, target.classes))
    values = question(model, rows, False) if len(rows) else np.zeros((0, len(columns)))
    return pd.DataFrame(values, rows.index, columns)


def _apply(rows: pd.DataFrame, call: Callable[[pd.DataFrame], Any]) -> Any:
    return call(rows)


def _for_piece(piece: Any, call: Callable[[pd.DataFrame], Any]) -> Any:
    rows = piece.read()
    with blamed_on(piece.name):
        return call(rows)
