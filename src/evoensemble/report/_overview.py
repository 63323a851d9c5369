"""What the report's first page says, for a reader who builds no models."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from evoensemble._errors import InputError
from evoensemble.inspection import _quality
from evoensemble.inspection._cautions import alarms, cautions
from evoensemble.inspection._drivers import clear_drivers, importance
from evoensemble.inspection._facts import NothingToDraw, class_figures
from evoensemble.model._model import Model
from evoensemble.model._thresholds import class_position, threshold_figures
from evoensemble.report._driver_plots import COLUMNS_DRAWN, plot_effect
from evoensemble.report._gains_plot import gains
from evoensemble.report._images import images

_EFFECTS_DRAWN = 6
_SHARES_LISTED = (0.01, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75)


def overview(model: Model) -> dict[str, Any]:
    return {
        "subject": _quality.subject(model),
        "rows": (model.summary.refit or {}).get("rows"),
        "alarms": alarms(model),
        "verdict": _quality.verdict(model),
        "rivals": _quality.rival_cells(model),
        "transparency": _quality.cost_of_transparency(model),
        "drivers": _drivers(model),
        "choice": _choice(model) if model.target.n_outputs == 2 else None,
        "cautions": cautions(model),
    }


def _drivers(model: Model) -> dict[str, Any] | None:
    if model.summary.importance is None or model.summary.found_nothing:
        return None
    table, clear = importance(model), clear_drivers(model).index.tolist()
    plots = {name: partial(_effect, model, name) for name in clear[:_EFFECTS_DRAWN]}
    return {
        "leading": clear,
        "table": list(table.itertuples()),
        "drawn": COLUMNS_DRAWN,
        "effects": images(plots),
    }


def _effect(model: Model, column: Any, ax: Any) -> Any:
    try:
        return plot_effect(model, column, ax)
    except InputError as error:  # a user's estimator may refuse rows that are made up
        raise NothingToDraw(str(error)) from error


def _choice(model: Model) -> dict[str, Any]:
    """Which rows are flagged now, and which would be at other thresholds."""
    position, chosen = class_position(model), threshold_figures(model)
    view: dict[str, Any] = {"label": model.target.plain_classes[position], "chosen": chosen}
    view |= {"now": None, "rows": []}
    with suppress(NothingToDraw):
        view["now"] = class_figures(model).iloc[position]
    if model.summary.found_nothing:
        return view
    with suppress(NothingToDraw):
        table = gains(model)
        nearest = np.abs(table["share"].to_numpy()[:, None] - _SHARES_LISTED).argmin(axis=0)
        rows = table.iloc[np.unique(nearest)].to_dict("records")
        view["example"] = min(rows, key=lambda row: abs(row["share"] - 0.2))
        if chosen:
            rows = [row for row in rows if row["threshold"] != chosen["value"]]
            rows.append(chosen | {"threshold": chosen["value"]})
        view["rows"] = sorted(rows, key=lambda row: -row["threshold"])
    return view
