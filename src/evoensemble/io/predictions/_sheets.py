"""Files of predictions, and of the labels that go with them, as tables."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evoensemble._compat import TEXT_IN_ARROW, is_text, text_array
from evoensemble._errors import InputError, listing
from evoensemble.data._inputs import distinct, is_numeric
from evoensemble.data._limits import require_width
from evoensemble.data._words import as_text, find_column, match_names, unique_names
from evoensemble.io._chunks import open_in_chunks
from evoensemble.io._read import load_table, open_table, reading, table_of, with_unique_names
from evoensemble.io._source import import_extra, read_bytes
from evoensemble.io._table import Opened, RawRows, RawTable, Request, Wanted
from evoensemble.io._target_column import pop_target
from evoensemble.io._text import to_utf8
from evoensemble.io.predictions._large import joined, large_file, narrowed

# Given the cells of a first row that passed for data, and the table read that way.
HeaderTest = Callable[[list[str], RawTable], bool]

_NPY, _ZIP = b"\x93NUMPY", b"PK"
_PARQUET_INDEX = "__index_level_0__"


@dataclass(frozen=True, eq=False)
class Sheet:
    table: RawTable
    named: bool  # whether the columns' names come from the file
    ids: pd.Series | None = None  # as text
    empty_line: int | None = None  # the first that was skipped, but may be a row of NaN

    def __len__(self) -> int:
        return len(self.table.frame)

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def is_array(self) -> bool:
        return self.table.guesses["format"] == "npy"

    def place(self, row: int) -> str:
        unit = "row" if self.table.guesses["format"] in ("npy", "parquet") else "line"
        return f"{unit} {self.table.lines[row]}"

    def fault(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.name}: {self.place(row)}: {problem}")

    def refuse_empty_line(self) -> None:
        if self.empty_line is not None:
            raise InputError(
                f"{self.name}: line {self.empty_line}: the scores are NaN or empty; delete the "
                "line if it is not a row"
            )

    def take(self, rows: np.ndarray, *, consume: bool = False) -> "Sheet":
        """With `consume`, this sheet gives up its columns one by one, and is of no more use."""
        if len(rows) == len(self) and (rows[1:] > rows[:-1]).all():
            return self

        def part(data: Any) -> Any:
            return None if data is None else data.iloc[rows].reset_index(drop=True)

        table = self.table
        if consume:
            attrs, table.frame.attrs = table.frame.attrs, {}
            columns = {name: part(table.frame.pop(name)) for name in list(table.frame)}
            frame = pd.DataFrame(columns, copy=False)
            frame.attrs = attrs
        else:
            frame = part(table.frame)
        labels = part(table.labels)
        if "weights" in frame.attrs:
            frame.attrs = {**frame.attrs, "weights": frame.attrs["weights"][rows]}
        table = replace(table, frame=frame, labels=labels, lines=table.lines[rows])
        return Sheet(table, self.named, part(self.ids))


def read_label_file(
    source: str,
    target: str | None,
    id_column: str | None,
    as_written: Sequence[str],
    numeric: bool | None,
    **options: Any,
) -> Sheet:
    """Every row, so that positions still count those without a label."""
    with reading(source, options) as (name, request):
        opened = _open_bytes(read_bytes(source), request)
        names = opened.names
        key = None if id_column is None else find_column(id_column, names)
        others = [column for column in names if column != key]
        if target is not None and (opened.guesses["format"] != "npy" or len(names) > 1):
            target = find_column(target, names)
        elif opened.target or len(others) == 1:
            target = opened.target or others[0]
        else:
            raise InputError(f"name the column of labels with --target: {listing(others)}")
        if target == key:
            raise InputError(f"--id names {key!r}, which is the target")
        verbatim = {find_column(column, names) for column in (key, *as_written) if column}
        table = load_table(opened, name, set(), verbatim, target)
        labels = pop_target(table, target, request.notes, numeric=numeric, lenient=True)
        if labels.isna().all():
            raise InputError(f"the target column {target!r} has no labels")
    return _with_ids(Sheet(replace(table, target=target, labels=labels), opened.has_header), key)


def read_predictions(
    source: str,
    id_column: str | None,
    is_header: HeaderTest,
    like: Sheet | None = None,
    *,
    exact: bool = False,
    **options: Any,
) -> Sheet:
    """Class names are often numbers, so only the caller can tell some headers from a row.

    Ids that equal those of `like` are not checked again. A large file's fractions are
    float32, unless they must be `exact`.
    """
    with reading(source, options) as (name, request):
        path = None if exact else large_file(source)
        sheet = None if path is None else _read_large(path, name, id_column, request)
        if sheet is None:
            sheet = _read_whole(read_bytes(source), name, id_column, is_header, request)
        names = list(sheet.table.frame)
        key = _key(id_column, names)
        if id_column is not None and key is None and not sheet.is_array:
            raise InputError(
                f"there is no column {id_column!r} to match rows by, only {listing(names)}; "
                "add it, or leave out --id to match all files by position"
            )
    return _with_ids(sheet, key, like)


def _read_whole(
    data: bytes, name: str, id_column: str | None, is_header: HeaderTest, request: Request
) -> Sheet:
    known = replace(request, notes=[])
    opened = _open_bytes(data, known)
    table, key = _loaded(opened, name, id_column)
    if not opened.has_header and request.header is None and "header" in opened.guesses:
        again = replace(request, header=int(table.lines[0]), notes=[])
        if len(table.frame) > 1 and is_header((other := _open_bytes(data, again)).names, table):
            opened, known = other, again
            table, key = _loaded(opened, name, id_column)
    request.notes.extend(known.notes)
    if opened.guesses["format"] == "parquet" and data.startswith(b"PAR1"):
        _restore_index(table, data)
    delimited = opened.guesses["format"] == "text" and data[:2] != _ZIP
    empty = _first_empty_row(table, data) if key is None and delimited else None
    return Sheet(table, opened.has_header, empty_line=empty)


def _read_large(path: Path, name: str, id_column: str | None, request: Request) -> Sheet | None:
    """None where only the whole file can settle a doubt: about its header, or a skipped line."""
    with path.open("rb") as file:
        magic = file.read(len(_NPY))
    if magic == _NPY:
        opened = _open_array(path)
        return Sheet(_loaded(opened, name, id_column)[0], opened.has_header)
    if magic.startswith(_ZIP):
        return None
    trial = replace(request, sheet=None, notes=[])
    with open_in_chunks(str(path), trial) as opened:
        if opened.chunks is None or not (opened.has_header or request.header is not None):
            return None
        chunks, opened = opened.chunks, with_unique_names(opened, trial)
        key = _key(id_column, opened.names)
        verbatim = set() if key is None else {opened.names.index(key)}
        rows = joined(chunks(Wanted(set(), verbatim, None)), verbatim)
    if rows is None:
        return None
    table = table_of(opened, name, rows)
    if opened.guesses["format"] == "parquet":
        _restore_index(table, path)
    elif key is None and rows.lines[-1] != (opened.guesses["header"] or 0) + len(rows.lines):
        return None
    request.notes.extend(trial.notes)
    return Sheet(table, opened.has_header)


def texts(column: pd.Series) -> pd.Series:
    """One spelling for an id, whether its file stores text or numbers."""
    if is_text(column):
        return column
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iu":
        if TEXT_IN_ARROW:  # which makes no Python object for each row
            column = column.astype(f"{column.dtype.name}[pyarrow]").astype("large_string[pyarrow]")
        return column.astype("str")
    codes, values = distinct(column, str(column.name))
    cells = text_array([as_text(value) for value in values])
    return pd.Series(cells.take(codes, allow_fill=True), name=column.name)


def _key(id_column: str | None, names: list[str]) -> str | None:
    position = None if id_column is None else match_names([id_column], names)[0]
    return None if position is None else names[position]


def _loaded(opened: Opened, name: str, id_column: str | None) -> tuple[RawTable, str | None]:
    key = _key(id_column, opened.names)
    return load_table(opened, name, set(), set() if key is None else {key}), key


def _with_ids(sheet: Sheet, key: str | None, like: Sheet | None = None) -> Sheet:
    if key is None:
        return sheet
    ids = texts(sheet.table.frame[key])
    if like is not None and like.ids is not None and ids.equals(like.ids):
        return replace(sheet, ids=ids)
    if (absent := ids.isna().to_numpy()).any():
        raise sheet.fault(int(absent.argmax()), f"the id in {key!r} is empty")
    if not ids.is_unique:
        row = int(ids.duplicated().to_numpy().argmax())
        first = sheet.place(int((ids == ids.iloc[row]).to_numpy().argmax()))
        raise sheet.fault(row, f"the id {ids.iloc[row]!r} is a duplicate of that on {first}")
    return replace(sheet, ids=ids)


def _first_empty_row(table: RawTable, data: bytes) -> int | None:
    """A row of NaN is saved as bare separators, or in one column as a blank line."""
    text = to_utf8(data, table.guesses["encoding"], [])[0]
    first, last = (table.guesses["header"] or 0) + 1, table.lines[-1]
    if text.count(b"\n") - text.endswith(b"\n") + 2 - first == len(table.lines):
        return None
    for number, line in enumerate(io.BytesIO(text), 1):
        if number >= first and not line.strip(b'",;|\t \r\n'):
            lone = table.frame.shape[1] == 1 and number < last
            if lone or line.strip(b" \r\n"):
                return number
    return None


def _restore_index(table: RawTable, source: bytes | Path) -> None:
    """A table's reader leaves out pandas' unnamed index, but here it shows the rows' order."""
    arrow = import_extra("pyarrow", "parquet")
    stream = arrow.BufferReader(source) if isinstance(source, bytes) else source
    with import_extra("pyarrow.parquet", "parquet").ParquetFile(stream) as file:
        if _PARQUET_INDEX in file.schema_arrow.names and "index" not in table.frame:
            table.frame["index"] = file.read([_PARQUET_INDEX]).column(0).to_pandas()


