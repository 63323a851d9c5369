"""Evolves small, readable ensembles for tabular data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evoensemble._errors import EvoensembleWarning, InputError
from evoensemble._moved import resolve_former_modules
from evoensemble._version import __version__

if TYPE_CHECKING:
    from evoensemble.estimators._bagging import (
        HeterogeneousBaggingClassifier,
        HeterogeneousBaggingRegressor,
    )
    from evoensemble.estimators._feature_evolver import FeatureEvolver
    from evoensemble.estimators._files import load, save
    from evoensemble.estimators._formula_fusion import FormulaFusion, FormulaFusionRegressor
    from evoensemble.estimators._gp_ensemble import GPEnsembleClassifier, GPEnsembleRegressor
    from evoensemble.exporters._export import export
    from evoensemble.formula._formula import Formula
    from evoensemble.io._read import read_table
    from evoensemble.studies._compare import compare

__all__ = [
    "EvoensembleWarning",
    "FeatureEvolver",
    "Formula",
    "FormulaFusion",
    "FormulaFusionRegressor",
    "GPEnsembleClassifier",
    "GPEnsembleRegressor",
    "HeterogeneousBaggingClassifier",
    "HeterogeneousBaggingRegressor",
    "InputError",
    "__version__",
    "compare",
    "export",
    "load",
    "read_table",
    "save",
]

# Imported on first use, so that `--help` does not wait for the numeric stack.
_HOMES = {
    "FeatureEvolver": "estimators._feature_evolver",
    "Formula": "formula._formula",
    "FormulaFusion": "estimators._formula_fusion",
    "FormulaFusionRegressor": "estimators._formula_fusion",
    "GPEnsembleClassifier": "estimators._gp_ensemble",
    "GPEnsembleRegressor": "estimators._gp_ensemble",
    "HeterogeneousBaggingClassifier": "estimators._bagging",
    "HeterogeneousBaggingRegressor": "estimators._bagging",
    "compare": "studies._compare",
    "export": "exporters._export",
    "load": "estimators._files",
    "read_table": "io._read",
    "save": "estimators._files",
}

resolve_former_modules()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'evoensemble' has no attribute {name!r}")
    return getattr(import_module(f"evoensemble.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
