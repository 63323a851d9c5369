"""What a model remembers of its training rows, and the test of whether new rows fit them."""

from functools import cached_property

import numpy as np

from evoensemble._jit import as_argument, deferred, kernel
from evoensemble._records import record, require, require_array
from evoensemble.data._features import Features
from evoensemble.data._schema import Schema

# The ways in which a cell can be odd. The last two are shares of the cells that are not zero.
LOST, BEYOND, SMALL, LARGE = range(4)
N_EDGES, N_BINS = 11, 20  # the last bin holds the gaps
CHECKED_ROWS = 256
PREDICTED_ROWS = 1_000  # at most, behind `outputs`
_MOST_ROWS, _MOST_CELLS = 20_000, 2_000_000
_FACTORS = (8, 30)  # from the typical size, at which another scale begins
_FUTURE_DAYS = 20 * 365.0

# What counts: this much of the way from the fit's share to all cells, with this G statistic.
_LEAST_EXCESS = (0.2, 0.2, 0.5, 0.5)
_LEAST_EVIDENCE = 30.0
# A column's use times that excess. Another scale moves a model further than a gap does.
LEAST_HARM = 0.05
_SEVERITY = (1.0, 1.0, 3.0, 3.0)


@record
class Profile:
    """Each array but `outputs` has a row for each feature.

    Attributes
    ----------
    n_rows : int
        Those described, at most a sample. 0 for the stand-in of a model that has no profile.
    edges : float32 array of shape (features, N_EDGES)
        The deciles, or the codes of the commonest categories. NaN where there are none.
    shares : float32 array of shape (features, N_BINS)
        Of the rows, in the bins of `bin_shares`.
    limits : float64 array of shape (features, 4)
        The least and greatest value, and the sizes below and above which a value is small or large.
    rates : float32 array of shape (features, 4)
        The share of new cells that is expected to be odd in each way.
    use : float32 array of shape (features,)
        How far shuffling the feature's column moves the predictions; 1 for the furthest.
    outputs : float64 array of shape (outputs,)
        The mean prediction; NaN if there was no time to work it out.
    notices : tuple of str
        What the fit said of the rows, such as that many are copies.
    """

    n_rows: int
    edges: np.ndarray
    shares: np.ndarray
    limits: np.ndarray
    rates: np.ndarray
    use: np.ndarray
    outputs: np.ndarray
    notices: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, schema: Schema, features: Features, use: np.ndarray, outputs: np.ndarray
    ) -> "Profile":
        values, width = features.values, len(features.names)
        rows = spread_rows(len(values), min(_MOST_ROWS, max(_MOST_CELLS // width, 500)))
        sample, ranges = values[rows].T, (np.fmin.reduce(values), np.fmax.reduce(values))
        edges, limits, rates = _nothing_known(width)
        for index, (column, name) in enumerate(zip(sample, schema.feature_columns, strict=True)):
            known, rule = column[column == column], schema.rule(name)
            rates[index, LOST] = 1 - len(known) / len(column)
            if rule.categories:
                counts = np.bincount(known.astype(np.intp))
                commonest = np.argsort(-counts, kind="stable")[:N_EDGES]
                edges[index, : len(commonest)] = commonest
                if len(rows) < len(values):
                    counts = np.unique(values[:, index], return_counts=True)[1]
                # Good and Turing: new categories come as often as those that were seen once.
                rates[index, LOST] += np.sum(counts == 1) / len(values)
            elif len(known):
                edges[index] = np.quantile(known, np.linspace(0, 1, N_EDGES), method="nearest")
                low, high = ranges[0][index], ranges[1][index]
                if rule.kind == "number":
                    limits[index, :2] = low, high
                    limits[index, 2:], rates[index, SMALL:] = _usual_sizes(
                        np.abs(known[known != 0])
                    )
                elif index in schema.days:  # time goes on
                    limits[index, :2] = low - _FUTURE_DAYS, high + _FUTURE_DAYS
                rates[index, BEYOND] = 2 / (len(known) + 1)
        shares = bin_shares(edges, sample, features.n_categories).astype(np.float32)
        return cls(len(rows), edges, shares, limits, rates, use.astype(np.float32), outputs)

    @classmethod
    def stand_in(cls, schema: Schema) -> "Profile":
        """All that a schema tells: that the categories should be known."""
        use = np.array([bool(levels) for levels in schema.categories], np.float32)
        edges, limits, rates = _nothing_known(len(use))
        return cls(
            0, edges, np.zeros((len(use), N_BINS), np.float32), limits, rates, use, np.zeros(0)
        )

    def check(self) -> None:
        require(type(self.n_rows) is int and self.n_rows >= 0, "the profile's size is damaged")
        require_array(self.use, "use", np.float32, None)
        require_array(self.edges, "edges", np.float32, len(self.use), N_EDGES)
        require_array(self.shares, "shares", np.float32, len(self.use), N_BINS)
        require_array(self.limits, "limits", np.float64, len(self.use), 4)
        require_array(self.rates, "rates", np.float32, len(self.use), 4)
        require_array(self.outputs, "outputs", np.float64, None)
        texts = isinstance(self.notices, tuple) and all(type(each) is str for each in self.notices)
        require(texts, "the profile's notices are damaged")

    def misfits(self, values: np.ndarray) -> np.ndarray | None:
        """For each feature, the share of cells that is odd in each way, or 0 if it is no cause for
        a notice. None if there is no cause at all.
        """
        shares = np.zeros((len(self.use), 4))
        return shares if _find_misfits(as_argument(values), *self._arguments, shares) else None

    @cached_property
    def _arguments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        arrays = (as_argument(each, np.float64) for each in (self.limits, self.rates, self.use))
        return *arrays, float(self.n_rows or _MOST_ROWS)  # type: ignore[return-value]


def _nothing_known(width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    edges, rates = np.full((width, N_EDGES), np.nan, np.float32), np.zeros((width, 4), np.float32)
    return edges, np.tile([-np.inf, np.inf, 0, np.inf], (width, 1)), rates


def _usual_sizes(sizes: np.ndarray) -> tuple[tuple[float, float], tuple[float, float]]:
    """The sizes between which a column's values are on its scale, and the shares outside them."""
    if not len(sizes):
        return (0, np.inf), (0, 0)
    low, typical, high = np.quantile(sizes, (0.05, 0.5, 0.95))
    small = np.clip(low, typical / _FACTORS[1], typical / _FACTORS[0])
    large = np.clip(high, typical * _FACTORS[0], typical * _FACTORS[1])
    # A few values say little about the next.
    unsure = 1 / (len(sizes) + 1) if len(sizes) < 100 else 0
    return (small, large), (
        max(np.mean(sizes < small), unsure),
        max(np.mean(sizes > large), unsure),
    )


def spread_rows(n_rows: int, most: int) -> np.ndarray:
    """Positions from all over a table. Steps of the golden ratio keep time with no pattern."""
    if n_rows <= most:
        return np.arange(n_rows)
    return (np.arange(most) * 0.6180339887498949 % 1 * n_rows).astype(np.intp)


def bin_shares(edges: np.ndarray, columns: np.ndarray, n_categories: np.ndarray) -> np.ndarray:
    """A bin lies between two inner deciles or on one, or is a common category or the rest."""
    shares = np.empty((len(edges), N_BINS))
    for index, column in enumerate(columns):
        cells, inner = column.astype(np.float32), edges[index, 1:-1]
        if n_categories[index]:
            matches = cells[:, None] == edges[index]
            bins = np.where(matches.any(axis=1), matches.argmax(axis=1), N_EDGES)
        else:
            bins = np.searchsorted(inner, cells, "left") + np.searchsorted(inner, cells, "right")
        bins[np.isnan(cells)] = N_BINS - 1
        shares[index] = np.bincount(bins, minlength=N_BINS) / len(cells)
    return shares


@deferred(0.3, lambda values, *_: (len(values), 5 * values.size))
@kernel
def _find_misfits(
    values: np.ndarray,
    limits: np.ndarray,
    rates: np.ndarray,
    use: np.ndarray,
    n_fitted: float,
    shares: np.ndarray,
) -> bool:
    found = False
    for feature in range(len(use)):
        if use[feature] * _SEVERITY[LARGE] < LEAST_HARM:
            continue
        low, high = limits[feature, 0], limits[feature, 1]
        small, large = limits[feature, 2], limits[feature, 3]
        n_known = n_beyond = n_far = n_sized = n_small = n_large = 0
        for row in range(len(values)):
            value = values[row, feature]
            size = abs(value)
            n_known += value == value
            n_beyond += (value < low) | (value > high)
            n_far += (value < 2 * low - high) | (value > 2 * high - low)
            n_sized += size > 0
            n_small += (size > 0) & (size < small)
            n_large += size > large
        counts = (len(values) - n_known, n_beyond, n_small, n_large)
        totals = (len(values), n_known, n_sized, n_sized)
        for way in range(4):
            share, rate = counts[way] / totals[way], rates[feature, way]
            excess = (share - rate) / (1 - rate)
            harm = excess * use[feature] * _SEVERITY[way]
            if not (share > rate and excess >= _LEAST_EXCESS[way] and harm >= LEAST_HARM):
                continue
            expected = max(rate, 0.5 / n_fitted)
            surprise = share * np.log(share / expected)
            if share < 1:
                surprise += (1 - share) * np.log((1 - share) / (1 - expected))
            # The fit's share is an estimate too.
            evidence = 2 * surprise * totals[way] * n_fitted / (totals[way] + n_fitted)
            is_new = 2 * n_far > n_known if way == BEYOND else rate == 0 and share > 0.5
            if evidence >= _LEAST_EVIDENCE or is_new:
                shares[feature, way] = share
                found = True
    return found
