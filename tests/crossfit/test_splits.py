import warnings

import numpy as np
import pytest
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
)

from evoensemble import EvoensembleWarning, InputError
from evoensemble.data._splits import group_ids, make_splits

pytestmark = pytest.mark.filterwarnings("error")
Y = np.repeat([0, 1, 2], [45, 45, 10])
GROUPS = [f"g{row // 4}" for row in range(100)]


def split(cv, y=Y, groups=None, seed=0):
    return make_splits(cv, np.zeros((len(y), 1)), y, groups, seed)


def test_a_number_gives_shuffled_stratified_folds():
    splits = split(5)
    assert [np.bincount(Y[test]).tolist() for _, test in splits.pairs] == [[9, 9, 2]] * 5
    assert not splits.ordered
    assert splits.folds.tolist() == split(5).folds.tolist() != split(5, seed=1).folds.tolist()


@pytest.mark.parametrize("cv", [5, GroupKFold(3)])
def test_groups_stay_whole(cv):
    assert (np.ptp(split(cv, groups=GROUPS).folds.reshape(25, 4), axis=1) == 0).all()


@pytest.mark.parametrize(
    ("y", "groups", "n_folds"),
    [
        ([0] * 20 + [1], None, 5),
        ([0, 0, 0, 1, 1, 1], None, 3),
        ([0, 1, 2], None, 3),
        ([0, 1, 2, 3], [0, 0, 1, 1], 2),
        ([0, 1] * 10, [0] * 10 + [1] * 10, 2),
    ],
)
def test_small_tables_get_fewer_folds(y, groups, n_folds):
    splits = split(5, np.array(y), groups)
    assert len(splits) == n_folds
    assert (splits.folds >= 0).all()


def test_repeated_splits_take_fold_ids_from_the_first_round():
    splits = split(RepeatedStratifiedKFold(n_splits=4, n_repeats=2))
    assert (len(splits), set(splits.folds), splits.ordered) == (8, {0, 1, 2, 3}, False)


@pytest.mark.parametrize("cv", [KFold(3, shuffle=True), ShuffleSplit(3)])
def test_an_unseeded_splitter_follows_the_seed(cv):
    assert split(cv).folds.tolist() == split(cv).folds.tolist()
    assert cv.random_state is None
    assert not split(cv).ordered


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("times", [np.arange(100), np.random.default_rng(0).permutation(100)])
def test_time_order_is_read_from_the_splits(times, backwards):
    pairs = [(times[train], times[test]) for train, test in TimeSeriesSplit(3).split(Y)]
    splits = split(iter(pairs[::-1] if backwards else pairs))
    assert splits.ordered
    assert splits.folds[times].tolist() == np.repeat([-1, 0, 1, 2], 25).tolist()


def test_unshuffled_folds_are_not_time_ordered():
    assert not split(KFold(2)).ordered


def test_masks_are_splits_too():
    assert (split([(Y != 1, Y == 1)]).folds == np.where(Y == 1, 0, -1)).all()


def test_a_splitter_that_ignores_groups_is_reported():
    with pytest.warns(EvoensembleWarning, match="group on both sides") as caught:
        split(KFold(3, shuffle=True), groups=GROUPS)
    assert len(caught) == 1


def test_missing_groups_are_groups_of_their_own():
    assert group_ids(["a", None, 1, "a", None], 5).tolist() == [0, 2, 1, 0, 3]


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        (1, None, "at least 2 folds"),
        ("five", None, "cv must be"),
        (0.3, None, "cv must be"),
        ([], None, "no splits"),
        ([3], None, "not a .train, test. pair"),
        ([([0, 1], [1, 2])], None, "also trains on"),
        ([([0, 1], [])], None, "no test rows"),
        ([([0, 100], [2])], None, "indices below 100"),
        ([([0, -1], [99])], None, "indices below 100"),
        (GroupKFold(3), None, "'groups' parameter"),
        (5, [0] * 100, "at least 2 groups"),
        (5, [0, 1], "each of 100 rows"),
    ],
)
def test_refusals(cv, groups, message):
    with pytest.raises(InputError, match=message):
        split(cv, groups=groups)


@pytest.mark.parametrize("seed", range(3))
def test_own_folds_are_scikit_learns(seed):
    y = np.r_[0, 1, 2, np.random.default_rng(seed).permutation(Y)]
    theirs = StratifiedKFold(5, shuffle=True, random_state=seed).split(y, y)
    ours = split(5, y, seed=seed).pairs
    assert [test.tolist() for _, test in ours] == [test.tolist() for _, test in theirs]


@pytest.mark.parametrize("groups", [None, np.arange(42)])
def test_tiny_classes_are_spread_with_no_warning_and_no_filter(groups, monkeypatch):
    y = np.r_[np.zeros(10, int), 1, 1, np.arange(2, 32)]
    with monkeypatch.context() as patch:
        patch.delattr(warnings, "filterwarnings")  # the filters are shared by all threads
        folds = split(5, y, groups).folds
    assert np.bincount(folds[:10]).tolist() == [2] * 5
    assert folds[10] != folds[11]
