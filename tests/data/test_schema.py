import datetime
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from evoensemble import InputError
from evoensemble.data._rule import ColumnRule
from evoensemble.data._schema import Schema

NAN = np.nan
DATA = {"n": [1.5, None, 3.0], "c": ["b", "a", None], "b": [True, False, True]}
ROWS = [list(row) for row in zip(*DATA.values(), strict=True)]


def values(X, new=None, **options):
    return Schema.infer(X, **options).transform(X if new is None else new).values


@pytest.mark.parametrize("tidy", [True, False])
@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame(DATA),
        pd.DataFrame(DATA).convert_dtypes(),
        pd.DataFrame(DATA).convert_dtypes(dtype_backend="pyarrow"),
        pd.DataFrame(DATA, index=[7, 7, 2], dtype=object),
        pl.DataFrame(DATA),
        np.array(ROWS, dtype=object),
        ROWS,
    ],
)
def test_every_kind_of_table_gives_the_same_features(X, tidy):
    schema = Schema.infer(X, tidy=tidy)
    schema.check()
    features = schema.transform(X)
    assert_array_equal(features.values, [[1.5, 1, 1], [NAN, 0, 0], [3, NAN, 1]])
    assert features.n_categories.tolist() == [0, 2, 2]
    assert schema.categories == (None, ("a", "b"), ("False", "True"))
    assert isinstance(features.source, pd.DataFrame) == hasattr(X, "columns")


def test_columns_match_by_name_and_the_source_is_in_fit_order():
    X = pd.DataFrame(DATA).assign(note="x", same=1)
    schema = Schema.infer(X, drop=["Note"])
    new = pd.DataFrame({"B": [0], "extra": [9], "c": ["unseen"], "n": ["2"]})
    features = schema.transform(new)
    assert_array_equal(features.values, [[2, NAN, 0]])
    assert list(features.source) == ["n", "c", "b", "same"]
    assert list(schema.transform(X.to_numpy()).source) == ["n", "c", "b", "same"]
    with pytest.raises(InputError, match="missing: 'n', 'c'"):
        schema.transform(X[["b"]])
    with pytest.raises(InputError, match="column 'n' should hold numbers, but has 'two'"):
        schema.transform(X.assign(n="two"))


@pytest.mark.parametrize(
    ("fit", "new", "codes"),
    [
        ([1, 2, 10], [10.0, 1.0, NAN], [2, 0, NAN]),
        ([1.0, 2.0], ["2", "1.0", "02"], [1, 0, 1]),
        (["01", "1"], ["1", "01", "001"], [1, 0, NAN]),
        (["007", "010"], [7, 10], [0, 1]),
        (["Oslo", "Rome"], [" oslo", "ROME"], [0, 1]),
        (["AA", "aa"], ["aa", "Aa"], [1, NAN]),
        ([True, False], ["TRUE", "0"], [1, 0]),
        (np.float32([0.1, 0.2]), [0.2], [1]),
    ],
)
def test_categories_match_however_they_were_typed(fit, new, codes):
    found = values(pd.DataFrame({"a": fit}), pd.DataFrame({"a": new}), categorical=["a"])
    assert_array_equal(found[:, 0], codes)


SIZE = 120
COUNT = np.arange(SIZE)


@pytest.mark.parametrize(
    ("name", "cells", "kind", "notice"),
    [
        ("customer_id", COUNT * 7, "identifier", "identifiers"),
        ("PassengerId", COUNT, "identifier", "identifiers"),
        ("column 1", COUNT + 1, "identifier", "identifiers"),
        ("id", [str(10**18 + i) for i in range(SIZE)], "identifier", "identifiers"),
        ("who", [f"u{i}" for i in COUNT], "identifier", "identifiers"),
        ("income", COUNT, "number", ""),
        ("paid", COUNT, "number", ""),
        ("shop_id", COUNT % 9, "number", ""),
        ("same", [4] * SIZE, "constant", "never vary"),
        ("void", [None] * SIZE, "constant", "never vary"),
        ("ticked", ["x", None] * 60, "category", ""),
        ("review", [f"it was fine on day {i}" for i in COUNT], "text", "free text"),
        ("zip", ["01234", "98765"] * 60, "category", ""),
        ("price", [f"{i}.5" for i in COUNT], "number", ""),
        ("age", ["ask", *map(str, COUNT[1:])], "number", "'ask', is taken as missing"),
        ("lab", ["<5", "<5", *map(str, range(13))] * 8, "category", "mixes numbers with text"),
        ("children", ["0", "1", "2", "3+"] * 30, "category", ""),
        ("town", ["Oslo", "Oslo", "OSLO", "Rome"] * 30, "category", "'OSLO' joined"),
        ("version", ["1.2.10", "1.3.11"] * 60, "category", ""),
        ("day", ["01/02/2024", "03/04/2024"] * 60, "date", "month first"),
    ],
)
def test_column_kinds(notices, name, cells, kind, notice):
    X = pd.DataFrame({name: cells, "other": COUNT / 7})
    schema = Schema.infer(X)
    schema.transform(X)
    assert schema.rule(name).kind == kind
    assert notice in notices() if notice else not notices()
    assert Schema.infer(X, tidy=False).feature_names == (name, "other")


