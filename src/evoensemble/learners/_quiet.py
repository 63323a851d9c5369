"""Silencing the built-in learners' solvers, on threads that may outlive their fit.

`warnings.catch_warnings` cannot: whenever a thread leaves it, the whole program gets back the
filters of the moment when it entered.
"""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

_SOLVING = ContextVar("solving", default=False)
_MANY_CLASSES = re.compile("The number of unique classes is greater than 50%")


class _WhileSolving(type):
    """As a filter's category, it matches only on a thread that is inside `quiet_solvers`."""

    covers: tuple[type, ...]

    def __subclasscheck__(cls, category: type) -> bool:
        return _SOLVING.get() and issubclass(category, cls.covers)


class _SolverWarning(Warning, metaclass=_WhileSolving):
    covers = (ConvergenceWarning, LinAlgWarning)


class _AnyWarning(Warning, metaclass=_WhileSolving):
    covers = (Warning,)


@contextmanager
def quiet_solvers() -> Iterator[None]:
    """Iterations are capped on purpose, and a user could do nothing about these warnings."""
    filters: Any = warnings.filters
    filters[:0] = own = _filters()
    token = _SOLVING.set(True)
    try:
        yield
    finally:
        _SOLVING.reset(token)
        for entry in own:
            if any(each is entry for each in filters):  # `filters_kept` may have taken it out
                with suppress(ValueError):
                    filters.remove(entry)


@contextmanager
def filters_kept() -> Iterator[None]:
    """For the owner of the threads. Afterwards the filters are as they were.

    The list is changed in place, so a library's `catch_warnings` that ends late puts back the
    list that the program is using anyway.
    """
    filters: Any = warnings.filters
    before = filters.copy()
    filters[:0] = _filters()  # these hold even when threads swap the list out of turn
    try:
        yield
    finally:
        filters[:] = before
        warnings.filters = filters


def _filters() -> list[tuple[Any, ...]]:
    kinds = (None, _SolverWarning), (_MANY_CLASSES, _AnyWarning)
    return [("ignore", message, category, None, 0) for message, category in kinds]
