import bz2
import gzip
import io
import lzma
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from evoensemble import InputError, read_table
from evoensemble.data import _limits
from evoensemble.io._read import read_frame

CLEAN = "size,town,class\n1250.5,Malmö,yes\n-2.25,Köln,no\n3,Malmö,yes\n0.5,Köln,no\n"
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)
SEMICOLONS = CLEAN.replace(",", ";")
COMMAS = SEMICOLONS.replace(".", ",")


def zipped(text):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("table.csv", text)
    return packed.getvalue()


SAME = {
    "clean": (CLEAN, ""),
    "semicolons": (SEMICOLONS, ""),
    "tabs": (CLEAN.replace(",", "\t"), ""),
    "bars": (CLEAN.replace(",", " | "), ""),
    "aligned": (CLEAN.replace(",", "    "), ""),
    "aligned decimal commas": (COMMAS.replace(";", " "), ""),
    "padded": (CLEAN.replace(",", " , "), ""),
    "quoted": ('"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1], ""),
    "decimal commas": (COMMAS, ""),
    "thousands points": (COMMAS.replace("1250", "1.250"), ""),
    "thousands spaces": (COMMAS.replace("1250", "1\u202f250"), ""),
    "thousands commas": (CLEAN.replace("1250.5", '"1,250.5"'), ""),
    "accountant's minus": (CLEAN.replace("-2.25", "(2.25)"), ""),
    "typographic minus": (CLEAN.replace("-", "\u2212"), ""),
    "currency": (HEADER + "".join("$" + row for row in ROWS), "without '$'"),
    "split accents": (CLEAN.replace("ö", "o\u0308", 1), ""),
    "bom": (CLEAN.encode("utf-8-sig"), ""),
    "utf-16": (CLEAN.encode("utf-16"), ""),
    "utf-16 without a mark": (CLEAN.encode("utf-16-be"), ""),
    "cp1252": (CLEAN.encode("cp1252"), "'Malmö'; set --encoding"),
    "crlf": (CLEAN.replace("\n", "\r\n"), ""),
    "cr": (CLEAN.replace("\n", "\r"), ""),
    "no last line end": (CLEAN[:-1], ""),
    "empty rows": ("\n" + CLEAN.replace("no\n", "no\n\n  \n,,\n"), ""),
    "trailing commas": (CLEAN.replace("\n", ",\n"), ""),
    "trailing commas on rows": (HEADER + BODY.replace("\n", ",\n"), ""),
    "sep line": ("sep=;\n" + SEMICOLONS, ""),
    "title": ("Sales, by town\n\n" + CLEAN, "--header"),
    "title of three parts": ("Sales, by town, in May\n\n" + CLEAN, "--header"),
    "padded title": ("Sales 2024;;\n;;\n" + COMMAS, "--header"),
    "export details": ("Exported,2024-01-05,\nRows,4,\n" + CLEAN, "--header"),
    "comments": ("# made by hand, twice, in May, 2024\n" + CLEAN, "--header"),
    "types above": ("float,string,category\n" + CLEAN, "--header"),
    "types below": (HEADER + "float,string,category\n" + BODY, "--header"),
    "units below": (HEADER + "m,,\n" + BODY, "--header"),
    "groups above": ("inputs,inputs,output\n" + CLEAN, "--header"),
    "repeated header": (HEADER + ROWS[0] + ROWS[1] + HEADER + ROWS[2] + ROWS[3], "1 repeat"),
    "totals": (CLEAN + "Total,1251.75,\n", "as totals"),
    "gzip": (gzip.compress(CLEAN.encode()), ""),
    "bzip2": (bz2.compress(CLEAN.encode()), ""),
    "xz": (lzma.compress(CLEAN.encode()), ""),
    "zip": (zipped(CLEAN), ""),
}


@pytest.mark.parametrize("form", SAME)
def test_untidy_forms_give_the_clean_table(file, notices, form):
    content, notice = SAME[form]
    X, y = read_table(file(content))
    assert X.to_dict("list") == {"size": [1250.5, -2.25, 3, 0.5], "town": ["Malmö", "Köln"] * 2}
    assert (y.name, y.tolist()) == ("class", ["yes", "no"] * 2)
    assert notice in notices() if notice else not notices()


def test_standard_input_and_open_files(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    assert read_table("-")[0].equals(read_table(io.StringIO(CLEAN))[0])


@pytest.mark.parametrize(
    ("text", "names", "n_rows"),
    [
        (BODY, ["column 1", "column 2", "column 3"], 4),
        ("1,2,0\n4,5,1\n", ["column 1", "column 2", "column 3"], 2),
        ("?,?,a\n4,5,b\n6,7,a\n", ["column 1", "column 2", "column 3"], 3),
        ("a,x,u\nb,x,v\na,y,u\nb,y,u\n", ["column 1", "column 2", "column 3"], 4),
        ("E1,?,a\nE2,5,b\nE3,7,a\n", ["column 1", "column 2", "column 3"], 3),
        ("p,q,r\nb,x,v\na,y,u\nb,y,u\n", ["p", "q", "r"], 3),
        ("a,b,c\nb,x,v\na,y,u\nb,y,u\n", ["a", "b", "c"], 3),
        ("name,text,date\nb,x,v\na,y,u\n", ["name", "text", "date"], 2),
        ("text,category\nhello,v\nbye,u\n", ["text", "category"], 2),
        ("0,1,2\n0.5,0.1,1\n0.2,0.3,0\n", ["0", "1", "2"], 2),
        ("0,1,2\n3,1,0\n0,1,1\n2,2,1\n1,0,0\n", ["0", "1", "2"], 4),
        ("0,1,y\n0.5,0.1,1\n0.2,0.3,0\n", ["0", "1", "y"], 2),
        ("1,2,3,4\n0.5,0.1,0.2,0\n0.4,0.4,0.4,1\n", ["1", "2", "3", "4"], 2),
        ("id,2024-01-01,2024-02-01\n1,5,6\n2,7,8\n", ["id", "2024-01-01", "2024-02-01"], 2),
        ("2019,2020,class\n5,1,a\n2,3,b\n", ["2019", "2020", "class"], 2),
        (",a,y\n0,1.5,u\n1,2.5,v\n", ["column 1", "a", "y"], 2),
        (",a,y\n0,p,u\n1,q,v\n", ["column 1", "a", "y"], 2),
        ('"a","y"\n"1",1.5,"u"\n"2",2.5,"v"\n', ["column 1", "a", "y"], 2),
        ('"a" "y"\n"1" 1.5 "u v"\n"2" 2.5 "w"\n', ["column 1", "a", "y"], 2),
        ("a,a, a.1 ,y\n1,2,3,u\n", ["a", "a.2", "a.1", "y"], 1),
        ('"body\nmass",y\n1,u\n2,v\n', ["body mass", "y"], 2),
        ("city      n  y\nNew York  1  u\nOslo      2  v\n", ["city", "n", "y"], 2),
        ("city\nNew York\nCape Town\nOslo\n", ["city"], 3),
        ("x\n0,5\n0,7\n", ["x"], 2),
        ("a,b,y\nbad,2,u\n3,4,v\n5,6,u\n", ["a", "b", "y"], 3),
        ("a,b,y\n?,?,u\n3,4,v\n5,6,u\n", ["a", "b", "y"], 3),
        ("tags,y\na;b,u\nc;d,v\ne;f,u\n", ["tags", "y"], 3),
        ("a\tb\ty\np q\t\tu\n1\t2\tv\n", ["a", "b", "y"], 2),
        ("By,Ann,,\np,q,r,y\ns,t,1,u\ns,t,2,v\n", ["p", "q", "r", "y"], 2),
        ("a,b,\n1,2,u\n3,4,v\n", ["a", "b", "column 3"], 2),
        ("# a b y\n1 2 0\n3 4 1\n", ["a", "b", "y"], 2),
    ],
)
def test_layout(file, text, names, n_rows):
    X, y = read_table(file(text))
    assert ([*X, y.name], len(X)) == (names, n_rows)


def test_numbers_taken_as_names_are_reported(file, notices):
    assert len(read_table(file("0,1,2\n3,1,0\n0,1,1\n"))[1]) == 2
    assert "--header none" in notices()


def test_a_missing_header_is_reported_and_options_decide(file, notices):
    path = file("10,20,30\n1,2,0\n4,5,1\n")
    assert len(read_table(path)[1]) == 3
    assert "--header 1" in notices()
    assert list(read_table(path, header=1)[0]) == ["10", "20"]
    assert read_table(file(CLEAN), header=False)[1].tolist()[0] == "class"
    assert (
        read_table(file("a:y\n1:Łódź\n".encode("cp1250")), sep=":", encoding="cp1250")[1][0]
        == "Łódź"
    )


@pytest.mark.parametrize(
    ("text", "options", "value", "doubt"),
    [
        ("a;y\n1,234;u\n", {}, 1.234, True),
        ("a;y\n1.234;u\n", {}, 1.234, True),
        ('a,y\n"1,234",u\n', {}, 1234, True),
        ("a\ty\n1,234\tu\n", {}, 1234, True),
        ("a;b;y\n1.234;0,5;u\n", {}, 1234, True),
        ('a,b,y\n1.234,"1,2",u\n', {}, 1.234, True),
        ("a;y\n1,234;u\n0,5;v\n", {}, 1.234, False),
        ("a,y\n1.234,u\n", {}, 1.234, False),
        ("a;y\n1,234;u\n", {"decimal": "."}, 1234, False),
        ("a;y\n1.234;u\n", {"decimal": ","}, 1234, False),
        ('a,y\n"1,234",u\n', {"decimal": ","}, 1.234, False),
    ],
)
def test_a_mark_that_could_be_either(file, notices, text, options, value, doubt):
    assert read_table(file(text), **options)[0]["a"][0] == value
    assert ("--decimal" in notices()) == doubt


@pytest.mark.parametrize("word", ["", "?", " ? ", "NA", "n/a", "NaN", "NULL", "None", "-", "#N/A"])
def test_spellings_of_a_missing_number(file, word):
    X, _ = read_table(file(f"a,y\n1.5,u\n{word},v\n2,u\n"))
    np.testing.assert_array_equal(X["a"], [1.5, np.nan, 2])


def test_none_is_a_category_among_text(file):
    X, _ = read_table(file("a,y\nNone,u\nsome,v\n?,u\nunknown,v\n"))
    assert X["a"].fillna("gap").tolist() == ["None", "some", "gap", "unknown"]


@pytest.mark.parametrize(("late", "first"), [("0.5", 7), ("many", "7"), ("True", "7")])
def test_a_column_is_typed_from_all_of_its_rows(file, late, first):
    X, _ = read_table(file("a,y\n" + "7,u\n" * 30_000 + f"{late},v\n"))
    assert (X["a"].iloc[0], str(X["a"].iloc[-1])) == (first, late)


def test_ids_and_codes_come_back_digit_for_digit(file):
    text = (
        "id,zip,n,y\n9234567890123456789,01234,1.50,u\n,98765,NA,v\n1234567890123456789,00501,2,u\n"
    )
    frame = read_frame(file(text), keep_text=["N"]).frame.fillna("")
    assert frame["id"].tolist() == ["9234567890123456789", "", "1234567890123456789"]
    assert frame["zip"].tolist() == ["01234", "98765", "00501"]
    assert frame["n"].tolist() == ["1.50", "NA", "2"]


def test_line_numbers_count_titles_empty_rows_and_line_breaks(file):
    table = read_frame(file('Title\n\na,b,y\n1,"two\nlines",u\n\n2,c,v\n'))
    assert table.lines.tolist() == [4, 7]
    assert table.frame["b"].tolist() == ["two\nlines", "c"]


MANY = "1,2,u\n" * 2000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n,,\n", "is empty"),
        ("a,b,y\n", "a header but no rows"),
        ("a,b,y\n1,2,u\n3,4,5,v\n5,6,u\n", "line 3 has 4 fields, but the header has 3"),
        ("a,b,y\n1,2,3,u\n3,4,v\n5,6,u\n", "line 2 has 4 fields"),
        ("a,b,y\n7,2,3,u\n3,4,5,v\n", "line 2 has 4 fields"),
        ("a,b,y\n1,2,u\n3,4\n5,6,u\n", "line 3 has 2 fields"),
        ("a,b,y\n1\n3,4,v\n5,6,u\n", "line 2 has 1 field"),
        ("1,2\n3,4,5\n5,6,7\n", "line 1 has 2 fields"),
        ("a,b,c,y\n1,2,u\n3,4,v\n", "line 2 has 3 fields"),
        ("a,b,y\n" + MANY + "3,4,5,v\n" + MANY, "line 2002 has 4 fields"),
        ("a,b,y\n" + MANY + "3,v\n3,4,5,v\n", "line 2002 has 2 fields"),
        ("a,b,y\n" + MANY + '3,"4,v"\n', "line 2002 has 2 fields"),
        ('a,b,y\n1,"x,u\n2,z,v\n3,w,u\n', "line 2 has a quote"),
        ('a,b,y\n1,"x,u\n2,z,v\n3,"w,u\n', "line 2 has a quote"),
        ('a,b,y\n1,",u\n2,z,v\n3,",u\n', "line 2 has a quote"),
        ('a,b,y\n1,x,u\n2,z,"v\n', "line 3 has a quote"),
        ("a,y\n1,\n2,?\n", "has no labels"),
        (("1," * 200_000 + "1\n") * 2, "limit of 200,000 columns"),
        (gzip.compress(MANY.encode(), mtime=0)[:-20], "cut short"),
        (bytes(range(256)) * 4, "not a text table"),
        (b"\xd0\xcf\x11\xe0" + bytes(40), "old or password-protected Excel"),
        ('[{"a": 1, "y": 2}]', "JSON"),
        ("a,y\n1,日本語\x81\n".encode("shift_jis", "ignore") + b"2,\x81\x8d\n", "--encoding"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_faults_are_named(file, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read_table(file(content))
    assert "table.csv: " in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "clas"}, "did you mean 'class'"),
        ({"target": "zzz"}, "the columns are 'size', 'town', 'class'"),
        ({"encoding": "klingon"}, "--encoding"),
        ({"encoding": "ascii"}, "line 2 is not ascii"),
        ({"sep": "ab"}, "--sep"),
        ({"sep": ";", "target": "class"}, "--sep"),
        ({"decimal": "x"}, "--decimal"),
        ({"header": 0}, "--header"),
        ({"header": 9}, "--header"),
        ({"sheet": "one"}, "--sheet"),
    ],
)
def test_wrong_options_are_named(file, options, message):
    with pytest.raises(InputError, match=message):
        read_table(file(CLEAN), **options)


