"""The quick model whose residuals rate terms, and whose held-out loss guards them."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import lightgbm
import numpy as np

from evoensemble.data._features import Features
from evoensemble.data._splits import Split
from evoensemble.features._additive import fit_additive
from evoensemble.features._objective import Folds, Objective

_N_FOLDS, _STRIDE, _PATIENCE, _MOST_ROUNDS = 3, 5, 15, 200
_MOST_CATEGORIES = 32  # more are left to target statistics


class Judged(NamedTuple):
    raw: np.ndarray  # (rows, outputs): out of fold, and for validation rows the folds' mean
    predict: Callable[[np.ndarray], np.ndarray]
    importance: np.ndarray  # of each feature


def _raw(booster: lightgbm.Booster, X: np.ndarray, rounds: int) -> np.ndarray:
    return np.reshape(
        booster.predict(X, num_iteration=rounds, raw_score=True, num_threads=1), (len(X), -1)
    )


def additive_judge(
    features: Features, objective: Objective, folds: Folds, n_known: int, seed: int
) -> Judged | None:
    """It has so few parameters that its own rows' residuals will do."""
    known = features.take(np.arange(n_known)), objective.take(slice(n_known))
    fitted = fit_additive(*known, thorough=False)
    return Judged(fitted.predict(features.values), fitted.predict, fitted.evidence)


def boosted_judge(
    features: Features, objective: Objective, folds: Folds, n_known: int, seed: int
) -> Judged | None:
    """Cross-fitted on the first `n_known` rows; the others validate. None if that cannot be."""
    X, n_categories = features.values, features.n_categories
    known, n_classes = objective.take(slice(n_known)), objective.n_classes
    settings = {
        "objective": {1: "regression", 2: "binary"}.get(n_classes, "multiclass"),
        "num_class": n_classes if n_classes > 2 else 1,
        "learning_rate": 0.1 if n_known < 2000 else 0.15,
        "num_leaves": int(np.clip(n_known**0.5 / 5, 6, 24)),
        "min_data_in_leaf": int(np.clip(n_known / 60, 5, 20)),
        "feature_fraction_bynode": 0.6 if X.shape[1] > 5 else 1.0,
        "lambda_l2": 3.0,
        "max_delta_step": 4.0,
        "max_bin": 63,
        "min_data_per_group": 20,
        "seed": seed % 2**31,
        "num_threads": 1,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
    coded = np.flatnonzero((n_categories > 0) & (n_categories <= _MOST_CATEGORIES)).tolist()
    data = lightgbm.Dataset(
        X[:n_known], known.y, weight=known.weights, categorical_feature=coded, params=settings
    ).construct()
    coarse = folds.take(np.arange(n_known)).coarse(_N_FOLDS)
    held = [np.flatnonzero(coarse == fold) for fold in np.unique(coarse)]
    if len(held) < 2 or not any(map(data.feature_num_bin, range(X.shape[1]))):
        return None
    splits = [(np.setdiff1d(np.arange(n_known), rows), rows) for rows in held]
    boosters = fold_boosters(data, settings, splits)
    rounds = best_round(boosters, _MOST_ROUNDS, _PATIENCE, 0.001, _STRIDE)
    raw = np.empty((len(X), objective.wanted.shape[1]))
    for booster, rows in zip(boosters, held, strict=True):
        raw[rows] = _raw(booster, X[rows], rounds)

    def predict(rows: np.ndarray) -> np.ndarray:
        return np.mean([_raw(each, rows, rounds) for each in boosters], axis=0)

    raw[n_known:] = predict(X[n_known:])
    return Judged(raw, predict, np.sum([b.feature_importance("gain") for b in boosters], axis=0))


def fold_boosters(
    data: lightgbm.Dataset, settings: dict[str, Any], splits: Iterable[Split]
) -> list[lightgbm.Booster]:
    """For `best_round`: one for each split, with no trees yet."""
    boosters = []
    for train, held in splits:
        boosters.append(lightgbm.Booster(settings, data.subset(train.tolist())))
        boosters[-1].add_valid(data.subset(held.tolist()), "held")
    return boosters


def best_round(
    boosters: list[lightgbm.Booster],
    most: int,
    patience: int,
    least_gain: float,
    stride: int = 4,
    out_of_time: Callable[[], bool] | None = None,
) -> int:
    """Boost them in step, and look at their mean held-out loss every `stride` rounds."""
    best, least = 1, np.inf
    # A standardised number's error may be small and still worth reducing.
    negligible = 1e-4 if boosters[0].params["objective"] in ("binary", "multiclass") else 1e-7
    for done in range(stride, most + 1, stride):
        loss = 0.0
        for booster in boosters:
            for _ in range(stride):
                booster.update()
            loss += booster.eval_valid()[0][2] / len(boosters)
        if loss < least * (1 - least_gain) - negligible:
            best, least = done, loss
        if done - best >= max(patience, 1) or (out_of_time and out_of_time()):
            break
    return best
