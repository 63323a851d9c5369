"""The pools that have names."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from evoensemble._extras import is_installed
from evoensemble.data._numeric_target import NumericTarget
from evoensemble.learners._bagged import CLASSIC_POOL
from evoensemble.learners._boosting import boosted_trees, shaped_trees
from evoensemble.learners._built_in import BuiltIn
from evoensemble.learners._discriminant import discriminant
from evoensemble.learners._encode import COMPRESSED, EVERY_CODE, NATIVE, STANDARD
from evoensemble.learners._forests import extra_trees, random_forest, single_tree
from evoensemble.learners._glass import GLASS_LEARNER
from evoensemble.learners._kernels import laplace_ridge, support_vectors
from evoensemble.learners._linear import additive, linear_model
from evoensemble.learners._nearest import nearest_neighbours
from evoensemble.learners._neural import deep_network, perceptron
from evoensemble.learners._other_boosters import depthwise_trees, oblivious_trees
from evoensemble.learners._paper import PAPER_POOL
from evoensemble.learners._protocol import Learner
from evoensemble.learners._target_scale import Transform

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

_Monotone = partial(BuiltIn, takes_monotone=True)
DEFAULT_POOL = (
    _Monotone("lgbm", boosted_trees, NATIVE, "softmax", 0.15, takes_sparse=True),
    _Monotone("lgbm_random", partial(shaped_trees, **RANDOM_SPLITS), NATIVE, "softmax", 0.14),
    _Monotone("lgbm_shallow", partial(shaped_trees, **SHALLOW), EVERY_CODE, "softmax", 0.18),
    _Monotone(
        "rf", random_forest, COMPRESSED, "shares", 0.25, takes_sparse=True, most_rows=300_000
    ),
    _Monotone("et", extra_trees, COMPRESSED, "shares", 0.2, takes_sparse=True, most_rows=300_000),
    BuiltIn("svm", support_vectors, COMPRESSED, "softmax", 0.25, most_rows=50_000),
    BuiltIn("krr", laplace_ridge, COMPRESSED, "margin", 0.15, most_rows=50_000),
    _Monotone(
        "logit", linear_model, STANDARD, "softmax", 0.04, takes_sparse=True, most_rows=300_000
    ),
    BuiltIn("gam", additive, COMPRESSED, "softmax", 0.08, most_rows=100_000),
    BuiltIn("rda", discriminant, STANDARD, "softmax", 0.02, most_rows=200_000),
    BuiltIn("knn", nearest_neighbours, COMPRESSED, "shares", 0.1, most_rows=50_000),
    BuiltIn("mlp", perceptron, COMPRESSED, "softmax", 0.2, most_rows=200_000),
    BuiltIn("net", deep_network, COMPRESSED, "softmax", 0.3, most_rows=200_000),
)
# Each is named after the module that it needs.
OPTIONAL = (
    BuiltIn("catboost", oblivious_trees, EVERY_CODE, "softmax", 0.6),
    BuiltIn("xgboost", depthwise_trees, EVERY_CODE, "softmax", 0.25),
)
_DEFAULT = {learner.name: learner for learner in DEFAULT_POOL}


def _variant(base: str, name: str, transform: Transform = "plain", **settings: Any) -> BuiltIn:
    learner = _DEFAULT[base]
    method = partial(learner.method, **settings)
    return replace(learner, name=name, method=method, transform=transform)


DEEP: dict[str, Any] = SHALLOW | {"leaves": 1.5, "rate": 1}
SHARP_NET: dict[str, Any] = {"dropout": 0.03, "noise": 0.01, "decay": 0.1, "length": 2}
NUMERIC_POOL = (
    *(_DEFAULT[name] for name in ("lgbm", "lgbm_random", "lgbm_shallow")),
    replace(_variant("lgbm_shallow", "lgbm_deep", **DEEP), effort=0.35),
    *(_DEFAULT[name] for name in ("et", "krr")),
    _variant("krr", "rbf", gaussian=True),
    _variant("logit", "linear"),
    *(_DEFAULT[name] for name in ("gam", "knn", "net")),
    replace(_variant("net", "net_sharp", **SHARP_NET), effort=0.5),
)
_ON_LOGS = tuple(_variant(name, f"{name}_log", "log") for name in ("lgbm", "krr", "gam", "net"))
_POISSON = _variant("lgbm", "lgbm_poisson", "ratio", loss="poisson")
_TWEEDIE = _variant("lgbm", "lgbm_tweedie", "ratio", loss="tweedie")
_MEDIAN = replace(_variant("lgbm", "lgbm_median", loss="median"), takes_monotone=False)
_TREES = tuple(
    _Monotone(
        name, partial(single_tree, **settings), COMPRESSED, "identity", 0.008, takes_sparse=True
    )
    for name, settings in (
        ("tree", {"min_samples_leaf": 2}),
        ("tree_smooth", {"min_samples_leaf": 5, "max_features": 0.5}),
        ("tree_random", {"splitter": "random"}),
    )
)
FOR_CLASSES: dict[str, Learner] = {
    each.name: each for pool in (DEFAULT_POOL, OPTIONAL, CLASSIC_POOL) for each in pool
}
FOR_NUMBERS: dict[str, Learner] = {
    each.name: each
    for each in (
        *NUMERIC_POOL,
        *_ON_LOGS,
        _POISSON,
        _TWEEDIE,
        _MEDIAN,
        _DEFAULT["rf"],
        *_TREES,
        *OPTIONAL,
    )
}
FOR_CLASSES[GLASS_LEARNER.name] = FOR_NUMBERS[GLASS_LEARNER.name] = GLASS_LEARNER
BY_NAME = FOR_CLASSES | FOR_NUMBERS
FAST_POOL = (
    replace(_DEFAULT["lgbm"], method=partial(boosted_trees, quick=True), effort=0.04),
    replace(_DEFAULT["logit"], method=partial(linear_model, quick=True), effort=0.02),
    replace(_DEFAULT["rda"], method=partial(discriminant, quick=True)),
    replace(_DEFAULT["knn"], method=partial(nearest_neighbours, quick=True), effort=0.05),
)
# Bagging fits each many times, so they are quick.
NUMERIC_BAGGING_POOL = (
    *_TREES,
    FAST_POOL[0],
    replace(FAST_POOL[1], name="linear"),
    *(_DEFAULT[name] for name in ("gam", "knn", "krr")),
)
# None of the classic ten can be made monotone.
MONOTONE_BAGGING_POOL = (*(replace(each, link="shares") for each in _TREES), *FAST_POOL[:2])
_COPIES = 10


def plain_linear(numeric: bool) -> BuiltIn:
    return replace(FAST_POOL[1], name="linear" if numeric else "logit", plain=True)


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


def _installed() -> list[BuiltIn]:
    return [each for each in OPTIONAL if is_installed(each.name)]


def _suited_to(target: NumericTarget) -> list[BuiltIn]:
    """Learners for the shape of this target, and for its metric; the likeliest to help first."""
    metric, suited = target.fitted_for, list[BuiltIn]()
    if metric in ("mae", "mape"):
        suited.append(_MEDIAN)
    if target.least >= 0 and (target.skewed or target.many_zeros or metric not in ("rmse", "mae")):
        suited += [_TWEEDIE] * target.many_zeros
        suited += [_POISSON, *_ON_LOGS[:-1]] if metric in ("rmse", "poisson_deviance") else _ON_LOGS
    return suited


def _fast_for(target: NumericTarget) -> list[BuiltIn]:
    boosting, linear, _, neighbours = FAST_POOL
    quick: dict[str, Any] = {"quick": True}
    suited = [
        replace(each, method=partial(each.method, **quick), effort=boosting.effort)
        for each in _suited_to(target)[:1]
    ]
    return [boosting, replace(linear, name="linear"), neighbours, *suited]


# The fusion paper's learners are classifiers, so its method takes the default ones for a number.
NUMERIC_POOLS: dict[str, Callable[[NumericTarget], Sequence[Learner]]] = {
    "default": lambda target: (*NUMERIC_POOL, *_suited_to(target)),
    "best": lambda target: (*NUMERIC_POOL, *_suited_to(target), *_installed()),
    "fast": _fast_for,
    "glass": lambda target: (GLASS_LEARNER,),
    "paper": lambda target: NUMERIC_POOL,
}
# Each builds its learners from the run's seed.
POOLS: dict[str, Callable[[int], Sequence[Learner]]] = {
    "default": lambda seed: DEFAULT_POOL,
    "best": lambda seed: (*DEFAULT_POOL, *_installed()),
    "fast": lambda seed: FAST_POOL,
    "glass": lambda seed: (GLASS_LEARNER,),
    "paper": lambda seed: PAPER_POOL,
    "classic": lambda seed: CLASSIC_POOL,
    **{f"homogeneous:{each.name}": partial(_homogeneous, each) for each in PAPER_POOL},
}
