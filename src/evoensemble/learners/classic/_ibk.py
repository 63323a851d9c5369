"""IBk: nearest neighbours over numeric and nominal attributes with missing values."""

import math

import numpy as np

from evoensemble._jit import allocating_kernel
from evoensemble._records import record, require, require_array
from evoensemble.data._features import Features
from evoensemble.learners._checks import (
    require_columns,
    require_indices,
    require_numbers,
    require_whole,
)
from evoensemble.learners._protocol import ScoreKind
from evoensemble.learners.classic._data import LEAST_SPREAD, Prepared, rows_to_score

# Distances are summed for this many queries and stored rows at a time, to stay in the L1 cache.
QUERIES, BLOCK = 8, 384
TIE = 1 + 1e-12  # distances this close differ only by rounding


@record
class Neighbours:
    """The distinct training rows, with the number and the total weight of each one's copies."""

    n_categories: np.ndarray
    n_classes: int
    n_neighbors: int
    columns: np.ndarray  # (attributes, rows), unscaled
    labels: np.ndarray
    copies: np.ndarray
    weights: np.ndarray

    @property
    def kind(self) -> ScoreKind:
        return "probability"

    def scores(self, features: Features) -> np.ndarray:
        values = rows_to_score(features, self.n_categories)
        nominal = self.n_categories > 0
        low = np.fmin.reduce(self.columns, axis=1)
        span = np.fmax.reduce(self.columns, axis=1) - low
        # Dividing by infinity turns a constant or wholly missing attribute into 0.
        span = np.where(nominal, 1.0, np.where(span > LEAST_SPREAD, span, np.inf))
        low[np.isnan(low)] = 0.0
        stored = np.ascontiguousarray((self.columns - low[:, None]) / span[:, None])
        votes = np.full((len(values), self.n_classes), 1 / self.copies.sum())
        voters = self.labels, self.copies, self.weights
        _vote((values - low) / span, stored, nominal, *voters, self.n_neighbors, votes)
        return votes / votes.sum(axis=1, keepdims=True)

    def check(self) -> None:
        n_attributes = require_columns(self.n_categories)
        require_array(self.columns, "columns", np.float64, n_attributes, None)
        require(not np.any(np.abs(self.columns) > 1e39), "columns is out of range")
        n_rows = self.columns.shape[1]
        require(n_rows, "there are no rows")
        require_whole(self.n_classes, "n_classes", 1, 2**20)
        require_whole(self.n_neighbors, "n_neighbors", 1)
        require_indices(self.labels, "labels", 0, self.n_classes, n_rows)
        require_indices(self.copies, "copies", 1, 2**31 - 1, n_rows)
        require_numbers(self.weights, "weights", n_rows, low=0)


def fit_ibk(
    prepared: Prepared, bag: np.ndarray, seed: int = 0, *, n_neighbors: int = 1
) -> Neighbours:
    rows, copies, weights = prepared.distinct(bag)
    return Neighbours(
        prepared.n_categories,
        prepared.n_classes,
        min(int(n_neighbors), int(copies.sum())),
        prepared.columns.take(rows, axis=1),
        prepared.y[rows],
        copies.astype(np.int32),
        weights,
    )


@allocating_kernel
def _squared_distances(
    queries: np.ndarray, stored: np.ndarray, nominal: np.ndarray, distances: np.ndarray
) -> None:
    for start in range(0, stored.shape[1], BLOCK):
        for query in range(len(queries)):
            sums = distances[query][start : start + BLOCK]
            for index in range(len(sums)):
                sums[index] = 0.0
        for attribute in range(len(stored)):
            column = stored[attribute][start : start + BLOCK]
            for query in range(len(queries)):
                x, sums = queries[query, attribute], distances[query][start : start + BLOCK]
                if nominal[attribute]:
                    for index in range(len(sums)):
                        sums[index] += 0.0 if column[index] == x else 1.0
                elif math.isnan(x):
                    for index in range(len(sums)):
                        gap = 0.5 + abs(column[index] - 0.5)
                        sums[index] += gap * gap if gap == gap else 1.0
                else:
                    farthest = (0.5 + abs(x - 0.5)) * (0.5 + abs(x - 0.5))
                    for index in range(len(sums)):
                        gap = column[index] - x
                        sums[index] += gap * gap if gap == gap else farthest


@allocating_kernel
def _vote(
    queries: np.ndarray,
    stored: np.ndarray,
    nominal: np.ndarray,
    labels: np.ndarray,
    copies: np.ndarray,
    weights: np.ndarray,
    n_neighbors: int,
    votes: np.ndarray,
) -> None:
    distances = np.empty((QUERIES, len(labels)))
    for query in range(len(queries)):
        if query % QUERIES == 0:
            _squared_distances(queries[query : query + QUERIES], stored, nominal, distances)
        to_row, reached, n_found = distances[query % QUERIES], -1.0, 0
        while n_found < n_neighbors and reached < np.inf:  # one shell of equal distances a round
            nearest = np.inf
            for row in range(len(to_row)):
                if to_row[row] < nearest and to_row[row] > reached:
                    nearest = to_row[row]
            for row in range(len(to_row)):
                if to_row[row] <= nearest * TIE and to_row[row] > reached:
                    votes[query, labels[row]] += weights[row]
                    n_found += copies[row]
            reached = nearest * TIE
