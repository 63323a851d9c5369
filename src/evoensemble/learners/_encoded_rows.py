"""Encoded training rows, and the inner validation that chooses a learner's settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

_TEMPERATURES = 2.0 ** np.arange(-5, 4.5, 0.5)


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """At least two classes, all with rows; at least one column; positive weights of mean 1."""

    X: Any
    y: np.ndarray
    weights: np.ndarray
    n_classes: int
    seed: int
    categorical: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.y)

    @property
    def width(self) -> int:
        return int(self.X.shape[1])

    @property
    def class_weights(self) -> np.ndarray:
        return np.bincount(self.y, self.weights, self.n_classes)

    @property
    def signs(self) -> np.ndarray:
        """One-against-rest targets of -1 and 1; a single column for two classes."""
        signs = np.where(self.y[:, None] == np.arange(self.n_classes), 1.0, -1.0)
        return signs[:, 1:] if self.n_classes == 2 else signs

    def take(self, rows: np.ndarray) -> "EncodedRows":
        return replace(self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows])

    def at_most(self, size: int) -> "EncodedRows":
        """About `size` rows, in the classes' proportions, but with a few from every class."""
        if len(self) <= size:
            return self
        counts = np.bincount(self.y)
        floor = min(20, max(size // (2 * self.n_classes), 2))
        quotas = np.maximum(counts * size // len(self), np.minimum(counts, floor))
        order = self._shuffled_within_classes()
        rank = np.arange(len(self)) - (np.cumsum(counts) - counts)[self.y[order]]
        part = self.take(np.sort(order[rank < quotas[self.y[order]]]))
        weights = part.weights * (counts / quotas)[part.y]
        return replace(part, weights=weights / weights.mean())

    def splits(self, n_folds: int, enough: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Stratified (train, held-out) rows, stopping once `enough` rows have been held out.

        Every training part has every class. The list is empty if no row can be spared.
        """
        order = self._shuffled_within_classes()
        order = order[np.bincount(self.y)[self.y[order]] > 1]
        folds = np.full(len(self), -1)
        folds[order] = np.arange(len(order)) % n_folds
        n_used = min(n_folds, len(order), -(-enough * n_folds // len(self)))
        return [(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in range(n_used)]

    def _shuffled_within_classes(self) -> np.ndarray:
        return np.lexsort((np.random.default_rng(self.seed).random(len(self)), self.y))

    def log_loss(self, logits: np.ndarray) -> float:
        """Of a logit a class, or of one column of log-odds. No row counts for more than 10."""
        logits = logits.reshape(len(self), -1)
        if logits.shape[1] == 1:
            losses = np.logaddexp(0, np.where(self.y == 1, -logits[:, 0], logits[:, 0]))
        else:
            logits = logits - logits.max(axis=1, keepdims=True)
            losses = np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(len(self)), self.y]
        return float(np.minimum(losses, 10) @ self.weights / self.weights.sum())

    def tempered_loss(self, logits_at: Callable[[float], np.ndarray]) -> tuple[float, float]:
        """The least log-loss over a factor on the scores, and that factor."""
        factor, loss = descend(lambda t: self.log_loss(logits_at(t)), _TEMPERATURES.tolist(), 10)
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
