import bz2
import csv
import gzip
import io
import lzma
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoensemble import InputError, read_table
from evoensemble.data._rule import ColumnRule
from evoensemble.data._schema import Schema
from evoensemble.io import _chunks, _delimited
from evoensemble.io._read import read_for, read_frame
from evoensemble.io._read_chunks import read_chunks_for
from evoensemble.io._write import write_chunks

RULES = {
    "id": ColumnRule("dropped"),
    "town": ColumnRule("category", ("Bern", "Köln", "01")),
    "day": ColumnRule("date", parts=("days",)),
    "loose": ColumnRule("number", lenient=True),
}
SCHEMA = Schema(("id", "size", "town", "day", "loose"), True, RULES)
HEADER = "id,size,town,day,loose,y"
ROWS = [f"{i:04},{i / 8},{('Bern', '01')[i % 2]},2024-01-{i % 28 + 1:02},{i},a" for i in range(300)]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(_chunks, "CHUNK_BYTES", 701)
    monkeypatch.setattr(_delimited, "_MOST_LINES", 8)


def table(changes=(), end="\n"):
    rows = [dict(changes).get(index, row) for index, row in enumerate(ROWS)]
    return "\n".join([HEADER, *rows]) + end


def every(old, new, first=0, last=300):
    return table({i: ROWS[i].replace(old, new) for i in range(first, last)})


def zipped(data):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", data)
    return packed.getvalue()


def streamed(path, **options):
    return list(read_chunks_for(SCHEMA, str(path), target="y", **options))


def contents(frames):
    values = np.concatenate([SCHEMA.transform(frame).values for frame in frames])
    return values.tobytes(), pd.concat([frame["id"] for frame in frames]).fillna("").tolist()


LATE_ACCENT = table({250: "x,1,Köln,,1,a"})
FILES = {
    "plain": table(),
    "no last line end": table(end=""),
    "windows": table().replace("\n", "\r\n") + "\x1a",
    "old mac": table().replace("\n", "\r"),
    "marked": "\ufeff" + table(),
    "titles": "Report\n\n" + table(),
    "separator line": "sep=;\n" + table().replace(",", ";").replace(".", ","),
    "spaces": table().replace(",", "  "),
    "quoted rows": "".join(f'"{line}"\n' for line in table().splitlines()),
    "no header": table().partition("\n")[2],
    "line breaks in cells": every(",a", ',"a\n""b"",\n\nc"'),
    "stray quotes": every(",a", ',5" pipe'),
    "blank rows": table({i: ("", ",,,,,")[i % 2] for i in range(100, 240)}, "\n,,,,,\n\n\n"),
    "totals": table(dict.fromkeys(range(50, 300, 2), "Total,5,,,1,"), "\nTotal,5,,,1,\n"),
    "repeated headers": table(dict.fromkeys([3, 90, 200], HEADER)),
    "late missing words": table({200: "x,n/a,NA,-,none,"}),
    "late thousands": table({200: 'x,"1,234.5",Bern,,1,a'}),
    "units": every(",Bern", " kg,Bern"),
    "lenient": table(dict.fromkeys((2, 120, 280), "x,1,Bern,,oops,a")),
    "unseen categories": every("Bern", "Rome").replace(",01,", ",Oslo,"),
    "dates settled late": table(
        {i: f"x,1,Bern,{1 + 12 * (i == 200)}/02/2024,1,a" for i in range(300)}
    ),
    "utf-8": every("Bern", "Köln"),
    "utf-16": LATE_ACCENT.encode("utf-16"),
    "utf-16 without a mark": LATE_ACCENT.encode("utf-16-le"),
    "utf-32": LATE_ACCENT.encode("utf-32"),
    "late utf-8": LATE_ACCENT,
    "late cp1252": LATE_ACCENT.encode("cp1252"),
    "gzip": gzip.compress(table().encode()),
    "bzip2": bz2.compress(table().encode()),
    "xz": lzma.compress(table().encode()),
    "zip": zipped(table()),
}


