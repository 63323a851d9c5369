"""Finding a text table's header among its first rows."""

import re
from collections import Counter
from dataclasses import replace
from itertools import islice, pairwise

from evoensemble._errors import InputError
from evoensemble.data._dates import looks_like_date
from evoensemble.data._numbers import is_number, parse_number
from evoensemble.data._words import MISSING_NUMBERS, clean, fold, name_key
from evoensemble.io._split import Record, usual_width
from evoensemble.io._table import Request

_TOP = 50  # the header is among this many rows
_TYPE = re.compile(
    r"(u?int(eger)?|float|double|real|num(eric|ber|erical)?|decimal|str(ing)?|text|(var)?char"
    r"(acter)?|object|bool(ean)?|logical|categor(y|ical)|nominal|ordinal|factor|discrete|binary"
    r"|continuous|date(time)?|time(stamp)?|long|enum|dbl|chr|fct)\d*(\(.*\)|\[.*\])?"
)
_TARGET_NAMES = frozenset({"class", "label", "target", "y", "outcome", "category"})
_IMPORT_ID = re.compile(r"""\{\s*["']ImportId["']""")  # Qualtrics' third row
_ANSWER_KINDS = ("Response", "Open-Ended Response")  # SurveyMonkey's second


def find_header(records: list[Record], request: Request) -> tuple[Record | None, int]:
    """The header, if any, and the position of the first row of data. No record is blank."""
    if request.header == 0:
        return None, 0
    if request.header is not None:
        for position, record in enumerate(records):
            if record.line == request.header:
                return record, _past_import_ids(records, position)
        raise InputError(f"--header names line {request.header}, which is empty or past the end")
    profile = _Profile(records)
    found = _known_header(records, request)
    if found is None and not _is_known_row(records[0], request):
        found = profile.header()
    if found is None:
        return None, profile.first_row()
    if found and _names_answer_kinds(records[found], records[found - 1]):
        found -= 1
    start = _past_import_ids(records, found)
    if start == found + 1 < len(records) - 1:
        start += profile.is_subheading(records[found], records[start], request.known_values)
    while start < min(len(records) - 1, found + 4) and profile.is_annotation(records[start]):
        start += 1
    return records[found], start


def spanned_names(header: Record, below: Record, request: Request) -> Record:
    """A name that spans several columns stands over the first; the row below tells them apart."""
    cells, name = list(header.cells), ""
    for position, (cell, part) in enumerate(zip(header.cells, below.cells, strict=False)):
        if cell.strip():
            name = cell.strip()
        elif name and part.strip() and f"column {position + 1}" not in request.known_names:
            cells[position] = f"{name}: {part.strip()}"
    return replace(header, cells=cells)


def _has_import_ids(record: Record) -> bool:
    return sum(bool(_IMPORT_ID.match(cell)) for cell in record.cells) * 2 > record.reach


def _past_import_ids(records: list[Record], header: int) -> int:
    below = range(header + 1, min(header + 3, len(records)))
    return next((row for row in below if _has_import_ids(records[row])), header) + 1


def _names_answer_kinds(record: Record, above: Record) -> bool:
    """Beyond doubt: one column of an ordinary header may well be called Response."""
    asked = any(cell.endswith("?") for cell in above.cells)
    several = record.cells.count(_ANSWER_KINDS[0]) > (0 if asked else 1)
    return above.reach > 1 and (several or _ANSWER_KINDS[1] in record.cells)


def _known_header(records: list[Record], request: Request) -> int | None:
    known = {name_key(name) for name in request.known_names}
    for position, record in enumerate(records[:_TOP] if known else ()):
        if position + 1 < len(records):
            record = spanned_names(record, records[position + 1], request)
        shared = known.intersection(map(name_key, record.cells))
        numeric = all(map(is_number, shared))
        if len(shared) >= len(known) - 1 > 1 or (
            not numeric and len(shared) * 2 > min(len(known), max(record.reach, 2))
        ):
            return position
        if shared and not numeric and len(records[-1].cells) == 1:
            return position
    return None


def _is_known_row(record: Record, request: Request) -> bool:
    if not request.known_names or len(record.cells) < len(request.known_names) - 1:
        return False
    if [cell.strip() for cell in record.cells[:3]] == ["0", "1", "2"]:
        return False
    usual = [_kind(cell) != "word" or fold(cell) in request.known_values for cell in record.cells]
    return sum(usual) * 2 > len(usual) and record.reach * 2 > len(usual)


