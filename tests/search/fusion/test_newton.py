import numpy as np
import pytest
from scipy.special import log_softmax

from evoensemble.metrics import _loss
from evoensemble.metrics._loss import Jacobian, LogLoss
from evoensemble.search._newton import minimise, regularised_inverse, solve_step


def random_loss(rng, n_classes, n_rows):
    return LogLoss(rng.integers(n_classes, size=n_rows), rng.random(n_rows) + 0.01, n_classes)


@pytest.mark.parametrize("n_rows", [1, 511, 513, 1500])
@pytest.mark.parametrize(("n_classes", "scale"), [(1, 1), (2, 1), (2, 1e6), (7, 10)])
def test_the_loss_equals_scipys(n_rows, n_classes, scale):
    rng = np.random.default_rng(n_rows)
    objective = random_loss(rng, n_classes, n_rows)
    values = rng.normal(0, scale, (n_classes, n_rows)).astype(np.float32)
    logs = log_softmax(values.astype(np.float64), axis=0)
    loss, probabilities = objective.value(values)
    assert loss == pytest.approx(-objective.of_true_class(logs) @ objective.weights, 1e-6, 1e-6)
    np.testing.assert_allclose(probabilities, np.exp(logs), rtol=1e-5, atol=1e-12)


@pytest.mark.parametrize(("n_scalars", "n_tables"), [(0, 1), (3, 0), (2, 1), (4, 3)])
@pytest.mark.parametrize(("n_classes", "n_rows"), [(2, 1), (2, 1100), (5, 513)])
@pytest.mark.parametrize("few_cells", [0, 5000])
def test_the_system_equals_its_dense_definition(
    n_scalars, n_tables, n_classes, n_rows, few_cells, monkeypatch
):
    monkeypatch.setattr(_loss, "FEW_CELLS", few_cells)
    rng = np.random.default_rng(n_rows)
    objective = random_loss(rng, n_classes, n_rows)
    p, w = objective.value(rng.normal(size=(n_classes, n_rows)))[1], objective.weights
    scalars, tables = (rng.normal(size=(count, *p.shape)) for count in (n_scalars, n_tables))
    gradient, matrix = objective.derivatives(p, Jacobian(scalars, list(tables)))
    one_class = np.eye(n_classes)[:, :, None]
    dense = np.concatenate([scalars, *(one_class * table for table in tables)])
    expected = np.einsum("jkn,kn,n->j", dense, p - objective.wanted, w)
    np.testing.assert_allclose(gradient, expected, atol=1e-3)
    curvature = (one_class * p - p[:, None] * p[None]) * w
    expected = np.einsum("ikn,kln,jln->ij", dense, curvature, dense, optimize=True)
    np.testing.assert_allclose(matrix, expected, atol=1e-3)


@pytest.mark.parametrize("size", [1, 2, 9, 40])
def test_the_step_equals_that_of_the_inverse_whatever_the_parameters_scales(size):
    rng = np.random.default_rng(size)
    scales = 10 ** rng.uniform(-6, 6, size)
    slopes = rng.normal(size=(size // 2 + 1, size)) * scales  # too few rows: it is singular
    matrix, gradient = slopes.T @ slopes, rng.normal(size=size) * scales
    ridge = rng.choice([0, 0.1], size) * scales**2
    expected = -regularised_inverse(matrix, ridge) @ gradient
    np.testing.assert_allclose(solve_step(matrix, gradient, ridge), expected, rtol=1e-6)


@pytest.mark.parametrize("wild", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("where", ["values", "slopes"])
def test_a_step_that_overflows_is_refused(wild, where):
    objective, start = random_loss(np.random.default_rng(0), 2, 100), np.zeros(1)

    def model(parameters):
        values, slopes = parameters[0] * objective.wanted, objective.wanted[None].copy()
        if where == "slopes":
            slopes[0, 1 - objective.y[0], 0] = wild
        elif parameters[0]:
            values[1 - objective.y[0], 0] = wild
        return values, lambda: Jacobian(slopes)

    fit = minimise(model, objective, start, start, np.ones(1))
    assert fit.parameters.tolist() == [0]
    assert fit.loss == pytest.approx(np.log(2) * objective.weights.sum())
