import numpy as np
import pytest

from evoensemble.formula import _machine
from evoensemble.formula._machine import Machine, softmax
from evoensemble.formula._tree import ARITY, apply, constant, score
from tests.formula.reference import NAMES, OPERATORS, plain_values, random_tree

EXACT = ("add", "sub", "mul", "div", "min", "max", "square", "sqrt")
EXTREMES = np.array([0, 1, -1, 1e-38, -1e-30, 1e-18, 1e-9, 88, -88, 1e30, -3e38], np.float32)


def machine_and_inputs(rng, n_classes, n_rows, n_threads=1):
    values = rng.normal(size=(len(NAMES), n_classes, n_rows)).astype(np.float32)
    slots = [(name, False) for name in NAMES]
    return Machine(slots, values, n_threads), dict(zip(NAMES, values, strict=True))


@pytest.mark.parametrize("n_rows", [0, 1, 7, 319, 320, 321, 1300])
def test_arithmetic_equals_numpy_exactly_across_block_edges(n_rows):
    rng = np.random.default_rng(n_rows)
    machine, inputs = machine_and_inputs(rng, 3, n_rows)
    for _ in range(60):
        tree = random_tree(rng, 3, operators=EXACT)
        np.testing.assert_array_equal(machine.values(tree), plain_values(tree, inputs))


@pytest.mark.parametrize("op", ["log", "log10", "exp", "sigmoid"])
def test_series_match_the_library_functions(op):
    sizes = np.exp(np.linspace(-25, 25, 20_001))
    values = np.concatenate([sizes, -sizes, np.linspace(-45, 45, 9_998)]).astype(np.float32)
    machine = Machine([("a", False)], values[None, None])
    expected = OPERATORS[op](values.astype(np.float64))
    actual = machine.values(apply(op, score("a")))[0]
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-7 if "log" in op else 0)


def test_no_input_gives_nan_or_infinity():
    rng = np.random.default_rng(0)
    machine = Machine([(name, False) for name in NAMES], rng.choice(EXTREMES, (3, 2, 600)))
    for _ in range(400):
        tree = random_tree(rng, 2, depth=7, operators=tuple(ARITY))
        assert np.abs(machine.values(tree)).max() <= np.float32(1e18)
        np.testing.assert_allclose(machine.values(apply("softmax", tree)).sum(axis=0), 1)


@pytest.mark.parametrize(("n_classes", "n_threads"), [(2, 1), (2, 2), (5, 1), (3, 3), (20, 1)])
def test_confusions_equal_a_plain_count(n_classes, n_threads, monkeypatch):
    monkeypatch.setattr(_machine, "_WORK_PER_THREAD", 1)
    monkeypatch.setattr(_machine, "_CELLS_PER_SPAN", 1)
    rng = np.random.default_rng(n_classes)
    machine, inputs = machine_and_inputs(rng, n_classes, 700, n_threads)
    y, weights = rng.integers(n_classes, size=700, dtype=np.int32), rng.random(700)
    trees = [random_tree(rng, n_classes, operators=EXACT) for _ in range(40)]
    matrices = machine.confusions(machine.forest.plant(trees), y, weights)
    for tree, matrix in zip(trees, matrices, strict=True):
        expected = np.zeros((n_classes, n_classes))
        np.add.at(expected, (y, plain_values(tree, inputs).argmax(axis=0)), weights)
        np.testing.assert_allclose(matrix, expected)


@pytest.mark.parametrize("few_cells", [0, 5000])
@pytest.mark.parametrize("n_classes", [1, 2, 4])
def test_term_sums_equal_their_definitions(n_classes, few_cells, monkeypatch):
    monkeypatch.setattr(_machine, "FEW_CELLS", few_cells)
    rng = np.random.default_rng(n_classes)
    machine, inputs = machine_and_inputs(rng, n_classes, 900)
    p = softmax(rng.normal(size=(n_classes, 900)).astype(np.float32))
    p = p if n_classes > 1 else rng.random(p.shape, np.float32)  # a number's curvature
    w = rng.random(900).astype(np.float32)
    r = rng.normal(size=p.shape).astype(np.float32)
    basis = rng.normal(size=(2, *p.shape)).astype(np.float32)
    trees = [random_tree(rng, n_classes, 3, ("add", "mul", "max")) for _ in range(60)]
    trees = [tree for tree in trees if np.abs(plain_values(tree, inputs)).max() < 100]
    for tree, sums in zip(trees, machine.term_sums(trees, p, r, w, basis), strict=True):
        t = plain_values(tree, inputs).astype(np.float64)
        t = t - (p * t).sum(axis=0) * (n_classes > 1)
        pulls = (r * t).sum(axis=0)
        expected = [pulls.sum(), (w * p * t * t).sum(), (pulls**2).sum()]
        expected += [*(w * p * t * basis).sum(axis=(1, 2)), *(w * p * t).sum(axis=1)]
        np.testing.assert_allclose(sums, expected, rtol=1e-3, atol=1e-2)


def test_sums_are_the_same_to_the_bit_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr(_machine, "_WORK_PER_THREAD", 1)
    results = []
    for n_threads in (1, 2, 5):
        rng = np.random.default_rng(0)
        machine, inputs = machine_and_inputs(rng, 2, 30_000, n_threads)
        trees = [random_tree(rng, 2, 3, ("add", "min", "sigmoid")) for _ in range(20)]
        y, weights = rng.integers(2, size=30_000, dtype=np.int32), rng.random(30_000)
        arrays = (softmax(inputs["a"]), inputs["b"], weights.astype(np.float32), inputs["c"][None])
        matrices = machine.confusions(machine.forest.plant(trees), y, weights)
        np.testing.assert_allclose(matrices.sum(axis=(1, 2)), weights.sum())
        results.append((matrices.tobytes(), machine.term_sums(trees, *arrays).tobytes()))
    assert len(set(results)) == 1


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_population_chooses_the_classes_that_its_trees_do_alone(n_classes):
    rng = np.random.default_rng(n_classes)
    machine, _ = machine_and_inputs(rng, n_classes, 1100)
    y = rng.integers(n_classes, size=1100, dtype=np.int32)
    trees = [random_tree(rng, n_classes) for _ in range(100)]
    for op, arity in ARITY.items():  # computed on one cell in a population, and on all alone
        uniform = apply(op, *[apply("sqrt", constant(0.3)), constant(0.7)][:arity])
        trees += [uniform, apply("max", uniform, score("a"))]
    matrices = machine.confusions(machine.forest.plant(trees), y)
    for tree, matrix in zip(trees, matrices, strict=True):
        cells = y * n_classes + machine.values(tree).argmax(axis=0)
        assert matrix.ravel().tolist() == np.bincount(cells, minlength=n_classes**2).tolist()
