from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from evoensemble import InputError
from evoensemble.crossfit._prefit import prefit_scores
from evoensemble.data._dataset import Dataset
from evoensemble.data._target import Target

X, Y = make_blobs(80, random_state=0)
LABELS = np.array(["x", "y", "z"])[Y]


def score(estimators, classes=("x", "y", "z")):
    dataset = Dataset.from_arrays(X[40:], LABELS[40:], tidy=False)
    dataset = replace(dataset, target=Target(np.array(classes)))
    return prefit_scores(estimators, dataset, dataset.splits(3, 0))


def test_fitted_classifiers_are_scored_as_they_are_in_our_class_order():
    bayes, machine = (model.fit(X[:40], LABELS[:40]) for model in (GaussianNB(), SVC()))
    expected = [bayes.predict_proba(X[40:]), machine.decision_function(X[40:])]
    scores, predictors = score([("nb", bayes), FrozenEstimator(machine)], ("z", "y", "x"))
    scores.check()
    assert (scores.names, scores.kinds) == (("nb", "svc"), ("probability", "margin"))
    np.testing.assert_allclose(scores.scores[:, ::-1].transpose(0, 2, 1), expected, atol=1e-6)
    assert predictors["nb"].estimator is bayes


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (GaussianNB(), "not a fitted classifier"),
        (GaussianNB().fit(X, Y), "classes '0', '1', '2', but .*int against str"),
        (GaussianNB().fit(X[Y > 0], LABELS[Y > 0]), "classes 'y', 'z', but"),
        (GaussianNB().fit(X[:, :1], LABELS), "cannot score these rows"),
        (SVC(decision_function_shape="ovo").fit(X, LABELS), "'ovr'"),
    ],
)
def test_refusals(estimator, message):
    with pytest.raises(InputError, match=f"'model'.*{message}"):
        score([("model", estimator)])
