"""A fitted model's compact view in a notebook. It takes its colours from the notebook's theme."""

from collections import Counter
from collections.abc import Iterable
from html import escape
from typing import Any

from evoensemble.data._words import figure_text
from evoensemble.inspection._facts import composition
from evoensemble.inspection._menu import menu_cells
from evoensemble.metrics._metric import headline_metrics
from evoensemble.model._model import Model

_ROWS_SHOWN = 8
_CHARACTERS_SHOWN = 3000
# Without these classes, a notebook would typeset whatever lies between two dollar signs.
_FRAME = '<div class="evoensemble tex2jax_ignore mathjax_ignore">{}</div>'
_CODE = '<pre style="white-space: pre-wrap; max-height: 16em; overflow: auto">{}</pre>'


def model_html(title: str, model: Model) -> str:
    summary, numeric = model.summary, model.target.numeric
    pieces = [f"<p><b>{escape(title)}</b>: {escape(summary.note)}</p>"]
    if model.formula is not None:
        text = str(model.formula)
        cut = " … print formula_ for the rest" * (len(text) > _CHARACTERS_SHOWN)
        pieces.append(_CODE.format(escape(text[:_CHARACTERS_SHOWN] + cut)))
    elif model.members:
        bags = Counter(member.family for member in model.members)
        members = ", ".join(
            f"{bags[name]} \N{MULTIPLICATION SIGN} {name}"
            for name in composition(model)["learner"].unique()
        )
        pieces.append(_CODE.format(escape(members)))
    if not summary.estimate_rows:
        return _FRAME.format(
            "".join([*pieces, "<p>No rows could be held out for an estimate.</p>"])
        )
    scores = ", ".join(
        f"{name} {_cell(summary.estimate[name], name, numeric)} ± "
        f"{_cell(summary.standard_errors[name], name, numeric)}"
        for name in dict.fromkeys([summary.metric, headline_metrics(numeric)[0]])
    )
    where = f"On {summary.estimate_rows:,} rows that the search did not see"
    pieces += [f"<p>{where}: {escape(scores)}</p>", _leaderboard(summary.leaderboard, numeric)]
    return _FRAME.format("".join([*pieces, _menu(*menu_cells(model))]))


def _menu(headings: list[str], points: list[tuple[bool, list[str]]]) -> str:
    if not points:
        return ""
    rows = "".join(_row(cells, "th" if chosen else "td") for chosen, cells in points)
    return (
        "<p>The menu, on the same rows; <code>choose</code> takes another point:</p>"
        f"<table><thead>{_row(headings, 'th')}</thead><tbody>{rows}</tbody></table>"
    )


def _leaderboard(columns: dict[str, tuple[Any, ...]], numeric: bool) -> str:
    """The leaders, and the model itself wherever it came."""
    entries = list(zip(*columns.values(), strict=True))
    rows = [
        _row(
            (_cell(*pair, numeric) for pair in zip(entry, columns, strict=True)),
            "th" if is_own else "td",
        )
        for place, (entry, kind) in enumerate(zip(entries, columns["kind"], strict=True))
        if (is_own := kind not in ("learner", "baseline")) or place < _ROWS_SHOWN
    ]
    hidden = len(entries) - len(rows)
    more = f"<p><small>and {hidden} more in leaderboard_</small></p>" * bool(hidden)
    return (
        f"<table><thead>{_row(columns, 'th')}</thead><tbody>{''.join(rows)}</tbody></table>{more}"
    )


def _row(cells: Iterable[str], tag: str) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def _cell(value: Any, metric: str, numeric: bool) -> str:
    return figure_text(value, metric, numeric=numeric) if isinstance(value, float) else str(value)
