"""The classes of ours that a file may name. Nothing else is ever imported on a file's word."""

from importlib import import_module

from evoensemble import learners
from evoensemble._records import RECORDS

MODELS = (
    "GPEnsembleClassifier",
    "HeterogeneousBaggingClassifier",
    "FormulaFusion",
    *learners.__all__,
)

# In the order of need, so that a small model does not wait for every learner's module.
_RECORD_HOMES = (
    "evoensemble.data._schema",
    "evoensemble.learners._frozen",
    "evoensemble.data._score_set",
    "evoensemble.estimators._base",
    "evoensemble.learners.classic._classifiers",
    "evoensemble.model._committee",
    "evoensemble.learners._variants",
)


def model_class(name: str) -> type:
    if name not in MODELS:
        raise ValueError(f"it holds a {name!r}, which this release does not know")
    return getattr(learners if name in learners.__all__ else import_module("evoensemble"), name)


def is_own_model(value: object) -> bool:
    """A user's subclass is not ours: its behaviour is not in the file."""
    name = type(value).__name__
    return name in MODELS and type(value) is model_class(name)


def record_class(tag: str) -> type:
    for home in _RECORD_HOMES:
        if tag not in RECORDS:
            import_module(home)
    if tag not in RECORDS:
        raise ValueError(f"it holds a {tag!r}, which this release does not know")
    return RECORDS[tag]
