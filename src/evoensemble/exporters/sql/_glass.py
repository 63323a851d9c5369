"""The glass box in a query, with a line for each term. It mirrors `GlassBox.scores`."""

import numpy as np

from evoensemble.exporters._terms import Expression, filled, total
from evoensemble.exporters.sql._language import Sql
from evoensemble.exporters.sql._text import double, exact, first_of, number
from evoensemble.features._shapes import Axis, Shape
from evoensemble.learners._frozen._glass import GlassBox


def glass_box(code: Sql, box: GlassBox, x: list[Expression]) -> list[Expression]:
    sums = []
    for output, bias in enumerate(box.bias):
        terms = [double(_term(code, shape, shape.values[:, output], x)) for shape in box.shapes]
        sums.append(code.column(total([double(number(bias)), *terms], "\n      + "), "glass"))
    return [sums[0] * number(-0.5), sums[0] * number(0.5)] if box.n_classes == 2 else sums


def _term(code: Sql, shape: Shape, values: np.ndarray, x: list[Expression]) -> Expression:
    first, *others = shape.axes
    cells = code.named(x[first.column])
    if shape.is_curve:
        return _curve(cells, first.points, values)
    if others:
        inner, lines = code.named(x[others[0].column]), values.reshape(first.size, -1)
        return by_slot(first, cells, [by_slot(others[0], inner, [*map(number, v)]) for v in lines])
    if first.kind == "steps":
        return by_slot(first, cells, [*map(number, values)])
    (known,) = code.look_up(cells, first.points, values[:-1, None])
    return first_of([(filled("{0} IS NULL", cells), number(values[-1]))], known)


def _curve(cells: Expression, points: np.ndarray, values: np.ndarray) -> Expression:
    lines = [number(values[0])]
    for at, slope in enumerate(np.diff(values[:-1]) / np.diff(points)):
        lines.append(number(values[at]) + number(slope) * (cells - exact(points[at])))
    return by_slot(Axis(0, "steps", points), cells, [*lines, *map(number, values[-2:])])


def by_slot(axis: Axis, cells: Expression, values: list[Expression]) -> Expression:
    """A value for each slot of steps or of categories."""
    template = "{0} < {1}" if axis.kind == "steps" else "{0} = {1}"
    tests = [filled(template, cells, exact(point)) for point in axis.points]
    cases = [(filled("{0} IS NULL", cells), values[-1]), *zip(tests, values, strict=False)]
    return first_of(cases, values[-2])
