"""Ctrl-C as a request to finish early."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Interrupt:
    """Until there is something to finish with, and the second time, Ctrl-C raises as usual."""

    on_request: Callable[[], None] | None = None
    can_finish: bool = False
    requested: bool = False

    def __call__(self) -> bool:
        return self.requested

    def handle(self, *_: object) -> None:
        if self.requested or not self.can_finish:
            raise KeyboardInterrupt
        self.requested = True
        if self.on_request is not None:
            self.on_request()


class _Watch(threading.local):
    interrupt: Interrupt | None = None


_WATCH = _Watch()


def current_interrupt() -> Interrupt:
    """That of this thread's `finishing_early` block, or one that never comes."""
    return _WATCH.interrupt or Interrupt()


@contextmanager
def finishing_early(
    on_request: Callable[[], None] | None = None, *, then_raise: bool = True
) -> Iterator[None]:
    """Let the block finish after a first Ctrl-C, then raise it, so that a loop of fits stops too.

    It does nothing inside another such block, off the main thread, or under a handler of the
    program's own.
    """
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    interrupt = _WATCH.interrupt = Interrupt(on_request)
    try:
        signal.signal(signal.SIGINT, interrupt.handle)
        yield
    finally:
        _WATCH.interrupt = None
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if interrupt.requested and then_raise:
        raise KeyboardInterrupt("the fit was finished early, and the model can be used")
