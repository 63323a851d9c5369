"""Linear support vector machines, one for each pair of classes, by sequential optimisation."""

import math
from itertools import combinations

import numpy as np

from evoensemble._errors import notify
from evoensemble._jit import allocating_kernel, allocating_reordering_kernel
from evoensemble._records import record, require
from evoensemble.data._features import Features
from evoensemble.learners._checks import (
    require_columns,
    require_indices,
    require_numbers,
    require_whole,
)
from evoensemble.learners._protocol import ScoreKind
from evoensemble.learners.classic._data import (
    LEAST_SPREAD,
    Prepared,
    category_starts,
    rows_to_score,
)

TOLERANCE = 1e-3  # on the largest violation of the optimality conditions
TIE = 1e-10  # a margin this small is 0 but for rounding, and votes for the first class
WORKING_SET = 64
MOST_ROUNDS = 20_000  # plus one for each row


@record
class PairwiseMachines:
    """A linear machine for each pair of `classes`; a positive margin votes for the second.

    Numeric and two-valued attributes are scaled, and come first in `coefficients`. Each other
    attribute then has a coefficient for each category.
    """

    n_categories: np.ndarray
    n_classes: int
    classes: np.ndarray  # those with training rows
    fill: np.ndarray
    low: np.ndarray
    scale: np.ndarray
    coefficients: np.ndarray  # (pairs, inputs)
    intercepts: np.ndarray

    @property
    def kind(self) -> ScoreKind:
        return "probability"

    def scores(self, features: Features) -> np.ndarray:
        values = rows_to_score(features, self.n_categories)
        votes = np.zeros((len(values), self.n_classes))
        if len(self.classes) == 1:
            votes[:, self.classes[0]] = 1
            return votes
        inputs = _inputs(values, self.n_categories, self.fill, self.low, self.scale)
        _vote(*inputs, self.coefficients, self.intercepts - TIE, self.classes, votes)
        return votes / len(self.intercepts)

    def check(self) -> None:
        n_attributes = require_columns(self.n_categories)
        require_whole(self.n_classes, "n_classes", 1, 2**20)
        require_indices(self.classes, "classes", 0, self.n_classes, None)
        require(len(self.classes), "there are no classes")
        for name in ("fill", "low", "scale"):
            require_numbers(getattr(self, name), name, n_attributes)
        codes = (self.fill >= 0) & (self.fill < self.n_categories)
        require(np.all(codes | (self.n_categories == 0)), "fill is out of range")
        n_pairs = math.comb(len(self.classes), 2)
        require_numbers(self.coefficients, "coefficients", n_pairs, _n_inputs(self.n_categories))
        require_numbers(self.intercepts, "intercepts", n_pairs)


def fit_smo(
    prepared: Prepared, bag: np.ndarray, seed: int = 0, *, C: float = 1.0
) -> PairwiseMachines:
    rows, _, weights = prepared.distinct(bag)
    values, y, n_categories = prepared.values[rows], prepared.y[rows], prepared.n_categories
    fill, low, scale = _summarise(values, weights, n_categories, category_starts(n_categories))
    dense, hot = _inputs(values, n_categories, fill, low, scale)
    classes = np.flatnonzero(np.bincount(y)).astype(np.int32)
    coefficients = np.zeros((math.comb(len(classes), 2), _n_inputs(n_categories)))
    intercepts = np.zeros(len(coefficients))
    for index, (first, second) in enumerate(combinations(classes.tolist(), 2)):
        pair = np.flatnonzero((y == first) | (y == second))
        bounds = np.where(y[pair] == second, C, -C) * weights[pair]
        intercepts[index], converged = _solve(dense[pair], hot[pair], bounds, coefficients[index])
        if not converged:
            notify("SMO stopped before it converged; lower C or the row weights")
    return PairwiseMachines(
        n_categories, prepared.n_classes, classes, fill, low, scale, coefficients, intercepts
    )


def _n_inputs(n_categories: np.ndarray) -> int:
    return int(np.where(n_categories > 2, n_categories, 1).sum())


