"""Plots of what a model is made of."""

from typing import TYPE_CHECKING, Any

import numpy as np

from evoensemble.inspection._facts import NothingToDraw, contributions, evolved_model
from evoensemble.report._axes import WIDTH, axes, literal, percent_ticks
from evoensemble.report._layout import BOX_HEIGHT, FONT_SIZE, lay_out
from evoensemble.report._style import ACCENT, GREY, INK, learner_colours

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BARS_DRAWN = 15
_UNITS_AN_INCH = 96
_MOST_INCHES = 100


def plot_formula(model: Any, ax: Any = None) -> "Axes":
    """The formula as a tree, with its root at the left.

    A new figure grows with the tree. In axes of your own, the text shrinks to fit them.

    Parameters
    ----------
    model : estimator
        An ensemble with a formula, for classes or numbers, fitted or loaded.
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
    >>> report.plot_formula(model).texts[0].get_text()
    'softmax'
    """
    model = evolved_model(model)
    if model.formula is None:
        raise NothingToDraw("a bagging model has no formula")
    tree = lay_out(model.formula._parts)
    scale = max(_UNITS_AN_INCH, tree.width / _MOST_INCHES, tree.height / _MOST_INCHES)
    ax = axes(ax, tree.width / scale + 0.1, tree.height / scale + 0.1)
    ax.set(xlim=(0, tree.width), ylim=(tree.height, 0))
    ax.set_axis_off()
    room = ax.get_position().size * ax.figure.bbox.size * 72 / ax.figure.dpi
    points = min(11, FONT_SIZE * min(room / (tree.width, tree.height)))
    for box in tree.boxes:
        colour = box.colour or INK
        if box.parent is not None:
            x, y = np.transpose(box.connector())
            start = min(x[0], box.parent.middle), box.parent.y  # the frames may be smaller here
            ax.plot([start[0], *x, box.middle], [start[1], *y, y[-1]], color=GREY, linewidth=1)
        pad = (BOX_HEIGHT / FONT_SIZE - 1) / 2
        frame = {"boxstyle": f"round,pad={pad}", "fc": "white", "ec": box.colour or GREY}
        font = {"family": "monospace", "fontsize": points, "color": colour}
        ax.text(
            box.middle, box.y, literal(box.text, None), font, ha="center", va="center", bbox=frame
        )
    return ax


def plot_contributions(model: Any, ax: Any = None) -> "Axes":
    """How much the model leans on each of its 15 main learners.

    For a formula, it is the mean probability that moves between classes when the learner's scores
    are swapped for those of a random other row, or the mean change of a number, as a share of the
    target's standard deviation. For bagging, it is the share of the members.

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
    >>> report.plot_contributions(model).get_xlabel()
    'probability moved by shuffling'
    """
    model = evolved_model(model)
    table, fusion = contributions(model).head(BARS_DRAWN), model.formula is not None
    colours = learner_colours(model.formula.learners if fusion else table["learner"])
    ax, places = axes(ax, WIDTH, 1.1 + 0.27 * len(table)), np.arange(len(table))
    bars = ax.barh(places, table["share"], 0.65, color=[colours[n] for n in table["learner"]])
    ax.bar_label(bars, [f"{share:.1%}" for share in table["share"]], padding=3, fontsize="small")
    ax.set_yticks(places, [literal(name) for name in table["learner"]])
    ax.set(xlim=(0, max(1.2 * table["share"].max(), 0.001)), ylim=(len(table) - 0.4, -0.6))
    moved = "prediction moved by shuffling\n(of the target's standard deviation)"
    moved = moved if model.target.numeric else "probability moved by shuffling"
    ax.set_xlabel(moved if fusion else "share of the members")
    percent_ticks(ax.xaxis)
    return ax


def plot_kappa_error(model: Any, ax: Any = None) -> "Axes":
    """For pairs of bagging members, their agreement against their mean error.

    Both are measured on rows outside the two members' bags.

    Parameters
    ----------
    model : HeterogeneousBaggingClassifier
        Fitted or loaded.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        Those that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from evoensemble import HeterogeneousBaggingClassifier, report
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = HeterogeneousBaggingClassifier(["C45", "OneR"], n_bags=12, random_state=0).fit(X, y)
    >>> report.plot_kappa_error(model).get_ylabel()
    'mean error of the pair'
    """
    model = evolved_model(model)
    if model.target.numeric:
        raise NothingToDraw("kappa is for classes, and the model predicts a number")
    pairs = model.summary.member_pairs
    if pairs is None or not len(pairs):
        raise NothingToDraw("the model has no pair of bagging members to compare")
    ax = axes(ax)
    size, alpha = (30, 0.8) if len(pairs) < 100 else (12, 0.35)
    ax.scatter(*pairs.T, size, color=ACCENT, alpha=alpha, linewidths=0)
    ax.set(xlabel="kappa (1: the two always agree)", ylabel="mean error of the pair")
    percent_ticks(ax.yaxis)
    ax.grid(alpha=0.3)
    return ax
