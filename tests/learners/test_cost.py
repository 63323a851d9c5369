import numpy as np
import pytest

from evoensemble.data._schema import Schema
from evoensemble.learners._cost import RATES, cost_of, work_of
from evoensemble.learners._frozen._layers import DenseLayer
from evoensemble.learners._pools import resolve_pool
from tests.made_up import mixed_table, tiny_pool


def fit(entry, n_rows=60):
    X, y = mixed_table(n_rows)
    (learner,) = resolve_pool([entry])
    codes = np.unique(y, return_inverse=True)[1].astype(np.int32)
    return learner.fit(Schema.infer(X).transform(X), codes, None, 3, 0)


@pytest.mark.parametrize("learner", resolve_pool("classic"), ids=lambda learner: learner.name)
def test_a_bag_costs_the_sum_of_its_members(learner):
    bag = fit(learner)
    total = np.sum([cost_of(member) for member in bag.members], axis=0)
    assert total.min() > 0
    assert cost_of(bag) == pytest.approx(total)


@pytest.mark.parametrize("name", ["rf", "knn", "krr", "IBk"])
def test_learners_that_grow_with_their_rows_cost_more(name):
    small, large = cost_of(fit(name)), cost_of(fit(name, 240))
    assert small.microseconds < large.microseconds
    assert small.bytes < large.bytes


def test_a_forest_is_dearer_than_a_line():
    assert all(np.greater(cost_of(fit("rf")), cost_of(fit("logit"))))


def test_a_layer_counts_its_multiply_adds():
    work = dict(work_of(DenseLayer(np.ones((30, 7)), np.ones(7))))
    assert work["multiply-add"] == 31 * 7
    assert work.keys() <= RATES.keys()


def test_a_users_estimator_has_no_known_cost():
    assert np.isnan(cost_of(fit(tiny_pool()[0]))).all()