def test_names_match_exactly_before_loosely(file):
    path = file("Kind,kind,Body Mass\na,b,c\n")
    assert [read_table(path, name)[1][0] for name in ("Kind", "kind", "body mass ")] == list("abc")
    with pytest.raises(InputError, match="could mean any of"):
        read_table(path, "KIND")


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_large_file_matches_pandas(file, ending, mark):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(25_000, 3)), columns=list("abc"))
    frame["town"] = rng.choice(["Rome, Italy", 'the "Hague"', None], len(frame))
    frame["y"] = rng.choice(["01", "1"], len(frame))
    path = file(mark + frame.to_csv(index=False, lineterminator=ending))
    X, y = read_table(path)
    pd.testing.assert_frame_equal(X.assign(y=y), pd.read_csv(path, dtype={"y": "str"}))


def test_faults_deep_in_a_file_that_pandas_reads_in_pieces(file):
    half = "1234567.125,7654321.25,1\n" * 130_000
    X, y = read_table(file(f"a,b,y\n{half}null,x,01\n{half}"))
    assert (X["a"].isna().sum(), X["b"][130_000], y[130_000], y[0]) == (1, "x", "01", "1")
    with pytest.raises(InputError, match="line 130002 has 4 fields"):
        read_table(file(f"a,b,y\n{half}1,2,3,4\n{half}"))


@pytest.mark.parametrize(
    ("name", "value", "content", "message"),
    [
        ("MAX_UNPACKED_TEXT", 1000, gzip.compress(MANY.encode(), mtime=0), "unpacks to more"),
        ("memory_size", lambda: 40_000, MANY, "GiB of memory"),
    ],
    ids=["unpacked", "memory"],
)
def test_limits(file, monkeypatch, name, value, content, message):
    monkeypatch.setattr(_limits, name, value)
    with pytest.raises(InputError, match=message):
        read_table(file(content))


def test_lines_of_prose_with_a_rows_number_of_commas_are_one_cell():
    text = 'age,review,y\n30,fine,1\n41,"soft, warm\nbut, sadly small",0\n52,good,1\n'
    X, _ = read_table(io.StringIO(text))
    assert X["review"].tolist() == ["fine", "soft, warm\nbut, sadly small", "good"]
