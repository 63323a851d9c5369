"""A fusion model's menu: the formulas on the front of score against size and cost."""

from typing import Any

import numpy as np

from evoensemble.data._words import figure_format
from evoensemble.metrics._metric import headline_metrics
from evoensemble.model._model import Model


def menu_rows(model: Model) -> list[dict[str, Any]]:
    rows = []
    for index, entry in enumerate(model.menu):
        chosen = index == model.summary.point  # its figures follow any threshold
        formula, summary = entry["formula"], model.summary if chosen else entry["summary"]
        shown = dict.fromkeys([summary.metric, *headline_metrics(model.target.numeric)])
        rows.append(
            {
                "point": index + 1,
                "chosen": chosen,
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


def menu_cells(model: Model) -> tuple[list[str], list[tuple[bool, list[str]]]]:
    """The headings, and whether each row is the chosen one, with its text; no rows if no choice."""
    rows, metric, numeric = menu_rows(model), model.summary.metric, model.target.numeric
    metrics = list(dict.fromkeys([metric, headline_metrics(numeric)[0]]))
    columns = {
        "point": [f"{row['point']}{' *' * row['chosen']}" for row in rows],
        "learners": [_names(row["learners"]) for row in rows],
        "nodes": [str(row["size"]) for row in rows],
        "ms a row": [_figure(row["latency_ms"], ".4f") for row in rows],
        "kB": [_figure(np.ceil(row["bytes"] / 1000), ",.0f") for row in rows],
    }
    for name in metrics:
        scores = [row[name] for row in rows]
        columns[name] = list(map(figure_format(scores, name, numeric=numeric), scores))
    columns = {name: cells for name, cells in columns.items() if set(cells) != {"-"}}
    lines = zip(rows, zip(*columns.values(), strict=True), strict=True)
    return list(columns), [(row["chosen"], list(cells)) for row, cells in lines if len(rows) > 1]


def _names(learners: tuple[str, ...], most: int = 6) -> str:
    more = f" and {len(learners) - most} more" * (len(learners) > most)
    return ", ".join(learners[:most]) + more or "none"


def _figure(value: float, form: str) -> str:
    return "-" if np.isnan(value) else format(value, form)
