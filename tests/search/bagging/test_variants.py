from dataclasses import replace

import numpy as np
import pytest

from evoensemble.data._features import Features
from evoensemble.learners._bagged import MOST_QUADRATIC_ROWS, Bagged, prepare_for_bags
from evoensemble.learners._variants import rotated_view, varied_pool


def table(n_numeric=5, n_rows=120):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(n_rows, n_numeric)) @ rng.normal(size=(n_numeric, n_numeric))
    values = np.column_stack([rng.integers(3, size=n_rows), numbers + 50])
    features = Features(values, np.array([3] + [0] * n_numeric, np.int32), ())
    return features, (numbers[:, 0] > 0).astype(np.int32)


def test_a_rotation_decorrelates_each_group_and_keeps_the_categories():
    features, _ = table()
    view = rotated_view(features.values, features.n_categories, 3, np.random.default_rng(0))
    seen = view.apply(features.values)
    assert set(view.groups.ravel()) == {1, 2, 3, 4, 5}
    assert seen.n_categories.tolist() == [3, 0, 0, 0, 0, 0, 0]
    np.testing.assert_array_equal(seen.values[:, 0], features.values[:, 0])
    for group in (seen.values[:, 1:4], seen.values[:, 4:]):
        np.testing.assert_allclose(np.corrcoef(group.T), np.eye(3), atol=1e-9)
    view.check()
    with pytest.raises(ValueError, match="groups"):
        replace(view, groups=view.groups + 1).check()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("learner", varied_pool(table()[0]), ids=lambda each: each.name)
def test_no_learner_sees_rows_outside_its_bag_or_trips_on_awkward_columns(learner):
    features, y = table()
    features.values[:, 2], features.values[:, 3], features.values[::7, 4] = 0.1, np.nan, np.nan
    other = replace(features, values=features.values.copy())
    other.values[60:, 1:] *= 1e30
    bag = np.random.default_rng(0).integers(60, size=60)
    first, second = (
        learner.fit_bag(prepare_for_bags(rows, labels, None, 3), bag, 0).scores(other)
        for rows, labels in ((features, y), (other, np.where(np.arange(120) < 60, y, 2)))
    )
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first.sum(axis=1), 1)


def test_variants_that_would_change_nothing_are_left_out():
    assert not any("rotated" in each.name for each in varied_pool(table(1)[0]))


@pytest.mark.parametrize("name", ["OneR", "RBFNetwork", "C45", "NaiveBayes"])
def test_weights_count_whatever_their_unit(name):
    features, y = table()
    features.values[:, 1:] = np.random.default_rng(1).normal(size=(120, 5))
    weights = np.where(y == 1, 16.0, 1.0)
    small, large = (
        Bagged(name, name).fit(features, y, weights * unit, 2, 0).scores(features)
        for unit in (2.0**-20, 2.0**200)
    )
    np.testing.assert_array_equal(small, large)
    assert small[:, 1].mean() > 0.75


def test_the_bags_of_quadratic_learners_stop_growing():
    features, y = table(n_rows=MOST_QUADRATIC_ROWS + 100)
    members = Bagged("IBk", "IBk").fit(features, y, None, 2, 0).members
    assert [member.copies.sum() for member in members] == [MOST_QUADRATIC_ROWS] * 10
