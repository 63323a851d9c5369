"""What each column is: decided once at fit time, replayed at prediction time."""

from typing import Any

import numpy as np
import pandas as pd

from evoensemble._records import record
from evoensemble.tables._features import Features


@record("schema")
class Schema:
    """The input columns, and the features made from them."""

    columns: tuple[str, ...]
    feature_names: tuple[str, ...]
    categories: tuple[tuple[str, ...] | None, ...]  # one entry a feature; None if numeric

    @classmethod
    def infer(cls, X: Any, *, tidy: bool = True) -> "Schema":
        frame = pd.DataFrame(X)
        names = tuple(map(str, frame.columns))
        categories = tuple(
            None
            if pd.api.types.is_numeric_dtype(column)
            else tuple(map(str, column.astype("category").cat.categories))
            for _, column in frame.items()
        )
        return cls(names, names, categories)

    def transform(self, X: Any) -> Features:
        frame = pd.DataFrame(X)
        values = np.empty(frame.shape)
        for index, levels in enumerate(self.categories):
            column = frame.iloc[:, index]
            if levels is None:
                values[:, index] = column.to_numpy(float, na_value=np.nan)
            else:
                codes = pd.Index(levels).get_indexer(column.astype("str"))
                values[:, index] = np.where(codes < 0, np.nan, codes)
        counts = np.array([len(levels or ()) for levels in self.categories], np.int32)
        return Features(values, counts, self.feature_names, X)
