"""Time limits, and Ctrl-C as a request to finish early. No other module reads a clock."""

import copy
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Any

from evoensemble._errors import InputError, notify

Clock = Callable[[], float]


def stopwatch(clock: Clock = time.perf_counter) -> Clock:
    """A function that gives the seconds since now."""
    started = clock()
    return lambda: clock() - started


def cpu_stopwatch() -> Clock:
    return stopwatch(time.process_time)


def seconds_since(timestamp: float) -> float:
    return time.time() - timestamp


@dataclass
class _Interrupt:
    can_finish: bool = False
    requested: bool = False


class TimeBudget:
    """The time that some work may take, from now. None is no limit, and Ctrl-C expires any.

    A budget made from another has its clock, and hears the same Ctrl-C.
    """

    def __init__(self, seconds: Any = None, clock: Clock = time.monotonic) -> None:
        is_number = isinstance(seconds, Real) and not isinstance(seconds, bool)
        if seconds is not None and not (is_number and float(seconds) > 0):
            raise InputError(f"time_limit must be a positive number of seconds, not {seconds!r}")
        self.clock, self._started, self._interrupt = clock, clock(), _Interrupt()
        self._end = math.inf if seconds is None else self._started + float(seconds)

    @property
    def limited(self) -> bool:
        return self._end < math.inf

    @property
    def interrupted(self) -> bool:
        return self._interrupt.requested

    @property
    def seconds(self) -> float:
        """Those that it had at first."""
        return self._end - self._started

    def remaining(self) -> float:
        return 0.0 if self.interrupted else max(self._end - self.clock(), 0.0)

    def expired(self, needed: float = 0.0) -> bool:
        """Whether work that takes `needed` seconds would end too late."""
        return self.interrupted or (self.limited and self.clock() + needed >= self._end)

    def share(self, fraction: float) -> "TimeBudget":
        """For a step that may take only this much of what is left."""
        return self.lasting(fraction * (self._end - self.clock())) if self.limited else self

    def reserve(self, seconds: float) -> "TimeBudget":
        """For a step that must leave this much to those after it."""
        return self._until(self._end - seconds) if self.limited else self

    def at_most(self, seconds: float) -> "TimeBudget":
        return self._until(min(self._end, self.clock() + seconds))

    def at_least(self, seconds: float) -> "TimeBudget":
        return self._until(max(self._end, self.clock() + seconds))

    def lasting(self, seconds: float) -> "TimeBudget":
        """So many seconds from now, whenever this one ends."""
        return self._until(self.clock() + seconds)

    def uninterrupted(self) -> "TimeBudget":
        """For work that goes on after Ctrl-C."""
        budget = copy.copy(self)
        budget._interrupt = _Interrupt()
        return budget

    def _until(self, end: float) -> "TimeBudget":
        budget = copy.copy(self)
        budget._started, budget._end = self.clock(), end
        return budget

    def report_overrun(self) -> None:
        if (late := self.clock() - self._end) > max(1, self.seconds / 10):
            notify(
                f"the time limit was overrun by {late:.0f} s, which it took to get a model at all"
            )

    def can_finish_now(self) -> None:
        """Say that there is enough to make a model of."""
        self._interrupt.can_finish = True

    def interrupt(self) -> None:
        """Until there is something to finish with, and the second time, Ctrl-C raises as usual."""
        if self.interrupted or not self._interrupt.can_finish:
            raise KeyboardInterrupt
        self._interrupt.requested = True

    @contextmanager
    def finishing_early(
        self, on_request: Callable[[], None] = lambda: None, *, then_raise: bool = True
    ) -> Iterator[None]:
        """Let the block finish after a first Ctrl-C, then raise it, so that a loop of fits stops.

        Off the main thread, or under a handler of the program's own, Ctrl-C is left alone.
        """

        def handle(*_: object) -> None:
            self.interrupt()
            on_request()

        on_main_thread = threading.current_thread() is threading.main_thread()
        if not on_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        try:
            signal.signal(signal.SIGINT, handle)
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if self.interrupted and then_raise:
            raise KeyboardInterrupt("the fit was finished early, and the model can be used")
