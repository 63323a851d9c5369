"""Users' own formulas: their values, their text, and their faults."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from evoensemble import EvoensembleWarning, FeatureEvolver, InputError, read_table

NAN = np.nan
X = pd.DataFrame(
    {
        "debt": [2, 6, 1, NAN, 8, 4.5],
        "Net income": [4, 0, -2, 1, 8, 3],
        "emp.rate": [1, 2, 3, 4, 5, 6],
        "town": ["a", "a", "a", "b", "b", None],
        "from": pd.to_datetime(["2024-01-01"] * 3 + ["2024-02-01"] * 3),
        "to": pd.Timestamp("2024-02-01") + pd.to_timedelta(range(6), "D"),
        "same": 1,
    }
)
Y = [0, 1, 1, 0, 0, 1]
pytestmark = pytest.mark.filterwarnings("ignore::evoensemble.EvoensembleWarning")


@pytest.mark.parametrize(
    ("formula", "shown", "values"),
    [
        ("debt/Net income", 'debt / "Net income"', [0.5, NAN, -0.5, NAN, 1, 1.5]),
        ("debt - `Net income`*2", 'debt - "Net income" * 2', [-6, 6, 5, NAN, -8, -1.5]),
        ("DEBT >= net_income", 'debt >= "Net income"', [0, 1, 1, NAN, 1, 1]),
        ("-(emp.rate - 3)^2", '(-1) * ("emp.rate" - 3)^2', [-4, -1, 0, -1, -4, -9]),
        ("max(debt, 5)", "max(debt, 5)", [5, 6, 5, NAN, 8, 5]),
        ('sqrt("Net income")', 'sqrt("Net income")', [2, 0, NAN, 1, 8**0.5, 3**0.5]),
        ("to - from", "to - from", [31, 32, 33, 3, 4, 5]),
        ("to > 2024-02-03", "to > 2024-02-03", [0, 0, 0, 1, 1, 1]),
        ('(to - "2024-02-02") ** 2', "(to - 2024-02-02)^2", [1, 0, 1, 4, 9, 16]),
        ('debt * (town == "B")', 'debt * (town == "b")', [0, 0, 0, NAN, 8, NAN]),
        ("count(town)", "count(town)", [3, 3, 3, 2, 2, 1]),
        ("count(town & emp.rate)", 'count(town & "emp.rate")', [1] * 6),
        # Each group has one more row, at the whole table's mean of 3.5.
        (
            "mean(emp.rate by town)",
            'mean("emp.rate" by town)',
            [9.5 / 4] * 3 + [12.5 / 3] * 2 + [4.75],
        ),
        ("target(town)", "target(town)", [5 / 9] * 3 + [3 / 8] * 2 + [4 / 7]),
    ],
)
def test_a_formula_has_these_values_and_prints_as_it_parses(formula, shown, values):
    for text in (formula, shown):
        fitted = FeatureEvolver([text]).fit(X, Y)
        assert fitted.features_["feature"].tolist() == [shown]
        assert_allclose(fitted.transform(X)[shown], values, rtol=1e-6)
        assert_allclose(fitted.transform(X[1:2])[shown], values[1:2], rtol=1e-6)


def test_a_rank_is_within_the_rows_own_group():
    many = pd.DataFrame(
        {"price": np.r_[np.arange(80.0), 1000 + np.arange(80)], "shop": ["a"] * 80 + ["b"] * 80}
    )
    fitted = FeatureEvolver(["rank(price by shop)"]).fit(many, np.arange(160) % 2)
    new = pd.DataFrame({"price": [20, 1020, 500, 500, NAN], "shop": ["a", "b", "a", "new", "a"]})
    assert_allclose(fitted.transform(new).iloc[:, -1], [0.25, 0.25, 1, 0.5, NAN])


def test_an_unseen_code_has_no_rows_and_the_overall_target():
    fitted = FeatureEvolver(["count(emp.rate)", "target(emp.rate)"]).fit(X, Y)
    made = fitted.transform(X[:2].assign(**{"emp.rate": [77, 2.5]})).iloc[:, -2:]
    assert made.to_numpy().tolist() == [[0, 0.5], [0, 0.5]]


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("dept / 2", "no column 'dept'; did you mean 'debt'"),
        ("debt /", "expected a column, a number or '\\('"),
        ("debt * town", "column 'town' holds categories"),
        ("same + debt", "'same' is left out of the fit \\(constant\\)"),
        ("count(debt)", "'debt' has fractions"),
        ("mean(debt)", "write mean\\(NUMBER by GROUP\\)"),
        ("debt & town", "'&' belongs inside"),
        ("2 * target(town)", "must be the whole formula"),
        ("text(town)", "not read as text"),
        ("median(debt)", "'median' is not one of"),
        ("to > 2024-02-30", "there is no date"),
        ("count(town, town)", "join the columns of a group with &"),
        ("town == 0", "'0' is not one of 'a', 'b'"),
        ("1 + 2", "names no column"),
    ],
)
def test_a_faulty_formula_is_named_with_its_cause(formula, cause):
    with pytest.raises(InputError, match=f"the feature .*{cause}"):
        FeatureEvolver([formula]).fit(X, Y)


@pytest.mark.parametrize("formula", ["to > 2020-01-01", "log(0 - emp.rate)"])
def test_a_formula_that_never_varies_brings_a_notice(formula):
    with pytest.warns(EvoensembleWarning, match="is the same on every row, or has no value"):
        FeatureEvolver([formula]).fit(X.drop(columns="same"), Y)


def test_the_transformer_keeps_units_and_names_a_column_that_no_longer_fits():
    def rows(unit, factor):
        lines = (f"{factor * (row % 9 + 1)} {unit},{row},{row % 2}\n" for row in range(150))
        return read_table(io.StringIO("load,price,y\n" + "".join(lines)))

    fitted = FeatureEvolver(["price / load"]).fit(*(kilos := rows("kg", 1)))
    assert_allclose(fitted.transform(rows("g", 1000)[0]), fitted.transform(kilos[0]))
    with pytest.warns(EvoensembleWarning, match="column 'price' seems to be on another scale"):
        fitted.transform(kilos[0].assign(price=kilos[0]["price"] * 100))
