import numpy as np
import pandas as pd
import pytest

from evoensemble import GPEnsembleClassifier, GPEnsembleRegressor, HeterogeneousBaggingClassifier


def loans(n_rows, seed=0):
    """Debt over income counts most, then the plan and the day. The rest is noise."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "debt": rng.lognormal(8, 0.5, n_rows).round(),
            "income": rng.lognormal(10, 0.5, n_rows).round(),
            "plan": rng.choice(["basic", "plus", "gold"], n_rows),
            "opened": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(900, size=n_rows), "D"),
            "noise": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            "branch": np.char.add("b", rng.integers(120, size=n_rows).astype(str)),
        }
    )
    merit = 3 * (np.log(X["debt"] / X["income"]) + 2) + 2 * (X["plan"] == "gold")
    merit += (X["opened"] - pd.Timestamp("2021-03")).dt.days / 300
    return X, merit + rng.logistic(size=n_rows)


@pytest.fixture(scope="package")
def new_rows():
    return loans(200, seed=1)[0]


@pytest.fixture(scope="package")
def fitted():
    """A function that gives each kind of model, fitted once."""
    X, number = loans(900)
    two, three = np.where(number > 0, "late", "good"), np.digitize(number, [-1, 2])
    ratio, pool = {"features": ["debt / income"]}, ["logit", "lgbm"]
    kinds = {
        "fusion": (GPEnsembleClassifier(pool, preset="fast", **ratio), two),
        "three classes": (GPEnsembleClassifier(pool, preset="fast", features="none"), three),
        "number": (GPEnsembleRegressor(["linear", "lgbm"], preset="fast", **ratio), number),
        "bagging": (HeterogeneousBaggingClassifier(["logit", "lgbm"], n_bags=6), two),
        "glass": (GPEnsembleClassifier(preset="glass", **ratio), two),
        "glass number": (GPEnsembleRegressor(preset="glass", **ratio), number),
    }
    done = {}

    def model(kind):
        if kind not in done:
            estimator, y = kinds[kind]
            done[kind] = estimator.set_params(random_state=0, n_jobs=1).fit(X, y)
        return done[kind]

    return model
