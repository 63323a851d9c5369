"""What each threshold on a probability would flag, counted on held-out rows."""

import numpy as np

from evoensemble._records import record, require, require_array
from evoensemble.metrics._metric import Predictions

_STEPS = 100  # evenly through all the rows, and again through those of each class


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
    cuts : float64 array
        Rising from 0 to 1. Those between lie between the second class's probabilities.
    below : float32 array of shape (cuts, 2)
        The weight of each class's rows under each cut. The last has them all.
        A unit is one row's worth of evidence.
    """

    cuts: np.ndarray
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
        cuts = [_between(*levels[at : at + 2].tolist()) for at in last]
        below = np.c_[np.zeros(2), sums[:, last], sums[:, -1]].T
        return cls(np.array([0.0, *cuts, 1.0]), below.astype(np.float32))

    def flagged(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        """Falling thresholds for this class, and the weight of each class that they flag."""
        below = self.below.astype(np.float64)
        if position:
            return self.cuts[::-1], (below[-1] - below)[::-1]
        return (1 - self.cuts).round(15), below

    def rates(self, threshold: Threshold) -> np.ndarray:
        """The share of each class that it flags, interpolated between the cuts."""
        values, flagged = (each[::-1] for each in self.flagged(threshold.position))
        return np.array([np.interp(threshold.value, values, own) / own[0] for own in flagged.T])

    def check(self) -> None:
        require_array(self.cuts, "cuts", np.float64, None)
        require_array(self.below, "below", np.float32, len(self.cuts), 2)
        sound = len(self.cuts) > 1 and np.isfinite(self.below).all() and self.below[-1].all()
        require(sound and (np.diff(self.cuts) >= 0).all(), "the thresholds are damaged")


def _between(low: float, high: float) -> float:
    """The shortest decimal near the middle."""
    middle = (low + high) / 2
    figures = (round(middle, places) for places in range(1, 17))
    return next((each for each in figures if abs(each - middle) < (high - low) / 4), high)
