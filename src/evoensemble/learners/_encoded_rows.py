"""Encoded training rows, and the inner validation that chooses a learner's settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

_TEMPERATURES = 2.0 ** np.arange(-5, 4.5, 0.5)


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """At least one column, and positive weights of mean 1.

    Every class has rows. If `n_classes` is 1, `y` holds numbers of a size near 1, which vary.
    """

    X: Any
    y: np.ndarray
    weights: np.ndarray
    n_classes: int
    seed: int
    categorical: tuple[int, ...] = ()
    monotone: dict[int, int] = field(default_factory=dict)  # as in `Features`, for these columns

    def __len__(self) -> int:
        return len(self.y)

    @property
    def width(self) -> int:
        return int(self.X.shape[1])

    @property
    def numeric(self) -> bool:
        return self.n_classes == 1

    @property
    def directions(self) -> list[int]:
        return [self.monotone.get(column, 0) for column in range(self.width)]

    @property
    def strata(self) -> np.ndarray:
        return np.zeros(len(self), np.intp) if self.numeric else self.y

    @property
    def baseline(self) -> np.ndarray:
        """The best outputs that are the same for every row: the mean, or the log of the prior."""
        if self.numeric:
            return np.array([np.average(self.y, weights=self.weights)])
        return np.log(self.class_weights / len(self))

    @property
    def class_weights(self) -> np.ndarray:
        return np.bincount(self.y, self.weights, self.n_classes)

    @property
    def signs(self) -> np.ndarray:
        """One-against-rest targets of -1 and 1; a single column for two classes, or numbers."""
        if self.numeric:
            return self.y[:, None]
        signs = np.where(self.y[:, None] == np.arange(self.n_classes), 1.0, -1.0)
        return signs[:, 1:] if self.n_classes == 2 else signs

    def take(self, rows: np.ndarray) -> "EncodedRows":
        return replace(self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows])

    def at_most(self, size: int) -> "EncodedRows":
        """About `size` rows, in the classes' proportions, but with a few from every class."""
        if len(self) <= size:
            return self
        counts = np.bincount(strata := self.strata)
        floor = min(20, max(size // (2 * self.n_classes), 2))
        quotas = np.maximum(counts * size // len(self), np.minimum(counts, floor))
        order = self._shuffled_within_classes()
        rank = np.arange(len(self)) - (np.cumsum(counts) - counts)[strata[order]]
        part = self.take(np.sort(order[rank < quotas[strata[order]]]))
        weights = part.weights * (counts / quotas)[part.strata]
        return replace(part, weights=weights / weights.mean())

    def splits(self, n_folds: int, enough: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Stratified (train, held-out) rows, stopping once `enough` rows have been held out.

        Every training part has every class. The list is empty if no row can be spared.
        """
        order = self._shuffled_within_classes()
        order = order[np.bincount(self.strata)[self.strata[order]] > 1]
        folds = np.full(len(self), -1)
        folds[order] = np.arange(len(order)) % n_folds
        n_used = min(n_folds, len(order), -(-enough * n_folds // len(self)))
        return [(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in range(n_used)]

    def _shuffled_within_classes(self) -> np.ndarray:
        return np.lexsort((np.random.default_rng(self.seed).random(len(self)), self.strata))

    def loss(self, logits: np.ndarray) -> float:
        """The squared error of numbers. Else the log-loss, in which no row counts for over 10.

        There is a logit a class, or one column of log-odds.
        """
        logits = logits.reshape(len(self), -1)
        if self.numeric:
            return float(np.average((logits[:, 0] - self.y) ** 2, weights=self.weights))
        if logits.shape[1] == 1:
            losses = np.logaddexp(0, np.where(self.y == 1, -logits[:, 0], logits[:, 0]))
        else:
            logits = logits - logits.max(axis=1, keepdims=True)
            losses = np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(len(self)), self.y]
        return float(np.minimum(losses, 10) @ self.weights / self.weights.sum())

    def tempered_loss(self, logits_at: Callable[[float], np.ndarray]) -> tuple[float, float]:
        """The least log-loss over a factor on the scores, and that factor."""
        factor, loss = descend(lambda t: self.loss(logits_at(t)), _TEMPERATURES.tolist(), 10)
        return loss, factor


def descend(
    loss_at: Callable[[float], float], grid: Sequence[float], start: int
) -> tuple[float, float]:
    """Walk downhill along the grid from an index. Return the last point and its loss."""
    at, least = start, loss_at(grid[start])
    for step in (1, -1):
        while 0 <= at + step < len(grid) and (loss := loss_at(grid[at + step])) < least:
            at, least = at + step, loss
        if at != start:
            break
    return grid[at], least


def held_out(sample: EncodedRows, splits: Sequence[tuple[np.ndarray, np.ndarray]]) -> EncodedRows:
    """The held-out rows of all the splits, in order."""
    return sample.take(np.concatenate([held for _, held in splits]))
