"""Saving and loading fitted models."""

import os
from dataclasses import fields
from typing import Any

from evoensemble._errors import InputError
from evoensemble._records import require
from evoensemble._version import __version__
from evoensemble.estimators._predicting import BareFusion
from evoensemble.storage._archive import read_archive, write_archive
from evoensemble.storage._codec import Decoder, Encoder
from evoensemble.storage._foreign import ForeignReader, ForeignWriter, installed_version
from evoensemble.storage._own_types import is_own_model

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "lightgbm", "numba", "pandas", "skops")


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, atomically and without pickle.

    Built-in learners are stored as plain arrays, so the file does not depend on the version of
    any library. Only your own estimators do.
    """
    from sklearn.utils.validation import check_is_fitted  # not for `load_bare_fusion` to wait for

    if not is_own_model(model):
        raise InputError(f"save takes an evoensemble model, not a {type(model).__name__}")
    check_is_fitted(model)
    foreign = ForeignWriter()
    encoder = Encoder(foreign)
    state = encoder.encode(model)
    manifest = {
        "method": type(model).__name__,
        "formula": str(model.formula_) if hasattr(model, "formula_") else None,
        "columns": list(getattr(model, "feature_names_in_", ())) or None,
        "classes": [
            label if isinstance(label, str | int | float) else str(label)
            for label in model.classes_.tolist()
        ],
        "libraries": {
            "evoensemble": __version__,
            **{name: installed_version(name) for name in _LIBRARIES},
        },
        "needs": foreign.libraries,
        "state": state,
    }
    write_archive(path, "model", manifest, encoder.members)


def load(path: str | os.PathLike[str], trusted: Any = None) -> Any:
    """Read a model that `save` wrote, with this release or any earlier one.

    Parameters
    ----------
    path : str or path
    trusted : list of classes or of their dotted names, optional
        The types of your own that the file may hold; True allows any. Loading a type can run
        its code. The error for a file that needs more lists the names.

    Raises
    ------
    InputError
        If the file is foreign, damaged, from a newer release, or holds types not trusted.
    """
    with read_archive(path, "model") as (manifest, archive):
        foreign = ForeignReader(os.fspath(path), manifest["needs"], trusted)
        model = Decoder(archive, foreign).decode(manifest["state"])
        require(is_own_model(model), "it holds no model")
    return model


def load_bare_fusion(path: str | os.PathLike[str], trusted: Any = None) -> BareFusion | None:
    """Only what a `GPEnsembleClassifier` predicts with; None if the file holds another model."""
    with read_archive(path, "model") as (manifest, archive):
        if manifest["state"]["model"] != "GPEnsembleClassifier":
            return None
        decoder = Decoder(archive, ForeignReader(os.fspath(path), manifest["needs"], trusted))
        fitted = manifest["state"]["fitted"]
        model = BareFusion(*(decoder.decode(fitted[field.name]) for field in fields(BareFusion)))
        model.check()
    return model
