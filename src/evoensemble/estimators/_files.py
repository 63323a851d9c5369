"""Saving and loading estimators. scikit-learn is imported only once an estimator is built."""

import os
from dataclasses import replace
from importlib import import_module
from typing import Any

from evoensemble import learners
from evoensemble._errors import InputError
from evoensemble._records import require
from evoensemble.model._holders import is_ours, model_of
from evoensemble.storage._format import fitted_names
from evoensemble.storage._model_file import read_model, write_model
from evoensemble.storage._stored import StoredEstimator


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, atomically and without pickle.

    Built-in learners are stored as plain arrays, so the file does not depend on the version of
    any library. Only your own estimators do.

    Parameters
    ----------
    model : fitted estimator
        One of the ensembles, or a classic learner.
    path : str or path
        The file to write. Its name usually ends in .evo.

    Raises
    ------
    InputError
        If the model is not one of ours, or holds an estimator that only pickle could store.

    See Also
    --------
    load : Read the file.

    Examples
    --------
    >>> from evoensemble import save
    >>> from evoensemble.learners import DecisionStump
    >>> save(DecisionStump().fit([[1], [2], [8], [9]], ["no", "no", "yes", "yes"]), "stump.evo")
    """
    if (stored := as_stored(model)) is None:
        raise InputError(f"save takes an evoensemble model, not a {type(model).__name__}")
    write_model(stored, path, as_stored)


def load(path: str | os.PathLike[str], trusted: Any = None) -> Any:
    """Read a model that `save` wrote, with this release or any earlier one.

    Parameters
    ----------
    path : str or path
        The file, from `save` or from the command line.
    trusted : list of classes or of their dotted names, optional
        The types of your own that the file may hold; True allows any. Loading a type can run
        its code. The error for a file that needs more lists the names.

    Returns
    -------
    estimator
        Fitted, and of the class that was saved.

    Raises
    ------
    InputError
        If the file is foreign, damaged, from a newer release, or holds types not trusted.

    Examples
    --------
    >>> from evoensemble import load, save
    >>> from evoensemble.learners import DecisionStump
    >>> save(DecisionStump().fit([[1], [2], [8], [9]], ["no", "no", "yes", "yes"]), "stump.evo")
    >>> load("stump.evo").predict([[7]]).tolist()
    ['yes']
    """
    return read_model(path, trusted, as_estimator, as_estimator)


def load_stored(path: str | os.PathLike[str], trusted: Any = None) -> StoredEstimator:
    """For commands, whose start-up would nearly double if they imported scikit-learn."""
    return read_model(path, trusted, as_estimator)


def save_stored(stored: StoredEstimator, path: str | os.PathLike[str]) -> None:
    write_model(stored, path, as_stored)


def as_stored(estimator: Any) -> StoredEstimator | None:
    """None if it is not ours."""
    if not is_ours(estimator):
        return None
    stored = StoredEstimator.of(model_of(estimator), estimator.get_params(deep=False))
    added = {name: value for name, value in vars(estimator).items() if name.endswith("_")}
    return replace(stored, fitted=stored.fitted | added)


def as_estimator(stored: StoredEstimator) -> Any:
    home = learners if stored.name in learners.__all__ else import_module("evoensemble")
    kind = getattr(home, stored.name)
    for name in stored.fitted.keys() - set(fitted_names(stored.name)):
        require(not hasattr(kind, name), f"{name!r} is not a fitted attribute")
    estimator = kind(**stored.settings)
    estimator.__setstate__(dict(stored.fitted))
    return estimator
