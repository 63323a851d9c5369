"""A fitted model as an HTML page, as Matplotlib plots, one prediction step by step, and drift."""

from evoensemble.inspection._drift import drift
from evoensemble.inspection._explain import explain
from evoensemble.report._class_plots import plot_confusion, plot_reliability
from evoensemble.report._model_plots import plot_contributions, plot_formula, plot_kappa_error
from evoensemble.report._number_plots import plot_coverage, plot_predictions, plot_residuals
from evoensemble.report._page import write_report
from evoensemble.report._score_plots import plot_leaderboard, plot_search, plot_size

__all__ = [
    "drift",
    "explain",
    "plot_confusion",
    "plot_contributions",
    "plot_coverage",
    "plot_formula",
    "plot_kappa_error",
    "plot_leaderboard",
    "plot_predictions",
    "plot_reliability",
    "plot_residuals",
    "plot_search",
    "plot_size",
    "write_report",
]
