"""How far off a predicted number is expected to be, and the interval that follows."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from evoensemble._errors import InputError, notify
from evoensemble._records import record, require
from evoensemble.data._features import Features
from evoensemble.features._frozen import with_added
from evoensemble.learners._frozen._model import FrozenModel
from evoensemble.metrics._intervals import ResidualTable


def spread_inputs(features: Features | None, predicted: np.ndarray) -> Features:
    """A monotone constraint is on the number, and not on the size of its error."""
    none = Features(np.empty((len(predicted), 0)), np.zeros(0, np.int32), ())
    return with_added(
        none if features is None else replace(features, monotone={}), predicted[:, None]
    )


@record
class Spread:
    """A small model of the absolute error, from the prediction and perhaps the row's columns."""

    predictor: FrozenModel
    reads_columns: bool

    def of(self, features: Features | None, predicted: np.ndarray) -> np.ndarray:
        inputs = spread_inputs(features if self.reads_columns else None, predicted)
        return self.predictor.scores(inputs)[:, 0]

    def check(self) -> None:
        require(isinstance(self.predictor, FrozenModel), "the spread has the wrong type")
        require(type(self.reads_columns) is bool, "reads_columns has the wrong type")


def checked_coverage(coverage: Any, residuals: ResidualTable | None) -> ResidualTable:
    if isinstance(coverage, bool) or not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
        raise InputError(f"coverage must lie between 0 and 1, such as 0.9, not {coverage!r}")
    if residuals is None:
        raise InputError("the fit had too few rows to hold any out, so it has no intervals")
    if float(coverage) > residuals.most_coverage:
        notify(
            f"the held-out rows are too few for a coverage of {coverage:g}: these intervals span "
            f"all of their errors, and cover about {residuals.most_coverage:.3g}"
        )
    return residuals
