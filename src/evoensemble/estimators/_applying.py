"""Applying a fitted model to a file."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from evoensemble._errors import InputError, listing, notify
from evoensemble.data._schema import Schema
from evoensemble.data._target import match_labels
from evoensemble.data._words import counted, find_column, unique_names
from evoensemble.io._read import read_for
from evoensemble.io._read_chunks import read_chunks_for
from evoensemble.io._roles import column_weights
from evoensemble.io._table import RawTable
from evoensemble.metrics._metric import LOG_LOSS, Predictions, cost_metric
from evoensemble.metrics._summary import estimates


def _schema_of(model: Any) -> Schema:
    return model._schema if hasattr(model, "_schema") else model.schema_


def read_for_model(
    model: Any,
    source: str,
    target: str | None,
    id_column: str | None,
    options: dict[str, Any],
    *,
    labelled: bool = False,
) -> tuple[RawTable, pd.Series | None]:
    """The file, parsed as at fit time, and its ids as they are written."""
    roles = getattr(model, "_roles", {})
    target = target or roles.get("target")
    if labelled and target is None:
        raise InputError("the model does not know its target's name; pass --target")
    table = read_for(
        _schema_of(model),
        source,
        target=target,
        classes=model.classes_.tolist(),
        keep_text=[id_column] if id_column else [],
        **options,
    )
    if labelled and table.labels is None:
        raise InputError(f"{table.name} has no column {target!r}; name its labels with --target")
    return table, _ids(model, table.frame, id_column)


def _ids(model: Any, frame: pd.DataFrame, id_column: str | None) -> pd.Series | None:
    roles = getattr(model, "_roles", {})
    return frame.get(find_column(id_column, list(frame)) if id_column else roles.get("id"))


def predict_file(
    model: Any, source: str, id_column: str | None, options: dict[str, Any], *, proba: bool
) -> Iterator[pd.DataFrame]:
    """A `prediction_table` for each chunk of the file."""
    for frame in read_chunks_for(
        _schema_of(model),
        source,
        target=getattr(model, "_roles", {}).get("target"),
        classes=model.classes_.tolist(),
        keep_text=[id_column] if id_column else [],
        **options,
    ):
        probabilities, chosen = decide(model, frame)
        ids = _ids(model, frame, id_column)
        yield prediction_table(model.classes_, chosen, probabilities if proba else None, ids)


def decide(model: Any, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities, and the index of each row's label."""
    schema = _schema_of(model)
    frame = frame if schema.named else frame[list(schema.columns)]
    if hasattr(model, "_decide"):
        return model._decide(frame)
    return model.predict_proba(frame), np.searchsorted(model.classes_, model.predict(frame))


def prediction_table(
    classes: np.ndarray,
    chosen: np.ndarray,
    probabilities: np.ndarray | None,
    ids: pd.Series | None,
) -> pd.DataFrame:
    """The ids, `prediction`, and a column of probabilities named for each class."""
    columns: list[tuple[str, Any]] = [("prediction", classes[chosen])]
    if ids is not None:
        columns.append((str(ids.name), ids.array))
    if probabilities is not None:
        columns += zip(map(str, classes), probabilities.T, strict=True)
    names = unique_names(name for name, _ in columns)
    frame = pd.DataFrame({name: values for name, (_, values) in zip(names, columns, strict=True)})
    return frame if ids is None else frame[[names[1], names[0], *names[2:]]]


def evaluate(model: Any, table: RawTable) -> tuple[int, dict[str, float], dict[str, float]]:
    """The number of labelled rows, each metric on them, and its standard error."""
    assert table.labels is not None
    known = table.labels.notna().to_numpy()
    if not known.any():
        raise InputError(f"{table.name}: no row has a label in {table.target!r}")
    if not known.all():
        notify(f"{table.name}: left out {counted(int((~known).sum()), 'row')} with no label")
    labels = table.labels[known]
    y = match_labels(labels, model.classes_)
    probabilities, chosen = (values[known] for values in decide(model, table.frame))
    costs = _saved_costs(model)
    if (new := y < 0).any():
        codes, unseen = pd.factorize(labels[new])
        notify(
            f"{table.name}: {counted(int(new.sum()), 'row')} with a label that the model never saw,"
            f" counted as errors: {listing(unseen)}"
        )
        if len(unseen) > len(model.classes_):  # one stand-in class keeps the matrices small
            codes[:] = 0
        y[new] = len(model.classes_) + codes
        probabilities = np.pad(probabilities, ((0, 0), (0, codes.max() + 1)))
        if costs is not None:
            costs = np.pad(costs, (0, codes.max() + 1), constant_values=costs.max())
    weights = _row_weights(model, table)[known]
    metric = LOG_LOSS if costs is None else cost_metric(costs)
    return len(y), *estimates(Predictions(y, weights, probabilities, chosen), None, metric)


def _saved_costs(model: Any) -> np.ndarray | None:
    from evoensemble.training._options import checked_costs  # it brings scikit-learn

    matrix = getattr(model, "cost_matrix", None)
    if hasattr(model, "formula_") and model.formula_._parts.costs is not None:
        matrix = model.formula_._parts.costs
    elif hasattr(model, "_committee"):
        matrix = getattr(model._committee.rule, "costs", matrix)
    is_plain = isinstance(matrix, list | tuple | np.ndarray)
    return checked_costs(matrix, model.classes_) if is_plain else None


def _row_weights(model: Any, table: RawTable) -> np.ndarray:
    """The file's own, or those in the column that weighed the rows at fit time."""
    column = getattr(model, "_roles", {}).get("weight", "")
    weights = column_weights(table, column) if column in table.frame else None
    weights = table.frame.attrs.get("weights") if weights is None else weights
    if weights is None:
        return np.ones(len(table.frame))
    if not np.any(weights):
        raise InputError(f"{table.name}: every row's weight is zero")
    notify(f"{table.name}: the scores use the file's row weights")
    return np.array(weights, np.float64)
