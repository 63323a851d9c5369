"""Colours, and users' text and figures as the page and the plots show them."""

import math
import unicodedata
from collections.abc import Callable, Iterable
from itertools import cycle

from evoensemble._printable import printable
from evoensemble.data._words import figure_format

ACCENT, SECOND, GREY, INK = "#2166ac", "#b45309", "#8a94a3", "#1f2937"
PALETTE = (
    *("#2166ac", "#b45309", "#15803d", "#9333ea", "#be123c"),
    *("#0e7490", "#806a00", "#4338ca", "#a21caf", "#57534e"),
)


def learner_colours(names: Iterable[str]) -> dict[str, str]:
    return dict(zip(dict.fromkeys(names), cycle(PALETTE)))


def shown(value: object, most: int | None = None) -> str:
    """Control characters as escapes. A long name loses its middle, as names differ at the ends."""
    text = str(value)
    text = printable(text)
    if most is None or len(text) <= most:
        return text
    return f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def text_width(text: str) -> int:
    """In the columns of a monospaced font."""
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def figure(value: float, spec: str = ".4f") -> str:
    if math.isnan(value):
        return "\N{EN DASH}"
    spec = ".3g" if abs(value) >= 1e6 and spec.endswith("f") else spec
    return format(value, f"z{spec}").replace("-", "\N{MINUS SIGN}")


def amounts(values: Iterable[float], metric: str | None = None) -> Callable[[float], str]:
    """Writes figures that are read together, at the scale of a numeric target."""
    text = figure_format(values, metric)
    return lambda value: (
        figure(value) if math.isnan(value) else text(value).replace("-", "\N{MINUS SIGN}")
    )
