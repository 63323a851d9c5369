"""What `fit` and `predict` do with a folder of Parquet files."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evoensemble._atomic import atomic_folder
from evoensemble._errors import InputError, listing
from evoensemble.cli._options import check_outputs, is_folder
from evoensemble.data._words import find_column
from evoensemble.io._read import labelled, reading
from evoensemble.io._sample import RowSample
from evoensemble.io._table import RawTable
from evoensemble.io._write import write_table
from evoensemble.model._model import Model
from evoensemble.model._profile import CHECKED_ROWS
from evoensemble.partitioned._answers import columns_read
from evoensemble.partitioned._table import PartitionedTable, folder_partitions, open_folder

if TYPE_CHECKING:
    from evoensemble.data._dataset import Dataset
    from evoensemble.io._folder import Folder
    from evoensemble.io._training_table import ColumnRoles
    from evoensemble.partitioned._sample import TableSample
    from evoensemble.training._options import FusionOptions, Options

_OUR_PART = re.compile(r"predictions-\d+\.parquet")


def check_folder_fit(
    data: str, output: str | None, options: "Options", scores: str | None, how: dict[str, Any]
) -> "Folder | None":
    """The folder, or None for a file."""
    if not is_folder(data):
        if getattr(options, "sample_rows", None):
            raise InputError("--sample-rows is for a folder of Parquet files; a file is read whole")
        return None
    _check_flags(data, output, how)
    if not hasattr(options, "sample_rows"):
        raise InputError("--method bagging needs its rows in memory, so it takes no folder")
    if scores is not None:
        raise InputError("--save-scores takes no folder, since only a sample of it is scored")
    return open_folder(data)


def _check_flags(data: str, output: str | None, read_options: dict[str, Any]) -> None:
    for name in read_options:
        raise InputError(f"--{name} does not apply to a folder of Parquet files")
    if output and output != "-" and Path(output).resolve().is_relative_to(Path(data).resolve()):
        raise InputError(f"{output} would become part of the table {data}; choose another place")


def read_sample(
    client: Any,
    folder: "Folder",
    columns: "ColumnRoles",
    options: "FusionOptions",
    costs: str | None,
    task: str | None,
) -> "tuple[TableSample, Dataset, np.ndarray | None]":
    """The sample, and what `read_dataset` would make of a file that held it."""
    from evoensemble.data._task import stated_regression
    from evoensemble.io._target_column import predicts_numbers
    from evoensemble.io._training_table import dataset_in
    from evoensemble.partitioned._fit import sample_for

    if folder.keys and columns.target is None:
        raise InputError(
            f"{folder.name} is split by {listing(folder.keys)}, so no column is its last; name "
            "the one to predict with --target"
        )
    with reading(folder.name, {}):
        target = find_column(columns.target or folder.columns[-1], folder.columns)
        given = columns.weight, columns.group
        others = [find_column(name, folder.columns) if name else None for name in given]
        # Unread, a column need not agree between the files.
        unread = {find_column(name, folder.columns) for name in columns.drop}
    unread -= {target, *others, columns.id, columns.time}
    columns = replace(columns, drop=tuple(name for name in columns.drop if name == target))
    partitions = folder_partitions(folder, set(folder.columns) - unread)
    sample = sample_for(client, PartitionedTable(folder.name, partitions, target, *others), options)

    def table_of(sample: "TableSample", numeric: bool | None) -> RawTable:
        frame, weights = sample.frame.copy(deep=False), sample.weights()
        frame.attrs = {} if weights is None else {"weights": weights}
        with reading(f"{folder.name}{' (its sample)' * (not sample.is_whole)}", {}) as (_, request):
            table = RawTable(frame, sample.drawn.lines, folder.name, {"format": "parquet"})
            return labelled(table, target, request.notes, numeric=numeric, lenient=True)

    table = table_of(sample, stated_regression(task, options.metric))
    if (numeric := predicts_numbers(table, task, options.metric)) and sample.bars:
        table = table_of(sample := sample.plain(), True)
    return sample, *dataset_in(table, columns, numeric, options.class_weight, costs)


@contextmanager
def folder_workers(
    data: str, output: str | None, read_options: dict[str, Any], jobs: int, scheduler: str | None
) -> Iterator[None]:
    """A cluster for `predict_partitions`, if DATA is a folder."""
    if not is_folder(data):
        if scheduler is not None:
            raise InputError("predict takes --scheduler only for a folder of Parquet files")
        yield
        return
    from evoensemble.crossfit._cluster import on_scheduler
    from evoensemble.partitioned._workers import workers

    _check_flags(data, output, read_options)
    with on_scheduler(scheduler), workers(jobs, processes=True):
        yield


def predict_partitions(
    model: Model,
    source: str,
    id_among: Callable[[list[str]], str | None],
    predict: Callable[[pd.DataFrame, pd.Series | None], Any],
    checked: RowSample,
) -> Iterator[Any]:
    """What `predict` gives for each partition's rows and ids. A fair few are added to `checked`."""
    from evoensemble.partitioned._workers import each_in_order

    folder = open_folder(source)
    key = key if (key := id_among(folder.columns)) in folder.columns else None
    inputs = columns_read(model, folder.columns, folder.name)
    if not model.schema.named:  # it takes the remaining columns in order
        inputs = [name for name in inputs if name not in (key, model.roles.get("target"))]
    call = partial(_predicted, predict, inputs, key, 2 * CHECKED_ROWS / folder.n_rows)
    for result, rows in each_in_order(call, folder_partitions(folder, {*inputs, key or ""})):
        if len(rows):
            checked.add(rows)
        yield result


def _predicted(
    predict: Callable[..., Any], inputs: list[str], key: str | None, share: float, frame: Any
) -> tuple[Any, pd.DataFrame]:
    few = np.random.default_rng(frame.index[0]).random(len(frame)) < share
    return predict(X := frame[inputs], frame.get(key)), X[few]


def write_folder(tables: Iterable[pd.DataFrame], path: str) -> None:
    """A Parquet file for each table. Only a folder of earlier predictions is replaced."""
    if not Path(path).exists():
        check_outputs([path], [])
    elif others := [p.name for p in Path(path).iterdir() if not _OUR_PART.fullmatch(p.name)]:
        raise InputError(f"{path} holds other files, such as {others[0]}; name a new folder")
    with atomic_folder(path) as draft:
        for number, table in enumerate(tables):
            write_table(table, draft / f"predictions-{number:06}.parquet")
