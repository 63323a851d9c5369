"""How a long step tells whoever is watching how far it has come."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from evoensemble._budget import stopwatch

Progress = Callable[[str, int, int], None]  # the stage, the steps done, and the steps in all

_SHORT_FIT = 3.0  # seconds
_LINE_WIDTH, _BAR_WIDTH = 64, 20
_DISPLAY = threading.Lock()  # a fit within a fit, or within a command, draws nothing of its own


def silent(stage: str, done: int, total: int) -> None:
    """For when nobody is watching."""


@contextmanager
def progress_bars(*, at_once: bool = False) -> Iterator[Progress]:
    """On standard error, if that is a terminal or a notebook. They are wiped in the end."""
    if (display := _display()) is None or not _DISPLAY.acquire(blocking=False):
        yield silent
        return
    with ExitStack() as stack:
        stack.callback(_DISPLAY.release)
        elapsed = stopwatch()
        draw: Progress = silent

        def update(stage: str, done: int, total: int) -> None:
            nonlocal draw
            if draw is silent and (at_once or elapsed() >= _SHORT_FIT):
                draw = display(stack)
            draw(stage.capitalize(), done, total)

        yield update


def _display() -> Callable[[ExitStack], Progress] | None:
    from multiprocessing import parent_process

    if parent_process() or threading.current_thread() is not threading.main_thread():
        return None  # the workers of a parallel grid search would write over each other
    if any(kind.__module__.startswith("ipykernel") for kind in type(sys.stderr).__mro__):
        return _notebook_line
    try:
        return _terminal_bars if sys.stderr.isatty() else None
    except (AttributeError, ValueError):  # there is no stream, or it is closed
        return None


def _terminal_bars(stack: ExitStack) -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, TaskID, TimeElapsedColumn
    from rich.progress import Progress as Bars

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    # Redirected, what a program prints to a file or a pipe would land on the terminal.
    bars = Bars(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    stack.enter_context(bars)
    tasks: dict[str, TaskID] = {}

    def draw(stage: str, done: int, total: int) -> None:
        if stage not in tasks:
            tasks[stage] = bars.add_task(stage)
        bars.update(tasks[stage], completed=done, total=total)

    return draw


def _notebook_line(stack: ExitStack) -> Progress:
    """A notebook cannot move the cursor up, and rich's bars would need ipywidgets there."""
    stream, shown = sys.stderr, ""

    def write(text: str) -> None:
        nonlocal shown
        if text != shown:
            stream.write(f"\r{(shown := text):{_LINE_WIDTH}}\r")  # the stream sends it in time

    def draw(stage: str, done: int, total: int) -> None:
        bar = "#" * (_BAR_WIDTH * done // max(total, 1))
        write(f"{stage} [{bar:{_BAR_WIDTH}}] {done}/{total}")

    stack.callback(write, "")
    return draw
