"""A table on its way in from a file."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Request:
    """The user's options, and what a fitted model leads a reader to expect."""

    encoding: str | None = None
    sep: str | None = None
    decimal: str | None = None
    header: int | None = None  # a line number from 1, or 0 for none
    sheet: str | int | None = None
    path: str | None = None  # set where pandas can parse the file itself as UTF-8
    known_names: tuple[str, ...] = ()
    known_values: frozenset[str] = frozenset()
    known_decimal: str | None = None
    format_1: bool = False  # such a model is fed the cells that its own release would feed it
    notes: list[str] = field(default_factory=list)  # readers add their notices here


@dataclass(frozen=True)
class Wanted:
    """The positions of the columns that are not simply typed from their cells."""

    text: set[int]
    verbatim: set[int]  # even NA is text in these
    label: int | None  # verbatim too, but whole numbers may come back as integers


@dataclass(frozen=True)
class RawRows:
    columns: list[Any]  # an array for each name
    lines: np.ndarray
    weights: np.ndarray | None = None
    n_repeated: int = 0  # of a chunk: how many of the file's first rows stand before its own
    units: dict[int, str] = field(default_factory=dict)  # taken off numbers, by position


@dataclass(frozen=True)
class Opened:
    """A file whose column names are known. `load` reads the rows.

    A file that was opened in chunks has `chunks` instead.
    """

    names: list[str]
    load: Callable[[Wanted], RawRows] | None
    guesses: dict[str, Any]
    has_header: bool = True
    target: str | None = None
    chunks: Callable[[Wanted], Iterator[RawRows]] | None = None


@dataclass(frozen=True, eq=False)
class RawTable:
    """What was read, and how.

    Attributes
    ----------
    frame : DataFrame
        Every column, except the target where that is in `labels`.
    lines : int array of shape (rows,)
        Each row's line in the file, from 1. For Parquet, the row's number.
    name : str
        The file, for messages.
    guesses : dict
        The format, and the value that each reading option took.
    target : str or None
        The column in `labels`, or else the one that a KEEL file declares.
    labels : Series or None
    n_unlabelled : int
    """

    frame: pd.DataFrame
    lines: np.ndarray
    name: str
    guesses: dict[str, Any]
    target: str | None = None
    labels: pd.Series | None = None
    n_unlabelled: int = 0
