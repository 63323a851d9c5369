"""A smooth fitness for terms that needs no fit: the loss that one Newton step would save."""

from collections.abc import Sequence

import numpy as np

from evoensemble.formula._tree import Node
from evoensemble.metrics._loss import Jacobian
from evoensemble.search._newton import regularised_inverse
from evoensemble.search.fusion._search_data import SearchData

# A term closer than this to the span of the others is lost in float32 rounding.
_LEAST_NOVELTY = 1e-3


class GainMeter:
    """Measures what a term adds to a blend whose own weights and bias may move to make room."""

    def __init__(self, sample: SearchData, probabilities: np.ndarray, basis: np.ndarray) -> None:
        objective = sample.objective
        self._machine, self._weights = sample.machine, objective.weights
        self._probabilities, self._residuals = objective.pulls(probabilities)
        self._basis = objective.centred(basis, probabilities)
        with np.errstate(all="ignore"):
            gradient, matrix = objective.derivatives(
                probabilities, Jacobian(basis, [objective.ones])
            )
            self._inverse = regularised_inverse(np.nan_to_num(matrix), 1e-3)
            self._step = -self._inverse @ gradient

    def measure(self, trees: Sequence[Node]) -> tuple[np.ndarray, np.ndarray]:
        """Each tree's gain in nats, and the weight that would bring it."""
        sums = self._machine.term_sums(
            trees, self._probabilities, self._residuals, self._weights, self._basis
        )
        slope, curvature, spread, overlap = sums[:, 0], sums[:, 1], sums[:, 2], sums[:, 3:]
        with np.errstate(all="ignore"):
            slope = slope - overlap @ self._step
            novel = curvature - np.einsum("pj,pj->p", overlap @ self._inverse, overlap)
            # One confidently wrong row has a steep slope and no curvature; its spread shows that.
            cautious = novel + np.maximum(spread - curvature, 0)
            weight = slope / cautious
            gain = slope * weight / 2
            valid = np.isfinite(gain) & (novel > _LEAST_NOVELTY * curvature) & (novel > 1e-8)
        return np.where(valid, gain, 0), np.where(valid, weight, 0)

    def class_weights(self, values: np.ndarray, ridge: float) -> tuple[np.ndarray, float]:
        """A rough weight a class for these values, and its gain, taking the classes one by one."""
        curvature = self._probabilities * (1 - self._probabilities) * self._weights
        means = (curvature * values).sum(axis=1) / (curvature.sum(axis=1) + 1e-9)
        centred = values - means[:, None]
        slopes = (self._residuals * centred).sum(axis=1)
        weights = slopes / ((curvature * centred**2).sum(axis=1) + ridge)
        return weights, float(slopes @ weights) / 2
