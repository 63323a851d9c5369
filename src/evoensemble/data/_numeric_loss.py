"""The loss of a predicted number: the likelihood that goes with each metric."""

import numpy as np

from evoensemble.data._numeric_target import NumericTarget
from evoensemble.metrics._loss import Jacobian, Loss
from evoensemble.metrics._numeric import ROW_LOSSES

_ABSOLUTE = ("mae", "mape")
_TINY = 1e-30


class NumericLoss(Loss):
    """Raw values are standardised, and have shape (1, rows).

    `noise` is the mean row loss of a good model, as `mean_loss` gives it. Losses are measured
    against it, which makes them nats: Laplace's for absolute errors, else those of a deviance.
    """

    def __init__(
        self, y: np.ndarray, weights: np.ndarray, target: NumericTarget, noise: float = 1.0
    ) -> None:
        super().__init__(y, weights, target.standardised(y)[None])
        self._target, self._name, self._noise = target, target.fitted_for, max(noise, _TINY)
        self._nats = (1 if self._name in _ABSOLUTE else 0.5) / self._noise
        self._floor = -np.inf if target.floor is None else target.floor

    def numbers(self, raw: np.ndarray) -> np.ndarray:
        return np.maximum(self._target.restored(np.ravel(raw)), self._floor)

    def mean_loss(self, raw: np.ndarray) -> float:
        """Of all the rows; `raw` may be one value."""
        losses = ROW_LOSSES[self._name](self.y, self.numbers(raw))
        return float(losses @ self.weights / self.weights.sum(dtype=np.float64))

    def baseline(self) -> np.ndarray:
        values, weights = self._target.standardised(self.y), self.weights.astype(np.float64)
        if self._name in _ABSOLUTE:  # a weighted median
            order = np.argsort(values)
            running = np.cumsum((weights * self._error_units)[order])
            return values[order][[np.searchsorted(running, running[-1] / 2)]]
        if self._name == "rmsle":
            mean = np.expm1(np.average(np.log1p(self.y), weights=weights))
            return self._target.standardised(np.array([mean]))
        return np.array([np.average(values, weights=weights)])

    def value(self, raw: np.ndarray) -> tuple[float, np.ndarray]:
        return self.mean_loss(raw) * self._nats * float(self.weights.sum(dtype=np.float64)), raw

    def derivatives(self, outputs: np.ndarray, jacobian: Jacobian) -> tuple[np.ndarray, np.ndarray]:
        curvatures, residuals = self.pulls(outputs)
        slopes = np.array([*jacobian.scalars, *jacobian.per_class], np.float64)[:, 0]
        return -slopes @ residuals[0], (slopes * (curvatures * self.weights)) @ slopes.T

    def pulls(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The curvature is the expected one, which an absolute error has too."""
        free = self._target.restored(outputs)
        predicted = np.maximum(free, self._floor)
        errors, scale = self.y - predicted, self._target.scale
        if self._name in _ABSOLUTE:
            pace = scale * self._error_units / self._noise
            pull, curvature = np.sign(errors) * pace, np.broadcast_to(pace**2, free.shape)
        else:
            pace = np.full(free.shape, scale)  # of what is compared, by the raw value
            if self._name == "rmsle":
                errors, pace = np.log1p(self.y) - np.log1p(predicted), scale / (1 + predicted)
            precision = 1 / (self._noise * (predicted if self._name == "poisson_deviance" else 1))
            pull, curvature = errors * pace * precision, pace**2 * precision
        moves = free >= self._floor
        residuals = pull * moves * self.weights
        return (curvature * moves).astype(np.float32), residuals.astype(np.float32)

    @property
    def _error_units(self) -> np.ndarray | float:
        return 1 / np.abs(self.y) if self._name == "mape" else 1.0