@pytest.mark.parametrize(
    "days",
    [
        ["2024-01-31 18:30", "2023-03-05", None],
        ["31/01/2024 18:30:00", "5/3/2023", ""],
        ["1/31/2024 6:30 PM", "3/5/23", "?"],
        ["31 Jan 2024 18:30", "March 5, 2023", None],
        ["2024-01-31T20:30:00+02:00", "2023/03/05", None],
        [datetime.datetime(2024, 1, 31, 18, 30), datetime.date(2023, 3, 5), None],
        pd.to_datetime(["2024-01-31 18:30", "2023-03-05 00:00", None], utc=True),
    ],
)
def test_dates_become_features(notices, days):
    X = pd.DataFrame({"d": days})
    schema = Schema.infer(X)
    assert schema.feature_names == ("d (days)", "d (month)", "d (day)", "d (weekday)", "d (hour)")
    expected = [[19753 + 18.5 / 24, 1, 31, 2, 18.5], [19421, 3, 5, 6, 0], [NAN] * 5]
    np.testing.assert_allclose(schema.transform(X).values, expected)
    assert not notices()


def test_ambiguous_dates_are_refused_when_the_fit_gave_no_order():
    with pytest.raises(InputError, match="YYYY-MM-DD"):
        values(pd.DataFrame({"d": ["2024-01-31", "2024-02-01"]}), pd.DataFrame({"d": ["1/2/2024"]}))


def test_declared_categories_are_kept_in_order():
    column = pd.Categorical(["1", "3"], ["3", "2", "1"])
    enum = pl.Series(["1", "3"], dtype=pl.Enum(["3", "2", "1"]))
    for X in (pd.DataFrame({"a": column}), pl.DataFrame({"a": enum})):
        assert Schema.infer(X).categories == (("3", "2", "1"),)


def test_some_feature_always_remains_and_arrays_lose_none(notices):
    assert values(pd.DataFrame({"id": COUNT, "same": 1})).shape == (SIZE, 2)
    assert values(np.c_[COUNT, np.ones(SIZE)]).shape == (SIZE, 2)
    assert not notices()
    with pytest.raises(InputError, match="every column is dropped"):
        Schema.infer(np.eye(2), drop=[0, 1])


def test_thousands_of_categories_take_one_column():
    X = pd.DataFrame({"shop": [f"s{i % 20_000}" for i in range(60_000)]})
    features = Schema.infer(X).transform(X)
    assert (features.values.shape, features.n_categories.tolist()) == ((60_000, 1), [20_000])


@pytest.mark.parametrize("wrap", [np.array, pd.DataFrame, sparse.csr_matrix])
def test_extreme_values_become_missing_in_a_copy(notices, wrap):
    X = wrap(np.array([[np.inf, 1], [-1e300, 2], [3, 1e30]]))
    found = values(X)
    assert_array_equal(sparse.csr_matrix(found).toarray(), [[NAN, 1], [NAN, 2], [3, 1e30]])
    assert sparse.csr_matrix(X)[0, 0] == np.inf
    assert "missing in 'x0'" in notices()


def test_a_wide_sparse_matrix_stays_sparse():
    X = sparse.coo_array(([1, 2], ([0, 99_999], [5, 99_999])), shape=(100_000, 100_000))
    features = Schema.infer(X, drop=[0]).transform(X)
    assert (features.values.shape, features.values[0, 4]) == ((100_000, 99_999), 1)
    assert features.take(np.array([0])).source.nnz == 1


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        ([1, 2], InputError, "Reshape your data"),
        (np.empty((0, 2)), InputError, "0 sample"),
        (np.empty((2, 0)), InputError, r"0 feature\(s\) \(shape=\(2, 0\)\) while a minimum of 1"),
        (np.eye(2) * 1j, InputError, "Complex data not supported"),
        (pd.DataFrame(np.eye(2) * 1j), InputError, "Complex data not supported"),
        ([[1, 2], [3]], InputError, "differ in length"),
        ([[{"a": 1}, 2]], TypeError, "argument must be .* string.* number"),
        (np.eye(3), InputError, r"X has 3 features, but \w+ is expecting 2 features as input"),
    ],
)
def test_bad_input_is_refused_in_the_words_of_scikit_learn(X, error, message):
    with pytest.raises(error, match=message):
        Schema.infer(np.eye(2)).transform(X)


@pytest.mark.parametrize(
    "damage",
    [
        {"columns": ("n", "n", "c", "b")},
        {"rules": {"gone": ColumnRule("number")}},
        {"rules": {"c": "category"}},
        {"rules": {"c": ColumnRule("category")}},
        {"rules": {"c": ColumnRule("category", ("a", "a"))}},
        {"rules": {"c": ColumnRule("date", parts=("century",))}},
        {"rules": dict.fromkeys(DATA, ColumnRule("dropped"))},
        {"decimal": "x"},
    ],
)
def test_check_refuses_a_damaged_schema(damage):
    with pytest.raises(ValueError, match=r"column|categories|parts|schema"):
        replace(Schema.infer(pd.DataFrame(DATA)), **damage).check()
