"""The shape of the package, as docs/architecture.md describes it."""

import ast
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

import evoensemble

PACKAGE = Path(evoensemble.__file__).parent
# A package may import these, and whatever they may import.
IMPORTS = {
    "cli": ["studies", "report", "exporters"],
    "studies": ["estimators"],
    "report": ["inspection"],
    "estimators": ["partitioned", "inspection"],
    "partitioned": ["training", "io"],
    "training": ["crossfit", "search"],
    "crossfit": ["storage"],
    "search": ["model"],
    "inspection": ["model"],
    "exporters": ["model"],
    "storage": ["model"],
    "model": ["learners"],
    "io": ["data"],
    "learners": ["features"],
    "features": ["data"],
    "data": ["metrics"],
    "metrics": ["formula"],
    "formula": [],
}


@cache
def nodes():
    paths = sorted(PACKAGE.rglob("*.py"))
    return [(p, node) for p in paths for node in ast.walk(ast.parse(p.read_text("utf-8")))]


def imports():
    for path, node in nodes():
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from ((path, f"{node.module}.{alias.name}") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from ((path, alias.name) for alias in node.names)


def below(package):
    return {package}.union(*map(below, IMPORTS[package]))


@pytest.mark.parametrize("folder", sorted(p.parent.name for p in PACKAGE.glob("*/__init__.py")))
def test_imports_point_down(folder):
    forbidden = {*IMPORTS.keys() - below(folder), *evoensemble._HOMES}
    for path, module in imports():
        root, _, rest = module.partition(".")
        if root == "evoensemble" and path.is_relative_to(PACKAGE / folder):
            assert rest.partition(".")[0] not in forbidden, path


def test_one_module_reads_the_clock():
    readers = {path.name for path, module in imports() if module.partition(".")[0] == "time"}
    assert readers == {"_budget.py"}


def test_a_class_name_has_one_meaning():
    names = Counter(node.name for _, node in nodes() if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_public_name_resolves():
    assert all(getattr(evoensemble, name) for name in evoensemble.__all__)
