"""The built-in learners that have a form in SQL. Each converter mirrors a record's `apply`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from evoensemble.exporters._models import Unconvertible
from evoensemble.exporters._terms import Expression, filled, total
from evoensemble.exporters.sql._language import Sql
from evoensemble.exporters.sql._text import double, exact, first_of, number
from evoensemble.exporters.sql._trees import trees
from evoensemble.learners._frozen._categories import CategoryValues
from evoensemble.learners._frozen._encoding import _FARTHEST, DenseEncoding, SparseEncoding
from evoensemble.learners._frozen._layers import DenseLayer, Gaussians, KernelTable
from evoensemble.learners._frozen._model import FrozenModel
from evoensemble.learners._frozen._neighbours import NeighbourTable
from evoensemble.learners._frozen._trees import Trees

Row = list[Expression]
_MOST_WEIGHTS = 50_000  # in one stage


def frozen_model(code: Sql, model: FrozenModel, x: Row) -> Row:
    if any(isinstance(stage, KernelTable | NeighbourTable) for stage in model.stages):
        raise Unconvertible("it compares each row with stored ones")
    x, gaps = encoded(code, model.encoding, x), not getattr(model.encoding, "one_hot", True)
    for stage in model.stages:
        x = _stage(code, stage, x, gaps)
    if model.kind == "number":
        return x
    x, margins = [code.named(each) for each in x], model.kind == "margin"
    if len(x) < len(model.seen):
        x = [number(0) - x[0] if margins else number(0), *x]
    if not margins:
        x = softmax(code, x) if model.link == "softmax" else shares(code, x)
    elif model.link == "confidence":
        x = [code.clip(each, 1) for each in x]
    return into_classes(x, model.seen, model.n_classes, -1 if margins else 0)


def into_classes(x: Row, seen: np.ndarray, n_classes: int, absent: float) -> Row:
    known = dict(zip(seen.tolist(), x, strict=True))
    return [known.get(position, number(absent)) for position in range(n_classes)]


def shares(code: Sql, x: Row) -> Row:
    x = [code.named(each) for each in x]
    whole = code.named(filled("NULLIF({0}, 0)", double(total(x))), "total")
    return [each / whole for each in x]


def largest(code: Sql, x: Sequence[Expression]) -> Expression:
    if len(x) == 1:
        return code.named(x[0])
    halves = x[: len(x) // 2], x[len(x) // 2 :]
    return code.named(code.greatest(*(largest(code, half) for half in halves)), "largest")


def softmax(code: Sql, x: Row) -> Row:
    top = largest(code, x := [code.named(each) for each in x])
    return shares(code, [code.power(double(each - top)) for each in x])


def encoded(code: Sql, encoding: DenseEncoding | SparseEncoding, x: Row) -> Row:
    """In double precision: trees round their inputs, and nothing else feels it."""
    if isinstance(encoding, SparseEncoding):
        pairs = zip(encoding.numeric, encoding.spread, strict=True)
        return [code.function("asinh", or_else(x[at], 0) / exact(spread)) for at, spread in pairs]
    bounds = encoding.bounds
    if bounds is None:
        bounds = np.tile([[-_FARTHEST], [_FARTHEST]], encoding.n_outputs)
    outputs = []
    for at, column in enumerate(encoding.numeric):
        value = _standard(x[column], encoding.centre[at], 1)
        if encoding.spread[at] > 0:
            value = code.function("asinh", value / exact(encoding.spread[at]))
        value = or_else(value, 0) if encoding.one_hot else value
        value = _standard(value, encoding.shift[at], encoding.scale[at])
        outputs.append(code.within(value, *bounds[:, at]))
    # What follows has a few values each, so the encoding itself can work them out.
    for at, column in enumerate(encoding.flagged, len(outputs)):
        gap, known = map(exact, _outputs_for(encoding, column, [np.nan, 0])[:, at])
        template = "CASE WHEN {0} IS NULL THEN {1} ELSE {2} END"
        outputs.append(replace(double(filled(template, x[column], gap, known)), simple=True))
    for column, ends in zip(encoding.categorical, pairwise(encoding.slot_starts), strict=True):
        slots, first = encoding.slots[slice(*ends)], len(outputs)
        width = slots.max() + 1 if encoding.one_hot else 1
        _, codes, inverse = np.unique(slots, return_index=True, return_inverse=True)
        table = _outputs_for(encoding, column, codes)[inverse, first : first + width]
        if encoding.one_hot:
            outputs += _one_hot(x[column], table)
        else:
            outputs += code.look_up(x[column], range(len(slots) - 1), table)
    return outputs


def _outputs_for(encoding: DenseEncoding, column: int, cells: Any) -> np.ndarray:
    rows = np.zeros((len(cells), encoding.n_columns))
    rows[:, column] = cells
    return encoding.apply(rows).astype(np.float64)


def _one_hot(codes: Expression, table: np.ndarray) -> Row:
    """Each is one test of the code, which is as cheap as a column and spares one."""
    outputs = []
    for *known, otherwise in table.T:
        apart = np.flatnonzero(np.array(known) != otherwise)
        value = exact(otherwise)
        if len(apart):
            test = filled(f"{{0}} IN ({', '.join(map(str, apart))})", codes)
            value = first_of([(test, exact(known[apart[0]]))], value)
        outputs.append(replace(double(value), simple=True))
    return outputs


def or_else(value: Expression, gap: float) -> Expression:
    return filled("COALESCE({0}, {1})", value, exact(gap))


def _standard(value: Expression, centre: float, scale: float) -> Expression:
    value = value - exact(centre) if centre else value
    return value if scale == 1 else value / exact(scale)


def _stage(code: Sql, stage: Any, x: Row, gaps: bool) -> Row:
    match stage:
        case Trees():
            return trees(code, stage, x, gaps)
        case DenseLayer():
            _require_small(stage.weights)
            sums = code.linear(x, stage.weights, stage.bias)
            return [_activated(code, stage.activation, each) for each in sums]
        case CategoryValues():
            outputs = x[: stage.n_kept]
            for codes, (start, stop) in zip(x[stage.n_kept :], pairwise(stage.starts), strict=True):
                outputs += code.look_up(codes, range(stop - start - 1), stage.values[start:stop])
            return outputs
        case Gaussians():
            _require_small(stage.whiteners)
            x, densities = [code.named(each) for each in x], []
            for mean, whitener, offset in zip(
                stage.means, stage.whiteners, stage.offsets, strict=True
            ):
                matrix = whitener if whitener.ndim == 2 else np.diag(whitener)
                white = map(code.named, code.linear(x, matrix, -mean @ matrix))
                length = total([each * each for each in white])
                densities.append(code.named(number(offset) - length / number(2), "density"))
            return densities
    raise Unconvertible(f"it holds a {type(stage).__name__}")


def _require_small(weights: np.ndarray) -> None:
    if (count := np.count_nonzero(weights)) > _MOST_WEIGHTS:
        raise Unconvertible(
            f"it has {count:,} weights in a layer, and the limit is {_MOST_WEIGHTS:,}"
        )


def _activated(code: Sql, activation: str, value: Expression) -> Expression:
    if activation == "relu":
        return code.greatest(value, number(0))
    if activation == "exp":
        return code.power(double(value))
    return code.function("tanh", double(value)) if activation == "tanh" else value
