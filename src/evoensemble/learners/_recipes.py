"""Variants of the built-in learners: the genes of one, and how they mutate and cross."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from evoensemble._errors import InputError
from evoensemble.learners._boosting import shaped_trees
from evoensemble.learners._built_in import BuiltIn
from evoensemble.learners._named import BY_NAME, DEEP, RANDOM_SPLITS, SHALLOW, SHARP_NET

_HALF_TO_DOUBLE = (1, 0.5, 2)
_FOREST = {"leaf_rows": (1, 0.3, 3, 8), "tried": (1, 0.5, 2, 4)}
_BOOSTING: dict[str, tuple[Any, ...]] = {
    "leaves": (1, 0.12, 0.25, 0.5, 2, 4),
    "rate": (1, 0.3, 0.5, 1.5),
    "leaf_rows": (1, 0.1, 0.25, 3),
    "bins": (1, 4, 16),
    "columns": (0.5, 0.15, 0.3, 0.75, 1.0),
    "l2": (1, 0.05, 6, 30),
    "random_splits": (False, True),
    "thorough": (False, True),
}
# Each setting's values, the usual one first. A learner that is absent tunes itself.
GENES: dict[str, dict[str, tuple[Any, ...]]] = {
    "lgbm": _BOOSTING,
    "lgbm_random": _BOOSTING,
    "lgbm_shallow": _BOOSTING,
    "rf": _FOREST,
    "et": _FOREST,
    "svm": {"cost": (1, 0.3, 3, 10), "gamma": (1, 0.3, 0.6, 2, 4), "focus": (1, 0.5, 1.5, 2)},
    "krr": {"gamma": (1, 0.3, 3, 8), "focus": (1, 0.5, 1.5, 2), "gaussian": (False, True)},
    "gam": {"knots": (1, 0.5, 2, 4)},
    "net": {
        "width": _HALF_TO_DOUBLE,
        "depth": (2, 1, 3),
        "length": (1, 0.25, 0.5, 2, 3),
        "dropout": (0.15, 0.0, 0.3, 0.45),
        "decay": (0.3, 0.05, 1.0, 3.0),
        "noise": (0.05, 0.0, 0.15, 0.3),
        "knots": (6, 0, 3, 16),
    },
    "catboost": {"depth": (6, 2, 4, 8), "rate": (1, 0.4, 2), "l2": (3, 0.5, 15)},
    "xgboost": {"depth": (6, 2, 4, 9), "rate": (1, 0.4, 2), "l2": (1, 0.1, 10)},
}
GENES |= {f"{kind}_log": GENES[kind] for kind in ("lgbm", "krr", "gam", "net")}
GENES |= dict.fromkeys(("lgbm_deep", "lgbm_poisson", "lgbm_tweedie", "lgbm_median"), _BOOSTING)
GENES |= {"net_sharp": GENES["net"], "rbf": {"focus": GENES["krr"]["focus"]}}
_OWN_SETTINGS: dict[str, Mapping[str, Any]] = {
    "lgbm_random": RANDOM_SPLITS,
    "lgbm_shallow": SHALLOW,
    "lgbm_deep": DEEP,
    "net_sharp": SHARP_NET,
}
# The power of each setting that a fit's time follows.
_EFFORT_POWERS = {"rate": -0.8, "leaves": 0.3, "length": 1.0, "width": 1.6, "tried": 0.7}
_COLUMN_MUTATIONS = 0.2
_MORE_EFFORT = 0.3


class Recipe(NamedTuple):
    """A named learner, the settings in which it differs, and perhaps a subset of the features."""

    kind: str
    settings: tuple[tuple[str, Any], ...] = ()
    columns: tuple[int, ...] | None = None

    def learner(self, name: str) -> BuiltIn:
        base, settings = BY_NAME.get(self.kind), dict(self.settings)
        genes = GENES.get(self.kind, {})
        known = all(value in genes.get(gene, ()) for gene, value in self.settings)
        if not isinstance(base, BuiltIn) or not known:
            raise InputError(f"this version of evoensemble cannot fit the learner {name!r}")
        method = base.method
        if settings and genes is _BOOSTING:
            method = partial(shaped_trees, **getattr(method, "keywords", {}))
        factors = [
            (value / self._usual(gene)) ** _EFFORT_POWERS.get(gene, 0)
            for gene, value in self.settings
            if gene in _EFFORT_POWERS
        ]
        effort = base.effort * float(np.prod(factors))
        method = partial(method, **settings)
        return replace(base, name=name, method=method, effort=effort, columns=self.columns)

    def mutated(self, importance: np.ndarray, rng: np.random.Generator) -> "Recipe":
        """`importance` has a positive number for each feature; low ones are dropped sooner."""
        genes, settings = GENES.get(self.kind, {}), dict(self.settings)
        if len(importance) > 1 and (not genes or rng.random() < _COLUMN_MUTATIONS):
            return self._replace(columns=_some_columns(importance, rng))
        for gene in rng.permutation(list(genes))[: rng.integers(1, 4)].tolist():
            settings[gene] = genes[gene][rng.integers(len(genes[gene]))]
        if rng.random() < _MORE_EFFORT:  # slower learning seldom harms, so it is tried more often
            slower = {"rate": min, "length": max}
            settings |= {gene: pick(genes[gene]) for gene, pick in slower.items() if gene in genes}
        return self._with(settings)

    def crossed(self, other: "Recipe", rng: np.random.Generator) -> "Recipe":
        """Each gene from either parent. Learners of different kinds share only their features."""
        columns = (self.columns, other.columns)[rng.integers(2)]
        settings = dict(self.settings)
        for gene in GENES.get(self.kind, {}) if other.kind == self.kind else ():
            if rng.random() < 0.5:
                settings[gene] = dict(other.settings).get(gene, self._usual(gene))
        return self._with(settings)._replace(columns=columns)

    def _with(self, settings: Mapping[str, Any]) -> "Recipe":
        unusual = [pair for pair in sorted(settings.items()) if pair[1] != self._usual(pair[0])]
        return self._replace(settings=tuple(unusual))

    def _usual(self, gene: str) -> Any:
        return _OWN_SETTINGS.get(self.kind, {}).get(gene, GENES[self.kind][gene][0])


def _some_columns(importance: np.ndarray, rng: np.random.Generator) -> tuple[int, ...]:
    count = int(np.clip(round(rng.uniform(0.3, 0.95) * len(importance)), 1, len(importance) - 1))
    merits = np.log(importance) + rng.gumbel(size=len(importance)) / 2
    return tuple(np.sort(np.argsort(-merits)[:count]).tolist())
