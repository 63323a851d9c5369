"""Tables whose labels follow one rule, among 20 columns of noise."""

import numpy as np
import pandas as pd

# The columns that each rule is made of.
RULES = {
    "ratio": {"debt", "income"},
    "product": {"a", "b", "c"},
    "cross": {"region", "plan"},
    "deviation": {"price", "shop"},
    "span": {"ordered", "shipped"},
}


def planted(rule, n_rows, seed=0):
    """Any other rule is pure noise."""
    rng, fixed, merit = np.random.default_rng(seed), np.random.default_rng(99), np.zeros(n_rows)
    X = pd.DataFrame(rng.normal(size=(n_rows, 16))).add_prefix("n")
    for index in range(4):
        X[f"k{index}"] = rng.choice(list("uvwxyz")[: 3 + index], n_rows)
    if rule == "ratio":
        X["income"], merit = rng.lognormal(10, 1, n_rows), rng.normal(size=n_rows)
        X["debt"] = X["income"] * np.exp(0.15 * merit)
    elif rule == "product":
        X[["a", "b", "c"]] = rng.normal(size=(n_rows, 3))
        merit = X["a"] * X["b"] * X["c"]
    elif rule == "cross":
        region, plan = rng.integers(12, size=(2, n_rows))
        X["region"], X["plan"] = np.char.add("r", region.astype(str)), 100 + 7 * plan
        merit = fixed.normal(size=(12, 12))[region, plan]
    elif rule == "deviation":
        shop, merit = rng.integers(40, size=n_rows), rng.normal(size=n_rows)
        X["shop"], X["price"] = (
            np.char.add("s", shop.astype(str)),
            fixed.normal(0, 3, 40)[shop] + merit,
        )
    elif rule == "span":
        X["ordered"] = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(1500, size=n_rows), "D")
        days = rng.integers(1, 12, n_rows)
        X["shipped"], merit = X["ordered"] + pd.to_timedelta(days, "D"), (days - 6) / 3
    return X, np.where(2.5 * merit + rng.logistic(size=n_rows) > 0, "yes", "no")


def reviews(n_rows, seed=0):
    """Only a word in the text tells the label. Some cells are empty."""
    rng = np.random.default_rng(seed)
    y, filler = rng.integers(2, size=n_rows), [f"word{number}" for number in range(300)]
    moods = [["awful", "broken", "Returned it"], ["lovely", "perfect", "Très bien"]]
    texts = [" ".join([*rng.choice(filler, 5), rng.choice(moods[label])]) for label in y]
    X = pd.DataFrame({"review": texts, "size": rng.normal(size=n_rows)})
    X.loc[::15, "review"] = None
    return X, y
