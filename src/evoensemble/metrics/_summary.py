"""What a fitted model remembers about its own quality."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np

from evoensemble._records import record, require
from evoensemble.formula._formula import Formula
from evoensemble.metrics._diagnostics import Diagnostics, NumericDiagnostics, require_figures
from evoensemble.metrics._intervals import ResidualTable
from evoensemble.metrics._metric import (
    ALL_METRICS,
    Metric,
    Predictions,
    headline_metrics,
    metrics_for,
)
from evoensemble.metrics._thresholds import ThresholdTable
from evoensemble.metrics._uncertainty import standard_error

Columns = dict[str, tuple[Any, ...]]


@record
class Summary:
    """Its scores come from rows that the search did not see.

    `history`, `reliance` and `member_pairs` describe the search and its winner, and are no scores.

    `menu` lists the formulas on offer, and `point` is this one's place in it.
    """

    metric: str
    outcome: str
    note: str
    estimate: dict[str, float]
    standard_errors: dict[str, float]
    estimate_rows: int
    leaderboard: Columns
    history: Columns
    diagnostics: Diagnostics | NumericDiagnostics | None = None
    reliance: np.ndarray | None = None  # for each learner of a formula; see `reliance` in search
    member_pairs: np.ndarray | None = None  # for bagging; see kappa_error_pairs
    menu: "tuple[MenuPoint, ...]" = ()
    point: int = 0
    refit: "RefitFacts | None" = None
    residuals: ResidualTable | None = None  # for a number's intervals
    thresholds: ThresholdTable | None = None  # for two classes
    importance: np.ndarray | None = None  # for each used column: the rise in loss, and its error

    @property
    def found_nothing(self) -> bool:
        return self.outcome in ("class shares", "constant")

    @property
    def refitted(self) -> bool:
        """Whether it describes an earlier fit of the same learners, on other rows."""
        return bool((self.refit or {}).get("refitted"))

    @property
    def whose_rows(self) -> str:
        """To follow "rows", if they are not simply those that the learners were fitted on."""
        sampled = "rows_seen" in (self.refit or {})
        return " of the earlier data" if self.refitted else " of the sample" * sampled

    def check(self) -> None:
        require(self.estimate.keys() == self.standard_errors.keys(), "the estimate is incomplete")
        for table in (self.leaderboard, self.history):
            require(len(set(map(len, table.values()))) <= 1, "a table's columns differ in length")
        require(
            isinstance(self.diagnostics, Diagnostics | NumericDiagnostics | None), "bad diagnostics"
        )
        require(isinstance(self.thresholds, ThresholdTable | None), "bad thresholds")
        require(isinstance(self.residuals, ResidualTable | None), "bad residuals")
        for name in ("reliance", "member_pairs", "importance"):
            if getattr(self, name) is not None:
                require_figures(getattr(self, name), name, None, 2)
        require(isinstance(self.refit, dict | None), "refit has the wrong type")
        require(isinstance(self.menu, tuple), "the menu has the wrong type")
        require(type(self.point) is int and 0 <= self.point < max(len(self.menu), 1), "bad point")
        for entry in self.menu:
            fields: Mapping[str, Any] = entry
            typed = isinstance(fields, dict) and all(
                key in fields and isinstance(fields[key], kind)
                for key, kind in MenuPoint.__annotations__.items()
            )
            require(typed, "a point of the menu is damaged")
            own = entry["summary"]
            require(own.estimate.keys() == self.estimate.keys() and not own.menu, "bad menu")


class MenuPoint(TypedDict):
    formula: Formula
    summary: Summary  # which has no menu
    latency: float  # milliseconds a row; NaN if unknown, as are the bytes
    bytes: float
    max_learners: int | None  # the limits within which the point was found
    max_latency: float | None


class RefitFacts(TypedDict, total=False):
    """What learners need, to be fitted as the first were: for another point, or on new rows."""

    seed: int
    rows: int
    rows_seen: int  # by any learner, of a table in partitions; `rows` were the sample
    digest: str  # of the data set
    refitted: bool  # on other rows than those that the summary describes
    monotone: tuple[tuple[int, int], ...]  # features, and the ways that they must go
    built_in: dict[str, str]  # the built-in learners of a list that could not be saved whole
    features: tuple[tuple[str, float], ...]  # with their gains; empty if the search kept none
    recipes: dict[str, Any]  # of evolved learners: (kind, ((setting, value), ...), columns or None)


def as_columns(rows: Sequence[Mapping[str, Any]]) -> Columns:
    return {key: tuple(row[key] for row in rows) for key in rows[0]} if rows else {}


def estimates(
    predictions: Predictions | None, groups: np.ndarray | None, chosen: Metric
) -> tuple[dict[str, float], dict[str, float]]:
    """Every metric and its standard error; NaN if no rows could be held out."""
    metrics = {chosen.name: chosen, **metrics_for(chosen.numeric)}
    if predictions is None:
        return dict.fromkeys(metrics, np.nan), dict.fromkeys(metrics, np.nan)
    return (
        {name: metric.value(predictions) for name, metric in metrics.items()},
        {name: standard_error(metric, predictions, groups) for name, metric in metrics.items()},
    )


def leaderboard(
    entries: Mapping[tuple[str, str], Predictions], chosen: Metric, others: Columns | None = None
) -> Columns:
    """One row for each (name, kind) and each row of `others`, best first by the chosen metric."""
    metrics = {chosen.name: chosen} | {n: ALL_METRICS[n] for n in headline_metrics(chosen.numeric)}
    rows: list[dict[str, Any]] = [
        {"name": name, "kind": kind} | {key: m.value(predictions) for key, m in metrics.items()}
        for (name, kind), predictions in entries.items()
    ]
    if others:
        rows += [dict(zip(others, row, strict=True)) for row in zip(*others.values(), strict=True)]
    rows.sort(key=lambda row: np.nan_to_num(-chosen.sign * row[chosen.name], nan=np.inf))
    return as_columns(rows)
