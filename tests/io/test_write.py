import csv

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
