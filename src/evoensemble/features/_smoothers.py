"""One term of an additive model while it is fitted: a penalised Newton step on its values.

Each learns its own penalty from the evidence, by MacKay's update, so a term that tells nothing
shrinks to nothing without any rows being held out.
"""

import math

import numpy as np
from scipy import sparse
from scipy.optimize import isotonic_regression

from evoensemble.features._shapes import Axis, Shape, slots_of

_FIRST_VARIANCE = 0.05
_IMAGINED = 0.3  # degrees of freedom that hold a variance near the one of all terms
_EVENNESS = 2.0  # likewise for one rise of a curve; fewer allow sharper steps


class Smoother:
    """`variances` are those of the prior, for each kind of parameter that the term has."""

    kinds: tuple[str, ...]

    def __init__(self, axes: tuple[Axis, ...], design: sparse.csr_array, n_outputs: int) -> None:
        self.axes, self.design, self._transposed = axes, design, design.T.tocsr()
        self.values = np.zeros((design.shape[1], n_outputs))
        self.variances = np.full(len(self.kinds), _FIRST_VARIANCE)
        self.squares, self.freedom = np.zeros((2, len(self.kinds)))
        self.evidence = 0.0  # in nats, that the term is not flat

    def solved(self, residuals: np.ndarray, curvatures: np.ndarray) -> np.ndarray:
        """The best values, on the loss's quadratic form. They include a free constant."""
        raise NotImplementedError

    def adapt(self, usual: dict[str, float]) -> None:
        prior = np.array([usual[kind] for kind in self.kinds])
        self.variances = (self.squares + _IMAGINED * prior) / (self.freedom + _IMAGINED)

    def totals(self, of_rows: np.ndarray) -> np.ndarray:
        return self._transposed @ of_rows

    def shape(self) -> Shape:
        return Shape(self.axes, self.values)


class TableSmoother(Smoother):
    def __init__(self, axes: tuple[Axis, ...], table: np.ndarray, n_outputs: int) -> None:
        self.kinds = ("pair",) if axes[1:] else ("table",)
        n_rows, size = len(table), math.prod(axis.size for axis in axes)
        entries = np.ones(n_rows), slots_of(axes, table), np.arange(n_rows + 1)
        super().__init__(axes, sparse.csr_array(entries, (n_rows, size)), n_outputs)

    def solved(self, residuals: np.ndarray, curvatures: np.ndarray) -> np.ndarray:
        mass = self.totals(curvatures)
        pull, softness = self.totals(residuals) + mass * self.values, 1 / self.variances[0]
        trust = mass / (mass + softness)
        constant = (pull / (mass + softness)).sum(axis=0) / (trust.sum(axis=0) + 1e-12)
        values = (pull - mass * constant) / (mass + softness)
        freedom = trust.sum() - ((trust**2).sum(axis=0) / (trust.sum(axis=0) + 1e-12)).sum()
        self.squares[0], self.freedom[0] = np.sum(values**2), freedom
        self.evidence = (np.sum(values**2 * (mass + softness)) - freedom) / 2
        return values + constant


class CurveSmoother(Smoother):
    """A trend in the value and in its rank, a rise from each point to the next, and the gap."""

    kinds = ("trend", "rise", "gap")

    def __init__(self, axis: Axis, table: np.ndarray, n_outputs: int, direction: int) -> None:
        places, size = axis.places(table[:, axis.column]), axis.size
        lower = places.astype(np.intp)
        fractions, upper = places - lower, np.minimum(lower + 1, size - 1)
        shares, slots = np.c_[1 - fractions, fractions].ravel(), np.c_[lower, upper].ravel()
        starts = np.arange(0, len(shares) + 1, 2)
        design = sparse.csr_array((shares, slots, starts), (len(places), size))
        super().__init__((axis,), design, n_outputs)
        self._direction = direction
        overlaps = fractions * (1 - fractions), lower, np.arange(len(places) + 1)
        self._overlaps = sparse.csr_array(overlaps, design.shape).T.tocsr()
        rows = design.sum(axis=0)[:-1] + 1e-9
        trends = np.c_[axis.points / (np.abs(axis.points).max() or 1), np.cumsum(rows) - rows / 2]
        trends -= np.average(trends, axis=0, weights=rows)
        trends /= np.sqrt(np.average(trends**2, axis=0, weights=rows)) + 1e-300
        rises = np.tri(size - 1, size - 2, -1)
        rises -= np.average(rises, axis=0, weights=rows)
        self._basis = np.zeros((size, size + 2))
        self._basis[:-1, :-2] = np.c_[trends, rises / np.sqrt(max(size - 2, 1) / 6)]
        self._basis[-1, -2] = self._basis[:, -1] = 1
        self._kind_of = np.repeat([0, 1, 2], [2, size - 2, 1])
        self._emphasis = np.ones(size + 1)

    def solved(self, residuals: np.ndarray, curvatures: np.ndarray) -> np.ndarray:
        basis, size = self._basis, len(self._basis)
        mass, overlaps = self.totals(curvatures).T, (self._overlaps @ curvatures).T[:, :-1]
        gram, at = np.zeros((len(mass), size, size)), np.arange(size)
        gram[:, at[:-1], at[1:]] = gram[:, at[1:], at[:-1]] = overlaps
        gram[:, at, at] = mass - gram.sum(axis=2)
        pull = self.totals(residuals).T + np.vecdot(gram, self.values.T[:, None])
        variances = self.variances[self._kind_of] * self._emphasis
        system = basis.T @ gram @ basis + np.diag(np.append(1 / variances, 1e-6))
        inverse = np.linalg.inv(system)
        parameters = np.vecdot(inverse, (pull @ basis)[:, None])
        squares = np.sum(parameters[:, :-1] ** 2, axis=0)
        doubt = inverse.diagonal(axis1=1, axis2=2)[:, :-1].sum(axis=0)
        freedom = (len(mass) - doubt / variances).clip(0)
        self.squares[:] = np.bincount(self._kind_of, squares / self._emphasis, 3)
        self.freedom[:] = np.bincount(self._kind_of, freedom, 3)
        seen = (squares + doubt)[2:-1] / self.variances[1]
        self._emphasis[2:-1] = (seen + _EVENNESS) / (len(mass) + _EVENNESS)
        values = parameters @ basis.T
        for own, weights in zip(values, mass + 1e-6, strict=True) if self._direction else ():
            rising = self._direction > 0
            own[:-1] = isotonic_regression(own[:-1], weights=weights[:-1], increasing=rising).x
        means = np.vecdot(values, mass) / (mass.sum(axis=1) + 1e-12)
        self.evidence = (np.sum((values - means[:, None]) * pull) - freedom.sum()) / 2
        return values.T
