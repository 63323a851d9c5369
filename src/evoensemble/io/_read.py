"""A user's file as a frame of features and a series of labels."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, Any

import pandas as pd

from evoensemble._errors import InputError, listing, notify
from evoensemble.data._schema import Schema
from evoensemble.data._words import as_text, counted, find_column, fold, match_names, unique_names
from evoensemble.io._check_cells import CellCheck
from evoensemble.io._formats import open_file
from evoensemble.io._labels import typed_labels
from evoensemble.io._table import Opened, RawRows, RawTable, Request, Wanted
from evoensemble.io._target_column import pop_target

Source = str | os.PathLike[str] | IO[Any]

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "\\s+": " ", "comma": ",", "semicolon": ";"}
_NUMBERED = re.compile(r"column (\d+)")


def read_table(
    source: Source,
    target: str | None = None,
    *,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    header: int | bool | str | None = None,
    sheet: str | int | None = None,
) -> tuple[pd.DataFrame, pd.Series]:
    """Read a CSV, TSV, space-aligned, ARFF, KEEL, Parquet or xlsx table.

    Options left as None are worked out from the file, with an `EvoensembleWarning` where it could
    be read in two ways. No column is dropped. Rows without a label are, with a count.

    Parameters
    ----------
    source : path or open file
        It may be compressed. "-" is standard input.
    target : str, optional
        The column of labels. By default the output that a KEEL file declares, or the last column.
    encoding : str, optional
        Such as "cp1250". ASCII, Unicode and Windows-1252 need not be named.
    sep : str, optional
        One character, "tab" or "space".
    decimal : {".", ","}, optional
        The decimal mark.
    header : int or False, optional
        The line that holds the column names, counted from 1, or False if there is none.
    sheet : str or int, optional
        A workbook's sheet, by name or counted from 1.

    Returns
    -------
    X : DataFrame of shape (rows, columns)
        An ARFF file's row weights are in ``X.attrs["weights"]``, and the units that were
        taken off numbers in ``X.attrs["units"]``.
    y : Series of shape (rows,)
        The labels, named for their column. A continuous target comes as numbers, and the
        unit that was taken off them in ``y.attrs["unit"]``.

    Raises
    ------
    InputError
        If the file cannot be read as one table. The message names the line and the column.

    Examples
    --------
    >>> import io
    >>> from evoensemble import read_table
    >>> X, y = read_table(io.StringIO("age;spend;churn\\n34;12,5;no\\n51;7,25;yes\\n"))
    >>> X["spend"].tolist(), y.tolist()
    ([12.5, 7.25], ['no', 'yes'])
    """
    table = read_labelled(
        source,
        target,
        lenient=True,
        encoding=encoding,
        sep=sep,
        decimal=decimal,
        header=header,
        sheet=sheet,
    )
    return table.frame, table.labels


def read_frame(source: Source, *, keep_text: Iterable[str] = (), **options: Any) -> RawTable:
    """Every row and column. Those in `keep_text` stay as they are written."""
    with reading(source, options) as (name, request):
        opened = open_table(source, request)
        verbatim = {find_column(column, opened.names) for column in keep_text}
        return load_table(opened, name, set(), verbatim)


def read_labelled(
    source: Source,
    target: str | None = None,
    *,
    keep_text: Iterable[str] = (),
    numeric: bool | None = None,
    lenient: bool = False,
    **options: Any,
) -> RawTable:
    """The rows that have a label, with the target split off as `pop_target` does it."""
    with reading(source, options) as (name, request):
        opened = open_table(source, request)
        names = opened.names
        if len(names) == 1 and target is not None and match_names([str(target)], names) != [0]:
            raise InputError(f"only one column was found, and it is not {target!r}; check --sep")
        target = (opened.target or names[-1]) if target is None else find_column(target, names)
        verbatim = {find_column(column, names) for column in keep_text}
        table = load_table(opened, name, set(), verbatim, target)
        return labelled(table, target, request.notes, numeric=numeric, lenient=lenient)


def labelled(
    table: RawTable, target: str, notes: list[str], *, numeric: bool | None, lenient: bool
) -> RawTable:
    labels = pop_target(table, target, notes, numeric=numeric, lenient=lenient)
    frame, lines = table.frame, table.lines
    attrs, frame.attrs = frame.attrs, {}
    keep = labels.notna().to_numpy()
    if not keep.any():
        raise InputError(f"the target column {target!r} has no labels; set --target")
    if n_unlabelled := int((~keep).sum()):
        notes.append(
            f"dropped {counted(n_unlabelled, 'row')} with no label in {target!r}, the first "
            f"on line {lines[keep.argmin()]}"
        )
        lines = lines[keep]
        frame, labels = (part[keep].reset_index(drop=True) for part in (frame, labels))
        if "weights" in attrs:
            attrs["weights"] = attrs["weights"][keep]
    frame.attrs = attrs
    labels = typed_labels(labels)
    return RawTable(frame, lines, table.name, table.guesses, target, labels, n_unlabelled)


def read_for(
    schema: Schema,
    source: Source,
    *,
    target: str | None = None,
    classes: Iterable[Any] = (),
    unit: str | None = None,
    lenient: bool = False,
    keep_text: Iterable[str] = (),
    **options: Any,
) -> RawTable:
    """Every row, with the columns named and parsed as at fit time.

    `labels` is None if the file lacks `target`, and NaN in rows without a label. Give it to
    `match_labels` for class codes. Columns that were dropped at fit time, such as ids, may be
    absent, and stay as they are written. With a `unit`, even an empty one, the target is a number.
    """
    known_classes = [as_text(label) for label in classes]
    with reading(source, options) as (name, request):
        request = expecting(request, schema, target, known_classes)
        opened = open_table(source, request)
        opened, wanted = as_at_fit_time(opened, schema, target, keep_text, request.notes)
        target = target if target in opened.names else None
        table = table_of(opened, name, all_rows(opened, wanted))
        labels = None
        if target is not None:
            labels = pop_target(
                table,
                target,
                request.notes,
                numeric=unit is not None,
                classes=known_classes or None,
                unit=unit or None,
                lenient=lenient,
            )
        cells = CellCheck(schema)
        cells.check(table)
        cells.report()
        n_unlabelled = 0 if labels is None else int(labels.isna().sum())
        return replace(table, target=target, labels=labels, n_unlabelled=n_unlabelled)


def expecting(request: Request, schema: Schema, target: str | None, classes: list[str]) -> Request:
    categories = (level for rule in schema.rules.values() for level in rule.categories)
    return replace(
        request,
        known_names=(*schema.columns, *([target] if target else [])),
        known_values=frozenset(map(fold, (*categories, *classes))),
        known_decimal=schema.decimal,
        format_1=not schema.notated,
    )


def as_at_fit_time(
    opened: Opened, schema: Schema, target: str | None, keep_text: Iterable[str], notes: list[str]
) -> tuple[Opened, Wanted]:
    """The file with the model's names for its columns, and how to read those."""
    keep_text = list(keep_text)
    names = _fit_time_names(schema, opened, target, keep_text, notes)
    verbatim = {find_column(column, names) for column in keep_text}
    verbatim |= {column for column, rule in schema.rules.items() if rule.kind == "dropped"}
    text = {
        column
        for column, rule in schema.rules.items()
        if rule.categories or rule.parts or rule.decimal
    }
    wanted = _wanted(names, text, verbatim, target if target in names else None)
    return replace(opened, names=names), wanted


