"""Gradient-boosted trees, by LightGBM."""

from collections.abc import Callable
from itertools import chain, pairwise
from typing import Any, NamedTuple

import lightgbm
import numpy as np

from evoensemble.data._features import Features
from evoensemble.features._judge import best_round, fold_boosters
from evoensemble.learners._built_in import Stages, seen_labels
from evoensemble.learners._categories import with_category_values
from evoensemble.learners._encode import NATIVE, encode, fit_encoding
from evoensemble.learners._encoded_rows import EncodedRows
from evoensemble.learners._frozen._trees import IN_SET, Trees

REFIT_BELOW = 10_000  # rows; above, the tenth held out for stopping is not worth a second fit
_MANY_ROWS = 100_000
_MOST_TREES = 6000
# Other losses for a number. All but the median's give logarithms, of a target over its mean.
LOSSES: dict[str, dict[str, Any]] = {
    "": {},
    "median": {"objective": "l1"},
    "poisson": {"objective": "poisson", "metric": "l2", "poisson_max_delta_step": 0.3},
    "tweedie": {"objective": "tweedie", "metric": "l2", "tweedie_variance_power": 1.5},
    "gamma": {"objective": "gamma", "metric": "gamma_deviance"},
}


class _Stopping(NamedTuple):
    held_cells: int = 700  # rows times classes that are enough to stop by
    most_rounds: int = _MOST_TREES
    patience: float = 1.5  # rounds times the learning rate
    least_gain: float = 0.003  # of the loss
    refit_below: int = REFIT_BELOW
    out_of_time: Callable[[], bool] | None = None


_USUAL = _Stopping()
_QUICK = _Stopping(held_cells=1, most_rounds=150)
_THOROUGH = _Stopping(patience=3.0, least_gain=0.0003, refit_below=10 * REFIT_BELOW)


def shaped_trees(
    sample: EncodedRows,
    *,
    leaves: float = 1,
    rate: float = 1,
    leaf_rows: float = 1,
    bins: int = 1,
    columns: float = 0.5,
    l2: float = 1,
    random_splits: bool = False,
    category_values: bool = False,
    thorough: bool = False,
    loss: str = "",
    out_of_time: Callable[[], bool] | None = None,
) -> Stages:
    """Boosting in another shape. The first four settings scale what the table's size decides.

    A thorough fit shows every tree all the rows, and goes on for smaller gains.
    """
    front, sample = with_category_values(sample) if category_values else ((), sample)
    settings = _settings(sample, quick=False) | LOSSES[loss]
    settings |= {
        "num_leaves": max(round(leaves * settings["num_leaves"]), 2),
        "learning_rate": rate * settings["learning_rate"],
        "min_data_in_leaf": max(round(leaf_rows * settings["min_data_in_leaf"]), 1),
        "max_bin": (bins if len(sample) < _MANY_ROWS else 1) * (settings["max_bin"] + 1) - 1,
        "feature_fraction_bynode": columns,
        "lambda_l2": l2,
        "extra_trees": random_splits,
    }
    settings |= {"bagging_fraction": 1.0} if thorough else {}
    rule = (_THOROUGH if thorough else _USUAL)._replace(out_of_time=out_of_time)
    return (*front, *_early_stopped(sample, settings, rule))


def boosted_trees(sample: EncodedRows, *, quick: bool = False, loss: str = "") -> Stages:
    if sample.numeric and not quick:  # a number holds more detail than a label does
        return shaped_trees(sample, thorough=True, loss=loss)
    settings = _settings(sample, quick) | LOSSES[loss]
    return _early_stopped(sample, settings, _QUICK if quick else _USUAL)


