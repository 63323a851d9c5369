"""Matplotlib and Jinja2 are optional, so they are imported here when first needed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evoensemble._errors import InputError
from evoensemble._extras import install_hint
from evoensemble.inspection._facts import unit_of
from evoensemble.model._model import Model
from evoensemble.report._style import shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Inches. At this width the text is still legible when a phone scales the figure to fit.
WIDTH, HEIGHT = 4.7, 3.3


def plot_extra(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        library = module.partition(".")[0]
        raise InputError(f"reports and plots need {library}: {install_hint('plot')}") from None


class FreeAxes:
    """Asks a plot for a figure of its own size that pyplot, and so any window, never sees."""


def axes(ax: Any, width: float = WIDTH, height: float = HEIGHT) -> "Axes":
    if ax is None or ax is FreeAxes:
        create = (
            plot_extra("matplotlib.pyplot").figure
            if ax is None
            else plot_extra("matplotlib.figure").Figure
        )
        ax = create(figsize=(width, height), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(value: object, most: int | None = 22) -> str:
    """Users' text, in which Matplotlib will not read dollar signs as maths."""
    text = shown(value, most)
    reads_maths = plot_extra("matplotlib").rcParams["text.parse_math"]
    return text.replace("$", r"\$") if reads_maths else text


def in_units(label: str, model: Model) -> str:
    return f"{label} ({literal(unit)})" if (unit := unit_of(model)) else label


def whole_ticks(axis: Any) -> None:
    ticker = plot_extra("matplotlib.ticker")
    axis.set_major_locator(ticker.MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5]))


def percent_ticks(axis: Any, most: int = 5) -> None:
    ticker = plot_extra("matplotlib.ticker")
    axis.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 5]))
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{100 * value:.4g}%"))


def legend_above(ax: "Axes", columns: int = 3, **options: Any) -> None:
    """Outside the axes, where it can hide no point, and above an axis's factor such as 1e12."""
    formatter = ax.yaxis.get_major_formatter()
    formatter.format_ticks(list(ax.get_yticks()))
    ax.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1.07 if formatter.get_offset() else 1),
        ncols=columns,
        frameon=False,
        fontsize="small",
        handlelength=1.4,
        handletextpad=0.3,
        columnspacing=0.7,
        borderaxespad=0.1,
        **options,
    )
