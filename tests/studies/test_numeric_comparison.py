import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import mean_absolute_error, root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

from evoensemble import (
    EvoensembleWarning,
    GPEnsembleRegressor,
    HeterogeneousBaggingRegressor,
    InputError,
    compare,
)
from evoensemble.learners._named import FOR_NUMBERS
from tests.made_up import mixed_table

X = mixed_table(120)[0]
NOISE = np.random.default_rng(1).normal(0, 0.3, len(X))
Y = 10 + 2 * X["width"] + (X["colour"] == "red") + NOISE
PLAIN = X[["width", "noise"]].to_numpy()
OWN = {"methods": [("line", LinearRegression()), ("flat", DummyRegressor())], "n_runs": 3}
FUSERS = ["fast", "paper-average", "best-single", "average", "greedy", "stacking", "learner:linear"]
OTHERS = [
    "random-forest",
    "gradient-boosting",
    "ridge-regression",
    "bagging",
    "bagging-paper",
    "bagging-homogeneous",
]


@pytest.fixture(scope="module")
def quick_bagging():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("evoensemble.training._bagging.NUMERIC_BAGGING_POOL", [FOR_NUMBERS["tree"]])
        yield


@pytest.fixture(scope="module")
def results(quick_bagging):
    found = compare(X, Y / 1e9, methods=FUSERS + OTHERS, pool="fast", n_runs=1)
    return found.results.set_index("method")


def test_every_kind_of_method_learns_a_tiny_target(results):
    assert (results["r2"] > 0.5).all()
    assert results.loc["stacking", "rmse"] < results.loc["average", "rmse"]
    assert results.loc["best-single", "rmse"] == results.loc["learner:linear", "rmse"]


@pytest.mark.parametrize(
    ("method", "model"),
    [
        ("fast", GPEnsembleRegressor(preset="fast", random_state=0)),
        ("bagging-paper", HeterogeneousBaggingRegressor(preset="paper", random_state=0)),
    ],
)
def test_a_method_scores_as_its_estimator_does(results, method, model):
    known, unseen, y_known, y_unseen = train_test_split(X, Y / 1e9, test_size=0.3, random_state=0)
    expected = root_mean_squared_error(y_unseen, model.fit(known, y_known).predict(unseen))
    np.testing.assert_allclose(results.loc[method, "rmse"], expected, 1e-4)


def test_own_regressors_agree_with_a_loop_by_hand():
    found = compare(PLAIN, Y, metric="mae", **OWN)
    errors = found.results.pivot(index="run", columns="method", values="mae")
    for run, error in errors["line"].items():
        known, unseen, y_known, y_unseen = train_test_split(
            PLAIN, Y, test_size=0.3, random_state=run
        )
        predicted = LinearRegression().fit(known, y_known).predict(unseen)
        assert error == pytest.approx(mean_absolute_error(y_unseen, predicted), rel=1e-4)
    gap = found.tests.set_index("measure").loc["mae", "difference"]
    assert gap == pytest.approx((errors["line"] - errors["flat"]).mean())
    assert "ahead" in str(found)


def test_sets_of_any_scale_count_alike():
    found = compare({"huge": (PLAIN, Y * 1e12), "tiny": (PLAIN, Y / 1e9)}, **OWN)
    huge, tiny = found.tests.loc[found.tests["measure"] == "rmse", "difference"]
    assert huge / tiny == pytest.approx(1e21, rel=1e-3)
    assert "| line   | 1.0000 |" in str(found)
    assert "2 / 0 / 0" in str(found)
    assert f"{tiny:.3e}" in str(found)


def test_ratings_are_numbers_only_when_that_is_said():
    ratings, options = (
        Y.round().clip(8, 12).astype(int),
        {"methods": ["random-forest"], "n_runs": 1},
    )
    with pytest.warns(EvoensembleWarning, match='task="regression"'):
        assert "accuracy" in compare(PLAIN, ratings, **options).results
    for said in ({"task": "regression"}, {"metric": "r2"}):
        assert "rmse" in compare(sparse.csr_matrix(PLAIN), ratings, **options, **said).results


def test_a_file_of_prices_resumes(tmp_path):
    X.assign(price=(1000 * Y).map("${:,.2f}".format)).to_csv(
        path := tmp_path / "a.csv", index=False
    )
    options = {"methods": ["average", Ridge()], "pool": "fast", "n_runs": 1, "output": tmp_path}
    first, again = (compare(path, **options).results for _ in range(2))
    pd.testing.assert_frame_equal(first, again, check_like=True)
    assert first["rmse"].between(100, 1500).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"methods": [GaussianNB()]}, "not a regressor"),
        ({"methods": ["logitboost"]}, "for regression; choose from .*gradient-boosting"),
        ({"task": "ranking"}, "classification or regression"),
        ({"task": "regression", "metric": "accuracy"}, "is for classification"),
        ({"y": Y - 10, "metric": "rmsle"}, "data: rmsle is undefined"),
        ({"y": Y.where(Y.index > 0)}, "data: y contains NaN"),
        ({"y": 0 * Y, "task": "regression"}, "nothing to predict"),
        ({"data": {"a": (X, Y), "b": (X, Y > 10)}, "y": None}, "compare them apart"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(InputError, match=message):
        compare(**{"data": X, "y": Y, **OWN} | change)
