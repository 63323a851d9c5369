"""A folder of Parquet files as one table, in pieces that any process can read for itself."""

import math
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import pandas as pd

from evoensemble._errors import InputError, blamed_on, listing, notify
from evoensemble.data._numbers import INTEGER
from evoensemble.io._parquet import damage_reported, table_columns
from evoensemble.io._source import import_extra

_PIECE_CELLS = 4_000_000
_SLICE_CELLS = 12_000_000  # of a larger row group; more, as each decodes the rows before it too
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# Their folders also hold the files of rows that were deleted or replaced.
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


class _Footer(NamedTuple):
    name: str
    keys: dict[str, Any]  # from folders named key=value
    types: dict[str, Any]  # of its keys and columns
    group_rows: list[int]


@dataclass(frozen=True)
class Piece:
    """Some row groups of one file, or a slice of one."""

    name: str
    path: str  # absolute, since a worker may run in another folder
    groups: tuple[int, ...]
    rows: range  # among theirs
    keys: dict[str, Any]
    types: dict[str, Any]  # the folder's, for the columns to read
    start: int  # its first row's place in the folder

    def read(self) -> pd.DataFrame:
        import pyarrow as arrow

        with _naming(self.name):
            table, columns, n_rows = self._stored(), {}, len(self.rows)
            for name, kind in self.types.items():
                cells = arrow.repeat(self.keys[name], n_rows) if name in self.keys else table[name]
                try:
                    columns[name] = cells if cells.type == kind else cells.cast(kind)
                except arrow.ArrowException as error:
                    raise InputError(f"column {name!r} is {kind} in other files: {error}") from None
            frame = _as_frame(arrow.table(columns))
        return frame.set_axis(pd.RangeIndex(self.start, self.start + n_rows))

    def _stored(self) -> Any:
        from pyarrow import Table, parquet

        names = [name for name in self.types if name not in self.keys]
        first, stop = self.rows.start, self.rows.stop
        batches, done, size = [], 0, max(_PIECE_CELLS // len(self.types), 1)
        with parquet.ParquetFile(self.path, buffer_size=2**16, pre_buffer=False) as file:
            for batch in file.iter_batches(size, self.groups, names, use_threads=False):
                if done + len(batch) > first:
                    batches.append(batch[max(first - done, 0) : stop - done])
                if (done := done + len(batch)) >= stop:
                    return Table.from_batches(batches)
        raise InputError("it has lost rows since the folder was opened")


class Folder:
    """Only the files' footers are read here. Files without rows have no say in the columns."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name, self._arrow = os.fspath(path), import_extra("pyarrow", "parquet")
        footers = (_footer(file, Path(path)) for file in _files(Path(path)))
        self._files = [each for each in footers if sum(each.group_rows)]
        if not self._files:
            raise InputError(f"{self.name}: the folder has no Parquet file with rows in it")
        self.n_rows = sum(sum(file.group_rows) for file in self._files)
        self.keys = list(dict.fromkeys(key for file in self._files for key in file.keys))
        for key in self.keys:
            self._type_key(key)
        self.columns = list(dict.fromkeys(name for file in self._files for name in file.types))

    def pieces(self, columns: Collection[str]) -> list[Piece]:
        """In the order of the files' names. Only these columns must agree between files."""
        types = {name: self._type_of(name) for name in self.columns if name in columns}
        pieces, start = [], 0
        for file in self._files:
            path = str(Path(file.name).absolute())
            for groups in _runs(file.group_rows, _PIECE_CELLS // len(types)):
                rows = range(sum(file.group_rows[group] for group in groups))
                step = math.ceil(len(rows) / math.ceil(len(rows) * len(types) / _SLICE_CELLS))
                for at in rows[::step]:
                    own = rows[at : at + step]
                    pieces.append(Piece(file.name, path, groups, own, file.keys, types, start + at))
                start += len(rows)
        return pieces

    def _type_key(self, key: str) -> None:
        """Whole numbers if they all are, so that 007 keeps its zeros."""
        files = [file for file in self._files if file.keys.get(key) is not None]
        if all(INTEGER.fullmatch(file.keys[key]) for file in files):
            for file in files:
                file.keys[key], file.types[key] = int(file.keys[key]), self._arrow.int64()

    def _type_of(self, name: str) -> Any:
        arrow, first_with = self._arrow, dict[Any, str]()
        for file in self._files:
            if name not in file.types:
                other = next(each.name for each in self._files if name in each.types)
                raise InputError(f"{file.name}: it lacks the column {name!r}, which {other} has")
            first_with.setdefault(file.types[name], file.name)
        if len(first_with) == 1:
            return next(iter(first_with))
        common, source = arrow.null(), ""
        for kind, file_name in first_with.items():
            kind = kind.value_type if arrow.types.is_dictionary(kind) else kind
            both = [arrow.schema({name: each}) for each in (common, kind)]
            try:
                wider = arrow.unify_schemas(both, promote_options="permissive").field(0).type
            except arrow.ArrowException:
                raise InputError(
                    f"{file_name}: column {name!r} is {kind}, but it is {common} in {source}"
                ) from None
            common, source = wider, source if wider == common else file_name
        return common


def _as_frame(table: Any) -> pd.DataFrame:
    """Whole numbers and booleans have one type in every piece, with or without gaps."""
    from pyarrow import types

    def nullable(kind: Any) -> Any:
        if types.is_integer(kind):
            return pd.UInt64Dtype() if types.is_uint64(kind) else pd.Int64Dtype()
        return pd.BooleanDtype() if types.is_boolean(kind) else None

    return table.to_pandas(types_mapper=nullable, use_threads=False, split_blocks=True)


def _files(folder: Path) -> list[Path]:
    """Those that are not hidden or the writer's own, with part-2 before part-10."""
    for log, kind in _LOGS.items():
        if (folder / log).is_dir():
            raise InputError(f"{folder} is a {kind} table; export its rows as plain Parquet files")
    files = []
    for path in sorted(folder.iterdir(), key=_natural_order):
        if path.name.startswith((".", "_")) and not (path.is_dir() and "=" in path.name):
            continue
        if path.is_dir():
            files += _files(path)
        elif path.stat().st_size:
            files.append(path)
        else:
            notify(f"{path} has 0 bytes, and is left out")
    return files


def _natural_order(path: Path) -> tuple[list[Any], str]:
    parts = re.split(r"([0-9]+)", path.name)
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], path.name


def _footer(path: Path, root: Path) -> _Footer:
    import pyarrow as arrow
    from pyarrow import parquet

    with path.open("rb") as stream, _naming(str(path)):
        if stream.read(4) != b"PAR1":
            raise InputError(
                "it is not Parquet; move it out of the folder, or put _ before its name"
            )
        file = parquet.ParquetFile(stream)
        schema, about = file.schema_arrow, file.metadata
        if repeated := {name for name in schema.names if schema.names.count(name) > 1}:
            raise InputError(f"column names are repeated: {listing(sorted(repeated))}")
        own = {schema.names[at]: schema.field(at).type for at in table_columns(schema)}
    own.pop("__null_dask_index__", None)
    pairs = (part.partition("=") for part in path.relative_to(root).parts[:-1] if "=" in part)
    keys = {unquote(key): None if text == _HIVE_NULL else unquote(text) for key, _, text in pairs}
    keys = {key: text for key, text in keys.items() if key not in own}
    types = {key: arrow.null() if text is None else arrow.string() for key, text in keys.items()}
    rows = [about.row_group(group).num_rows for group in range(about.num_row_groups)]
    return _Footer(str(path), keys, types | own, rows)


def _runs(group_rows: Sequence[int], most_rows: int) -> list[tuple[int, ...]]:
    """Row groups that are read together. One that is larger than `most_rows` stands alone."""
    runs, size = list[list[int]](), 0
    for group, n_rows in enumerate(group_rows):
        if n_rows and (not runs or size + n_rows > most_rows):
            runs, size = [*runs, []], 0
        if n_rows:
            runs[-1].append(group)
            size += n_rows
    return list(map(tuple, runs))


@contextmanager
def _naming(name: str) -> Iterator[None]:
    with blamed_on(name), damage_reported():
        try:
            yield
        except (FileNotFoundError, PermissionError):
            raise InputError("it cannot be opened; every worker needs it at this path") from None
