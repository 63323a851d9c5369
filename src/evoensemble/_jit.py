"""The one way this package compiles a function.

Numba's disk cache misses edits in other files, so kernels that call each other share a file.
"""

import gc
import inspect
import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba import extending, types
from numba.core import caching, event

from evoensemble import _first_run

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SINGLE_ROWS = 20  # calls; whoever keeps sending one row at a time cares for latency
_deferring = True


class _CompileListener(event.Listener):
    """Numba reports each compilation, one at a time, but not a load from its cache."""

    def __init__(self) -> None:
        self._paused: list[bool] = []  # for each compilation under way

    def on_start(self, started: event.Event) -> None:
        function = started.data["dispatcher"]
        is_ours = function.py_func.__module__.startswith("evoensemble.")
        self._paused.append(is_ours and gc.isenabled())
        if is_ours:
            gc.disable()  # the compiler's many objects would set off full collections
            if len(self._paused) == 1:
                _first_run.compiling(cached=function.stats.cache_path is not None)

    def on_end(self, ended: event.Event) -> None:
        if self._paused and self._paused.pop():
            gc.enable()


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

    def is_empty(self) -> bool:
        with suppress(Exception):
            return not self._cache_file._load_index()
        return False

    def _forget(self) -> None:
        with suppress(OSError):
            self.flush()


def _options(*fastmath: str, allocates: bool = False) -> dict[str, Any]:
    """Without Numba's runtime, which counts references to arrays, compiling takes a third less."""
    lean = {"_nrt": allocates, "no_rewrites": not allocates, "no_cfunc_wrapper": True}
    return {"error_model": "numpy", "fastmath": set(fastmath), **lean}


def _compiler(*fastmath: str, allocates: bool = False) -> Callable[[Callable[..., Any]], Any]:
    def compile_lazily(function: Callable[..., Any]) -> Any:
        compiled: Any = numba.njit(nogil=True, **_options(*fastmath, allocates=allocates))(function)
        with suppress(RuntimeError):  # no writable folder for the cache
            compiled._cache = _ForgivingCache(function)  # as `cache=True` sets Numba's own
        return compiled

    return compile_lazily


def _helper(*fastmath: str) -> Callable[[_Function], _Function]:
    return lambda function: extending.register_jitable(**_options(*fastmath))(function)


# Strict IEEE arithmetic.
kernel = _compiler()
# May fuse and reorder, which lets sums vectorise. Tests for NaN stay valid.
reordering_kernel = _compiler("reassoc", "contract")
# May fuse a multiply with an add, and never sees NaN, so min and max are one instruction each.
finite_kernel = _compiler("contract", "nnan", "nsz")
# Only these two may make an array, return one, or assign one to a slice.
allocating_kernel = _compiler(allocates=True)
allocating_reordering_kernel = _compiler("reassoc", "contract", allocates=True)
# A helper is compiled into the kernels that call it, and stays a plain function for Python.
helper = _helper()
reordering_helper = _helper("reassoc", "contract")
finite_helper = _helper("nnan", "nsz")  # it rounds as NumPy does


def deferred(seconds: float, cost: Callable[..., tuple[int, float]]) -> Callable[[Any], Any]:
    """Run a kernel that is not in the cache as Python, until that has taken about `seconds`.

    From the arguments, `cost` gives the number of rows and the microseconds that Python needs.
    Both ways must agree to the bit, or a first run would differ from the next.
    """

    def defer(compiled: Any) -> Any:
        compile_for, left = compiled._compile_for_args, None

        def plainly(*arguments: Any) -> Any:
            with np.errstate(all="ignore"):
                return compiled.py_func(*arguments)

        def choose(*arguments: Any) -> Any:
            nonlocal left
            if left is None:
                cache = compiled._cache
                left = seconds * (not isinstance(cache, _ForgivingCache) or cache.is_empty())
            n_rows, microseconds = cost(*arguments)
            left -= max(microseconds / 1e6, seconds / _SINGLE_ROWS * (n_rows == 1))
            return plainly if _deferring and left > 0 else compile_for(*arguments)

        compiled._compile_for_args = choose  # Numba asks it what to call, if it has no code yet
        compiled.cost = cost
        return compiled

    return defer


def cache_folder() -> str | None:
    """Where compiled code is kept, if anywhere."""
    path = kernel(stop_deferring).stats.cache_path
    return path and str(Path(path).parent)


def stop_deferring() -> None:
    global _deferring
    _deferring = False


# With these, one loop is vector code when compiled and a few NumPy calls when deferred.


def lanes(count: int) -> Iterable[Any]:
    """`range`, for a loop whose turns are independent. Python takes them all at once."""
    return (slice(0, count),)


def at(start: int, lane: Any) -> Any:
    """`start + lane`. It is unsigned, since the test for a negative index stops vectorisation."""
    return slice(start, start + lane.stop)


def pick(condition: Any, yes: Any, no: Any) -> Any:
    """`yes if condition else no`, for two values of one type."""
    return np.where(condition, yes, no)


def every(condition: Any) -> bool:
    """Whether it holds in all the lanes of this turn."""
    return bool(condition.all())


def exp(values: Any) -> Any:
    """The C library's, in float64. NumPy's own may round otherwise."""
    return np.fromiter(map(math.exp, values.tolist()), np.float64, len(values))


def _compile_as(function: Any, result: Any, lower: Callable[..., Any], *accepted: Any) -> None:
    """Numba emits these in place, which takes no compilation of their own."""

    def typer(*arguments: Any) -> Any:
        return result(*arguments)

    typer.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    extending.type_callable(function)(lambda context: typer)
    extending.lower_builtin(function, *accepted)(lower)


def _like(function: Any) -> Callable[..., Any]:
    return lambda context, builder, typed, values: context.get_function(function, typed)(
        builder, values
    )


_compile_as(lanes, lambda _: types.range_state64_type, _like(range), types.int64)
_compile_as(every, lambda _: types.boolean, _like(bool), types.boolean)
_compile_as(exp, lambda _: types.float64, _like(math.exp), types.float64)
_compile_as(
    at,
    lambda *_: types.uint64,
    lambda _, builder, typed, values: builder.add(*values, flags=["nsw"]),
    *(types.int64, types.int64),
)
_compile_as(
    pick,
    lambda _, yes, no: yes if yes == no else None,
    lambda _, builder, typed, values: builder.select(*values),
    *(types.boolean, types.Any, types.Any),
)
