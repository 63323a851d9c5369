"""A fitted glass box: a sum of curves and tables, in the features' own units."""

import numpy as np

from evoensemble._records import record, require
from evoensemble.data._features import Features
from evoensemble.features._shapes import Shape, summed
from evoensemble.learners._frozen._checks import require_count, require_finite
from evoensemble.learners._protocol import ScoreKind

GLASS = "glass"  # the learner's name


@record
class GlassBox:
    """The sum is a number, the log-odds of the second of two classes, or a score for each class."""

    n_inputs: int
    shapes: tuple[Shape, ...]
    bias: np.ndarray
    n_classes: int

    @property
    def kind(self) -> ScoreKind:
        return "number" if self.n_classes == 1 else "margin"

    def scores(self, features: Features) -> np.ndarray:
        values = features.values.toarray() if features.is_sparse else features.values
        sums = summed(self.shapes, self.bias, values)
        return sums * [-0.5, 0.5] if self.n_classes == 2 else sums

    def check(self) -> None:
        require_count(self.n_inputs, "n_inputs")
        require_count(self.n_classes, "n_classes", 1)
        require_finite(self.bias, "bias", np.float64, self.n_classes if self.n_classes > 2 else 1)
        require(isinstance(self.shapes, tuple), "shapes has the wrong type")
        for shape in self.shapes:
            require(isinstance(shape, Shape), "a term has the wrong type")
            require(shape.values.shape[1] == len(self.bias), "a term has the wrong outputs")
            require(
                all(axis.column < self.n_inputs for axis in shape.axes), "a term reads no column"
            )
