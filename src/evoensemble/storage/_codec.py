"""Objects to a JSON tree with raw arrays beside it, and back.

A JSON scalar stands for itself and a JSON list for a tuple. Anything else is an object whose
first key says what it is.
"""

import math
import zipfile
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np

from evoensemble._errors import InputError
from evoensemble._records import TAGS, require
from evoensemble.formula._formula import Formula
from evoensemble.storage._archive import read_member
from evoensemble.storage._arrays import STEPS, Unpacker, pack
from evoensemble.storage._own_types import is_own_model, model_class, record_class

_SCALARS = (type(None), bool, int, float, str)


class Encoder:
    """`store_foreign` turns a user's own estimator into bytes."""

    def __init__(self, store_foreign: Callable[[Any], bytes]) -> None:
        self.members: dict[str, bytes] = {}
        self._store_foreign = store_foreign
        self._arrays: dict[int, tuple[np.ndarray, Any]] = {}
        self._names: dict[tuple[str, bytes], str] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if isinstance(value, _SCALARS):
            return value
        if type(value) is tuple:
            return [self.encode(item) for item in value]
        if type(value) is list:
            return {"list": self.encode(tuple(value))}
        if type(value) is dict:
            return {"dict": self.encode(tuple(value.items()))}
        if isinstance(value, np.ndarray):
            if id(value) not in self._arrays:  # members of an ensemble often share one
                self._arrays[id(value)] = value, self._array(value)
            return self._arrays[id(value)][1]
        if isinstance(value, Formula):
            return {"formula": str(value)}
        if type(value) in TAGS:
            content = {field.name: getattr(value, field.name) for field in fields(value)}
            return {"record": TAGS[type(value)], "fields": self._named(content)}
        if is_own_model(value):
            return self._model(value)
        return {"skops": self._member("estimators", self._store_foreign(value))}

    def _named(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: self.encode(value) for name, value in values.items()}

    def _member(self, folder: str, content: bytes) -> str:
        """Equal contents are stored once."""
        name = self._names.setdefault((folder, content), f"{folder}/{len(self.members)}")
        self.members.setdefault(name, content)
        return name

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        if array.dtype.kind not in "biufmM":
            items = array.tolist()
            if array.ndim != 1 or not all(isinstance(i, (*_SCALARS, np.generic)) for i in items):
                raise InputError("only text, numbers and booleans can be saved as labels")
            return {"labels": self.encode(tuple(items)), "text": array.dtype.kind == "U"}
        return pack(array, lambda content: self._member("arrays", content))

    def _model(self, model: Any) -> dict[str, Any]:
        settings = model.get_params(deep=False)
        left_out = {*settings, *getattr(model, "_not_saved", ())}
        fitted = {
            name: value
            for name, value in vars(model).items()
            if name not in left_out and (name.endswith("_") or name in _private_state(type(model)))
        }
        return {
            "model": type(model).__name__,
            "settings": self._named({name: _plain_setting(v) for name, v in settings.items()}),
            "fitted": self._named(fitted),
        }


def _private_state(kind: type) -> set[str]:
    """The private attributes that our classes declare; scikit-learn adds others of its own."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("evoensemble.")]
    declared = {name for base in ours for name in base.__annotations__}
    return {name for name in declared if name.startswith("_") and not hasattr(kind, name)}


def _plain_setting(value: Any) -> Any:
    """Pools, splitters and functions would tie the file to their libraries, so they stay out."""
    from evoensemble.estimators._base import Unsaved  # it brings scikit-learn

    def plain(item: Any) -> bool:
        if type(item) in (tuple, list, dict):
            return all(map(plain, item.items() if isinstance(item, dict) else item))
        if isinstance(item, np.ndarray):
            return item is value and item.dtype.kind in "biuf"
        return isinstance(item, (*_SCALARS, np.number, np.bool_, Unsaved))

    return value if plain(value) else Unsaved(type(value).__name__)


class Decoder:
    """Checks each record as it is built. `load_foreign` turns bytes into a user's estimator."""

    def __init__(self, archive: zipfile.ZipFile, load_foreign: Callable[[bytes], Any]) -> None:
        self._archive = archive
        self._load_foreign = load_foreign
        self._arrays = Unpacker(archive)

    def decode(self, tree: Any) -> Any:
        match tree:
            case list():
                return tuple(self.decode(item) for item in tree)
            case {"float": text}:
                return float(text)
            case {"list": items}:
                return list(self.decode(items))
            case {"dict": pairs}:
                return dict(self.decode(pairs))
            case {"labels": items, "text": text}:
                return np.array(self.decode(items), str if text else object)
            case dict() if not tree.keys().isdisjoint(STEPS):
                return self._arrays.unpack(tree)
            case {"formula": text}:
                try:
                    return Formula.parse(text)
                except InputError as error:  # to be reported as damage, with the file's name
                    raise ValueError(str(error)) from None
            case {"record": tag, "fields": content}:
                built = record_class(tag)(**self._named(content))
                getattr(built, "check", lambda: None)()
                return built
            case {"model": name, "settings": settings, "fitted": fitted}:
                return self._model(model_class(name), settings, fitted)
            case {"skops": name}:
                return self._load_foreign(read_member(self._archive, name))
            case dict():
                raise ValueError("it holds an entry of an unknown kind")
        return tree

    def _named(self, trees: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decode(tree) for name, tree in trees.items()}

    def _model(self, kind: type, settings: dict[str, Any], fitted: dict[str, Any]) -> Any:
        private = _private_state(kind)
        required = private - set(getattr(kind, "_not_saved", ()))
        for name in fitted:
            known = name in private or (name.endswith("_") and not hasattr(kind, name))
            require(known, f"{name!r} is not a fitted attribute")
        require(required | {"classes_"} <= set(fitted), "a fitted attribute is missing")
        model = kind(**self._named(settings))
        vars(model).update(self._named(fitted))
        require(isinstance(model.classes_, np.ndarray) and model.classes_.ndim == 1, "bad classes")
        getattr(model, "_check_loaded", lambda: None)()
        return model
