"""Small synthetic scores, tables and pools that many tests share."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from evoensemble.data._score_set import ScoreSet
from evoensemble.model._holders import model_of


def noisy_scores(n_rows=600, n_classes=3, n_learners=5, seed=0, shares=None):
    """Probabilities by name, from learners that get worse from first to last, and the labels."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(0, 1.5, (n_rows, n_classes)) + np.log(shares or 1)
    y = (truth + rng.gumbel(size=truth.shape)).argmax(axis=1)
    noise = [rng.normal(0, 0.7 + 0.2 * index, truth.shape) for index in range(n_learners)]
    return {f"m{index}": softmax(truth + each, axis=1) for index, each in enumerate(noise)}, y


def rows_of(scores, rows):
    return {name: values[rows] for name, values in scores.items()}


def score_set(scores, y, folds=None, **more):
    stacked = np.array([values.T for values in scores.values()], np.float32, order="C")
    folds = np.arange(len(y)) % 5 if folds is None else folds
    kinds, classes = ("probability",) * len(scores), tuple(range(stacked.shape[1]))
    weights = more.pop("weights", None)
    y, folds = np.asarray(y, np.int32), np.asarray(folds, np.int32)
    return ScoreSet(stacked, tuple(scores), kinds, classes, y, weights, folds, **more)


def mixed_table(n_rows=150, seed=0):
    """Numbers, a category and some missing values, with three text labels."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)).round(3), columns=["width", "height", "noise"])
    X["colour"] = rng.choice(["red", "green", "blue"], n_rows)
    merit = X["width"] + X["height"] + (X["colour"] == "red") + rng.normal(0, 0.5, n_rows)
    X.loc[::11, "height"] = np.nan
    return X, pd.Series(
        np.array(["low", "mid", "top"])[np.digitize(merit, [-0.4, 1])], name="grade"
    )


def tiny_pool():
    return [("linear", LogisticRegression()), ("bayes", GaussianNB())]


def altered(estimator, **changes):
    """A copy of a fitted ensemble, with these fields of its `Model` replaced."""
    twin = copy.copy(estimator)
    twin._hold(replace(model_of(estimator), **changes))
    return twin


def with_summary(estimator, **changes):
    return altered(estimator, summary=replace(model_of(estimator).summary, **changes))


def prices(n_rows=300, seed=0):
    """The mixed table with a skewed, positive target, whose noise grows with `noise`."""
    X, rng = mixed_table(n_rows, seed)[0], np.random.default_rng([seed, 1])
    merit = X["width"] + X["height"].fillna(0) + (X["colour"] == "red")
    error = rng.normal(0, np.where(X["noise"] > 0, 0.2, 0.04))
    return X, (1000 * np.exp(0.35 * merit + error)).rename("price")


def noisy_numbers(n_rows=600, seed=0):
    """Predictions by name, from learners that get worse from first to last, and the truth."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(50, 10, n_rows)
    said = {f"m{index}": truth + rng.normal(0, 3 + index, n_rows) for index in range(3)}
    return said | {"junk": rng.normal(50, 10, n_rows)}, truth + rng.normal(0, 2, n_rows)
