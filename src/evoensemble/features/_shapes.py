"""The terms of an additive model: a curve or a table over one feature, or a table over two."""

import math

import numpy as np

from evoensemble._records import record, require, require_array


@record
class Axis:
    """How a term reads one feature. It has a slot for each of these, and a last one for a gap:

    "curve"
        each point, with straight lines between them and level ones beyond;
    "steps"
        below the first point, and from each point on;
    "categories"
        each point, which is a category's code, and any other category.
    """

    column: int
    kind: str
    points: np.ndarray

    @property
    def size(self) -> int:
        return len(self.points) + (1 if self.kind == "curve" else 2)

    def places(self, cells: np.ndarray) -> np.ndarray:
        """Each cell's slot. On a curve, a fraction is the way gone to the next."""
        points, slots = self.points, np.arange(len(self.points))
        if self.kind == "curve":
            places = np.interp(cells, points, slots)
        elif self.kind == "steps":
            places = points.searchsorted(cells, "right")
        else:
            places = points.searchsorted(cells)
            places = np.where(np.append(points, np.nan)[places] == cells, places, len(points))
        return np.where(np.isnan(cells), self.size - 1, places)

    def check(self) -> None:
        require(type(self.column) is int and self.column >= 0, "a term reads no column")
        require(self.kind in ("curve", "steps", "categories"), "a term has an unknown kind")
        require_array(self.points, "points", np.float64, None)
        ordered = np.isfinite(self.points).all() and (np.diff(self.points) > 0).all()
        require(ordered and (len(self.points) or self.kind != "curve"), "points are out of order")


@record
class Shape:
    """`values` has a row for each slot, or each pair of slots, and a column for each output."""

    axes: tuple[Axis, ...]
    values: np.ndarray

    @property
    def is_curve(self) -> bool:
        return self.axes[0].kind == "curve"

    def apply(self, table: np.ndarray) -> np.ndarray:
        if not self.is_curve:
            return self.values[slots_of(self.axes, table)]
        (axis,) = self.axes
        cells = table[:, axis.column]
        along = np.array([np.interp(cells, axis.points, each[:-1]) for each in self.values.T]).T
        return np.where(np.isnan(cells)[:, None], self.values[-1], along)

    def check(self) -> None:
        typed = isinstance(self.axes, tuple) and all(isinstance(each, Axis) for each in self.axes)
        require(typed and 0 < len(self.axes) <= 2, "a term's axes are damaged")
        curves = any(axis.kind == "curve" for axis in self.axes)
        require(len(self.axes) == 1 or not curves, "a curve has one axis")
        size = math.prod(axis.size for axis in self.axes)
        require_array(self.values, "values", np.float64, size, None)
        require(np.isfinite(self.values).all(), "values is not finite")


def slots_of(axes: tuple[Axis, ...], table: np.ndarray) -> np.ndarray:
    """In a table, whose second axis runs fastest."""
    slots = np.zeros(len(table), np.intp)
    for axis in axes:
        slots = slots * axis.size + axis.places(table[:, axis.column])
    return slots


def summed(shapes: tuple[Shape, ...], bias: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Of shape (rows, outputs)."""
    return sum((shape.apply(table) for shape in shapes), np.tile(bias, (len(table), 1)))
