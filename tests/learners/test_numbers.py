from dataclasses import replace

import numpy as np
import pytest

from evoensemble._extras import is_installed
from evoensemble.data._dataset import Dataset
from evoensemble.data._numeric_target import NumericTarget
from evoensemble.learners._named import FOR_NUMBERS, OPTIONAL
from evoensemble.learners._pools import resolve_pool
from evoensemble.learners._protocol import NotApplicable
from evoensemble.learners._recipes import GENES, Recipe
from tests.made_up import prices

DATA = Dataset.from_arrays(*prices(400), numeric=True)
NEW, TRUTH = prices(1000, seed=1)
NEW = DATA.schema.transform(NEW)
NAMES = [name for name, each in FOR_NUMBERS.items() if each not in OPTIONAL or is_installed(name)]


def predicted(learner, y=DATA.y, rows=NEW, weights=None):
    model = learner.fit(DATA.features, y, weights, 1, 0)
    model.check()
    assert model.kind == "number"
    return model.scores(rows)[:, 0]


@pytest.mark.parametrize("name", NAMES)
def test_each_learner_predicts_in_the_targets_units(name):
    said = predicted(FOR_NUMBERS[name], DATA.y * 1e-12) * 1e12
    assert np.mean((said - TRUTH) ** 2) < (0.45 if "tree" in name else 0.3) * TRUTH.var()
    assert said.mean() == pytest.approx(TRUTH.mean(), rel=0.05)


@pytest.mark.parametrize("name", NAMES)
def test_each_learner_copes_with_a_constant_target_and_two_rows(name):
    np.testing.assert_allclose(predicted(FOR_NUMBERS[name], np.full(400, 3.5)), 3.5)
    said = predicted(FOR_NUMBERS[name], 1.0 + np.arange(400), weights=1.0 * (np.arange(400) < 2))
    assert 0 < np.median(said) < 5


def test_a_learner_of_logarithms_predicts_the_mean_and_not_the_median():
    y = DATA.y * np.random.default_rng(0).lognormal(size=400)
    assert predicted(FOR_NUMBERS["gam_log"], y).mean() == pytest.approx(y.mean(), rel=0.1)


def test_a_learner_of_logarithms_takes_zeros_but_nothing_negative():
    assert predicted(FOR_NUMBERS["gam_log"], (DATA.y - 1000).clip(0)).min() < 20
    with pytest.raises(NotApplicable, match="never negative"):
        predicted(FOR_NUMBERS["gam_log"], DATA.y - 1000)


def test_a_far_row_cannot_make_a_logarithm_explode():
    far = replace(NEW, values=NEW.values * [1e6, 1, 1, 1])
    learner = replace(FOR_NUMBERS["linear"], transform="log")
    assert predicted(learner, rows=far).max() == pytest.approx(1.5 * DATA.y.max())


@pytest.mark.parametrize(
    "learner", [FOR_NUMBERS["linear"], Recipe("net", (("knots", 0),)).learner("")]
)
def test_a_trend_is_followed_for_one_more_range_and_no_further(learner):
    width = DATA.features.values[:, 0]
    reach, rows = width.max() + np.ptp(width), NEW.take(np.zeros(3, int))
    rows.values[:, 0] = 0.75 * reach, reach, 1e6
    near, far, stray = predicted(learner, width, rows)
    assert width.max() < near < far == pytest.approx(stray, rel=1e-5)
    assert far == pytest.approx(reach, rel=0.35)


def test_the_pool_follows_the_targets_shape_and_the_metric():
    def extra(y, metric="rmse"):
        pool = resolve_pool("default", target=NumericTarget.of(y).aimed_at(metric))
        return {each.name for each in pool} - {each.name for each in plain}

    even = np.arange(100.0)
    plain = resolve_pool("default", target=NumericTarget.of(even))
    assert not extra(DATA.y - 1000)
    assert extra(DATA.y) == {"lgbm_poisson", "lgbm_log", "krr_log", "gam_log"}
    assert "lgbm_tweedie" in extra((even - 40).clip(0))
    assert extra(even, "mae") == {"lgbm_median"}
    assert "net_log" in extra(even, "rmsle")


@pytest.mark.parametrize("kind", ["lgbm_deep", "lgbm_poisson", "lgbm_log", "rbf", "net_sharp"])
def test_a_variant_keeps_its_kinds_loss_and_scale(kind):
    gene = next(iter(GENES[kind]))
    said = predicted(Recipe(kind, ((gene, GENES[kind][gene][1]),)).learner("variant"))
    assert np.mean((said - TRUTH) ** 2) < 0.3 * TRUTH.var()


@pytest.mark.parametrize("name", ["lgbm_poisson", "lgbm_tweedie"])
def test_a_lone_positive_value_may_be_held_out_for_stopping(name):
    y, weights = 1.0 * (np.arange(400) == 7), 1.0 * (np.arange(400) < 10)
    for seed in range(3):
        said = FOR_NUMBERS[name].fit(DATA.features, y, weights, 1, seed).scores(NEW)
        assert 0 < said.min() <= said.max() <= 1.5
