"""A thread that can be told to give up, as the main one is by Ctrl-C."""

import atexit
import ctypes
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context

from evoensemble._budget import TimeBudget

# An exception inside these could leave a module half imported, or a lock held.
_NOT_TO_BE_DISTURBED = ("importlib", "numba", "llvmlite", "threading", "logging", "threadpoolctl")
_PATIENCE_AT_EXIT = 2.0


class _Stop(BaseException):
    """No learner catches this, as some do KeyboardInterrupt."""


class Stoppable(threading.Thread):
    def __init__(self, work: Callable[[], None]) -> None:
        super().__init__(name="evoensemble-fit", daemon=True)
        self._work, self._variables = work, copy_context()

    def run(self) -> None:
        with suppress(_Stop):
            self._variables.run(self._work)

    def stop(self) -> None:
        """Returns at once. The work ends when it next runs Python code."""
        threading.Thread(target=self._insist, daemon=True).start()

    def _insist(self) -> None:
        while self.is_alive():
            if self._can_be_disturbed():
                thread, error = ctypes.c_ulong(self.ident or 0), ctypes.py_object(_Stop)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, error)
                self.join(0.5)
            self.join(0.01)

    def _can_be_disturbed(self) -> bool:
        frame, depth = sys._current_frames().get(self.ident or 0), 0
        while frame is not None and frame.f_code is not Stoppable.run.__code__:
            if str(frame.f_globals.get("__name__")).startswith(_NOT_TO_BE_DISTURBED):
                return False
            frame, depth = frame.f_back, depth + 1
        return frame is not None and depth > 1


@atexit.register
def _let_stopped_fits_end() -> None:
    """A library that is unloaded under a running fit can crash the process."""
    patience = TimeBudget(_PATIENCE_AT_EXIT)
    for thread in threading.enumerate():
        if isinstance(thread, Stoppable):
            thread.join(patience.remaining())
