"""Optional dependencies, and how to get one that is missing."""

import json
from importlib.util import find_spec

from evoensemble._errors import InputError


def is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except (ImportError, ValueError):
        return False


def install_hint(extra: str) -> str:
    """Never the bare name, which would ask a package index for a project that is not there."""
    if source := _source():
        return f'run pip install "evoensemble[{extra}] @ {source}"'
    return f'run pip install ".[{extra}]" in a clone of evoensemble'


def require_extra(module: str, extra: str, what_needs: str) -> None:
    """`what_needs` starts the sentence: "ONNX files need"."""
    if not is_installed(module):
        raise InputError(f"{what_needs} {module}: {install_hint(extra)}")


def _source() -> str | None:
    """The commit or archive that this package was installed from, as its installer recorded it."""
    from importlib import metadata  # slow to import, and only an error needs it

    try:
        origin = json.loads(metadata.distribution("evoensemble").read_text("direct_url.json") or "")
    except (metadata.PackageNotFoundError, ValueError):
        return None
    match origin:
        case {"url": url, "vcs_info": {"vcs": system, "commit_id": commit}}:
            return f"{system}+{url}@{commit}"
        case {"url": url, "archive_info": _}:
            return str(url)
    return None
