"""The one way this package compiles a function.

Numba's disk cache misses edits in other files, so kernels that call each other share a file.
"""

from collections.abc import Callable
from typing import Any

import numba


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
