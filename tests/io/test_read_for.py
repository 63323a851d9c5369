import numpy as np
import pytest

from evoensemble import InputError, read_table
from evoensemble.data._schema import Schema
from evoensemble.data._target import match_labels
from evoensemble.io._read import read_for

TRAIN = "size;code;day;y\n1,5;01;25/01/2024;NA\n2,5;1;26/02/2024;EU\n3,5;x;27/03/2024;EU\n"
FIRST_OF_FEBRUARY = 19754


def fitted(file, text, target=None):
    X, y = read_table(file(text, "train.csv"), target)
    return Schema.infer(X), y.name


@pytest.mark.parametrize(
    "text",
    [
        "size,code,day\n2.125,01,01/02/2024\n",
        "extra, DAY ,Code,size,y\nq,2024-02-01,01,2.125,EU\n",
        "New rows\nsize\tcode\tday\n2,125\t01\t01/02/2024\n",
        "2.125,01,01/02/2024\n",
        "2.125,01,01/02/2024,EU\n",
        "2.125,01,01/02/2024,\n",
        "@relation r\n@attribute size real\n@attribute code {01,1}\n@attribute day date\n@data\n"
        "2.125,01,2024-02-01\n",
    ],
)
def test_one_row_is_parsed_as_at_fit_time(file, text):
    schema, target = fitted(file, TRAIN)
    frame = read_for(schema, file(text), target=target).frame
    assert schema.transform(frame).values[:, :3].tolist() == [[2.125, 0, FIRST_OF_FEBRUARY]]


def test_no_row_is_dropped_and_labels_match_the_classes(file):
    schema, target = fitted(file, TRAIN)
    text = "id,size,code,day,y\n007,1,x,,NA\n,,,,\n009,2,new,,eu\n010,3,1,,AS\n"
    table = read_for(schema, file(text), target=target, classes=["EU", "NA"], keep_text=["ID"])
    assert table.frame["id"].fillna("").tolist() == ["007", "", "009", "010"]
    assert match_labels(table.labels, np.array(["EU", "NA"])).tolist() == [1, -1, 0, -1]
    assert table.labels.isna().tolist() == [False, True, False, False]


@pytest.mark.parametrize(("text", "label"), [("v,b,q\n", "v"), ("b,q\n", None), ("v,b,\n", "v")])
def test_a_headerless_file_whose_target_came_first(file, text, label):
    schema, target = fitted(file, "u,a,p\nv,b,q\nu,a,q\nv,b,p\n", "column 1")
    table = read_for(schema, file(text), target=target)
    assert schema.transform(table.frame).values[0, 0] == 1
    assert (None if table.labels is None else table.labels[0]) == label


@pytest.mark.parametrize("text", ["id,p,q\na,1,2\n", "p,id,q\n1,a,2\n"])
def test_a_model_fitted_on_an_array_takes_columns_in_order(file, text):
    schema = Schema.infer(np.eye(2))
    frame = read_for(schema, file(text), keep_text=["id"]).frame
    assert schema.transform(frame).values.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("size,day\n1,2024-01-01\n", "missing: 'code'"),
        ("a,b,c\n1,2,3\n", "missing: 'size', 'code', 'day'"),
        (
            "size,code,day\n1,x,\n\nbig,x,\n",
            "line 4: column 'size' should hold numbers, but has 'big'",
        ),
        ("size,code,day\n1,x,01/25/2024\n", "line 2: column 'day' should hold day-first dates"),
        ("size,code,day\n", "no rows"),
        ("1,2\n", "2 columns and no header"),
    ],
)
def test_faults_are_named(file, text, message):
    schema, target = fitted(file, TRAIN)
    with pytest.raises(InputError, match=message):
        read_for(schema, file(text), target=target)


def test_a_full_stop_after_a_category_and_points_that_may_group_thousands(file, notices):
    schema, target = fitted(file, "size,sex,y\n77516,Male,a\n83311,Female,b\n5,Male,a\n")
    frame = read_for(schema, file("size;sex\n77.516;Male.\n"), target=target).frame
    assert schema.transform(frame).values[0, 1] == schema.categories[1].index("Male")
    assert "'77.516' is read as a decimal mark; set --decimal" in notices()
