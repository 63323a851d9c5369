import numpy as np
import pandas as pd
import pytest

from evoensemble import InputError, read_table
from evoensemble.data._rule import ColumnRule
from evoensemble.data._schema import Schema
from evoensemble.io._read import read_for, read_frame

HEAD = "% note\n@RELATION r\n@attribute n numeric\n@attribute c { x, y }\n@data\n"


def test_keel_output_may_come_first(file):
    X, y = read_table(
        file(
            "@relation r\n@attribute kind{van, bus, car}\n@attribute a real [0.0, 1.0]\n"
            "@attribute b integer[0,9]\n@inputs a, b\n@outputs kind\n@data\n"
            "van , 1, 2\nbus, <null>, 1.5\n"
        )
    )
    assert (y.name, y.tolist()) == ("kind", ["van", "bus"])
    assert y.cat.categories.tolist() == ["van", "bus", "car"]
    np.testing.assert_array_equal(X, [[1, 2], [np.nan, 1.5]])


def test_spaces_are_trimmed_outside_quotes_and_sparse_gaps_are_filled(file):
    X, y = read_table(
        file(
            "@relation r\n@attribute 'a b' real\n@attribute c {'class A','class B'}\n"
            '@attribute y { x, y }\n@data\n{1 "class B"}\n{0 2.5, 2 y}\n{}\n{0 ?}\n'
            "1, 'class B' , y \n"
        )
    )
    np.testing.assert_array_equal(X["a b"], [0, 2.5, 0, np.nan, 1])
    assert X["c"].tolist() == ["class B", "class A", "class A", "class A", "class B"]
    assert y.tolist() == ["x", "y", "x", "x", "y"]


def test_a_quoted_question_mark_is_a_category(file):
    X, _ = read_table(
        file("@relation r\n@attribute a {'?',b}\n@attribute y {u}\n@data\n'?',u\n?,u\n")
    )
    assert X["a"].cat.codes.tolist() == [0, -1]


def test_weights_follow_their_rows(file):
    X, _ = read_table(file(HEAD + "1,x,{2}\n2,?,{3}\n3,y\n{0 4}, {0.5}\n"))
    assert X["n"].tolist() == [1, 3, 4]
    assert X.attrs["weights"].tolist() == [2, 1, 0.5]
    assert "weights" not in read_table(file(HEAD + "1,x\n"))[0].attrs


def test_strings_dates_escapes_and_comments(file):
    table = read_frame(
        file(
            '@relation r\n@attribute s string\n@attribute d date "dd/MM/yyyy HH:mm"\n'
            "@attribute e date % ISO\n@attribute p {5%,9%}\n@data\n"
            "'it\\'s 5 %, or so', \"03/02/2024 10:30\", 2024-02-03T00:00:00, 5% % note\n"
        )
    )
    moments = [pd.Timestamp("2024-02-03 10:30"), pd.Timestamp("2024-02-03")]
    assert table.frame.iloc[0].tolist() == ["it's 5 %, or so", *moments, "5%"]
    assert table.lines.tolist() == [7]


def test_an_undeclared_category_is_added_with_a_notice(file, notices):
    assert read_table(file(HEAD + "1,x\n2,z\n"))[1].cat.categories.tolist() == ["x", "y", "z"]
    assert "line 7" in notices()


def test_a_large_sparse_file_stays_sparse(file):
    head = "".join(f"@attribute w{i} numeric\n" for i in range(2000))
    rows = "".join(f"{{{i % 2000} {i + 1}, 2000 {'uv'[i % 2]}}}\n" for i in range(3000))
    X, _ = read_table(file(f"@relation r\n{head}@attribute y {{u,v}}\n@data\n{rows}"))
    values = Schema.infer(X).transform(X).values
    assert X.memory_usage().sum() < 100_000
    assert (values.format, values.nnz, values[2001, 1], values[2001, 2]) == ("csr", 3000, 2002, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD, "no rows"),
        (HEAD + "1,x\n2\n", "line 7 has 1 value"),
        (HEAD + "1,x\nabc,y\n", "line 7: column 'n' has 'abc'"),
        (HEAD + "{2 1}\n", "line 6: a sparse row"),
        (HEAD + "{0 1\n", "line 6: a sparse row"),
        (HEAD + "1,x,{-1}\n", "line 6: '-1' is not a row weight"),
        ("@relation r\n@attribute a relational\n", "line 2"),
        ("@relation r\n@attribute a real\n1\n", "line 3: expected @attribute or @data"),
        ("@relation r\n@attribute a date\n@data\nsoon\n", "line 4"),
        ("@relation r\n@attribute a real\n@outputs b\n@data\n1\n", "no column 'b'"),
    ],
)
def test_faults_are_named(file, text, message):
    with pytest.raises(InputError, match=message):
        read_table(file(text))


@pytest.mark.parametrize(
    ("levels", "data"),
    [
        ("{x,y}%note", "%note\n1,x%it's one\n2,y%2,x"),
        ("{x,y}", " 1,x\n2 y"),
        ("{x y}", "\n{0 1}%note\n{0 2 1 y}"),
        ("{x, y z}", "\n1d,x\n2.0F, 'y'"),
        (r"{'\170','\171'}", "\n1,x\n2 '\\171'"),
    ],
)
def test_wekas_syntax(file, notices, levels, data):
    X, y = read_table(
        file(f"@relation r\n@attribute n real%cm\n@attribute c {levels}\n@data{data}")
    )
    assert (X["n"].tolist(), y.tolist(), notices()) == ([1, 2], ["x", "y"], "")


def test_blanks_and_commas_mix_and_a_weight_needs_neither(file):
    head = (
        "@relation r\n@attribute s string\n@attribute n real\n@attribute c {big cat,dog}\n@data\n"
    )
    X, y = read_table(file(head + "'a,b' 1,dog{2}\n50%,2,big cat\n{0 c 1 3 2 dog}{4}\n"))
    assert X.to_numpy().tolist() == [["a,b", 1], ["50%", 2], ["c", 3]]
    assert (y.tolist(), X.attrs["weights"].tolist()) == (["dog", "big cat", "dog"], [2, 1, 4])


@pytest.mark.parametrize(
    ("pattern", "cell", "moment"),
    [
        ("yyyy-MM-dd H:m:s.S", "2024-02-03 1:2:3.45", "2024-02-03 01:02:03.045"),
        ("EEE MMM dd HH:mm:ss zzz yyyy", "Sat Feb 03 10:30:00 PST 2024", "2024-02-03 18:30"),
        ("d.M.yy HH:mm z", "3.2.24 10:30 GMT+05:30", "2024-02-03 05:00"),
    ],
)
def test_date_letters(file, pattern, cell, moment):
    table = read_frame(file(f'@relation r\n@attribute d date "{pattern}"\n@data\n"{cell}"\n'))
    assert table.frame["d"][0] == pd.Timestamp(moment)


def test_a_model_of_format_1_is_fed_as_it_was(file):
    old = Schema(("n", "c"), True, {"c": ColumnRule("category", ("x%a", "y{2}", "170"))})
    frame = read_for(old, file(HEAD + "1,x%a\n2,y{2}\n3,'\\170'\n")).frame
    assert old.transform(frame).values[:, 1].tolist() == [0, 1, 2]
