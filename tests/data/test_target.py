import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import DataConversionWarning

from evoensemble import GPEnsembleClassifier, InputError
from evoensemble.data._target import encode_target

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pd.array, pd.Categorical, pl.Series])
@pytest.mark.parametrize("pair", [[3, 11], ["01", "1"], [False, True], [-1.0, 1.0]])
def test_classes_are_sorted_and_keep_their_type(wrap, pair):
    classes, codes = encode_target(wrap([pair[1], pair[0], pair[1]]))
    assert [(label, type(label)) for label in classes.tolist()] == [(v, type(v)) for v in pair]
    assert (codes.dtype, codes.tolist()) == (np.int32, [1, 0, 1])


def test_unused_categories_are_not_classes_and_one_class_is_allowed():
    classes, codes = encode_target(pd.Categorical(["b", "b"], ["z", "b", "a"]))
    assert (classes.tolist(), codes.tolist()) == (["b"], [0, 0])


@pytest.mark.parametrize("wrap", [np.array, pd.DataFrame, list])
def test_a_column_vector_warns(wrap):
    with pytest.warns(DataConversionWarning, match="A column-vector y was passed"):
        assert encode_target(wrap([[2], [1]]))[1].tolist() == [1, 0]


@pytest.mark.parametrize("y", [np.arange(200) % 100, ["0.5", "1", "1.5"] * 9, [0] * 1000 + [1]])
def test_hard_targets_are_accepted(y):
    classes, codes = encode_target(y)
    assert classes[codes].tolist() == list(y)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y to be passed"),
        ([1, np.nan], "no label for 1 row"),
        (["a", None], "no label"),
        ([1, np.inf], "infinity"),
        ([1, "a"], "Unknown label type"),
        (np.eye(3), "1d array"),
        ([0.5, 1.5], "continuous"),
        (RNG.integers(100, 900, 500) * 1000, "continuous"),
        ([f"row {i}" for i in range(80)], "identifier"),
        (np.arange(20_020) % 1001, "limit of 1,000"),
    ],
)
def test_refusals_say_why(y, message):
    X = RNG.normal(size=(2 if y is None else len(y), 2))
    with pytest.raises(InputError, match=message):
        GPEnsembleClassifier().fit(X, y)
