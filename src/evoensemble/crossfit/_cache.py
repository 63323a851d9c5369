"""A folder of finished jobs. Losing any of it, at any moment, costs only time."""

import hashlib
import os
import secrets
import sys
import time
from contextlib import suppress
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from evoensemble._errors import InputError, notify
from evoensemble.crossfit._code import code_digest, definitions
from evoensemble.crossfit._entries import pack, unpack
from evoensemble.crossfit._jobs import Table, is_built_in
from evoensemble.learners._protocol import Learner

_LIBRARIES = (
    *("numpy", "scipy", "pandas", "scikit-learn", "numba"),
    *("lightgbm", "catboost", "xgboost", "xgboost-cpu", "skops"),
)
_CHECKSUM_BYTES = 32
_DRAFT_LIFE_SECONDS = 3600


class Cache:
    """An entry is named by a digest of all that its job depends on, and begins with a checksum."""

    def __init__(self, folder: Path, table: Table) -> None:
        self._folder, self._table = folder, table
        self._learners: dict[str, str | None] = {}
        self._noticed: set[str] = set()
        with suppress(OSError):
            for draft in folder.glob("*.draft"):  # left by runs that were killed
                if draft.stat().st_mtime < time.time() - _DRAFT_LIFE_SECONDS:
                    draft.unlink()

    @classmethod
    def of(cls, memory: Any, table: Table) -> "Cache | None":
        location = memory.location if isinstance(memory, joblib.Memory) else memory
        if location is None:
            return None
        if not isinstance(location, str | os.PathLike) or not os.fspath(location):
            raise InputError(f"memory must be a folder's path or a joblib.Memory, not {memory!r}")
        if (folder := Path(os.fsdecode(location)).expanduser()).is_file():
            raise InputError(f"the cache {folder} is a file; name a folder")
        return cls(folder.absolute() / "evoensemble-fits", table)

    def read(self, learner: Learner, identity: tuple[Any, ...]) -> Any:
        """None if the entry is absent or damaged."""
        if (path := self._path(learner, identity)) is None:
            return None
        try:
            stored = path.read_bytes()
            content = stored[_CHECKSUM_BYTES:]
            if stored[:_CHECKSUM_BYTES] != _checksum(path, content):
                return None
            return unpack(content, _own_types(learner))
        except Exception:
            return None

    def write(self, learner: Learner, identity: tuple[Any, ...], value: Any) -> bool:
        """False if the value cannot be stored without pickle."""
        if (path := self._path(learner, identity)) is None:
            return True
        try:
            content = pack(value, _own_types(learner))
        except Exception:
            return False
        draft = path.with_name(f"{secrets.token_hex(8)}.draft")
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            # Not flushed to the disk, as other files are: the checksum tells what a crash cut off.
            draft.write_bytes(_checksum(path, content) + content)
            draft.replace(path)
        except OSError as error:
            self._notify(
                f"the cache {self._folder.parent} cannot be written ({error.strerror}); "
                "the fit goes on without adding to it"
            )
        finally:
            with suppress(OSError):
                draft.unlink()
        return True

    def _path(self, learner: Learner, identity: tuple[Any, ...]) -> Path | None:
        if learner.name not in self._learners:
            self._learners[learner.name] = self._learner_digest(learner)
        if (digest := self._learners[learner.name]) is None:
            return None
        return self._folder / f"{_digest(digest, *identity)}.fit"

    def _learner_digest(self, learner: Learner) -> str | None:
        try:
            own = () if is_built_in(learner) else (self._source_digest, *_code_of(learner))
            return _digest(self._table_digest, joblib.hash(learner, "sha1"), *own)
        except Exception:
            self._notify(
                f"learner {learner.name!r} is not cached: its settings cannot be compared between "
                "runs, as when they hold a lambda or a local class"
            )
            return None

    @cached_property
    def _table_digest(self) -> str:
        table, features, values = self._table, self._table.features, self._table.features.values
        cells = (values.data, values.indices, values.indptr) if features.is_sparse else (values,)
        columns = values.shape, features.n_categories, features.names
        labels = table.y, table.weights, table.n_classes
        return _digest(_software(), *cells, *columns, *labels, table.seed)

    @cached_property
    def _source_digest(self) -> str:
        source = self._table.features.source
        if hasattr(source, "columns"):  # how a frame is laid out in memory must not matter
            source = [
                (
                    name,
                    repr(c.dtype),
                    c.to_numpy().tolist() if c.dtype.kind == "O" else c.to_numpy(),
                )
                for name, c in source.items()
            ]
        return _digest(joblib.hash(source, "sha1"), sorted(self._table.config.items()))

    def _notify(self, message: str) -> None:
        if message not in self._noticed:
            self._noticed.add(message)
            notify(message)


def _checksum(path: Path, content: bytes) -> bytes:
    checksum = hashlib.sha256(path.name.encode())
    checksum.update(content)
    return checksum.digest()


def _digest(*parts: Any) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
            step = max(len(part) // 64, 1)  # a strided table is copied a piece at a time
            for start in range(0, len(part), step):
                digest.update(np.ascontiguousarray(part[start : start + step]).data)
        else:
            digest.update(f"{part!a}\n".encode())
    return digest.hexdigest()[:40]


@cache
def _software() -> str:
    """Our own code counts by its text, since installs from a repository share a version."""
    package = Path(__file__).parents[1]
    files = sorted(package.rglob("*.py"))
    code = (hashlib.sha256(path.read_bytes()).hexdigest() for path in files)
    return _digest(sys.version_info[:2], *map(_version, (package.name, *_LIBRARIES)), *code)


def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def _own_types(learner: Learner) -> set[str]:
    named = [each for each in definitions(learner) if hasattr(each, "__name__")]
    return {f"{getattr(each, '__module__', '')}.{each.__name__}" for each in named}


def _code_of(learner: Learner) -> list[str]:
    return sorted(set(map(code_digest, definitions(learner))))
