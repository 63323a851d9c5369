"""Splits of stored scores. They move whole folds, so they respect the user's groups and order."""

from dataclasses import replace

import numpy as np
from scipy.special import xlogy

from evoensemble.data._parts import N_PARTS, assign_folds
from evoensemble.data._score_set import ScoreSet
from evoensemble.data._splits import Split

OUTER_FOLDS = 5
_VALIDATION_FOLDS = (1, 4, 7)  # of every ten
_VALIDATION_SHARE = 0.3
_LEAK_NATS, _LEAK_SHARE = 8.0, 0.02
_ROWS_KEPT_OF_A_RARE_CLASS = 200
_LEAST_ROWS = 2 * OUTER_FOLDS
_TIE_ERRORS = 3.0  # a class that leads by more would lead in any outer fold


def usable_rows(scores: ScoreSet, seed: int) -> ScoreSet:
    """The rows with a score and a weight, in more than one fold where that is possible."""
    usable = scores.scored if scores.weights is None else scores.scored & (scores.weights > 0)
    if not usable.all():
        scores = scores.take(np.flatnonzero(usable))
    if len(scores) and scores.folds.min() == scores.folds.max():
        if scores.ordered:
            folds = (np.arange(len(scores)) * OUTER_FOLDS // len(scores)).astype(np.int32)
        else:
            folds = assign_folds(scores.strata, scores.groups, seed)
        scores = replace(scores, folds=folds)
    return scores


def unstratified(scores: ScoreSet, seed: int) -> ScoreSet:
    """With the classes that vie for the majority dealt among the folds by lot, for the estimate.

    Stratified folds all copy the table's class shares. A class that leads by chance then leads on
    the held-out rows too, and a search that favours it is credited with that luck: 0.4 / sqrt(rows)
    of accuracy. Other classes stay stratified, which keeps a rare one on both sides of each split.
    """
    if scores.target.numeric:
        return scores
    free = _contenders(scores)[scores.y]
    if scores.chose_pool is not None:
        free &= ~scores.chose_pool
    units = np.arange(len(scores)) if scores.groups is None else scores.groups
    _, first_rows, units = np.unique(units, return_index=True, return_inverse=True)
    folds, dealt = scores.folds[first_rows], free[first_rows]
    folds[dealt] = np.random.default_rng([seed, 1]).permutation(folds[dealt])
    return replace(scores, folds=np.where(dealt[units], folds[units], scores.folds))


def _contenders(scores: ScoreSet) -> np.ndarray:
    """For each class, whether it is one of several that chance could have made the heaviest."""
    weights = scores.row_weights / scores.row_weights.max()
    counts, totals, squares = (np.bincount(scores.y, each) for each in (None, weights, weights**2))
    lead = totals.max() - totals
    close = (lead < _TIE_ERRORS * np.sqrt(squares + squares[totals.argmax()])) & (
        counts >= _LEAST_ROWS
    )
    balanced_by_weights = np.ptp(weights) > 0 and np.allclose(totals, totals.max())
    return close & (close.sum() > 1 and not balanced_by_weights)


def _fold_ranks(scores: ScoreSet) -> np.ndarray:
    return np.searchsorted(np.unique(scores.folds), scores.folds)


def outer_splits(scores: ScoreSet) -> list[Split]:
    """The (train, test) rows for the estimate; the latest first if the folds are in time order.

    Rows that chose the pool are never tested. A handful of rows gets no splits: holding out one
    tilts the rest so far against it that the score says nothing of the model.
    """
    if len(scores) < _LEAST_ROWS:
        return []
    ranks = _fold_ranks(scores)
    n_folds = int(ranks.max()) + 1
    if scores.ordered:
        blocks = ranks * min(n_folds, OUTER_FOLDS + 1) // n_folds
        masks = [(blocks < block, blocks == block) for block in range(blocks.max(), 0, -1)]
    else:
        blocks = ranks % OUTER_FOLDS
        masks = [(blocks != block, blocks == block) for block in range(blocks.max() + 1)]
    if scores.chose_pool is not None:
        masks = [(fit, held & ~scores.chose_pool) for fit, held in masks]
    return [(np.flatnonzero(a), np.flatnonzero(b)) for a, b in masks if a.any() and b.any()]


def validation_split(scores: ScoreSet) -> Split:
    """The rows that the search may see, and about a third that only the guard sees."""
    ranks = _fold_ranks(scores)
    if scores.ordered:
        guard = ranks >= min(ranks.max(), round((1 - _VALIDATION_SHARE) * (ranks.max() + 1)))
    else:
        guard = np.isin(ranks % N_PARTS, _VALIDATION_FOLDS)
    return np.flatnonzero(~guard), np.flatnonzero(guard)


def are_lopsided(scores: ScoreSet) -> bool:
    """Whether a row's fold says much about its class, as when each fold is one group or one row.

    Holding out such a fold tilts the training rows against its class. Its scores then lean the
    wrong way, and anything that reads them upside down would be reading the label.
    """
    if scores.ordered:
        return False
    strata, ranks = scores.strata, _fold_ranks(scores)
    n_classes = len(scores.classes) or strata.max() + 1
    cells = np.bincount(ranks * n_classes + strata)
    whole = xlogy(len(scores), len(scores))
    uncertainty = whole - _sum_of_xlogx(np.bincount(strata))
    left = _sum_of_xlogx(np.bincount(ranks)) - _sum_of_xlogx(cells)
    # Even stratified folds differ in a class with fewer rows than there are folds.
    unavoidable = n_classes * np.log(min(ranks.max() + 1, N_PARTS))
    return bool(uncertainty - left > max(_LEAK_NATS + unavoidable, _LEAK_SHARE * uncertainty))


def _sum_of_xlogx(counts: np.ndarray) -> float:
    return float(xlogy(counts, counts).sum())


def subsample(scores: ScoreSet, most: int, seed: int, rows: np.ndarray | None = None) -> ScoreSet:
    """About `most` of these rows. Rare classes keep more than their share, at less weight."""
    count = len(scores) if rows is None else len(rows)
    if count <= most:
        return scores if rows is None else scores.take(rows)
    rows = np.arange(count) if rows is None else rows
    y = scores.class_indices[rows]
    floor = min(_ROWS_KEPT_OF_A_RARE_CLASS, most / scores.n_outputs)
    chance = np.clip(floor / np.bincount(y).clip(1), most / count, 1)[y]
    kept = np.random.default_rng(seed).random(count) < chance
    sample = scores.take(rows[kept])
    if chance.min() == chance.max():
        return sample
    return replace(sample, weights=sample.row_weights / chance[kept])
