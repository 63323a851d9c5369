"""Shapley values of a model's output, with about one prediction for each row and column.

A column's value is the mean of what it adds when it comes first and when it comes last, which is
exact where columns interact only in pairs. Coming first, it meets the background alone, so that
half is a table. Coming last, it replaces the background's cells in the row; a few cells, chosen
once, stand for them all. What is left over goes to the columns whose two halves differ most.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from evoensemble.data._features import Features
from evoensemble.data._schema import Schema
from evoensemble.data._swapping import swapped, with_rows
from evoensemble.model._model import Model

_TOLERANCE = 0.03  # of the output's spread over the background
_STAND_INS = 30  # for all columns together, and from two to six for each
_UNKNOWN_DOUBT, _LEAST_DOUBT = 0.3, 0.02  # of a value's size


class _Player(NamedTuple):
    levels: np.ndarray  # its first feature's distinct values in the background
    first: np.ndarray  # (levels, outputs): what each adds when it comes first
    stand_ins: np.ndarray  # rows of the background
    weights: np.ndarray
    shift: np.ndarray  # from their mean output to that of all the background's cells
    matters: bool


class _Tables(NamedTuple):
    baseline: np.ndarray
    columns: list[_Player]


_KNOWN: WeakKeyDictionary[Model, _Tables] = WeakKeyDictionary()


def outputs_of(model: Model, features: Features) -> np.ndarray:
    """The number, the second of two classes' log-odds, or each class's against the others."""
    values = model.predict_features(features).values
    if model.target.numeric:
        return values
    others = values @ (1 - np.eye(values.shape[1]))
    odds = np.log(values.clip(1e-300)) - np.log(others.clip(1e-300))
    return odds[:, 1:] if values.shape[1] == 2 else odds


def shapley_values(
    model: Model, schema: Schema, background: np.ndarray, features: Features
) -> tuple[np.ndarray, np.ndarray]:
    """Of shape (rows, used columns, outputs), and the baseline of shape (outputs,)."""
    n_rows, both = len(features), with_rows(schema, features, background)
    if model not in _KNOWN:
        _KNOWN[model] = _tabulated(model, schema, both.take(np.arange(n_rows, len(both))))
    (baseline, columns), own = _KNOWN[model], outputs_of(model, features)
    values, doubts = np.zeros((2, n_rows, len(columns), own.shape[1]))
    for index, (name, column) in enumerate(zip(schema.used_columns, columns, strict=True)):
        cells = both.values[:, schema.column_features[name][0]]
        first = _looked_up(column, cells[:n_rows], schema.rule(name).kind)
        unknown = np.isnan(first)
        last = np.where(unknown | column.matters, -column.shift, first)
        for donor, weight in zip(n_rows + column.stand_ins, column.weights, strict=True):
            same = (cells[:n_rows] == cells[donor]) & ~unknown[:, 0]
            if len(rows := np.flatnonzero((unknown[:, 0] | column.matters) & ~same)):
                trial = swapped(schema, both, rows, 0 * rows + donor, 0 * rows + index)
                last[rows] += weight * (own[rows] - outputs_of(model, trial))
        values[:, index] = np.where(unknown, last, (first + last) / 2)
        doubts[:, index] = np.where(unknown, _UNKNOWN_DOUBT * np.abs(last), np.abs(last - first))
    return adding_up(values, doubts, own - baseline), baseline


def adding_up(values: np.ndarray, doubts: np.ndarray | float, totals: np.ndarray) -> np.ndarray:
    doubts = doubts + _LEAST_DOUBT * np.abs(values)
    doubts += ~doubts.any(axis=1, keepdims=True)
    left = totals - values.sum(axis=1)
    return values + left[:, None] * doubts / doubts.sum(axis=1, keepdims=True)


def _looked_up(column: _Player, cells: np.ndarray, kind: str) -> np.ndarray:
    """NaN where the background has no such cell, nor numbers on both sides of it."""
    levels, first = column.levels, np.full((len(cells), column.first.shape[1]), np.nan)
    if kind in ("text", "date"):
        return first
    if kind == "number" and (known := ~np.isnan(levels)).any():
        for output, own in enumerate(column.first.T):
            first[:, output] = np.interp(cells, levels[known], own[known], np.nan, np.nan)
    places = levels.searchsorted(cells).clip(max=len(levels) - 1)
    found = (levels[places] == cells) | (np.isnan(levels[places]) & np.isnan(cells))
    return np.where(found[:, None], column.first[places], first)


def _tabulated(model: Model, schema: Schema, background: Features) -> _Tables:
    plain, size, columns = outputs_of(model, background), len(background), []
    baseline = plain.mean(axis=0)
    tolerance = _TOLERANCE * float(np.sqrt(np.mean((plain - baseline) ** 2)))
    most = int(np.clip(_STAND_INS // len(schema.used_columns), 2, 6))
    for index, own in enumerate(schema.column_features.values()):
        levels, donors, counts = np.unique(background.values[:, own[0]], True, return_counts=True)
        rows = np.tile(np.arange(size), len(levels))
        trials = swapped(schema, background, rows, donors.repeat(size), 0 * rows + index)
        grid = outputs_of(model, trials).reshape(len(levels), size, -1)
        errors = grid - np.tensordot(counts / size, grid, 1)
        offsets = errors.mean(axis=1)
        weights = _stand_in_weights(errors - offsets[:, None], offsets, tolerance, most)
        used, matters = weights > 0, bool(np.abs(errors).max() > tolerance)
        first, shift = grid.mean(axis=1) - baseline, -weights @ offsets
        columns.append(_Player(levels, first, donors[used], weights[used], shift, matters))
    return _Tables(baseline, columns)


def _stand_in_weights(
    errors: np.ndarray, offsets: np.ndarray, tolerance: float, most: int
) -> np.ndarray:
    """A mean of few levels whose outputs follow the mean of all, row by row: Frank and Wolfe.

    A constant offset is made good, but counts a little, as it may be larger in rows unlike these.
    """
    points = (errors + 0.3 * offsets[:, None]).reshape(len(errors), -1)
    points = points / np.sqrt(points.shape[1])
    weights = np.eye(len(points))[np.vecdot(points, points).argmin()]
    while np.count_nonzero(weights) < most:
        ways = points - (now := weights @ points)
        steps = (-ways @ now / (np.vecdot(ways, ways) + 1e-300)).clip(0, 1)
        left = np.linalg.norm(now + steps[:, None] * ways, axis=1)
        if np.linalg.norm(now) - left.min() <= tolerance / 3:
            break
        weights *= 1 - steps[best := left.argmin()]
        weights[best] += steps[best]
    return weights
