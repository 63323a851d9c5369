"""The loss that searches minimise, and its derivatives.

Raw values have shape (classes, rows). Losses are summed over the rows, in nats, so that one price
or penalty means the same amount of evidence on any table.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evoensemble.formula._kernels import softmax_losses
from evoensemble.formula._machine import FEW_CELLS, softmax
from evoensemble.metrics._newton_kernels import add_system, system_scratch

_FEW_CLASSES = 10  # a dense system grows with their cube
_UNDERRATED = 1.5  # times over, before the effective number of rows is corrected


class Jacobian(NamedTuple):
    """The derivatives of the values with respect to the parameters, in the parameters' order."""

    scalars: np.ndarray  # (parameters, classes, rows)
    per_class: Sequence[np.ndarray] = ()  # each (classes, rows), for one parameter a class


class Loss:
    """Of these labels, with weights scaled to sum to the effective number of rows.

    `wanted` is the perfect output: a class's indicator, or the standardised number.
    """

    def __init__(self, y: np.ndarray, weights: np.ndarray, wanted: np.ndarray) -> None:
        relative = weights / weights.max()
        self.y, self.wanted = y, wanted.astype(np.float32)
        self.weights = (relative * relative.sum() / np.sum(relative**2)).astype(np.float32)

    @cached_property
    def ones(self) -> np.ndarray:
        """The derivatives of a bias."""
        return np.ones_like(self.wanted)

    def repetition(self, groups: np.ndarray | None) -> float:
        """How many times over the rows count the same evidence, as a group's labels agree."""
        if groups is None:
            return 1.0
        shares = self.wanted @ self.weights / self.weights.sum()
        residuals = (self.wanted - shares[:, None]) * self.weights
        by_group = sum(np.sum(np.bincount(groups, row) ** 2) for row in residuals)
        return max(1.0, float(by_group / (np.sum(residuals**2) + 1e-12)))

    def baseline(self) -> np.ndarray:
        """The best raw values that are the same for every row."""
        raise NotImplementedError

    def value(self, raw: np.ndarray) -> tuple[float, np.ndarray]:
        """The summed loss, and the outputs: probabilities, or the raw values of a number."""
        raise NotImplementedError

    def alone(self, evidence: np.ndarray) -> float:
        """The summed loss of one learner's numbers, or of the logs of its probabilities."""
        return self.value(evidence)[0]

    def derivatives(self, outputs: np.ndarray, jacobian: Jacobian) -> tuple[np.ndarray, np.ndarray]:
        """The gradient of the loss and its Gauss-Newton matrix."""
        raise NotImplementedError

    def pulls(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What `measure_terms` takes for probabilities, and the weighted residuals."""
        raise NotImplementedError

    def centred(self, basis: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Terms' values without the part that changes no output."""
        return basis


class LogLoss(Loss):
    def __init__(self, y: np.ndarray, weights: np.ndarray, n_classes: int) -> None:
        super().__init__(y, weights, y == np.arange(n_classes)[:, None])
        self._true_cells = y.astype(np.intp) * len(y) + np.arange(len(y))
        # The rows of a rare class hold most of the evidence, however little each of them weighs.
        shares = np.bincount(y, self.weights, n_classes) / self.weights.sum()
        evidence = self.weights * (1 - 2 * shares + shares @ shares)[y]
        if evidence.sum() > _UNDERRATED * (variance := evidence @ self.weights) > 0:
            self.weights *= np.float32(evidence.sum() / variance)

    def of_true_class(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(*values.shape[:-2], -1).take(self._true_cells, axis=-1)

    def alone(self, evidence: np.ndarray) -> float:
        return -float(self.of_true_class(evidence) @ self.weights)

    def pulls(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return outputs, (self.wanted - outputs) * self.weights

    def centred(self, basis: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return basis - np.einsum("jkn,kn->jn", basis, outputs)[:, None]

    def baseline(self) -> np.ndarray:
        """An absent class is half a row."""
        counts = self.wanted @ self.weights
        logs = np.log(np.where(counts > 0, counts, 0.5)).astype(np.float64)
        return logs - logs.mean()

    def link(self, raw: np.ndarray) -> np.ndarray:
        return softmax(raw)

    def value(self, raw: np.ndarray) -> tuple[float, np.ndarray]:
        raw = np.ascontiguousarray(raw, np.float32)
        probabilities = np.empty(self.wanted.shape, np.float32)
        scratch = np.empty((3, len(self.y)), np.float32)
        softmax_losses(raw, self.wanted, self.weights, probabilities, scratch)
        return float(np.add.reduce(scratch[0], dtype=np.float64)), probabilities

    def derivatives(self, outputs: np.ndarray, jacobian: Jacobian) -> tuple[np.ndarray, np.ndarray]:
        if outputs.size <= FEW_CELLS and len(outputs) <= _FEW_CLASSES:
            return self._dense_system(outputs, jacobian)
        scalars = np.ascontiguousarray(jacobian.scalars, np.float32)
        if len(jacobian.per_class) == 1:  # nearly always the bias, which need not be copied
            tables = np.ascontiguousarray(jacobian.per_class[0], np.float32)[None]
        else:
            tables = np.array(jacobian.per_class, np.float32).reshape(-1, *self.wanted.shape)
        size = len(scalars) + len(self.wanted) * len(tables)
        gradient, matrix = np.zeros(size), np.zeros((size, size))
        rows = (np.ascontiguousarray(outputs, np.float32), self.wanted, self.weights)
        add_system(*rows, scalars, tables, gradient, matrix, system_scratch(size))
        return gradient, matrix

    def _dense_system(self, p: np.ndarray, jacobian: Jacobian) -> tuple[np.ndarray, np.ndarray]:
        by_class = [self._one_class * table for table in jacobian.per_class]
        slopes = self.centred(np.concatenate([jacobian.scalars, *by_class]), p).reshape(-1, p.size)
        gradient = slopes.dot(((p - self.wanted) * self.weights).ravel())
        matrix = (slopes * (p * self.weights).ravel()).dot(slopes.T)
        return gradient.astype(np.float64), matrix.astype(np.float64)

    @cached_property
    def _one_class(self) -> np.ndarray:
        return np.eye(len(self.wanted), dtype=np.float32)[:, :, None]


def class_prior(y: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    """An absent class counts as half a row, so that no share is 0 or 1."""
    totals = np.bincount(y, weights / weights.mean(), n_classes)
    totals[totals == 0] = 0.5
    return totals / totals.sum()
