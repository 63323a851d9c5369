"""Fitting an encoding on a fold's training rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from evoensemble.data._features import Features
from evoensemble.learners._frozen._encoding import DenseEncoding, Encoding, SparseEncoding
from evoensemble.learners._frozen._model import chunks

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
    most_codes: int = 250  # a column's categories, where they pass through


NATIVE = Style(one_hot=False, compress_tails=True, mark_missing=False)
EVERY_CODE = replace(NATIVE, most_codes=50_000)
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


def encoded(features: Features, style: Style, columns: np.ndarray | None) -> tuple[Encoding, Any]:
    """An encoding of these rows and its result, which later learners share and must not change."""
    key = style, None if columns is None else columns.tobytes()
    if (known := features.derived.get(key)) is None:
        encoding = fit_encoding(features, style, columns)
        known = encoding, encode(encoding, features)
        if not features.is_sparse:  # libraries sort a sparse matrix in place
            features.derived[key] = known
    return known


def encode(encoding: Encoding, features: Features) -> Any:
    """All the rows at once, without a double-precision copy of the result."""
    if isinstance(encoding, SparseEncoding):
        return encoding.apply(features.values)
    encoded = np.empty((len(features), encoding.n_outputs), np.float32)
    for rows in chunks(len(features), encoding.footprint):
        encoded[rows] = encoding.apply(features.values[rows])
    return encoded


def _lay_out(features: Features, style: Style, columns: np.ndarray) -> DenseEncoding:
    most = style.most_codes
    if style.one_hot:
        cells = len(features) * max(int(np.count_nonzero(features.n_categories[columns])), 1)
        most = min(max(_INDICATOR_CELLS // cells, 4), _MOST_INDICATORS)
    categorical, tables = [], []
    for column in columns[features.n_categories[columns] > 0]:
        table = _slots(features.values[:, column], features.n_categories[column], most, style)
        if table.max() >= 0:
            categorical.append(column)
            tables.append(table)
    numeric = columns[features.n_categories[columns] == 0].astype(np.int32)
    summary = np.zeros((4, len(numeric)))
    for block in chunks(len(numeric), len(features)):
        summary[:, block] = _summarise(np.ascontiguousarray(features.values[:, numeric[block]].T))
    centre, spread, varies, gaps = *summary[:2], *(summary[2:] > 0)
    kept = varies if style.one_hot else varies | gaps
    flagged = numeric[gaps & style.mark_missing]
    width = np.count_nonzero(kept) + len(flagged)
    width += sum(int(table.max()) + 1 if style.one_hot else 1 for table in tables)
    return DenseEncoding(
        features.values.shape[1],
        numeric[kept],
        centre[kept],
        spread[kept] * style.compress_tails,
        flagged,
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
    n_seen = int(np.count_nonzero(counts))
    if n_seen <= 2 and style.one_hot:
        n_slots = max(n_seen - 1, 0)  # a second indicator would only mirror the first
    else:
        n_slots = n_seen if n_seen <= most else min(most, int(np.count_nonzero(counts > 1)))
    table = np.full(n_categories + 1, -1, np.int32)
    table[np.argsort(-counts, kind="stable")[:n_slots]] = np.arange(n_slots)
    if fill_with_mode:
        table[-1] = table[counts.argmax()]
    return table


def _summarise(columns: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each column, given as a row: its median, spread, and whether it varies or has gaps.

    The spread is the distance from the median beyond which values are compressed, or 0 if the
    tails are light.
    """
    known = np.count_nonzero(~np.isnan(columns), axis=1)
    centre = _medians(columns)
    offsets = columns - centre[:, None]
    with np.errstate(all="ignore"):  # a constant or empty column has no kurtosis
        squares = np.square(offsets - (np.nansum(offsets, axis=1) / known)[:, None])
        squares /= (np.nansum(squares, axis=1) / known)[:, None]
        heavy = np.nansum(np.square(squares), axis=1) / known >= _HEAVY_TAILS
    distances = np.abs(offsets[heavy])
    spread = np.zeros(len(columns))
    spread[heavy] = np.maximum(_medians(np.where(distances > 0, distances, np.nan)), 1e-200)
    varies = (np.abs(offsets) > 0).any(axis=1)
    return centre, spread, varies, (known > 0) & (known < columns.shape[1])


def _medians(rows: np.ndarray) -> np.ndarray:
    """As `np.nanmedian`, which loops in Python over the rows and warns of empty ones."""
    ordered, known = np.sort(rows, axis=1), np.count_nonzero(~np.isnan(rows), axis=1)
    middle = np.column_stack([np.maximum(known - 1, 0) // 2, known // 2])
    return np.take_along_axis(ordered, middle, axis=1).mean(axis=1)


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
