import ast
from pathlib import Path

import pytest

import evoensemble

PACKAGE = Path(evoensemble.__file__).parent
LAYERS = [
    *("cli", "report", "studies", "storage", "estimators", "fusion", "bagging", "formula"),
    *("scores", "learners", "tables", "metrics"),
]


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("folder", sorted(p.parent.name for p in PACKAGE.glob("*/__init__.py")))
def test_imports_point_down(folder):
    forbidden = {*LAYERS[: LAYERS.index(folder)], *evoensemble._HOMES}
    for path in (PACKAGE / folder).rglob("*.py"):
        for module in imported_modules(path):
            root, _, rest = module.partition(".")
            assert root != "evoensemble" or rest.partition(".")[0] not in forbidden, path


def test_every_public_name_resolves():
    assert all(getattr(evoensemble, name) for name in evoensemble.__all__)
