"""Choosing a threshold from the table that a model keeps, and the figures that follow from it."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from evoensemble._errors import InputError, listing, notify
from evoensemble.metrics._diagnostics import Diagnostics
from evoensemble.metrics._metric import METRICS, Predictions, cost_metric
from evoensemble.metrics._summary import Summary, leaderboard
from evoensemble.metrics._thresholds import Threshold, ThresholdTable
from evoensemble.metrics._uncertainty import standard_error
from evoensemble.model._model import Model

_LEAST_FLAGGED = 20  # held-out rows; the precision of fewer is mostly luck
_IMAGINED_ROWS = 100  # that follow the smooth curve, added to those flagged
_ROUNDING = 1e-6
_RIVALS = ("learner", "baseline")


def class_position(model: Model, label: Any = None) -> int:
    """That of a label. By default the class that the threshold flags, or else the second."""
    if model.target.numeric:
        if label is not None:
            raise InputError("label picks a class, and this model predicts a number")
        return 0
    classes = model.target.classes
    if label is None:
        if len(classes) > 2:
            raise InputError(f"name one of the classes as label: {listing(classes)}")
        return model.threshold.position if model.threshold else 1
    if (position := int(model.target.encode([label])[0])) < 0:
        raise InputError(f"{label!r} is not one of the model's classes, {listing(classes)}")
    return position


def threshold_frame(model: Model, label: Any = None) -> pd.DataFrame:
    """From the highest threshold down. None of them flags nothing."""
    table, position = _table(model), class_position(model, label)
    values, flagged = table.flagged(position)
    some = flagged.sum(axis=1) > 0
    return pd.DataFrame({"threshold": values[some], **_figures(flagged[some], table, position)})


def threshold_figures(model: Model) -> dict[str, Any] | None:
    """The model's own threshold: its `label` and `value`, and what it did on held-out rows."""
    if (threshold := model.threshold) is None:
        return None
    own = {"label": model.target.plain_classes[threshold.position], "value": threshold.value}
    if (table := model.summary.thresholds) is None:
        return own
    figures = _figures(table.rates(threshold)[None] * table.below[-1], table, threshold.position)
    return own | {name: float(each[0]) for name, each in figures.items()}


def with_threshold(model: Model, label: Any = None, **aims: Any) -> Model:
    """One of `value`, `precision`, `recall` and `share` is not None."""
    _require_two_classes(model)
    if len(given := {name: aim for name, aim in aims.items() if aim is not None}) != 1:
        raise InputError("give exactly one of value, precision, recall and share")
    ((name, aim),), position = given.items(), class_position(model, label)
    if isinstance(aim, bool) or not isinstance(aim, Real) or not 0 <= float(aim) <= 1:
        raise InputError(f"{name} must lie between 0 and 1, such as 0.8, not {aim!r}")
    value = float(aim) if name == "value" else _reaching(model, label, name, float(aim))
    threshold = Threshold(position, value)
    return replace(model, threshold=threshold, summary=_restated(model, threshold))


def _require_two_classes(model: Model) -> None:
    if (count := model.target.n_outputs) != 2:
        has = "predicts a number" if model.target.numeric else f"has {count}"
        raise InputError(f"a threshold is for two classes, and this model {has}")


def _table(model: Model) -> ThresholdTable:
    _require_two_classes(model)
    if model.summary.thresholds is None:
        raise InputError(
            "the model keeps no table of thresholds: it is from an earlier release, or held out "
            "too few rows; a threshold can still be set by its value"
        )
    return model.summary.thresholds


def _figures(flagged: np.ndarray, table: ThresholdTable, position: int) -> dict[str, np.ndarray]:
    totals, hits = table.below[-1].astype(np.float64), flagged[:, position]
    with np.errstate(invalid="ignore"):
        precision = hits / flagged.sum(axis=1)
    return {
        "precision": precision,
        "recall": hits / totals[position],
        "share": flagged.sum(axis=1) / totals.sum(),
        "lift": precision * totals.sum() / totals[position],
    }


