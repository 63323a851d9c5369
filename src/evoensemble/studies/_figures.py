"""The studies' figures. Only `save_figure` imports Matplotlib."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evoensemble._atomic import atomic_write
from evoensemble._warning_filters import ignoring

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_MARKERS = "osD^vP"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
}


def save_figure(draw: Callable[[Any], None], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(_STYLE), ignoring("Glyph"):
        figure = Figure(layout="constrained")
        draw(figure)
        with atomic_write(path) as stream:
            figure.savefig(stream, format="png", dpi=110, metadata={"Software": None})


def dots(
    panels: Mapping[str, pd.DataFrame],
    label: str,
    figure: Any,
    limits: tuple[float, float] | None = None,
) -> None:
    """A panel for each frame, a line for each of its rows, and a marker for each column."""
    first = next(iter(panels.values()))
    figure.set_size_inches(3 + 3.6 * len(panels), 1.6 + 0.2 * max(len(first), 6))
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, frame) in zip(all_axes, panels.items(), strict=True):
        for index, (name, values) in enumerate(frame.reindex(first.index).items()):
            style = {"marker": _MARKERS[index % 6], "color": _COLOURS[index % 7], "alpha": 0.8}
            axes.plot(values, range(len(first)), ls="", ms=4.5, label=name, **style)
        if limits is None:
            axes.axvline(0, color="#333333", lw=0.8, zorder=1)
        axes.set(title=title, xlabel=label, xlim=limits, ylim=(len(first) - 0.3, -0.7))
        axes.set_yticks(range(len(first)), _shortened(first.index))
        axes.grid()
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)


def bars(frame: pd.DataFrame, label: str, figure: Any) -> None:
    """A group of bars for each row."""
    figure.set_size_inches(7, 3.4)
    axes, width = figure.subplots(), 0.8 / frame.shape[1]
    for index, (name, values) in enumerate(frame.items()):
        places = np.arange(len(frame)) - 0.4 + (index + 0.5) * width
        axes.bar(places, values, width, label=name, color=_COLOURS[index])
    axes.set_xticks(range(len(frame)), frame.index)
    axes.set_ylabel(label)
    axes.grid(axis="y")
    axes.legend()


def matrices(panels: Mapping[str, pd.DataFrame], rows: str, columns: str, figure: Any) -> None:
    """Square frames of percentages, on one scale."""
    side = 2.5 + 0.11 * len(next(iter(panels.values())))
    figure.set_size_inches(side * len(panels) + 0.6, side)
    all_axes = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, frame) in zip(all_axes, panels.items(), strict=True):
        image = axes.imshow(frame, vmin=0, vmax=100, cmap="viridis")
        axes.set(title=title, ylabel=rows, xlabel=columns)
        axes.set_yticks(range(len(frame)), _shortened(frame.index), size=7)
        axes.set_xticks(range(frame.shape[1]), _shortened(frame.columns), size=7, rotation=90)
    figure.colorbar(image, ax=all_axes, label="%", shrink=0.7)


def strips(runs: pd.DataFrame, label: str, figure: Any) -> None:
    """For each column: its values, their middle half and their mean."""
    figure.set_size_inches(7, 1.2 + 0.3 * runs.shape[1])
    axes, places = figure.subplots(), range(runs.shape[1])
    band = {"lw": 8, "color": "#c6dcec", "solid_capstyle": "butt"}
    values = [column.dropna() for _, column in runs.items()]
    for place, own in zip(places, values, strict=True):
        axes.plot(
            own.quantile([0.25, 0.75]), [place] * 2, label=None if place else "middle half", **band
        )
        axes.plot(own, [place] * len(own), ".", color="#555555", ms=3, alpha=0.6)
    axes.plot(runs.mean(), places, "D", color=_COLOURS[1], ms=5, label="mean")
    axes.set_yticks(places, _shortened(runs.columns))
    axes.set(xlabel=label, ylim=(len(places) - 0.4, -0.6))
    axes.grid(axis="x")
    figure.legend(loc="outside upper right", ncols=2)


def _shortened(names: pd.Index) -> list[str]:
    return [name if len(name) <= 28 else f"{name[:27]}…" for name in map(str, names)]
