"""The rows of a text table, parsed by pandas and checked for what pandas lets through."""

import csv
import io
import re
import warnings
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from evoensemble._compat import is_text
from evoensemble._errors import InputError
from evoensemble.data._limits import require_memory
from evoensemble.data._numbers import is_code, is_number, may_be_numbers
from evoensemble.data._words import counted, quoted
from evoensemble.io._cells import MISSING, Keep, short_labels, type_text
from evoensemble.io._count import count_byte, count_unquoted, zero_led_columns
from evoensemble.io._places import SPELLINGS, is_among_places
from evoensemble.io._split import (
    SPACES,
    WIDE_SPACES,
    Record,
    has_open_quote,
    split_records,
    text_lines,
)
from evoensemble.io._table import RawRows, Request, Wanted

_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.I)
_PLAIN = {
    mark: re.compile(rf"[+-]?(\d++[{mark}]?\d*+|[{mark}]\d+)([eE][+-]?\d+)?", re.ASCII)
    for mark in ".,"
}


@dataclass
class Body:
    data: bytes
    sep: str
    decimal: str
    first_line: int
    names: list[str]
    header: Record | None
    sample: list[Record]
    request: Request
    quoted_rows: bool = False
    # A chunk is the sample's rows and then its own, with this many lines left out in between.
    gap: int = 0
    # Chunks share these: the lines that repeat the header, and why columns are read as text.
    header_repeats: set[int] = field(default_factory=set)
    _keeps: dict[str, dict[int, Keep]] = field(default_factory=dict)

    @property
    def width(self) -> int:
        return len(self.names)

    def load(self, wanted: Wanted) -> RawRows:
        rows = self.rows(wanted, self.end(self.request.notes))
        if self.header_repeats:
            repeats = counted(len(self.header_repeats), "repeat")
            self.request.notes.append(f"skipped {repeats} of the header")
        return rows

    def rows(self, wanted: Wanted, end: int) -> RawRows:
        start = sum(map(len, islice(io.BytesIO(self.data), self.first_line - 1)))
        n_lines = count_byte(self.data, b"\n", start, end) + 1
        require_memory(len(self.data) + 12 * min(n_lines * self.width, len(self.data)))
        if (key := repr(wanted)) not in self._keeps:
            reasons = ((i, self._keep(i, wanted)) for i in range(self.width))
            self._keeps[key] = {position: keep for position, keep in reasons if keep}
        keeps = dict(self._keeps[key])
        lines = np.arange(n_lines) + (self.first_line + self.gap)
        frame = self._parse_regular(start, end, n_lines, keeps)
        # Searching the bytes once is quicker than searching each column.
        plain = frame is not None and bool(set(keeps.values()) - {Keep.SHORT_LABELS})
        plain = plain and self.data.isascii() and b"'" not in self.data
        plain = plain and (self.sep == "\t" or b"\t" not in self.data)
        if frame is None:
            data, lines = self._rewritten(self.data[start:end])
            frame = self._parse(data, 0, len(data), len(lines), "\t", keeps)
        columns = [column for _, column in frame.items()]
        units = {}
        for position, keep in keeps.items():
            if keep is Keep.SHORT_LABELS:
                continue
            name = self.names[position] or f"column {position + 1}"
            columns[position], units[position] = type_text(
                columns[position], name, keep, self.decimal, self.request, plain=plain
            )
        return RawRows(columns, lines, units={at: unit for at, unit in units.items() if unit})

    def _keep(self, position: int, wanted: Wanted) -> Keep | None:
        """None where pandas may read the column as numbers."""
        cells = self._sampled(position)
        if position == wanted.label and all(len(cell) < 6 and is_number(cell) for cell in cells):
            return Keep.SHORT_LABELS
        if position in wanted.verbatim:
            return Keep.VERBATIM
        if position in wanted.text:
            return Keep.TEXT
        if any(is_code(cell.strip()) for cell in cells if "." not in cell):
            return Keep.CODES
        if all(map(_PLAIN[self.decimal].fullmatch, cells)):
            return None
        if may_be_numbers(sorted(cells)):
            return Keep.UNDECIDED
        places = not self.request.known_names and any(is_among_places(w, cells) for w in SPELLINGS)
        return Keep.PLACES if places else Keep.WORDS

    def _sampled(self, position: int) -> set[str]:
        return {row.cells[position] for row in self.sample if position < len(row.cells)} - MISSING

    def end(self, notes: list[str]) -> int:
        """Where the rows stop: before blank lines at the end, and before a row of totals."""
        end, seen_totals = len(self.data), False
        while start := self.data.rfind(b"\n", 0, end) + 1:
            line = "".join(text_lines(self.data[start:end], self.quoted_rows))
            cells = [cell for cell in next(split_records([line], self.sep)).cells if cell.strip()]
            if not seen_totals and self._is_totals(cells):
                notes.append(f"skipped the last row, {quoted(line)}, as totals")
                seen_totals = True
            elif (cells and cells != ["```"]) or line.count('"') % 2:
                break
            elif self.request.known_names and line.strip():
                notes.append("skipped rows of empty cells at the end")
            end = start - 1
        return end

    def _is_totals(self, cells: list[str]) -> bool:
        return (
            len(cells) > 1
            and len(self.sample) > 2
            and bool(_TOTAL.fullmatch(cells[0].strip()))
            and all(map(is_number, cells[1:]))
            and not any(cells[0] in record.cells for record in self.sample[:-1])
        )

    def _parse_regular(
        self, start: int, end: int, n_lines: int, keeps: dict[int, Keep]
    ) -> pd.DataFrame | None:
        """Parse at full speed, if each line is one row with the right number of cells."""
        if self.sep in (SPACES, WIDE_SPACES, self.decimal) or not self.sep.isascii():
            return None
        if self.quoted_rows:
            return None
        if self.width == 1 or any(len(record.cells) != self.width for record in self.sample):
            return None
        # pandas parses in parallel only when it opens the file itself.
        whole = self.first_line <= 2 and end >= len(self.data) - 1 and self.request.path
        found = dict(keeps)
        with ThreadPoolExecutor(1) as thread:  # counting fills the parser's idle moments
            separators = thread.submit(count_unquoted, self.data, self.sep, start, end)
            try:
                frame = self._parse(whole or self.data, start, end, n_lines, self.sep, found)
            except (ValueError, pd.errors.ParserWarning):
                return None
        if separators.result() != n_lines * (self.width - 1):
            return None
        if len(frame) != n_lines or _has_blank_row(frame):
            return None
        keeps.update(found)
        if self.header is not None and len(keeps) == self.width:
            title = next(islice(io.BytesIO(self.data), self.header.line - 1, None))
            return None if self.data.find(title, start) >= 0 else frame
        return frame

    def _parse(
        self,
        source: bytes | str,
        start: int,
        end: int,
        n_rows: int,
        sep: str,
        keeps: dict[int, Keep],
    ) -> pd.DataFrame:
        """Columns that turn out to hold text are added to `keeps`."""
        head = re.sub(rb'"[^"]*"?', b"", self.data[: 2**17])
        padded = any(before.encode() + b" " in head for before in (sep, "\n"))

        # pandas pays for each word in each column. A rarer one is still found, on a second read.
        usual = {"", "?", "NA", "NaN"}.union(
            *(MISSING.intersection(row.cells) for row in self.sample)
        )

        def missing(position: int) -> Collection[str]:
            if position not in keeps:
                return usual
            if keeps[position] is Keep.PLACES:
                return MISSING - SPELLINGS
            return [""] if keeps[position] in (Keep.VERBATIM, Keep.TEXT) else MISSING

        def read(forced: Collection[int]) -> pd.DataFrame:
            where: dict[str, Any] = {"skiprows": self.first_line - 1}
            stream: Any = source
            if isinstance(source, bytes):
                stream, where = io.BytesIO(source), {"nrows": n_rows}
                stream.seek(start)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", pd.errors.DtypeWarning)
                warnings.simplefilter("error", pd.errors.ParserWarning)
                return pd.read_csv(
                    stream,
                    sep=sep,
                    decimal=self.decimal,
                    names=range(self.width),
                    index_col=False,
                    dtype={i: "S8" if keeps[i] is Keep.SHORT_LABELS else "str" for i in forced},
                    keep_default_na=False,
                    na_values={i: missing(i) for i in range(self.width)},
                    skipinitialspace=padded,  # it slows pandas down
                    skip_blank_lines=False,
                    compression=None,
                    **where,
                )

        # Left to itself pandas reads words faster, but may take some for numbers or booleans.
        short = {i for i, keep in keeps.items() if keep is Keep.SHORT_LABELS}
        # A model says which of its columns are codes. Without one, any row may show it.
        at_fit = not self.request.known_names
        firsts = self.sample[0].cells[: self.width]
        whole = any(i not in keeps and self.decimal not in cell for i, cell in enumerate(firsts))
        data = source if isinstance(source, bytes) else self.data
        with ThreadPoolExecutor(1) as thread:
            search = partial(zero_led_columns, data, sep, start, end, self.width)
            zero_led = thread.submit(search) if at_fit and whole else None
            frame = read({i for i in keeps if i in short or not self._starts_with_word(i)})
        codes, again = zero_led.result() if zero_led else set(), False
        for position, dtype in enumerate(frame.dtypes):
            if position in short:
                frame[position] = labels = short_labels(frame[position])
                again |= labels is None
            elif position in keeps or position in codes or dtype.kind not in "if":
                again |= not is_text(frame[position])
                if position not in keeps:
                    unseen = at_fit and not self._sampled(position)
                    cells = frame[position].dropna()[:50] if unseen else []
                    places = not may_be_numbers(list(map(str, cells)))
                    keeps[position] = Keep.PLACES if places else Keep.UNDECIDED
                    again |= places
        if not again:
            return frame
        keeps.update(dict.fromkeys(short, Keep.VERBATIM))
        return read(keeps)

    def _starts_with_word(self, position: int) -> bool:
        cell = "".join(self.sample[0].cells[position : position + 1]).lower()
        return cell[:1].isalpha() and cell not in ("true", "false", "inf", "nan", "na")

    def _rewritten(self, body: bytes) -> tuple[bytes, np.ndarray]:
        """The rows as regular TSV, and their line numbers; or an error that names the line."""
        source, first = list(text_lines(body, self.quoted_rows)), self.first_line + self.gap
        out, lines = io.StringIO(), []
        writer = csv.writer(out, delimiter="\t", lineterminator="\n")
        for record in split_records(source, self.sep, first):
            cells, size = record.cells, len(record.cells)
            span = source[record.line - first : record.end - first + 1]
            if len(span) > 1 or record.end - first == len(source) - 1:
                self._check_quotes(record, span)
            # At prediction time a row of empty cells keeps its place.
            holds_place = self.request.known_names and size >= self.width and span[0].strip()
            if record.blank and not holds_place:
                continue
            if self.header is not None and size > 1 and cells == self.header.cells:
                in_sample = record.line - self.gap <= self.sample[-1].end
                self.header_repeats.add(record.line - self.gap * in_sample)
                continue
            if size < self.width or record.reach > self.width:
                where = "the header has" if self.header else "other rows have"
                raise InputError(
                    f"line {record.line} has {counted(size, 'field')}, but {where} {self.width}; "
                    "mend it, or check --sep and --header"
                )
            writer.writerow(cells[: self.width])
            lines.append(record.line)
        if not lines:
            raise InputError("the file has a header but no rows")
        return out.getvalue().encode(), np.array(lines)

    def _check_quotes(self, record: Record, span: list[str]) -> None:
        """A stray quote swallows the rows after it without changing the number of cells."""
        if self.sep in (SPACES, WIDE_SPACES):
            return
        swallowed = len(span) > 1 and self.width > 2 and all(map(self._could_be_a_row, span))
        if swallowed or has_open_quote(span, self.sep):
            raise InputError(f"line {record.line} has a quote that is never closed")

    def _could_be_a_row(self, line: str) -> bool:
        """Lines of prose may have a row's number of commas, but not its numbers between them."""
        if len(cells := line.split(self.sep)) != self.width:
            return False
        rows = [row.cells for row in self.sample[:50] if len(row.cells) == self.width]
        numeric = (i for i in range(self.width) if all(is_number(row[i]) for row in rows))
        own = (cells[position].strip(' "\r\n') for position in numeric)
        return all(cell in MISSING or is_number(cell) for cell in own)


def _has_blank_row(frame: pd.DataFrame) -> bool:
    blank = np.ones(len(frame), bool)
    for _, column in frame.items():
        blank &= column.isna().to_numpy()
        if not blank.any():
            return False
    return True
