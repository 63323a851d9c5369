"""What is predicted, where it is a number."""

import math
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from evoensemble._errors import InputError
from evoensemble._records import record, require
from evoensemble.data._inputs import distinct, spread
from evoensemble.data._rule import as_notated_numbers
from evoensemble.data._target import Target, as_series
from evoensemble.data._words import counted, quoted

_LARGEST, _LEAST_SPREAD = 1e17, 1e-17  # within the bounds of the formula language
_FAR = 1e9  # standard deviations; sums of squares stay within float32
_STRATA, _ROWS_A_STRATUM = 5, 25
_ZERO_WITHIN = 10  # standard deviations of the least value, where a prediction might get to
_SKEWED = 0.75
_MANY_ZEROS = 0.1


@record
class NumericTarget:
    """A row's label is its number, in the user's units. Learners and models predict in those.

    Attributes
    ----------
    centre, scale : float
        Round figures near the mean and the standard deviation. Searches run in float32, so they
        see every number less the one and over the other.
    least : float
        The least value of the fit.
    skewed, many_zeros : bool
        Which learners are worth a try.
    unit : str
        That of the cells, if they were text such as "$1,200".
    fitted_for : str
        The metric whose loss the searches minimise.
    """

    centre: float
    scale: float
    least: float
    skewed: bool = False
    many_zeros: bool = False
    unit: str = ""
    fitted_for: str = "rmse"

    task: ClassVar[str] = "regression"
    numeric: ClassVar[bool] = True
    n_outputs: ClassVar[int] = 1
    classes: ClassVar[np.ndarray] = np.empty(0, object)
    class_weights: ClassVar[None] = None
    plain_classes: ClassVar[tuple[Any, ...]] = ()

    @classmethod
    def of(cls, y: np.ndarray, unit: str = "") -> "NumericTarget":
        if y.min() == y.max():
            rows = "1 sample" if len(y) == 1 else f"all {len(y):,} rows"
            raise InputError(f"the target is {y[0]:g} in {rows}: there is nothing to predict")
        if np.abs(y).max() > _LARGEST or y.std() < _LEAST_SPREAD:
            raise InputError(
                f"the target runs from {y.min():g} to {y.max():g}, but must stay within "
                f"{_LARGEST:g} and vary by more than {_LEAST_SPREAD:g}; give it in another unit"
            )
        scale = float(f"{y.std():.2g}")
        centre = round(float(y.mean()), 1 - math.floor(math.log10(scale)))
        skewness = np.mean(((y - y.mean()) / y.std()) ** 3)
        shape = bool(skewness > _SKEWED), bool(np.mean(y == 0) > _MANY_ZEROS)
        return cls(centre + 0.0, scale, float(y.min()), *shape, unit)

    @property
    def floor(self) -> float | None:
        """The least that is predicted: nothing negative, for a target that never was."""
        if self.fitted_for == "poisson_deviance":  # which is infinite at 0
            return float(f"{max(self.centre, self.scale / 10) / 1000:.1g}")
        return 0.0 if 0 <= self.least < _ZERO_WITHIN * self.scale else None

    @property
    def interval_floor(self) -> float | None:
        """An interval must reach a count of 0, even where no prediction may."""
        return None if self.floor is None else 0.0

    def aimed_at(self, loss: str) -> "NumericTarget":
        return replace(self, fitted_for=loss)

    def encode(self, y: Any) -> np.ndarray:
        """However the numbers are written; NaN for one that is missing."""
        return read_target(y, self.unit or None)[0]

    def decode(self, decisions: np.ndarray) -> np.ndarray:
        return decisions

    def standardised(self, values: np.ndarray) -> np.ndarray:
        return ((np.asarray(values, np.float64) - self.centre) / self.scale).clip(-_FAR, _FAR)

    def restored(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(values, np.float64) * self.scale + self.centre

    def strata(self, y: np.ndarray) -> np.ndarray:
        """The fifths of the values, or fewer parts of few rows."""
        count = min(len(y) // _ROWS_A_STRATUM, _STRATA)
        edges = np.quantile(y, np.arange(1, count) / count) if count > 1 else []
        return np.unique(np.searchsorted(edges, y), return_inverse=True)[1].astype(np.int32)

    def check(self) -> None:
        figures = self.centre, self.scale, self.least
        require(all(type(each) is float and math.isfinite(each) for each in figures), "bad target")
        require(self.scale > 0, "the target's scale is not positive")
        require(type(self.unit) is type(self.fitted_for) is str, "bad target")


AnyTarget = Target | NumericTarget


def read_target(y: Any, unit: str | None = None) -> tuple[np.ndarray, str]:
    """Each row's number, read as a cell is, with NaN for a gap; and the unit of the cells."""
    labels, found = as_series(y, "regressor"), getattr(y, "attrs", {}).get("unit", "")
    if labels.dtype.kind in "mMc":
        kind = {"m": "durations", "M": "dates"}.get(labels.dtype.kind, "Complex data not supported")
        advice = ", such as y.dt.total_seconds()" * (labels.dtype.kind == "m")
        raise InputError(f"y must hold real numbers ({kind}): convert it to some unit{advice}")
    if pd.api.types.is_numeric_dtype(labels.dtype):
        numbers = labels.to_numpy(np.float64, copy=True, na_value=np.nan)
    else:
        codes, values = distinct(labels, "y")
        read = as_notated_numbers(list(values), ".", unit)
        if len(stray := np.flatnonzero(spread(read.stray.tolist(), codes, False))):
            raise InputError(
                f"Unknown label type: the target is not a number in {counted(len(stray), 'row')}, "
                f"such as {quoted(values[codes[stray[0]]])} at row index {stray[0]}; correct "
                "those, or predict classes instead"
            )
        numbers, found = spread(read.values.tolist(), codes, np.nan).astype(np.float64), read.unit
    if len(endless := np.flatnonzero(np.isinf(numbers))):
        raise InputError(
            f"y contains infinity in {counted(len(endless), 'row')}, first at row index "
            f"{endless[0]}; correct those or leave them out"
        )
    return numbers, found
