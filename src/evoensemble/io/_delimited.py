"""CSV, TSV and space-aligned text: the layout, worked out from the first rows."""

import re
from itertools import chain, islice
from typing import Any

from evoensemble._errors import InputError
from evoensemble.data._limits import require_width
from evoensemble.data._numbers import is_number
from evoensemble.data._words import clean, counted, fold, quoted
from evoensemble.io._body import Body
from evoensemble.io._cells import choose_decimal
from evoensemble.io._count import count_byte
from evoensemble.io._header import find_header, spanned_names
from evoensemble.io._split import (
    SPACES,
    WIDE_SPACES,
    Record,
    guess_separator,
    has_quoted_rows,
    split_records,
    text_lines,
    usual_width,
)
from evoensemble.io._table import Opened, Request

_SEP_LINE = re.compile(rb'"?sep=([^\n])"?[;,\t\r ]*\n', re.I)
_MOST_LINES, _FEWEST_LINES, _SAMPLE_SIZE = 1000, 60, 2**17


def open_delimited(data: bytes, request: Request, guesses: dict[str, Any]) -> Opened:
    if data.endswith(b"\n\n"):
        data = data.rstrip(b"\n")
    body = find_layout(data, request)
    return Opened(body.names, body.load, guesses | layout_guesses(body), body.header is not None)


def layout_guesses(body: Body) -> dict[str, Any]:
    return {"sep": body.sep, "decimal": body.decimal, "header": body.header and body.header.line}


def holds_sample(data: bytes, request: Request) -> bool:
    """Whether a file's start has more lines than its layout is worked out from."""
    lines = _first_lines(data, max((request.header or 0) - 1, 0))
    return len(lines) + 2 < count_byte(data, b"\n")


def find_layout(data: bytes, request: Request) -> Body:
    sep = request.sep
    if hint := _SEP_LINE.match(data):
        sep, data = sep or hint[1].decode("latin-1"), data[hint.end() - 1 :]
    above = max((request.header or 0) - 1, 0)
    lines = _first_lines(data, above)
    # A model may know the whole of such a row as the name or a value of its one column.
    first = fold(lines[0].strip().strip('"')) if lines else ""
    known = first in request.known_values or first in map(fold, request.known_names[:2])
    if quoted_rows := not known and has_quoted_rows(lines[above:], sep):
        request.notes.append("whole rows are in quotes, which are taken off")
        lines = list(islice(text_lines(data, quoted_rows), len(lines)))
    if sep is None:
        sep = guess_separator(lines[above:] or lines)
    elif sep == SPACES and guess_separator(lines[above:]) == WIDE_SPACES:
        sep = WIDE_SPACES
    # Read on past the sampled lines, in case they end inside a quoted cell.
    records = islice(split_records(text_lines(data, quoted_rows), sep), len(lines))
    sample = [record for record in records if not record.blank]
    if not sample:
        raise InputError("the file is empty")
    require_width(max(len(record.cells) for record in sample))
    if sample[0].cells[0] == "#" and len(sample[0].cells) == usual_width(sample[1:]) + 1 > 1:
        del sample[0].cells[0]  # NumPy writes the header as a comment
    header, start = find_header(sample, request)
    if not (rows := sample[start:]):
        if header is not None and header.end > header.line:
            raise InputError(f"line {header.line} has a quote that is never closed")
        raise InputError("the file has a header but no rows")
    below = [record for record in sample[:start] if header and record.line > header.line]
    named = spanned_names(header, below[0], request) if header and below else header
    names = _names(named, rows, data, request)
    _note_layout(header, [record for record in sample[:start] if record is not header], request)
    decimal = choose_decimal(chain.from_iterable(row.cells for row in rows), sep, request)
    first_line = sample[start - 1].end + 1 if start else rows[0].line
    return Body(data, sep, decimal, first_line, names, header, rows, request, quoted_rows)


def _first_lines(data: bytes, above: int) -> list[str]:
    lines, size, filled = [], 0, -above
    for line in text_lines(data):
        lines.append(line)
        size, filled = size + len(line), filled + bool(line.strip(" \t\r\n,;"))
        if filled >= (_FEWEST_LINES if size > _SAMPLE_SIZE else _MOST_LINES):
            break
    return lines


def _names(header: Record | None, rows: list[Record], data: bytes, request: Request) -> list[str]:
    """A name for each column, less the empty ones that trailing separators leave."""
    width = usual_width(rows)
    reach = max(record.reach for record in rows if len(record.cells) == width)
    if header is None:
        return [""] * max(reach, min(width, len(request.known_names)))
    names = [" ".join(clean(cell).splitlines()) for cell in header.cells]
    if len(names) == width - 1 and reach == width and len(rows) > 1:
        # R leaves the column of row names out of the header.
        firsts = [record.cells[0] for record in rows]
        counting = firsts in ([str(i) for i in range(k, len(rows) + k)] for k in (0, 1))
        if counting or (len(set(firsts)) == len(firsts) and data.startswith(b'"')):
            request.notes.append("the header names no first column, so that is 'column 1'")
            return ["", *names]
    return names[: max(header.reach, min(reach, len(names)))]


def _note_layout(header: Record | None, skipped: list[Record], request: Request) -> None:
    if request.header is not None:
        return
    if header is None and not request.known_names:
        request.notes.append("no header was found; set --header 1 if the first line is one")
    elif header is not None and all(map(is_number, header.cells)):
        request.notes.append(
            f"the numbers on line {header.line} are read as names; if not, set --header none"
        )
    if skipped:
        numbers = ", ".join(str(record.line) for record in skipped[:8])
        first = " ".join(filter(None, skipped[0].cells))
        request.notes.append(
            f"skipped {counted(len(skipped), 'line')} of titles, questions, types or units (line "
            f"{numbers}: {quoted(first)}); set --header to the line of the column names if that "
            "is wrong"
        )
