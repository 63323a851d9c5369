"""A fitted model's compact view in a notebook. It takes its colours from the notebook's theme."""

from collections import Counter
from collections.abc import Iterable
from html import escape
from typing import Any

from evoensemble.data._words import counted, figure_format, figure_text
from evoensemble.inspection._cautions import alarms, cautions
from evoensemble.inspection._drivers import clear_drivers
from evoensemble.inspection._facts import composition
from evoensemble.inspection._menu import menu_cells
from evoensemble.inspection._quality import (
    cost_of_transparency,
    rival_cells,
    subject,
    verdict,
)
from evoensemble.metrics._metric import headline_metrics
from evoensemble.model._model import Model

_ROWS_SHOWN = 8
_CHARACTERS_SHOWN = 3000
# Without these classes, a notebook would typeset whatever lies between two dollar signs.
_FRAME = '<div class="evoensemble tex2jax_ignore mathjax_ignore">{}</div>'
_BAR = '<td><div style="width: {:.2f}em; height: 0.8em; background: #4c8fd1"></div></td>'
_CODE = '<pre style="white-space: pre-wrap; max-height: 16em; overflow: auto">{}</pre>'


def model_html(title: str, model: Model) -> str:
    warnings = (f"<p><b>{escape(each)}</b></p>" for each in alarms(model))
    pieces = [f"<p><b>{escape(title)}</b> predicts {escape(subject(model))}.</p>", *warnings]
    pieces += [_quality(model), _drivers(model)]
    pieces += [f"<p>{escape(each)}</p>" for each in cautions(model)]
    return _FRAME.format("".join([*pieces, *_technical(model)]))


def _quality(model: Model) -> str:
    if not (sentences := verdict(model)):
        return ""
    headings, rows = rival_cells(model)
    headings[0] = f"on {counted(model.summary.estimate_rows, 'held-out row')}"
    said = " ".join([*sentences, cost_of_transparency(model)])
    return f"<p>{escape(said)}</p>{_table(headings, (_row(cells, 'td') for cells in rows))}"


def _drivers(model: Model) -> str:
    if model.summary.importance is None or (table := clear_drivers(model)).empty:
        return ""
    rises = table["importance"]
    text, rows = figure_format(rises[:1]), []
    for name, rise, error in table.head(_ROWS_SHOWN).itertuples():
        bar = _BAR.format(10 * rise / rises.iloc[0])
        cells = _row([str(name), f"{text(rise)} ± {text(error)}"], "td")
        rows.append(cells.replace("</tr>", f"{bar}</tr>"))
    return _table(["what drives it", "rise in error when shuffled", ""], rows)


def _technical(model: Model) -> list[str]:
    summary, numeric = model.summary, model.target.numeric
    pieces = [f"<p>{escape(summary.note)}</p>"]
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
        return pieces
    scores = ", ".join(
        f"{name} {_cell(summary.estimate[name], name, numeric)} ± "
        f"{_cell(summary.standard_errors[name], name, numeric)}"
        for name in dict.fromkeys([summary.metric, headline_metrics(numeric)[0]])
    )
    whose = summary.whose_rows
    where = f"On {summary.estimate_rows:,} rows{whose} that the search did not see"
    board, menu = _leaderboard(summary.leaderboard, numeric), _menu(*menu_cells(model))
    fold = "<details><summary>Leaderboard" + " and menu" * bool(menu) + "</summary>"
    return [*pieces, fold, f"<p>{where}: {escape(scores)}</p>", board, menu, "</details>"]


def _menu(headings: list[str], points: list[tuple[bool, list[str]]]) -> str:
    if not points:
        return ""
    rows = (_row(cells, "th" if chosen else "td") for chosen, cells in points)
    lead = "<p>The menu, on the same rows; <code>choose</code> takes another point:</p>"
    return lead + _table(headings, rows)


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
    return _table(columns, rows) + more


def _table(headings: Iterable[str], rows: Iterable[str]) -> str:
    return f"<table><thead>{_row(headings, 'th')}</thead><tbody>{''.join(rows)}</tbody></table>"


def _row(cells: Iterable[str], tag: str) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def _cell(value: Any, metric: str, numeric: bool) -> str:
    return figure_text(value, metric, numeric=numeric) if isinstance(value, float) else str(value)
