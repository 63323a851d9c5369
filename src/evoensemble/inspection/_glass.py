"""A glass box's terms: as tables, as text, and as each column's exact part in a prediction."""

import math
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from evoensemble._printable import printable
from evoensemble.data._features import Features
from evoensemble.data._schema import Schema
from evoensemble.data._swapping import with_rows
from evoensemble.features._columns import term_name
from evoensemble.features._frozen import FeatureMap, GroupTable
from evoensemble.features._shapes import Axis, Shape
from evoensemble.features._terms import columns_in
from evoensemble.formula._formula import run
from evoensemble.formula._parts import Parts
from evoensemble.inspection._drivers import blank_row, table_schema, with_unit
from evoensemble.inspection._explain import signed_terms, sum_of
from evoensemble.inspection._facts import NothingToDraw, evolved_model
from evoensemble.learners._extended import without_features
from evoensemble.learners._frozen._glass import GlassBox
from evoensemble.model._model import Model

_ROWS_AT_ONCE = 500


class GlassTerm(NamedTuple):
    """`values` has an axis for each of `names`, along its `labels`, and a last one for outputs."""

    names: tuple[str, ...]
    labels: tuple[list[str], ...]
    values: np.ndarray
    points: np.ndarray | None  # those of a curve, whose last value is for a gap


class Glass(NamedTuple):
    box: GlassBox
    made: FeatureMap | None
    base: np.ndarray  # with the formula's constant


def glass_of(model: Model) -> Glass | None:
    """None unless the model's output is that of one glass box, and a constant."""
    if model.formula is None or len(model.members) != 1:
        return None
    (name, predictor, _), parts = model.members[0], model.formula._parts
    body = sum_of(parts)
    terms = [(sign, term.op) for sign, term in signed_terms(body, 1)]
    varying = [term for term in terms if term[1] not in ("constant", "per_class")]
    box = without_features(predictor)
    if not isinstance(box, GlassBox) or varying != [(1, "score")] or parts.calibrations:
        return None
    zeros = {name: np.zeros((box.n_classes, 1))}
    shift = run(Parts(body, numeric=parts.numeric), zeros, box.n_classes, 1)[0][0]
    shift = np.diff(shift) if box.n_classes == 2 else shift
    return Glass(box, model.made_features, box.bias + shift)


def glass_box(model: Any) -> str:
    """The whole of a glass box as text: every curve and table, the largest first.

    Parameters
    ----------
    model : estimator
        Fitted with `preset="glass"`, or after `choose("glass", X, y)`.

    Returns
    -------
    str
        A row's output is the start plus one figure from each term. That is the number, the second
        of two classes' log-odds, or a score for each class, whose softmax is its probability.

    Examples
    --------
    >>> from evoensemble import GPEnsembleRegressor, report
    >>> X = {"plan": ["basic", "plus"] * 20}
    >>> model = GPEnsembleRegressor(preset="glass", random_state=0).fit(X, [9, 31, 11, 29] * 10)
    >>> print(report.glass_box(model))
    The prediction starts at 20, and each term adds to it. It is never under 0.
    <BLANKLINE>
    plan
      basic      -10
      plus       +10
      any other    0
    """
    model = evolved_model(model)
    blocks = [glass_heading(model).split("\n"), *map(_term_lines, glass_terms(model))]
    for name, rows in group_tables(model).items():
        blocks.append([f"where {name} is", *_aligned([list(row) for row in rows.items()])])
    return "\n\n".join("\n".join(map(printable, lines)) for lines in blocks)


def glass_heading(model: Model) -> str:
    glass, classes = _required(model), model.target.plain_classes
    starts = ", ".join(_number(float(f"{each:.7g}")) for each in glass.base)
    if len(classes) > 2:
        names = ", ".join(map(str, classes))
        text = f"The scores of {names} start at {starts}, and each term adds to them."
    elif classes:
        text = f"The log-odds of {classes[1]} start at {starts}, and each term adds to them."
    else:
        text = f"The prediction starts at {starts}, and each term adds to it."
        assert model.formula is not None
        if sum_of(parts := model.formula._parts) is not parts.expression:
            text += f" It is never under {_number(parts.expression.args[1].value)}."
    if any(shape.is_curve for shape in glass.box.shapes):
        text += "\nA curve runs straight between its points, and level beyond them."
    return text


def glass_terms(model: Model) -> list[GlassTerm]:
    """Those that move typical rows most come first."""
    glass, schema = _required(model), table_schema(model)
    names = [with_unit(schema, name) for name in schema.feature_names] + _added_names(glass, model)
    shapes = glass.box.shapes
    if model.background is not None:
        rows = with_rows(schema, blank_row(model), model.background)
        table = (glass.made.extended(rows) if glass.made else rows).values
        shapes = tuple(sorted(shapes, key=lambda shape: -shape.apply(table).std(axis=0).sum()))
    return [
        GlassTerm(
            tuple(schema.days.get(axis.column, names[axis.column]) for axis in shape.axes),
            tuple(_labels(axis, schema) for axis in shape.axes),
            shape.values.reshape(*(axis.size for axis in shape.axes), -1),
            shape.axes[0].points if shape.is_curve else None,
        )
        for shape in shapes
    ]


def group_tables(model: Model) -> dict[str, dict[str, str]]:
    """For each statistic that a term reads, its value in each group. A rank's are the quantiles."""
    glass, schema, tables = _required(model), table_schema(model), {}
    for node, table in glass.made.statistics.items() if glass.made else ():
        if isinstance(table, GroupTable):
            words = [
                [*(_cell(level, column, schema) for level in levels), "missing", "other"]
                for column, levels in zip(columns_in(node.args[-1]), table.levels, strict=True)
            ]
            digits = zip(*np.unravel_index(table.keys, list(map(len, words))), strict=True)
            groups = [
                " & ".join(own[at] for own, at in zip(words, each, strict=True)) for each in digits
            ]
            figures = (", ".join(f"{value:.6g}" for value in row) for row in table.values)
            tables[term_name(node, schema)] = dict(
                zip([*groups, "any other"], figures, strict=True)
            )
    return tables