def _open_bytes(data: bytes, request: Request) -> Opened:
    if data.startswith(_NPY):
        return _open_array(data)
    # One set of options serves all the files, and only some may be workbooks.
    return open_table(
        io.BytesIO(data), request if data[:2] == _ZIP else replace(request, sheet=None)
    )


def _open_array(source: bytes | Path) -> Opened:
    """A path is a large array of scores."""
    try:
        if isinstance(source, Path):
            array = np.asarray(np.lib.format.open_memmap(source, "r"))
        else:
            array = np.lib.format.read_array(io.BytesIO(source), allow_pickle=False)
    except Exception as error:  # NumPy lets the errors of Python's parser through
        if "allow_pickle" in str(error) or "Python objects" in str(error):
            raise InputError(
                "the array holds Python objects, which are never unpickled; save it with "
                "astype(float), or astype(str) for labels"
            ) from None
        raise InputError("the .npy file is damaged or cut short") from None
    fields = array.dtype.names
    if not array.size or not array.itemsize or not 1 <= array.ndim <= (1 if fields else 3):
        raise InputError(
            f"the array has shape {array.shape}, not (rows,), (rows, classes) or "
            "(rows, models, classes)"
        )
    require_width(array.size // len(array))
    arrays = [array[name] for name in fields] if fields else list(array.reshape(len(array), -1).T)
    if any(each.ndim != 1 or each.dtype.kind not in "biufUS" for each in arrays):
        raise InputError(f"the array holds {array.dtype}, not real numbers or text")
    columns = [_as_column(each, narrow=isinstance(source, Path)) for each in arrays]
    rows = RawRows(columns, np.arange(1, len(array) + 1))
    names = unique_names(fields or [""] * len(columns))
    return Opened(names, lambda _: rows, {"format": "npy", "shape": array.shape}, bool(fields))


def _as_column(values: np.ndarray, *, narrow: bool) -> Any:
    if narrow and (fractions := narrowed(values)) is not values:
        return fractions
    if is_numeric(values.dtype):
        return values.astype(f"{values.dtype.kind}8")  # pandas needs the machine's byte order
    if values.dtype.kind == "b":
        return values.copy()
    try:
        words = [as_text(value).encode().decode().strip() for value in values.tolist()]
        return text_array([word or None for word in words])
    except (ValueError, SystemError):
        raise InputError("the array holds text that is not Unicode") from None
