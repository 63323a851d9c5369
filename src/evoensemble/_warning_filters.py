"""Silencing a library's warnings on one thread.

`warnings.catch_warnings` cannot: whenever a thread leaves it, the whole program gets back the
filters of the moment when it entered.
"""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

Kind = type[Warning] | str  # a category, or a pattern for the start of a message

_IGNORED = ContextVar[tuple[Kind, ...]]("ignored", default=())


class _OnThisThread(type):
    """As a filter's category, it matches only on a thread that is inside `ignoring`."""

    def __subclasscheck__(cls, category: type) -> bool:
        if cls is _AnyCategory:
            return bool(_IGNORED.get())
        return any(isinstance(kind, type) and issubclass(category, kind) for kind in _IGNORED.get())


class _ListedCategory(Warning, metaclass=_OnThisThread):
    pass


class _AnyCategory(Warning, metaclass=_OnThisThread):
    pass


@contextmanager
def ignoring(*kinds: Kind) -> Iterator[None]:
    filters: Any = warnings.filters
    filters[:0] = own = _filters(kinds)
    token = _IGNORED.set((*_IGNORED.get(), *kinds))
    try:
        yield
    finally:
        _IGNORED.reset(token)
        for entry in own:
            if any(each is entry for each in filters):  # `filters_kept` may have taken it out
                with suppress(ValueError):
                    filters.remove(entry)


@contextmanager
def filters_kept(*kinds: Kind) -> Iterator[None]:
    """For the owner of threads that ignore these. Afterwards the filters are as they were.

    The list is changed in place, so a library's `catch_warnings` that ends late puts back the
    list that the program is using anyway.
    """
    filters: Any = warnings.filters
    before = [entry for entry in filters if not isinstance(entry[2], _OnThisThread)]
    filters[:0] = _filters(kinds)  # these hold even when threads swap the list out of turn
    try:
        yield
    finally:
        filters[:] = before
        warnings.filters = filters


def _filters(kinds: tuple[Kind, ...]) -> list[tuple[Any, ...]]:
    messages = [(re.compile(kind), _AnyCategory) for kind in kinds if isinstance(kind, str)]
    return [("ignore", *pair, None, 0) for pair in [(None, _ListedCategory), *messages]]
