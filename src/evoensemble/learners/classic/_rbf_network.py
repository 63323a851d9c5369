"""A normalised Gaussian basis network: k-means in each class, then logistic regression."""

import math

import numpy as np

from evoensemble._jit import allocating_kernel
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
from evoensemble.learners.classic._logistic import fit_logistic

LEAST_DEVIATION = 0.1  # of a standardised attribute
MOST_ROUNDS = 500


@record
class BasisNetwork:
    """Clusters as product densities, in the attributes' own units, and the output layer.

    `fill`, `mean` and `precision` (1 / deviation) have a line for each cluster, and a column for
    each attribute. `log_weight` is a cluster's log prior plus its densities' log constants.
    """

    n_categories: np.ndarray
    n_classes: int
    classes: np.ndarray  # those with training rows
    fill: np.ndarray
    mean: np.ndarray
    precision: np.ndarray
    log_frequencies: np.ndarray  # (clusters, all categories)
    log_weight: np.ndarray
    coefficients: np.ndarray  # (len(classes), clusters + 1)

    @property
    def kind(self) -> ScoreKind:
        return "probability"

    def scores(self, features: Features) -> np.ndarray:
        values = rows_to_score(features, self.n_categories)
        clusters = self.fill, self.mean, self.precision, self.log_frequencies, self.log_weight
        hidden = _memberships(values, self.n_categories, *clusters)
        logits = np.einsum("rc,kc->rk", hidden, self.coefficients[:, :-1])
        logits += self.coefficients[:, -1]
        _softmax(logits)
        scores = np.zeros((len(values), self.n_classes))
        scores[:, self.classes] = logits
        return scores

    def check(self) -> None:
        n_attributes = require_columns(self.n_categories)
        require_whole(self.n_classes, "n_classes", 1, 2**20)
        require_indices(self.classes, "classes", 0, self.n_classes, None)
        require(len(self.classes) and np.all(np.diff(self.classes) > 0), "classes is out of order")
        require_numbers(self.log_weight, "log_weight", None)
        n_clusters = len(self.log_weight)
        require(n_clusters, "there are no clusters")
        for name in ("fill", "mean"):
            require_numbers(
                getattr(self, name), name, n_clusters, n_attributes, low=-1e39, high=1e39
            )
        require_numbers(self.precision, "precision", n_clusters, n_attributes, low=0, high=1e102)
        codes = (self.fill >= 0) & (self.fill < self.n_categories)
        require(np.all(codes | (self.n_categories == 0)), "fill is out of range")
        shape = n_clusters, int(self.n_categories.sum())
        require_numbers(self.log_frequencies, "log_frequencies", *shape)
        require_numbers(self.coefficients, "coefficients", len(self.classes), n_clusters + 1)


def fit_rbf_network(
    prepared: Prepared, bag: np.ndarray, seed: int = 0, *, n_clusters: int = 2
) -> BasisNetwork:
    rows, copies, _ = prepared.distinct(bag)
    bag = np.random.default_rng(seed).permutation(prepared.counted(bag)[0])
    n_categories, labels = prepared.n_categories, prepared.y[bag]
    starts, unit = category_starts(n_categories), _deviations(prepared.values[bag])
    unit[(unit < LEAST_SPREAD) | (n_categories > 0)] = 1.0
    overall = _centres(prepared.values[bag], np.zeros_like(bag), 1, n_categories, starts)[0][0]
    classes = np.flatnonzero(np.bincount(labels)).astype(np.int32)
    parts = [
        _fit_class(prepared.values[bag[labels == label]], n_categories, overall, unit, n_clusters)
        for label in classes
    ]
    fill, mean, precision, log_frequencies, log_weight = map(
        np.concatenate, zip(*parts, strict=True)
    )
    clusters = fill, mean, precision, log_frequencies, log_weight
    hidden = _memberships(prepared.values[rows], n_categories, *clusters)
    targets = np.searchsorted(classes, prepared.y[rows])
    coefficients = fit_logistic(hidden, targets, copies, len(classes))
    return BasisNetwork(n_categories, prepared.n_classes, classes, *clusters, coefficients)


def _fit_class(
    values: np.ndarray,
    n_categories: np.ndarray,
    overall: np.ndarray,
    unit: np.ndarray,
    n_clusters: int,
) -> tuple[np.ndarray, ...]:
    """The clusters of one class's shuffled rows, as `BasisNetwork` stores them."""
    numeric, starts = n_categories == 0, category_starts(n_categories)
    missing = np.isnan(values)
    fill = _centres(values, np.zeros(len(values), np.intp), 1, n_categories, starts)[0][0]
    fill = np.where(missing.all(axis=0) & numeric, overall, fill)
    values = np.where(missing, fill, values)
    span = np.ptp(values, axis=0)
    # A filled-in mean can differ from a constant by rounding, which must not become the range.
    varies = span > np.maximum(1e-14 * np.abs(fill), LEAST_SPREAD)
    stretch = numeric / np.where(varies, span, np.inf)
    cluster_of = _k_means(values, n_categories, starts, stretch, min(n_clusters, len(values)))
    sizes = np.bincount(cluster_of)
    mean, counts = _centres(values, cluster_of, len(sizes), n_categories, starts)
    squares = (values - mean[cluster_of]) ** 2
    variance = np.array([squares[cluster_of == k].sum(axis=0) / n for k, n in enumerate(sizes)])
    deviation, least = np.sqrt(variance), LEAST_DEVIATION * unit
    deviation = np.where(deviation > least, deviation, np.maximum(_deviations(values), least))
    log_frequencies = np.log((counts + 1) / (sizes[:, None] + n_categories.repeat(n_categories)))
    prior = len(values) * (sizes + 1) / (len(values) + len(sizes))
    log_weight = np.log(prior) - np.log(deviation / unit)[:, numeric].sum(axis=1)
    return np.tile(fill, (len(sizes), 1)), mean, numeric / deviation, log_frequencies, log_weight


