"""One row's explanation, cut to what a page can show."""

from typing import Any

import numpy as np
import pandas as pd

from evoensemble.formula._tree import Node
from evoensemble.inspection._explain import COVERAGE, explain, node_values, one_row
from evoensemble.model._model import Model
from evoensemble.report._layout import lay_out
from evoensemble.report._style import amounts, figure

_CLASSES_SHOWN = 5


def row_view(model: Model, X: Any, row: int, title: str) -> dict[str, Any]:
    steps = explain(model, X, row)
    view = steps | {"title": title, "cells": _cells(one_row(model, X, row))}
    if model.target.numeric:
        text = amounts([steps["prediction"], *(steps["interval"] or ())])
        view |= {"chosen": 0, "shown": [0], "coverage": COVERAGE, "text": text}
    else:
        view |= _leading(steps) | {"text": figure}
    if model.formula is not None:
        parts = model.formula._parts

        def value(node: Node) -> str:
            if node.op == "constant":
                return ""
            values = node_values(node, parts, steps["learners"], model.target.n_outputs)
            own = float(values[view["chosen"]])
            # Nodes differ in scale: some are standardised.
            return f"= {amounts([own])(own) if parts.numeric else figure(own, '.3g')}"

        view["tree"] = lay_out(parts, value)
    return view


def _leading(steps: dict[str, Any]) -> dict[str, Any]:
    """The place of the predicted class, and those of the classes that get a column."""
    chosen = steps["classes"].index(steps["prediction"])
    likeliest = np.lexsort(np.negative([steps["total"], steps["probabilities"]])).tolist()
    return {"chosen": chosen, "shown": list(dict.fromkeys([chosen, *likeliest]))[:_CLASSES_SHOWN]}


def _cells(table: Any) -> list[tuple[Any, Any]]:
    if not isinstance(table, pd.DataFrame):
        return []
    cells = table.astype(object).iloc[0]
    return list(cells.where(cells.notna(), "").items())
