"""The pools that have names."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from evoensemble._extras import is_installed
from evoensemble.learners._bagged import CLASSIC_POOL
from evoensemble.learners._boosting import boosted_trees, shaped_trees
from evoensemble.learners._built_in import BuiltIn
from evoensemble.learners._discriminant import discriminant
from evoensemble.learners._encode import COMPRESSED, EVERY_CODE, NATIVE, STANDARD
from evoensemble.learners._forests import extra_trees, random_forest
from evoensemble.learners._kernels import laplace_ridge, support_vectors
from evoensemble.learners._linear import additive, logistic
from evoensemble.learners._nearest import nearest_neighbours
from evoensemble.learners._neural import deep_network, perceptron
from evoensemble.learners._other_boosters import depthwise_trees, oblivious_trees
from evoensemble.learners._paper import PAPER_POOL
from evoensemble.learners._protocol import Learner

RANDOM_SPLITS: dict[str, Any] = {
    "random_splits": True,
    "rate": 1.5,
    "leaf_rows": 0.25,
    "columns": 1.0,
}
SHALLOW: dict[str, Any] = {
    "leaves": 0.25,
    "rate": 1.5,
    "leaf_rows": 0.25,
    "bins": 4,
    "category_values": True,
    "thorough": True,
}

DEFAULT_POOL = (
    BuiltIn("lgbm", boosted_trees, NATIVE, "softmax", 0.15, takes_sparse=True),
    BuiltIn("lgbm_random", partial(shaped_trees, **RANDOM_SPLITS), NATIVE, "softmax", 0.14),
    BuiltIn("lgbm_shallow", partial(shaped_trees, **SHALLOW), EVERY_CODE, "softmax", 0.18),
    BuiltIn("rf", random_forest, COMPRESSED, "shares", 0.25, takes_sparse=True, most_rows=300_000),
    BuiltIn("et", extra_trees, COMPRESSED, "shares", 0.2, takes_sparse=True, most_rows=300_000),
    BuiltIn("svm", support_vectors, COMPRESSED, "softmax", 0.25, most_rows=50_000),
    BuiltIn("krr", laplace_ridge, COMPRESSED, "margin", 0.15, most_rows=50_000),
    BuiltIn("logit", logistic, STANDARD, "softmax", 0.04, takes_sparse=True, most_rows=300_000),
    BuiltIn("gam", additive, COMPRESSED, "softmax", 0.08, most_rows=100_000),
    BuiltIn("rda", discriminant, STANDARD, "softmax", 0.02, most_rows=200_000),
    BuiltIn("knn", nearest_neighbours, COMPRESSED, "shares", 0.05, most_rows=50_000),
    BuiltIn("mlp", perceptron, COMPRESSED, "softmax", 0.2, most_rows=200_000),
    BuiltIn("net", deep_network, COMPRESSED, "softmax", 0.3, most_rows=200_000),
)
# Each is named after the module that it needs.
OPTIONAL = (
    BuiltIn("catboost", oblivious_trees, EVERY_CODE, "softmax", 0.6),
    BuiltIn("xgboost", depthwise_trees, EVERY_CODE, "softmax", 0.25),
)
_DEFAULT = {learner.name: learner for learner in DEFAULT_POOL}
BY_NAME: dict[str, Learner] = {
    each.name: each for pool in (DEFAULT_POOL, OPTIONAL, CLASSIC_POOL) for each in pool
}
FAST_POOL = (
    replace(_DEFAULT["lgbm"], method=partial(boosted_trees, quick=True), effort=0.04),
    replace(_DEFAULT["logit"], method=partial(logistic, quick=True), effort=0.02),
    _DEFAULT["rda"],
    _DEFAULT["knn"],
)
_COPIES = 10


def _homogeneous(learner: BuiltIn, seed: int) -> list[BuiltIn]:
    return [
        replace(
            learner,
            name=f"{learner.name}_{copy + 1}",
            effort=learner.effort / 2,
            halves=seed * _COPIES + copy,
        )
        for copy in range(_COPIES)
    ]


# Each builds its learners from the run's seed.
POOLS: dict[str, Callable[[int], Sequence[Learner]]] = {
    "default": lambda seed: DEFAULT_POOL,
    "best": lambda seed: (*DEFAULT_POOL, *(each for each in OPTIONAL if is_installed(each.name))),
    "fast": lambda seed: FAST_POOL,
    "paper": lambda seed: PAPER_POOL,
    "classic": lambda seed: CLASSIC_POOL,
    **{f"homogeneous:{each.name}": partial(_homogeneous, each) for each in PAPER_POOL},
}
