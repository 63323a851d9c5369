"""An estimator as a file holds it. Nothing here needs the estimator's class, or scikit-learn."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from evoensemble.model._model import Model
from evoensemble.storage._format import Unsaved, fitted_attributes, fitted_names, model_from

SCALARS = (type(None), bool, int, float, str)


@dataclass(frozen=True, eq=False)
class StoredEstimator:
    name: str  # of its class
    settings: dict[str, Any]  # the arguments of that class
    fitted: dict[str, Any]

    @classmethod
    def of(cls, model: Model, settings: Mapping[str, Any]) -> "StoredEstimator":
        plain = {name: _plain_setting(settings[name]) for name in sorted(settings)}
        return cls(model.estimator_name, plain, fitted_attributes(model))

    @cached_property
    def model(self) -> Model:
        return model_from(self.name, self.fitted)

    def holding(self, model: Model) -> "StoredEstimator":
        ours = fitted_names(self.name)
        added = {name: value for name, value in self.fitted.items() if name not in ours}
        return replace(self, fitted=fitted_attributes(model) | added)


def _plain_setting(value: Any) -> Any:
    """Pools, splitters and functions would tie the file to their libraries, so they stay out."""

    def plain(item: Any) -> bool:
        if type(item) in (tuple, list, dict):
            return all(map(plain, item.items() if isinstance(item, dict) else item))
        if isinstance(item, np.ndarray):
            return item is value and item.dtype.kind in "biuf"
        return isinstance(item, (*SCALARS, np.number, np.bool_, Unsaved))

    return value if plain(value) else Unsaved(type(value).__name__)
