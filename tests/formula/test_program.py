import numpy as np
import pytest
from scipy.special import softmax

from evoensemble import Formula
from evoensemble.formula import _program
from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import apply, score


@pytest.mark.parametrize("seed", range(6))
def test_a_program_matches_plain_arithmetic_in_any_batch(monkeypatch, seed):
    rng, n_classes = np.random.default_rng(seed), (2, 11)[seed % 2]
    a, b = rng.normal(0, 2, (2, 1100, n_classes)).astype(np.float32)
    offsets, costs = rng.normal(size=n_classes), rng.random((n_classes, n_classes))
    choice = [{}, {"offsets": tuple(offsets)}, {"costs": tuple(map(tuple, costs))}][seed // 2]
    expression = apply("softmax", apply("mul", score("a", True), score("b")))
    formula = Formula(Parts(expression, {"a": apply("softmax", score("a"))}, **choice))
    monkeypatch.setattr(_program, "_CELLS_A_BLOCK", 1)
    values, chosen = formula._run({"a": a, "b": b})
    merits = softmax(a.astype(float), axis=1) * b
    np.testing.assert_allclose(values, softmax(merits, axis=1), rtol=1e-5)
    merits = [merits, merits + offsets, -values @ costs][seed // 2]
    np.testing.assert_array_equal(chosen, merits.argmax(axis=1))
    np.testing.assert_array_equal(formula.evaluate({"a": a[-1:], "b": b[-1:]}), values[-1:])


@pytest.mark.parametrize("value", [0.3, -1e300, 1e300, np.inf, np.nan])
def test_scores_are_bounded_and_must_be_finite(value):
    program = Formula.parse("a + b")._program(2)
    inputs, scores = program.new_inputs(3), np.array([[1, 2], [3, value], [5, 6]], float)
    assert program.set_scores(inputs, 1, scores) == np.isfinite(value)
    np.testing.assert_array_equal(inputs[2:], scores.T.clip(-1e18, 1e18).astype(np.float32))
