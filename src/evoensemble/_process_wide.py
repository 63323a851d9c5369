"""Settings that belong to the whole process, which fits on several threads may need at once."""

import ctypes
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, ParamSpec

from threadpoolctl import ThreadpoolController

P = ParamSpec("P")


def held_jointly(
    setting: Callable[P, AbstractContextManager[Any]],
) -> Callable[P, AbstractContextManager[None]]:
    """The first thread to enter sets it, and the last to leave restores what was before.

    If each restored what it had found, the later of two would restore the earlier one's for good.
    """
    lock, held, n_holders = threading.Lock(), ExitStack(), 0

    @contextmanager
    def hold(*arguments: P.args, **options: P.kwargs) -> Iterator[None]:
        nonlocal n_holders
        with lock:
            if not n_holders:
                held.enter_context(setting(*arguments, **options))
            n_holders += 1
        try:
            yield
        finally:
            with lock:
                n_holders -= 1
                if not n_holders:
                    held.close()

    return hold


def _limit(pools: ThreadpoolController, user_api: str) -> AbstractContextManager[Any]:
    return pools.select(user_api=user_api).limit(limits=1)


_limit_jointly = held_jointly(_limit)


def return_freed_memory() -> None:
    """glibc keeps small freed blocks for itself, though a large array cannot use them."""
    if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), "malloc_trim"):
        library.malloc_trim(0)


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit of BLAS belongs to the process, and that of OpenMP to the calling thread."""
    pools = ThreadpoolController()
    with _limit_jointly(pools, "blas"), _limit(pools, "openmp"):
        yield
