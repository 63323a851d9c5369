"""Which rows train and which are scored, for any kind of `cv`."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from evoensemble._errors import InputError, notify

Split = tuple[np.ndarray, np.ndarray]

_GROUPS_ADVICE = (
    " Pass groups= to fit. cross_val_score and cross_validate keep their own groups= from fit, so "
    'give them params={"groups": groups} as well.'
)


@dataclass(frozen=True, eq=False)
class Splits:
    """Checked (train, test) row indices.

    Attributes
    ----------
    folds : int32 array of shape (rows,)
        The first split that tests each row, or -1.
    ordered : bool
        Whether the splits move forward in time; they are then listed earliest first.
    partial : bool
        Whether later splits were left out.
    """

    pairs: tuple[Split, ...]
    folds: np.ndarray
    ordered: bool
    partial: bool = False

    def __len__(self) -> int:
        return len(self.pairs)

    @property
    def stand_for_all(self) -> bool:
        """Whether a huge table's one fold needs no refit: a tenth more rows, in twice the time."""
        return self.partial and len(self) == 1 and len(self.pairs[0][0]) > 0.88 * len(self.folds)

    def first(self, count: int) -> "Splits":
        folds = np.where(self.folds < count, self.folds, np.int32(-1))
        return Splits(self.pairs[:count], folds, self.ordered, self.partial or count < len(self))

    def among(self, rows: np.ndarray, *, renumber: bool = False) -> "Splits":
        """With only these sorted rows, and without the splits that this leaves one-sided."""
        places = np.full(len(self.folds), -1)
        places[rows] = np.arange(len(rows)) if renumber else rows
        moved = ((places[train], places[test]) for train, test in self.pairs)
        kept = ((train[train >= 0], test[test >= 0]) for train, test in moved)
        pairs = [pair for pair in kept if all(map(len, pair))]
        folds = _first_tests(pairs, len(rows) if renumber else len(places))
        return Splits(tuple(pairs), folds, self.ordered, self.partial)


def make_splits(cv: Any, X: Any, y: np.ndarray, groups: Any, seed: int) -> Splits:
    """Split by a number of folds, a scikit-learn splitter, or an iterable of (train, test).

    A number means shuffled, stratified folds that keep groups whole; a table too small for that
    many gets fewer. Only a splitter looks at `X`.
    """
    y, n_rows = np.asarray(y), len(y)
    ids = group_ids(groups, n_rows)
    if isinstance(cv, Integral) and not isinstance(cv, bool):
        given = _stratified(int(cv), y, ids, seed)
    elif hasattr(cv, "split") and not isinstance(cv, str | bytes):
        given = _run_splitter(cv, X, y, groups, seed)
    elif isinstance(cv, Iterable) and not isinstance(cv, str | bytes):
        given = list(cv)
    else:
        raise InputError(f"cv must be a number of folds, a splitter or a list of splits: {cv!r}")
    if not given:
        raise InputError("cv gave no splits; a generator of splits can be used only once")
    pairs = [_checked(number, split, n_rows) for number, split in enumerate(given)]
    if ids is not None and any(np.isin(ids[test], ids[train]).any() for train, test in pairs):
        notify(
            "cv puts rows of one group on both sides of a split, so scores may be optimistic; "
            "pass a number of folds or a splitter such as GroupKFold"
        )
    in_time = _in_time_order(pairs, n_rows)
    pairs = in_time or pairs
    return Splits(tuple(pairs), _first_tests(pairs, n_rows), in_time is not None)


def is_random(cv: Any) -> bool:
    """Whether it draws folds by lot, so that they stand for nothing that `groups` does not say."""
    return cv is None or isinstance(cv, Integral) or (type(cv) is StratifiedKFold and cv.shuffle)


def _first_tests(pairs: list[Split], n_rows: int) -> np.ndarray:
    folds = np.full(n_rows, -1, np.int32)
    for number in reversed(range(len(pairs))):
        folds[pairs[number][1]] = number
    return folds


def group_ids(groups: Any, n_rows: int) -> np.ndarray | None:
    """Numbers for groups of any type, in order of appearance. A missing group is a row's own."""
    if groups is None:
        return None
    groups = np.asarray(groups, dtype=object if isinstance(groups, list) else None)
    if groups.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"groups must have one entry for each of {n_rows} rows: {groups.shape}")
    ids, labels = pd.factorize(groups.ravel())
    ids[ids < 0] = len(labels) + np.arange(np.count_nonzero(ids < 0))
    return ids.astype(np.int32)


