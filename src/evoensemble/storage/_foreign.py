"""Users' own estimators inside a model file, stored with skops rather than pickle."""

import io
import sys
import zipfile
from collections.abc import Iterable, Mapping
from importlib import metadata
from typing import Any

from evoensemble._errors import InputError, listing, notify
from evoensemble._moved import current_name
from evoensemble._warning_filters import ignoring
from evoensemble.learners._trusted import ALLOWED_TYPES
from evoensemble.storage._archive import MAX_UNPACKED_BYTES, unpacked_size

_DISTRIBUTIONS = {"sklearn": "scikit-learn"}


def installed_version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except (metadata.PackageNotFoundError, ValueError):
        return None


class ForeignWriter:
    """Stores estimators, and notes the libraries that they come from."""

    def __init__(self) -> None:
        self.libraries: dict[str, str] = {}

    def __call__(self, estimator: Any) -> bytes:
        from skops import io as skops

        try:
            content = skops.dumps(estimator)
            types = skops.get_untrusted_types(data=content)
            skops.loads(content, trusted=types)  # some objects are written but never come back
        except Exception as error:
            raise InputError(
                f"the {type(estimator).__name__} in this model cannot be saved without pickle "
                f"({error}); it may hold a lambda, a local class or a data frame"
            ) from error
        if extra := sorted(set(types) - ALLOWED_TYPES):
            notify(f"to open this file, pass load(path, trusted={extra})")
        roots = {name.partition(".")[0] for name in (*types, type(estimator).__module__, "sklearn")}
        for root in sorted(roots - sys.stdlib_module_names):
            package = _DISTRIBUTIONS.get(root, root)
            if version := installed_version(package):
                self.libraries[package] = version
        return content


class ForeignReader:
    def __init__(self, path: str, libraries: Mapping[str, str], trusted: Any) -> None:
        self._path = path
        self._trust_all = trusted is True
        self._trusted = ALLOWED_TYPES | _type_names(() if isinstance(trusted, bool) else trusted)
        self._mismatches = ", ".join(
            f"{package} {version} (here: {installed_version(package) or 'not installed'})"
            for package, version in libraries.items()
            if installed_version(package) != version
        )
        self._warned = False

    def __call__(self, content: bytes) -> Any:
        from sklearn.exceptions import InconsistentVersionWarning
        from skops import io as skops

        with zipfile.ZipFile(io.BytesIO(content)) as inner:
            if unpacked_size(inner) > MAX_UNPACKED_BYTES:
                raise ValueError("an estimator in it unpacks past the size limit")
        types = skops.get_untrusted_types(data=content)
        unknown = sorted(name for name in types if current_name(name) not in self._trusted)
        if unknown and not self._trust_all:
            raise InputError(
                f"{self._path} holds types that are not trusted by default: {listing(unknown, 50)}."
                " Loading them can run their code. If you trust the file, list them in"
                " load(path, trusted=[...]), or pass --trust for each"
            )
        saved_with = f"{self._path} holds your own estimators, saved with {self._mismatches}"
        try:
            with ignoring(InconsistentVersionWarning):
                estimator = skops.loads(content, trusted=types)
        except Exception as error:
            if self._mismatches:
                raise InputError(
                    f"{saved_with}; install that version or refit ({error})"
                ) from error
            if isinstance(error, ImportError | AttributeError):
                raise InputError(f"{self._path} needs code that is not here: {error}") from error
            raise
        if self._mismatches and not self._warned:
            self._warned = True
            notify(f"{saved_with}; if they fail or predict oddly, install that version or refit")
        return estimator


def _type_names(trusted: Any) -> set[str]:
    if trusted is None:
        return set()
    single = isinstance(trusted, str) or not isinstance(trusted, Iterable)
    return {
        current_name(each) if isinstance(each, str) else f"{each.__module__}.{each.__name__}"
        for each in ([trusted] if single else trusted)
    }
