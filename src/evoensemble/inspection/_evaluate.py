"""A model's scores on labelled rows."""

from typing import Any

import numpy as np
import pandas as pd

from evoensemble._errors import InputError, listing, notify
from evoensemble.data._words import counted
from evoensemble.metrics._metric import LOG_LOSS, NUMERIC_METRICS, Predictions, cost_metric
from evoensemble.metrics._numeric import outside_domain
from evoensemble.metrics._summary import estimates
from evoensemble.metrics._uncertainty import standard_error
from evoensemble.model._model import Model

_USUAL_COVERAGE = 0.9


def evaluate(
    model: Model,
    X: Any,
    labels: pd.Series,
    weights: np.ndarray,
    costs: np.ndarray | None,
    source: str,
) -> tuple[dict[str, float], dict[str, float], dict[str, Any]]:
    """Each metric on the rows that have a label, its standard error, and any threshold's figures.

    Notices name `source`.
    """
    known, n_classes = labels.notna().to_numpy(), model.target.n_outputs
    y = model.target.encode(labels := labels[known])
    probabilities, chosen = (values[known] for values in model.predict(X))
    if (new := y < 0).any():
        codes, unseen = pd.factorize(labels[new])
        notify(
            f"{source}: {counted(int(new.sum()), 'row')} with a label that the model never saw,"
            f" counted as errors: {listing(unseen)}"
        )
        if len(unseen) > n_classes:  # one stand-in class keeps the matrices small
            codes[:] = 0
        y[new] = n_classes + codes
        probabilities = np.pad(probabilities, ((0, 0), (0, codes.max() + 1)))
        if costs is not None:
            costs = np.pad(costs, (0, codes.max() + 1), constant_values=costs.max())
    metric = LOG_LOSS if costs is None else cost_metric(costs)
    values, errors = estimates(Predictions(y, weights[known], probabilities, chosen), None, metric)
    return values, errors, _at_threshold(model, y, chosen, weights[known])


def _at_threshold(
    model: Model, y: np.ndarray, chosen: np.ndarray, weights: np.ndarray
) -> dict[str, Any]:
    """As `threshold_figures`; empty if none is set."""
    if (threshold := model.threshold) is None:
        return {}
    flagged, true = chosen == threshold.position, y == threshold.position
    hits, n_flagged, n_true = (weights[rows].sum() for rows in (flagged & true, flagged, true))
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "label": model.target.plain_classes[threshold.position],
            "value": threshold.value,
            "precision": hits / n_flagged,
            "recall": hits / n_true,
            "share": n_flagged / weights.sum(),
            "lift": hits / n_flagged * weights.sum() / n_true,
        }


def evaluate_numbers(
    model: Model,
    X: Any,
    labels: pd.Series,
    weights: np.ndarray,
    coverage: float | None,
    source: str,
) -> tuple[dict[str, float], dict[str, float], dict[str, float]]:
    """Metrics and their errors; then any intervals' level, coverage and mean width."""
    y = model.target.encode(labels)
    if not (known := ~np.isnan(y) & (weights > 0)).any():
        raise InputError(f"{source}: no row has both a label and a weight above zero")
    y, weights, intervals = y[known], weights[known], {}
    if coverage is None and model.summary.residuals is None:
        predicted = model.predict(X).decisions
    else:
        coverage = coverage or _USUAL_COVERAGE
        (_, predicted), bounds = model.predict_interval(X, coverage)
        lower, upper = bounds[known].T
        intervals = {
            "interval": coverage,
            "coverage": float(np.average((lower <= y) & (y <= upper), weights=weights)),
            "interval_width": float(np.average(upper - lower, weights=weights)),
        }
    predictions = Predictions.of_numbers(y, weights, predicted[known])
    values, errors = dict.fromkeys(NUMERIC_METRICS, np.nan), dict.fromkeys(NUMERIC_METRICS, np.nan)
    partial: dict[str, list[str]] = {}
    for name, metric in NUMERIC_METRICS.items():
        outside, fault = outside_domain(name, y)
        if len(outside):
            rows = f"{counted(len(outside), 'row')} where the target is {fault}"
            partial.setdefault(rows, []).append(name)
        if len(outside) < len(y):
            inside = predictions.take(np.delete(np.arange(len(y)), outside))
            values[name], errors[name] = metric.value(inside), standard_error(metric, inside, None)
    for rows, names in partial.items():
        notify(f"{source}: left out of {' and '.join(names)}: {rows}")
    return values, errors, intervals
