import datetime
from dataclasses import replace

import numpy as np
import openpyxl
import pytest

from evoensemble import read_table
from evoensemble.data._schema import Schema
from evoensemble.io._read import read_for

PERCENTS = list(range(5, 65, 2))


@pytest.fixture
def sheet(tmp_path):
    def write(cells, number_format=None):
        book = openpyxl.Workbook()
        for row in [("share", "y"), *((cell, "uv"[i % 2]) for i, cell in enumerate(cells))]:
            book.active.append(row)
        for cell in book.active["A"][1:] if number_format else ():
            cell.number_format = number_format
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


def text(file, cells):
    return file("share,y\n" + "".join(f"{cell},u\n" for cell in cells))


def fitted(path):
    return Schema.infer(read_table(path)[0])


def fed(schema, path):
    return schema.transform(read_for(schema, path, target="y").frame).values[:, 0]


@pytest.mark.parametrize("stray", [[], ["pending"]])
@pytest.mark.parametrize(
    ("number_format", "scale"), [("0%", 100), ("0.0%;[Red]-0.0%", 100), ('0"%"', 1), (r"0\%", 1)]
)
def test_percent_cells_and_percent_text_are_one_value(file, sheet, number_format, scale, stray):
    book = sheet([each / scale for each in PERCENTS] + stray, number_format)
    csv = text(file, [f"{each}%" for each in PERCENTS] + stray)
    for schema in (fitted(book), fitted(csv)):
        np.testing.assert_allclose(fed(schema, book), fed(schema, csv))
        assert fed(schema, book)[1] / fed(schema, book)[0] == pytest.approx(7 / 5)


def test_a_percent_cell_keeps_its_value_also_beside_typed_text(sheet):
    X, _ = read_table(sheet([0.12, "50%", 0.3], "0%"))
    assert X["share"].tolist() == [0.12, 0.5, 0.3]


def test_a_model_of_format_1_is_fed_as_it_was(sheet):
    old = replace(Schema.infer(read_table(sheet([1, 2, 4]))[0]), notated=False)
    assert fed(old, sheet([0.12, "50%", "30%"], "0%")).tolist() == [0.12, 50, 30]


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        ([datetime.time(), datetime.time(13, 45, 1, 500_000)], [0, 49_501.5]),
        ([datetime.timedelta(hours=hours) for hours in (2, 26, 72)], [7200, 93_600, 259_200]),
    ],
)
def test_times_and_durations_are_seconds(sheet, cells, seconds):
    assert fed(fitted(sheet(cells)), sheet(cells)).tolist() == seconds
