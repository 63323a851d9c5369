"""One row's explanation, cut to what a page can show."""

from typing import Any

import numpy as np
import pandas as pd

from evoensemble.formula._tree import Node
from evoensemble.inspection._explain import explain, one_row, row_machine
from evoensemble.model._model import Model
from evoensemble.report._layout import lay_out
from evoensemble.report._style import figure

_CLASSES_SHOWN = 5


def row_view(model: Model, X: Any, row: int, title: str) -> dict[str, Any]:
    steps = explain(model, X, row)
    chosen = steps["classes"].index(steps["prediction"])
    likeliest = np.lexsort(np.negative([steps["total"], steps["probabilities"]])).tolist()
    view = steps | {
        "title": title,
        "chosen": chosen,
        "shown": list(dict.fromkeys([chosen, *likeliest]))[:_CLASSES_SHOWN],
        "cells": _cells(one_row(model, X, row)),
    }
    if model.formula is not None:
        parts = model.formula._parts
        machine = row_machine(parts, steps["learners"], model.target.n_outputs)

        def value(node: Node) -> str:
            if node.op == "constant":
                return ""
            return f"= {figure(machine.values(node)[chosen, 0], '.3g')}"

        view["tree"] = lay_out(parts, value)
    return view


def _cells(table: Any) -> list[tuple[Any, Any]]:
    if not isinstance(table, pd.DataFrame):
        return []
    cells = table.astype(object).iloc[0]
    return list(cells.where(cells.notna(), "").items())
