"""Plots of what drives a model, in the user's own columns."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evoensemble.inspection._drivers import (
    clear_drivers,
    effects,
    importance,
    table_schema,
    with_unit,
)
from evoensemble.inspection._facts import NothingToDraw, evolved_model
from evoensemble.inspection._glass import GlassTerm
from evoensemble.model._model import Model
from evoensemble.model._thresholds import class_position
from evoensemble.report._axes import (
    WIDTH,
    axes,
    in_units,
    legend_above,
    literal,
    percent_ticks,
    plot_extra,
)
from evoensemble.report._style import ACCENT, GREY, INK, PALETTE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLUMNS_DRAWN = 12
_CATEGORIES_DRAWN, _CLASSES_DRAWN = 10, 6
_HEIGHT = 2.8


def plot_importance(model: Any, ax: Any = None) -> "Axes":
    """The `importance` of the twelve leading columns, with one standard error either side.

    A bar is grey if it is within two standard errors of nothing.

    Parameters
    ----------
    model : estimator
        An ensemble that was fitted on a table, or loaded.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        Those that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from evoensemble import GPEnsembleRegressor, report
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = GPEnsembleRegressor(["linear"], preset="fast", random_state=0).fit(X, y)
    >>> report.plot_importance(model).get_xlabel()
    'rise in error when shuffled'
    """
    table = importance(model := evolved_model(model)).head(COLUMNS_DRAWN)
    ax, places = axes(ax, WIDTH, 1 + 0.24 * len(table)), np.arange(len(table))
    colours = np.where(table.index.isin(clear_drivers(model).index), ACCENT, GREY)
    errors = {"xerr": table["standard_error"], "error_kw": {"ecolor": INK, "linewidth": 1}}
    ax.barh(places, table["importance"], 0.65, color=colours.tolist(), **errors)
    ax.set_yticks(places, [literal(name) for name in table.index])
    ax.set(ylim=(len(table) - 0.4, -0.6), xlabel="rise in error when shuffled")
    _plain_ticks(ax.xaxis, 4)
    ax.grid(axis="x", alpha=0.3)
    return ax


def plot_effect(model: Any, column: Any, ax: Any = None, *, label: Any = None) -> "Axes":
    """One column's `effect`, in its own units: a curve for numbers and dates, or else bars.

    Of over ten categories, those are drawn that lie furthest from the rest.

    Parameters
    ----------
    model : estimator
        An ensemble that was fitted on a table, or loaded.
    column : str or int
        Its name, or its position if the table had no names.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new pyplot figure.
    label : optional
        The class whose probability is drawn. Of two, it is by default the second, or the one that
        a threshold flags. Of more, the default is the six that the column moves most.

    Returns
    -------
    matplotlib.axes.Axes
        Those that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from evoensemble import GPEnsembleRegressor, report
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = GPEnsembleRegressor(["linear"], preset="fast", random_state=0).fit(X, y)
    >>> report.plot_effect(model, "bmi").get_xlabel()
    'bmi'
    """
    cells, means = effects(model := evolved_model(model), column)
    if cells.isna().all():
        raise NothingToDraw(f"column {cells.name!r} has no values to go through")
    if label is None and model.target.n_outputs > 2:
        drawn, output = _most_moved(means), "probability"
    elif model.target.numeric:
        drawn, output = [class_position(model, label)], in_units("prediction", model)
    else:
        drawn = [class_position(model, label)]
        output = f"probability of {literal(model.target.classes[drawn[0]], 16)}"
    series = means[:, drawn], [literal(each, 12) for each in _classes(model, drawn)]
    schema = table_schema(model)
    name = literal(with_unit(schema, str(cells.name)), 44)
    if schema.rule(str(cells.name)).kind == "category" or cells.count() <= 2:
        ax = _bars(ax, cells, *series, name, output)
        outputs: Any = ax.xaxis
    else:
        ax = _curves(ax, cells, *series, name, output)
        outputs = ax.yaxis
        ax.set_ylim(bottom=None if model.target.numeric else 0)
    if not model.target.numeric:
        percent_ticks(outputs)
    return ax


def plot_term(model: Model, term: GlassTerm, ax: Any) -> "Axes":
    """One of a glass box's curves."""
    assert term.points is not None
    points, values = pd.Series([*term.points, np.nan]), term.values
    if term.names[0] in table_schema(model).days.values():
        points = pd.to_datetime((86_400 * points).round(), unit="s")
    if not values[-1].any():
        points, values = points[:-1], values[:-1]
    drawn = _most_moved(values)
    names = [literal(each, 12) for each in _classes(model, drawn)]
    ax = _curves(ax, points, values[:, drawn], names, literal(term.names[0], 44), "adds")
    ax.axhline(0, color=GREY, linewidth=1, zorder=1)
    return ax


