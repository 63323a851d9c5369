"""Plots of the held-out predictions of a number, and of its intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np

from evoensemble.inspection._facts import NothingToDraw, evolved_model, numeric_diagnostics_of
from evoensemble.report._axes import WIDTH, axes, in_units, legend_above, percent_ticks
from evoensemble.report._style import ACCENT, GREY, INK

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_predictions(model: Any, ax: Any = None) -> "Axes":
    """Predicted against actual on held-out rows, in up to twenty bands of like predictions.

    A point is a band's two means, and its bar spans the middle 80% of the band's residuals.

    Parameters
    ----------
    model : GPEnsembleRegressor, FormulaFusionRegressor or HeterogeneousBaggingRegressor
        Fitted or loaded.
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
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = GPEnsembleRegressor(["linear"], preset="fast", random_state=0).fit(X, y)
    >>> report.plot_predictions(model).get_xlabel()
    'predicted'
    """
    model = evolved_model(model)
    predicted, actual, low, high, _ = numeric_diagnostics_of(model).bands.T
    ax, low, high = axes(ax, WIDTH, 3.7), predicted + low, predicted + high
    ax.plot(predicted, actual, "o", color=ACCENT, markersize=4, zorder=3, label="mean")
    ax.vlines(predicted, low, high, color=ACCENT, alpha=0.35, linewidth=3, label="80% of rows")
    ends = [min(low.min(), predicted.min()), max(high.max(), predicted.max())]
    ax.plot(ends, ends, "--", color=GREY, linewidth=1)
    ax.set(xlabel=in_units("predicted", model), ylabel=in_units("actual", model))
    ax.locator_params(nbins=4)
    ax.grid(alpha=0.3)
    legend_above(ax)
    return ax


def plot_residuals(model: Any, ax: Any = None) -> "Axes":
    """A histogram of actual less predicted, on held-out rows.

    The furthest 0.5% on either side are counted in the outer bins.

    Parameters
    ----------
    model : GPEnsembleRegressor, FormulaFusionRegressor or HeterogeneousBaggingRegressor
        Fitted or loaded.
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
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = GPEnsembleRegressor(["linear"], preset="fast", random_state=0).fit(X, y)
    >>> report.plot_residuals(model).get_xlabel()
    'actual less predicted'
    """
    model = evolved_model(model)
    starts, ends, shares = numeric_diagnostics_of(model).histogram.T
    ax = axes(ax, WIDTH, 3.7)
    ax.bar(starts, shares, ends - starts, align="edge", color=ACCENT, edgecolor="white")
    ax.axvline(0, color=INK, linewidth=1)
    ax.set(xlabel=in_units("actual less predicted", model), ylabel="share of held-out rows")
    ax.locator_params(axis="x", nbins=5)
    percent_ticks(ax.yaxis)
    ax.grid(axis="y", alpha=0.3)
    return ax


def plot_coverage(model: Any, ax: Any = None) -> "Axes":
    """The coverage asked of `predict_interval`, against that reached on held-out rows.

    Each row's interval is set by the residuals of other rows.

    Parameters
    ----------
    model : GPEnsembleRegressor, FormulaFusionRegressor or HeterogeneousBaggingRegressor
        Fitted or loaded.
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
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = GPEnsembleRegressor(["linear"], preset="fast", random_state=0).fit(X, y)
    >>> report.plot_coverage(model).get_xlabel()
    'coverage asked for'
    """
    asked, reached, _ = numeric_diagnostics_of(evolved_model(model)).coverage.T
    if not len(asked):
        raise NothingToDraw("too few rows were held out to test the intervals")
    ax, ends = axes(ax), [np.min([asked, reached]) - 0.05, 1]
    ax.plot(asked, reached, "o", color=ACCENT, zorder=3)
    ax.plot(ends, ends, "--", color=GREY, linewidth=1)
    for point in zip(asked, reached, strict=True):
        offset = {"xytext": (-5, 5), "textcoords": "offset points"}
        ax.annotate(f"{point[1]:.1%}", point, ha="right", fontsize="small", **offset)
    ax.set(xlabel="coverage asked for", ylabel="held-out rows covered")
    for axis in (ax.xaxis, ax.yaxis):
        percent_ticks(axis)
    ax.grid(alpha=0.3)
    return ax