def _stratified(n_folds: int, y: np.ndarray, ids: np.ndarray | None, seed: int) -> list[Split]:
    if n_folds < 2:
        raise InputError(f"cv must be at least 2 folds, not {n_folds}")
    n_units = len(y) if ids is None else int(ids.max()) + 1
    if n_units < 2:
        raise InputError(f"cross-validation needs at least 2 {'rows' if ids is None else 'groups'}")
    y = pd.factorize(y)[0]
    largest_class = int(np.bincount(y).max())
    n_folds = min(n_folds, n_units, largest_class if largest_class > 1 else n_units)
    rng = np.random.RandomState(seed % 2**32)
    if largest_class == 1:
        splitter = (KFold if ids is None else GroupKFold)(n_folds, shuffle=True, random_state=rng)
        return list(splitter.split(y, y, ids))
    folds = _row_folds(n_folds, y, rng) if ids is None else _group_folds(n_folds, y, ids, rng)
    pairs = ((np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(n_folds))
    return [pair for pair in pairs if all(map(len, pair))]


def _row_folds(n_folds: int, y: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """Those of `StratifiedKFold`, whose warning of small classes no thread can safely silence."""
    in_turn = np.split(np.arange(len(y)) % n_folds, np.cumsum(np.bincount(y))[:-1])
    folds = np.empty(len(y), np.intp)
    folds[np.argsort(y, kind="stable")] = np.concatenate(
        [rng.permutation(np.sort(of_class)) for of_class in in_turn]
    )
    return folds


def _group_folds(
    n_folds: int, y: np.ndarray, ids: np.ndarray, rng: np.random.RandomState
) -> np.ndarray:
    """Those of `StratifiedGroupKFold`. Made-up rows fill the small classes that it warns of."""
    counts, n_rows = np.bincount(y), len(y)
    filling = np.repeat(np.arange(len(counts)), (n_folds - counts).clip(0))
    y, ids = np.append(y, filling), np.append(ids, ids.max() + 1 + np.arange(len(filling)))
    # Shuffled here, since its own shuffle loses the strata before scikit-learn 1.8.
    ids = np.argsort(rng.permutation(ids.max() + 1))[ids]
    return _first_tests(list(StratifiedGroupKFold(n_folds).split(y, y, ids)), len(y))[:n_rows]


def _run_splitter(splitter: Any, X: Any, y: np.ndarray, groups: Any, seed: int) -> list[Any]:
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter = copy.copy(splitter)
        splitter.random_state = seed % 2**32
    try:
        return list(splitter.split(X, y, None if _ignores_groups(splitter) else groups))
    except ValueError as error:
        advice = _GROUPS_ADVICE if groups is None and "groups" in str(error) else ""
        raise InputError(f"cv cannot split this table: {error}{advice}") from error


def _ignores_groups(splitter: Any) -> bool:
    """scikit-learn's would warn of them, and a divided group has a notice of our own."""
    if not type(splitter).__module__.startswith("sklearn."):
        return False
    return not splitter.get_metadata_routing().consumes("split", ["groups"])


def _checked(number: int, split: Any, n_rows: int) -> Split:
    try:
        train, test = (np.asarray(side) for side in split)
    except (TypeError, ValueError):
        raise InputError(f"cv split {number} is not a (train, test) pair of row indices") from None
    train, test = (
        np.flatnonzero(side) if side.dtype == bool and side.shape == (n_rows,) else side
        for side in (train, test)
    )
    for side, role in ((train, "training"), (test, "test")):
        if side.size == 0:
            raise InputError(f"cv split {number} has no {role} rows")
        if side.ndim != 1 or side.dtype.kind not in "iu" or side.min() < 0 or side.max() >= n_rows:
            raise InputError(f"cv split {number}: {role} rows must be indices below {n_rows}")
    if np.isin(test, train).any():
        raise InputError(f"cv split {number} tests rows that it also trains on")
    return train.astype(np.intp), np.unique(test).astype(np.intp)


def _in_time_order(pairs: list[Split], n_rows: int) -> list[Split] | None:
    """The splits from earliest to latest, or None if they do not follow time."""
    if all(train.max() < test.min() for train, test in pairs):
        return sorted(pairs, key=lambda pair: pair[1].min())
    # The table may not be sorted by time. Then the sign is that tested rows go on to train,
    # while no row is tested after it has been used.
    for candidate in (pairs, pairs[::-1]):
        used, tested = np.zeros((2, n_rows), bool)
        moves_on = False
        for train, test in candidate:
            if used[test].any():
                break
            moves_on |= bool(tested[train].any())
            used[train] = used[test] = tested[test] = True
        else:
            if moves_on:
                return candidate
    return None
