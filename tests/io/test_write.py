import csv
import gc
import sys

import openpyxl
import pandas as pd
import pytest

from evoensemble import InputError
from evoensemble.io._read import read_frame
from evoensemble.io._write import write_table

LABELS = ["=1+1", "@home", "-x", "+a", "'=quoted", "-1", "+", "01", "NA", 'a,"b"', "Köln"]
FRAME = pd.DataFrame({"id": range(2**62, 2**62 + len(LABELS)), "=p": -0.25, "label": LABELS})


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".csv.gz", ".TSV.GZ", ".parquet", ".xlsx"])
def test_our_reader_gets_the_same_table_back(tmp_path, suffix):
    write_table(FRAME, tmp_path / f"out{suffix}")
    frame = read_frame(tmp_path / f"out{suffix}", keep_text=["id", "label"]).frame
    assert frame.astype({"id": int}).to_dict("list") == FRAME.to_dict("list")


@pytest.mark.parametrize("dtype", ["str", object, "category"])
def test_text_that_a_spreadsheet_would_run_is_marked(capsys, dtype):
    write_table(FRAME.astype({"label": dtype}))
    header, *rows = csv.reader(capsys.readouterr().out.splitlines())
    assert header == ["id", "'=p", "label"]
    assert [row[2] for row in rows] == ["'" + label for label in LABELS[:5]] + LABELS[5:]
    assert rows[0][1] == "-0.25"


def test_a_workbook_holds_no_formula(tmp_path):
    write_table(FRAME, tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [(sheet[at].value, sheet[at].data_type) for at in ("B1", "C2")] == [
        ("=p", "s"),
        ("=1+1", "s"),
    ]


@pytest.mark.parametrize(("name", "message"), [("a.xlsx", "control"), ("a.xls", "cannot write")])
def test_a_failed_write_leaves_the_previous_file(file, name, message):
    path = file("before", name)
    with pytest.raises(InputError, match=message):
        write_table(pd.DataFrame({"a": ["\x07"]}), path)
    assert [each.read_text() for each in path.parent.iterdir()] == ["before"]


@pytest.mark.parametrize("sep", [",", "\t"])
def test_carriage_returns_are_quoted_unchanged(tmp_path, sep):
    labels = ["a\rb", 'say "c"\r\nd', "e"]
    path = tmp_path / ("out.csv" if sep == "," else "out.tsv")
    write_table(pd.DataFrame({"x\ry": labels, "p": 0.5}), path)
    assert pd.read_csv(path, sep=sep)["x\ry"].tolist() == labels
    assert path.read_bytes().endswith(f"0.5\ne{sep}0.5\n".encode())


def test_a_workbook_cuts_no_text_short(tmp_path):
    with pytest.raises(InputError, match="too long"):
        write_table(pd.DataFrame({"a": ["x" * 40_000]}), tmp_path / "out.xlsx")


@pytest.mark.parametrize("n_rows", [60, 2000])
def test_no_room_for_a_workbook_is_one_error(tmp_path, monkeypatch, n_rows):
    resource, late = pytest.importorskip("resource"), []
    monkeypatch.setattr(sys, "unraisablehook", late.append)
    frame, limits = pd.DataFrame({"a": range(n_rows)}), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write_table(frame, tmp_path / "out.xlsx")
        gc.collect()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (late, list(tmp_path.iterdir())) == ([], [])
