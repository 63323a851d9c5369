"""The one way this package compiles a function.

Numba's disk cache misses edits in other files, so kernels that call each other share a file.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import event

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


def _compiler(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    def compile_lazily(function: Callable[..., Any]) -> Any:
        settings = {"nogil": True, "error_model": "numpy", **options}
        try:
            return numba.njit(cache=True, **settings)(function)
        except RuntimeError:  # no writable folder for the cache
            return numba.njit(**settings)(function)

    return compile_lazily


# Strict IEEE arithmetic.
kernel = _compiler()
# May fuse and reorder, which lets sums vectorise. Tests for NaN stay valid.
reordering_kernel = _compiler(fastmath={"reassoc", "contract"})
# May fuse a multiply with an add, and never sees NaN, so min and max are one instruction each.
finite_kernel = _compiler(fastmath={"contract", "nnan", "nsz"})
