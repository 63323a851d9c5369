"""What a report draws, boiled down at fit time so that a model file need hold no rows."""

from collections.abc import Callable

import numpy as np

from evoensemble._records import record, require, require_array
from evoensemble.metrics._intervals import ResidualTable
from evoensemble.metrics._metric import Predictions

_BINS = 10
_NUMERIC_BINS, _ROWS_A_BIN = 20, 10
_COVERAGES = (0.5, 0.8, 0.9, 0.95)
_COVERAGE_FOLDS = 5
_MOST_MEMBERS = 64  # about 2,000 pairs, which fill a scatter plot


def require_figures(array: np.ndarray, name: str, *shape: int | None) -> None:
    require_array(array, name, np.float64, *shape)
    require(np.isfinite(array).all(), f"{name} is not finite")


@record
class Diagnostics:
    """Held-out predictions by class and by probability. Only the counts of rows are unweighted."""

    confusion: np.ndarray  # (true class, predicted class)
    class_rows: np.ndarray
    reliability: np.ndarray  # for each bin with rows: mean probability, share right, rows

    def check(self) -> None:
        require_array(self.class_rows, "class_rows", np.int64, None)
        require_figures(self.confusion, "confusion", len(self.class_rows), len(self.class_rows))
        require_figures(self.reliability, "reliability", None, 3)
        require(
            (self.confusion >= 0).all() and (self.reliability >= 0).all(), "a count is negative"
        )


def diagnose(predictions: Predictions | None) -> Diagnostics | None:
    """Reliability is that of the second of two classes, or else of the most probable class."""
    if predictions is None:
        return None
    y, weights, probabilities = predictions.y, predictions.weights, predictions.probabilities
    n_classes = probabilities.shape[1]
    claimed = np.ones_like(y) if n_classes == 2 else probabilities.argmax(axis=1)
    stated = probabilities[np.arange(len(y)), claimed]
    bins = np.minimum(stated * _BINS, _BINS - 1).astype(np.intp)
    mass = np.bincount(bins, weights)
    filled = mass > 0
    means = [np.bincount(bins, weights * v)[filled] / mass[filled] for v in (stated, claimed == y)]
    return Diagnostics(
        predictions.confusion(),
        np.bincount(y, minlength=n_classes).astype(np.int64),
        np.column_stack([*means, np.bincount(bins)[filled]]),
    )


@record
class NumericDiagnostics:
    """Held-out predictions of a number. Only the counts of rows are unweighted.

    Attributes
    ----------
    bands : float64 array of shape (bands, 5)
        For rows of like predictions: the mean prediction, the mean truth, the 10% and 90%
        quantiles of truth less prediction, and the rows.
    histogram : float64 array of shape (bins, 3)
        Of truth less prediction: each bin's two ends and its share. The outer bins take the rest.
    coverage : float64 array of shape (levels, 3)
        The coverage asked for, that reached on rows that the intervals did not see, and their
        mean width.
    """

    bands: np.ndarray
    histogram: np.ndarray
    coverage: np.ndarray

    def check(self) -> None:
        require_figures(self.bands, "bands", None, 5)
        require_figures(self.histogram, "histogram", None, 3)
        require_figures(self.coverage, "coverage", None, 3)


def diagnose_numbers(
    held: Predictions, intervals: Callable[[float], np.ndarray] | None
) -> NumericDiagnostics:
    """`intervals` gives these rows' bounds at a coverage."""
    y, weights, residuals = held.y, held.weights, held.y - held.chosen
    count = int(np.clip(len(y) // _ROWS_A_BIN, 1, _NUMERIC_BINS))
    bands = []
    for rows in np.array_split(np.argsort(held.chosen, kind="stable"), count):
        if (own := weights[rows]).any():
            ends = np.quantile(residuals[rows], [0.1, 0.9], weights=own, method="inverted_cdf")
            means = np.average([held.chosen[rows], y[rows]], axis=1, weights=own)
            bands.append([*means, *ends, len(rows)])
    inner = residuals.clip(*np.quantile(residuals, [0.005, 0.995]))
    shares, edges = np.histogram(inner, _NUMERIC_BINS, weights=weights / weights.sum())
    coverage = []
    for level in _COVERAGES if intervals else ():
        lower, upper = intervals(level).T  # type: ignore[misc]
        figures = [(lower <= y) & (y <= upper), upper - lower]
        coverage.append([level, *np.average(figures, axis=1, weights=weights)])
    histogram = np.column_stack([edges[:-1], edges[1:], shares])
    return NumericDiagnostics(np.array(bands), histogram, np.reshape(coverage, (-1, 3)))


def cross_fitted_intervals(
    held: Predictions, spreads: np.ndarray, groups: np.ndarray | None, floor: float | None
) -> Callable[[float], np.ndarray]:
    """Each row's bounds come from the residuals of other rows."""
    folds = np.arange(len(held.y)) * _COVERAGE_FOLDS // len(held.y)
    parts = [folds == fold for fold in np.unique(folds)]
    tables = [
        ResidualTable.of(
            held.take(~rows), spreads[~rows], None if groups is None else groups[~rows]
        )
        for rows in parts
    ]

    def intervals(coverage: float) -> np.ndarray:
        pairs = zip(tables, parts, strict=True)
        bounds = np.vstack([t.bounds(held.chosen[r], spreads[r], coverage) for t, r in pairs])
        return bounds if floor is None else bounds.clip(floor)

    return intervals


def kappa_error_pairs(votes: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For pairs of members, Cohen's kappa between their labels and their mean error.

    `votes` has shape (members, rows), and is negative where a member has no vote. Each pair is
    measured on the rows where both have one, and left out if its kappa is undefined.
    """
    if len(votes) > _MOST_MEMBERS:
        votes = votes[np.linspace(0, len(votes) - 1, _MOST_MEMBERS).round().astype(np.intp)]
    cast = votes >= 0
    weighed = (cast * weights).T
    shared, errors = cast @ weighed, (cast & (votes != y)) @ weighed
    agreed, by_chance = np.zeros_like(shared), np.zeros_like(shared)
    for label in np.unique(votes[cast]):
        said = (votes == label).astype(np.float64)
        agreed += said @ (said * weights).T
        margins = said @ weighed
        by_chance += margins * margins.T
    defined = np.triu(by_chance < (1 - 1e-9) * shared**2, 1)
    total, chance = shared[defined], by_chance[defined]
    kappa = (agreed[defined] * total - chance) / (total**2 - chance)
    return np.column_stack([kappa, (errors + errors.T)[defined] / (2 * total)]).round(4)
