"""Plots of scores: against rivals, against size, and as the search saw them."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evoensemble.inspection._facts import (
    NO_ESTIMATE,
    NothingToDraw,
    direction,
    evolved_model,
    front,
    metric_name,
)
from evoensemble.model._model import Model
from evoensemble.report._axes import WIDTH, axes, legend_above, literal, percent_ticks, whole_ticks
from evoensemble.report._style import ACCENT, GREY, SECOND

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEARNERS_DRAWN = 12
_FITNESS = "search fitness (no estimate)"


def plot_leaderboard(model: Any, ax: Any = None) -> "Axes":
    """The model, plain rivals and the twelve best learners, on rows that the search did not see.

    The bar is one standard error either side. The class shares, or the constant, are left out
    unless the model is no better, since they would squeeze the rest together.

    Parameters
    ----------
    model : estimator
        An ensemble for classes or numbers, fitted or loaded.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        Those that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from evoensemble import GPEnsembleClassifier, report
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = GPEnsembleClassifier(["logit", "rda"], random_state=0).fit(X, y)
    >>> report.plot_leaderboard(model).get_xlabel()
    'held-out log-loss (lower is better)'
    """
    model = evolved_model(model)
    board, metric = _board(model), model.summary.metric
    own = ~board["kind"].isin(["baseline", "learner"])
    blind = _is_baseline(board, "constant" if model.target.numeric else "class shares")
    blind &= own.cummax() & (not model.summary.found_nothing)
    surplus = (board["kind"] == "learner") & (board.groupby("kind").cumcount() >= LEARNERS_DRAWN)
    board = board[~blind & ~surplus].reset_index(drop=True)
    ax = axes(ax, WIDTH, 1 + 0.23 * len(board))
    for kind, colour, marker in (("baseline", SECOND, "s"), ("learner", GREY, "o")):
        rows = board[board["kind"] == kind]
        ax.plot(rows[metric], rows.index, marker, color=colour, markersize=5, label=kind)
    ours = board[~board["kind"].isin(["baseline", "learner"])]
    error = model.summary.standard_errors[metric]
    ax.errorbar(ours[metric], ours.index, xerr=error, fmt="D", color=ACCENT, label="this model")
    ax.set_yticks(board.index, [literal(name, 26) for name in board["name"]])
    gap = "\n" if model.target.numeric else " "  # leaves room for a factor such as 1e12
    ax.set(ylim=(len(board) - 0.5, -0.5), xlabel=_held_out(metric, gap))
    ax.locator_params(axis="x", nbins=5)
    ax.grid(axis="y", alpha=0.3)
    legend_above(ax)
    return ax


def plot_size(model: Any, ax: Any = None, *, search: bool = False) -> "Axes":
    """The held-out score against the number of learners, or of members for bagging.

    Parameters
    ----------
    model : estimator
        An ensemble for classes or numbers, fitted or loaded.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new pyplot figure.
    search : bool, default=False
        Draw the search's own fitness against the size of its best so far instead. That fitness was
        optimised, so it is no estimate of quality.

    Returns
    -------
    matplotlib.axes.Axes
        Those that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from evoensemble import GPEnsembleClassifier, report
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = GPEnsembleClassifier(["logit", "rda"], random_state=0).fit(X, y)
    >>> report.plot_size(model).get_xlabel()
    'learners run for each prediction'
    """
    model = evolved_model(model)
    if search:
        return _plot_search_path(model, ax)
    board, metric = _board(model), model.summary.metric
    if model.formula is None:
        return _plot_front(model, ax)
    ax, alone = axes(ax), board.loc[board["kind"] == "learner", metric]
    ax.plot(np.ones(len(alone)), alone, "o", color=GREY, alpha=0.7, markersize=5, label="a learner")
    stacking = "non-negative least squares" if model.target.numeric else "logistic stacking"
    for name, marker, label in (("average", "s", "average"), (stacking, "^", "stacking")):
        scores = board.loc[_is_baseline(board, name), metric]
        ax.plot([len(alone)] * len(scores), scores, marker, color=SECOND, label=label)
    size, error = len(model.formula.learners), model.summary.standard_errors[metric]
    ax.errorbar(
        size, model.summary.estimate[metric], error, fmt="D", color=ACCENT, label="this model"
    )
    ax.set(xlabel="learners run for each prediction", ylabel=_held_out(metric, "\n"))
    whole_ticks(ax.xaxis)
    ax.grid(alpha=0.3)
    legend_above(ax, 4)
    return ax


def plot_search(model: Any, ax: Any = None) -> "Axes":
    """The search's own fitness by generation, and sizes on a twin axis.

    Parameters
    ----------
    model : estimator
        An ensemble for classes or numbers, fitted or loaded.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        Those that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from evoensemble import GPEnsembleClassifier, report
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = GPEnsembleClassifier(["logit", "rda"], random_state=0).fit(X, y)
    >>> report.plot_search(model).get_xlabel()
    'generation'
    """
    model = evolved_model(model)
    history = _history(model)
    ax, steps = axes(ax), history["generation"]
    lines = ax.plot(steps, history["best_fitness"], color=ACCENT, linewidth=2, label="best fitness")
    ax.set(xlabel="generation", ylabel=_FITNESS)
    ax.ticklabel_format(axis="y", useOffset=False)
    whole_ticks(ax.xaxis)
    sizes = ax.twinx()
    sizes.spines["top"].set_visible(False)
    lines += sizes.plot(steps, history["best_size"], "--", color=SECOND, label="its size")
    lines += sizes.plot(steps, history["mean_size"], ":", color=SECOND, label="mean size")
    sizes.set_ylim(bottom=0)
    sizes.set_ylabel(_size_unit(model), color=SECOND)
    whole_ticks(sizes.yaxis)
    legend_above(ax, handles=lines)
    return ax


def _plot_search_path(model: Model, ax: Any) -> "Axes":
    history = _history(model)
    ax, sizes, merits = axes(ax), history["best_size"], history["best_fitness"]
    ax.plot(sizes, merits, ".-", color=GREY, linewidth=0.8, label="best so far")
    ax.plot(sizes.iloc[-1], merits.iloc[-1], "D", color=ACCENT, label="winner")
    ax.set(xlabel=_size_unit(model), ylabel=_FITNESS)
    ax.ticklabel_format(axis="y", useOffset=False)
    whole_ticks(ax.xaxis)
    ax.grid(alpha=0.3)
    legend_above(ax)
    return ax


def _plot_front(model: Model, ax: Any) -> "Axes":
    ax, points = axes(ax), front(model).sort_values("size_weight")
    ax.plot(
        points["size"], points["error"], "o-", color=GREY, label="one search for each size weight"
    )
    summary = model.summary
    if model.target.numeric:
        error, bar = summary.estimate["rmse"], summary.standard_errors["rmse"]
    else:
        error, bar = 1 - summary.estimate["accuracy"], summary.standard_errors["accuracy"]
        percent_ticks(ax.yaxis)
    ax.errorbar(len(model.members), error, bar, fmt="D", color=ACCENT, label="this model")
    ax.set(xlabel="members", ylabel=f"held-out {'RMSE' if model.target.numeric else 'error'}")
    whole_ticks(ax.xaxis)
    ax.grid(alpha=0.3)
    legend_above(ax)
    return ax


def _board(model: Model) -> pd.DataFrame:
    if not model.summary.leaderboard:
        raise NothingToDraw(NO_ESTIMATE)
    return pd.DataFrame(model.summary.leaderboard)


def _is_baseline(board: pd.DataFrame, name: str) -> pd.Series:
    return (board["kind"] == "baseline") & (board["name"] == name)


def _history(model: Model) -> pd.DataFrame:
    if not model.summary.history:
        raise NothingToDraw("no search was run")
    return pd.DataFrame(model.summary.history)


def _held_out(metric: str, gap: str) -> str:
    return f"held-out {literal(metric_name(metric))}{gap}({direction(metric)})"


def _size_unit(model: Model) -> str:
    if model.formula is None:
        return "members"
    return "nodes in a tree" if model.summary.outcome == "published" else "nodes in a new term"
