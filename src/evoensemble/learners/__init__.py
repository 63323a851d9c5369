"""Base learners. The ten classic ones are scikit-learn classifiers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evoensemble.learners.classic._classifiers import (
        C45,
        PART,
        SMO,
        DecisionStump,
        DecisionTable,
        IBk,
        NaiveBayes,
        OneR,
        RBFNetwork,
        REPTree,
    )

__all__ = [
    "C45",
    "PART",
    "SMO",
    "DecisionStump",
    "DecisionTable",
    "IBk",
    "NaiveBayes",
    "OneR",
    "RBFNetwork",
    "REPTree",
]


# Imported on first use, so that the other modules of this package do not wait for them.
def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("evoensemble.learners.classic._classifiers"), name)


def __dir__() -> list[str]:
    return __all__