@allocating_kernel
def _summarise(
    values: np.ndarray, weights: np.ndarray, n_categories: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each attribute's mean or mode, its least value, and the inverse of its range."""
    n_attributes, counts = len(n_categories), np.zeros(starts[-1])
    fill, low, scale = np.zeros(n_attributes), np.zeros(n_attributes), np.zeros(n_attributes)
    for attribute in range(n_attributes):
        width, start = n_categories[attribute], starts[attribute]
        least, most, known, total = np.inf, -np.inf, 0.0, 0.0
        for row in range(len(values)):
            x = values[row, attribute]
            if not math.isnan(x):
                least, most = min(least, x), max(most, x)
                known, total = known + weights[row], total + weights[row] * x
                if width:
                    counts[start + int(x)] += weights[row]
        mode = 0
        for code in range(width):
            if counts[start + code] > counts[start + mode]:
                mode = code
        if known > 0:
            fill[attribute], low[attribute] = mode if width else total / known, least
            scale[attribute] = 1 / (most - least) if most - least > LEAST_SPREAD else 0.0
    return fill, low, scale


@allocating_kernel
def _inputs(
    values: np.ndarray,
    n_categories: np.ndarray,
    fill: np.ndarray,
    low: np.ndarray,
    scale: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The scaled inputs, and the index of each indicator that is 1: the 0s are never stored."""
    n_dense = 0
    for width in n_categories:
        n_dense += width <= 2
    dense = np.empty((len(values), n_dense))
    hot = np.empty((len(values), len(n_categories) - n_dense), np.uint32)
    for row in range(len(values)):
        n_scaled, start = 0, n_dense
        for attribute in range(len(n_categories)):
            x = fill[attribute] if math.isnan(values[row, attribute]) else values[row, attribute]
            if n_categories[attribute] > 2:
                hot[row, attribute - n_scaled] = start + int(x)
                start += n_categories[attribute]
            else:
                dense[row, n_scaled] = (x - low[attribute]) * scale[attribute]
                n_scaled += 1
    return dense, hot


@allocating_reordering_kernel
def _products(dense: np.ndarray, hot: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(dense)):
        total = 0.0
        for index in range(dense.shape[1]):
            total += dense[row, index] * vector[index]
        for index in range(hot.shape[1]):
            total += vector[hot[row, index]]
        out[row] = total


@allocating_kernel
def _vote(
    dense: np.ndarray,
    hot: np.ndarray,
    coefficients: np.ndarray,
    intercepts: np.ndarray,
    classes: np.ndarray,
    votes: np.ndarray,
) -> None:
    margins, pair = np.empty(len(dense)), 0
    for first in range(len(classes)):
        for second in range(first + 1, len(classes)):
            _products(dense, hot, coefficients[pair], margins)
            for row in range(len(dense)):
                votes[row, classes[second if margins[row] + intercepts[pair] > 0 else first]] += 1
            pair += 1


@allocating_kernel
def _gram(dense: np.ndarray, hot: np.ndarray, rows: np.ndarray, gram: np.ndarray) -> None:
    size, column = len(rows), np.empty(len(rows))
    for i in range(size):
        for j in range(size):
            gram[i, j] = 0.0
    for index in range(dense.shape[1]):
        for i in range(size):
            column[i] = dense[rows[i], index]
        for i in range(size):
            x = column[i]
            if x:
                for j in range(size):
                    gram[i, j] += x * column[j]
    for index in range(hot.shape[1]):
        for i in range(size):
            column[i] = hot[rows[i], index]
        for i in range(size):
            x = column[i]
            for j in range(size):
                gram[i, j] += 1.0 if x == column[j] else 0.0


@allocating_kernel
def _optimise_pairs(gram: np.ndarray, state: np.ndarray, size: int, tolerance: float) -> None:
    """Solve the working set's problem two multipliers at a time (Fan, Chen and Lin's choice)."""
    dual, lower, upper, residual, gains = state[0], state[1], state[2], state[3], state[4]
    diagonal = state[5]
    for k in range(size):
        diagonal[k] = gram[k, k]
    for _ in range(10 * size):
        i, highest, lowest = 0, -np.inf, np.inf
        for k in range(size):
            rising = residual[k] if dual[k] < upper[k] else -np.inf
            if rising > highest:
                i, highest = k, rising
            lowest = min(lowest, residual[k] if dual[k] > lower[k] else np.inf)
        if highest - lowest < tolerance:
            return
        own = diagonal[i]
        for k in range(size):
            gap = highest - residual[k] if dual[k] > lower[k] else 0.0
            gains[k] = gap * abs(gap) / max(own + diagonal[k] - 2 * gram[i, k], 1e-12)
        j, most = 0, 0.0
        for k in range(size):
            if gains[k] > most:
                j, most = k, gains[k]
        step = (highest - residual[j]) / max(own + diagonal[j] - 2 * gram[i, j], 1e-12)
        step = min(step, upper[i] - dual[i], dual[j] - lower[j])
        # Landing exactly on a bound keeps rounding from leaving a multiplier nearly free.
        dual[i] = upper[i] if step >= (upper[i] - dual[i]) * (1 - 1e-12) else dual[i] + step
        dual[j] = lower[j] if step >= (dual[j] - lower[j]) * (1 - 1e-12) else dual[j] - step
        for k in range(size):
            residual[k] -= step * (gram[i, k] - gram[j, k])


@allocating_kernel
def _enlist(keys: np.ndarray, rows: np.ndarray, key: float, row: int) -> None:
    """Put a row into a list of falling keys, in place of the last."""
    position = len(keys) - 1
    while position and keys[position - 1] < key:
        keys[position], rows[position] = keys[position - 1], rows[position - 1]
        position -= 1
    keys[position], rows[position] = key, row


@allocating_kernel
def _solve(
    dense: np.ndarray, hot: np.ndarray, bounds: np.ndarray, vector: np.ndarray
) -> tuple[float, bool]:
    """Fit one machine into `vector`. Returns its intercept, and whether it converged.

    A row's multiplier lies between 0 and its bound, whose sign is its class. At the optimum no
    row whose multiplier can rise has a larger residual than one whose multiplier can fall. Each
    round solves for the worst offenders and the last round's free multipliers.
    """
    n_rows, n_worst = len(bounds), WORKING_SET // 3
    dual, residual, round_of = np.zeros(n_rows), np.zeros(n_rows), np.zeros(n_rows, np.int64)
    gram, state = np.empty((WORKING_SET, WORKING_SET)), np.empty((6, WORKING_SET))
    keys, worst = np.empty((2, n_worst)), np.zeros((2, n_worst), np.int64)
    working, previous = np.zeros(WORKING_SET, np.int64), np.zeros(WORKING_SET, np.int64)
    size, intercept = np.int64(0), 0.0
    for turn in range(1, MOST_ROUNDS + n_rows):
        _products(dense, hot, vector, residual)
        for k in range(n_worst):
            keys[0, k] = keys[1, k] = -np.inf
        for row in range(n_rows):
            r = residual[row] = (1.0 if bounds[row] > 0 else -1.0) - residual[row]
            if (r if dual[row] < max(bounds[row], 0.0) else -np.inf) > keys[0, n_worst - 1]:
                _enlist(keys[0], worst[0], r, row)
            if (-r if dual[row] > min(bounds[row], 0.0) else -np.inf) > keys[1, n_worst - 1]:
                _enlist(keys[1], worst[1], -r, row)
        violation = keys[0, 0] + keys[1, 0]
        intercept = (keys[0, 0] - keys[1, 0]) / 2 if violation > -np.inf else 0.0
        if violation < TOLERANCE:
            return intercept, True
        working, previous, n_previous, size = previous, working, size, np.int64(0)
        for k in range(2 * n_worst):
            row = worst[k % 2, k // 2]
            if keys[k % 2, k // 2] > -np.inf and round_of[row] != turn:
                working[size], round_of[row] = row, turn
                size += 1
        for k in range(n_previous):
            row = previous[k]
            if size < WORKING_SET and round_of[row] != turn and 0 != dual[row] != bounds[row]:
                working[size], round_of[row] = row, turn
                size += 1
        for k in range(size):
            row = working[k]
            state[0, k], state[3, k] = dual[row], residual[row]
            state[1, k], state[2, k] = min(bounds[row], 0.0), max(bounds[row], 0.0)
        _gram(dense, hot, working[:size], gram)
        _optimise_pairs(gram, state, size, max(TOLERANCE / 2, violation / 10))
        for k in range(size):
            row = working[k]
            change, dual[row] = state[0, k] - dual[row], state[0, k]
            for index in range(dense.shape[1]):
                vector[index] += change * dense[row, index]
            for index in range(hot.shape[1]):
                vector[hot[row, index]] += change
    return intercept, False
