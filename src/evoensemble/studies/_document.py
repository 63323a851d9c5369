"""A study's report: Markdown that also reads well in a terminal, and its figures."""

import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evoensemble._atomic import atomic_write
from evoensemble._errors import notify
from evoensemble._extras import install_hint
from evoensemble._printable import printable
from evoensemble.studies._statistics import LEVEL

REPORT = "report.md"
_FIGURE_LINE = re.compile(r"^!\[.*\n+", re.MULTILINE)


@dataclass
class Document:
    title: str
    _blocks: list[str] = field(default_factory=list)
    _drawings: dict[str, Callable[[Any], None]] = field(default_factory=dict)

    def preface(self, text: str) -> None:
        self._blocks.insert(0, textwrap.fill(text, 100))

    def heading(self, text: str) -> None:
        self._blocks.append(f"## {literal(text)}")

    def say(self, text: str) -> None:
        self._blocks.append(textwrap.fill(text, 100, break_on_hyphens=False))

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        cells = [[literal(str(cell)) for cell in row] for row in (header, *rows)]
        widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
        padded = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in cells)
        self._blocks.append("\n".join(f"| {' | '.join(row)} |" for row in padded))

    def tests(self, across: pd.DataFrame, title: str = "against", decimals: int = 2) -> None:
        """The result of `paired_across_sets`."""

        def record(row: pd.Series, suffix: str) -> str:
            wins, losses = int(row[f"wins{suffix}"]), int(row[f"losses{suffix}"])
            return f"{wins} / {int(row['sets']) - wins - losses} / {losses}"

        self.table(
            [title, "mean difference", "paired t", "corrected t", "Wilcoxon p", "with Holm"],
            (
                [
                    name,
                    number(row["difference"], decimals, signed=True),
                    *(record(row, suffix) for suffix in ("", "_corrected")),
                    *map(p_value, row[["p_wilcoxon", "p_holm"]]),
                ]
                for name, row in across.iterrows()
            ),
        )

    def explain_tests(self) -> None:
        self.say(
            f"The t columns count the sets won / undecided / lost at p < {LEVEL}. Wilcoxon's test "
            "compares the sets' means."
        )

    def figure(self, name: str, caption: str, draw: Callable[[Any], None]) -> None:
        """`draw` is given an empty Matplotlib figure."""
        self._drawings[f"{name}.png"] = draw
        self._blocks.append(f"![{caption}]({name}.png)")

    def text(self) -> str:
        """Without the figures."""
        return _FIGURE_LINE.sub("", self._markdown()).rstrip()

    def write(self, folder: Path) -> None:
        can_draw = find_spec("matplotlib") is not None
        with atomic_write(folder / REPORT) as stream:
            stream.write((self._markdown() if can_draw else self.text() + "\n").encode())
        if can_draw:
            from evoensemble.studies._figures import save_figure

            for name, draw in self._drawings.items():
                save_figure(draw, folder / name)
        elif self._drawings:
            notify(f"figures need matplotlib: {install_hint('plot')}")

    def _markdown(self) -> str:
        return "\n\n".join([f"# {self.title}", *self._blocks]) + "\n"


def literal(text: str) -> str:
    """A user's text, so that neither Markdown nor a terminal acts on it."""
    text = re.sub(r"([\\|\[`*~]|<(?! )|&(?=\S)|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)
    return printable(text)


def number(value: float, decimals: int | Callable[[float], str] = 2, signed: bool = False) -> str:
    """`decimals` may be a `figure_format`, for figures in a target's units."""
    if callable(decimals):
        return "+" * (signed and value >= 0) + decimals(value)
    return "-" if pd.isna(value) else f"{round(value, decimals) + 0.0:{'+' * signed}.{decimals}f}"


def spread(values: pd.Series, decimals: int | Callable[[float], str] = 2) -> str:
    """The mean, and the standard deviation in brackets where there is one."""
    mean = number(values.mean(), decimals)
    return mean if values.count() < 2 else f"{mean} ({number(values.std(), decimals)})"


def p_value(p: float) -> str:
    return "-" if np.isnan(p) else "< 0.0001" if p < 1e-4 else f"{p:.2g}"
