import datetime
import sys

import openpyxl
import pandas as pd
import pytest

from evoensemble import InputError, read_table
from evoensemble.data import _limits
from evoensemble.data._schema import Schema
from evoensemble.io._read import read_frame, read_labelled

QUOTED_ROWS = "wild/SomervilleHappinessSurvey2015.csv"


def test_every_reference_file_matches_its_manifest(shared):
    manifest = pd.read_csv(shared / "data" / "MANIFEST.csv")
    assert len(manifest) > 70
    for entry in manifest[manifest["file"] != QUOTED_ROWS].itertuples():
        path = shared / "data" / entry.file
        target = entry.target_column if entry.file.endswith(".csv") else None
        # A DOS code page is never guessed.
        encoding = "cp850" if entry.file == "wild/Pumpkin_Seeds_Dataset.csv" else None
        table = read_labelled(path, target, encoding=encoding)
        X, y = table.frame, table.labels
        whole = read_frame(path).frame if table.n_unlabelled else X
        read = (len(X) + table.n_unlabelled, X.shape[1], y.nunique(), y.name)
        assert read == (entry.rows, entry.features, entry.classes, entry.target_column), entry.file
        assert whole.isna().to_numpy().sum() == entry.missing_cells, entry.file


def test_a_file_with_each_whole_row_in_quotes(shared):
    assert read_table(shared / "data" / QUOTED_ROWS, "column 1")[0].shape == (143, 6)


def test_a_workbook_and_its_csv_agree(shared):
    text, book = (read_table(shared / f"data/wild/Raisin_Dataset.{end}") for end in ("csv", "xlsx"))
    pd.testing.assert_frame_equal(text[0], book[0])
    assert text[1].equals(book[1])


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet("Data")
    for row in (["Survey"], [], ["n", "day", "y"]):
        sheet.append(row)
    for i in range(1500):
        sheet.append([i + 0.125, datetime.date(2024, 2, 3), "01" if i % 2 else 1])
    sheet.append(["late text", None, 1])
    other = book.create_sheet("Other")
    for row in (["a", "y"], [1, "u"]):
        other.append(row)
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_a_workbook_is_laid_out_like_text(workbook, notices):
    table = read_labelled(workbook)
    assert table.frame.iloc[0].tolist() == ["0.125", "2024-02-03"]
    assert table.frame["n"].iloc[-1] == "late text"
    assert table.labels[:2].tolist() == ["1", "01"]
    assert table.lines[0] == 4
    assert "read the sheet 'Data'" in notices()


def test_sheets_by_name_or_number(workbook):
    assert [read_table(workbook, sheet=s)[1].tolist() for s in ("other", 3, "3")] == [["u"]] * 3
    with pytest.raises(InputError, match="the sheets are 'Sheet', 'Data', 'Other'"):
        read_table(workbook, sheet="nope")


def test_workbook_limits_and_damage(workbook, file, monkeypatch):
    with pytest.raises(InputError, match="damaged"):
        read_table(file(workbook.read_bytes()[:-100]))
    monkeypatch.setattr(_limits, "MAX_UNPACKED_WORKBOOK", 10_000)
    with pytest.raises(InputError, match="unpacks to more"):
        read_table(workbook)


def test_parquet_keeps_types_ids_and_the_last_column_as_target(tmp_path, file):
    path = tmp_path / "table.parquet"
    frame = pd.DataFrame(
        {
            "key": ["a", "b", "c"],
            "id": pd.array([2**62 + 1, None, 3], "Int64"),
            "kind": pd.Categorical(["z", "a", "z"], ["z", "q", "a"]),
            "y": pd.array([3, 11, None], "Int64"),
        }
    )
    frame.set_index("key").to_parquet(path)
    table = read_labelled(path, keep_text=["id"])
    assert list(table.frame) == ["key", "id", "kind"]
    assert table.frame["id"][0] == str(2**62 + 1)
    assert table.frame["kind"].cat.categories.tolist() == ["z", "q", "a"]
    assert table.labels.tolist() == [3, 11]
    with pytest.raises(InputError, match="damaged"):
        read_table(file(path.read_bytes()[:-30]))


def test_a_missing_extra_names_its_install_command(workbook, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(InputError, match=r'pip install "\.\[excel\]"'):
        read_table(workbook)


def test_times_to_the_nanosecond_are_read_and_int128_is_named(tmp_path):
    arrow, polars = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
    times = arrow.array([1, 90 * 10**9 + 1], arrow.time64("ns"))
    table = arrow.table({"at": times, "y": [0, 1]})
    pytest.importorskip("pyarrow.parquet").write_table(table, path := tmp_path / "table.parquet")
    assert read_table(path)[0]["at"].tolist() == [datetime.time(), datetime.time(0, 1, 30)]
    wide = polars.DataFrame({"n": polars.Series([5, None, 2**70], dtype=polars.Int128), "y": 1})
    assert Schema.infer(wide).transform(wide).values[::2, 0].tolist() == [5, 2.0**70]
    wide.write_parquet(path)
    with pytest.raises(InputError, match="cast Int128"):
        read_table(path)


def test_polars_times_keep_their_zone():
    polars = pytest.importorskip("polars")
    X = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=9, freq="7h", tz="Asia/Tokyo")})
    schema = Schema.infer(X)
    assert (schema.transform(polars.from_pandas(X)).values == schema.transform(X).values).all()
