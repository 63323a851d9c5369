"""Thresholds in words and as a table."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from evoensemble._printable import printable
from evoensemble.cli._text import aligned
from evoensemble.model._model import Model
from evoensemble.model._thresholds import class_position, threshold_figures, threshold_frame

_SHARES = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8)  # of the rows flagged
_RATES = ("precision", "recall", "share")


def threshold_table(model: Model, label: Any = None) -> str:
    frame = threshold_frame(model, label)
    nearest = np.unique([(frame["share"] - share).abs().argmin() for share in _SHARES])
    rows = [
        [f"{row['threshold']:.10g}", *(_rate(row[name]) for name in _RATES), f"{row['lift']:.2f}"]
        for row in frame.iloc[nearest].to_dict("records")
    ]
    flagged = printable(str(model.target.classes[class_position(model, label)]))
    return (
        f"Thresholds on the probability of {flagged}, on held-out rows\n"
        f"{aligned([['threshold', *_RATES, 'lift'], *rows])}\n"
        "  Precision: of the flagged rows, those that are right. Recall: of the class, those "
        "flagged.\n  Share: of all rows, those flagged. Lift: precision over that of guessing."
    )


def chosen_threshold(model: Model) -> str:
    """Empty if none is set."""
    figures = threshold_figures(model)
    return "" if figures is None else threshold_sentence(figures, "held-out rows")


def threshold_sentence(figures: Mapping[str, Any], rows: str) -> str:
    text = f"It predicts {figures['label']} from a probability of {figures['value']:.10g}."
    if "share" not in figures:
        return text
    precision, recall, share = (_rate(figures[name]) for name in _RATES)
    return f"{text} That flags {share} of {rows}, with precision {precision} and recall {recall}."


def _rate(value: float) -> str:
    return "unknown" if math.isnan(value) else f"{value:.1%}"
