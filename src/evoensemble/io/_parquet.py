"""Parquet files, whole or in chunks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from evoensemble._compat import text_array
from evoensemble._errors import InputError
from evoensemble.data import _limits
from evoensemble.data._inputs import distinct
from evoensemble.data._words import as_text
from evoensemble.io._source import import_extra
from evoensemble.io._table import Opened, RawRows, Wanted

_REPEATED_ROWS = 1000


def open_parquet(source: bytes | IO[bytes], chunk_cells: int | None = None) -> Opened:
    file = _File(source)
    if chunk_cells is None or file.n_rows * len(file.names) <= chunk_cells:
        _limits.require_memory(16 * file.n_rows * len(file.names))
        return Opened(file.names, file.load, {"format": "parquet"})
    size = max(chunk_cells // len(file.names), 100)
    return Opened(
        file.names, None, {"format": "parquet"}, chunks=lambda wanted: file.chunks(wanted, size)
    )


class _File:
    def __init__(self, source: bytes | IO[bytes]) -> None:
        self._arrow = import_extra("pyarrow", "parquet")
        parquet = import_extra("pyarrow.parquet", "parquet")
        with damage_reported():
            stream = self._arrow.BufferReader(source) if isinstance(source, bytes) else source
            # With a buffer, a row group is not read whole.
            self._file = parquet.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
            self.n_rows = self._file.metadata.num_rows
            _limits.require_width(self._file.metadata.num_columns)
            schema = self._file.schema_arrow
            names, self._fields = schema.names, table_columns(schema)
        self.names = [names[field] for field in self._fields]
        if not self.n_rows or not self.names:
            raise InputError("the file has a header but no rows")

    def load(self, wanted: Wanted) -> RawRows:
        with damage_reported():
            columns = self._columns(self._file.read(), wanted, set())
        return RawRows(columns, np.arange(1, self.n_rows + 1))

    def chunks(self, wanted: Wanted, size: int) -> Iterator[RawRows]:
        with damage_reported():
            gapped, done = self._with_gaps(wanted.verbatim, size), 0
            first: list[Any] = []
            for batch in self._file.iter_batches(size):
                table = self._arrow.Table.from_batches([*first, batch])
                n_repeated = table.num_rows - batch.num_rows
                numbers = np.arange(1, table.num_rows + 1) + (done - n_repeated)
                yield RawRows(self._columns(table, wanted, gapped), numbers, n_repeated=n_repeated)
                first = first or [batch.slice(0, min(_REPEATED_ROWS, size // 8))]
                done += batch.num_rows

    def _with_gaps(self, positions: set[int], size: int) -> set[int]:
        """Whole numbers and booleans come as objects if a row lacks one, so all chunks must."""
        types, gapped = self._arrow.types, set()
        for position in positions:
            kind = self._file.schema_arrow.field(self._fields[position]).type
            if types.is_integer(kind) or types.is_boolean(kind):
                batches = self._file.iter_batches(size, columns=[self.names[position]])
                if any(batch.column(0).null_count for batch in batches):
                    gapped.add(position)
        return gapped

    def _columns(self, table: Any, wanted: Wanted, gapped: set[int]) -> list[Any]:
        columns = []
        for position, (name, field) in enumerate(zip(self.names, self._fields, strict=True)):
            cells = table.column(field)
            if self._arrow.types.is_time64(cells.type):  # Python's times end at microseconds
                cells = cells.cast(self._arrow.time64("us"), safe=False)
            column = cells.to_pandas(integer_object_nulls=True)
            if position in gapped or (column.dtype == object and position in wanted.verbatim):
                codes, values = distinct(column, name)
                texts = text_array([as_text(value) for value in values])
                column = texts.take(codes, allow_fill=True)
            elif column.dtype == object and self._arrow.types.is_integer(cells.type):
                column = column.astype(float)
            columns.append(column)
        return columns


def table_columns(schema: Any) -> list[int]:
    """The places of a file's fields, without an index that has no name."""
    names, index = schema.names, (schema.pandas_metadata or {}).get("index_columns", [])
    fields = [i for i, name in enumerate(names) if not name.startswith("__index_level_")]
    # A named index is written last, where it would pass for the target.
    return sorted(fields, key=lambda field: names[field] not in index)


@contextmanager
def damage_reported() -> Iterator[None]:
    arrow = import_extra("pyarrow", "parquet")
    try:
        yield
    except InputError:
        raise
    except arrow.ArrowNotImplementedError as error:
        wide = "more than 64 bits" in str(error)
        advice = "cast Int128 columns to Int64 or text" if wide else "save it in plainer types"
        raise InputError(f"pyarrow cannot read this Parquet file ({error}); {advice}") from None
    except (arrow.ArrowException, OSError, ValueError) as error:
        raise InputError(
            f"the Parquet file is damaged or cut short ({type(error).__name__})"
        ) from None
