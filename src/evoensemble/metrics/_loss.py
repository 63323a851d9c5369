"""The loss that searches minimise, and its derivatives.

Raw values have shape (classes, rows). Losses are summed over the rows, in nats, so that one price
or penalty means the same amount of evidence on any table.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evoensemble.formula._kernels import softmax_loss
from evoensemble.formula._machine import softmax
from evoensemble.metrics._newton_kernels import add_system, system_scratch


class Jacobian(NamedTuple):
    """The derivatives of the values with respect to the parameters, in the parameters' order."""

    scalars: np.ndarray  # (parameters, classes, rows)
    per_class: Sequence[np.ndarray] = ()  # each (classes, rows), for one parameter a class


class Loss:
    """The log-loss of these labels, with weights scaled to sum to the effective number of rows."""

    def __init__(self, y: np.ndarray, weights: np.ndarray, n_classes: int) -> None:
        relative = weights / weights.max()
        self.y = y
        self.weights = (relative * relative.sum() / np.sum(relative**2)).astype(np.float32)
        self.one_hot = (y == np.arange(n_classes)[:, None]).astype(np.float32)
        self._true_cells = y.astype(np.intp) * len(y) + np.arange(len(y))

    @cached_property
    def ones(self) -> np.ndarray:
        """The derivatives of a bias."""
        return np.ones_like(self.one_hot)

    def of_true_class(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(*values.shape[:-2], -1).take(self._true_cells, axis=-1)

    def repetition(self, groups: np.ndarray | None) -> float:
        """How many times over the rows count the same evidence, as a group's labels agree."""
        if groups is None:
            return 1.0
        shares = self.one_hot @ self.weights / self.weights.sum()
        residuals = (self.one_hot - shares[:, None]) * self.weights
        by_group = sum(np.sum(np.bincount(groups, row) ** 2) for row in residuals)
        return max(1.0, float(by_group / (np.sum(residuals**2) + 1e-12)))

    def baseline(self) -> np.ndarray:
        """The best raw values that are the same for every row. An absent class is half a row."""
        counts = self.one_hot @ self.weights
        logs = np.log(np.where(counts > 0, counts, 0.5)).astype(np.float64)
        return logs - logs.mean()

    def link(self, raw: np.ndarray) -> np.ndarray:
        return softmax(raw)

    def value(self, raw: np.ndarray) -> tuple[float, np.ndarray]:
        """The summed loss, and the probabilities."""
        raw = np.ascontiguousarray(raw, np.float32)
        probabilities = np.empty(self.one_hot.shape, np.float32)
        return softmax_loss(raw, self.one_hot, self.weights, probabilities), probabilities

    def derivatives(
        self, probabilities: np.ndarray, jacobian: Jacobian
    ) -> tuple[np.ndarray, np.ndarray]:
        """The gradient of the loss and its Gauss-Newton matrix."""
        scalars = np.ascontiguousarray(jacobian.scalars, np.float32)
        if len(jacobian.per_class) == 1:  # nearly always the bias, which need not be copied
            tables = np.ascontiguousarray(jacobian.per_class[0], np.float32)[None]
        else:
            tables = np.array(jacobian.per_class, np.float32).reshape(-1, *self.one_hot.shape)
        size = len(scalars) + len(self.one_hot) * len(tables)
        gradient, matrix = np.zeros(size), np.zeros((size, size))
        rows = (np.ascontiguousarray(probabilities, np.float32), self.one_hot, self.weights)
        add_system(*rows, scalars, tables, gradient, matrix, system_scratch(size))
        return gradient, matrix


def class_prior(y: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    """An absent class counts as half a row, so that no share is 0 or 1."""
    totals = np.bincount(y, weights / weights.mean(), n_classes)
    totals[totals == 0] = 0.5
    return totals / totals.sum()