def _most_moved(values: np.ndarray) -> list[int]:
    return sorted(np.argsort(-np.ptp(values, axis=0), kind="stable")[:_CLASSES_DRAWN].tolist())


def _classes(model: Model, drawn: list[int]) -> Sequence[Any]:
    """A lone output needs no legend."""
    return model.target.classes[drawn].tolist() if drawn[1:] else []


def _curves(
    ax: Any, cells: pd.Series, values: np.ndarray, names: list[str], name: str, output: str
) -> "Axes":
    ax, known, lines = axes(ax, WIDTH, _HEIGHT), cells.notna().to_numpy(), []
    for own, colour in zip(values.T, cycle(PALETTE)):
        lines += ax.plot(cells[known], own[known], ".-", color=colour, markersize=4)
    lines = lines[: len(names)]
    gaps = [
        ax.axhline(value, color=colour, linestyle=":")
        for value, colour in zip(values[~known].ravel(), cycle(PALETTE))
    ]
    ax.set(xlabel=name, ylabel=output)
    if cells.dtype.kind == "M":
        dates = plot_extra("matplotlib.dates")
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        _plain_ticks(ax.xaxis)
    _plain_ticks(ax.yaxis)
    ax.grid(alpha=0.3)
    if lines or gaps:
        legend_above(ax, 4, handles=lines + gaps[:1], labels=names + ["if missing"][: len(gaps)])
    return ax


def _bars(
    ax: Any, cells: pd.Series, values: np.ndarray, names: list[str], name: str, output: str
) -> "Axes":
    """Those of several classes are stacked."""
    apart = np.abs(values - np.median(values, axis=0)).sum(axis=1)
    rows = np.sort(np.argsort(-apart, kind="stable")[:_CATEGORIES_DRAWN])
    if cells.dtype.kind not in "fM":
        rows = rows[np.argsort(-values[rows, 0], kind="stable")]
    ax, places = axes(ax, WIDTH, _HEIGHT), np.arange(len(rows))
    starts = values[rows].cumsum(axis=1) - values[rows]
    bars = [
        ax.barh(places, own, 0.65, start, color=colour)
        for own, start, colour in zip(values[rows].T, starts.T, cycle(PALETTE))
    ]
    ax.set_yticks(places, [literal(_word(cell), 20) for cell in cells.iloc[rows]])
    some = f"\n({len(rows)} of {len(cells):,} values)" * (len(rows) < len(cells))
    ax.set(ylim=(len(rows) - 0.4, -0.6), xlabel=output)
    ax.set_ylabel(name + some, fontsize="small" if len(name) > 24 else None)
    _plain_ticks(ax.xaxis, 4)
    ax.grid(axis="x", alpha=0.3)
    if names:
        legend_above(ax, handles=bars, labels=names)
    return ax


def _word(cell: Any) -> str:
    if pd.isna(cell):
        return "(missing)"
    return f"{cell:.12g}" if isinstance(cell, float) else str(cell).removesuffix(" 00:00:00")


def _plain_ticks(axis: Any, most: int = 5) -> None:
    """As a user writes them: with no factor or offset beside the axis."""
    ticker = plot_extra("matplotlib.ticker")
    low, high = axis.get_view_interval()
    size = max(abs(low), abs(high))
    axis.set_major_locator(
        ticker.MaxNLocator(most - (size >= 1e6 and axis.axis_name == "x"), steps=[1, 2, 5])
    )
    if 1e-3 < size < 1e8:
        form = "z,.10g" if size >= 1e4 else "z.10g"
        axis.set_major_formatter(lambda value, _: format(round(value, 10), form))
