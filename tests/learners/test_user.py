import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from evoensemble.data._features import Features
from evoensemble.data._schema import Schema
from evoensemble.learners._pools import resolve_pool
from evoensemble.learners._protocol import NotApplicable
from tests.floors import OLD_SCIKIT_LEARN

Y = np.arange(90) % 3
FRAME = pd.DataFrame(
    {"size": np.r_[np.nan, np.linspace(1, 2, 89)], "colour": np.array(["b", "g", "r"])[Y]}
)
MIXED = Features(np.column_stack([FRAME["size"], Y]), np.array([0, 3], np.int32), (), FRAME)


class Recorder(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        self.X_, self.y_, self.weights_, self.classes_ = X, y, sample_weight, np.unique(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.classes_[-1])


class Unweighted(Recorder):
    def fit(self, X, y):
        return super().fit(X, y)


class Duck:
    def fit(self, X, y):
        pass

    def predict(self, X):
        return np.ones(len(X), int)


def numeric(X):
    return Features(X, np.zeros(X.shape[1], np.int32), (), X)


def fit(estimator, features=MIXED, y=Y, weights=None, n_classes=3, seed=0):
    with threadpool_limits(1):
        predictor = resolve_pool([estimator])[0].fit(features, y, weights, n_classes, seed)
    predictor.check()
    return predictor


@pytest.mark.filterwarnings("error", "ignore:scipy.optimize:DeprecationWarning")
@pytest.mark.parametrize(
    ("estimator", "kind"),
    [
        (LogisticRegression(), "probability"),
        (SVC(decision_function_shape="ovo"), "margin"),
        (RidgeClassifier(), "margin"),
        (KNeighborsClassifier(), "probability"),
        (MultinomialNB(), "probability"),
        (RandomForestClassifier(5), "probability"),
        (HistGradientBoostingClassifier(max_iter=5), "probability"),
        (LGBMClassifier(n_estimators=5, min_data_per_group=5, verbose=-1), "probability"),
        (GridSearchCV(SVC(), {"C": [1]}, cv=2), "margin"),
        (make_pipeline(StandardScaler(), LogisticRegression()), "probability"),
        (VotingClassifier([("a", KNeighborsClassifier()), ("b", SVC())]), "probability"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_categories_gaps_weights_and_an_absent_class(estimator, kind):
    y = np.array([0, 2, 3])[Y]
    predictor = fit(estimator, y=y, weights=np.linspace(1, 2, 90), n_classes=4)
    scores = predictor.scores(MIXED)
    assert predictor.kind == kind
    assert (scores.argmax(axis=1) == y).mean() > 0.95
    assert (scores[:, 1] <= scores.min(axis=1)).all()
    assert not hasattr(estimator, "n_features_in_")


def test_a_binary_margin_favours_the_second_class():
    scores = fit(SVC(), y=Y // 2, n_classes=2).scores(MIXED)
    assert (scores[:, 0] == -scores[:, 1]).all()
    assert ((scores[:, 1] > 0) == (Y == 2)).all()


@pytest.mark.parametrize("estimator", [Recorder(), Duck()])
def test_labels_become_probabilities(estimator):
    assert fit(estimator, y=Y // 2 * 2).scores(MIXED).tolist() == [[0, 0, 1]] * 90


def test_one_class_needs_no_estimator():
    predictor = fit(SVC(), y=np.ones(90, int))
    assert (predictor.kind, predictor.scores(MIXED)[0].tolist()) == ("margin", [-1, 1, -1])


def test_the_frame_reaches_estimators_that_prepare_their_own_input():
    by_name = make_pipeline(make_column_transformer((OneHotEncoder(), ["colour"])), SVC())
    assert (fit(by_name).scores(MIXED).argmax(axis=1) == Y).all()
    pd.testing.assert_frame_equal(fit(Recorder()).estimator.X_, FRAME)


def test_the_first_error_is_kept_when_encoding_does_not_help():
    with pytest.raises(ValueError, match="column"):
        fit(make_pipeline(make_column_transformer(("passthrough", ["weight"])), SVC()))


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_the_last_step_of_nested_pipelines(routing):
    weights = np.arange(90.0)
    nested = make_pipeline(StandardScaler(), make_pipeline(Recorder()))
    with config_context(enable_metadata_routing=routing):
        predictor = fit(nested, numeric(Y[:, None] * 1.0), weights=weights)
    assert predictor.estimator[-1][-1].weights_.tolist() == weights[1:].tolist()


@pytest.mark.parametrize("weights", [np.tile([0, 0.5, 2.5, 1, 1], 18), np.full(90, 0.1)])
def test_an_estimator_without_weights_gets_rows_in_proportion(weights):
    rows = fit(Unweighted(), numeric(np.arange(90.0)[:, None]), weights=weights).estimator.X_
    counts = np.bincount(rows[:, 0].astype(int), minlength=90)
    assert (np.abs(counts - counts.sum() * weights / weights.sum()) < 1).all()
    assert not counts[weights == 0].any()


def test_nested_seeds_and_threads():
    members = [("a", RandomForestClassifier(2, n_jobs=-1)), ("b", SVC(random_state=5))]
    members.append(("c", LGBMClassifier(n_estimators=1, verbose=-1)))
    vote = VotingClassifier(members, n_jobs=4)
    first, again, other = (
        fit(vote, numeric(Y[:, None] * 1.0), seed=seed).estimator.get_params() for seed in (1, 1, 2)
    )
    assert first["a__random_state"] == again["a__random_state"] != other["a__random_state"]
    assert first["b__random_state"] == 5
    assert first["n_jobs"] == first["a__n_jobs"] == first["c__n_jobs"] == 1
    assert (vote.n_jobs, members[0][1].random_state) == (4, None)


def test_sparse_input_stays_sparse_or_the_estimator_steps_aside():
    features = numeric(sparse.csr_matrix(np.eye(3)[Y]))
    for estimator in (LogisticRegression(), MultinomialNB()):
        assert (fit(estimator, features).scores(features).argmax(axis=1) == Y).all()
    for estimator in (GaussianNB(), LinearDiscriminantAnalysis(), make_pipeline(GaussianNB())):
        with pytest.raises(NotApplicable, match="dense"):
            fit(estimator, features)


@pytest.mark.parametrize("dtype", ["str", "string", object, "category", "array"])
@pytest.mark.parametrize(
    "estimator",
    [
        LGBMClassifier(n_estimators=20, monotone_constraints=[0, 0, 0, 1], verbose=-1),
        HistGradientBoostingClassifier(max_iter=20, monotonic_cst=[0, 0, 0, 1]),
        pytest.param(
            make_pipeline(RandomForestClassifier(10, monotonic_cst=[0, 0, 0, 1])),
            marks=pytest.mark.skipif(OLD_SCIKIT_LEARN, reason="its constrained trees take no gaps"),
        ),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
@pytest.mark.filterwarnings("ignore::evoensemble.EvoensembleWarning")
def test_constraints_stay_on_their_columns_beside_text(estimator, dtype):
    rng = np.random.default_rng(0)
    shop, size = rng.choice(["a", "b", "c", None], 600), rng.normal(size=600)
    X = pd.DataFrame({"shop": shop, "same": 1.0, "sex": rng.choice(["f", "m"], 600), "size": size})
    y = (shop == "b") | (abs(size) > 1)
    new = pd.DataFrame({"shop": ["a"] * 9 + ["b", "new", None], "same": 1.0, "sex": "f"})
    new["size"] = [*np.linspace(-2, 2, 9), 0, 0, 0]
    X, new = (t.to_numpy() if dtype == "array" else t.astype({"shop": dtype}) for t in (X, new))
    schema = Schema.infer(X)
    predictor = fit(estimator, schema.transform(X), y.astype(int), n_classes=2)
    p = predictor.scores(schema.transform(new))[:, 1]
    assert (np.diff(p[:9]) >= 0).all()
    assert min(p[8], p[9]) > p[4] + 0.2
    assert p[10] == p[11]


@pytest.mark.parametrize("nested", [False, True])
def test_catboost_is_copied_and_keeps_to_one_thread(nested, monkeypatch):
    kind = pytest.importorskip("catboost").CatBoostClassifier
    settings = {"cat_features": ["colour"], "class_weights": [1, 2, 1], "verbose": 0}
    own = kind(5, allow_writing_files=False, **settings).fit(FRAME, Y[::-1])
    threads, predict = [], kind._predict

    def counted(self, *arguments):
        threads.extend([self.get_params().get("thread_count"), arguments[4]])
        return predict(self, *arguments)

    monkeypatch.setattr(kind, "_predict", counted)
    scores = fit(make_pipeline(own) if nested else own).scores(MIXED)
    assert (scores.argmax(axis=1) == Y).all()
    assert threads == [1, 1]
    assert "thread_count" not in own.get_params()
