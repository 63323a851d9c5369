"""The one error and the one warning that users see."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice

_COLLECTED = ContextVar[list[str] | None]("collected", default=None)


class InputError(ValueError):
    """A file, table, formula or setting cannot be used. The message names the cause.

    Examples
    --------
    >>> from evoensemble import Formula, InputError
    >>> try:
    ...     Formula.parse("rf +")
    ... except InputError as error:
    ...     print(isinstance(error, ValueError))
    True
    """


class EvoensembleWarning(UserWarning):
    """Something was guessed, skipped or changed, and the work went on.

    Examples
    --------
    To stop at any such notice:

    >>> import warnings
    >>> from evoensemble import EvoensembleWarning
    >>> warnings.simplefilter("error", EvoensembleWarning)
    """


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Put the name of a file or data set before the message."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def notify(message: str) -> None:
    if (collected := _COLLECTED.get()) is None:
        warnings.warn(message, EvoensembleWarning, stacklevel=3)
    else:
        collected.append(message)


@contextmanager
def collected_notices() -> Iterator[list[str]]:
    """This thread's notices go into the list, for a worker that has nobody to tell."""
    token = _COLLECTED.set(notices := list[str]())
    try:
        yield notices
    finally:
        _COLLECTED.reset(token)


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items for a one-line message."""
    remaining = iter(items)
    shown = ", ".join(repr(str(item)) for item in islice(remaining, most))
    hidden = sum(1 for _ in remaining)
    return f"{shown} and {hidden} more" if hidden else shown
