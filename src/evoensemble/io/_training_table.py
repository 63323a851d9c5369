"""Fitting a model to a file, whose columns may also hold ids, weights, groups and times."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evoensemble._errors import InputError, listing
from evoensemble.data._forward import forward_splits
from evoensemble.data._target import encode_target, match_labels
from evoensemble.data._words import find_column
from evoensemble.estimators._base import FitContext, TableEnsemble
from evoensemble.io._read import read_frame, read_labelled
from evoensemble.io._roles import column_numbers, column_times, column_weights
from evoensemble.io._table import RawTable
from evoensemble.search.fusion._settings import Progress

_TIME_SPLITS = 5


@dataclass(frozen=True)
class Columns:
    """The user's names for the columns with a role. None but the categorical ones is a feature."""

    target: str | None = None
    id: str | None = None
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()


def fit_file(
    model: TableEnsemble,
    source: str,
    columns: Columns,
    read_options: dict[str, Any],
    cost_file: str | None = None,
    progress: Progress | None = None,
    started: float | None = None,
) -> int:
    """Fit the model, and return the number of rows."""
    as_text = [name for name in (columns.id, columns.group, *columns.categorical) if name]
    table = read_labelled(source, columns.target, keep_text=as_text, **read_options)
    X, y = table.frame, table.labels
    assert y is not None
    given = {role: getattr(columns, role) for role in ("id", "weight", "group", "time")}
    roles = {role: _feature(table, name, role) for role, name in given.items() if name}
    drop = (*roles.values(), *(_feature(table, name, "drop") for name in columns.drop))
    categorical = tuple(_feature(table, name, "categorical") for name in columns.categorical)
    weights = X.attrs.get("weights")
    if "weight" in roles:
        weights = column_weights(table, roles["weight"]) * (1 if weights is None else weights)
    groups = X[roles["group"]].to_numpy() if "group" in roles else None
    if "time" in roles:
        times = column_times(table, roles["time"])
        order = np.argsort(times, kind="stable")
        X, y = X.iloc[order], y.iloc[order]
        weights, groups = (None if each is None else each[order] for each in (weights, groups))
        n_splits = model.get_params()["cv"] or _TIME_SPLITS
        model.set_params(cv=forward_splits(times[order], n_splits, groups))
    if cost_file is not None:
        model.set_params(cost_matrix=read_costs(cost_file, encode_target(y)[0]))
    model._fit(X, y, weights, groups, FitContext(progress, drop, categorical, started))
    model._roles |= {role: roles[role] for role in ("id", "weight", "time") if role in roles}
    return len(X)


def _feature(table: RawTable, name: str, flag: str) -> str:
    assert table.target is not None
    try:
        found = find_column(name, [*table.frame.columns, table.target])
    except InputError as error:
        raise InputError(f"--{flag}: {table.name}: {error}") from None
    if found == table.target:
        raise InputError(f"--{flag} names {found!r}, which is the target; see --target")
    return found


def read_costs(source: str, classes: np.ndarray) -> np.ndarray:
    """A table with the true class in its first column, and a column for each predicted class."""
    table = read_frame(source, header=1)
    first, *others = table.frame.columns
    if source != "-":  # read again, so that a class such as 01 keeps its spelling
        table = read_frame(source, header=1, keep_text=[first])
    rows, columns = match_labels(table.frame[first], classes), match_labels(others, classes)
    if not sorted(rows) == sorted(columns) == list(range(len(classes))):
        raise InputError(
            f"{table.name}: a cost matrix needs the true classes in its first column and the "
            f"predicted ones in its header, each once: {listing(classes)}"
        )
    costs = np.empty((len(classes), len(classes)))
    for position, name in zip(columns, others, strict=True):
        costs[rows, position] = column_numbers(table, name)
    return costs
