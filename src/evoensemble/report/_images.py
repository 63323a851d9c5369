"""Plots as images that a page can hold."""

import base64
import io
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from evoensemble._warning_filters import ignoring
from evoensemble.inspection._facts import NothingToDraw
from evoensemble.report._axes import FreeAxes, plot_extra

_PLOT_STYLE = {
    "svg.fonttype": "none",  # the browser sets the text, so it has every script's letters
    "svg.hashsalt": "evoensemble",  # the same model gives the same bytes
    "font.size": 11,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.edgecolor": "#8a94a3",
    "axes.axisbelow": True,
}


def images(plots: Mapping[Any, Callable[[Any], Any]]) -> dict[Any, str]:
    """The address of each that has something to draw. A plot takes its axes."""
    drawn = {}
    with (
        plot_extra("matplotlib.style").context(["default", _PLOT_STYLE]),
        ignoring("Glyph .* missing|Matplotlib currently does not support"),
    ):
        for name, plot in plots.items():
            with suppress(NothingToDraw):
                drawn[name] = _as_image(plot(FreeAxes).figure)
    return drawn


def _as_image(figure: Any) -> str:
    """As an image, an SVG's ids and styles cannot clash with those of the page."""
    stream = io.BytesIO()
    figure.savefig(
        stream, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    return f"data:image/svg+xml;base64,{base64.b64encode(stream.getvalue()).decode()}"
