"""Notices about a table whose score would mislead."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import maxabs_scale

from evoensemble._errors import listing, notify
from evoensemble.data._features import Features
from evoensemble.data._words import usual_spellings

_FEW_ROWS = 5  # a class with fewer cannot reach every one of five folds
_LEAK_CELLS = 4_000_000
_LEAK_ROWS = 20_000
_DUPLICATE_SHARE = 0.1
_TWIN_PROBES, _TWIN_ROWS, _TWIN_AXES = 300, 5_000, 24
_MOST_TWINS = 30  # of one row
_TWIN_GAP = 4  # how many times farther the first stranger lies than the last twin
_TWIN_GAIN = 0.02  # the share of rows whose label only a twin gives away
_NINES = [10**digits - 1 for digits in range(1, 10)]


def audit(
    features: Features, y_codes: np.ndarray, classes: np.ndarray, groups: Any = None
) -> tuple[str, ...]:
    """Notify of tiny classes, doubtful labels and values, leaking columns and duplicate rows.

    For a numeric target, `y_codes` are its strata, and there are no classes. Returns the notices.
    """
    for notice in (notices := tuple(_findings(features, y_codes, classes, groups))):
        notify(notice)
    return notices


def _findings(
    features: Features, y_codes: np.ndarray, classes: np.ndarray, groups: Any
) -> Iterator[str]:
    counts = np.bincount(y_codes, minlength=len(classes))[: len(classes)]
    if len(rare := np.flatnonzero(counts < _FEW_ROWS)):
        yield (
            f"classes with fewer than {_FEW_ROWS} rows can hardly be learnt or scored: "
            f"{listing(classes[rare])}"
        )
    words = [label for label in classes.tolist() if isinstance(label, str)]
    usual = usual_spellings(words, counts.tolist())[0]
    if twins := [pair for pair in zip(usual, words, strict=True) if pair[0] != pair[1]]:
        yield (
            f"the labels {listing(twins[0])} are two classes; if they mean one, spell them alike"
        )
    for name, code in _missing_value_codes(features):
        yield (
            f"column {name!r} has {code:g} far from its other values; if that stands for no value, "
            "empty those cells"
        )
    if leaks := _leaking_columns(features, y_codes, groups):
        yield (
            f"the target is given away by {listing(leaks)}, which alone predicts nearly every "
            "row; drop any such column that will not be known at prediction time (--drop)"
        )
    if groups is None and (repeats := _repeats(features, y_codes)):
        yield (
            f"{repeats} of others, so the estimate may be optimistic; remove them, or give copies "
            "the same value in a group column (--group, or groups= in fit)"
        )


def _repeats(features: Features, y_codes: np.ndarray) -> str | None:
    if n_copies := _count_copies(features, y_codes):
        return f"{n_copies:,} of {len(features):,} rows are exact duplicates"
    if share := _share_of_twins(features, y_codes):
        return f"about {share:.0%} of the rows are near duplicates"
    return None


def check_order(X: Any, **others: Any) -> None:
    """Rows are paired by position, as in scikit-learn, though an index may say otherwise."""
    for name, other in others.items() if isinstance(X, pd.DataFrame) else ():
        index = other.index if isinstance(other, pd.Series | pd.DataFrame) else X.index
        reordered = len(index) == len(X) and not index.equals(X.index)
        if reordered and index.isin(X.index).all() and X.index.isin(index).all():
            notify(
                f"{name} has the index of X in another order, but rows are paired by position; "
                f"to pair them by the index, pass {name}.loc[X.index]"
            )


def _missing_value_codes(features: Features) -> list[tuple[str, float]]:
    """Such as -999. They may be real, so they are named and left as they are."""
    if features.is_sparse:
        return []
    found, values = [], features.values
    for ends in (np.fmin.reduce(values), np.fmax.reduce(values)):
        for index in np.flatnonzero(np.isin(np.abs(ends), _NINES) & (features.n_categories == 0)):
            column, code = values[:, index], ends[index]
            rest = column[(column != code) & (column == column)]
            if np.sum(column == code) < 3 or len(rest) < _FEW_ROWS:
                continue
            if np.abs(rest - code).min() > np.ptp(rest) > 0 or code < 0 <= rest.min():
                found.append((features.names[index], code))
    return found[:_FEW_ROWS]


def _leaking_columns(features: Features, y_codes: np.ndarray, groups: Any) -> list[str]:
    width = len(features.names)
    size = min(_LEAK_ROWS, max(200, _LEAK_CELLS // width))
    # Shuffled, so that a table sorted by class cannot make tied values look informative.
    rows = np.random.default_rng(0).permutation(len(y_codes))[:size]
    if groups is not None and np.shape(groups) == y_codes.shape:  # a row's twin would predict it
        rows = rows[~pd.Series(np.asarray(groups)[rows]).duplicated().to_numpy()]
    labels = y_codes[rows]
    others = len(rows) - np.bincount(labels).max()
    if others < 10:
        return []
    values = features.values[rows]
    candidates = np.arange(width)
    if features.is_sparse:
        values = sparse.csc_matrix(values)
        candidates = np.flatnonzero(np.diff(values.indptr) >= 0.9 * others)
    leaks = []
    for index in candidates:
        column = values[:, [index]].toarray()[:, 0] if features.is_sparse else values[:, index]
        if _errors_alone(column, labels, features.n_categories[index] > 0) <= 0.02 * others:
            leaks.append(features.names[index])
    return leaks


def _errors_alone(column: np.ndarray, labels: np.ndarray, categorical: bool) -> float:
    """How often a row's label differs from that of its neighbour in this column."""
    order = np.argsort(column, kind="stable")
    ordered, sorted_labels = np.nan_to_num(column[order], nan=np.inf), labels[order]
    changes = sorted_labels[1:] != sorted_labels[:-1]
    new_value = ordered[1:] != ordered[:-1]
    if categorical or new_value.sum() * 5 < len(labels):
        alone = np.r_[True, new_value] & np.r_[new_value, True]
        return float((changes & ~new_value).sum() / 2 + alone.sum())
    return float(changes.sum() - (np.count_nonzero(np.bincount(labels)) - 1)) / 2


