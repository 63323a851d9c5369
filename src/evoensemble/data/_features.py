"""The table as learners see it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Features:
    """Numbers and category codes, before any learner's own encoding.

    Attributes
    ----------
    values : float64 array or CSR matrix of shape (rows, columns)
        Finite and within float32's range, or NaN for a missing value or an unseen category.
    n_categories : int32 array of shape (columns,)
        0 for a numeric column. Otherwise the column holds codes below this count.
    names : tuple of str
    source : pandas frame, array, CSR matrix or None
        The same rows as the user gave them, for estimators that do their own preparation.
    texts : dict of int to object array
        The cells of each column of free text, under its position.
    n_added : int
        How many of the last columns were made from the others.
    monotone : dict of int to int
        1 or -1 under the position of each feature with which the output may only rise, or fall.
    """

    values: Any
    n_categories: np.ndarray
    names: tuple[str, ...]
    source: Any = None
    texts: dict[int, np.ndarray] = field(default_factory=dict)
    n_added: int = 0
    monotone: dict[int, int] = field(default_factory=dict)
    derived: dict[Any, Any] = field(default_factory=dict, init=False)  # of these very rows

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.values))

    def direction(self, column: int) -> int:
        return self.monotone.get(column, 0)

    def take(self, rows: np.ndarray) -> "Features":
        source = self.source
        if source is not None:
            source = source.iloc[rows] if isinstance(source, pd.DataFrame) else source[rows]
        texts = {index: cells[rows] for index, cells in self.texts.items()}
        return replace(self, values=self.values[rows], source=source, texts=texts)
