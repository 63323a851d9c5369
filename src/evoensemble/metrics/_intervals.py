"""Conformal intervals: quantiles of held-out residuals, each divided by its row's spread."""

import numpy as np

from evoensemble._records import record, require, require_array
from evoensemble.metrics._loss import Loss
from evoensemble.metrics._metric import Predictions

LEVELS = (1 - np.cos(np.linspace(0, np.pi, 101))) / 2  # closer together in the tails
_MOST_BANDS, _ROWS_A_BAND = 5, 400
_SHARES_BELOW = (0.5, 0.35, 0.65, 0.2, 0.8, 0.1, 0.9)
_CLEARLY_SHORTER = 0.98


@record
class ResidualTable:
    """Residuals differ in shape from low predictions to high, so each band has its own.

    Attributes
    ----------
    edges : float64 array of shape (bands - 1,)
        The predictions at which one band gives way to the next.
    quantiles : float64 array of shape (bands, levels)
        Of (truth - prediction) / spread, at `LEVELS`.
    below : float
        The share of the misses that fall under an interval. Skewed residuals move it from a half.
    n_rows : float
        The effective rows of the smallest band. A group's rows count for less if they err alike.
    """

    edges: np.ndarray
    quantiles: np.ndarray
    below: float
    n_rows: float

    @classmethod
    def of(
        cls, held: Predictions, spreads: np.ndarray, groups: np.ndarray | None = None
    ) -> "ResidualTable":
        ratios = (held.y - held.chosen) / spreads
        repetition = _repetition(ratios, held.weights, groups)
        count = int(np.clip(_effective(held.weights, repetition) // _ROWS_A_BAND, 1, _MOST_BANDS))
        edges = np.unique(np.quantile(held.chosen, np.arange(1, count) / count))
        bands = np.searchsorted(edges, held.chosen)
        if np.bincount(bands, minlength=len(edges) + 1).min() < _ROWS_A_BAND // 4:  # many ties
            edges, bands = edges[:0], 0 * bands
        members = bands == np.c_[: len(edges) + 1]
        quantiles = np.array([_quantiles(ratios[r], held.weights[r], repetition) for r in members])
        n_rows = min(_effective(held.weights[rows], repetition) for rows in members)
        tables = [cls(edges, quantiles, below, n_rows) for below in _SHARES_BELOW]
        widths = np.array(
            [np.diff(each.bounds(held.chosen, spreads, 0.9)).mean() for each in tables]
        )
        widths[0] *= _CLEARLY_SHORTER
        return tables[widths.argmin() if n_rows >= _ROWS_A_BAND // 2 else 0]

    @property
    def most_coverage(self) -> float:
        """What the least and the largest residual enclose."""
        return max(self.n_rows - 1, 0) / (self.n_rows + 1)

    def bounds(self, predicted: np.ndarray, spreads: np.ndarray, coverage: float) -> np.ndarray:
        """Of shape (rows, 2). They hold the prediction, and the intervals of less coverage."""
        rarest, misses = 1 / (self.n_rows + 1), 1 - coverage
        under = min(max(self.below * misses, rarest), max(misses - rarest, 0))
        ends = np.array([np.interp([under, under + coverage], LEVELS, q) for q in self.quantiles])
        ends = np.column_stack([ends[:, 0].clip(max=0), ends[:, 1].clip(min=0)])
        return predicted[:, None] + spreads[:, None] * ends[np.searchsorted(self.edges, predicted)]

    def check(self) -> None:
        require_array(self.edges, "edges", np.float64, None)
        require_array(self.quantiles, "quantiles", np.float64, len(self.edges) + 1, len(LEVELS))
        require(np.isfinite(self.quantiles).all(), "a quantile is not finite")
        require(type(self.below) is float and 0 <= self.below <= 1, "below is out of range")
        require(type(self.n_rows) is float and self.n_rows > 0, "n_rows is out of range")


def _repetition(ratios: np.ndarray, weights: np.ndarray, groups: np.ndarray | None) -> float:
    """Of their ranks, since quantiles follow those."""
    if groups is None:
        return 1.0
    ranks = np.searchsorted(np.sort(ratios), ratios) / len(ratios)
    return Loss(ratios, weights, ranks[None]).repetition(groups)


def _effective(weights: np.ndarray, repetition: float) -> float:
    relative = weights / weights.max()
    return max(float(relative.sum() ** 2 / np.sum(relative**2)) / repetition, 1.0)


def _quantiles(values: np.ndarray, weights: np.ndarray, repetition: float) -> np.ndarray:
    """A new value falls under the ith of n with the chance i / (n + 1), so that is its level."""
    order = np.argsort(values)
    shares, n_rows = weights[order] / weights.sum(), _effective(weights, repetition)
    ranks = (np.cumsum(shares) - shares / 2) * n_rows + 0.5
    return np.interp(LEVELS, ranks / (n_rows + 1), values[order])
