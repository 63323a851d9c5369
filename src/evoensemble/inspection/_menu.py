"""A fusion model's menu: the formulas on the front of score against size and cost."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from evoensemble._errors import InputError
from evoensemble._records import require
from evoensemble.formula._formula import Formula
from evoensemble.metrics._summary import Summary


def _entries(model: Any) -> tuple[dict[str, Any], ...]:
    """A file from before the menu offers its own formula alone."""
    summary = model._fitted_summary()
    unknown = {"latency": np.nan, "bytes": np.nan, "max_learners": None, "max_latency": None}
    return summary.menu or ({"formula": model.formula_, "summary": summary, **unknown},)


def menu_rows(model: Any) -> list[dict[str, Any]]:
    entries, rows = _entries(model), []
    for index, entry in enumerate(entries):
        formula, summary = entry["formula"], entry["summary"]
        shown = dict.fromkeys([summary.metric, "accuracy", "log_loss"])
        rows.append(
            {
                "point": index + 1,
                "chosen": index == model._summary.point,
                "learners": formula.learners,
                "size": formula.size,
                "latency_ms": entry["latency"],
                "bytes": entry["bytes"],
                **{name: summary.estimate[name] for name in shown},
                "standard_error": summary.standard_errors[summary.metric],
                "expression": formula.expression,
            }
        )
    return rows


def menu_cells(model: Any) -> tuple[list[str], list[tuple[bool, list[str]]]]:
    """The headings, and whether each row is the chosen one, with its text; no rows if no choice."""
    rows, metric = menu_rows(model), model._summary.metric
    metrics = list(dict.fromkeys([metric, "accuracy"]))
    columns = {
        "point": [f"{row['point']}{' *' * row['chosen']}" for row in rows],
        "learners": [_names(row["learners"]) for row in rows],
        "nodes": [str(row["size"]) for row in rows],
        "ms a row": [_figure(row["latency_ms"], ".4f") for row in rows],
        "kB": [_figure(np.ceil(row["bytes"] / 1000), ",.0f") for row in rows],
        **{name: [_figure(row[name], ".4f") for row in rows] for name in metrics},
    }
    columns = {name: cells for name, cells in columns.items() if set(cells) != {"-"}}
    lines = zip(rows, zip(*columns.values(), strict=True), strict=True)
    return list(columns), [(row["chosen"], list(cells)) for row, cells in lines if len(rows) > 1]


def _names(learners: tuple[str, ...], most: int = 6) -> str:
    more = f" and {len(learners) - most} more" * (len(learners) > most)
    return ", ".join(learners[:most]) + more or "none"


def _figure(value: float, form: str) -> str:
    return "-" if np.isnan(value) else format(value, form)


def at_point(model: Any, point: Any) -> tuple[Formula, Summary]:
    """What the model's formula and summary become at this point, counted from 1."""
    entries, current = _entries(model), model._summary
    if (
        isinstance(point, bool)
        or not isinstance(point, Integral)
        or not 0 < int(point) <= len(entries)
    ):
        offered = f"points 1 to {len(entries)}" if entries[1:] else "only point 1"
        raise InputError(f"there is no point {point!r}: the menu has {offered}")
    entry = entries[int(point) - 1]
    kept = {"menu": current.menu, "point": int(point) - 1, "refit": current.refit}
    return entry["formula"], replace(entry["summary"], **kept)


def check_menu(model: Any) -> None:
    require(isinstance(model._summary, Summary), "the summary has the wrong type")
    for entry in model._summary.menu:
        require(isinstance(entry.get("formula"), Formula), "a point of the menu has no formula")
        require(entry["formula"]._parts.class_counts() == {len(model.classes_)}, "bad class count")
        known = {entry["summary"].metric, "accuracy", "log_loss"} <= set(entry["summary"].estimate)
        require(known, "a point of the menu has no estimate")
