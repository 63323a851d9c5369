"""Optional dependencies, and how to get one that is missing."""

from importlib.util import find_spec

from evoensemble._errors import InputError


def is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except (ImportError, ValueError):
        return False


def install_hint(extra: str) -> str:
    return f'run pip install ".[{extra}]" in a clone of evoensemble'


def require_extra(module: str, extra: str, what_needs: str) -> None:
    """`what_needs` starts the sentence: "ONNX files need"."""
    if not is_installed(module):
        raise InputError(f"{what_needs} {module}: {install_hint(extra)}")
