"""A file as a data set. Its columns may also hold ids, weights, groups and times."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoensemble._errors import InputError, listing
from evoensemble._process_wide import return_freed_memory
from evoensemble.data._dataset import Dataset
from evoensemble.data._target import encode_target, match_labels
from evoensemble.data._task import stated_regression
from evoensemble.io._read import read_frame, read_labelled
from evoensemble.io._roles import column_numbers, column_times, role_column, row_weights
from evoensemble.io._table import RawTable
from evoensemble.io._target_column import predicts_numbers


@dataclass(frozen=True)
class ColumnRoles:
    """The user's names for the columns with a role. Only categories and text are features."""

    target: str | None = None
    id: str | None = None
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    text: Sequence[str] | None = None  # as for `Schema.infer`


class TrainingRows(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    weights: np.ndarray | None
    times: np.ndarray | None


def read_dataset(
    source: str,
    columns: ColumnRoles,
    read_options: dict[str, Any],
    class_weight: Any = None,
    cost_file: str | None = None,
    *,
    task: str | None = None,
    metric: Any = None,
) -> tuple[Dataset, np.ndarray | None]:
    """The data set, and its rows' times if a column has them."""
    as_text = [name for name in (columns.id, columns.group, *columns.categorical) if name]
    stated = stated_regression(task, metric)
    table = read_labelled(
        source, columns.target, keep_text=as_text, numeric=stated, lenient=True, **read_options
    )
    return_freed_memory()  # pandas parses in many small blocks
    return dataset_in(
        table, columns, predicts_numbers(table, task, metric), class_weight, cost_file
    )


def dataset_in(
    table: RawTable, columns: ColumnRoles, numeric: bool, class_weight: Any, cost_file: str | None
) -> tuple[Dataset, np.ndarray | None]:
    """As `read_dataset`, for labelled rows that have been read."""
    for flag, value in (("--class-weight", class_weight), ("--costs", cost_file)):
        if numeric and value is not None:
            raise InputError(
                f"{flag} is for classes, but the task is regression: {table.target!r} is a number; "
                "to weigh rows, use --weight"
            )
    given = {role: getattr(columns, role) for role in ("id", "weight", "group", "time")}
    roles = {role: role_column(table, name, role) for role, name in given.items() if name}
    drop = (*roles.values(), *(role_column(table, name, "drop") for name in columns.drop))
    categorical = [role_column(table, name, "categorical") for name in columns.categorical]
    X, y, weights, times = training_rows(table, roles)
    dataset = Dataset.from_arrays(
        X,
        y,
        weights,
        X[roles.pop("group")].to_numpy() if "group" in roles else None,
        class_weight=class_weight,
        cost_matrix=None if cost_file is None else read_costs(cost_file, encode_target(y)[0]),
        numeric=numeric,
        drop=drop,
        categorical=categorical,
        text=columns.text and [role_column(table, name, "text") for name in columns.text],
    )
    features = replace(dataset.features, source=None)  # only a user's own estimator reads it
    return replace(dataset, features=features, roles=dataset.roles | roles), times


def training_rows(table: RawTable, roles: Mapping[str, str]) -> TrainingRows:
    """Those with a label, in time order if there is one."""
    assert table.labels is not None
    if not (known := table.labels.notna().to_numpy()).all():
        frame = table.frame[known]
        if "weights" in frame.attrs:
            frame.attrs["weights"] = np.asarray(frame.attrs["weights"])[known]
        table = replace(table, frame=frame, lines=table.lines[known], labels=table.labels[known])
    X, y, weights = table.frame, table.labels, row_weights(table, roles.get("weight"))
    assert y is not None
    if "time" not in roles:
        return TrainingRows(X, y, weights, None)
    order = np.argsort(times := column_times(table, roles["time"]), kind="stable")
    weights = None if weights is None else weights[order]
    return TrainingRows(X.iloc[order], y.iloc[order], weights, times[order])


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
