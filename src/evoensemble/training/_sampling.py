"""Giving up folds that a large table does not need, and rows for which there is no time."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evoensemble._budget import TimeBudget
from evoensemble._errors import notify
from evoensemble.crossfit._bag_job import seconds_a_bag
from evoensemble.crossfit._executor import Executor
from evoensemble.crossfit._jobs import is_built_in
from evoensemble.data._dataset import Dataset
from evoensemble.data._splits import Splits
from evoensemble.learners._protocol import Learner
from evoensemble.training import _time_shares as shares

_ENOUGH_ROWS = 48_000  # held out; a formula has few constants, and gains nothing from more
_ENOUGH_OF_A_CLASS, _TOO_RARE_TO_WAIT_FOR = 200, 20
_LEAST_SAMPLE, _LEAST_OF_A_CLASS = 4_000, 20
_LEAST_PARTS = 10
_BAGS_TO_AFFORD = 10  # of each learner, before rows are given up for time


def own_splits(dataset: Dataset, n_folds: int, seed: int) -> Splits:
    """As many of the folds as the table needs. If one small fold is enough, it is smaller."""
    if len(dataset) // _ENOUGH_ROWS >= _LEAST_PARTS:
        splits = dataset.splits(_LEAST_PARTS, seed)
        if _enough_folds(splits, dataset) == 1:
            return splits.first(1)
    splits = dataset.splits(n_folds, seed)
    return splits.first(_enough_folds(splits, dataset))


def _enough_folds(splits: Splits, dataset: Dataset) -> int:
    strata = dataset.strata
    counts = np.bincount(strata)
    wanted = np.where(counts < _TOO_RARE_TO_WAIT_FOR, 0, counts.clip(max=_ENOUGH_OF_A_CLASS))
    held = np.zeros_like(counts)
    for n_folds, (_, test) in enumerate(splits.pairs, 1):
        held += np.bincount(strata[test], minlength=len(counts))
        if held.sum() >= _ENOUGH_ROWS and (held >= wanted).all():
            return n_folds
    return len(splits)


def splits_within_reach(
    splits: Splits,
    dataset: Dataset,
    learners: Sequence[Any],
    budget: TimeBudget,
    executor: Executor,
    seed: int,
) -> Splits:
    """A good learner on a sample of the rows beats a crude one on all of them."""
    if not budget.limited:
        return splits
    features, n_outputs = dataset.features, dataset.target.n_outputs
    left, workers = budget.remaining(), executor.n_slots()

    def first_fold_seconds(share: float) -> float:
        n_rows = max(int(share * len(splits.pairs[0][0])), 1)
        part = replace(features, values=features.values[:n_rows])
        guesses = [e.expected_seconds(part, n_outputs) for e in learners if is_built_in(e)]
        return max([sum(guesses) / workers, *guesses])

    if first_fold_seconds(1) <= shares.HOPELESS * left:
        return splits
    halves = (2.0**-halvings for halvings in range(1, 20))
    share = next((each for each in halves if first_fold_seconds(each) < shares.SAMPLE * left), 0)
    rows = _affordable_rows(dataset, share, seed)
    if rows is None or not len(fewer := splits.among(rows)):
        return splits
    notify(
        f"the time limit leaves time to compare the learners on {len(rows):,} of "
        f"{len(dataset):,} rows"
    )
    return fewer


def bags_within_reach(
    splits: Splits | None,
    dataset: Dataset,
    learners: Sequence[Learner],
    n_bags: int,
    budget: TimeBudget,
    executor: Executor,
    seed: int,
) -> tuple[Dataset, Splits | None]:
    """The rows that bags may draw: a sample, if the time is far too short for all of them."""
    if not budget.limited:
        return dataset, splits
    sizes = dataset.features, dataset.target.n_outputs
    seconds = sum(seconds_a_bag(each, *sizes) or 0 for each in learners)
    needed = seconds * min(n_bags, _BAGS_TO_AFFORD) / executor.n_slots()
    rows = _affordable_rows(dataset, budget.remaining() / max(needed, 1e-9), seed)
    if rows is None or (splits is not None and not len(splits.among(rows))):
        return dataset, splits
    notify(f"the time limit leaves time to fit on only {len(rows):,} of {len(dataset):,} rows")
    return dataset.take(rows), None if splits is None else splits.among(rows, renumber=True)


def _affordable_rows(dataset: Dataset, share: float, seed: int) -> np.ndarray | None:
    """About this share of each stratum's rows, or None for all of them.

    The share is rounded to a power of two, so that a second run most likely takes the same rows.
    """
    strata, share = dataset.strata, max(share, _LEAST_SAMPLE / len(dataset))
    if share > 0.7:
        return None
    least = _LEAST_OF_A_CLASS / np.bincount(strata).clip(1)
    chance = np.maximum(2 ** round(math.log2(share)), least)
    return np.flatnonzero(np.random.default_rng(seed).random(len(dataset)) < chance[strata])
