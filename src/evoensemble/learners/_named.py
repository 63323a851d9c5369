"""The pools that have names."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from evoensemble.learners._bagged import CLASSIC_POOL
from evoensemble.learners._boosting import boosted_trees
from evoensemble.learners._built_in import BuiltIn
from evoensemble.learners._discriminant import discriminant
from evoensemble.learners._encode import COMPRESSED, NATIVE, STANDARD
from evoensemble.learners._forests import extra_trees, random_forest
from evoensemble.learners._kernels import laplace_ridge, support_vectors
from evoensemble.learners._linear import additive, logistic
from evoensemble.learners._nearest import nearest_neighbours
from evoensemble.learners._neural import perceptron
from evoensemble.learners._paper import PAPER_POOL
from evoensemble.learners._protocol import Learner

DEFAULT_POOL = (
    BuiltIn("lgbm", boosted_trees, NATIVE, "softmax", 0.15, takes_sparse=True),
    BuiltIn("rf", random_forest, COMPRESSED, "shares", 0.25, takes_sparse=True),
    BuiltIn("et", extra_trees, COMPRESSED, "shares", 0.2, takes_sparse=True),
    BuiltIn("svm", support_vectors, COMPRESSED, "softmax", 0.25),
    BuiltIn("krr", laplace_ridge, COMPRESSED, "margin", 0.15),
    BuiltIn("logit", logistic, STANDARD, "softmax", 0.04, takes_sparse=True),
    BuiltIn("gam", additive, COMPRESSED, "softmax", 0.08),
    BuiltIn("rda", discriminant, STANDARD, "softmax", 0.02),
    BuiltIn("knn", nearest_neighbours, COMPRESSED, "shares", 0.05),
    BuiltIn("mlp", perceptron, COMPRESSED, "softmax", 0.2),
)
_DEFAULT = {learner.name: learner for learner in DEFAULT_POOL}
BY_NAME: dict[str, Learner] = {**_DEFAULT, **{each.name: each for each in CLASSIC_POOL}}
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
    "fast": lambda seed: FAST_POOL,
    "paper": lambda seed: PAPER_POOL,
    "classic": lambda seed: CLASSIC_POOL,
    **{f"homogeneous:{each.name}": partial(_homogeneous, each) for each in PAPER_POOL},
}