def exact_values(
    glass: Glass, schema: Schema, background: np.ndarray, features: Features
) -> np.ndarray:
    """Shapley values of the sum, of shape (rows, used columns, outputs)."""
    n_rows, both = len(features), with_rows(schema, features, background)
    table = (glass.made.extended(both) if glass.made else both).values
    owners = {at: index for index, own in enumerate(schema.column_features.values()) for at in own}
    trees = glass.made.tree_of_each if glass.made else []
    reads = [[at] for at in owners] + [columns_in(tree) for tree in trees]
    for at, inputs in enumerate(reads):
        if len({owners[each] for each in inputs}) == 1:  # it moves with that column, a text too
            owners[at], reads[at] = owners[inputs[0]], [at]
    values = np.zeros((n_rows, len(schema.used_columns), len(glass.base)))
    for shape in glass.box.shapes:
        read = sorted({at for axis in shape.axes for at in reads[axis.column]})
        if len(players := sorted({owners[at] for at in read})) == 1:
            own = shape.apply(table)
            values[:, players[0]] += own[:n_rows] - own[n_rows:].mean(axis=0)
            continue
        seats = {at: players.index(owners[at]) for at in read}
        for start in range(0, n_rows, _ROWS_AT_ONCE):
            rows = slice(start, min(start + _ROWS_AT_ONCE, n_rows))
            values[rows, players] += _shared_out(glass, shape, seats, table[rows], table[n_rows:])
    return values


def _shared_out(
    glass: Glass, shape: Shape, seats: dict[int, int], rows: np.ndarray, background: np.ndarray
) -> np.ndarray:
    """One term's value among its few columns, by every set of them that could be the row's own."""
    count, width = max(seats.values()) + 1, rows.shape[1]
    shares = np.zeros((len(rows), count, shape.values.shape[1]))
    mixed = np.empty((width, len(rows), len(background)))  # only the term's features are filled
    table = mixed.reshape(width, -1).T
    for own in product((False, True), repeat=count):
        for at, seat in seats.items():
            mixed[at] = rows[:, at, None] if own[seat] else background[:, at]
        for axis in shape.axes:
            if glass.made and axis.column not in seats:
                added = axis.column - glass.made.n_inputs
                table[:, axis.column] = glass.made.one_column(added, table)
        worth = shape.apply(table).reshape(len(rows), len(background), -1).mean(axis=1)
        for seat, is_own in enumerate(own):
            weight = 1 / (count * math.comb(count - 1, sum(own) - is_own))
            shares[:, seat] += weight * worth if is_own else -weight * worth
    return shares


def _required(model: Model) -> Glass:
    if (glass := glass_of(model)) is None:
        raise NothingToDraw(
            'this model is no glass box; use the preset "glass", or choose it from the menu'
        )
    return glass


def _added_names(glass: Glass, model: Model) -> list[str]:
    names, classes = [], model.target.plain_classes
    for tree, width in zip(glass.made.trees, glass.made.widths, strict=True) if glass.made else ():
        name = term_name(tree, table_schema(model))
        outputs = classes if width == len(classes) else range(1, width + 1)
        names += [f"{name} [{each}]" for each in outputs] if width > 1 else [name]
    return names


def _labels(axis: Axis, schema: Schema) -> list[str]:
    cells = [_cell(point, axis.column, schema) for point in axis.points]
    if axis.kind == "categories":
        return [*cells, "any other", "missing or new"]
    if axis.kind == "curve" or not cells:
        return [*(cells or ["any"]), "missing"]
    spans = [f"{low} to under {high}" for low, high in pairwise(cells)]
    return [f"under {cells[0]}", *spans, f"{cells[-1]} or more", "missing"]


def _cell(value: float, column: int, schema: Schema) -> str:
    if column < len(schema.categories) and (categories := schema.categories[column]):
        return categories[int(value)]
    if column in schema.days:
        return str(np.datetime64(round(86_400 * value), "s")).removesuffix("T00:00:00")
    return _number(value)


def _number(value: float, sign: str = "") -> str:
    return format(float(value), f"{sign}.12g") if value else "0"


def term_cells(term: GlassTerm) -> tuple[str, list[list[str]], np.ndarray, list[Any]]:
    """Its title, labels and values, and those as text. A gap that only adds 0 is left out."""
    values, labels = term.values, list(term.labels)
    for axis, own in enumerate(labels):
        if not values.take(-1, axis).any():
            values, labels[axis] = np.delete(values, -1, axis), own[:-1]
    texts = np.reshape([_number(each, "+") for each in values.ravel()], values.shape).tolist()
    title = "{} (down) by {} (across)".format(*term.names) if labels[1:] else term.names[0]
    return title, labels, values, texts


def _term_lines(term: GlassTerm) -> list[str]:
    title, (down, *across), _, texts = term_cells(term)
    texts = np.strings.rjust(texts, np.strings.str_len(texts).max(axis=0)).tolist()
    rows = [
        [label, *map(" ".join, cells if across else [cells])]
        for label, cells in zip(down, texts, strict=True)
    ]
    return [title, *_aligned([["", *own] for own in across] + rows)]


def _aligned(rows: list[list[str]]) -> list[str]:
    rows = [[*map(printable, row)] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join(["", label.ljust(first), *map(str.rjust, cells, widths)])
        for label, *cells in rows
    ]
