"""What drives a fitted model and why it says what it does: as tables, plots and an HTML page."""

from evoensemble.inspection._attributions import attributions, reasons, shap_explanation
from evoensemble.inspection._drift import drift
from evoensemble.inspection._drivers import effect, importance
from evoensemble.inspection._explain import explain
from evoensemble.inspection._glass import glass_box
from evoensemble.report._class_plots import plot_confusion, plot_reliability
from evoensemble.report._driver_plots import plot_effect, plot_importance
from evoensemble.report._gains_plot import plot_gains
from evoensemble.report._model_plots import plot_contributions, plot_formula, plot_kappa_error
from evoensemble.report._number_plots import plot_coverage, plot_predictions, plot_residuals
from evoensemble.report._page import write_report
from evoensemble.report._score_plots import plot_leaderboard, plot_search, plot_size

__all__ = [
    "attributions",
    "drift",
    "effect",
    "explain",
    "glass_box",
    "importance",
    "plot_confusion",
    "plot_contributions",
    "plot_coverage",
    "plot_effect",
    "plot_formula",
    "plot_gains",
    "plot_importance",
    "plot_kappa_error",
    "plot_leaderboard",
    "plot_predictions",
    "plot_reliability",
    "plot_residuals",
    "plot_search",
    "plot_size",
    "reasons",
    "shap_explanation",
    "write_report",
]
