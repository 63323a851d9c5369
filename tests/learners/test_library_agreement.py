"""Pooled learners, from a table with gaps to their scores, against the library objects they fit.

The freezing of each kind of stage is compared with its library in test_frozen.py.
"""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier

from evoensemble.data._schema import Schema
from evoensemble.learners import _boosting
from evoensemble.learners._named import BY_NAME
from tests.made_up import mixed_table

pytestmark = pytest.mark.parametrize("n_classes", [2, 3])


def fitted(name, n_classes):
    """The model's scores on new rows, those rows as its last stage gets them, and the model."""
    (X, y), unseen = mixed_table(), mixed_table(60, 1)[0]
    unseen.loc[::7, "width"], unseen.loc[::5, "colour"] = np.nan, "pink"
    schema, codes = Schema.infer(X), np.minimum(y.factorize()[0], n_classes - 1)
    model = BY_NAME[name].fit(schema.transform(X), codes, None, n_classes, 0)
    features = schema.transform(unseen)
    inputs = model.encoding.apply(features.values)
    for stage in model.stages[:-1] if name != "mlp" else ():
        inputs = stage.apply(inputs)
    return model.scores(features), inputs, model


def spy(monkeypatch, owner, name):
    """The list of the arguments of every call."""
    calls, original = [], getattr(owner, name)

    def recorded(*arguments):
        calls.append(arguments)
        return original(*arguments)

    monkeypatch.setattr(owner, name, recorded)
    return calls


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("name", "kind"),
    [("logit", LogisticRegression), ("gam", LogisticRegression), ("mlp", MLPClassifier)],
)
def test_equal_to_the_last_estimator_fitted(name, kind, n_classes, monkeypatch):
    calls = spy(monkeypatch, kind, "fit")
    scores, inputs, _ = fitted(name, n_classes)
    np.testing.assert_allclose(scores, calls[-1][0].predict_proba(inputs), atol=1e-5)


@pytest.mark.parametrize("name", ["lgbm", "lgbm_random", "lgbm_shallow"])
def test_equal_to_the_booster_at_its_chosen_round(name, n_classes, monkeypatch):
    calls = spy(monkeypatch, _boosting, "freeze_booster")
    scores, inputs, _ = fitted(name, n_classes)
    booster, rounds = calls[-1]
    raw = booster.predict(inputs, num_iteration=rounds, raw_score=True, num_threads=1)
    expected = softmax(raw, axis=1) if raw.ndim == 2 else expit(np.outer(raw, [-1, 1]))
    np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_tapered_neighbours_equal_scikit_learn(n_classes):
    scores, inputs, model = fitted("knn", n_classes)
    (table,) = model.stages
    theirs = KNeighborsClassifier(table.k, weights=lambda d: 1 / (1 + 10 * (d / d[:, -1:]) ** 2))
    theirs.fit(table.rows * table.stretch, table.labels)
    np.testing.assert_allclose(scores, theirs.predict_proba(inputs * table.stretch), atol=1e-5)
