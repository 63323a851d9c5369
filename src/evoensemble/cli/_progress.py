"""What a long command shows on standard error: progress bars, and its answer to Ctrl-C."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from evoensemble._budget import current_interrupt, finishing_early
from evoensemble._errors import notify


@contextmanager
def finishing_on_ctrl_c() -> Iterator[None]:
    with finishing_early(_acknowledge, then_raise=False):
        yield
        if current_interrupt().requested:
            notify("the fit was interrupted; this model is made of what had finished")


def _acknowledge() -> None:
    """Runs in a signal handler, so it cannot use a stream that may be in mid-write."""
    with suppress(OSError):
        os.write(2, b"\nnotice: finishing with what there is; press Ctrl-C again to abort\n")


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None] | None]:
    """Yield a callable of (stage, done, total), or None if nobody is watching."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    tasks: dict[str, TaskID] = {}
    with Progress(*columns, console=Console(stderr=True), transient=True) as bars:

        def update(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage.capitalize())
            bars.update(tasks[stage], completed=done, total=total)

        yield update