def _count_copies(features: Features, y_codes: np.ndarray) -> int:
    """Repeated rows, if there are many, and more than a few coarse columns give by chance."""
    values, n_rows = features.values, len(features)
    rng = np.random.default_rng(0)
    if features.is_sparse:
        hashed = sparse.csr_matrix(values, copy=True)
        hashed.data = np.nan_to_num(hashed.data, nan=np.pi)
        keys = pd.util.hash_array(hashed @ rng.random(values.shape[1]))
    else:
        keys = _row_keys(values)
    n_copies = n_rows - len(pd.unique(keys + y_codes.astype(np.uint64)))
    if n_copies < max(_DUPLICATE_SHARE * n_rows, 5):
        return 0
    if not features.is_sparse:
        by_chance = n_rows - len(pd.unique(_row_keys(values, rng)))
        if n_copies < 1.5 * by_chance and n_copies - by_chance < _DUPLICATE_SHARE * n_rows:
            return 0
    return n_copies


def _share_of_twins(features: Features, y_codes: np.ndarray) -> float:
    """The share of rows with near copies, if there are many and they give labels away.

    Twins are neighbours before a wide gap. Chance leaves such gaps too, but then the row beyond
    the gap tells the label as well as those before it.
    """
    rng = np.random.default_rng(0)
    rows = _slab(features, rng)
    points = _points(features, rows, rng)
    distinct = np.unique(points[:, 0].round(9), return_index=True)[1]
    points, labels = points[distinct], y_codes[rows[distinct]]
    if (reach := min(_MOST_TWINS + 1, len(points) // 4)) < 2:
        return 0
    probes = rng.permutation(len(points))[:_TWIN_PROBES]
    squares = euclidean_distances(points[probes], points, squared=True)
    squares[np.arange(len(probes)), probes] = np.inf
    nearest = np.argpartition(squares, reach, axis=1)[:, :reach]
    nearest = np.take_along_axis(nearest, np.take_along_axis(squares, nearest, 1).argsort(1), 1)
    squares = np.take_along_axis(squares, nearest, 1) + 1e-10  # above the rounding error
    gaps = squares[:, 1:] / squares[:, :-1]
    twinned = gaps.max(axis=1) > _TWIN_GAP**2
    agrees = (labels[nearest] == labels[probes, None]).astype(int)
    gains = twinned * (agrees[:, 0] - agrees[np.arange(len(probes)), gaps.argmax(axis=1) + 1])
    clear = gains.sum() > max(3 * np.linalg.norm(gains), _TWIN_GAIN * len(probes))
    return float(twinned.mean()) if clear and twinned.mean() >= _DUPLICATE_SHARE else 0


def _slab(features: Features, rng: np.random.Generator) -> np.ndarray:
    """Some rows that lie together along one direction. A random sample would part the twins."""
    n_rows, width = features.values.shape
    if n_rows <= _TWIN_ROWS:
        return np.arange(n_rows)
    if features.is_sparse:
        along = features.values @ rng.normal(size=width)
    else:
        columns = features.values[:, rng.permutation(width)[:8]]
        along = _standardised(columns) @ rng.normal(size=columns.shape[1])
    start = (n_rows - _TWIN_ROWS) // 2
    return np.argpartition(along, [start, start + _TWIN_ROWS])[start : start + _TWIN_ROWS]


def _points(features: Features, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows along a few random axes, which keep their distances roughly."""
    width = len(features.names)
    if features.is_sparse:
        values = features.values[rows]
        values.data = np.nan_to_num(values.data)
        values = maxabs_scale(values)
        entries = rng.normal(size=width), (np.arange(width), rng.integers(_TWIN_AXES, size=width))
        points = (values @ sparse.csr_matrix(entries, (width, _TWIN_AXES))).toarray()
        return points @ rng.normal(size=(_TWIN_AXES, _TWIN_AXES))
    columns = rng.permutation(width)[: max(_LEAK_CELLS // _TWIN_ROWS, 1)]
    values, coded = features.values[np.ix_(rows, columns)], features.n_categories[columns] > 0
    values[:, coded] = np.sin(values[:, coded] ** 2)  # codes in sequence are not alike
    return _standardised(values) @ rng.normal(size=(len(columns), _TWIN_AXES))


def _standardised(values: np.ndarray) -> np.ndarray:
    """A gap becomes its column's mean."""
    known = ~np.isnan(values)
    means = np.sum(values, axis=0, where=known) / known.sum(axis=0).clip(1)
    centred = np.where(known, values - means, 0)
    return centred / centred.std(axis=0).clip(1e-300)


def _row_keys(values: np.ndarray, shuffle: np.random.Generator | None = None) -> np.ndarray:
    """A 64-bit hash of each row, or of the rows that independent columns would give."""
    odd = np.random.default_rng(1).integers(2**63, size=values.shape[1], dtype=np.uint64) * 2 + 1
    if shuffle is not None:
        values = shuffle.permuted(values, axis=0)
    keys = np.empty(len(values), np.uint64)
    step = max(1, 2**16 // values.shape[1])
    for start in range(0, len(values), step):
        bits = (values[start : start + step] + 0.0).view(np.uint64)  # adding 0 makes -0 into 0
        keys[start : start + step] = (bits ^ (bits >> np.uint64(32))) @ odd
    return keys
