"""A frame of a few rows, read cell by cell: pandas' work for each column would cost far more."""

from collections.abc import Callable, Mapping
from itertools import cycle
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from evoensemble.data._inputs import LARGEST
from evoensemble.data._rule import ColumnRule

_MOST_ROWS, _MOST_CELLS = 16, 2_000
_WHOLE = frozenset({int, bool, np.bool_, *(np.dtype(code).type for code in "bhilqBHILQ")})
_FRACTIONAL = frozenset({float, np.float32, np.float64})


class FewRows:
    """Takes only cells whose meaning is plain, and leaves any other frame to `Schema`."""

    def __init__(
        self, places: Callable[[pd.DataFrame], list[int] | None], used: Mapping[str, ColumnRule]
    ) -> None:
        """`places` finds the used columns in a frame, unless that needs more care."""
        self._places = places
        self._plain = all(rule.kind in ("number", "category") for rule in used.values())
        self._vocabularies = [r.vocabulary if r.categories else None for r in used.values()]
        # The last frame's labels and the used columns' places in it, replaced in one step.
        self._layout: tuple[Any, list[int] | None] = (None, None)
        # pandas takes about as long to convert a column of text as to fetch 20 numbers one by one,
        # or 5 texts.
        n_texts = sum(bool(rule.categories) for rule in used.values())
        self._rows_fetched_singly = (12 + 20 * n_texts) // (len(used) + 3 * n_texts)

    def values(self, frame: pd.DataFrame) -> np.ndarray | None:
        labels, n_rows = frame.columns, len(frame)
        if not self._plain or not 0 < n_rows <= _MOST_ROWS or n_rows * len(labels) > _MOST_CELLS:
            return None
        known, positions = self._layout
        if known is None or not (labels.is_(known[0]) or _texts(labels) == known[1]):
            positions = self._places(frame)
            self._layout = (labels, _texts(labels)), positions
        if positions is None:
            return None
        if n_rows <= self._rows_fetched_singly:
            fetch = frame.iat
            cells = [fetch[row, position] for row in range(n_rows) for position in positions]
        else:
            cells = [row[at] for row in frame.to_numpy(object).tolist() for at in positions]
        values = self._numbers(cells)
        return None if values is None else np.array(values, np.float64).reshape(n_rows, -1)

    def _numbers(self, cells: list[Any]) -> list[float] | None:
        values = []
        for cell, vocabulary in zip(cells, cycle(self._vocabularies)):
            kind = type(cell)
            if kind in _FRACTIONAL:
                cell = float(cell)
                if abs(cell) > LARGEST:
                    return None
                if vocabulary is None or cell != cell:
                    values.append(cell)
                    continue
                if not cell.is_integer():  # its spelling depends on its precision
                    return None
            elif kind in _WHOLE and vocabulary is None and -(2**63) <= int(cell) < 2**64:
                values.append(float(cell))
                continue
            elif cell is None or cell is pd.NA:
                values.append(nan)
                continue
            elif vocabulary is None or (kind is not str and kind not in _WHOLE):
                return None
            code = vocabulary.find(cell)
            values.append(nan if code < 0 else code)
        return values


def _texts(labels: pd.Index) -> list[str]:
    """Unlike the labels themselves, these tell 1 from 1.0, True and "1"."""
    return list(map(repr, labels.tolist()))
