"""What a report draws, boiled down at fit time so that a model file need hold no rows."""

import numpy as np

from evoensemble._records import record, require, require_array
from evoensemble.metrics._metric import Predictions

_BINS = 10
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
