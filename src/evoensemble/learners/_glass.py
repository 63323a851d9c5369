"""The glass box as a learner. What it keeps is what is printed, with no digit or point hidden."""

import math
from dataclasses import dataclass, replace

import numpy as np

from evoensemble.data._features import Features
from evoensemble.features._additive import fit_additive
from evoensemble.features._objective import Objective
from evoensemble.features._shapes import Axis, Shape, slots_of
from evoensemble.learners._built_in import seen_labels
from evoensemble.learners._encoded_rows import EncodedRows
from evoensemble.learners._frozen._glass import GLASS, GlassBox
from evoensemble.learners._protocol import NotApplicable

_MOST_ROWS, _MOST_CELLS = 100_000, 20_000_000
_UNSEEN = 0.02  # in log-odds, or in errors of a number: a smaller bend is straightened


@dataclass(frozen=True)
class GlassLearner:
    name: str = GLASS
    takes_monotone = True

    def expected_seconds(self, features: Features, n_classes: int) -> float:
        rows, width = min(len(features), _MOST_ROWS), min(len(features.names), 100)
        return width * (0.004 + 1e-6 * rows) * max(n_classes / 2, 1)

    def fit(
        self,
        features: Features,
        y: np.ndarray,
        weights: np.ndarray | None,
        n_classes: int,
        seed: int,
    ) -> GlassBox:
        if features.is_sparse:
            raise NotApplicable("it needs dense input, and the table is sparse")
        weights = np.ones(len(y)) if weights is None or not weights.any() else weights
        rows, width = np.flatnonzero(weights > 1e-12 * weights.max()), len(features.names)
        seen, indices = seen_labels(y[rows], n_classes)
        kept = EncodedRows(rows, indices, weights[rows], len(seen), seed)
        kept = kept.at_most(min(_MOST_ROWS, max(_MOST_CELLS // width, 2_000)))
        y, values = y[kept.X], np.asfortranarray(features.values[kept.X])
        centre, scale = (y.mean(), y.std() or 1.0) if n_classes == 1 else (0, 1)
        objective = Objective((y - centre) / scale, kept.weights / kept.weights.mean(), n_classes)
        objective = objective if objective.numeric else replace(objective, y=y)
        features = replace(features, values=values)  # which frees a large fold's copy
        fitted = fit_additive(features, objective, thorough=True)
        unit = 1.0
        if objective.numeric:
            unit = scale * max(np.sqrt(2 * objective.losses(fitted.predict(values)).mean()), 1e-3)
        decimals = 2 - math.floor(math.log10(unit))
        shapes = (
            _shortened(each.axes, scale * _levelled(each, values), _UNSEEN * unit, decimals)
            for each in fitted.shapes
        )
        bias = np.round(centre + scale * fitted.bias, decimals)
        return GlassBox(width, tuple(each for each in shapes if each.values.any()), bias, n_classes)


GLASS_LEARNER = GlassLearner()


def _levelled(shape: Shape, table: np.ndarray) -> np.ndarray:
    """Where no row fell, a table adds nothing, lest a blank cell get part of a rare one's effect.

    If some categories were seen only once, a new one is taken to be like any other.
    """
    if shape.is_curve:
        return shape.values
    seen = np.bincount(slots_of(shape.axes, table), minlength=len(shape.values)) > 0
    return shape.values * (seen | (len(shape.axes) == 1 and seen[-2]))[:, None]


def _shortened(axes: tuple[Axis, ...], values: np.ndarray, unseen: float, decimals: int) -> Shape:
    """Without the points that a straight line passes, or the categories that any other equals."""
    first, kept = axes[0], np.arange(len(values))
    if first.kind == "curve":
        kept = np.append(bends := _bends(first.points, values[:-1], unseen), -1)
        axes = (replace(first, points=first.points[bends]),)
    elif len(axes) == 1:
        apart = np.flatnonzero(np.abs(values[:-2] - values[-2]).max(axis=1) > unseen)
        axes, kept = (replace(first, points=first.points[apart]),), np.append(apart, [-2, -1])
    return Shape(axes, values[kept].round(decimals) + 0.0)


def _bends(points: np.ndarray, values: np.ndarray, unseen: float) -> np.ndarray:
    """The ends, and then the worst-fitted point for as long as one is off: Douglas and Peucker."""
    kept = np.unique([0, len(points) - 1])
    while True:
        lines = np.array([np.interp(points, points[kept], own[kept]) for own in values.T]).T
        if (errors := np.abs(lines - values).max(axis=1)).max() <= unseen:
            return kept
        kept = np.union1d(kept, [errors.argmax()])
