"""How a learner sees a numeric target, and the last stages, which lead back to its own units."""

from typing import Literal, NamedTuple

import numpy as np

from evoensemble.learners._frozen._layers import DenseLayer
from evoensemble.learners._frozen._model import Stage
from evoensemble.learners._protocol import NotApplicable

# Standardised; the standardised logarithm; or over its mean, for a method that gives logarithms.
Transform = Literal["plain", "log", "ratio"]

_OFFSET = 0.05  # of the median positive value: the least that a logarithm is taken of
_HEADROOM = 1.5  # times the largest value of the fit, since exp would magnify an extrapolation


class TargetScale(NamedTuple):
    """A method's output, times `spread` plus `centre`, is the number or log(number + `offset`)."""

    taught: np.ndarray
    centre: float
    spread: float
    offset: float = 0.0
    top: float | None = None  # the largest logarithm, if there is one

    @classmethod
    def of(cls, y: np.ndarray, weights: np.ndarray, transform: Transform) -> "TargetScale":
        if transform == "plain":
            return cls(*_standardised(y, weights))
        if y.min() < 0:
            raise NotApplicable("it needs a target that is never negative")
        if transform == "ratio":
            mean = float(np.average(y, weights=weights))
            return cls(y / mean, float(np.log(mean)), 1.0, 0.0, float(np.log(_HEADROOM * y.max())))
        least = _OFFSET * float(np.median(y[y > 0]))
        offset = 0.0 if y.min() >= least else least
        top = float(np.log(_HEADROOM * (y.max() + offset)))
        return cls(*_standardised(np.log(y + offset), weights), offset, top)

    def correction(self, outputs: np.ndarray, taught: np.ndarray, weights: np.ndarray) -> float:
        """What to add to `centre` for means: the exp of a mean logarithm falls short of one."""
        said = outputs[:, 0].clip(taught.min(), taught.max())
        fitted, true = (weights @ np.exp(self.spread * each) for each in (said, taught))
        return float(np.log(true / fitted))

    def restoring(self, stages: tuple[Stage, ...]) -> tuple[Stage, ...]:
        if self.top is None:
            return _then(stages, self.spread, self.centre, "identity")
        # min(x, top) is top - relu(top - x).
        stages = _then(stages, -self.spread, self.top - self.centre, "relu")
        stages = _then(stages, -1.0, self.top, "exp")
        return _then(stages, 1.0, -self.offset, "identity") if self.offset else stages


def _standardised(y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float, float]:
    centre = float(np.average(y, weights=weights))
    spread = float(np.sqrt(np.average((y - centre) ** 2, weights=weights))) or 1.0
    return (y - centre) / spread, centre, spread


def _then(
    stages: tuple[Stage, ...], factor: float, shift: float, activation: str
) -> tuple[Stage, ...]:
    last = stages[-1]
    if isinstance(last, DenseLayer) and last.activation == "identity":
        joined = DenseLayer(factor * last.weights, factor * last.bias + shift, activation)
        return (*stages[:-1], joined)
    return (*stages, DenseLayer(np.array([[factor]]), np.array([shift]), activation))
