"""The plot of whom to pick first."""

from typing import TYPE_CHECKING, Any

from evoensemble.inspection._facts import NothingToDraw, evolved_model
from evoensemble.model._model import Model
from evoensemble.model._thresholds import class_position, threshold_figures, threshold_frame
from evoensemble.report._axes import WIDTH, axes, legend_above, literal, percent_ticks
from evoensemble.report._style import ACCENT, GREY, SECOND

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


def plot_gains(model: Any, ax: Any = None, *, label: Any = None) -> "Axes":
    """The share of a class that is found by taking the likeliest rows first, on held-out rows.

    It is `recall` against `share` in `thresholds_`. A point marks the threshold, if one is set.

    Parameters
    ----------
    model : GPEnsembleClassifier, FormulaFusion or HeterogeneousBaggingClassifier
        For two classes, fitted or loaded.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new pyplot figure.
    label : optional
        The class to find. By default the second, or the one that a threshold flags.

    Returns
    -------
    matplotlib.axes.Axes
        Those that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from evoensemble import GPEnsembleClassifier, report
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = GPEnsembleClassifier(["logit", "rda"], random_state=0).fit(X, y == 1)
    >>> report.plot_gains(model).get_ylabel()
    'share of True found'
    """
    table = gains(model := evolved_model(model), label)
    sought = model.target.plain_classes[class_position(model, label)]
    ax = axes(ax, WIDTH, 3.7)
    ax.plot([0, *table["share"]], [0, *table["recall"]], color=ACCENT, lw=2, label="this model")
    ax.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label="guessing")
    ax.plot([0, table["precision"].iloc[-1], 1], [0, 1, 1], ":", color=GREY, label="perfect")
    if (chosen := threshold_figures(model)) and chosen["label"] == sought:
        ax.plot(chosen["share"], chosen["recall"], "D", color=SECOND, label="threshold")
    ax.set(xlabel="rows flagged, likeliest first", ylabel=f"share of {literal(sought)} found")
    ax.set(xlim=(0, 1), ylim=(0, 1.02))
    for axis in (ax.xaxis, ax.yaxis):
        percent_ticks(axis, 6)
    ax.grid(alpha=0.3)
    legend_above(ax, 4)
    return ax


def gains(model: Model, label: Any = None) -> "pd.DataFrame":
    if model.target.n_outputs != 2:
        raise NothingToDraw("a gains curve is for two classes")
    if model.summary.thresholds is None:
        raise NothingToDraw(
            "the model keeps no gains: it is from an earlier release, or held out too few rows"
        )
    return threshold_frame(model, label)
