"""Plain output: users' text made safe for a terminal, aligned tables, and JSON."""

import json
import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import click

from evoensemble._printable import printable

_WIDTH = 100


def one_line(text: str) -> str:
    return printable(" ".join(line.strip() for line in text.splitlines()))


def paragraph(text: str, indent: str = "", most: int | None = None) -> str:
    """Wrapped to the screen's width, and cut short after `most` lines."""
    indents: dict[str, Any] = {"initial_indent": indent, "subsequent_indent": indent + indent}
    return textwrap.fill(
        one_line(text),
        _WIDTH,
        max_lines=most,
        placeholder=" ...",
        break_on_hyphens=False,
        **indents,
    )


def aligned(rows: Iterable[Sequence[str]], n_text: int = 1) -> str:
    """An indented table whose first `n_text` columns are set left, and the rest right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(
            cell.ljust(width) if index < n_text else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in cells
    )
    return "\n".join(f"  {line}".rstrip() for line in lines)


def print_json(content: Any) -> None:
    click.echo(json.dumps(_strict(content), indent=2, allow_nan=False))


def _strict(value: Any) -> Any:
    """JSON has no NaN, so an undefined figure is null."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
