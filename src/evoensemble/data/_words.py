"""Text as people type it: missing values, spellings of one word, and column names."""

import difflib
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from evoensemble._errors import InputError, listing

# Nobody names a class like this.
MISSING_MARKS = frozenset(
    {"", "?", "<null>", "<na>", "nan", "nat", "\\n", "#n/a", "#na"}
    | {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
MISSING_WORDS = MISSING_MARKS | {"na", "n/a", "n.a.", "null", "(null)"}
# Among text these are often real categories.
MISSING_NUMBERS = MISSING_WORDS | {"none", "nil", "missing", "unknown", "undefined", "-nan"}
MISSING_NUMBERS |= {".", "..", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}"}
TRUTH_PAIRS = (("false", "true"), ("f", "t"), ("no", "yes"), ("n", "y"), ("0", "1"))
TRUTHS = {pair[truth]: truth for truth in (True, False) for pair in TRUTH_PAIRS}

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u2060")) | {0xA0: " ", 0x202F: " "}
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")
_INITIALS = frozenset({"y", "n", "no", "t", "f", "m", "ok"})
FORMULA_START = re.compile(r"'*[=+\-@]")


def spellings(words: Iterable[str]) -> frozenset[str]:
    """The usual letter cases of each word, for matching without folding every cell."""
    cased = (form for word in words for form in (word, word.upper(), word.title()))
    return frozenset({*cased, "NaN", "NaT"})


def clean(text: str) -> str:
    """Undo what saving adds to a cell: padding, split accents, a formula's apostrophe."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_INVISIBLE)
    text = text.strip()
    return text[1:] if text.startswith("'") and FORMULA_START.match(text) else text


def as_text(value: Any) -> str:
    """One spelling for 1, 1.0 and "1"."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)


def fold(text: str) -> str:
    """What is left of a value when letter case, spacing and a trailing .0 are ignored."""
    text = " ".join(unicodedata.normalize("NFKC", clean(text)).casefold().split())
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def usual_spellings(words: Sequence[str], counts: Sequence[int]) -> tuple[list[str], list[str]]:
    """Give each word its commonest spelling; also list look-alikes that were kept apart.

    Letter case is the whole point of short codes, such as the genotypes AA, Aa and aa.
    """
    keys, groups = [fold(word) for word in words], defaultdict(list)
    if _are_truths(keys):
        keys = [str(TRUTHS[key]) for key in keys]
    for position, key in enumerate(keys):
        groups[key].append(position)
    clashes = {key: group for key, group in groups.items() if len(group) > 1}
    codes = all(len(key) <= 2 and key.isalpha() for key in clashes) and clashes.keys() - _INITIALS
    usual, apart = list(words), []
    for group in clashes.values():
        best = min(group, key=lambda position: (-counts[position], words[position]))
        for position in group:
            recased = words[position].strip() != words[best].strip()
            if codes and recased and counts[position] * 10 > counts[best]:
                apart += [words[best], words[position]]
            else:
                usual[position] = words[best]
    return usual, sorted(set(apart))


def _are_truths(keys: Sequence[str]) -> bool:
    """Only a column with both answers shows that F is false, and not a grade."""
    return {TRUTHS.get(key) for key in keys} == {True, False}


def _skeleton(key: str) -> str:
    """What other programs leave of a folded value: no accents, hyphens or leading zeros."""
    letters = (
        each for each in unicodedata.normalize("NFD", key) if not unicodedata.combining(each)
    )
    return re.sub(r"(?<=[^\W\d])[-_ ]+(?=[^\W\d])|^0+(?=\d+$)", "", "".join(letters))


class Vocabulary:
    """Finds values among known categories or classes: exactly, then by another spelling.

    A `loose` one also takes yes for true, and 2134 for 02134, where no other value fits.
    """

    def __init__(self, known: Iterable[Any], *, loose: bool = False) -> None:
        self._loose = loose
        self._exact = {as_text(word): code for code, word in enumerate(known)}
        self._folded: dict[str, int] = {}
        self._by_value: dict[float, int] = {}
        for word, code in self._exact.items():
            key = fold(word)
            self._folded[key] = -1 if key in self._folded else code
            if (number := _value_of(key)) is not None:
                self._by_value[number] = -1 if number in self._by_value else code

    def find(self, value: Any) -> int:
        """The value's position, or -1 if it is unknown or could be either of two."""
        if type(value) is str and value in self._exact:
            return self._exact[value]
        text = as_text(value)
        if (code := self._exact.get(text, self._exact.get(text.strip()))) is not None:
            return code
        key = fold(text)
        if key in self._folded:
            return self._folded[key]
        if key.endswith(".") and key[:-1] in self._folded:  # as in some of the UCI test files
            return self._folded[key[:-1]]
        number = _value_of(key)
        # The text "01" is not the text "1", but the number 1 may have been read from either.
        digits = isinstance(value, str) and key.lstrip("+-").isdigit()
        if number in self._by_value and not (digits and "true" not in self._folded):
            return self._by_value[number]
        return self._by_skeleton.get(_skeleton(key), -1) if self._loose else -1

    @cached_property
    def _by_skeleton(self) -> dict[str, int]:
        found: dict[str, int] = {}
        truths = _are_truths(list(self._folded))
        for key, code in self._folded.items():
            same = [word for word in TRUTHS if truths and TRUTHS[word] == TRUTHS[key]]
            for form in same or [_skeleton(key)]:
                found[form] = -1 if form in found else code
        return found


def _value_of(key: str) -> float | None:
    if key in ("false", "true"):
        return float(key == "true")
    return float(key) if re.fullmatch(r"[+-]?\d{1,15}(\.\d+)?", key) else None


def name_key(name: str) -> str:
    return "".join(fold(name).replace("_", " ").split())


def unique_names(names: Iterable[str]) -> list[str]:
    """Name blank columns by position, and number repeats as pandas does: a, a.1, a.2."""
    given = [name or f"column {position}" for position, name in enumerate(names, 1)]
    taken = set(given)
    repeats: dict[str, int] = {}
    for position, name in enumerate(given):
        if name not in repeats:
            repeats[name] = 0
            continue
        while given[position] in taken:
            repeats[name] += 1
            given[position] = f"{name}.{repeats[name]}"
        taken.add(given[position])
    return given


def match_names(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Where each wanted name is: exactly, or else the only one alike but for case and spaces."""
    exact = {name: position for position, name in enumerate(names)}
    found = [exact.get(name) for name in wanted]
    if None in found:
        spare = defaultdict(list)
        for position in set(range(len(names))).difference(found):
            spare[name_key(names[position])].append(position)
        for index, name in enumerate(wanted):
            if found[index] is None and len(alike := spare[name_key(name)]) == 1:
                found[index] = alike.pop()
    return found


def find_column(name: str, names: Sequence[str]) -> str:
    """The column that a user means by `name`, or an error that suggests one."""
    name, names = str(name), list(names)
    if (position := match_names([name], names)[0]) is not None:
        return names[position]
    keys = {name_key(known): known for known in names}
    if name_key(name) in keys:
        alike = [known for known in names if name_key(known) == name_key(name)]
        raise InputError(f"the column name {name!r} could mean any of {listing(alike)}")
    close = difflib.get_close_matches(name_key(name), keys, 1)
    hint = f"did you mean {keys[close[0]]!r}?" if close else f"the columns are {listing(names)}"
    raise InputError(f"there is no column {name!r}; {hint}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def figure_format(
    values: Iterable[float], metric: str | None = None, *, numeric: bool = True
) -> Callable[[float], str]:
    """Writes figures that are read together, with the decimals that the middle one needs.

    That is four digits or more, at any scale. Figures of classes, not `numeric`, have four
    decimals, as R² has: near zero, its further digits mean nothing.
    """
    sizes = sorted(abs(value) for value in values if value and math.isfinite(value))
    middle = sizes[len(sizes) // 2] if sizes else 1.0
    if not numeric or metric == "r2" or 0.1 <= middle < 100:
        decimals = 4
    elif middle < 0.1:
        decimals = 3 - math.floor(math.log10(middle))
    else:
        decimals = 2 if middle < 1e5 else 0

    def text(value: float) -> str:
        if math.isnan(value):
            return "-"
        if not numeric:
            return f"{value:.4f}"
        if abs(value) >= 1e13 or (metric != "r2" and not 0.001 <= middle < 1e13):
            return f"{value:.3e}" if value else "0"
        if metric != "r2" and 0 < abs(value) < 10.0 ** (1 - decimals):  # it would be rounded away
            return f"{value:#.2g}"
        return f"{value:z,.{decimals}f}"

    return text


def figure_text(value: float, metric: str | None = None, *, numeric: bool = True) -> str:
    """A figure that stands alone."""
    return figure_format([value], metric, numeric=numeric)(value)


def quoted(value: Any) -> str:
    """A cell, short enough for a one-line message."""
    text = str(value)
    return repr(text if len(text) <= 40 else text[:37] + "...")
