"""CatBoost and XGBoost, which the extra `boosting` installs. Their trees are frozen like ours."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from evoensemble.learners._boosting import REFIT_BELOW, constant_leaf, most_rounds
from evoensemble.learners._built_in import Stages
from evoensemble.learners._categories import with_category_values
from evoensemble.learners._encoded_rows import EncodedRows
from evoensemble.learners._frozen._trees import MISSING_LEFT, Trees, join_trees

_PATIENCE = 25

# Given training rows, the most rounds and perhaps held-out rows: the trees, and the best round.
Trainer = Callable[[EncodedRows, int, EncodedRows | None], tuple[Callable[[], Trees], int]]


def _early_stopped(sample: EncodedRows, trainer: Trainer) -> Stages:
    stages, sample = with_category_values(sample)
    refit = len(sample) < REFIT_BELOW
    splits = sample.splits(5 if refit else 10, enough=1)
    train, held = map(sample.take, splits[0]) if splits else (sample, None)
    if not (np.fmax.reduce(train.X) > np.fmin.reduce(train.X)).any():
        return (*stages, constant_leaf(sample))
    frozen, rounds = trainer(train, most_rounds(sample) if splits else 20, held)
    if refit and splits:
        frozen, _ = trainer(sample, max(round(1.15 * rounds), 15), None)
    return (*stages, frozen())


def oblivious_trees(
    sample: EncodedRows, *, depth: int = 6, rate: float = 1, l2: float = 3
) -> Stages:
    from catboost import CatBoost, Pool

    def trainer(
        train: EncodedRows, rounds: int, held: EncodedRows | None
    ) -> tuple[Callable[[], Trees], int]:
        model = CatBoost(
            {
                "loss_function": {1: "RMSE", 2: "Logloss"}.get(train.n_classes, "MultiClass"),
                "boost_from_average": False,
                "iterations": rounds,
                "depth": min(depth, int(np.log2(len(train)))),
                "learning_rate": rate * (0.08 if train.n_classes <= 2 else 0.2),
                "l2_leaf_reg": l2,
                "border_count": 32 if len(train) < 3000 else 254,
                "rsm": float(np.clip(32 / train.width, 0.05, 1)),
                "bootstrap_type": "No",
                "random_seed": train.seed,
                "thread_count": 1,
                "allow_writing_files": False,
                "logging_level": "Silent",
            }
        )
        data, watched = (
            rows and Pool(rows.X, rows.y, weight=rows.weights, thread_count=1)
            for rows in (train, held)
        )
        model.fit(data, eval_set=watched, early_stopping_rounds=held and _PATIENCE)
        return lambda: freeze_catboost(model, train.width), model.tree_count_

    return _early_stopped(sample, trainer)


def freeze_catboost(model: Any, n_inputs: int) -> Trees:
    """Its raw scores. It must have been fitted on numbers alone, without a starting bias."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        model.save_model(str(path), format="json")
        trees = json.loads(path.read_text())["oblivious_trees"]
    return join_trees([_oblivious_tree(tree, n_inputs) for tree in trees])


def _oblivious_tree(tree: dict[str, Any], n_inputs: int) -> Trees:
    levels = (tree["splits"] or [])[::-1]  # the first split is the lowest bit of a leaf's number
    n_leaves = 2 ** len(levels)
    values = np.array(tree["leaf_values"], np.float32).reshape(n_leaves, -1)
    widths = 2 ** np.arange(len(levels))
    children = np.arange(1, 2 * n_leaves - 1, dtype=np.int32).reshape(-1, 2)
    return Trees(
        roots=np.array([0 if levels else ~0], np.int32),
        children=np.where(children < n_leaves - 1, children, ~(children - n_leaves + 1)),
        columns=np.array([each["float_feature_index"] for each in levels], np.int32).repeat(widths),
        thresholds=np.array([each["border"] for each in levels], np.float32)
        .astype(np.float64)
        .repeat(widths),
        rules=np.full(n_leaves - 1, MISSING_LEFT, np.uint8),
        sets=np.zeros((0, 0), bool),
        leaf_starts=np.arange(0, values.size + 1, values.shape[1], dtype=np.int32),
        leaf_outputs=np.tile(np.arange(values.shape[1], dtype=np.int32), n_leaves),
        leaf_values=values.ravel(),
        n_inputs=n_inputs,
        n_outputs=values.shape[1],
    )


def depthwise_trees(
    sample: EncodedRows, *, depth: int = 6, rate: float = 1, l2: float = 1
) -> Stages:
    import xgboost

    def trainer(
        train: EncodedRows, rounds: int, held: EncodedRows | None
    ) -> tuple[Callable[[], Trees], int]:
        objectives, lone = {1: "reg:squarederror", 2: "binary:logistic"}, train.n_classes <= 2
        settings = {
            "objective": objectives.get(train.n_classes, "multi:softprob"),
            "num_class": 1 if lone else train.n_classes,
            "base_score": 0.0 if train.numeric else 0.5,
            "max_depth": depth,
            "eta": rate * (0.07 if lone else 0.15),
            "lambda": l2,
            "min_child_weight": 0.3,
            "subsample": 0.8 if len(train) >= 50 else 1.0,
            "colsample_bytree": float(np.clip(64 / train.width, 0.1, 0.8)),
            "colsample_bynode": 0.6,
            "max_bin": 64 if len(train) < 3000 else 256,
            "seed": train.seed,
            "nthread": 1,
            "verbosity": 0,
        }
        data, *watched = (
            xgboost.DMatrix(rows.X, rows.y, weight=rows.weights, nthread=1)
            for rows in (train, held)
            if rows is not None
        )
        booster = xgboost.train(
            settings,
            data,
            rounds,
            evals=[(rows, "held") for rows in watched],
            early_stopping_rounds=_PATIENCE if watched else None,
            verbose_eval=False,
        )
        rounds = booster.best_iteration + 1 if watched else rounds
        return lambda: freeze_xgboost(booster[:rounds]), rounds

    return _early_stopped(sample, trainer)


def freeze_xgboost(booster: Any) -> Trees:
    """Its raw scores, less the base score. It must have been fitted on numbers alone."""
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    n_inputs, n_outputs = booster.num_features(), max(model["tree_info"]) + 1
    pairs = zip(model["trees"], model["tree_info"], strict=True)
    joined = join_trees([_depthwise_tree(tree, output, n_inputs) for tree, output in pairs])
    return replace(joined, n_outputs=n_outputs)


def _depthwise_tree(tree: dict[str, Any], output: int, n_inputs: int) -> Trees:
    children = np.column_stack([tree["left_children"], tree["right_children"]])
    is_split = children[:, 0] >= 0
    index = np.where(
        is_split, np.cumsum(is_split) - 1, -np.cumsum(~is_split, dtype=np.intp)
    ).astype(np.int32)
    numbers = np.array(tree["split_conditions"], np.float32)  # a leaf has its value here
    n_leaves = np.count_nonzero(~is_split)
    return Trees(
        roots=index[:1],
        children=index[children[is_split]],
        columns=np.array(tree["split_indices"], np.int32)[is_split],
        # XGBoost goes left below its threshold, and our trees at it too.
        thresholds=np.nextafter(numbers[is_split], np.float32(-np.inf)).astype(np.float64),
        rules=np.array(tree["default_left"], np.uint8)[is_split],
        sets=np.zeros((0, 0), bool),
        leaf_starts=np.arange(n_leaves + 1, dtype=np.int32),
        leaf_outputs=np.full(n_leaves, output, np.int32),
        leaf_values=numbers[~is_split],
        n_inputs=n_inputs,
        n_outputs=output + 1,
    )