def _reaching(model: Model, label: Any, name: str, aim: float) -> float:
    """The most rows at this precision or within this share, or the fewest at this recall."""
    frame, n_rows = threshold_frame(model, label), float(_table(model).below[-1].sum())
    if model.summary.found_nothing:  # every row gets one probability, whatever the folds gave
        frame = frame.tail(1)
    elif name == "precision":
        frame = _without_luck(frame, _table(model), class_position(model, label))
    sign = -1 if name == "share" else 1
    if (met := frame[sign * (frame[name] - aim) >= -_ROUNDING]).empty:
        best = frame.iloc[-1 - int(np.argmax(sign * frame[name].to_numpy()[::-1]))]
        reached = sign * np.floor(sign * 1000 * best[name] + _ROUNDING) / 1000
        raise InputError(
            f"no threshold can be relied on for a {name} of {aim:g}; by the held-out rows the "
            f"nearest is {reached:g}, at {best['threshold']:g}, with a recall of "
            f"{best['recall']:.2f}"
        )
    chosen = met.iloc[0 if name == "recall" else -1]
    if name == "precision" and (count := chosen["share"] * n_rows) < 5 * _LEAST_FLAGGED:
        error = np.sqrt(max(aim * (1 - aim), 1 / count) / count)
        notify(
            f"only {count:.0f} held-out rows reach this threshold, so its precision is known to "
            f"about ±{2 * error:.2f}, and may well be lower on new rows"
        )
    return float(chosen["threshold"])


def _without_luck(frame: pd.DataFrame, table: ThresholdTable, position: int) -> pd.DataFrame:
    """The best of many precisions is partly luck, so each is drawn down toward a smooth curve."""
    n_rows, smooth = float(table.below[-1].sum()), table.smoothed().flagged(position)[1]
    smooth, counts = smooth[-len(frame) :], frame["share"] * n_rows
    expected = (smooth[:, position] + 0.5) / smooth.sum(axis=1).clip(_ROUNDING)  # to half a row
    luck = (frame["precision"] - expected).clip(0) * _IMAGINED_ROWS / (_IMAGINED_ROWS + counts)
    enough = counts >= min(_LEAST_FLAGGED, 0.1 * n_rows) - _ROUNDING * n_rows
    return frame.assign(precision=frame["precision"] - luck)[enough]


def _restated(model: Model, threshold: Threshold) -> Summary:
    """The figures that depend on the labels chosen. Without a table they are no longer known."""
    summary, known = model.summary, model.summary.diagnostics
    metrics = METRICS | ({} if model.costs is None else {"cost": cost_metric(model.costs)})
    metrics = {n: m for n, m in metrics.items() if m.of_confusions and n in summary.estimate}
    values, errors = dict.fromkeys(metrics, np.nan), dict.fromkeys(metrics, np.nan)
    diagnostics = None
    if summary.thresholds is not None and isinstance(known, Diagnostics):
        rates = summary.thresholds.rates(threshold)[:, None]
        shares = np.where(np.arange(2) == threshold.position, rates, 1 - rates)
        diagnostics = replace(known, confusion=shares * known.confusion.sum(axis=1)[:, None])
        rows = _as_rows(diagnostics.confusion, shares * known.class_rows[:, None])
        values = {name: metric.value(rows) for name, metric in metrics.items()}
        errors = {name: standard_error(metric, rows, None) for name, metric in metrics.items()}
    board = dict(summary.leaderboard)
    for name in values.keys() & board.keys():
        cells = zip(board[name], board["kind"], strict=True)
        board[name] = tuple(old if kind in _RIVALS else values[name] for old, kind in cells)
    if summary.metric in metrics:
        board = leaderboard({}, metrics[summary.metric], board)
    return replace(
        summary,
        leaderboard=board,
        estimate=summary.estimate | values,
        standard_errors=summary.standard_errors | errors,
        diagnostics=diagnostics,
    )


def _as_rows(confusion: np.ndarray, counts: np.ndarray) -> Predictions:
    whole = np.ceil(counts.ravel() - 1e-3).astype(np.intp)
    cells = np.arange(4).repeat(whole)
    y, chosen = np.divmod(cells, 2)
    weights = confusion.ravel()[cells] / whole[cells]
    return Predictions(y.astype(np.int32), weights, np.eye(2)[chosen], chosen)