@allocating_kernel
def _deviations(values: np.ndarray) -> np.ndarray:
    """The n - 1 standard deviation of each attribute's known values; exactly 0 if constant."""
    deviations = np.zeros(values.shape[1])
    for attribute in range(values.shape[1]):
        n, origin, total, squares = 0, 0.0, 0.0, 0.0
        for row in range(len(values)):
            x = values[row, attribute]
            if not math.isnan(x):
                origin = origin if n else x
                n, total, squares = n + 1, total + x - origin, squares + (x - origin) * (x - origin)
        if squares > 0:
            deviations[attribute] = math.sqrt(max(squares - total * total / n, 0.0) / (n - 1))
    return deviations


@allocating_kernel
def _centres(
    values: np.ndarray,
    cluster_of: np.ndarray,
    n_clusters: int,
    n_categories: np.ndarray,
    starts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's means and modes (0 where nothing is known), and its category counts."""
    n_attributes = len(n_categories)
    centres, known = np.zeros((n_clusters, n_attributes)), np.zeros((n_clusters, n_attributes))
    counts = np.zeros((n_clusters, starts[-1]))
    for row in range(len(values)):
        cluster = cluster_of[row]
        for attribute in range(n_attributes):
            x = values[row, attribute]
            centres[cluster, attribute] += x if x == x else 0.0
            known[cluster, attribute] += 1.0 if x == x else 0.0
        for attribute in range(n_attributes if starts[-1] else 0):
            if n_categories[attribute] and not math.isnan(values[row, attribute]):
                counts[cluster, starts[attribute] + int(values[row, attribute])] += 1
    for cluster in range(n_clusters):
        for attribute in range(n_attributes):
            centres[cluster, attribute] /= max(known[cluster, attribute], 1.0)
            most = -1.0
            for code in range(n_categories[attribute]):
                if counts[cluster, starts[attribute] + code] > most:
                    most = counts[cluster, starts[attribute] + code]
                    centres[cluster, attribute] = code
    return centres, counts


@allocating_kernel
def _k_means(
    values: np.ndarray, n_categories: np.ndarray, starts: np.ndarray, stretch: np.ndarray, k: int
) -> np.ndarray:
    """Each row's cluster, starting from the first `k` distinct rows. No cluster is empty."""
    n_rows, n_attributes = values.shape
    centres, n_clusters = np.zeros((k, n_attributes)), np.int64(0)
    cluster_of, renumbered = np.zeros(n_rows, np.int64), np.zeros(k, np.int64)
    for turn in range(MOST_ROUNDS + 1):  # turn 0 only picks the starting rows
        moved = turn <= 1
        for row in range(n_rows):
            least, nearest = np.inf, 0
            for cluster in range(n_clusters):
                distance = 0.0
                for attribute in range(n_attributes):
                    gap = values[row, attribute] - centres[cluster, attribute]
                    scaled = gap * stretch[attribute]
                    distance += 1.0 if n_categories[attribute] and gap else scaled * scaled
                if distance < least:
                    least, nearest = distance, cluster
            moved |= cluster_of[row] != nearest
            cluster_of[row] = nearest
            if not turn and least > 0:
                for attribute in range(n_attributes):
                    centres[n_clusters, attribute] = values[row, attribute]
                n_clusters += 1
                if n_clusters == k:
                    break
        if not moved:
            break
        if turn:
            for cluster in range(k):
                renumbered[cluster] = 0
            for row in range(n_rows):
                renumbered[cluster_of[row]] = 1
            for cluster in range(1, k):
                renumbered[cluster] += renumbered[cluster - 1]
            for row in range(n_rows):
                cluster_of[row] = renumbered[cluster_of[row]] - 1
            n_clusters = renumbered[k - 1]
            centres = _centres(values, cluster_of, n_clusters, n_categories, starts)[0]
    return cluster_of


@allocating_kernel
def _softmax(logits: np.ndarray) -> None:
    for row in range(len(logits)):
        most, total = -np.inf, 0.0
        for index in range(logits.shape[1]):
            most = max(most, logits[row, index])
        for index in range(logits.shape[1]):
            logits[row, index] = math.exp(logits[row, index] - most)
            total += logits[row, index]
        for index in range(logits.shape[1]):
            logits[row, index] /= total


@allocating_kernel
def _memberships(
    values: np.ndarray,
    n_categories: np.ndarray,
    fill: np.ndarray,
    mean: np.ndarray,
    precision: np.ndarray,
    log_frequencies: np.ndarray,
    log_weight: np.ndarray,
) -> np.ndarray:
    """Each row's posterior over all clusters."""
    hidden = np.zeros((len(values), len(log_weight)))
    for row in range(len(values)):
        for cluster in range(len(log_weight)):
            total, start = log_weight[cluster], 0
            for attribute in range(len(n_categories)):
                x = values[row, attribute]
                x = fill[cluster, attribute] if math.isnan(x) else x
                if n_categories[attribute]:
                    total += log_frequencies[cluster, start + int(x)]
                    start += n_categories[attribute]
                else:
                    z = (x - mean[cluster, attribute]) * precision[cluster, attribute]
                    total -= z * z / 2
            hidden[row, cluster] = total
    _softmax(hidden)
    return hidden
