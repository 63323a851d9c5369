import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

from evoensemble.data._features import Features
from evoensemble.learners._encoded_rows import EncodedRows
from evoensemble.studies import _rivals


def sample(n_classes, n_rows=200):
    X, y = make_classification(
        n_rows, 6, n_informative=4, n_redundant=0, n_classes=n_classes, flip_y=0.1, random_state=0
    )
    return EncodedRows((3 * X).round().astype(np.float32) / 4, y, np.ones(n_rows), n_classes, 0)


def plain_logitboost(data, rounds):
    """Friedman, Hastie and Tibshirani's algorithm 6, which for two classes is their third."""
    n_classes, targets = data.n_classes, np.eye(data.n_classes)[data.y]
    logits = np.zeros(targets.shape)
    tree = DecisionTreeRegressor(max_leaf_nodes=_rivals.LEAVES, random_state=0)
    for _ in range(rounds):
        p = softmax(logits, axis=1)
        w = p * (1 - p)
        z = np.clip((targets - p) / w, -_rivals.LARGEST_RESPONSE, _rivals.LARGEST_RESPONSE)
        f = np.array([tree.fit(data.X, z[:, k], w[:, k]).predict(data.X) for k in range(n_classes)])
        logits += _rivals.SHRINKAGE * (n_classes - 1) / n_classes * (f - f.mean(axis=0)).T
    return softmax(logits, axis=1)


@pytest.mark.parametrize(("n_classes", "n_rows"), [(2, 150), (3, 200)])
def test_logitboost_is_the_published_algorithm(n_classes, n_rows, monkeypatch):
    """On rows where no two splits are equally good, since the two libraries break ties apart."""
    monkeypatch.setattr(_rivals, "TREE_ROUNDS", 8)
    data = sample(n_classes).take(np.arange(n_rows))
    logits = _rivals.logitboost(data)[0].apply(data.X.astype(float))
    logits = np.column_stack([0 * logits, logits]) if n_classes == 2 else logits
    np.testing.assert_allclose(softmax(logits, axis=1), plain_logitboost(data, 8), atol=1e-4)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_adaboost_agrees_with_scikit_learn(n_classes):
    data = sample(n_classes)
    (vote,) = _rivals.adaboost_svm(data)
    machine = SVC(C=len(data), gamma=1 / data.width)  # its weights sum to 1
    peer = AdaBoostClassifier(machine, n_estimators=_rivals.SVM_ROUNDS).fit(data.X, data.y)
    assert len(vote.weights) > 3
    np.testing.assert_allclose(vote.weights, peer.estimator_weights_[: len(vote.weights)], 1e-3)
    assert (vote.apply(data.X).argmax(axis=1) == peer.predict(data.X)).all()


def test_adaboost_on_drawn_rows_is_about_as_good(monkeypatch):
    data = sample(3, 900)
    train, test = data.take(np.arange(600)), data.take(np.arange(600, 900))
    exact = _rivals.adaboost_svm(train)[0].apply(test.X).argmax(axis=1)
    monkeypatch.setattr(_rivals, "MOST_EXACT_ROWS", 300)
    drawn = _rivals.adaboost_svm(train)[0].apply(test.X).argmax(axis=1)
    assert np.mean(drawn == test.y) > np.mean(exact == test.y) - 0.05 > 0.5


@pytest.mark.parametrize("name", _rivals.RIVALS)
@pytest.mark.parametrize("y", [[0, 2], [0, 0, 2, 2, 0, 2], [1, 1, 1]])
def test_tiny_tables_with_gaps_and_absent_classes(name, y):
    values = np.column_stack([np.arange(len(y)), np.full(len(y), np.nan)])
    features = Features(values, np.zeros(2, np.int32), ("a", "b"))
    scores = _rivals.RIVALS[name].fit(features, np.array(y), None, 3, 0).scores(features)
    np.testing.assert_allclose(scores[:, sorted(set(y))].sum(axis=1), 1)
