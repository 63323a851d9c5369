"""Where stored classes live now. Pickles and skops files name the module that a class had then."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# A class's name in released files, and its module today. An entry is never removed.
# A former module that still exists must go on importing the class.
_MOVED = {
    "evoensemble.bagging._committee.Committee": "evoensemble.storage._format",
    "evoensemble.bagging._committee.MajorityVote": "evoensemble.model._votes",
    "evoensemble.bagging._committee.SoftVote": "evoensemble.model._votes",
    "evoensemble.bagging._variants.View": "evoensemble.learners._variants",
    "evoensemble.bagging._variants.ViewedPredictor": "evoensemble.learners._variants",
    "evoensemble.estimators._base.Unsaved": "evoensemble.storage._format",
    "evoensemble.learners.classic._base.DeclaredClasses": "evoensemble.learners._declared_classes",
    "evoensemble.scores._score_set.ScoreSet": "evoensemble.data._score_set",
    "evoensemble.tables._rule.ColumnRule": "evoensemble.data._rule",
    "evoensemble.tables._schema.Schema": "evoensemble.data._schema",
}


def current_name(dotted_name: str) -> str:
    name = dotted_name.rpartition(".")[2]
    return f"{_MOVED[dotted_name]}.{name}" if dotted_name in _MOVED else dotted_name


class _FormerModules:
    """Python asks it last, so it answers only for modules that are gone."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        is_former = any(former.startswith(f"{name}.") for former in _MOVED)
        return ModuleSpec(name, self, is_package=True) if is_former else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for former, home in _MOVED.items():
            if (parts := former.rpartition("."))[0] == module.__name__:
                setattr(module, parts[2], getattr(import_module(home), parts[2]))


def resolve_former_modules() -> None:
    sys.meta_path.append(_FormerModules())
