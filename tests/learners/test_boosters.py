from dataclasses import replace

import catboost
import numpy as np
import pytest
import xgboost

from evoensemble.data._features import Features
from evoensemble.learners._categories import with_category_values
from evoensemble.learners._encoded_rows import EncodedRows
from evoensemble.learners._other_boosters import freeze_catboost, freeze_xgboost
from evoensemble.learners._pools import resolve_pool

CASES = pytest.mark.parametrize(("n_classes", "gaps"), [(2, 0), (2, 0.2), (4, 0), (4, 0.2)])


def table(n_classes, gaps, seed):
    """Rounded, so that new rows fall exactly on thresholds."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 4)).round(1).astype(np.float32)
    y = (X[:, 0] + X[:, 1] ** 2).argsort().argsort() * n_classes // len(X)
    X[rng.random(X.shape) < gaps] = np.nan
    return X, y


@CASES
def test_frozen_trees_equal_catboost(n_classes, gaps):
    settings = {"depth": 3, "thread_count": 1, "allow_writing_files": False, "verbose": False}
    model = catboost.CatBoostClassifier(12, **settings).fit(*table(n_classes, gaps, 0))
    trees, unseen = freeze_catboost(model, 4), table(n_classes, 0.2, 1)[0]
    trees.check()
    theirs = model.predict(unseen, "RawFormulaVal", thread_count=1).reshape(len(unseen), -1)
    np.testing.assert_allclose(trees.apply(unseen), theirs, atol=1e-5)


@CASES
def test_frozen_trees_equal_xgboost(n_classes, gaps):
    model = xgboost.XGBClassifier(n_estimators=12, base_score=0.5, n_jobs=1)
    model.fit(*table(n_classes, gaps, 0))
    trees, unseen = freeze_xgboost(model.get_booster()), table(n_classes, 0.2, 1)[0]
    trees.check()
    theirs = model.predict(unseen, output_margin=True).reshape(len(unseen), -1)
    np.testing.assert_allclose(trees.apply(unseen) + 0.5 * (n_classes > 2), theirs, atol=1e-5)


def coded(codes, y):
    X = np.column_stack([np.arange(len(y)), codes]).astype(np.float32)
    return EncodedRows(X, y, np.ones(len(y)), y.max() + 1, 0, (1,))


def test_a_rows_own_label_never_informs_its_category_value():
    y = np.random.default_rng(0).integers(2, size=600)
    (stage,), encoded = with_category_values(coded(np.arange(600) // 3, y))
    leaked = stage.apply(coded(np.arange(600) // 3, y).X)
    assert abs(np.corrcoef(leaked[:, 1], y)[0, 1]) > 0.45
    assert abs(np.corrcoef(encoded.X[:, 1], y)[0, 1]) < 0.15


def test_class_weights_do_not_show_in_a_categorys_size():
    y = np.arange(200) % 2
    _, encoded = with_category_values(replace(coded(np.arange(200), y), weights=0.2 + 1.6 * y))
    assert np.ptp(encoded.X[:, 2]) == 0


def test_category_values_by_hand():
    (stage,), _ = with_category_values(coded([0] * 8 + [1] * 8, np.arange(16) // 8))
    stage.check()
    values = stage.apply(np.array([[5, 0], [6, 1], [7, np.nan], [8, 99], [9, -1]], np.float32))
    lean = 0.25 * 2**0.5  # shares of 3/4 and 1/4, once eight even rows are added
    expected = [[5, lean, np.log(9)], [6, lean, np.log(9)], [7, 0, 0], [8, 0, 0], [9, 0, 0]]
    np.testing.assert_allclose(abs(values), expected, atol=1e-6)
    assert values[0, 1] == pytest.approx(-values[1, 1])
    with pytest.raises(ValueError, match="no values"):
        replace(stage, starts=np.array([0, 0, 3], np.int32)).check()


@pytest.mark.parametrize("name", ["lgbm_shallow", "catboost", "xgboost"])
def test_a_thousand_categories_all_count(name):
    rng = np.random.default_rng(0)
    codes = rng.integers(1000, size=7000)
    y = (rng.random(1000) < 0.5)[codes].astype(int)
    features = Features(codes[:, None].astype(float), np.array([1000], np.int32), ("shop",))
    model = resolve_pool([name])[0].fit(features.take(np.arange(6000)), y[:6000], None, 2, 0)
    assert (model.scores(features).argmax(axis=1) == y)[6000:].mean() > 0.95
