"""Telling whether the code of a user's estimator has changed."""

import hashlib
import inspect
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, partial, partialmethod, singledispatchmethod
from types import CodeType, ModuleType
from typing import Any

import joblib

from evoensemble.learners._pools import nested_parts
from evoensemble.learners._protocol import Learner

_KNOWN_BY_VERSION = {
    *("evoensemble", "sklearn", "numpy", "scipy", "pandas", "numba"),
    *("lightgbm", "catboost", "xgboost", "skops", *sys.stdlib_module_names),
}
# Python's own notes on a class. Some appear only once it has been copied or inspected.
_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__doc__", "__slotnames__", "__firstlineno__", "_abc_impl"),
    *("__annotations__", "__annotations_cache__", "__dataclass_fields__", "__orig_bases__"),
}
_PARTS = (
    (property, ("fget", "fset", "fdel")),
    (cached_property | singledispatchmethod, ("func",)),
    (partial | partialmethod, ("func", "args", "keywords")),
)


def definitions(learner: Learner) -> list[Any]:
    """The classes and functions that a user's estimator is made of."""
    return [
        part if inspect.isroutine(part) or isinstance(part, type | partial) else type(part)
        for part in nested_parts(getattr(learner, "estimator", learner))
    ]


def code_digest(definition: Any) -> str:
    """A library is known by its version, and a user's own code by what it compiles to."""
    return hashlib.sha256(ascii(_described(definition, ())).encode()).hexdigest()


class LoadedCode:
    """The users' code that a worker has run. The worker never imports a module again."""

    def __init__(self) -> None:
        self._digests: dict[int, tuple[Any, str]] = {}
        self._specs: dict[str, Any] = {}

    def add(self, learner: Learner) -> None:
        if new := {id(d): d for d in definitions(learner) if id(d) not in self._digests}:
            self._digests |= {key: (each, code_digest(each)) for key, each in new.items()}
            self._specs = _module_specs() | self._specs

    def is_current(self) -> bool:
        """Any reload counts, since the estimator may call that module."""
        specs = _module_specs()
        return all(specs.get(name) is spec for name, spec in self._specs.items()) and all(
            code_digest(each) == digest for each, digest in self._digests.values()
        )


def _module_specs() -> dict[str, Any]:
    """Each import or reload makes a new one. They are read without waking lazy modules."""
    return {
        name: object.__getattribute__(module, "__dict__").get("__spec__")
        for name, module in sys.modules.copy().items()
        if issubclass(type(module), ModuleType)
    }


def _described(value: Any, within: tuple[int, ...]) -> Any:
    """Plain values that are the same in every process."""
    if value is None or isinstance(value, str | bytes | int | float | ModuleType):
        return value.__name__ if isinstance(value, ModuleType) else value
    if id(value) in within:
        return "itself"
    describe = partial(_described, within=(*within, id(value)))
    if isinstance(value, type):
        return [(_origin(each), describe(_members(each))) for each in value.__mro__]
    if isinstance(value, set | frozenset):
        return sorted(ascii(describe(each)) for each in value)
    if isinstance(value, Mapping):
        return [(describe(key), describe(each)) for key, each in value.items()]
    if isinstance(value, list | tuple):
        return [describe(each) for each in value]
    if (parts := _parts(value)) is not None:
        return type(value).__name__, describe(parts)
    try:
        state = joblib.hash(value, "sha1")
    except Exception:  # as of a lock, or an object that holds a lambda
        state = describe(getattr(value, "__dict__", None))
    kinds = [part if inspect.isroutine(part) else type(part) for part in nested_parts(value)]
    return state, describe(kinds)


def _parts(value: Any) -> list[Any] | None:
    """What a function, or a wrapper of one, is made of. None for anything else."""
    if isinstance(value, CodeType):  # it serves where there is no source, as in a notebook
        return [value.co_qualname, value.co_code, value.co_names, value.co_consts]
    if inspect.ismethod(value):
        return [value.__func__, type(value.__self__)]
    for kind, names in _PARTS:
        if isinstance(value, kind):
            return [getattr(value, name) for name in names]
    wrapped = getattr(value, "__wrapped__", None)
    if not inspect.isfunction(value):
        return None if wrapped is None else [wrapped]
    if wrapped is None and _is_library(value):
        return [_origin(value)]
    enclosed = []
    for cell in value.__closure__ or ():  # where a decorator keeps the function and its options
        with suppress(ValueError):
            enclosed.append(cell.cell_contents)
    defaults = value.__defaults__, value.__kwdefaults__
    return [_origin(value), value.__code__, defaults, enclosed, wrapped]


def _members(kind: type) -> dict[str, Any]:
    members = {} if _is_library(kind) else vars(kind)
    return {name: members[name] for name in sorted(members.keys() - _BOOKKEEPING)}


def _package(definition: Any) -> str:
    return str(definition.__module__).partition(".")[0]


def _is_library(definition: Any) -> bool:
    return _package(definition) in _KNOWN_BY_VERSION


def _origin(definition: Any) -> str:
    version = getattr(sys.modules.get(_package(definition)), "__version__", "")
    return f"{definition.__module__}.{definition.__qualname__} {version}"