def most_rounds(sample: EncodedRows) -> int:
    return min(_MOST_TREES // sample.n_classes + 40, 2500 if sample.numeric else 1000)


def _early_stopped(sample: EncodedRows, settings: dict[str, Any], rule: _Stopping) -> Stages:
    """Stop where the held-out loss is least, then fit that many rounds on all the rows."""
    data = _dataset(sample, settings)
    if data is None:
        return (constant_leaf(sample),)
    refit = len(sample) < rule.refit_below
    splits = sample.splits(5 if refit else 10, enough=max(rule.held_cells // sample.n_classes, 1))
    # The Poisson and Tweedie losses refuse a target that is all zeros.
    splits = [(train, held) for train, held in splits if sample.y[train].any()][:3]
    boosters = fold_boosters(data, settings, splits)
    most = min(most_rounds(sample), rule.most_rounds)
    patience = round(rule.patience / settings["learning_rate"])
    rounds = 20
    if splits:
        rounds = best_round(boosters, most, patience, rule.least_gain, out_of_time=rule.out_of_time)
    if refit or not splits:
        boosters, rounds = [lightgbm.Booster(settings, data)], round(1.1 * rounds)
        for _ in range(rounds):
            boosters[0].update()
    return (freeze_booster(boosters[0], rounds),)


def relevance(sample: EncodedRows) -> np.ndarray:
    """A factor for each column, of mean square 1, that grows with its gain in a few trees."""
    sample = sample.at_most(3000)
    settings = _settings(sample, quick=True)
    settings |= {"feature_fraction": 1.0, "feature_fraction_bynode": 0.5, "max_bin": 31}
    data = _dataset(sample, settings)
    if data is None:
        return np.ones(sample.width)
    booster = lightgbm.Booster(settings, data)
    for _ in range(max(30 // sample.n_classes, 3)):
        booster.update()
    gains = booster.feature_importance("gain").astype(np.float64)
    if not gains.sum() > 0:
        return np.ones(sample.width)
    squares = (gains / gains.mean()) ** 0.75 + 0.01
    return np.sqrt(squares / squares.mean())


def feature_importance(
    features: Features, y: np.ndarray, n_classes: int, rows: np.ndarray
) -> np.ndarray:
    """A positive number for each of the table's features, from these rows alone."""
    rows = rows[:: -(-len(rows) // 10_000)]
    importance, features = np.full(features.values.shape[1], 0.01), features.take(rows)
    seen, y = seen_labels(y[rows], n_classes)
    encoding = fit_encoding(features, NATIVE)
    if y.min() < y.max() and encoding.n_outputs:
        categorical = getattr(encoding, "categorical", encoding.numeric[:0])
        coded = tuple(range(len(encoding.numeric), encoding.n_outputs))
        sample = EncodedRows(encode(encoding, features), y, np.ones(len(y)), len(seen), 0, coded)
        importance[np.append(encoding.numeric, categorical)] = relevance(sample) ** 2
    return importance


def _settings(sample: EncodedRows, quick: bool) -> dict[str, Any]:
    rows, binary = len(sample), sample.n_classes == 2
    rate = (0.06 if rows < 1500 else 0.08) * (1.5 if sample.n_classes > 2 else 1)
    rate *= min(max(rows / _MANY_ROWS, 1) ** 0.3, 2)  # so many rows make longer steps safe
    return {
        "objective": {1: "regression", 2: "binary"}.get(sample.n_classes, "multiclass"),
        "num_class": 1 if binary else sample.n_classes,
        "learning_rate": 0.2 if quick else rate,
        "num_leaves": int(np.clip(rows**0.5 / 3, 4, 31 if quick else 63)),
        "min_data_in_leaf": int(np.clip(rows / (15 * sample.n_classes), 1, 15)),
        "feature_fraction": float(np.clip(64 / sample.width, 0.2, 1)),
        "feature_fraction_bynode": 0.5 if sample.width > 5 else 1.0,
        "bagging_fraction": 0.8 if rows >= 50 else 1.0,
        "bagging_freq": 1,
        "lambda_l2": 1.0,
        # A rare class's tiny curvature would otherwise make huge steps.
        "max_delta_step": 0.0 if sample.numeric else 4.0,
        "max_bin": 63 if rows < (3000 if sample.n_classes <= 3 else 20_000) else 255,
        "min_data_in_bin": 1 if rows < 100 else 3,
        "min_data_per_group": int(np.clip(rows / 50, 5, 100)),
        "seed": sample.seed % 2**31,
        "num_threads": 1,
        "deterministic": True,
        "force_col_wise": isinstance(sample.X, np.ndarray),
        "force_row_wise": not isinstance(sample.X, np.ndarray),
        "verbosity": -1,
    } | ({"monotone_constraints": sample.directions} if sample.monotone else {})


def _dataset(sample: EncodedRows, settings: dict[str, Any]) -> lightgbm.Dataset | None:
    """The binned rows, or None if no column can be split."""
    data = lightgbm.Dataset(
        sample.X,
        sample.y,
        weight=sample.weights,
        categorical_feature=list(sample.categorical),
        params=settings,
    ).construct()
    return data if any(data.feature_num_bin(column) for column in range(sample.width)) else None


def constant_leaf(sample: EncodedRows) -> Trees:
    """The class prior, or 0 for a scaled number, as a tree, since no other stage accepts NaN."""
    return Trees(
        roots=np.array([~0], np.int32),
        children=np.zeros((0, 2), np.int32),
        columns=np.zeros(0, np.int32),
        thresholds=np.zeros(0),
        rules=np.zeros(0, np.uint8),
        sets=np.zeros((0, 0), bool),
        leaf_starts=np.array([0, sample.n_classes], np.int32),
        leaf_outputs=np.arange(sample.n_classes, dtype=np.int32),
        leaf_values=np.array([0] if sample.numeric else np.log(sample.class_weights), np.float32),
        n_inputs=sample.width,
        n_outputs=sample.n_classes,
    )


def freeze_booster(booster: lightgbm.Booster, rounds: int | None = None) -> Trees:
    """The booster's raw scores, read from its text form."""
    text = booster.model_to_string(num_iteration=rounds).partition("end of trees")[0]
    trees = [
        dict(line.split("=", 1) for line in block.splitlines() if "=" in line)
        for block in text.split("\nTree=")[1:]
    ]

    def gather(field: str, dtype: type) -> np.ndarray:
        return np.array(" ".join(tree.get(field, "") for tree in trees).split(), dtype)

    n_leaves, n_sets = gather("num_leaves", np.int64), gather("num_cat", np.int64)
    n_splits = n_leaves - 1
    first_leaf, first_split, first_set = (np.cumsum(n) - n for n in (n_leaves, n_splits, n_sets))
    tree_of = np.repeat(np.arange(len(trees)), n_splits)
    children = np.column_stack([gather("left_child", np.int64), gather("right_child", np.int64)])
    children += np.where(children < 0, -first_leaf[tree_of, None], first_split[tree_of, None])
    # Bit 0: categorical. Bit 1: missing goes left. Bit 3: NaN was seen; if not, it counts as 0.
    flags, thresholds = gather("decision_type", np.int64), gather("threshold", np.float64)
    categorical = flags & 1 > 0
    missing_left = np.where(flags & 8, flags & 2 > 0, thresholds >= 0)
    n_outputs = booster.num_model_per_iteration()
    return Trees(
        roots=np.where(n_splits > 0, first_split, ~first_leaf).astype(np.int32),
        children=children.astype(np.int32),
        columns=gather("split_feature", np.int32),
        thresholds=thresholds + categorical * first_set[tree_of],
        rules=np.where(categorical, IN_SET, missing_left).astype(np.uint8),
        sets=_category_sets(trees),
        leaf_starts=np.arange(n_leaves.sum() + 1, dtype=np.int32),
        leaf_outputs=np.repeat(np.arange(len(trees), dtype=np.int32) % n_outputs, n_leaves),
        leaf_values=gather("leaf_value", np.float32),
        n_inputs=booster.num_feature(),
        n_outputs=n_outputs,
    )


def _category_sets(trees: list[dict[str, str]]) -> np.ndarray:
    def bit_sets(tree: dict[str, str]) -> list[list[str]]:
        words = tree.get("cat_threshold", "").split()
        bounds = [int(bound) for bound in tree.get("cat_boundaries", "").split()]
        return [words[start:stop] for start, stop in pairwise(bounds)]

    sets = list(chain.from_iterable(map(bit_sets, trees)))
    width = max(map(len, sets), default=0)
    words = np.array([each + ["0"] * (width - len(each)) for each in sets], "<u4")
    bits = np.unpackbits(words.ravel().view(np.uint8), bitorder="little")
    return bits.reshape(len(sets), 32 * width).astype(bool)
