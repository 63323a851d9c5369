"""What a term adds to a model, from its residuals in the term's bins, with no refit.

The term may also take the model's place in part: the rating is that of one Newton step on a value
for each bin, together with a factor on the model's own output.
"""

import numpy as np

from evoensemble._jit import as_argument, kernel, reordering_kernel
from evoensemble.features._objective import Objective

OPERATORS = ("add", "sub", "mul", "div", "min", "max", "gt", "eq")
KEEP = len(OPERATORS)  # no operator: the value so far
N_BINS = 32  # and one for gaps
_EDGE_ROWS = 256
_RIDGE = 2.0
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

    def rate(self, bank: np.ndarray, recipes: np.ndarray | None = None) -> np.ndarray:
        """A recipe (a, first, b, second, c) is second(first(a, b), c), of rows of the bank.

        Without recipes, each row of the bank is rated as it is.
        """
        if recipes is None:
            recipes = np.tile([0, KEEP, 0, KEEP, 0], (len(bank), 1))
            recipes[:, 0] = np.arange(len(bank))
        ratings = np.empty(len(recipes))
        arguments = as_argument(bank, np.float32), as_argument(recipes, np.int32)
        _rate(*arguments, self._rows, self._sums, ratings)
        return ratings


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


@kernel
def _combine(op: int, first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    """In the order of OPERATORS. Adding zero times both passes a gap on."""
    zero = np.float32(0)
    if op == 0:
        for i in range(len(out)):
            out[i] = first[i] + second[i]
    elif op == 1:
        for i in range(len(out)):
            out[i] = first[i] - second[i]
    elif op == 2:
        for i in range(len(out)):
            out[i] = first[i] * second[i]
    elif op == 3:
        for i in range(len(out)):
            ratio = first[i] / second[i]
            out[i] = ratio + zero * ratio
    elif op < 6:
        for i in range(len(out)):
            a, b = first[i], second[i]
            out[i] = (a if (a < b) == (op == 4) else b) + zero * (a + b)
    elif op < KEEP:
        for i in range(len(out)):
            a, b = first[i], second[i]
            out[i] = np.float32(a > b if op == 6 else a == b) + zero * (a + b)
    else:
        for i in range(len(out)):
            out[i] = first[i]


@kernel
def _place_bins(values: np.ndarray, ordered: np.ndarray, bins: np.ndarray) -> None:
    """By the quantiles of the first values. Counting vectorises; searching does not."""
    n_first, n_known = min(len(values), len(ordered)), 0
    ordered[:] = np.nan
    for i in range(n_first):
        below = np.int32(0)
        for j in range(n_first):
            below += np.int32(values[j] < values[i])
        if values[i] == values[i]:
            ordered[below] = values[i]
            n_known += 1
    for i in range(1, n_known):
        if ordered[i] != ordered[i]:
            ordered[i] = ordered[i - 1]
    for i in range(len(values)):
        bins[i] = 0 if values[i] == values[i] else N_BINS
    last = np.float32(np.nan)
    for place in range(1, N_BINS):
        edge = ordered[place * n_known // N_BINS]
        # A value that many rows share gets a bin of its own.
        if edge == last:
            for i in range(len(values)):
                bins[i] += np.int32(values[i] > edge)
        else:
            for i in range(len(values)):
                bins[i] += np.int32(values[i] >= edge)
        last = edge


@reordering_kernel
def _gain(totals: np.ndarray, sums: np.ndarray, width: int) -> tuple[float, int]:
    """With so many bins joined into one. Also how many of those hold rows."""
    gain, n_filled = 0.0, 0
    for output in range(len(totals)):
        slope, spare = sums[output, 0], sums[output, 1] + _RIDGE
        for first in range(0, N_BINS + 1, width):
            G = H = Z = 0.0
            for at in range(first, min(first + width, N_BINS + 1)):
                G += totals[output, at, 0]
                H += totals[output, at, 1]
                Z += totals[output, at, 2]
            n_filled += H > 0
            H += _RIDGE
            gain += G * G / H
            slope -= G * Z / H
            spare -= Z * Z / H
        gain += slope * slope / max(spare, _RIDGE)
    return gain, n_filled - len(totals)


@kernel
def _rate(
    bank: np.ndarray, recipes: np.ndarray, rows: np.ndarray, sums: np.ndarray, ratings: np.ndarray
) -> None:
    n_outputs, n_rows, _ = rows.shape
    inner, values = np.empty(n_rows, np.float32), np.empty(n_rows, np.float32)
    ordered, bins = np.empty(_EDGE_ROWS, np.float32), np.empty(n_rows, np.int32)
    totals = np.zeros((n_outputs, N_BINS + 1, 4), np.float32)
    for output in range(n_outputs):
        for i in range(n_rows):
            for k in range(4):
                totals[output, 0, k] += rows[output, i, k]
    without = _gain(totals, sums, N_BINS)[0]
    for index in range(len(recipes)):
        recipe = recipes[index]
        _combine(recipe[1], bank[recipe[0]], bank[recipe[2]], inner)
        _combine(recipe[3], inner, bank[recipe[4]], values)
        _place_bins(values, ordered, bins)
        totals[:] = 0
        for output in range(n_outputs):
            own, cells = totals[output], rows[output]
            for i in range(n_rows):
                at = np.uint32(bins[i])
                own[at, 0] += cells[i, 0]
                own[at, 1] += cells[i, 1]
                own[at, 2] += cells[i, 2]
        best = NO_RATING
        for width in (1, 4):  # less what chance gains with that many bins, and a margin
            gain, freedom = _gain(totals, sums, width)
            if freedom > 0:
                best = max(best, gain - without - freedom - 2 * np.sqrt(2.0 * freedom))
        ratings[index] = best
