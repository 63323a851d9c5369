"""Reading a large file of predictions without holding its bytes, or its scores in float64."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evoensemble.data._limits import require_memory
from evoensemble.io._table import RawRows

LARGE_BYTES = 2**25


def large_file(source: str) -> Path | None:
    """None also for a pipe, which could not be read a second time."""
    path = Path(source).expanduser()
    return path if source != "-" and path.is_file() and path.stat().st_size > LARGE_BYTES else None


def narrowed(values: np.ndarray) -> np.ndarray:
    """Fractions in float32. Whole numbers may be ids, so they keep every digit."""
    if values.dtype.kind != "f":
        return values
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    return narrow if (np.floor(narrow) < narrow).any() and not np.isinf(narrow).any() else values


def joined(chunks: Iterable[RawRows], verbatim: set[int]) -> RawRows | None:
    """All the rows; None if the chunks disagree on whether a column holds numbers."""
    pieces: dict[int, list[Any]] = {}
    lines, n_rows = [], 0
    for rows in chunks:
        lines.append(rows.lines[rows.n_repeated :])
        n_rows += len(lines[-1])
        require_memory(8 * n_rows * len(rows.columns))
        for position, column in enumerate(rows.columns):
            own = pd.Series(column, copy=False).iloc[rows.n_repeated :]
            if own.dtype == np.float64 and position not in verbatim:
                own = pd.Series(narrowed(own.to_numpy()), copy=False)
            pieces.setdefault(position, []).append(own)
    columns = []
    for position in list(pieces):
        parts = pieces.pop(position)
        types = {part.dtype for part in parts}
        if len(types) > 1 and not all(kind.kind in "if" for kind in types):
            return None
        columns.append(pd.concat(parts, ignore_index=True))
    return RawRows(columns, np.concatenate(lines))
