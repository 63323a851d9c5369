import io
import warnings

import numpy as np
import pandas as pd
import pytest

from evoensemble import EvoensembleWarning, FeatureEvolver, InputError, read_table
from evoensemble.data._task import is_regression
from evoensemble.data._words import figure_format, figure_text

RANDOM = np.random.default_rng(0)
PRICES = RANDOM.integers(10_000, 900_000, 100)
RATINGS = RANDOM.integers(1, 6, 100)


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (PRICES, True),
        (PRICES * 1e-14, True),
        ([*PRICES * 0.37, np.nan], True),
        ([f"${price:,}" for price in PRICES], True),
        ([f"{price / 1000}k" for price in PRICES], True),
        (np.arange(100), False),
        ([f"id{price}" for price in PRICES], False),
        ([f"0{rating}" for rating in RATINGS], False),
        (pd.Categorical(RATINGS), False),
        (RATINGS % 3, False),
        (RATINGS > 2, False),
    ],
)
def test_only_numbers_that_cannot_be_classes_are_regression(y, expected):
    with warnings.catch_warnings(action="error"):
        assert is_regression(y) is expected


@pytest.mark.parametrize("y", [RATINGS, RATINGS * 1.0, [str(each / 2) for each in RATINGS]])
def test_ratings_stay_classes_with_a_notice_unless_the_task_is_stated(y):
    with pytest.warns(EvoensembleWarning, match="5 classes.*--task regression"):
        assert not is_regression(y)
    with pytest.warns(EvoensembleWarning, match='task="regression"'):
        assert not is_regression(y, python=True)
    with warnings.catch_warnings(action="error"):
        assert is_regression(y, "regression")
        assert is_regression(y, metric="neg_mean_absolute_error")
        assert not is_regression(y, "classification")
        assert not is_regression(y, metric="accuracy")


@pytest.mark.parametrize(
    ("task", "metric", "message"),
    [
        ("ranking", None, "classification or regression"),
        ("classification", "rmse", "'rmse' is for regression"),
        ("regression", "roc_auc", "'roc_auc' is for classification"),
    ],
)
def test_a_wrong_or_contradicted_task_is_refused(task, metric, message):
    with pytest.raises(InputError, match=message):
        is_regression(PRICES, task, metric)


def test_read_table_gives_a_continuous_target_as_numbers():
    rows = "".join(f"{row};{price // 100},{price % 100:02} €\n" for row, price in enumerate(PRICES))
    with pytest.warns(EvoensembleWarning, match="read as numbers, in '€'"):
        _, y = read_table(io.StringIO(f"size;price\n{rows}"))
    assert y.tolist() == (PRICES / 100).tolist()
    assert y.attrs == {"unit": "€"}


@pytest.mark.parametrize(("task", "digits"), [(None, 3), ("regression", 0)])
def test_features_evolve_for_a_number(task, digits):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 4)), columns=list("abcd"))
    y = (3 * X["a"] * X["b"] * X["c"]).round(digits)
    evolver = FeatureEvolver(task=task, preset="fast", random_state=0).fit(X, y)
    assert evolver.features_["feature"][0] == "a * b * c"


@pytest.mark.parametrize(
    ("value", "text", "of_classes"),
    [
        (1.23456e-9, "1.235e-09", "0.0000"),
        (0.00123456, "0.001235", "0.0012"),
        (-0.123456, "-0.1235", "-0.1235"),
        (1234.5678, "1,234.57", "1234.5678"),
        (1234567.8, "1,234,568", "1234567.8000"),
        (np.nan, "-", "-"),
    ],
)
def test_figures_keep_their_digits_at_any_scale(value, text, of_classes):
    assert (figure_text(value), figure_text(value, numeric=False)) == (text, of_classes)


@pytest.mark.parametrize(
    ("values", "metric", "texts"),
    [
        ([85952.02, 120000.4, 156542.3], None, ["85,952", "120,000", "156,542"]),
        ([0, 351.554, 36.6136, 400], None, ["0.00", "351.55", "36.61", "400.00"]),
        ([0.02, 0.0005], "mape", ["0.02000", "0.00050"]),
        ([0.004, 2e5, 3e5], None, ["0.0040", "200,000", "300,000"]),
        ([2.5e-10, 0, np.nan], "rmse", ["2.500e-10", "0", "-"]),
        ([-5.075e-4, -1e-9], "r2", ["-0.0005", "0.0000"]),
    ],
)
def test_figures_that_are_read_together_share_their_decimals(values, metric, texts):
    assert list(map(figure_format(values, metric), values)) == texts
