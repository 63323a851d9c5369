"""What is predicted: labels as class codes."""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from evoensemble._errors import InputError
from evoensemble.data._inputs import distinct, from_polars, is_polars, spread
from evoensemble.data._limits import MAX_CLASSES
from evoensemble.data._numbers import decimal_evidence, parse_numbers
from evoensemble.data._words import Vocabulary, counted, quoted


class TooManyValuesError(InputError):
    """The target is not classes. It may be a number."""


@dataclass(frozen=True, eq=False)
class Target:
    """The classes, sorted. Inside the package, a row's label is its index among them."""

    classes: np.ndarray
    class_weights: np.ndarray | None = None  # those of a fit; a file does not keep them

    task: ClassVar[str] = "classification"
    numeric: ClassVar[bool] = False

    @property
    def n_outputs(self) -> int:
        """How many numbers a learner or a model gives for each row."""
        return len(self.classes)

    @property
    def plain_classes(self) -> tuple[Any, ...]:
        """As a formula or a manifest can hold them."""
        labels = [each.item() if isinstance(each, np.generic) else each for each in self.classes]
        return tuple(each if isinstance(each, str | int | float) else str(each) for each in labels)

    def encode(self, y: Any) -> np.ndarray:
        """However the labels are spelled; -1 for one that is unknown or missing."""
        return match_labels(y, self.classes)

    def decode(self, decisions: np.ndarray) -> np.ndarray:
        return self.classes[decisions]

    def strata(self, y: np.ndarray) -> np.ndarray:
        """What splits and samples of rows keep in proportion."""
        return y

    def aimed_at(self, loss: str) -> "Target":
        return self

    def standardised(self, values: np.ndarray) -> np.ndarray:
        """Learners' scores as a search takes them."""
        return values


def encode_target(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The classes that occur, sorted and of the labels' own type, and each row's int32 code."""
    labels = as_series(y)
    codes, values = distinct(labels, "y")
    if n_missing := int((codes < 0).sum()):
        raise InputError(
            f"y contains NaN: it has no label for {counted(n_missing, 'row')}; leave those out"
        )
    used, codes = np.unique(codes, return_inverse=True)
    classes = _typed([values[position] for position in used], labels.dtype)
    if not isinstance(labels.dtype, pd.CategoricalDtype) or classes.dtype.kind == "f":
        _refuse_continuous(classes, len(codes))
    if len(classes) > MAX_CLASSES:
        raise TooManyValuesError(
            f"the target has {len(classes):,} classes, more than the limit of {MAX_CLASSES:,}; "
            "is it the right column?"
        )
    order = np.argsort(classes, kind="stable")
    classes = classes[order]
    if isinstance(y, np.ndarray) and y.dtype.kind in "US":
        classes = classes.astype(y.dtype)
    return classes, np.argsort(order).astype(np.int32)[codes]


def match_labels(y: Any, classes: np.ndarray) -> np.ndarray:
    """Each label's position in `classes`, however it is spelled; -1 if unknown or missing."""
    codes, values = distinct(as_series(y), "y")
    known = Vocabulary(classes, loose=True)
    return spread([known.find(value) for value in values], codes, -1).astype(np.int32)


def as_series(y: Any, owner: str = "classifier") -> pd.Series:
    if y is None:
        raise InputError(f"the {owner} requires y to be passed, but the target y is None")
    if sparse.issparse(y):
        raise InputError("y is a sparse matrix; give one label a row")
    if is_polars(y) and not hasattr(y, "columns"):
        return from_polars(y)
    if isinstance(y, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(y)
    if not isinstance(y, pd.DataFrame):
        y = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if y.ndim == 2 and y.shape[1] == 1:
        # Imported here so that reading a file does not wait for scikit-learn.
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected; it is read as one."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        y = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else y[:, 0]
    if y.ndim != 1:
        raise InputError(f"y should be a 1d array with one label a row, but has shape {y.shape}")
    return pd.Series(y)


def _typed(values: list[Any], dtype: Any) -> np.ndarray:
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return np.array(values, dtype)
    if all(isinstance(value, str) for value in values):
        return np.array([str(value) for value in values], dtype=object)
    classes = np.array(values)
    if classes.ndim == 1 and (
        classes.dtype.kind in "biuf" or all(isinstance(value, bytes) for value in values)
    ):
        return classes
    kinds = " and ".join(sorted({type(value).__name__ for value in values}))
    raise InputError(
        f"Unknown label type: y holds {kinds}; labels must be all text, all whole numbers or all "
        "booleans"
    )


def _refuse_continuous(classes: np.ndarray, n_rows: int) -> None:
    size = len(classes)
    numbers = classes.astype(float) if classes.dtype.kind in "biuf" else None
    if classes.dtype == object and size > 4:
        texts = classes.tolist()
        parsed = parse_numbers(texts, decimal_evidence(texts)[0] or ".")
        if parsed.stray.sum() * 10 < size:
            numbers = parsed.values[np.isfinite(parsed.values)]
    if numbers is not None and len(numbers):
        if np.isinf(numbers).any():
            raise TooManyValuesError("y contains infinity, which is not a class")
        # Half-star ratings read from a file are classes; as floats, scikit-learn refuses them.
        many = classes.dtype.kind == "f" or size > 20 or size * 2 > n_rows
        fractional = numbers[numbers % 1 != 0] if many else numbers[:0]
        scattered = size > 50 and size * 5 > n_rows and np.ptp(numbers) > 1.2 * size
        if len(fractional) or scattered:
            example = fractional[0] if len(fractional) else numbers[size // 2 % len(numbers)]
            raise TooManyValuesError(
                f"Unknown label type: the target is continuous, with {size:,} different numbers "
                f"such as {example:g} in {n_rows:,} rows; a classifier needs classes, so use a "
                "regressor (--task regression) or choose another column"
            )
    if size > 50 and size > 0.9 * n_rows:
        advice = "" if numbers is None else " If so, use a regressor (--task regression)"
        raise TooManyValuesError(
            f"the target has {size:,} different values in {n_rows:,} rows, such as "
            f"{quoted(classes[0])}, so it is continuous or an identifier; is it the right column?"
            f"{advice}"
        )
