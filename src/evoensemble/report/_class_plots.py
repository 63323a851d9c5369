"""Plots of the held-out predictions, by class and by probability."""

from typing import TYPE_CHECKING, Any

import numpy as np

from evoensemble.inspection._facts import diagnostics_of, evolved_model
from evoensemble.report._axes import WIDTH, axes, literal, percent_ticks, plot_extra
from evoensemble.report._style import ACCENT, GREY, INK

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CLASSES_WITH_COUNTS = 8
_CLASSES_NAMED = 26


def plot_confusion(model: Any, ax: Any = None) -> "Axes":
    """The held-out confusion matrix, shaded by the share of each true class.

    Up to 8 classes the cells show their weighted rows. Beyond 26, only some classes are named.

    Parameters
    ----------
    model : GPEnsembleClassifier, FormulaFusion or HeterogeneousBaggingClassifier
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
    >>> from evoensemble import GPEnsembleClassifier, report
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = GPEnsembleClassifier(["logit", "rda"], random_state=0).fit(X, y)
    >>> report.plot_confusion(model).get_xlabel()
    'predicted class'
    """
    model = evolved_model(model)
    matrix = diagnostics_of(model).confusion
    n_classes, totals = len(matrix), matrix.sum(axis=1, keepdims=True)
    shares, few = matrix / np.where(totals > 0, totals, 1), n_classes <= CLASSES_WITH_COUNTS
    ax = axes(ax, WIDTH, 3.7 if few else WIDTH)
    # The square root keeps rare mistakes visible beside a dark diagonal.
    norm = plot_extra("matplotlib.colors").PowerNorm(0.5, 0, 1)
    image = ax.imshow(shares, cmap="Blues", norm=norm, interpolation="none", aspect="auto")
    named = np.arange(0, n_classes, -(-n_classes // _CLASSES_NAMED))
    names = [literal(label, 14) for label in model.target.classes[named]]
    size = "medium" if few else "x-small"
    upright = max(map(len, names)) * len(names) <= (30 if few else 52)
    ax.set_xticks(named, names, rotation=0 if upright else 90, fontsize=size)
    ax.set_yticks(named, names, fontsize=size)
    ax.tick_params(length=0 if len(named) == n_classes else 2)
    ax.set(xlabel="predicted class", ylabel="true class")
    ax.spines[:].set_visible(False)
    if not few:
        ticks = [0, 0.05, 0.25, 0.5, 1]
        bar = ax.figure.colorbar(image, ax=ax, ticks=ticks, location="top", aspect=40, pad=0.02)
        bar.ax.set_xticklabels([f"{tick:.0%}" for tick in ticks], fontsize="small")
        return ax
    for (true, predicted), rows in np.ndenumerate(matrix):
        colour = "white" if shares[true, predicted] > 0.4 else INK
        count = f"{rows:,.0f}" if rows >= 10 else f"{rows:.2g}"
        size = "medium" if n_classes <= 4 else "x-small"
        ax.text(predicted, true, count, ha="center", va="center", color=colour, fontsize=size)
    return ax


def plot_reliability(model: Any, ax: Any = None) -> "Axes":
    """Stated probability against observed frequency on held-out rows, in up to ten bins.

    It is the probability of the second of two classes, or else of the most probable class. Each
    point is marked with its number of rows.

    Parameters
    ----------
    model : GPEnsembleClassifier, FormulaFusion or HeterogeneousBaggingClassifier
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
    >>> from evoensemble import GPEnsembleClassifier, report
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = GPEnsembleClassifier(["logit", "rda"], random_state=0).fit(X, y)
    >>> report.plot_reliability(model).get_xlabel()
    'stated probability of the likeliest class'
    """
    model = evolved_model(model)
    stated, observed, rows = diagnostics_of(model).reliability.T
    ax = axes(ax, WIDTH, 3.7)
    ax.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
    ax.plot(stated, observed, color=ACCENT, linewidth=1, alpha=0.4)
    ax.scatter(stated, observed, 10 + 130 * rows / rows.max(initial=1), color=ACCENT, zorder=3)
    for x, y, count in zip(stated, observed, rows, strict=True):
        offset = {"xytext": (0, 8), "textcoords": "offset points"}
        ax.annotate(f"{count:,.0f}", (x, y), ha="center", fontsize="small", **offset)
    if model.target.n_outputs == 2:
        name = literal(model.target.classes[1])
        ax.set(xlabel=f"stated probability of {name}", ylabel="observed share")
    else:
        ax.set(xlabel="stated probability of the likeliest class", ylabel="share right")
    ax.set(xlim=(-0.05, 1.05), ylim=(-0.05, 1.1))
    for axis in (ax.xaxis, ax.yaxis):
        percent_ticks(axis)
    ax.grid(alpha=0.3)
    return ax