def source_name(source: Source) -> str:
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the table"
    return "standard input" if name == "-" else name


@contextmanager
def reading(source: Source, options: dict[str, Any]) -> Iterator[tuple[str, Request]]:
    """Put the file's name on every error and notice."""
    name, request = source_name(source), _request(**options)
    try:
        yield name, request
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except MemoryError:
        raise InputError(f"{name}: the table does not fit in memory") from None
    for note in dict.fromkeys(request.notes):
        notify(f"{name}: {note}")


def _request(
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    header: int | bool | str | None = None,
    sheet: str | int | None = None,
) -> Request:
    if sep is not None and (len(sep := _SEPARATORS.get(sep.lower(), sep)) != 1 or sep in '"\r\n\0'):
        raise InputError(f"--sep takes one character, tab or space, not {sep!r}")
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal takes '.' or ',', not {decimal!r}")
    line = None
    if header is not None:
        word = str(header).lower()
        word = {"none": "-", "no": "-", "false": "-", "yes": "1", "true": "1"}.get(word, word)
        # 0 is the first line to pandas and "no header" to others, so it is refused.
        if not re.fullmatch(r"-|[1-9][0-9]{0,8}", word):
            raise InputError(f"--header takes a line number from 1, or none, not {header!r}")
        line = 0 if word == "-" else int(word)
    return Request(encoding, sep, decimal, line, sheet)


