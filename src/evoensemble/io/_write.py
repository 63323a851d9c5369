"""Writing a frame so that a spreadsheet shows its text as text."""

import gzip
import io
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pandas as pd

from evoensemble._atomic import atomic_write
from evoensemble._compat import is_text
from evoensemble._errors import InputError
from evoensemble.data._words import FORMULA_START, quoted
from evoensemble.io._source import import_extra

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_576, 16_384, 32_767
_HARMLESS = re.compile(r"[+-]|[+-](\d++[.,]?\d*+|\.\d+)([eE][+-]?\d+)?")
_UNWRITABLE = (".xls", ".ods", ".zip", ".bz2", ".xz", ".arff", ".json", ".npy", ".feather")


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str] | None = None) -> None:
    """Write CSV to stdout (None or "-"), or to `path` in the format that its suffix names."""
    write_chunks([frame], path)


def write_chunks(chunks: Iterable[pd.DataFrame], path: str | os.PathLike[str] | None) -> None:
    """As `write_table`, for a table that comes as one or more frames."""
    rest = iter(chunks)
    frames = chain([next(rest)], rest)  # a fault in making the first is not the output's
    if path is None or os.fspath(path) == "-":
        sys.stdout.flush()
        for text in _texts(frames, ","):
            if hasattr(sys.stdout, "buffer"):  # UTF-8 whatever the locale
                sys.stdout.buffer.write(text)
            else:
                sys.stdout.write(text.decode())
            sys.stdout.flush()
        return
    check_output(path)
    name = Path(path).name.lower()
    sep = "\t" if name.removesuffix(".gz").endswith((".tsv", ".tab")) else ","
    with atomic_write(path) as stream:
        if name.endswith((".parquet", ".pq")):
            _write_parquet(frames, stream)
        elif name.endswith(".xlsx"):
            _write_workbook(_one_sheet(frames), stream)
        elif name.endswith(".gz"):
            with gzip.GzipFile("", "wb", 6, stream, mtime=0) as packed:
                packed.writelines(_texts(frames, sep))
        else:
            stream.writelines(_texts(frames, sep))


def check_output(path: str | os.PathLike[str]) -> None:
    """Refuse a format that cannot be written. Call it before any long work."""
    suffix = Path(path).suffix.lower()
    if suffix in _UNWRITABLE:
        raise InputError(
            f"{path}: cannot write {suffix} files; use .csv, .tsv, .csv.gz, .parquet or .xlsx"
        )
    if suffix in (".parquet", ".pq"):
        import_extra("pyarrow", "parquet")
    elif suffix == ".xlsx":
        import_extra("openpyxl", "excel")


def escape(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run. The readers take it off."""
    if not isinstance(value, str) or not FORMULA_START.match(text := value.lstrip()):
        return value
    return value if _HARMLESS.fullmatch(text) else "'" + text


def _escaped(frame: pd.DataFrame) -> pd.DataFrame:
    safe = frame.rename(columns=escape)
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype.kind not in "biufmM":
            doubtful = column
            if is_text(column):  # spares a call for each of many ids
                doubtful = column[~column.str.match("[0-9A-Za-z]", na=True)]
            changed = {cell: new for cell in doubtful.unique() if (new := escape(cell)) is not cell}
            if changed:
                cells = [changed.get(cell, cell) for cell in column]
                safe.isetitem(position, pd.Series(cells, frame.index, dtype=object))
    return safe


def _texts(frames: Iterable[pd.DataFrame], sep: str) -> Iterator[bytes]:
    header = True
    for safe in map(_escaped, frames):
        for start in range(0, max(len(safe), 1), 50_000):
            block = safe.iloc[start : start + 50_000]
            as_csv = partial(block.to_csv, sep=sep, index=False, header=header)
            if "\r" in (text := as_csv(lineterminator="\n")):
                # Python's csv quotes a carriage return only if the line ends have one too.
                parts = as_csv(lineterminator="\r\n").split('"')
                parts[::2] = [unquoted.replace("\r", "") for unquoted in parts[::2]]
                text = '"'.join(parts)
            yield text.encode("utf-8", "replace")
            header = False


def _write_parquet(frames: Iterator[pd.DataFrame], stream: IO[bytes]) -> None:
    arrow, parquet = (import_extra(name, "parquet") for name in ("pyarrow", "pyarrow.parquet"))
    tables = (arrow.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables)
    schema = first.schema
    for index, field in enumerate(first.schema):
        if arrow.types.is_dictionary(field.type):  # a later chunk may have more categories
            wide = arrow.dictionary(arrow.int32(), field.type.value_type, field.type.ordered)
            schema = schema.set(index, field.with_type(wide))
    with parquet.ParquetWriter(stream, schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(schema))


def _one_sheet(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    kept = []
    for frame in frames:
        kept.append(frame)
        if sum(map(len, kept)) >= _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
            raise InputError("the table is larger than a worksheet; write .csv or .parquet instead")
    return pd.concat(kept)


def _write_workbook(frame: pd.DataFrame, stream: IO[bytes]) -> None:
    openpyxl = import_extra("openpyxl", "excel")
    rows = [list(frame.columns), *frame.astype(object).where(frame.notna(), None).to_numpy()]
    for value in (value for row in rows for value in row if isinstance(value, str)):
        if openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.search(value):
            raise InputError(f"a workbook cannot hold the control characters in {quoted(value)}")
        if len(value) > _SHEET_CELL:  # openpyxl would cut it short
            raise InputError(f"{quoted(value)} is too long for a workbook; write .csv or .parquet")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        if isinstance(value, int) and abs(value) >= 10**15:  # a sheet keeps 15 digits
            value = str(value)
        if not isinstance(value, str):
            return value
        text = openpyxl.cell.WriteOnlyCell(sheet, escape(value) if value[:1] == "'" else value)
        text.data_type = "s"
        return text

    packed = io.BytesIO()
    try:
        for row in rows:
            sheet.append([cell(value) for value in row])
        sheet.close()
    except BaseException:
        # The sheet goes to a temporary file through two generators. Left open, each would fail
        # again when it is collected, and print a traceback.
        for _ in range(2):
            with suppress(Exception):
                sheet.close()
        raise
    book.save(packed)
    stream.write(packed.getbuffer())
