"""A folder of finished work. Losing any of it, at any moment, costs only time."""

import hashlib
import os
import secrets
import sys
import zipfile
from collections.abc import Collection
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from evoensemble._budget import seconds_since
from evoensemble._errors import InputError, notify
from evoensemble.learners._trusted import ALLOWED_TYPES
from evoensemble.storage._archive import archive_contents, read_archive, write_zip
from evoensemble.storage._codec import Decoder, Encoder
from evoensemble.storage._foreign import installed_version

_LIBRARIES = (
    *("numpy", "scipy", "pandas", "scikit-learn", "numba"),
    *("lightgbm", "catboost", "xgboost", "xgboost-cpu", "skops"),
)
_DRAFT_LIFE_SECONDS = 3600


class Cache:
    """An entry is found by a key of arrays and plain values, and only by the code that wrote it.

    `own_types` names the classes of the user's that an entry may hold.
    """

    def __init__(self, location: Path) -> None:
        self._folder, self._warned = location.absolute() / "evoensemble-fits", False
        with suppress(OSError):
            for draft in self._folder.glob("*.draft"):  # left by runs that were killed
                if seconds_since(draft.stat().st_mtime) > _DRAFT_LIFE_SECONDS:
                    draft.unlink()

    @classmethod
    def of(cls, memory: Any) -> "Cache | None":
        location = memory.location if isinstance(memory, joblib.Memory) else memory
        if location is None:
            return None
        if not isinstance(location, str | os.PathLike) or not os.fspath(location):
            raise InputError(f"memory must be a folder's path or a joblib.Memory, not {memory!r}")
        if (folder := Path(os.fsdecode(location)).expanduser()).is_file():
            raise InputError(f"the cache {folder} is a file; name a folder")
        return cls(folder)

    def read(self, key: tuple[Any, ...], own_types: Collection[str] = ()) -> Any:
        """None if the entry is absent or damaged."""
        path = self._path(key)
        with suppress(InputError, OSError), read_archive(path, "cache") as (manifest, archive):
            if manifest["name"] == path.name:
                return Decoder(archive, partial(_loaded, own_types)).decode(manifest["state"])
        return None

    def write(self, key: tuple[Any, ...], value: Any, own_types: Collection[str] = ()) -> bool:
        """False if the value cannot be stored without pickle."""
        path, encoder = self._path(key), Encoder(partial(_dumped, own_types), compact=False)
        try:
            manifest = {"name": path.name, "state": encoder.encode(value)}
        except Exception:
            return False
        contents = archive_contents("cache", manifest, encoder.members)
        draft = path.with_name(f"{secrets.token_hex(8)}.draft")
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            # Not flushed to the disk, as other files are: checksums tell what a crash cut off.
            with draft.open("wb") as stream:
                write_zip(stream, contents, zipfile.ZIP_STORED)
            draft.replace(path)
        except OSError as error:
            if not self._warned:
                notify(
                    f"the cache {self._folder.parent} cannot be written ({error.strerror}); "
                    "the fit goes on without adding to it"
                )
            self._warned = True
        finally:
            with suppress(OSError):
                draft.unlink()
        return True

    def _path(self, key: tuple[Any, ...]) -> Path:
        return self._folder / f"{digest_of(_software(), *key)}.fit"


def _dumped(own_types: Collection[str], estimator: Any) -> bytes:
    from skops import io as skops

    _loaded(own_types, content := skops.dumps(estimator))  # what cannot come back is not stored
    return content


def _loaded(own_types: Collection[str], content: bytes) -> Any:
    from skops import io as skops

    return skops.loads(content, trusted=[*ALLOWED_TYPES, *own_types])


def digest_of(*parts: Any) -> str:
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
    versions = map(installed_version, (package.name, *_LIBRARIES))
    return digest_of(sys.version_info[:2], *versions, *code)
