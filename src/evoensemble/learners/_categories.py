"""Categories as numbers: which way each one's rows lean, and how common it is."""

from dataclasses import replace

import numpy as np

from evoensemble.learners._built_in import Stages
from evoensemble.learners._encoded_rows import EncodedRows
from evoensemble.learners._frozen._categories import CategoryValues

_FOLDS = 5
_MOST_DIRECTIONS = 4
_IMAGINED_ROWS = 8.0  # of the class prior, added to each category
# Fewer categories stand apart by their counts alone, and so are spared the folds' noise.
_CROSS_FIT_ABOVE = 12


def with_category_values(sample: EncodedRows) -> tuple[Stages, EncodedRows]:
    """The stage for new rows, and the sample with values that no row's own label informed."""
    if not sample.categorical:
        return (), sample
    n_kept = sample.width - len(sample.categorical)
    folds = np.random.default_rng(sample.seed).permutation(len(sample)) % _FOLDS
    tables, columns = zip(
        *(_column(codes, sample, folds) for codes in sample.X[:, n_kept:].T), strict=True
    )
    starts = np.cumsum([0, *map(len, tables)], dtype=np.int32)
    stage = CategoryValues(n_kept, starts, np.concatenate(tables))
    return (stage,), replace(sample, X=np.hstack([sample.X[:, :n_kept], *columns]), categorical=())


def _column(
    codes: np.ndarray, sample: EncodedRows, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    unknown, n_classes = int(np.nanmax(codes, initial=-1)) + 1, max(sample.n_classes, 2)
    slots = np.where(np.isnan(codes), unknown, codes).astype(np.intp)

    def counts_in(rows: np.ndarray | slice) -> np.ndarray:
        if sample.numeric:  # each row is split between two classes, the least and the largest
            high = sample.weights * (sample.y - sample.y.min()) / np.ptp(sample.y)
            parts = sample.weights - high, high
            return np.column_stack([np.bincount(slots[rows], p[rows], unknown + 1) for p in parts])
        cells = slots[rows] * n_classes + sample.y[rows]
        return np.bincount(cells, sample.weights[rows], (unknown + 1) * n_classes).reshape(
            -1, n_classes
        )

    counts = counts_in(slice(None))
    totals, statistics = counts.sum(axis=1, keepdims=True), _target_statistics(counts)
    _, axes = np.linalg.eigh((totals * statistics).T @ statistics)
    directions = axes[:, ::-1][:, : min(n_classes - 1, _MOST_DIRECTIONS)]
    sizes = np.bincount(slots, minlength=unknown + 1)  # unweighted, since a weight can tell a class
    table = np.column_stack([statistics @ directions, np.log1p(sizes)]).astype(np.float32)
    values = table[slots]
    for fold in range(_FOLDS if unknown > _CROSS_FIT_ABOVE else 0):
        rows = np.flatnonzero(folds == fold)
        others = _target_statistics(np.maximum(counts - counts_in(rows), 0)) @ directions
        values[rows, :-1] = others[slots[rows]]
    return table, values


def _target_statistics(counts: np.ndarray) -> np.ndarray:
    """Each category's class frequencies less the prior, shrunk where it has few rows."""
    totals = counts.sum(axis=1, keepdims=True)
    overall = counts.sum(axis=0) / max(totals.sum(), 1e-300)
    return (counts - totals * overall) / (totals + _IMAGINED_ROWS)
