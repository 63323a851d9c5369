"""Functions that ONNX lacks, or that its runtime has in single precision only."""

from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import erfcx

from evoensemble.exporters._graph import Tensor

_ERFC_DEGREE = 22


def asinh(x: Tensor) -> Tensor:
    size = abs(x)
    usual = (size + (size.square() + 1).op("Sqrt")).op("Log")
    large = size.op("Log") + np.log(2)
    small = size - size * size.square() / 6
    value = (size < 1e-3).choose(small, (size > 1e100).choose(large, usual))
    return (x < 0).choose(-value, value)


@cache
def _erfc_coefficients() -> np.ndarray:
    """erfcx(x) / t is smooth in t = 2 / (2 + x), which maps all x >= 0 into (0, 1]."""

    def smooth(u: Any) -> Any:
        t = (u + 1) / 2
        return np.log(erfcx(2 / t - 2) / t)

    return chebyshev.cheb2poly(chebyshev.chebinterpolate(smooth, _ERFC_DEGREE))


def erfc(x: Tensor) -> Tensor:
    """With a small relative error far into the tail, where 1 - erf(x) is all rounding."""
    t = 2 / (2 + abs(x))
    u, (*lower, highest) = 2 * t - 1, _erfc_coefficients()
    series = x.graph.numbers(highest)
    for coefficient in reversed(lower):
        series = series * u + coefficient
    tail = t * (series - x.square()).op("Exp")
    return (x < 0).choose(2 - tail, tail)


def squared_distances(x: Tensor, stored: np.ndarray, stretch: np.ndarray) -> Tensor:
    """As `learners._frozen._layers.squared_distances`, after stretching both sides."""
    rows, others = x * stretch, x.graph.numbers(stored) * stretch
    norms = rows.square().sum(1, keep=True)
    distances = rows @ (-2 * others).transpose(1, 0) + norms + others.square().sum(1)
    return (distances < 1e-12 * norms).choose(0, distances)


def path_products(factors: Tensor, parents: np.ndarray) -> Tensor:
    """Each column times all its ancestors. Column 0 holds ones, and is the root of every path."""
    while parents.any():  # each round doubles the length of the path that a column covers
        factors, parents = factors * factors.columns(parents), parents[parents]
    return factors


def into_classes(values: Tensor, seen: np.ndarray, n_classes: int, absent: float) -> Tensor:
    """Spread columns for the classes in `seen` over all classes."""
    if np.array_equal(seen, np.arange(n_classes)):
        return values
    source = np.full(n_classes, len(seen))
    source[seen] = np.arange(len(seen))
    return values.graph.join([values, values.graph.each_row([absent])]).columns(source)
