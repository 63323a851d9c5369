"""Any bytes give a table or our own error, and well-formed tables come back exactly."""

import csv
import io
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evoensemble import InputError, read_table
from evoensemble.data._schema import Schema
from evoensemble.data._target import encode_target
from evoensemble.io._read import read_for, read_labelled
from evoensemble.io._write import write_table

PIECES = [*",;\t \n\r\"'{}%?#=\\\0", "1", "0,5", "1.234", "a", "NA", "é", "1e999", "9" * 25, "True"]
PIECES += ["2024-13-01", "1/2/24", "Total", "sep=", "@data", "@attribute b ", "date ", "\xa0", "٣"]
SAMPLES = {
    "csv": b'Title\na,b,d,y\n1.5,"x, z",2024-01-31,u\n2,w,2024-02-01,v\n3,w,,u\n',
    "spaces": b"1,5  x  0\n2,5  z  1\n3,5  x  0\n",
    "arff": b"@relation r\n@attribute a real\n@attribute s string\n@attribute d date yyyy\n"
    b"@attribute y {u,'v w'}\n@outputs y\n@data\n1,t,2024,u,{2}\n{0 2, 3 'v w'}\n",
}


def read_all_the_way(data):
    with suppress(InputError):
        table = read_labelled(io.BytesIO(data))
        assert len(table.frame) == len(table.labels) == len(table.lines) > 0
        schema = Schema.infer(table.frame)
        schema.check()
        assert not np.isinf(schema.transform(table.frame).values).any()
        assert len(read_for(schema, io.BytesIO(data), target=table.target).frame) > 0
        encode_target(table.labels)


@settings(max_examples=200)
@given(st.binary() | st.lists(st.sampled_from(PIECES), max_size=40).map("".join).map(str.encode))
def test_any_bytes(data):
    read_all_the_way(data)


@pytest.mark.parametrize("kind", SAMPLES)
@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.integers(0, 200), st.integers(0, 6), st.sampled_from(PIECES)), max_size=4)
)
def test_edited_text(kind, edits):
    data = SAMPLES[kind]
    for position, cut, piece in edits:
        position %= len(data)
        data = data[:position] + piece.encode() + data[position + cut :]
    read_all_the_way(data)


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".csv.gz"])
def test_damaged_binary_files(tmp_path, suffix):
    path = tmp_path / f"table{suffix}"
    write_table(pd.DataFrame({"a": [1.5, 2], "y": ["u", "v"]}), path)
    rng = np.random.default_rng(0)
    for _ in range(60):
        data = bytearray(path.read_bytes())
        data[rng.integers(len(data))] = rng.integers(256)
        read_all_the_way(bytes(data))


WORDS = st.text('bcd,;"é| ', max_size=6).map(lambda text: f"w{text}z")


@given(
    st.lists(st.tuples(st.floats(-1e9, 1e9), st.integers(-99, 99), WORDS), min_size=2, max_size=9),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
)
def test_well_formed_tables_come_back(rows, sep, encoding, ending, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=sep, lineterminator=ending, quoting=quoting)
    writer.writerows([("p", "q", "r"), *rows])
    X, y = read_table(io.BytesIO(text.getvalue().encode(encoding)))
    assert X.to_numpy() == pytest.approx(np.array([row[:2] for row in rows]))
    assert y.tolist() == [row[2] for row in rows]
