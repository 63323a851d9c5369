"""The table as learners see it."""

from dataclasses import dataclass, replace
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
    """

    values: Any
    n_categories: np.ndarray
    names: tuple[str, ...]
    source: Any = None

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.values))

    def take(self, rows: np.ndarray) -> "Features":
        source = self.source
        if source is not None:
            source = source.iloc[rows] if isinstance(source, pd.DataFrame) else source[rows]
        return replace(self, values=self.values[rows], source=source)