def open_table(source: Source, request: Request) -> Opened:
    return with_unique_names(open_file(source, request), request)


def with_unique_names(opened: Opened, request: Request) -> Opened:
    names = unique_names(opened.names)
    if renamed := [new for old, new in zip(opened.names, names, strict=True) if old and old != new]:
        request.notes.append(f"repeated column names are numbered: {listing(renamed)}")
    return replace(opened, names=names)


def load_table(
    opened: Opened, name: str, text: set[str], verbatim: set[str], target: str | None = None
) -> RawTable:
    return table_of(opened, name, all_rows(opened, _wanted(opened.names, text, verbatim, target)))


def _wanted(names: list[str], text: set[str], verbatim: set[str], target: str | None) -> Wanted:
    def positions(chosen: set[str]) -> set[int]:
        return {position for position, column in enumerate(names) if column in chosen}

    label = None if target is None else names.index(target)
    kept = verbatim if target is None else verbatim | {target}
    return Wanted(positions(text), positions(kept), label)


def all_rows(opened: Opened, wanted: Wanted) -> RawRows:
    assert opened.load is not None
    return opened.load(wanted)


def table_of(opened: Opened, name: str, rows: RawRows) -> RawTable:
    frame = pd.DataFrame(dict(zip(opened.names, rows.columns, strict=True)), copy=False)
    if rows.weights is not None:
        frame.attrs["weights"] = rows.weights
    if units := {opened.names[position]: unit for position, unit in rows.units.items()}:
        frame.attrs["units"] = units
    if opened.guesses.get("decimal") == ",":
        frame.attrs["decimal"] = ","
    return RawTable(frame, rows.lines, name, opened.guesses, opened.target)


def _fit_time_names(
    schema: Schema, opened: Opened, target: str | None, keep_text: list[str], notes: list[str]
) -> list[str]:
    """The file's column names, with those that the model knows spelled as it knows them."""
    wanted = [*schema.columns, *([target] if target and target not in schema.columns else [])]
    names = list(opened.names)
    if opened.has_header:
        if schema.numbered:
            names = [f"x{name}" if name.isdecimal() else name for name in names]
        for known, position in zip(wanted, match_names(wanted, names), strict=True):
            if position is not None:
                names[position] = known
        present = set(names)
        if not (absent := [column for column in schema.needed_columns if column not in present]):
            return names
        if schema.named:
            hint = "; only one column was found, so check --sep" if len(names) == 1 else ""
            raise InputError(f"columns that the model needs are missing: {listing(absent)}{hint}")
        # A model fitted on an array takes the remaining columns in order.
        aside = {target, *(find_column(column, names) for column in keep_text)}
        if len(free := [name for name in names if name not in aside]) == len(schema.columns):
            renamed = dict(zip(free, schema.columns, strict=True))
            return [renamed.get(name, name) for name in names]
    elif all(map(_NUMBERED.fullmatch, wanted)):
        last = max(int(name.split()[1]) for name in wanted)
        if len(names) == last or (len(names) == last + 1 and target is None):
            return names
        if len(names) == last - 1 and target:
            return [name for name in unique_names([""] * last) if name != target]
    if not opened.has_header and len(names) in (len(schema.columns), len(wanted)):
        notes.append(f"its columns are taken to be {listing(wanted[: len(names)], 4)}, in order")
        return wanted[: len(names)]
    raise InputError(
        f"it has {counted(len(names), 'column')} and no header that names the model's "
        f"{len(schema.columns)}: {listing(schema.columns)}"
    )
