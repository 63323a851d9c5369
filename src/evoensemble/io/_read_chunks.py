"""A file of any size as a series of frames for a fitted model."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from evoensemble.data._schema import Schema
from evoensemble.data._words import as_text, match_names
from evoensemble.io._check_cells import CellCheck
from evoensemble.io._chunks import open_in_chunks
from evoensemble.io._read import (
    all_rows,
    as_at_fit_time,
    expecting,
    reading,
    table_of,
    with_unique_names,
)
from evoensemble.io._table import RawTable


def read_chunks_for(
    schema: Schema,
    source: str,
    *,
    target: str | None = None,
    classes: Iterable[Any] = (),
    keep_text: Iterable[str] = (),
    keep_if_present: Sequence[str] = (),
    **options: Any,
) -> Iterator[pd.DataFrame]:
    """The rows that `read_for` gives, without their labels. Notices come after the last frame."""
    with reading(source, options) as (name, request):
        request = expecting(request, schema, target, [as_text(label) for label in classes])
        with open_in_chunks(source, request) as opened:
            opened = with_unique_names(opened, request)
            places = match_names(keep_if_present, opened.names)
            keep_text = [*keep_text, *(opened.names[at] for at in places if at is not None)]
            opened, wanted = as_at_fit_time(opened, schema, target, keep_text, request.notes)
            cells = CellCheck(schema, chunked=opened.chunks is not None)
            waiting: list[tuple[RawTable, int]] = []

            def release() -> Iterator[pd.DataFrame]:
                while waiting:
                    table, n_repeated = waiting.pop(0)
                    if target in opened.names:
                        del table.frame[target]
                    if len(table.frame) > n_repeated:
                        cells.check(table, n_repeated)
                        yield table.frame.iloc[n_repeated:]

            for rows in opened.chunks(wanted) if opened.chunks else [all_rows(opened, wanted)]:
                waiting.append((table_of(opened, name, rows), rows.n_repeated))
                if opened.chunks and cells.dates_are_settled(waiting[-1][0]):
                    yield from release()
            yield from release()
            cells.report()
