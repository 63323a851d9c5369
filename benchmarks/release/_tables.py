"""Made-up tables and scores. They import nothing of the package, so every commit gets the same."""

import numpy as np
import pandas as pd
from scipy.special import softmax


def table(n_rows, n_classes=3, noise=0.5, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)).round(3), columns=[*"abcd"])
    X["colour"] = rng.choice(["red", "green", "blue"], n_rows)
    merit = X["a"] + X["b"] * X["c"] + (X["colour"] == "red") + rng.normal(0, noise, n_rows)
    X.loc[::11, "b"] = np.nan
    edges = np.quantile(merit, np.linspace(0, 1, n_classes + 1)[1:-1] ** 0.7)
    return X, pd.Series(np.array(["low", "mid", "top"])[np.digitize(merit, edges)], name="grade")


def scores(n_rows, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.normal(0, 1.5, (n_rows, n_classes))
    y = (truth + rng.gumbel(size=truth.shape)).argmax(axis=1)
    noisy = (truth + rng.normal(0, 0.7 + 0.2 * index, truth.shape) for index in range(6))
    return {f"m{index}": softmax(each, axis=1) for index, each in enumerate(noisy)}, y
