"""The tables behind the page and the plots, from what a model remembers."""

from typing import Any

import numpy as np
import pandas as pd

from evoensemble._errors import InputError
from evoensemble.estimators._base import Ensemble
from evoensemble.metrics._diagnostics import Diagnostics
from evoensemble.metrics._metric import METRICS
from evoensemble.metrics._summary import Summary

_METRIC_NAMES = {
    "log_loss": "log-loss",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro-F1",
    "roc_auc": "ROC AUC",
    "mcc": "MCC",
    "brier": "Brier score",
    "cost": "mean cost",
    "custom": "your metric",
}
NO_ESTIMATE = "no rows could be held out"


class NothingToDraw(InputError):
    """This model lacks what a plot needs, so the page leaves that plot out."""


def summary_of(model: Any) -> Summary:
    if not isinstance(model, Ensemble):
        raise InputError(
            f"reports and plots take an evolved ensemble, not a {type(model).__name__}"
        )
    return model._fitted_summary()


def is_fusion(model: Any) -> bool:
    return hasattr(model, "formula_")


def metric_name(metric: str) -> str:
    return _METRIC_NAMES.get(metric, metric)


def direction(metric: str) -> str:
    lower = metric == "cost" or (metric in METRICS and METRICS[metric].sign < 0)
    return f"{'lower' if lower else 'higher'} is better"


def diagnostics_of(model: Any) -> Diagnostics:
    summary = summary_of(model)
    if summary.diagnostics is None:
        raise NothingToDraw(
            "the model keeps no figures by class" if summary.estimate_rows else NO_ESTIMATE
        )
    if len(summary.diagnostics.class_rows) != len(model.classes_):
        raise InputError("the model is damaged: its confusion matrix does not match its classes")
    return summary.diagnostics


def is_weighted(diagnostics: Diagnostics) -> bool:
    return not np.allclose(diagnostics.confusion.sum(axis=1), diagnostics.class_rows)


def contributions(model: Any) -> pd.DataFrame:
    """Largest `share` first: of the probability for a formula, and of the members for bagging."""
    reliance = summary_of(model).reliance
    if not is_fusion(model):
        table = model.composition_.groupby("learner", sort=False, as_index=False)["share"].sum()
    elif reliance is None or len(reliance) != len(model.formula_.learners):
        raise NothingToDraw("the model keeps no contributions")
    else:
        table = pd.DataFrame(reliance, columns=["share", "labels"])
        table.insert(0, "learner", model.formula_.learners)
    if table.empty:
        raise NothingToDraw("the model uses no learner")
    return table.sort_values("share", ascending=False, kind="stable")


def class_figures(model: Any) -> pd.DataFrame:
    """NaN for the precision of a class never predicted, and the recall of one never held out."""
    diagnostics = diagnostics_of(model)
    matrix = diagnostics.confusion
    right, true, predicted = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
    with np.errstate(invalid="ignore"):
        ratios = {
            "precision": right / predicted,
            "recall": right / true,
            "f1": 2 * right / (true + predicted),
        }
    return pd.DataFrame({"label": model.classes_, "rows": diagnostics.class_rows, **ratios})


def commonest_mistakes(model: Any, most: int) -> list[dict[str, Any]]:
    matrix, classes = diagnostics_of(model).confusion, model.classes_
    mistakes = matrix * ~np.eye(len(matrix), dtype=bool)
    largest = np.argsort(-mistakes, axis=None, kind="stable")[:most]
    return [
        {
            "true": classes[true],
            "predicted": classes[predicted],
            "rows": matrix[true, predicted],
            "share": matrix[true, predicted] / matrix[true].sum(),
        }
        for true, predicted in zip(*np.unravel_index(largest, matrix.shape), strict=True)
        if mistakes[true, predicted] > 0
    ]
