"""What a term adds to a model, from its residuals in the term's bins, with no refit.

The term may also take the model's place in part: the rating is that of one Newton step on a value
for each bin, together with a factor on the model's own output.
"""

import numpy as np

from evoensemble._jit import as_argument, deferred, kernel, lanes, pick
from evoensemble.features._objective import Objective

OPERATORS = ("add", "sub", "mul", "div", "min", "max", "gt", "eq")
_UFUNCS = (np.add, np.subtract, np.multiply, np.divide, np.minimum, np.maximum)
KEEP = len(OPERATORS)  # no operator: the value so far
N_BINS = 32  # and one for gaps
_EDGE_ROWS = 256
_CELLS = 50_000  # of terms' values at a time, which stay in cache
_RIDGE = 2.0
_TINY = np.finfo(np.float32).smallest_normal
NO_RATING = -1e3  # of a term that does not vary


class Rater:
    """For rows in a random order, since the first of them place the bins."""

    def __init__(self, objective: Objective, raw: np.ndarray) -> None:
        residuals, curvatures = objective.derivatives(raw)
        # So that chance gains about 1 for each bin, whatever the weights and the noise.
        noise = np.maximum(np.sum(residuals**2, axis=0), 1e-9) / (curvatures.sum(axis=0) + 1e-9)
        noise = noise if objective.numeric else np.maximum(noise, 0.05)
        residuals, curvatures = residuals / noise, curvatures / noise
        outputs = raw - (curvatures * raw).sum(axis=0) / (curvatures.sum(axis=0) + 1e-9)
        rows = [residuals, curvatures, curvatures * outputs, np.zeros_like(raw)]
        self._rows = as_argument(np.stack(rows, axis=2).transpose(1, 0, 2), np.float32)
        sums = [residuals * outputs, curvatures * outputs**2]
        self._sums = as_argument(np.stack(sums, axis=2).sum(axis=0))
        totals, without = self._totals(np.zeros((1, len(raw)), np.float32)), np.empty((2, 1))
        _gains(totals, self._sums, 1, without)
        self._without = without[0, 0]

    def rate(self, bank: np.ndarray, recipes: np.ndarray | None = None) -> np.ndarray:
        """A recipe (a, first, b, second, c) is second(first(a, b), c), of rows of the bank.

        Without recipes, each row of the bank is rated as it is.
        """
        bank = as_argument(bank, np.float32)
        if recipes is None:
            return self._ratings(self._totals(bank))
        totals = np.empty((len(recipes), len(self._rows), N_BINS + 1, 4), np.float32)
        kinds, step = recipes[:, 1] * (KEEP + 1) + recipes[:, 3], _CELLS // bank.shape[1] + 1
        for kind in np.unique(kinds).tolist():
            alike, (first, second) = np.flatnonzero(kinds == kind), divmod(kind, KEEP + 1)
            for start in range(0, len(alike), step):
                a, _, b, _, c = recipes[chosen := alike[start : start + step]].T
                values = _combined(second, _combined(first, bank[a], bank, b), bank, c)
                totals[chosen] = self._totals(values)
        return self._ratings(totals)

    def _totals(self, values: np.ndarray) -> np.ndarray:
        """By term, output and bin. The quantiles of a term's first values place its bins."""
        ordered = np.sort(values[:, :_EDGE_ROWS])
        totals = np.zeros((len(values), len(self._rows), N_BINS + 1, 4), np.float32)
        scratch = np.empty(N_BINS, np.float32), np.empty(values.shape[1], np.int32)
        _add_up(values, ordered, self._rows, *scratch, totals)
        return totals

    def _ratings(self, totals: np.ndarray) -> np.ndarray:
        found = np.empty((2, 2, len(totals)))
        _gains(totals, self._sums, 1, found[0])
        _gains(totals, self._sums, 4, found[1])
        # Less what chance gains with that many bins, and a margin.
        gains, freedom = found[:, 0] - self._without, found[:, 1]
        ratings = gains - freedom - np.sqrt(8 * np.abs(freedom))
        return np.fmax.reduce(ratings, where=freedom > 0, initial=NO_RATING)


