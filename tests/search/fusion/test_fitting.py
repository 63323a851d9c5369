import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.linear_model import LogisticRegression

from evoensemble.formula._machine import Machine, softmax
from evoensemble.formula._parse import parse
from evoensemble.formula._tree import ARITY, apply, constant, per_class, score
from evoensemble.metrics._loss import Jacobian, LogLoss
from evoensemble.search._newton import fit_linear
from evoensemble.search.fusion._baselines import greedy_weights
from evoensemble.search.fusion._blend import Blend, Term, refit
from evoensemble.search.fusion._calibration import calibrate
from evoensemble.search.fusion._derivatives import Differentiator
from evoensemble.search.fusion._gain import GainMeter
from evoensemble.search.fusion._search_data import SearchData
from tests.made_up import noisy_scores, score_set


def sample_of(scores, y):
    stored = score_set(scores, y)
    return SearchData(stored, calibrate(stored))


def test_newton_finds_scikit_learns_logistic_regression():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(500, 3)), rng.random(500)
    y = (X @ [1, -2, 0.5] + rng.logistic(size=500) > 0.7).astype(np.int32)
    features = np.stack([np.zeros_like(X.T), X.T], axis=1).astype(np.float32)
    zeros = np.zeros(5)
    fitted = fit_linear(features, LogLoss(y, weights, 2), zeros, zeros, zeros + 1e-4).parameters
    peer = LogisticRegression(C=1e6, tol=1e-8).fit(X, y, sample_weight=weights)
    ours = [*fitted[:3], fitted[4] - fitted[3]]
    np.testing.assert_allclose(ours, [*peer.coef_[0], *peer.intercept_], atol=0.04)


def test_gradient_and_matrix_equal_their_dense_definitions():
    rng = np.random.default_rng(0)
    objective = LogLoss(rng.integers(3, size=40), rng.random(40), 3)
    p = softmax(rng.normal(size=(3, 40)).astype(np.float32))
    scalars, table = rng.normal(size=(2, 3, 40)), rng.normal(size=(3, 40))
    gradient, matrix = objective.derivatives(p, Jacobian(scalars, [table, objective.ones]))
    one_class = np.eye(3)[:, :, None]
    dense = np.concatenate([scalars, one_class * table, one_class * np.ones(40)])
    curvature = np.eye(3)[:, :, None] * p - p[:, None] * p[None]
    w = objective.weights
    expected = np.einsum("jkn,kn,n->j", dense, p - objective.wanted, w)
    np.testing.assert_allclose(gradient, expected, atol=1e-4)
    expected = np.einsum("ikn,kln,jln,n->ij", dense, curvature, dense, w)
    np.testing.assert_allclose(matrix, expected, atol=1e-4)


@pytest.mark.parametrize("op", ARITY)
def test_derivatives_equal_the_compiled_values_slopes(op):
    values = np.random.default_rng(0).uniform(0.5, 2, (2, 2, 6)).astype(np.float32)
    machine = Machine([("a", False), ("b", False)], values)

    def tree(constants):
        args = [apply("mul", constant(c), score(n)) for c, n in zip(constants, "ab", strict=True)]
        return apply(op, *args[: ARITY[op]])

    point, slopes = np.array([0.9, 1.2]), []
    result, backward = Differentiator(machine).forward(tree(point), iter(point.astype(np.float32)))
    backward(np.float32(1), slopes)
    np.testing.assert_allclose(result, machine.values(tree(point)), rtol=1e-5, atol=1e-6)
    numeric = approx_fprime(point, lambda c: machine.values(tree(c)).ravel().astype(float), 1e-3)
    for slope, expected in zip(slopes, numeric.T, strict=False):
        np.testing.assert_allclose(slope.ravel(), expected, rtol=0.01, atol=0.01)
    assert len(slopes) == ARITY[op]


def test_refit_recovers_a_threshold_and_per_class_weights():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 20_000, 3))
    logits = 3 * np.maximum(a, 0.5) + [1, 0, -1] * b
    sample = sample_of({"a": a, "b": b}, (logits + rng.gumbel(size=a.shape)).argmax(axis=1))
    tilted = Term(apply("mul", per_class([0.1, 0.1, 0.1]), score("b")), 1, 1e6)
    terms = refit(
        Blend((Term(parse("max(a, 0)").expression, 1), tilted), np.zeros(3)), sample
    ).terms
    found = [terms[0].weight, terms[0].tree.args[1].value, *terms[1].tree.args[0].value]
    np.testing.assert_allclose(found, [3, 0.5, 1, 0, -1], atol=0.12)


def test_the_gain_of_a_term_foretells_its_fit():
    sample = sample_of(*noisy_scores(4000))
    first = refit(Blend((Term(sample.evidence("m0"), 1),), sample.objective.baseline()), sample)
    p = sample.objective.value(sample.machine.values(first.body()))[1]
    meter = GainMeter(sample, p, sample.machine.values(sample.evidence("m0"))[None])
    gains, _ = meter.measure([sample.evidence("m3"), sample.evidence("m0"), constant(1)])
    both = refit(first._replace(terms=(*first.terms, Term(sample.evidence("m3")))), sample)
    assert gains[0] == pytest.approx(first.loss - both.loss, rel=0.15)
    assert gains[1:].tolist() == [0, 0]


@pytest.mark.parametrize(
    "distort",
    [lambda p: p**3 / (p**3).sum(1, keepdims=True), lambda p: -1000 * np.log(p), lambda p: -p],
)
def test_calibration_undoes_a_distortion(distort):
    rng = np.random.default_rng(0)
    truth = softmax(rng.normal(0, 0.7, (3, 5000))).T
    y = (np.log(truth) + rng.gumbel(size=truth.shape)).argmax(axis=1)
    calibrated = sample_of({"a": distort(truth)}, y).machine.scores(("a", True))
    assert np.abs(calibrated.T - truth).mean() < 0.02


def test_greedy_selection_equals_the_literal_algorithm():
    scores, y = noisy_scores(200)
    stored = score_set(scores, y).scores
    chosen, rounds = [], []
    for _ in range(100):
        losses = [-np.log(stored[[*chosen, m]].mean(0)[y, range(200)]).mean() for m in range(5)]
        chosen.append(int(np.argmin(losses)))
        rounds.append(min(losses))
    weights = greedy_weights(stored, y, np.ones(200))
    loss = -np.log(np.tensordot(weights, stored, 1)[y, range(200)]).mean()
    assert loss == pytest.approx(min(rounds), abs=1e-5)
