"""What a long command shows on standard error: progress bars, and its answer to Ctrl-C."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from evoensemble._budget import TimeBudget
from evoensemble._errors import notify
from evoensemble._progress import Progress, silent


@contextmanager
def finishing_on_ctrl_c(budget: TimeBudget) -> Iterator[None]:
    with budget.finishing_early(_acknowledge, then_raise=False):
        yield
        if budget.interrupted:
            notify("the fit was interrupted; this model is made of what had finished")


def _acknowledge() -> None:
    """Runs in a signal handler, so it cannot use a stream that may be in mid-write."""
    with suppress(OSError):
        os.write(2, b"\nnotice: finishing with what there is; press Ctrl-C again to abort\n")


@contextmanager
def progress_bars() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield silent
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, TaskID, TimeElapsedColumn
    from rich.progress import Progress as Bars

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    tasks: dict[str, TaskID] = {}
    with Bars(*columns, console=Console(stderr=True), transient=True) as bars:

        def update(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage.capitalize())
            bars.update(tasks[stage], completed=done, total=total)

        yield update
