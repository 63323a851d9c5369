import numpy as np
import pytest

from evoensemble import EvoensembleWarning, FormulaFusionRegressor, GPEnsembleRegressor, InputError
from tests.made_up import noisy_numbers, prices

NEW, TRUTH = prices(6000, seed=1)


@pytest.fixture(scope="module")
def model():
    settings = {"features": "none", "generations": 0, "random_state": 0}
    return GPEnsembleRegressor(["gam_log"], **settings).fit(*prices(3000))


def covered(bounds, y):
    return (bounds[:, 0] <= y) & (y <= bounds[:, 1])


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
def test_new_rows_are_covered_as_often_as_asked(model, coverage):
    error = np.sqrt(coverage * (1 - coverage) * (1 / 3000 + 1 / 6000))
    share = covered(model.predict_interval(NEW, coverage), TRUTH).mean()
    assert share == pytest.approx(coverage, abs=3 * error)


def test_intervals_are_wider_where_the_model_is_less_sure(model):
    bounds, predicted, noisy = model.predict_interval(NEW), model.predict(NEW), NEW["noise"] > 0
    widths, inside = np.diff(bounds)[:, 0], covered(bounds, TRUTH.to_numpy())
    assert widths[noisy].mean() > 2 * widths[~noisy].mean()
    parts = [noisy, ~noisy, *np.array_split(np.argsort(predicted), 5)]
    assert min(inside[rows].mean() for rows in parts) > 0.85
    assert widths.mean() < 0.9 * 2 * np.quantile(np.abs(TRUTH - predicted), 0.9)


def test_intervals_nest_around_the_prediction(model):
    wide, narrow = (model.predict_interval(NEW, coverage) for coverage in (0.95, 0.05))
    ends = np.column_stack([wide[:, 0], narrow[:, 0], model.predict(NEW), narrow[:, 1], wide[:, 1]])
    assert (np.diff(ends) >= 0).all()


def test_small_fits_cover_new_rows_on_average():
    (scores, y), shares = noisy_numbers(3000, seed=99), []
    for seed in range(30):
        blend = FormulaFusionRegressor(generations=0, random_state=0).fit(*noisy_numbers(40, seed))
        shares.append(covered(blend.predict_interval(scores), y).mean())
    assert 0.88 < np.mean(shares) < 0.95


@pytest.mark.parametrize("coverage", [0, 1, 90, "0.9", True, np.nan])
def test_a_coverage_must_be_a_share(model, coverage):
    with pytest.raises(InputError, match="between 0 and 1"):
        model.predict_interval(NEW, coverage)


def test_too_few_rows_for_a_coverage_are_named():
    scores, y = noisy_numbers(30)
    with pytest.warns(EvoensembleWarning, match="too few for a coverage of 0.99"):
        FormulaFusionRegressor().fit(scores, y).predict_interval(scores, 0.99)
    with pytest.raises(InputError, match="too few rows"):
        FormulaFusionRegressor().fit({"m": y[:8]}, y[:8]).predict_interval({"m": y})


def test_intervals_reach_a_count_of_zero_where_predictions_may_not():
    rng = np.random.default_rng(0)
    rates = np.exp(rng.normal(-0.5, 1, 3000))
    counts = rng.poisson(rates)
    blend = FormulaFusionRegressor(metric="poisson_deviance", generations=0, random_state=0)
    blend.fit({"rate": rates[:600]}, counts[:600])
    bounds = blend.predict_interval({"rate": rates[600:]})
    assert bounds.min() == 0 < blend.predict({"rate": [0.0]})[0]
    assert covered(bounds, counts[600:]).mean() == pytest.approx(0.9, abs=0.04)
    assert blend._model.summary.diagnostics.coverage[2, 1] > 0.85


def test_groups_whose_rows_err_alike_count_as_few_rows():
    rng = np.random.default_rng(0)
    groups, known = np.arange(1000) // 100, rng.normal(size=1000)
    y = known + rng.normal(size=10)[groups] + rng.normal(0, 0.2, 1000)
    blend = FormulaFusionRegressor(generations=0, random_state=0).fit(
        {"m": known}, y, groups=groups
    )
    residuals = blend._model.summary.residuals
    assert 9 < residuals.n_rows < 16
    assert not len(residuals.edges)
    with pytest.warns(EvoensembleWarning, match="too few for a coverage of 0.95"):
        blend.predict_interval({"m": known}, 0.95)
