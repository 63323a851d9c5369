"""Naive Bayes, with a normal distribution over rounded values for each numeric attribute."""

import math

import numpy as np

from evoensemble._jit import allocating_kernel
from evoensemble._records import record, require
from evoensemble.data._features import Features
from evoensemble.learners._checks import require_columns, require_numbers
from evoensemble.learners._protocol import ScoreKind
from evoensemble.learners.classic._data import (
    LEAST_SPREAD,
    Bag,
    Prepared,
    category_starts,
    rows_to_score,
)

LEAST_FACTOR = 1e-75


@record
class Bayes:
    n_categories: np.ndarray
    prior: np.ndarray  # (classes,)
    frequencies: np.ndarray  # (all categories, classes)
    resolution: np.ndarray  # (numeric attributes,)
    mean: np.ndarray  # (numeric attributes, classes)
    deviation: np.ndarray

    @property
    def kind(self) -> ScoreKind:
        return "probability"

    def scores(self, features: Features) -> np.ndarray:
        values = rows_to_score(features, self.n_categories)
        normals = self.resolution, self.mean, self.deviation
        return _posteriors(values, self.n_categories, self.prior, self.frequencies, *normals)

    def check(self) -> None:
        require_columns(self.n_categories)
        require_numbers(self.prior, "prior", None, low=LEAST_FACTOR, high=1)
        n_classes, n_numeric = len(self.prior), int(np.count_nonzero(self.n_categories == 0))
        require(n_classes, "there are no classes")
        shape = int(self.n_categories.sum()), n_classes
        require_numbers(self.frequencies, "frequencies", *shape, low=0, high=1)
        require_numbers(self.resolution, "resolution", n_numeric, low=LEAST_SPREAD)
        require_numbers(self.mean, "mean", n_numeric, n_classes)
        require_numbers(self.deviation, "deviation", n_numeric, n_classes, low=LEAST_SPREAD / 6)


def fit_naive_bayes(prepared: Prepared, bag: np.ndarray, seed: int = 0) -> Bayes:
    data = prepared.sample(bag)
    counts = np.bincount(data.y, data.weight, data.n_classes) + 1
    prior = np.maximum(counts / counts.sum(), LEAST_FACTOR)
    return Bayes(data.n_categories, prior, *_estimate(data, category_starts(data.n_categories)))


@allocating_kernel
def _estimate(data: Bag, starts: np.ndarray) -> tuple[np.ndarray, ...]:
    y, weight, n_classes, n_numeric = data.y, data.weight, data.n_classes, len(data.lists) - 1
    frequencies, resolution = np.zeros((starts[-1], n_classes)), np.zeros(n_numeric)
    mean, deviation = np.zeros((n_numeric, n_classes)), np.zeros((n_numeric, n_classes))
    totals, rounded = np.zeros((len(data.columns), n_classes)), np.zeros(len(y))
    for attribute in range(len(data.columns)):
        column, width = data.columns[attribute], data.n_categories[attribute]
        known, rows = totals[attribute], data.lists[0]
        if width:
            for row in rows:
                if not math.isnan(column[row]):
                    frequencies[starts[attribute] + int(column[row]), y[row]] += weight[row]
                    known[y[row]] += weight[row]
            for line in range(starts[attribute], starts[attribute + 1]):
                for label in range(n_classes):
                    seen = frequencies[line, label]
                    frequencies[line, label] = (seen + 1) / (known[label] + width)
            continue
        line, ordered = data.slot[attribute] - 1, data.lists[data.slot[attribute]]
        n_gaps, low = 0, column[ordered[0]]
        high = low
        for row in ordered:
            if column[row] > high:
                n_gaps, high = n_gaps + 1, column[row]
        step = resolution[line] = max((high - low) / n_gaps, LEAST_SPREAD) if n_gaps else 0.01
        for row in rows:
            rounded[row] = np.rint(column[row] / step) * step
            if not math.isnan(rounded[row]):
                mean[line, y[row]] += weight[row] * rounded[row]
                known[y[row]] += weight[row]
        for label in range(n_classes):
            known[label] = known[label] if known[label] > 0 else 1.0
            mean[line, label] /= known[label]
        for row in rows:
            if not math.isnan(rounded[row]):
                offset = rounded[row] - mean[line, y[row]]
                deviation[line, y[row]] += weight[row] * offset * offset
        for label in range(n_classes):
            deviation[line, label] = max(math.sqrt(deviation[line, label] / known[label]), step / 6)
    return frequencies, resolution, mean, deviation


@allocating_kernel
def _normal_interval(z: float, h: float) -> tuple[float, float]:
    """The standard normal's mass within h of z >= 0, as a factor times e to an exponent."""
    if z < 15 and h > 1e-20 and h * (z + 3) < 0.3:
        # Taylor's series in h is good to 1e-9 here, stays above LEAST_FACTOR, and needs no erfc.
        s, t = z * z, h * h
        second, fourth = (s - 1) * (1 / 6), ((s - 6) * s + 3) * (1 / 120)
        sixth = (((s - 15) * s + 45) * s - 15) * (1 / 5040)
        return h * math.sqrt(2 / math.pi) * (1 + t * (second + t * (fourth + t * sixth))), -s / 2
    # Both ends are taken in the upper tail, where erfc does not cancel.
    return (math.erfc((z - h) * math.sqrt(0.5)) - math.erfc((z + h) * math.sqrt(0.5))) / 2, 0.0


@allocating_kernel
def _posteriors(
    values: np.ndarray,
    n_categories: np.ndarray,
    prior: np.ndarray,
    frequencies: np.ndarray,
    resolution: np.ndarray,
    mean: np.ndarray,
    deviation: np.ndarray,
) -> np.ndarray:
    n_classes = len(prior)
    scores, logs = np.zeros((len(values), n_classes)), np.zeros(n_classes)
    for row in range(len(values)):
        for label in range(n_classes):
            scores[row, label], logs[label] = prior[label], 0.0
        start = line = 0
        for attribute in range(len(n_categories)):
            x, width = values[row, attribute], n_categories[attribute]
            if not math.isnan(x):
                step = 1.0 if width else resolution[line]
                x = np.rint(x / step) * step
                for label in range(n_classes):
                    if width:
                        factor = frequencies[start + int(x), label]
                    else:
                        scale = 1 / deviation[line, label]
                        away = abs(x - mean[line, label]) * scale
                        factor, exponent = _normal_interval(away, step / 2 * scale)
                        logs[label] += exponent
                    scores[row, label] *= max(factor, LEAST_FACTOR)
                    if scores[row, label] < 1e-200:  # a logarithm only when underflow is near
                        logs[label] += math.log(scores[row, label])
                        scores[row, label] = 1.0
            start += width
            line += width == 0
        most, total = -np.inf, 0.0
        for label in range(n_classes):
            logs[label] += math.log(scores[row, label])
            most = max(most, logs[label])
        for label in range(n_classes):
            scores[row, label] = math.exp(logs[label] - most)
            total += scores[row, label]
        for label in range(n_classes):
            scores[row, label] /= total
    return scores
