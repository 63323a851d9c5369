"""A long command's answer to Ctrl-C."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from evoensemble._budget import TimeBudget
from evoensemble._errors import notify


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
