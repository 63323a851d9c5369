"""Model files."""

import os
from collections.abc import Callable
from typing import Any

from evoensemble._records import require
from evoensemble._version import __version__
from evoensemble.storage._archive import read_archive, write_archive
from evoensemble.storage._codec import Decoder, Encoder
from evoensemble.storage._foreign import ForeignReader, ForeignWriter, installed_version
from evoensemble.storage._stored import StoredEstimator

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "lightgbm", "numba", "pandas", "skops")


def write_model(
    stored: StoredEstimator,
    path: str | os.PathLike[str],
    as_stored: Callable[[Any], StoredEstimator | None] = lambda estimator: None,
) -> None:
    """`as_stored` takes apart any estimator of ours that is a member of this one."""
    foreign, model = ForeignWriter(), stored.model
    encoder = Encoder(foreign, as_stored)
    state = encoder.encode(stored)
    manifest = {
        "method": stored.name,
        "formula": None if model.formula is None else str(model.formula),
        "columns": list(model.schema.columns) if model.schema.named else None,
        "classes": list(model.target.plain_classes),
        "libraries": {
            "evoensemble": __version__,
            **{name: installed_version(name) for name in _LIBRARIES},
        },
        "needs": foreign.libraries,
        "state": state,
    }
    write_archive(path, "model", manifest, encoder.members)


def read_model(
    path: str | os.PathLike[str],
    trusted: Any,
    as_estimator: Callable[[StoredEstimator], Any],
    finish: Callable[[StoredEstimator], Any] = lambda stored: stored,
) -> Any:
    """`as_estimator` builds any estimator of ours that is a member of this one.

    What goes wrong in `finish` counts as damage too.
    """
    with read_archive(path, "model") as (manifest, archive):
        foreign = ForeignReader(os.fspath(path), manifest["needs"], trusted)
        state = manifest["state"]
        require(isinstance(state, dict) and "model" in state, "it holds no model")
        return finish(Decoder(archive, foreign, as_estimator).stored_estimator(state))
