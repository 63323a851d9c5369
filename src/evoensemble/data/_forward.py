"""Splits of rows that are sorted by time."""

from itertools import pairwise

import numpy as np

from evoensemble._errors import InputError
from evoensemble.data._splits import Split, group_ids


def forward_splits(times: np.ndarray, n_splits: int, groups: np.ndarray | None) -> list[Split]:
    """Each split trains on the past and tests the next stretch. Equal times stay together.

    With groups, a split does not train on the earlier rows of the groups that it tests.
    """
    changes = np.flatnonzero(times[1:] != times[:-1]) + 1
    if len(changes) < 2:
        raise InputError("time-ordered splits need at least three different times")
    even = np.arange(1, n_splits + 1) * len(times) // (n_splits + 1)
    cuts = np.unique(changes[np.searchsorted(changes, even).clip(max=len(changes) - 1)])
    ids, splits = group_ids(groups, len(times)), []
    for start, stop in pairwise([*(cuts if len(cuts) > 1 else changes[-2:]), len(times)]):
        train, test = np.arange(start), np.arange(start, stop)
        if ids is not None:
            train = train[~np.isin(ids[train], ids[test])]
        if len(train):
            splits.append((train, test))
    if not splits:
        raise InputError(
            "the same groups recur at every time, so no split can keep both apart; use --time to "
            "predict later rows of known groups, or --group to predict new groups"
        )
    return splits
