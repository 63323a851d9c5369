"""Fitting an encoding on a fold's training rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from evoensemble.learners._frozen._encoding import DenseEncoding, Encoding, SparseEncoding
from evoensemble.learners._frozen._model import chunks
from evoensemble.tables._features import Features

_MOST_CODES = 250  # a column's categories, for learners that split on them directly
_MOST_INDICATORS = 64  # a column's one-hot width
_INDICATOR_CELLS = 20_000_000  # rows times one-hot columns, over the table
_HEAVY_TAILS = 8.0  # kurtosis; a normal column has 3


@dataclass(frozen=True)
class Style:
    """What a family of learners wants from its input."""

    one_hot: bool = True  # otherwise category codes and NaN pass through
    compress_tails: bool = False
    mark_missing: bool = True
    scale_numbers: bool = True
    scale_indicators: bool = False


NATIVE = Style(one_hot=False, compress_tails=True, mark_missing=False)
COMPRESSED = Style(compress_tails=True)
STANDARD = Style()
UNSCALED = Style(scale_numbers=False)
PAPER = Style(mark_missing=False, scale_indicators=True)


def fit_encoding(features: Features, style: Style, columns: np.ndarray | None = None) -> Encoding:
    """Encode these columns (by default all), leaving out those that do not vary."""
    if columns is None:
        columns = np.arange(features.values.shape[1])
    if features.is_sparse:
        return _fit_sparse(features.values, columns)
    encoding = _lay_out(features, style, columns)
    n_scaled = encoding.n_outputs if style.scale_indicators else len(encoding.numeric)
    shift, scale = encoding.shift.copy(), encoding.scale.copy()
    if style.scale_numbers:
        shift[:n_scaled], scale[:n_scaled] = _moments(encoding, features.values, n_scaled)
    else:
        shift[: len(encoding.numeric)] = -encoding.centre
    return replace(encoding, shift=shift, scale=scale)


def encode(encoding: Encoding, features: Features) -> Any:
    """All the rows at once, without a double-precision copy of the result."""
    if isinstance(encoding, SparseEncoding):
        return encoding.apply(features.values)
    encoded = np.empty((len(features), encoding.n_outputs), np.float32)
    for rows in chunks(len(features), encoding.footprint):
        encoded[rows] = encoding.apply(features.values[rows])
    return encoded


def _lay_out(features: Features, style: Style, columns: np.ndarray) -> DenseEncoding:
    most = _MOST_CODES
    if style.one_hot:
        cells = len(features) * max(np.count_nonzero(features.n_categories[columns]), 1)
        most = min(max(_INDICATOR_CELLS // cells, 4), _MOST_INDICATORS)
    numeric, centres, spreads, flagged, categorical, tables = [], [], [], [], [], []
    for column in columns:
        values = features.values[:, column]
        if features.n_categories[column]:
            table = _slots(values, features.n_categories[column], most, style)
            if table.max() >= 0:
                categorical.append(column)
                tables.append(table)
            continue
        known = values[~np.isnan(values)]
        gaps = 0 < len(known) < len(values)
        if gaps and style.mark_missing:
            flagged.append(column)
        if len(known) and (known.min() < known.max() or (gaps and not style.one_hot)):
            numeric.append(column)
            centres.append(np.median(known))
            spreads.append(_tail_spread(known, centres[-1]) if style.compress_tails else 0.0)
    width = len(numeric) + len(flagged)
    width += sum(int(table.max()) + 1 if style.one_hot else 1 for table in tables)
    return DenseEncoding(
        features.values.shape[1],
        np.array(numeric, np.int32),
        np.array(centres, np.float64),
        np.array(spreads, np.float64),
        np.array(flagged, np.int32),
        np.array(categorical, np.int32),
        np.concatenate([np.zeros(0, np.int32), *tables]),
        np.cumsum([0, *map(len, tables)], dtype=np.int32),
        style.one_hot,
        np.zeros(width),
        np.ones(width),
    )


def _slots(codes: np.ndarray, n_categories: int, most: int, style: Style) -> np.ndarray:
    """Give the commonest categories a slot each. Missing competes as one more category."""
    codes = np.where(np.isnan(codes), n_categories, codes).astype(np.intp)
    counts = np.bincount(codes, minlength=n_categories + 1)
    fill_with_mode = style.one_hot and not style.mark_missing
    if fill_with_mode:
        counts[-1] = 0
    n_seen = np.count_nonzero(counts)
    if n_seen <= 2 and style.one_hot:
        n_slots = max(n_seen - 1, 0)  # a second indicator would only mirror the first
    else:
        n_slots = n_seen if n_seen <= most else min(most, np.count_nonzero(counts > 1))
    table = np.full(n_categories + 1, -1, np.int32)
    table[np.argsort(-counts, kind="stable")[:n_slots]] = np.arange(n_slots)
    if fill_with_mode:
        table[-1] = table[counts.argmax()]
    return table


def _tail_spread(values: np.ndarray, centre: float) -> float:
    """The distance from the centre beyond which values are compressed; 0 for light tails."""
    squares = np.square(values - values.mean())
    if squares.mean() == 0 or np.square(squares / squares.mean()).mean() < _HEAVY_TAILS:
        return 0.0
    distances = np.abs(values - centre)
    return max(float(np.median(distances[distances > 0])), 1e-200)


def _moments(encoding: DenseEncoding, values: np.ndarray, width: int) -> tuple[np.ndarray, ...]:
    count, total, squares = np.zeros((3, width))
    for rows in chunks(len(values), encoding.footprint):
        encoded = encoding.unscaled(values[rows])[:, :width]
        count += (~np.isnan(encoded)).sum(axis=0)
        total += np.nansum(encoded, axis=0)
        squares += np.nansum(np.square(encoded), axis=0)
    mean = total / count
    # Columns are already centred on their medians, so this subtraction loses little.
    deviation = np.sqrt(np.maximum(squares / count - np.square(mean), 0))
    return mean, np.where(deviation > 0, deviation, 1.0)


def _fit_sparse(values: sparse.csr_matrix, columns: np.ndarray) -> SparseEncoding:
    sizes = np.abs(np.nan_to_num(values.data))
    n_columns = values.shape[1]
    counts = np.bincount(values.indices, sizes > 0, n_columns)
    kept = columns[counts[columns] > 0].astype(np.int32)
    spread = np.bincount(values.indices, sizes, n_columns)[kept] / counts[kept]
    return SparseEncoding(n_columns, kept, spread)
