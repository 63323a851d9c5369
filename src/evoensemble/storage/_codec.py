"""Objects to a JSON tree with raw arrays beside it, and back.

A JSON scalar stands for itself and a JSON list for a tuple. Anything else is an object whose
first key says what it is.
"""

import math
import zipfile
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from evoensemble._errors import InputError
from evoensemble.formula._formula import Formula
from evoensemble.storage._archive import read_member
from evoensemble.storage._arrays import STEPS, Unpacker, pack
from evoensemble.storage._format import check_fitted, fields_of, record_class, tag_of
from evoensemble.storage._stored import SCALARS, StoredEstimator


def _no_estimators(value: Any) -> NoReturn:
    raise ValueError("this kind of file holds plain data only")


class Encoder:
    """`store_foreign` turns a user's own estimator into bytes, and `as_stored` takes ours apart.

    Unless `compact`, arrays are stored as they are, which is quicker.
    """

    def __init__(
        self,
        store_foreign: Callable[[Any], bytes] = _no_estimators,
        as_stored: Callable[[Any], StoredEstimator | None] = lambda estimator: None,
        *,
        compact: bool = True,
    ) -> None:
        self.members: dict[str, bytes] = {}
        self._store_foreign, self._as_stored, self._compact = store_foreign, as_stored, compact
        self._arrays: dict[int, tuple[np.ndarray, Any]] = {}
        self._names: dict[tuple[str, bytes], str] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if isinstance(value, SCALARS):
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
        if (tag := tag_of(value)) is not None:
            content = {name: getattr(value, name) for name in fields_of(tag)}
            return {"record": tag, "fields": self._named(content)}
        if stored := value if isinstance(value, StoredEstimator) else self._as_stored(value):
            settings, fitted = self._named(stored.settings), self._named(stored.fitted)
            return {"model": stored.name, "settings": settings, "fitted": fitted}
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
            if array.ndim != 1 or not all(isinstance(i, (*SCALARS, np.generic)) for i in items):
                raise InputError("only text, numbers and booleans can be saved as labels")
            return {"labels": self.encode(tuple(items)), "text": array.dtype.kind == "U"}
        return pack(array, lambda content: self._member("arrays", content), self._compact)


class Decoder:
    """Checks each record as it is built. Its two functions undo those of the `Encoder`."""

    def __init__(
        self,
        archive: zipfile.ZipFile,
        load_foreign: Callable[[bytes], Any] = _no_estimators,
        as_estimator: Callable[[StoredEstimator], Any] = _no_estimators,
    ) -> None:
        self._archive, self._arrays = archive, Unpacker(archive)
        self._load_foreign, self._as_estimator = load_foreign, as_estimator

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
            case {"model": _}:
                return self._as_estimator(self.stored_estimator(tree))
            case {"skops": name}:
                return self._load_foreign(read_member(self._archive, name))
            case dict():
                raise ValueError("it holds an entry of an unknown kind")
        return tree

    def stored_estimator(self, tree: dict[str, Any]) -> StoredEstimator:
        name, fitted = tree["model"], self._named(tree["fitted"])
        check_fitted(name, fitted)
        return StoredEstimator(name, self._named(tree["settings"]), fitted)

    def _named(self, trees: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decode(tree) for name, tree in trees.items()}
