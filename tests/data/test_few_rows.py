import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evoensemble import InputError
from evoensemble.data._rule import ColumnRule
from evoensemble.data._schema import Schema

RULES = {
    "id": ColumnRule("dropped"),
    "kind": ColumnRule("category", ("a", "B", "1", "0.1", "True")),
}
SCHEMA = Schema(("id", "size", "kind"), True, RULES)
TEXTS = ["a", " b", "1", "1.0", "01", "new", "", "2,5", None]
CELLS = {
    "float64": [0.1, 1.0, -0.0, np.nan, np.inf, 1e39],
    "float32": [0.1, 1.0, np.nan],
    "int64": [1, -3, 2**62 + 1],
    "uint8": [0, 1],
    "bool": [True, False],
    "Int64": [1, None],
    "Float32": [0.1, 1.0, None],
    "boolean": [True, None],
    "int64[pyarrow]": [1, None],
    "str": TEXTS,
    "category": TEXTS,
    "datetime64[ns]": ["2024-01-01", None],
    "timedelta64[ns]": [10**9, None],
    "object": ["a", "3", 2, 0.1, 10**400, b"a", pd.NA, pd.NaT, np.nan, 1j, np.float32(0.1)],
}


@st.composite
def frames(draw):
    n_rows, columns = draw(st.sampled_from([1, 1, 2, 9])), {}
    for name in draw(st.permutations(["id", "size", "kind", "extra"]))[: draw(st.integers(3, 4))]:
        dtype = draw(st.sampled_from(list(CELLS)))
        few = draw(st.lists(st.sampled_from(CELLS[dtype]), min_size=1, max_size=2))
        columns[draw(st.sampled_from([name, name.upper()]))] = pd.Series(
            (few * n_rows)[:n_rows], dtype=dtype
        )
    return pd.DataFrame(columns)


def by_columns(schema, frame):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return schema._values(schema.aligned(frame))


@settings(max_examples=400)
@given(frames())
def test_cells_read_one_by_one_are_those_of_whole_columns(frame):
    if (values := SCHEMA._few_rows.values(frame)) is not None:
        assert values.tobytes() == by_columns(SCHEMA, frame).tobytes()


@pytest.mark.parametrize("dtype", ["str", "category", "object"])
@pytest.mark.parametrize("n_rows", [1, 12])
def test_ordinary_rows_take_the_short_way(dtype, n_rows):
    frame = pd.DataFrame({"kind": ["b", None, "new"] * 4, "size": [1, np.nan, 3] * 4})
    values = SCHEMA._few_rows.values(frame.astype({"kind": dtype})[:n_rows])
    np.testing.assert_array_equal(values, ([[1, 1], [np.nan, np.nan], [3, np.nan]] * 4)[:n_rows])


def test_a_frame_whose_columns_change_is_matched_anew():
    schema, frame = Schema(("0", "1"), True, {}), pd.DataFrame([[5.0, 7.0]], columns=["1", "0"])
    assert schema.transform(frame).values.tolist() == [[7, 5]]
    frame.columns = [0, 1]
    assert schema.transform(frame).values.tolist() == [[5, 7]]
    frame.columns = ["0", "other"]
    with pytest.raises(InputError, match="missing: '1'"):
        schema.transform(frame)


def test_a_large_numeric_frame_is_copied_in_blocks():
    frame = pd.DataFrame({"a": np.arange(300_000), "b": pd.array([0.5, None] * 150_000)})
    values = Schema(("a", "b"), True, {}).transform(frame).values
    np.testing.assert_array_equal(values, frame.to_numpy(float, na_value=np.nan))
