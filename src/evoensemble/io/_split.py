"""Splitting lines of text into cells, and guessing the separator."""

import importlib.util
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from evoensemble._errors import InputError
from evoensemble.data._numbers import is_number

SPACES, WIDE_SPACES = " ", "  "  # any run of blanks; a run of two or more
_QUOTED = re.compile(r'"[^"]*"')
_TOKEN = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')
_QUOTED_ROW = re.compile(r'"((?:[^"]++|"")*+)"(\s*)')
LONGEST_ROW = 2**26  # beyond it, a quote is taken never to close


def _own_csv() -> Any:
    """A second instance of the parser, since its limit on a cell is shared by all its users."""
    spec = importlib.util.find_spec("_csv")
    assert spec is not None
    assert spec.loader is not None
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    module.field_size_limit(LONGEST_ROW)
    return module


_CSV = _own_csv()


@dataclass(frozen=True)
class Record:
    line: int
    end: int  # its last line: quoted cells may hold line breaks
    cells: list[str]

    @property
    def blank(self) -> bool:
        return not any(map(str.strip, self.cells))

    @property
    def reach(self) -> int:
        """The number of cells, less empty ones at the end."""
        size = len(self.cells)
        while size and not self.cells[size - 1].strip():
            size -= 1
        return size


def split_records(lines: Iterable[str], sep: str, first: int = 1) -> Iterator[Record]:
    if sep in (SPACES, WIDE_SPACES):
        for number, line in enumerate(lines, first):
            yield Record(number, number, _split_blanks(line, sep))
        return
    reader, start = _CSV.reader(lines, delimiter=sep, skipinitialspace=True), first
    try:
        for cells in reader:
            yield Record(start, first + reader.line_num - 1, cells)
            start = first + reader.line_num
    except _CSV.Error:
        raise InputError(f"line {start} has a quote that is never closed, or has no end") from None


def has_open_quote(lines: list[str], sep: str) -> bool:
    """Whether a quote in these lines of one record runs on past its cell."""
    tight = (re.sub(rf'" +(?={re.escape(sep)}|\r?$)', '"', line) for line in lines)
    try:
        list(_CSV.reader(tight, delimiter=sep, skipinitialspace=True, strict=True))
    except _CSV.Error as error:
        return len(lines) > 1 or "end of data" in str(error)
    return False


def _split_blanks(line: str, sep: str) -> list[str]:
    if sep == WIDE_SPACES:
        return re.split(r"[ \t]{2,}|\t", line.strip())
    if '"' not in line:
        return line.split()
    return [bare or inside.replace('""', '"') for inside, bare in _TOKEN.findall(line)]


def usual_width(records: list[Record]) -> int:
    widths = Counter(len(record.cells) for record in records)
    return max(widths, key=lambda width: (widths[width], width > 1), default=0)


def guess_separator(lines: list[str]) -> str:
    """The separator that gives most rows the same number of cells."""
    lines = [line for line in lines[:100] if not line.startswith("#")] or lines[:100]
    shares, samples = {}, {}
    for sep in ("\t", ";", "|", ",", SPACES, WIDE_SPACES):  # the earlier wins a tie
        try:
            samples[sep] = rows = [row for row in split_records(lines, sep) if not row.blank]
        except InputError:
            continue
        if (width := usual_width(rows)) > 1:
            shares[sep] = sum(len(row.cells) == width for row in rows) / len(rows)
    blanks = {sep: shares.pop(sep) for sep in (SPACES, WIDE_SPACES) if sep in shares}
    best = max(shares, key=shares.__getitem__, default=None)
    spaced = max(blanks, key=blanks.__getitem__, default=None)
    if spaced is not None:
        cells = [cell for row in samples[spaced] for cell in row.cells]
        bare = _QUOTED.sub("", "".join(lines))
        better = best is None or (
            blanks[spaced] > shares[best] and (best == "\t" or best not in bare)
        )
        in_numbers = best == "," and all(is_number(cell) for cell in cells if "," in cell)
        # Two words a line under a one-word header are one column of names.
        sure = blanks[spaced] == 1 or usual_width(samples[spaced]) > 2 or any(map(is_number, cells))
        if sure and blanks[spaced] > 0.5 and (better or in_numbers):
            return spaced
    if best == "," and len(samples[","]) > 1 and len(samples[","][0].cells) == 1:
        body = (lines[row.line - 1].strip() for row in samples[","][1:])
        if all(map(is_number, body)):
            return ";"  # one column of decimal commas
    return best or ","


def has_quoted_rows(lines: list[str], sep: str | None) -> bool:
    """Whether whole rows stand in quotes, as when a spreadsheet took each for one cell.

    It quotes all of them, or those that hold a quote. A column of text or of decimal commas differs
    in that its header, or some row, would split in another way.
    """
    lines = [line for line in lines[:100] if line.strip()]
    insides = [match[1] for match in map(_QUOTED_ROW.fullmatch, lines) if match]
    if len(insides) * 2 < len(lines) and not any('""' in inside for inside in insides):
        return False
    if all(map(is_number, insides)):
        return False
    lines = list(map(_unquoted, lines))
    if (sep := sep or guess_separator(lines)) in (SPACES, WIDE_SPACES):
        return False
    widths = [len(record.cells) for record in split_records(lines, sep)]
    return widths[0] > 1 and widths.count(widths[0]) > 0.9 * len(widths)


def _unquoted(line: str) -> str:
    match = _QUOTED_ROW.fullmatch(line)
    return match[1].replace('""', '"') + match[2] if match else line


def text_lines(data: bytes, quoted_rows: bool = False) -> Iterator[str]:
    lines = (line.decode() for line in io.BytesIO(data))
    return map(_unquoted, lines) if quoted_rows else lines
