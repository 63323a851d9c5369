import numpy as np
import pytest
from sklearn import metrics as reference

from evoensemble.data._numeric_loss import NumericLoss
from evoensemble.data._numeric_target import NumericTarget
from evoensemble.metrics._loss import Jacobian
from evoensemble.metrics._metric import NUMERIC_METRICS, Predictions, resolve_metric

SPELLINGS = {
    "rmse": "root_mean_squared_error",
    "mae": "mean_absolute_error",
    "r2": "r2_score",
    "rmsle": "root_mean_squared_log_error",
    "mape": "mean_absolute_percentage_error",
    "poisson_deviance": "mean_poisson_deviance",
}


@pytest.mark.parametrize("name", NUMERIC_METRICS)
def test_each_metric_equals_scikit_learns(name):
    y, said, weights = np.random.default_rng(0).lognormal(size=(3, 50))
    metric = resolve_metric(f"neg_{SPELLINGS[name]}", numeric=True)
    expected = getattr(reference, SPELLINGS[name])(y, said, sample_weight=weights)
    assert metric.name == name
    assert metric.value(Predictions.of_numbers(y, weights, said)) == pytest.approx(expected)


@pytest.mark.parametrize("name", sorted({each.fitted_by for each in NUMERIC_METRICS.values()}))
def test_each_losss_gradient_equals_finite_differences(name):
    rng = np.random.default_rng(0)
    y, weights = rng.lognormal(3, 0.5, (2, 60))
    loss = NumericLoss(y, weights, NumericTarget.of(y).aimed_at(name), noise=0.7)
    raw, slopes = rng.normal(0, 0.4, (1, 60)), rng.normal(size=(2, 1, 60))
    gradient, matrix = loss.derivatives(raw, Jacobian(slopes, [loss.ones]))
    steps = 1e-7 * np.array([*slopes, loss.ones])
    expected = [(loss.value(raw + step)[0] - loss.value(raw - step)[0]) / 2e-7 for step in steps]
    np.testing.assert_allclose(gradient, expected, rtol=1e-3)
    assert np.linalg.eigvalsh(matrix).min() > 0
