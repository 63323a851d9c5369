"""A file's column of text, typed from all of its cells."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd

from evoensemble._compat import is_ascii, text_array
from evoensemble.data._inputs import distinct, spread
from evoensemble.data._notations import is_scale
from evoensemble.data._numbers import (
    INTEGER,
    Numbers,
    decimal_evidence,
    is_code,
    may_be_numbers,
    parse_numbers,
)
from evoensemble.data._words import MISSING_WORDS, clean, quoted, spellings
from evoensemble.io._places import SPELLINGS, is_among_places
from evoensemble.io._table import Request

MISSING = spellings(MISSING_WORDS)
_FRACTION = "the mark in {} is read as a decimal mark; set --decimal if it separates thousands"


class Keep(Enum):
    """Why a column is first read as text."""

    SHORT_LABELS = auto()  # verbatim, but read as a few bytes, which is much faster than text
    VERBATIM = auto()  # labels and ids: even NA is text
    TEXT = auto()  # categories or dates at fit time
    WORDS = auto()  # the first rows are not numbers
    PLACES = auto()  # words among which NA may be one more
    CODES = auto()  # digits such as 007, which stay text unless there are fractions too
    UNDECIDED = auto()  # numbers, if every cell is one


def choose_decimal(cells: Iterable[str], sep: str, request: Request) -> str:
    """The mark for the whole file. A column that proves the other one still gets that."""
    if request.decimal:
        return request.decimal
    marked = [cell for cell in cells if "," in cell or "." in cell]
    if sep == "," and not any("," in cell for cell in marked):
        return "."
    proven, ambiguous = decimal_evidence(marked)
    dotted = decimal_evidence(cell for cell in marked if "," not in cell)[1]
    if sep == "," and dotted:  # beside a list such as "1,2", 1.234 is still a fraction
        if proven == ",":
            request.notes.append(_FRACTION.format(quoted(dotted)))
        return "."
    if not proven and request.known_decimal == "." and sep == ";" and "." in (ambiguous or ""):
        request.notes.append(_FRACTION.format(quoted(ambiguous)))
    if proven or request.known_decimal or not ambiguous:
        return proven or request.known_decimal or "."
    comma = "," in ambiguous and sep == ";"
    if comma or ("." in ambiguous and sep == ";"):
        request.notes.append(_FRACTION.format(quoted(ambiguous)))
    return "," if comma else "."


def type_text(
    column: pd.Series, name: str, keep: Keep, decimal: str, request: Request, *, plain: bool
) -> tuple[Any, str]:
    """Numbers and their unit, or clean text.

    `plain` promises ASCII with no apostrophe, tab or line break.
    """
    if keep is Keep.PLACES and not column.isin(SPELLINGS).any():
        keep = Keep.WORDS
    if keep in (Keep.WORDS, Keep.VERBATIM):
        text = column.str
        if plain and not _has_edge_spaces(column):
            return column, ""
        if (is_ascii(column) & ~text.startswith("'", na=False)).all() and text.strip().equals(
            column
        ):
            return column, ""
    codes, words = distinct(column, name)
    words = list(map(clean, words))
    if keep is Keep.UNDECIDED and not request.known_names and any(map(is_code, words)):
        keep = Keep.CODES
    fractions = keep is Keep.CODES and any(decimal in word for word in words)
    may_be = (keep is Keep.UNDECIDED or fractions) and may_be_numbers(words)
    if may_be and (numbers := _numbers(words, name, decimal, request)) is not None:
        values = spread(numbers.values, codes)
        whole = (np.abs(values) < 2**53).all() and (values == np.floor(values)).all()
        return values.astype(np.int64) if whole else values, numbers.unit
    absent = {""} if keep is Keep.VERBATIM else MISSING
    if keep is Keep.TEXT:  # a model fitted on a frame may know NA as a category
        absent = {word for word in absent if not word or word.lower() not in request.known_values}
    if keep is Keep.PLACES:
        others = set(words) - MISSING
        for word in sorted(SPELLINGS.intersection(words)):
            if is_among_places(word, others):
                absent = absent - {word}
                request.notes.append(
                    f"column {name!r}: {word!r} is kept as a category, like {quoted(min(others))}; "
                    "empty its cells if it means no value"
                )
    cells = [None if word in absent else word for word in words]
    return text_array(cells).take(codes, allow_fill=True), ""


def _has_edge_spaces(column: pd.Series) -> bool:
    """Looks at the bytes where pyarrow holds them, which is several times faster."""
    if getattr(column.dtype, "storage", None) != "pyarrow":
        return bool((column.str.startswith(" ") | column.str.endswith(" ")).any())
    for chunk in column.array.__arrow_array__().chunks:
        _, offsets, content = chunk.buffers()
        letters = np.frombuffer(content or b"", np.uint8)
        if (letters == ord(" ")).any():
            edges = np.frombuffer(offsets, np.int64)[chunk.offset :][: len(chunk) + 1]
            firsts, lasts = (letters.take(at, mode="clip") for at in (edges[:-1], edges[1:] - 1))
            if (((firsts == ord(" ")) | (lasts == ord(" "))) & (edges[1:] > edges[:-1])).any():
                return True
    return False


def short_labels(column: pd.Series) -> Any:
    """Labels from a column of eight bytes a cell; None if one may have been cut short."""
    codes, found = pd.factorize(np.ascontiguousarray(column, "S8").view(np.uint64))
    cells = found.view("S8").tolist()
    if max(map(len, cells)) == 8:
        return None
    words = [clean(cell.decode()) for cell in cells]
    if all(map(INTEGER.fullmatch, words)):
        return np.array(words, np.int64)[codes]
    return text_array([word or None for word in words]).take(codes)


def _numbers(words: list[str], name: str, decimal: str, request: Request) -> Numbers | None:
    """Only plain ones: the schema reads the other notations, as the model knows them."""
    proven, ambiguous = (None, None) if request.decimal else decimal_evidence(words)
    numbers = parse_numbers(words, proven or decimal)
    if numbers.stray.any() or (np.isnan(numbers.values).all() and not MISSING.issuperset(words)):
        return None
    if is_scale(numbers.unit):
        return None
    if numbers.unit:
        request.notes.append(f"column {name!r} is read as numbers, without {numbers.unit!r}")
    if ambiguous and not proven and ("," in ambiguous) != (decimal == ","):
        request.notes.append(
            f"column {name!r}: the mark in {quoted(ambiguous)} is read as a thousands "
            "separator; set --decimal if it is a decimal mark"
        )
    return numbers
