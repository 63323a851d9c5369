"""Whatever a caller passes as X, as a pandas frame, a 2-D array or a CSR matrix."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from evoensemble._compat import factorize
from evoensemble._errors import InputError
from evoensemble.data._words import unique_names

LARGEST = float(np.finfo(np.float32).max)


def as_table(X: Any) -> Any:
    """Check the shape and type, in the words that scikit-learn's own checks use."""
    if is_polars(X):
        X = X.collect() if hasattr(X, "collect") else X
        if hasattr(X, "get_columns"):
            X = pd.DataFrame({column.name: from_polars(column) for column in X.get_columns()})
    elif hasattr(X, "column_names") and hasattr(X, "to_pandas"):  # an Arrow table
        X = X.to_pandas()
    elif isinstance(X, list) and X and all(isinstance(row, dict) for row in X):
        X = pd.DataFrame(X)
    elif isinstance(X, pd.Series) and pd.api.types.infer_dtype(X.index) == "string":
        X = pd.DataFrame([X.to_dict()])  # a row of a frame
    elif isinstance(X, Mapping) and not sparse.issparse(X):
        X = _from_mapping(X)
    if not isinstance(X, pd.DataFrame) and not sparse.issparse(X):
        X = _as_array(X)
    if X.ndim != 2:
        raise InputError(
            f"Expected a 2D array or a frame, got a {X.ndim}D array instead. Reshape your data to "
            "(rows, columns): X.reshape(-1, 1) for one column, X.reshape(1, -1) for one row"
        )
    for size, noun in zip(X.shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise InputError(
                f"Found 0 {noun}(s) (shape={X.shape}) while a minimum of 1 is required."
            )
    if not isinstance(X, pd.DataFrame) and X.dtype.kind == "c":
        raise InputError("Complex data not supported")
    return X.tocsr() if sparse.issparse(X) else X


def _from_mapping(X: Mapping[Any, Any]) -> pd.DataFrame:
    """Columns by name, or one row's values."""
    try:
        return pd.DataFrame(dict(X) if any(map(pd.api.types.is_list_like, X.values())) else [X])
    except (TypeError, ValueError) as error:
        raise InputError(f"the columns of X do not make a table: {error}") from None


def _as_array(X: Any) -> np.ndarray:
    if isinstance(X, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(X), np.nan, X.data.astype(object))
    try:
        array = np.asarray(X)
    except ValueError:
        raise InputError("the rows of X differ in length") from None
    if array.dtype.kind in "US" and not isinstance(X, np.ndarray):
        return np.asarray(X, dtype=object)  # or NumPy would turn the numbers into text too
    return array


def is_polars(data: Any) -> bool:
    return type(data).__module__.partition(".")[0] == "polars"


def from_polars(column: Any) -> pd.Series:
    """Polars' own `to_pandas` needs pyarrow."""
    kind = type(column.dtype).__name__
    if kind == "Enum":
        return pd.Series(pd.Categorical(column.to_list(), list(column.dtype.categories)))
    if kind == "Categorical":
        return pd.Series(pd.Categorical(column.to_list()))
    if column.dtype.is_nested():
        return pd.Series(column.to_list(), dtype=object)
    if kind in ("Int128", "UInt128"):  # NumPy has no such type
        return pd.Series(column.to_list())
    if zone := getattr(column.dtype, "time_zone", None):  # NumPy gets them in UTC
        return pd.Series(column.to_numpy()).dt.tz_localize("UTC").dt.tz_convert(zone)
    return pd.Series(column.to_numpy())


def column_names(table: Any) -> tuple[str, ...] | None:
    """A frame's names; None for arrays and for frames whose columns are just 0, 1, 2..."""
    if not isinstance(table, pd.DataFrame):
        return None
    labels = table.columns.tolist()
    if labels == list(range(len(labels))):
        return None
    return tuple(unique_names(map(str, labels)))


def is_numeric(dtype: Any) -> bool:
    """Whether a column of this type is a number with no further look at its cells."""
    return dtype.kind in "iuf" and not isinstance(dtype, pd.CategoricalDtype)


def is_sparse_column(dtype: Any) -> bool:
    return isinstance(dtype, pd.SparseDtype) and is_numeric(dtype) and dtype.fill_value == 0


def distinct(column: pd.Series, name: str) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the column's distinct values, or -1 where it is missing."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.dtype.categories.tolist()
    try:
        codes, found = factorize(column)
    except (TypeError, NotImplementedError):
        cell = next((cell for cell in column if not pd.api.types.is_scalar(cell)), None)
        raise CellTypeError(
            f"column {name!r} holds a {type(cell).__name__}, but each cell of the argument must be "
            "a string, a date or a number"
        ) from None
    # NumPy's own scalars print a float32 as the 0.1 that it was written as.
    values = list(np.asarray(found)) if found.dtype.kind == "f" else found.tolist()
    if (found.dtype.kind in "cO" and complex in set(map(type, values))) or found.dtype.kind == "c":
        raise InputError(f"Complex data not supported, as in column {name!r}")
    return codes, values


def spread(values: Any, codes: np.ndarray, missing: Any = np.nan) -> np.ndarray:
    """One value for each row, from one for each distinct value."""
    return np.append(values, missing)[codes]


def tally(codes: np.ndarray, size: int) -> np.ndarray:
    """How many rows hold each distinct value."""
    return np.bincount(codes.astype(np.intp) + 1, minlength=size + 1)[1:]


class CellTypeError(InputError, TypeError):
    """scikit-learn's estimators raise TypeError for a cell that holds a container."""
