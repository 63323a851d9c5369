"""The glass box in a graph. It mirrors `GlassBox.scores`."""

import numpy as np

from evoensemble.exporters._graph import Tensor
from evoensemble.features._shapes import Axis, Shape
from evoensemble.learners._frozen._glass import GlassBox


def glass_box(box: GlassBox, x: Tensor) -> Tensor:
    sums = x.graph.each_row(box.bias)
    for shape in box.shapes:
        sums += _curve(shape, x) if shape.is_curve else _table(shape, x)
    return sums * np.array([-0.5, 0.5]) if box.n_classes == 2 else sums


def _curve(shape: Shape, x: Tensor) -> Tensor:
    """The first value, and of each rise the part that a cell has passed."""
    (axis,), values = shape.axes, shape.values[:-1]
    cells, along = x.columns([axis.column]), x.graph.numbers(values[0])
    if len(values) > 1:
        passed = (cells - axis.points[:-1]) / np.diff(axis.points)
        along += passed.at_least(0).at_most(1) @ np.diff(values, axis=0)
    return cells.is_missing().choose(shape.values[-1], along)


def _table(shape: Shape, x: Tensor) -> Tensor:
    slots = _slots(shape.axes[0], x)
    for axis in shape.axes[1:]:
        slots = slots * axis.size + _slots(axis, x)
    return slots.pick_from(shape.values)


def _slots(axis: Axis, x: Tensor) -> Tensor:
    cells, points = x.columns(axis.column), np.append(axis.points, np.inf)
    if axis.kind == "steps":
        slots = (cells.with_axis(1) >= points).as_number().sum(1)
    else:  # no cell is infinite, so the last point stands for any other category
        slots = cells.with_axis(1).equals(points).choose(1, np.isinf(points) / 2).argmax()
    return cells.is_missing().choose(axis.size - 1, slots.as_number())
