import numpy as np
import pytest

from evoensemble.data._features import Features
from evoensemble.learners._encode import (
    COMPRESSED,
    NATIVE,
    PAPER,
    STANDARD,
    UNSCALED,
    encode,
    fit_encoding,
)

nan = np.nan
VALUES = np.array([[1, 0, 7], [2, 1, 7], [6, 2, 7], [nan, 2, 7], [2, nan, 7]])


def features(values, n_categories=(0, 4, 0)):
    return Features(np.array(values, float), np.array(n_categories, np.int32), ())


def test_gaps_are_filled_and_flagged_and_unseen_categories_get_no_indicator():
    encoding = fit_encoding(features(VALUES), UNSCALED)
    encoded = encode(encoding, features([[nan, 2, 0], [5, 3, 0], [5, nan, 0]]))
    assert encoded.tolist() == [[2, 1, 1, 0, 0, 0], [5, 0, 0, 0, 0, 0], [5, 0, 0, 0, 0, 1]]


@pytest.mark.parametrize(("style", "scaled"), [(STANDARD, 1), (PAPER, 4)])
def test_scaling_comes_from_the_training_rows(style, scaled):
    encoding = fit_encoding(features(VALUES), style)
    encoded = encode(encoding, features(VALUES))
    np.testing.assert_allclose(encoded[:, :scaled].mean(axis=0), 0, atol=1e-6)
    np.testing.assert_allclose(encoded[:, :scaled].std(axis=0), 1, atol=1e-6)
    assert (encode(encoding, features(VALUES[:1])) == encoded[:1]).all()


def test_native_keeps_gaps_and_codes():
    encoding = fit_encoding(features(VALUES), NATIVE)
    encoded = encode(encoding, features([[nan, 2, 0], [1, 3, 0]]))
    assert list(encoding.coded_outputs) == [1]
    assert np.isnan(encoded).tolist() == [[True, False], [False, True]]


def test_thousands_of_categories_stay_narrow():
    codes = np.column_stack([np.arange(6000) % 3000, np.arange(6000)])
    assert fit_encoding(features(codes, (3000, 6000)), STANDARD).n_outputs == 64


def test_large_offsets_and_outliers_leave_small_differences():
    values = np.column_stack([1.7e15 + np.arange(50), np.append(np.arange(49), 1e38)])
    table = features(values, (0, 0))
    encoded = encode(fit_encoding(table, COMPRESSED), table)
    assert (np.diff(encoded, axis=0) > 1e-3).all()