def _kind(cell: str) -> str:
    if cell.strip().lower() in MISSING_NUMBERS:
        return "missing"
    valued = any(parse_number(cell, mark)[1] is not None for mark in ".,")
    return "value" if valued or looks_like_date(cell) else "word"


class _Profile:
    """Which columns hold numbers or dates, judged by the rows well below any header."""

    def __init__(self, records: list[Record]) -> None:
        self.records = records
        self.width = usual_width(records)
        self.full = [record for record in records if len(record.cells) == self.width]
        self.reach = max(record.reach for record in self.full)
        body = self.full[min(_TOP, len(self.full) // 2) :][: max(5, 20_000 // self.width)][:40]
        self.typed = set()
        for position in range(self.width):
            kinds = Counter(_kind(record.cells[position]) for record in body)
            if kinds["value"] > 2 * kinds["word"]:
                self.typed.add(position)

    def header(self) -> int | None:
        candidates: list[int] = []
        for position, record in enumerate(self.records[:_TOP]):
            if self._is_title(record) or self._is_rule(record) or _has_import_ids(record):
                continue
            if not self._names_columns(record) and (
                candidates or not self._has_numeric_names(record)
            ):
                break
            candidates.append(position)
            # Where every column is text, any row could pass for names, so take the first full one.
            if not self.typed and record.reach == self.reach and not self._is_types(record):
                break
        return max(candidates, key=self._merit, default=None)

    def _merit(self, position: int) -> tuple[bool, bool, bool, int]:
        """Rows of types or of group names repeat themselves; a row of units comes later."""
        record = self.records[position]
        fits = self.reach <= len(record.cells) and record.reach <= self.width
        set_apart = any(row.line > record.end + 1 for row in self.records[position + 1 :][:1])
        aside = set_apart or record.cells[0].startswith("# ")
        return not self._is_types(record), fits, not aside, self._distinct(record)

    def first_row(self) -> int:
        """Where the rows start in a table without a header."""
        for position, record in enumerate(self.records[:_TOP]):
            lone_word = record.reach == 1 < self.reach and _kind(record.cells[0]) == "word"
            if not (lone_word or record.cells[0].startswith("#")):
                return position
            if len(record.cells) == self.width and 0 not in self.typed:
                return position
        return 0

    def is_annotation(self, record: Record) -> bool:
        """A row of types, units or dashes between the header and the data."""
        if self._is_rule(record) or (self._is_types(record) and not self._recurs(record)):
            return True
        words, values = self._typed_cells(record)
        texts = [cell for i, cell in enumerate(record.cells) if i not in self.typed]
        bare = all(_kind(cell) == "missing" for cell in texts)
        return (
            bool(words) and not values and (bare or (len(words) > 1 and not self._recurs(record)))
        )

    def is_subheading(self, header: Record, record: Record, known: frozenset[str]) -> bool:
        """A survey's questions, or the parts of each, though its answers may be words as well."""
        others = [row.cells for row in self.full if row.line > record.line]
        if len(record.cells) != self.width or not others:
            return False
        lacks_id = not record.cells[0].strip() and all(cells[0].strip() for cells in others)
        if (values := self._typed_cells(record)[1]) and not lacks_id:
            return False
        filled = [i for i, cell in enumerate(record.cells[:5_000]) if _kind(cell) != "missing"]
        new = [i for i in filled if all(cells[i] != record.cells[i] for cells in others)]
        new = [i for i in new if fold(record.cells[i]) not in known]
        if any(record.cells[i] in _ANSWER_KINDS for i in new):
            return True
        if values:
            return False
        spanned = {i for i, cell in enumerate(header.cells[: self.reach]) if i and not cell.strip()}
        if lacks_id and spanned and spanned <= set(filled):
            return True
        # Else it must read like a question, and be new even where other rows only repeat.
        closed = sum(
            i in self.typed or len({cells[i] for cells in others}) * 4 <= len(others) for i in new
        )
        asks = any(cell.endswith("?") or len(cell.split()) > 2 for cell in record.cells)
        return asks and new == filled and closed >= (2 if spanned else max(2, len(new) / 2))

    def _is_title(self, record: Record) -> bool:
        if record.cells[0].startswith("#") and len(record.cells) != self.width:
            return True
        filled = self._filled(record)
        if len(record.cells) < self.width - 1 or (len(record.cells) == 1 < self.width):
            return filled <= 2 or filled * 2 <= self.reach
        if len(record.cells) > self.width:
            return False
        if filled == 1 == record.reach < self.reach:
            return _kind(record.cells[0]) == "word"
        detail = filled == 2 == record.reach < self.reach  # such as "Exported, 2024-01-05"
        return detail and _kind(record.cells[0]) == "word" and not self._names_columns(record)

    def _names_columns(self, record: Record) -> bool:
        if not self.typed:
            repeats = self._recurs(record)
            return repeats * 2 <= self._filled(record) and (
                not repeats or self._distinct(record) == self._filled(record)
            )
        words, values = self._typed_cells(record)
        return len(words) > len(values) or (not values and self._is_all_words(record))

    def _is_all_words(self, record: Record) -> bool:
        """A header whose numeric columns are all unnamed, as an index column is."""
        blank = all(not record.cells[i].strip() for i in self.typed if i < len(record.cells))
        return blank and self.typed == {0} and self._filled(record) > 1 and not self._recurs(record)

    def _has_numeric_names(self, record: Record) -> bool:
        """Names such as 0, 1, 2, or years or wavelengths beside a word."""
        words, values = self._typed_cells(record)
        numbers = [parse_number(value, ".")[0] for value in values]
        whole = all(map(str.isdigit, values))
        counting = whole and numbers == list(range(len(numbers)))
        from_one = whole and numbers == list(range(1, len(numbers) + 1))
        if (counting and len(numbers) >= 3) or (from_one and len(numbers) >= 4):
            return True
        steps = {(later > earlier) - (later < earlier) for earlier, later in pairwise(numbers)}
        ordered = steps in ({1}, {-1})
        texts = [cell for i, cell in enumerate(record.cells) if i not in self.typed and cell]
        new_texts = bool(texts) and not self._recurs(record)
        if any(fold(text) in _TARGET_NAMES for text in words + (texts if new_texts else [])):
            return True
        if words:
            return ordered or len(words) >= len(values) or all(map(looks_like_date, values))
        last = {row.cells[self.reach - 1] for row in self.full}
        few_classes = self.reach - 1 not in self.typed and len(last) * 5 < len(self.full)
        return new_texts and few_classes and ordered and (counting or len(numbers) >= 3)

    def _typed_cells(self, record: Record) -> tuple[list[str], list[str]]:
        shift = self.width - 1 == len(record.cells) and self.reach == self.width
        cells = [cell for i, cell in enumerate(record.cells, shift) if i in self.typed]
        kinds = [_kind(cell) for cell in cells]
        return (
            [cell for cell, kind in zip(cells, kinds, strict=True) if kind == "word"],
            [cell.strip() for cell, kind in zip(cells, kinds, strict=True) if kind == "value"],
        )

    def _recurs(self, record: Record) -> int:
        """How many of the record's words turn up again in their own columns."""
        others = [row.cells for row in self.full if row.cells != record.cells or self.width == 1]
        words = ((i, cell) for i, cell in enumerate(record.cells[: self.width]) if cell.strip())
        return sum(
            any(cells[i] == cell for cells in others if cells is not record.cells)
            for i, cell in islice(words, 5_000)
            if i not in self.typed
        )

    def _is_types(self, record: Record) -> bool:
        cells = [fold(cell).strip("<>") for cell in record.cells if cell.strip()]
        if not self.typed and len(set(cells)) == len(cells):
            return False  # columns are often named "text" and "category"
        n_types = sum(bool(_TYPE.fullmatch(cell)) for cell in cells)
        return len(cells) > 1 and n_types > 0.7 * len(cells)

    def _is_rule(self, record: Record) -> bool:
        text = "".join(record.cells)
        return "---" in text and not text.strip("-=+: ")

    def _filled(self, record: Record) -> int:
        return sum(bool(cell.strip()) for cell in record.cells)

    def _distinct(self, record: Record) -> int:
        return len({clean(cell) for cell in record.cells} - {""})
