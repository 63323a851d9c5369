"""The one error and the one warning that users see."""

import warnings
from collections.abc import Iterable
from itertools import islice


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


def notify(message: str) -> None:
    warnings.warn(message, EvoensembleWarning, stacklevel=3)


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items for a one-line message."""
    remaining = iter(items)
    shown = ", ".join(repr(str(item)) for item in islice(remaining, most))
    hidden = sum(1 for _ in remaining)
    return f"{shown} and {hidden} more" if hidden else shown
