"""What each threshold on a probability would flag, counted on held-out rows."""

from functools import cached_property

import numpy as np

from evoensemble._records import record, require, require_array
from evoensemble.metrics._metric import Predictions

_STEPS = 100  # evenly through all the rows, and again through those of each class
_CURVE_STEPS = 500


@record
class Threshold:
    """Of two classes, the one at `position` is chosen where its probability is at least `value`."""

    position: int
    value: float

    def decisions(self, probabilities: np.ndarray) -> np.ndarray:
        flagged = probabilities[:, self.position] >= self.value
        return np.where(flagged, self.position, 1 - self.position)

    def check(self) -> None:
        require(type(self.position) is int and self.position in (0, 1), "bad threshold")
        require(type(self.value) is float and 0 <= self.value <= 1, "bad threshold")


@record
class ThresholdTable:
    """Row weights count, but class weights do not: they change no real row's chances.

    Attributes
    ----------
    spans : float64 array of shape (bands, 2)
        The least and the most probability of the second class in each band of rows, rising.
    below : float32 array of shape (bands + 1, 2)
        The weight of each class's rows under each band. The last has them all.
        A unit is one row's worth of evidence.
    """

    spans: np.ndarray
    below: np.ndarray

    @classmethod
    def of(
        cls, held: Predictions | None, class_weights: np.ndarray | None
    ) -> "ThresholdTable | None":
        if held is None or held.probabilities.shape[1] != 2:
            return None
        weights = held.weights if class_weights is None else held.weights / class_weights[held.y]
        weights = weights / weights.max()
        weights = weights * weights.sum() / np.sum(weights**2)
        levels, places = np.unique(held.probabilities[:, 1], return_inverse=True)
        sums = np.cumsum([np.bincount(places, weights * (held.y == k)) for k in (0, 1)], axis=1)
        if not sums[:, -1].all():
            return None
        shares = np.arange(1, _STEPS) / _STEPS + 1e-9
        steps = [own.searchsorted(shares * own[-1], "right") for own in (*sums, sums.sum(axis=0))]
        # A cut on either side of each such row, so that any share can be met from above or below.
        last = np.unique(np.r_[np.concatenate(steps) - 1, steps[-1], 0].clip(0))
        last = last[last < len(levels) - 1]
        spans = levels[np.c_[np.r_[0, last + 1], np.r_[last, -1]]]
        below = np.c_[np.zeros(2), sums[:, last], sums[:, -1]].T
        return cls(spans, below.astype(np.float32))

    @cached_property
    def cuts(self) -> np.ndarray:
        """A threshold for each row of `below`."""
        gaps = self.spans.ravel()[1:-1].reshape(-1, 2).tolist()
        return np.array([0.0, *(_between(*gap) for gap in gaps), 1.0])

    def flagged(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        """Falling thresholds for this class, and the weight of each class that they flag."""
        below = self.below.astype(np.float64)
        if position:
            return self.cuts[::-1], (below[-1] - below)[::-1]
        return (1 - self.cuts).round(15), below

    def rates(self, threshold: Threshold) -> np.ndarray:
        """The share of each class that it flags, interpolated within a band."""
        low, high = (self.spans if threshold.position else 1 - self.spans[:, ::-1]).T
        within = ((high - threshold.value) / (high - low).clip(1e-300)).clip(0)
        bands = np.diff(self.below.astype(np.float64), axis=0)
        return (np.where(threshold.value <= low, 1, within) @ bands / self.below[-1]).clip(0, 1)

    def smoothed(self) -> "ThresholdTable":
        """With the classes of each band as a logistic curve through all the bands has them."""
        bands = np.diff(self.below.astype(np.float64), axis=0)
        middles, sizes = self.spans.mean(axis=1).clip(1e-6, 1 - 1e-6), bands.sum(axis=1)
        design = np.c_[np.log(middles / (1 - middles)), np.ones(len(sizes))]
        # A bound on the curvature takes more steps than Newton's method, and never overshoots.
        line, steps = np.array([1.0, 0.0]), np.linalg.pinv(design.T * sizes @ design / 4) @ design.T
        for _ in range(_CURVE_STEPS):
            second = sizes * (1 + np.tanh(design @ line / 2)) / 2
            line += steps @ (bands[:, 1] - second)
        below = np.cumsum(np.r_[np.zeros((1, 2)), np.c_[sizes - second, second]], axis=0)
        return ThresholdTable(self.spans, below.astype(np.float32))

    def check(self) -> None:
        require_array(self.spans, "spans", np.float64, None, 2)
        require_array(self.below, "below", np.float32, len(self.spans) + 1, 2)
        sound = len(self.spans) and np.isfinite(self.below).all() and self.below[-1].all()
        require(sound and (np.diff(self.spans.ravel()) >= 0).all(), "the thresholds are damaged")


def _between(low: float, high: float) -> float:
    """The shortest decimal near the middle."""
    middle = (low + high) / 2
    figures = (round(middle, places) for places in range(1, 17))
    return next((each for each in figures if abs(each - middle) < (high - low) / 4), high)
