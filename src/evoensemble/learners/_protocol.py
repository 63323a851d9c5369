"""What the rest of the package needs from a base learner."""

from typing import Literal, Protocol

import numpy as np

from evoensemble.data._features import Features

ScoreKind = Literal["probability", "margin", "number"]
NOT_MONOTONE = "it cannot keep to a monotone constraint"


class NotApplicable(Exception):
    """Raised by a learner that does not suit this table. The message says why."""


class Predictor(Protocol):
    """A fitted learner. The built-in ones are records of plain arrays."""

    @property
    def kind(self) -> ScoreKind: ...

    def scores(self, features: Features) -> np.ndarray:
        """Finite scores of shape (rows, classes), with a column for absent classes too.

        A number has one column, in the target's own units.
        """
        ...


class Learner(Protocol):
    """An unfitted learner. It is picklable, and fitting does not change it."""

    @property
    def name(self) -> str: ...

    def fit(
        self,
        features: Features,
        y: np.ndarray,
        weights: np.ndarray | None,
        n_classes: int,
        seed: int,
    ) -> Predictor:
        """Fit on one thread. `y` holds class indices, and may lack some classes.

        If `n_classes` is 1, it holds numbers.
        """
        ...