@pytest.mark.parametrize("name", FILES)
def test_chunks_give_the_rows_and_notices_of_a_whole_read(file, notices, name):
    path = file(FILES[name])
    whole = contents([read_for(SCHEMA, str(path), target="y").frame])
    said = notices().splitlines()
    frames = streamed(path)
    assert len(frames) > 2
    assert contents(frames) == whole
    assert sorted(notices().splitlines()[len(said) :]) == sorted(said)


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "cp1252"])
def test_a_pipe_is_unpacked_and_decoded(monkeypatch, notices, pack, encoding):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Pipe(pack(LATE_ACCENT.encode(encoding)))))
    assert pd.concat(streamed("-"))["town"].tolist()[249:252] == ["01", "Köln", "01"]
    assert ("line 252 has 'Köln'" in notices()) == (encoding == "cp1252")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_may_fall_where_a_block_ends(file, encoding):
    before = table(end="\n")[:600].rpartition("\n")[0] + "\n"
    for position in range(_chunks.CHUNK_BYTES - 2, _chunks.CHUNK_BYTES + 1):
        name = "x" * (position - len(before)) + "é"
        text = f"{before}{name},1,Bern,,1,a\n" + "\n".join(ROWS)
        assert name in contents(streamed(file(text.encode(encoding))))[1]


def test_standard_input_is_read_only_as_far_as_needed(monkeypatch):
    pipe = io.BytesIO(table().encode() + "\n".join(ROWS * 20).encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(pipe))
    frames = read_chunks_for(SCHEMA, "-", target="y")
    first = next(frames)
    assert pipe.tell() < len(pipe.getvalue()) / 10
    assert len(first) + sum(map(len, frames)) == 21 * len(ROWS)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("x,big,Bern,,1,a", "line 252: column 'size' should hold numbers"),
        ("x,1,Bern,soon,1,a", "line 252: column 'day' should hold dates"),
        ("x,1,Bern", "line 252 has 3 fields"),
        ("x,1,Bern,,1,a,b", "line 252 has 7 fields"),
        ('x,1,"Bern,,1,a', "line 252 has a quote that is never closed"),
        ("x,1,Bern,01/02/2024,1,a", "the day or the month may come first"),
    ],
)
def test_a_late_fault_names_its_line(file, row, message):
    with pytest.raises(InputError, match=message):
        streamed(file(table({20: "", 250: row})))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (table({1: "x,1,Köln,,1,a"}).encode() + b"x,1,K\xf6ln,,1,a\n", "line 302 is not utf-8"),
        (gzip.compress(table().encode(), mtime=0)[:-30], "damaged or cut short"),
        (
            table({i: f"x,{i} {'kg' if i < 100 else 'g'},Bern,,1,a" for i in range(300)}),
            "line.* column 'size'",
        ),
        (
            table({i: f'x,"{f"{i},5" if i > 150 else "1,234"}",Bern,,1,a' for i in range(300)}),
            "another decimal mark or unit",
        ),
    ],
)
def test_a_file_that_changes_its_ways_is_refused(file, content, message):
    with pytest.raises(InputError, match=message):
        streamed(file(content))


@given(st.text('a," \n', max_size=30))
def test_rows_are_cut_where_the_csv_module_ends_them(text):
    lines = (text + "\nlast").splitlines(keepends=True)
    reader = csv.reader(lines, skipinitialspace=True)
    ends = [0, *(reader.line_num for _ in reader)]
    cut = _chunks._whole_rows(",").match("".join(lines).encode()).end()
    assert cut == len("".join(lines[: ends[-2]]))


def test_parquet_comes_in_chunks_of_one_type(file, tmp_path):
    X, y = read_table(file(table()))
    frame = X.assign(y=y)
    frame["id"] = pd.array([None if i == 290 else 2**60 + i for i in range(300)], "Int64")
    frame.to_parquet(path := tmp_path / "table.parquet", row_group_size=170)
    frames = streamed(path)
    assert len(frames) > 2
    assert contents(frames) == contents([read_for(SCHEMA, path, target="y").frame])
    frame.assign(size=["1"] * 270 + ["big"] * 30).to_parquet(path)
    with pytest.raises(InputError, match="line 271: column 'size'"):
        streamed(path)


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "parquet", "xlsx"])
def test_chunks_are_written_as_one_table_or_not_at_all(tmp_path, suffix):
    parts = [pd.DataFrame({"id": pd.Categorical([f"={i}" for i in range(n)])}) for n in (2, 200)]
    parts = [part.assign(p=0.5) for part in parts]
    write_chunks(parts, path := tmp_path / f"out.{suffix}")
    assert read_frame(path).frame.to_numpy().tolist() == pd.concat(parts).to_numpy().tolist()

    def failing():
        yield parts[0]
        raise InputError("a late fault")

    before = path.read_bytes()
    with pytest.raises(InputError, match="a late fault"):
        write_chunks(failing(), path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)
