"""The explicit mapping of format 1 against the classes that it describes."""

import ast
import zipfile
from dataclasses import fields
from pathlib import Path

import pytest

import evoensemble
from evoensemble import InputError, load
from evoensemble.metrics._summary import MenuPoint, RefitFacts
from evoensemble.storage._format import RECORDS, fields_of, record_class

PACKAGE = Path(evoensemble.__file__).parent


@pytest.mark.parametrize("tag", RECORDS)
def test_a_record_has_exactly_the_listed_fields(tag):
    assert [field.name for field in fields(record_class(tag))] == fields_of(tag)


def test_every_record_class_is_listed():
    decorated = [
        ".".join([*path.relative_to(PACKAGE).with_suffix("").parts, node.name])
        for path in PACKAGE.rglob("*.py")
        if "@record" in (source := path.read_text("utf-8"))
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.ClassDef) and "record" in map(ast.unparse, node.decorator_list)
    ]
    assert sorted(decorated) == sorted(home for home, _ in RECORDS.values())


def test_the_keys_inside_a_summary_stay_as_released():
    menu_keys = {"formula", "summary", "latency", "bytes", "max_learners", "max_latency"}
    assert MenuPoint.__annotations__.keys() == menu_keys
    assert RefitFacts.__annotations__.keys() == {
        "seed",
        "rows",
        "digest",
        "built_in",
        "recipes",
        "features",
        "monotone",
        "refitted",
        "rows_seen",
    }


def test_a_record_that_is_not_listed_is_refused(tmp_path):
    source, path = Path(__file__).parent / "fixtures" / "v1" / "c45.evo", tmp_path / "model.evo"
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'"classic_tree"', b'"no_such_record"'))
    with pytest.raises(InputError, match="'no_such_record', which this release does not know"):
        load(path)
