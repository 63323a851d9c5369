import pickle

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from evoensemble import InputError
from evoensemble.data._target import Target
from evoensemble.learners._named import POOLS
from evoensemble.learners._pools import resolve_pool

FROZEN = FrozenEstimator(LogisticRegression().fit([[0], [1]], [0, 1]))


def names(learners):
    return [learner.name for learner in learners]


@pytest.mark.parametrize("pool", POOLS)
def test_named_pools_have_distinct_identifiers_and_pickle(pool):
    found = names(pickle.loads(pickle.dumps(resolve_pool(pool))))
    assert len(set(found)) == len(found) >= (1 if pool == "glass" else 3)
    assert all(name.isidentifier() for name in found)


def test_fast_is_part_of_default():
    assert set(names(resolve_pool("fast"))) < set(names(resolve_pool("default")))


def test_a_list_takes_every_kind_of_entry():
    knn = resolve_pool("paper")[6]
    entries = [SVC(), ("svc", SVC()), make_pipeline(StandardScaler(), RandomForestClassifier())]
    entries += [("my model", SVC()), "lgbm", knn, ("1nn", knn)]
    expected = ["svc_2", "svc", "random_forest", "my model", "lgbm", "knn1", "1nn"]
    assert names(resolve_pool(entries)) == expected
    assert names(resolve_pool({"a": SVC()})) == ["a"]


@pytest.mark.parametrize(
    ("estimators", "message"),
    [
        ("finest", "unknown pool 'finest'.*'default'"),
        ("homogeneous:lgbm", "'homogeneous:rf'"),
        (["forest"], "unknown learner 'forest'"),
        ([], "list of"),
        (SVC(), "list of"),
        ([("a", SVC()), ("a", SVC())], "repeats the name 'a'"),
        ([(SVC(), "a")], r"estimators\[0\] is not a"),
        ([("", SVC())], r"estimators\[0\] is not a"),
        ([SVC], "is a class"),
        ([("a", None)], "'a' is not a classifier"),
        ([("a", LinearRegression())], "'a' is not a classifier"),
        ([("a", StandardScaler())], "'a' is not a classifier"),
        ([("a", FROZEN)], "'a'.*FrozenEstimator"),
        ([make_pipeline(StandardScaler(), FROZEN)], "FrozenEstimator"),
        ([CalibratedClassifierCV(FROZEN)], "FrozenEstimator"),
        ([VotingClassifier([("f", FROZEN)])], "FrozenEstimator"),
        ([GridSearchCV(Pipeline([("m", SVC())]), {"m": [FROZEN]})], "FrozenEstimator"),
    ],
)
def test_refusals(estimators, message):
    with pytest.raises(InputError, match=message):
        resolve_pool(estimators)


def test_class_weights_follow_their_labels_to_indices():
    given = make_pipeline(SVC(class_weight={2: 5.0}))
    (learner,) = resolve_pool([given], target=Target(np.array([1, 2])))
    assert learner.estimator[-1].class_weight == {0: 1.0, 1: 5.0}
    assert given[-1].class_weight == {2: 5.0}
