"""A folder or a Dask frame as a list of lazy pandas frames."""

import os
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from evoensemble._errors import InputError, blamed_on, collected_notices
from evoensemble._extras import require_extra
from evoensemble.data._words import find_column, unique_names


class Partition(NamedTuple):
    name: str  # for messages
    rows: Any  # a delayed frame, or a function that reads one in the task that needs it


@dataclass(frozen=True)
class PartitionedTable:
    """The partitions, and the columns that are not features."""

    name: str
    partitions: list[Partition]
    target: str
    weight: str | None = None
    group: str | None = None


def is_dask(data: Any, kind: str = "DataFrame") -> bool:
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(data, getattr(frames, kind))


def is_partitioned(X: Any) -> bool:
    """A path is taken for a folder, so that a wrong one is reported as such."""
    return isinstance(X, str | os.PathLike) or is_dask(X)


def fits_in_partitions(X: Any, y: Any) -> bool:
    """A Dask frame whose labels are in memory is read into memory too."""
    return is_partitioned(X) and (not is_dask(X) or isinstance(y, str) or is_dask(y, "Series"))


def require_in_memory(X: Any, y: Any, what: str) -> None:
    """A Dask frame and series are computed, as any other array-like is."""
    if fits_in_partitions(X, y) and not (is_dask(X) and is_dask(y, "Series")):
        raise InputError(
            f"{what} needs its rows in memory; only the fit of GPEnsembleClassifier and "
            "GPEnsembleRegressor takes a folder or a Dask frame"
        )


def open_folder(path: str | os.PathLike[str]) -> Any:
    from evoensemble.io._folder import Folder

    if not (path and Path(path).is_dir()):
        raise InputError(
            f"{os.fspath(path)!r} is not a folder on this machine; read a single file with "
            "read_table, and remote ones with dask.dataframe.read_parquet"
        )
    require_extra("distributed", "dask", "a folder of Parquet files needs Dask's")
    return Folder(path)


def folder_partitions(folder: Any, columns: Collection[str]) -> list[Partition]:
    return [Partition(each.name, each.read) for each in folder.pieces(columns)]


def table_to_fit(X: Any, y: Any, sample_weight: Any, groups: Any) -> PartitionedTable:
    """Each of the last three names one of X's columns, or is a Dask series beside X."""
    folder = None if is_dask(X) else open_folder(X)
    columns = [str(name) for name in (X if folder is None else folder).columns]
    names, beside = list[Any](), dict[str, Any]()
    for role, given in {"y": y, "sample_weight": sample_weight, "groups": groups}.items():
        if isinstance(given, str):
            names.append(find_column(given, columns))
        elif folder is None and is_dask(given, "Series") and given.npartitions == X.npartitions:
            own = given.name if isinstance(given.name, str) else f"({role})"
            names.append(unique_names([*columns, *beside, own])[-1])
            beside[names[-1]] = given
        elif given is None and role != "y":
            names.append(None)
        else:
            series = ", or be a Dask series with X's partitions" * (folder is None)
            raise InputError(f"for a table in partitions, {role} must name a column{series}")
    if len(set(filter(None, names))) < len(list(filter(None, names))):
        raise InputError("y, sample_weight and groups must name different columns")
    if folder is not None:
        return PartitionedTable(folder.name, folder_partitions(folder, columns), *names)
    if beside:  # in one expression, so that a shuffled frame is shuffled once for all its parts
        meta = X._meta.assign(**{name: each._meta for name, each in beside.items()})
        settings = {"names": list(beside), "meta": meta, "enforce_metadata": False}
        X = X.map_partitions(_joined, *beside.values(), **settings)
    partitions = [Partition(f"partition {at}", rows) for at, rows in enumerate(X.to_delayed())]
    return PartitionedTable("X", partitions, *names)


def _joined(frame: pd.DataFrame, *columns: pd.Series, names: list[str]) -> pd.DataFrame:
    for name, column in zip(names, columns, strict=True):
        if not column.index.equals(frame.index):
            raise InputError(f"the series {name!r} has other rows than X in a partition")
    return frame.assign(**{name: each.array for name, each in zip(names, columns, strict=True)})


def on_partition(
    call: Callable[..., Any], name: str, rows: Any, *more: Any
) -> tuple[Any, list[str]]:
    """For a worker: the call's result and its notices. These and its errors name the partition."""
    rows = rows() if callable(rows) else rows
    with blamed_on(name), collected_notices() as notices:
        return call(rows, *more), [f"{name}: {notice}" for notice in dict.fromkeys(notices)]
