"""Rows in ten parts, for the splits inside a search."""

import numpy as np

N_PARTS = 10


def assign_folds(y: np.ndarray, groups: np.ndarray | None, seed: int) -> np.ndarray:
    """Stratified folds of rows, or of whole groups: shuffled, then in turn within each class."""
    if groups is None:
        labels, units = y, np.arange(len(y))
    else:
        _, first_rows, units = np.unique(groups, return_index=True, return_inverse=True)
        labels = y[first_rows]
    order = np.random.default_rng(seed).permutation(len(labels))
    folds = np.empty(len(labels), np.int32)
    narrow = labels.astype(np.min_scalar_type(labels.max(initial=0)))  # sorted in linear time
    folds[order[np.argsort(narrow[order], kind="stable")]] = np.arange(len(labels)) % N_PARTS
    return folds[units]
