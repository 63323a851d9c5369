"""The tables behind the page and the plots, from what a model remembers."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from evoensemble._errors import InputError
from evoensemble.data._numeric_target import NumericTarget
from evoensemble.data._schema import Schema
from evoensemble.features._columns import feature_table
from evoensemble.metrics._diagnostics import Diagnostics, NumericDiagnostics
from evoensemble.metrics._metric import ALL_METRICS
from evoensemble.model._holders import ModelHolder, model_of
from evoensemble.model._model import Model

_METRIC_NAMES = {
    "log_loss": "log-loss",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro-F1",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "mcc": "MCC",
    "brier": "Brier score",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "rmsle": "RMSLE",
    "mape": "MAPE",
    "poisson_deviance": "Poisson deviance",
    "cost": "mean cost",
    "custom": "your metric",
}
NO_ESTIMATE = "no rows could be held out"


class NothingToDraw(InputError):
    """This model lacks what a plot needs, so the page leaves that plot out."""


def evolved_model(model: Any) -> Model:
    """From a fitted ensemble, or the model itself."""
    if isinstance(model, Model):
        return model
    if not isinstance(model, ModelHolder):
        raise InputError(
            f"reports and plots take an evolved ensemble, not a {type(model).__name__}"
        )
    return model_of(model)


def composition(model: Model) -> pd.DataFrame:
    """The bags of each learner and variant, and their share of the vote."""
    counts, size = Counter((m.family, m.name) for m in model.members), len(model.members)
    rows = [
        (family, name.removeprefix(family).removeprefix(", "), count, count / size)
        for (family, name), count in counts.most_common()
    ]
    return pd.DataFrame(rows, columns=["learner", "variant", "bags", "share"])


def front(model: Model) -> pd.DataFrame:
    return pd.DataFrame(model.front, columns=["size_weight", "size", "error"])


def evolved_learners(model: Model) -> dict[str, dict[str, Any]]:
    """The kind, the settings and any subset of columns of each."""
    evolved = {}
    for name, (kind, settings, columns) in (model.summary.refit or {}).get("recipes", {}).items():
        evolved[name] = {"learner": kind, **dict(settings)}
        if columns is not None and isinstance(model.schema, Schema):
            evolved[name]["columns"] = [model.schema.feature_names[index] for index in columns]
    return evolved


def made_features(model: Model) -> pd.DataFrame:
    assert isinstance(model.schema, Schema)
    return feature_table(model.made_features, model.schema)


def searched_for_features(model: Model) -> bool:
    return "features" in (model.summary.refit or {})


def why_no_features(model: Model) -> str:
    if (model.summary.refit or {}).get("features"):
        return "Features were found, but the learners of this formula do without them."
    return "No feature made from the columns helped on held-out rows."


def metric_name(metric: str) -> str:
    return _METRIC_NAMES.get(metric, metric)


def direction(metric: str) -> str:
    lower = metric == "cost" or (metric in ALL_METRICS and ALL_METRICS[metric].sign < 0)
    return f"{'lower' if lower else 'higher'} is better"


def unit_of(model: Model) -> str:
    return model.target.unit if isinstance(model.target, NumericTarget) else ""


def diagnostics_of(model: Model) -> Diagnostics:
    summary = model.summary
    if model.target.numeric:
        raise NothingToDraw(
            "this plot is for classes, and the model predicts a number; try plot_predictions"
        )
    if not isinstance(summary.diagnostics, Diagnostics):
        raise NothingToDraw(
            "the model keeps no figures by class" if summary.estimate_rows else NO_ESTIMATE
        )
    if len(summary.diagnostics.class_rows) != len(model.target.classes):
        raise InputError("the model is damaged: its confusion matrix does not match its classes")
    return summary.diagnostics


def numeric_diagnostics_of(model: Model) -> NumericDiagnostics:
    if not model.target.numeric:
        raise NothingToDraw(
            "this plot is for numbers, and the model predicts classes; try plot_confusion"
        )
    if not isinstance(model.summary.diagnostics, NumericDiagnostics):
        raise NothingToDraw(NO_ESTIMATE)
    return model.summary.diagnostics


def is_weighted(diagnostics: Diagnostics) -> bool:
    return not np.allclose(diagnostics.confusion.sum(axis=1), diagnostics.class_rows)


def contributions(model: Model) -> pd.DataFrame:
    """Largest `share` first: of the members for bagging, and for a formula, see `reliance`."""
    reliance = model.summary.reliance
    if model.formula is None:
        table = composition(model).groupby("learner", sort=False, as_index=False)["share"].sum()
    elif reliance is None or len(reliance) != len(model.formula.learners):
        raise NothingToDraw("the model keeps no contributions")
    else:
        table = pd.DataFrame(reliance, columns=["share", "labels"])
        table.insert(0, "learner", model.formula.learners)
    if table.empty:
        raise NothingToDraw("the model uses no learner")
    return table.sort_values("share", ascending=False, kind="stable")


def class_figures(model: Model) -> pd.DataFrame:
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
    return pd.DataFrame({"label": model.target.classes, "rows": diagnostics.class_rows, **ratios})


def commonest_mistakes(model: Model, most: int) -> list[dict[str, Any]]:
    matrix, classes = diagnostics_of(model).confusion, model.target.classes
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