def newton_steps(
    objective: Objective, raw: np.ndarray, values: np.ndarray, n_known: int
) -> np.ndarray:
    """The raw outputs of all rows after such steps, which only the first `n_known` inform."""
    known = np.sort(values[:n_known][~np.isnan(values[:n_known])])  # quicker than partitioning
    n_bins = int(np.clip(len(known) ** 0.5 / 4, 4, N_BINS))
    edges = np.unique(np.quantile(known, np.arange(1, n_bins) / n_bins)) if len(known) else known
    bins = edges.searchsorted(values)
    bins = 2 * bins + (np.append(edges, np.nan)[bins] == values)
    bins[np.isnan(values)] = 2 * n_bins
    objective = objective.take(slice(n_known))
    for _ in range(3):  # one step would leave enough of a sharp rule for its near copies
        raw = _newton_step(objective, raw, bins, 2 * n_bins + 1)
    return raw


def _newton_step(objective: Objective, raw: np.ndarray, bins: np.ndarray, size: int) -> np.ndarray:
    stepped, n_known = raw.copy(), len(objective.y)
    residuals, curvatures = objective.derivatives(raw[:n_known])
    for output, (r, h) in enumerate(zip(residuals.T, curvatures.T, strict=True)):
        z = raw[:, output] - h @ raw[:n_known, output] / (h.sum() + 1e-9)
        G, H, Z = (np.bincount(bins[:n_known], each, size) for each in (r, h, h * z[:n_known]))
        H = np.add(H, 2 * _RIDGE)
        spare = h @ z[:n_known] ** 2 - Z @ (Z / H) + _RIDGE
        factor = np.clip((r @ z[:n_known] - G @ (Z / H)) / spare, -1, 0.5)
        stepped[:, output] += factor * z + ((G - factor * Z) / H)[bins]
    return stepped


def _combined(op: int, values: np.ndarray, bank: np.ndarray, places: np.ndarray) -> np.ndarray:
    """It uses up `values`. Adding zero times a value passes a gap on, and makes infinity one."""
    if op == KEEP:
        return values
    others, name = bank[places], OPERATORS[op]
    with np.errstate(all="ignore"):
        if name in ("gt", "eq"):
            return (values > others if name == "gt" else values == others) + 0 * (values + others)
        _UFUNCS[op](values, others, out=values)
        if name == "div":
            values += np.multiply(values, 0, out=others)
    return values


@kernel
def _add_up(
    values: np.ndarray,
    ordered: np.ndarray,
    rows: np.ndarray,
    edges: np.ndarray,
    bins: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Gaps come last in `ordered`. Counting lower edges vectorises; searching does not."""
    for term in range(len(values)):
        n_known = ordered.shape[1]
        while n_known and ordered[term, n_known - 1] != ordered[term, n_known - 1]:
            n_known -= 1
        last = np.float32(np.nan)
        for place in range(1, N_BINS):
            edges[place] = edge = ordered[term, place * n_known // N_BINS]
            if edge == last:  # a value that many rows share gets a bin of its own
                edges[place] = np.nextafter(edge, np.float32(np.inf)) if edge else _TINY
            last = edge
        for i in range(len(bins)):
            value, count = values[term, i], np.int32(0)
            for place in range(1, N_BINS):
                count = np.int32(count + (value >= edges[place]))
            bins[i] = count if value == value else N_BINS
        for output in range(len(rows)):
            for i in range(len(bins)):
                own = np.uint32(bins[i])
                totals[term, output, own, 0] += rows[output, i, 0]
                totals[term, output, own, 1] += rows[output, i, 1]
                totals[term, output, own, 2] += rows[output, i, 2]


@deferred(0.2, lambda totals, *_: (0, 400 * totals.shape[1] + totals.size / 100))
@kernel
def _gains(totals: np.ndarray, sums: np.ndarray, width: int, out: np.ndarray) -> None:
    """With so many bins joined into one: each term's gain, and its degrees of freedom."""
    for term in lanes(len(totals)):
        gain = freedom = 0.0
        for output in range(totals.shape[1]):
            slope, spare = sums[output, 0], sums[output, 1] + _RIDGE
            for first in range(0, N_BINS + 1, width):
                G = H = Z = np.float64(0)
                for own in range(first, first + width if first < N_BINS else N_BINS + 1):
                    G += totals[term, output, own, 0]
                    H += totals[term, output, own, 1]
                    Z += totals[term, output, own, 2]
                freedom += H > 0
                H += _RIDGE
                gain += G * G / H
                slope -= G * Z / H
                spare -= Z * Z / H
            gain += slope * slope / pick(spare > _RIDGE, spare, _RIDGE)
        out[0, term], out[1, term] = gain, freedom - totals.shape[1]
