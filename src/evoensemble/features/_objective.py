"""What features are for: the loss of a quick model, and the rows and folds that measure it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp, softmax

from evoensemble.data._parts import N_PARTS, assign_folds

_MOST_CLASSES = 6  # the rarer ones count as one


@dataclass(frozen=True, eq=False)
class Objective:
    """Squared error for a number, or log-loss. Two classes have one output, the second's.

    Attributes
    ----------
    y : array of shape (rows,)
        Class indices, or standardised numbers if `n_classes` is 1.
    weights : array of shape (rows,)
        With a mean of 1.
    """

    y: np.ndarray
    weights: np.ndarray
    n_classes: int

    @classmethod
    def of(cls, y: np.ndarray, weights: np.ndarray | None, n_classes: int) -> "Objective":
        weights = np.ones(len(y)) if weights is None or not weights.any() else weights
        weights = weights / weights.mean()
        if n_classes == 1:
            return cls((y - y.mean()) / (y.std() or 1), weights, 1)
        if n_classes > _MOST_CLASSES:
            places = np.argsort(np.argsort(-np.bincount(y, weights, n_classes), kind="stable"))
            y, n_classes = places[y].clip(max=_MOST_CLASSES - 1), _MOST_CLASSES
        return cls(y, weights, n_classes)

    @property
    def numeric(self) -> bool:
        return self.n_classes == 1

    def take(self, rows: Any) -> "Objective":
        return replace(self, y=self.y[rows], weights=self.weights[rows])

    @cached_property
    def wanted(self) -> np.ndarray:
        """The best prediction for each row, of shape (rows, outputs)."""
        if self.n_classes <= 2:
            return self.y[:, None].astype(np.float64)
        return (self.y[:, None] == np.arange(self.n_classes)).astype(np.float64)

    @cached_property
    def mean(self) -> np.ndarray:
        return (self.weights @ self.wanted + 0.5 * (not self.numeric)) / (self.weights.sum() + 1)

    def baseline(self) -> np.ndarray:
        """The best raw values that are the same for every row."""
        if self.numeric:
            return self.mean
        return np.log(self.mean / (1 - self.mean) if self.n_classes == 2 else self.mean)

    def derivatives(self, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weighted residuals and curvatures, each of shape (rows, outputs)."""
        weights = self.weights[:, None]
        if self.numeric:
            return weights * (self.wanted - raw), weights
        chances = expit(raw) if self.n_classes == 2 else softmax(raw, axis=1)
        return weights * (self.wanted - chances), weights * chances * (1 - chances)

    def losses(self, raw: np.ndarray) -> np.ndarray:
        """Each row's, weighted."""
        if self.numeric:
            return self.weights * (self.y - raw[:, 0]) ** 2 / 2
        if self.n_classes == 2:
            return self.weights * np.logaddexp(0, np.where(self.y == 1, -raw[:, 0], raw[:, 0]))
        return self.weights * (logsumexp(raw, axis=1) - raw[np.arange(len(raw)), self.y])


@dataclass(frozen=True, eq=False)
class Folds:
    """Ten parts of the rows that keep groups whole. Ordered ones follow one another in time."""

    parts: np.ndarray
    ordered: bool
    groups: np.ndarray | None

    @classmethod
    def of(
        cls, objective: Objective, groups: np.ndarray | None, times: np.ndarray | None, seed: int
    ) -> "Folds":
        if times is None:
            strata = np.zeros(len(objective.y), np.intp) if objective.numeric else objective.y
            return cls(assign_folds(strata, groups, seed), False, groups)
        places = np.argsort(np.argsort(times, kind="stable"))
        if groups is not None:  # each goes where its last row is
            places = pd.Series(places).groupby(groups).transform("max").to_numpy()
        return cls(np.searchsorted(np.sort(places), places) * N_PARTS // len(places), True, groups)

    def take(self, rows: np.ndarray) -> "Folds":
        groups = None if self.groups is None else self.groups[rows]
        return Folds(self.parts[rows], self.ordered, groups)

    def coarse(self, count: int) -> np.ndarray:
        """So many folds, each of whole parts."""
        _, ranks = np.unique(self.parts, return_inverse=True)
        return ranks * count // (ranks.max() + 1) if self.ordered else ranks % count

    def surety(self, savings: np.ndarray) -> float:
        """By how many standard errors the rows' savings add up to more than nothing."""
        if self.groups is not None:
            savings = np.bincount(np.unique(self.groups, return_inverse=True)[1], savings)
        return float(savings.sum() / (savings.std() * np.sqrt(len(savings)) + 1e-12))
