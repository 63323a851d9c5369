import numpy as np
import pytest
from scipy.special import log_softmax

from evoensemble.learners._descent import SCALE_PACE, Parameters, adam_step, fill_slopes
from evoensemble.learners._encoded_rows import EncodedRows
from evoensemble.learners._neural import deep_network


def plain_loss(flat, sizes, X, y, shares, masks):
    at, outputs = 0, X * np.exp(SCALE_PACE * flat[-sizes[0] :])
    for index, units in enumerate(sizes[1:]):
        count = outputs.shape[1] * units
        weights, bias = flat[at : at + count].reshape(-1, units), flat[at + count :][:units]
        outputs, at = outputs @ weights + bias, at + count + units
        if index < len(masks):
            outputs = np.maximum(outputs, 0) * masks[index]
    if sizes[-1] == 1:
        return (outputs[:, 0] - y) ** 2 / 2 @ shares
    return -log_softmax(outputs, axis=1)[np.arange(len(y)), y] @ shares


@pytest.mark.parametrize("seed", range(5))
def test_slopes_equal_finite_differences_of_a_plain_network(seed):
    rng = np.random.default_rng(seed)
    sizes = (3, *[5] * (1 + seed % 3), 1 + (seed + 1) % 3)
    now, slopes = Parameters(sizes), Parameters(sizes)
    now.flat[:] = rng.normal(0, 0.3, len(now.flat))
    X, shares = rng.standard_normal((9, 3), np.float32), rng.random(9, np.float32)
    masks = [(rng.random((9, 5)) > 0.2) * np.float32(1.25) for _ in sizes[2:]]
    rows = (X, rng.integers(max(sizes[-1], 2), size=9), shares, masks)
    fill_slopes(now, *rows, slopes)
    slopes.log_scales *= SCALE_PACE
    expected = [
        (plain_loss(now.flat + step, sizes, *rows) - plain_loss(now.flat - step, sizes, *rows))
        / 2e-7
        for step in 1e-7 * np.eye(len(now.flat))
    ]
    np.testing.assert_allclose(slopes.flat, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_the_update_equals_plain_adamw(seed):
    state = np.random.default_rng(seed).standard_normal((5, 37), np.float32)
    state[3] **= 2
    values, slopes, means, squares, average = state.astype(float)
    adam_step(*state, np.array([0.01, 0.99, 0.8], np.float32))
    means, squares = 0.9 * means + 0.1 * slopes, 0.97 * squares + 0.03 * slopes**2
    values = 0.99 * values - 0.01 * means / np.sqrt(squares)
    expected = [values, slopes, means, squares, 0.8 * average + 0.2 * values]
    np.testing.assert_allclose(state, expected, atol=1e-5)


@pytest.mark.parametrize("knots", [0, 6])
def test_the_network_learns_an_interaction_among_idle_columns(knots):
    X = np.random.default_rng(0).standard_normal((900, 8), np.float32) + np.float32(1)
    y = ((X[:, 0] > 1) ^ (X[:, 1] > 1)).astype(int)
    outputs = X[600:]
    for stage in deep_network(EncodedRows(X[:600], y[:600], np.ones(600), 2, 0), knots=knots):
        outputs = stage.apply(outputs)
    assert (outputs.argmax(axis=1) == y[600:]).mean() > 0.92
