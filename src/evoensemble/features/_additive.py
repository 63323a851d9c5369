"""Fitting an additive model: a curve or a table for each feature that earns one, then pairs."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from evoensemble.data._features import Features
from evoensemble.features._objective import Objective
from evoensemble.features._shapes import Axis, Shape, summed
from evoensemble.features._smoothers import CurveSmoother, Smoother, TableSmoother

_MOST_FEATURES = 100
_LEAST_EVIDENCE = 0.5  # nats
_LEAST_SHARE = 2e-4  # of the loss; on a large table, less is certain and not worth reading
_LARGEST_STEP = 2.0
_PAIRED, _MOST_PAIRS, _PAIR_ROUNDS = 16, 6, 2
_LEAST_PAIR_RATING = 4.0
_CUTS, _PAIRED_CATEGORIES = 8, 9

_Versions = tuple[list[Axis], np.ndarray]


class Additive(NamedTuple):
    shapes: tuple[Shape, ...]
    bias: np.ndarray
    evidence: np.ndarray  # for each feature, that of its own term

    def predict(self, table: np.ndarray) -> np.ndarray:
        return summed(self.shapes, self.bias, table)


def fit_additive(features: Features, objective: Objective, *, thorough: bool) -> Additive:
    """Backfitting. A quick fit has fewer sweeps and no pairs. Every term has a mean of zero."""
    fit = _Backfit(features, objective, tails=thorough and objective.numeric)
    fit.sweep(0.3, adapt=False)
    fit.sweep(0.6, adapt=False)
    for _ in range(6 if thorough else 2):
        fit.sweep()
    fit.prune()
    for _ in range(_PAIR_ROUNDS * thorough):
        if not fit.add_pairs():
            break
        for _ in range(3):
            fit.sweep()
        fit.prune()
    for _ in range(3 if thorough else 1):
        fit.sweep()
    evidence = np.zeros(features.values.shape[1])
    for term in fit.terms:
        evidence[term.axes[0].column] += max(term.evidence, 0) * (len(term.axes) == 1)
    return Additive(tuple(term.shape() for term in fit.terms), fit.bias, evidence)


class _Backfit:
    def __init__(self, features: Features, objective: Objective, *, tails: bool) -> None:
        self._features, self._objective, self.bias = features, objective, objective.baseline()
        self._raw = np.tile(self.bias, (len(features), 1))
        self._paired: set[tuple[int, ...]] = set()
        pulls, terms = self._derivatives(), list[Smoother]()
        for column in range(features.values.shape[1]):
            if (term := self._term(column, tails)) is not None:
                term.solved(*pulls)
                terms = sorted([*terms, term], key=lambda each: -each.evidence)[:_MOST_FEATURES]
        self.terms, self._singles = terms, list(terms)

    def sweep(self, rate: float = 1.0, *, adapt: bool = True) -> None:
        n_classes, weights = self._objective.n_classes, self._objective.weights
        rate *= 1 - (n_classes > 2) / n_classes  # each class steps as if the others stood still
        for term in self.terms:
            step = rate * (term.solved(*self._derivatives()) - term.values)
            # One factor for all values, so that a monotone curve stays so.
            step /= max(np.abs(step).max() / _LARGEST_STEP, 1)
            moves = term.design @ step
            mean = weights @ moves / weights.sum()
            self._raw += moves
            term.values, self.bias = term.values + step - mean, self.bias + mean
        if adapt:
            usual = self._usual_variances()
            for term in self.terms:
                term.adapt(usual)

    def prune(self) -> None:
        least = max(_LEAST_EVIDENCE, _LEAST_SHARE * self._nats())
        for term in (each for each in self.terms if each.evidence < least):
            self._raw -= term.design @ term.values
        self.terms = [term for term in self.terms if term.evidence >= least]

    def add_pairs(self) -> bool:
        """Those whose cells hold most of what is left. A monotone feature joins none."""
        features, pulls, rated = self._features, self._derivatives(), []
        free = [each for each in self._singles if not features.direction(each.axes[0].column)]
        leaders = sorted(free, key=lambda term: -term.evidence)[:_PAIRED]
        axes = [_coarse_axis(features, term.axes[0].column) for term in leaders]
        slots = {axis: axis.places(features.values[:, axis.column]) for axis in axes}
        versions = {axis: _coarser(axis) for axis in axes}
        for first, second in combinations(sorted(axes, key=lambda axis: axis.column), 2):
            if (first.column, second.column) not in self._paired:
                cells, size = slots[first] * second.size + slots[second], first.size * second.size
                sums = [[np.bincount(cells, each, size) for each in own.T] for own in pulls]
                grid = np.reshape(sums, (2, -1, first.size, second.size))
                rated.append(_best_grid(versions[first], versions[second], grid))
        least = max(_LEAST_PAIR_RATING, 4 * _LEAST_SHARE * self._nats())
        best = sorted(rated, key=lambda each: -each[0])[:_MOST_PAIRS]
        chosen = [pair for rating, pair in best if rating > least]
        self._paired |= {tuple(axis.column for axis in pair) for pair in chosen}
        self.terms += [TableSmoother(pair, features.values, len(self.bias)) for pair in chosen]
        return bool(chosen)

    def _term(self, column: int, tails: bool) -> Smoother | None:
        table, n_outputs = self._features.values, len(self.bias)
        levels, counts = np.unique(table[:, column], return_counts=True)
        if len(levels) < 2:
            return None
        if self._features.n_categories[column]:
            codes = levels[(counts > 1) & ~np.isnan(levels)]
            return TableSmoother((Axis(column, "categories", codes),), table, n_outputs)
        most = int(np.clip(len(table) ** 0.5 / 4, 6, 32))
        knots = _knots(table[:, column], most)
        axis = Axis(column, "curve", _with_tails(knots, levels) if tails else knots)
        return CurveSmoother(axis, table, n_outputs, self._features.direction(column))

    def _derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """In nats, so that one prior serves classes and numbers."""
        residuals, curvatures = self._objective.derivatives(self._raw)
        if not self._objective.numeric:
            return residuals, curvatures
        noise = max(2 * self._objective.losses(self._raw).mean(), 1e-6)
        return residuals / noise, curvatures / noise

    def _nats(self) -> float:
        numeric = self._objective.numeric
        return len(self._raw) / 2 if numeric else float(self._objective.losses(self._raw).sum())

    def _usual_variances(self) -> dict[str, float]:
        """The median, since a few strong terms would loosen all the others."""
        seen: dict[str, list[float]] = {}
        for term in self.terms:
            for kind, square, freedom in zip(term.kinds, term.squares, term.freedom, strict=True):
                seen.setdefault(kind, []).extend([square / freedom] if freedom > 1e-3 else [])
        return {kind: max(float(np.median([*own, 0.05])), 1e-4) for kind, own in seen.items()}


def _knots(cells: np.ndarray, most: int) -> np.ndarray:
    """Round figures near the quantiles. A value that many rows share has its neighbours too."""
    cells = np.sort(cells[~np.isnan(cells)])
    cells[np.abs(cells) < 1e-100] = 0  # a slope between such points would overflow
    if len(levels := np.unique(cells)) <= most:
        return levels
    shares = np.r_[0.003, 0.015, np.arange(1, most - 2) / (most - 2), 0.985, 0.997]
    knots, counts = np.unique(cells[(np.sort(shares) * len(cells)).astype(int)], return_counts=True)
    common = knots[counts > 1]
    beside = levels[np.add.outer(levels.searchsorted(common), [-1, 1]).clip(0, len(levels) - 1)]
    rest = cells[~np.isin(cells, common)]
    n_more = min(most - len(knots), len(rest) // 20)
    more = rest[((np.arange(n_more) + 0.5) / max(n_more, 1) * len(rest)).astype(int)]
    exact = np.union1d(common, beside)
    return np.union1d(exact, _round_figures(np.setdiff1d(np.union1d(knots, more), exact)))


def _with_tails(knots: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """With the extremes that lie far out, whose errors would swamp a number's squared loss."""
    ends = np.array([levels[0], np.nanmax(levels)])
    span = max(np.ptp(knots), 1e-100)
    far = ends[(ends - knots[[0, -1]]) * [-1, 1] > span / 4]
    return np.union1d(knots, [round(end, 2 - int(np.log10(span) // 1)) for end in far.tolist()])


def _round_figures(points: np.ndarray) -> np.ndarray:
    """Each moves by a small part of the way to its neighbour."""
    if len(points) < 2:
        return points
    gaps = np.diff(points)
    room = np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]])
    places = np.ceil(-np.log10(room / 2)).astype(int).tolist()
    return np.array([round(point, at) for point, at in zip(points.tolist(), places, strict=True)])


def _coarse_axis(features: Features, column: int) -> Axis:
    cells = features.values[:, column]
    cells = np.sort(cells[~np.isnan(cells)])
    levels, counts = np.unique(cells, return_counts=True)
    if features.n_categories[column]:
        commonest = levels[np.argsort(-counts, kind="stable")[:_PAIRED_CATEGORIES]]
        return Axis(column, "categories", np.sort(commonest))
    if len(levels) > _CUTS:
        above = levels.searchsorted(cells[np.arange(1, _CUTS) * len(cells) // _CUTS], "right")
        return Axis(column, "steps", _round_figures(np.unique(levels.take(above, mode="clip"))))
    return Axis(column, "steps", levels[1:])


def _best_grid(
    first: _Versions, second: _Versions, sums: np.ndarray
) -> tuple[float, tuple[Axis, Axis]]:
    """`sums` has the residuals and the curvatures, by output and by the slots of each axis."""
    (ones, rows), (twos, columns) = first, second
    pulls, mass = rows[:, None] @ sums[:, :, None, None] @ columns.transpose(0, 2, 1)
    gains = np.sum(pulls**2 / (mass + 4), axis=(0, 3, 4))
    chance = np.sum(mass / (mass + 4), axis=(0, 3, 4))
    ratings = (gains - chance - np.sqrt(2 * chance)) / 2
    one, two = np.unravel_index(ratings.argmax(), ratings.shape)
    return float(ratings.max()), (ones[one], twos[two])


def _coarser(axis: Axis) -> _Versions:
    """Versions with fewer steps, and for each the matrix that adds up the slots that it joins."""
    count = len(axis.points)
    kept = [np.arange(count)]
    if axis.kind == "steps" and count > 1:
        kept += [np.arange(1, count, 2), *np.arange(count)[:, None]]
    joins = np.zeros((len(kept), axis.size, axis.size))
    for join, cuts in zip(joins, kept, strict=True):
        join[cuts.searchsorted(np.arange(count + 1)), np.arange(count + 1)] = join[-1, -1] = 1
    return [Axis(axis.column, axis.kind, axis.points[cuts]) for cuts in kept], joins
