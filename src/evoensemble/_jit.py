"""The one way this package compiles a function.

Numba's disk cache misses edits in other files, so kernels that call each other share a file.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from numba.core import caching, event

from evoensemble import _first_run


class _CompileListener(event.Listener):
    """Numba reports each compilation, but not a load from its cache."""

    def on_start(self, started: event.Event) -> None:
        function = started.data["dispatcher"]
        if function.py_func.__module__.startswith("evoensemble."):
            _first_run.compiling(cached=function.stats.cache_path is not None)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileListener())


def as_argument(array: np.ndarray, dtype: type | None = None) -> np.ndarray:
    """The array, or a copy. Another type, order or a read-only flag would compile a kernel anew."""
    if array.flags.carray and (dtype is None or array.dtype == dtype):
        return array
    return np.array(array, dtype, order="C")


class _ForgivingCache(caching.FunctionCache):
    """A damaged file or a full disk costs a compilation, and nothing more."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling can raise anything
            self._forget()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception:
            self._forget()  # the index is written first, and may now name a stale file

    def _forget(self) -> None:
        with suppress(OSError):
            self.flush()


def _compiler(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    def compile_lazily(function: Callable[..., Any]) -> Any:
        compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
        with suppress(RuntimeError):  # no writable folder for the cache
            compiled._cache = _ForgivingCache(function)  # as `cache=True` sets Numba's own
        return compiled

    return compile_lazily


# Strict IEEE arithmetic.
kernel = _compiler()
# May fuse and reorder, which lets sums vectorise. Tests for NaN stay valid.
reordering_kernel = _compiler(fastmath={"reassoc", "contract"})
# May fuse a multiply with an add, and never sees NaN, so min and max are one instruction each.
finite_kernel = _compiler(fastmath={"contract", "nnan", "nsz"})
