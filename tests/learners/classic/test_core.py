"""What bagging and model files rely on, for all ten learners."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from evoensemble import InputError
from evoensemble.data._features import Features
from evoensemble.learners._protocol import NotApplicable
from evoensemble.learners.classic._core import CLASSIC, UNWEIGHTED, Names, Readable, prepare
from evoensemble.storage._format import tag_of

each_learner = pytest.mark.parametrize("name", CLASSIC)


def features(values, n_categories):
    names = tuple(f"x{i}" for i in range(len(n_categories)))
    return Features(values, np.array(n_categories, np.int32), names)


def assert_sound(model, test, n_classes):
    model.check()
    scores = model.scores(test)
    assert model.kind == "probability"
    assert scores.shape == (len(test), n_classes)
    assert np.all(scores >= 0)
    assert_allclose(scores.sum(axis=1), 1)
    if isinstance(model, Readable):
        categories = [list(map(str, range(width))) or None for width in test.n_categories]
        assert model.to_text(Names(test.names, categories, range(n_classes)))
    return scores


@each_learner
def test_a_bag_is_its_rows_written_out(random_case, name):
    agreeing = []
    for seed in range(30):
        c = random_case(seed)
        literal = prepare(features(c.X, c.V), c.y, c.K, c.w)
        counted = CLASSIC[name](c.prepared, c.bag, seed)
        repeated = CLASSIC[name](literal, np.arange(len(c.y)), seed)
        scores = assert_sound(counted, c.test, c.K)
        atol = 1e-3 if name == "RBFNetwork" else 1e-9
        agreeing.extend(np.isclose(scores, repeated.scores(c.test), atol=atol).all(axis=1))
        if name == "SMO":
            assert_allclose(counted.coefficients, repeated.coefficients, atol=0.02)
    # Two iterative solvers stop at a tolerance, so a row on the boundary can change sides.
    assert np.mean(agreeing) >= (0.99 if name in ("SMO", "RBFNetwork") else 1)


@each_learner
@pytest.mark.parametrize("kind", ["one row", "one row repeated", "one class", "two rows"])
def test_small_bags_fit(random_case, name, kind):
    for seed in range(6):
        c = random_case(seed)
        y = c.prepared.y
        bag = {
            "one row": [0],
            "one row repeated": [0] * 9,
            "one class": np.flatnonzero(y == y[0]),
            "two rows": [0, np.argmax(y != y[0])],
        }[kind]
        scores = assert_sound(CLASSIC[name](c.prepared, np.array(bag), 0), c.test, c.K)
        # Naive Bayes gives a class without rows a density too, and OneR a branch without rows.
        if kind != "two rows" and name not in ("NaiveBayes", "OneR"):
            assert np.all(scores.argmax(axis=1) == y[0])


@each_learner
@pytest.mark.parametrize(
    "levels",
    [[np.nan], [7.0], [-3e38, 3e38], [0, 5e-324, 1e-310], [1e30, np.nextafter(1e30, np.inf)]],
    ids=["missing", "constant", "huge", "tiny", "adjacent"],
)
def test_awkward_columns_fit(name, levels):
    y = np.arange(30) % 2
    values = np.column_stack([np.resize(levels, 30), np.full(30, np.nan), np.zeros(30)])
    model = CLASSIC[name](prepare(features(values, [0, 3, 1]), y, 2), np.arange(30), 0)
    asked = np.vstack([values, [[3e38, 2, 0], [-3e38, 0, np.nan], [np.nan] * 3]])
    scores = assert_sound(model, features(asked, [0, 3, 1]), 2)
    if len(levels) == 2 and name in ("C45", "DecisionStump", "REPTree", "OneR", "PART"):
        assert_array_equal(scores[:30].argmax(axis=1), y)


@pytest.mark.parametrize("name", ["C45", "REPTree", "PART"])
def test_a_tree_with_more_nodes_than_rows_fits(name):
    y = np.arange(60) % 3
    table = features(400.0 * y[:, None], [1000])
    model = CLASSIC[name](prepare(table, y, 3), np.arange(60), 0)
    assert_array_equal(assert_sound(model, table, 3), np.eye(3)[y])


@each_learner
def test_weightless_rows_are_left_out(random_case, name):
    c = random_case(4)
    table, rows, kept = features(c.X, c.V), np.arange(len(c.y)), np.arange(len(c.y)) % 3 > 0
    weighted, plain = prepare(table, c.y, c.K, kept), prepare(table, c.y, c.K)
    for bag, same in [(rows, rows[kept]), (rows[~kept], rows[~kept])]:
        expected = CLASSIC[name](plain, same, 0).scores(c.test)
        assert_array_equal(CLASSIC[name](weighted, bag, 0).scores(c.test), expected)


@each_learner
def test_weights_matter_unless_the_learner_is_listed_as_unweighted(random_case, name):
    weighted, plain = random_case(5, weighted=True), random_case(5, weighted=False)
    a, b = (CLASSIC[name](c.prepared, plain.bag, 0).scores(c.test) for c in (weighted, plain))
    assert np.array_equal(a, b) == (name in UNWEIGHTED)


def test_threads_sharing_a_training_set_get_the_serial_results(random_case):
    def run(c, job):
        return CLASSIC[job[0]](c.prepared, c.bag[job[1] :], job[1]).scores(c.test)

    jobs = [(name, seed) for seed in range(4) for name in CLASSIC]
    serial, shared = random_case(2), random_case(2)
    expected = [run(serial, job) for job in jobs]
    with ThreadPoolExecutor(8) as pool:
        assert_array_equal(list(pool.map(lambda job: run(shared, job), jobs)), expected)


def damaged(value):
    if not isinstance(value, np.ndarray):
        yield from (None, "text", -2, 10**12, 2.5, float("nan"))
        return
    yield from (None, value.astype(np.float32), value[None], value[:-1], value[..., :0])
    yield from (np.zeros_like(value), value[::-1].copy())
    wrong = (-1, -2, 1, 50, 2**31 - 1) if value.dtype == np.int32 else (np.nan, np.inf, -1, 1e300)
    for position in {0, value.size // 2, value.size - 1} if value.size else ():
        for number in wrong:
            changed = value.copy()
            changed.flat[position] = number
            yield changed


@each_learner
@pytest.mark.parametrize("seed", [2, 4])
def test_a_damaged_record_is_refused_or_still_gives_probabilities(random_case, name, seed):
    c = random_case(seed)
    model, n_refused = CLASSIC[name](c.prepared, c.bag, 0), 0
    assert tag_of(model)
    for field in dataclasses.fields(model):
        for value in damaged(getattr(model, field.name)):
            broken = dataclasses.replace(model, **{field.name: value})
            try:
                broken.check()
                n_classes = broken.scores(c.test).shape[1]
            except ValueError:
                n_refused += 1
            else:
                assert_sound(broken, c.test, n_classes)
    assert n_refused > 20


@each_learner
def test_other_columns_are_refused(random_case, name):
    c = random_case(0)
    model = CLASSIC[name](c.prepared, c.bag, 0)
    with pytest.raises(InputError, match="columns differ"):
        model.scores(features(c.test.values, c.V + 1))


@pytest.mark.parametrize(
    ("y", "weights"), [([0, 2], None), ([0], None), ([0, 1], [1, -1]), ([0, 1], [1, np.nan])]
)
def test_prepare_refuses_bad_labels_and_weights(y, weights):
    with pytest.raises(InputError, match="each row"):
        prepare(features(np.zeros((2, 1)), [0]), y, 2, weights)


@each_learner
@pytest.mark.parametrize("bag", [[], [-1], [10**6]])
def test_a_bag_outside_the_table_is_refused(random_case, name, bag):
    with pytest.raises((ValueError, IndexError)):
        CLASSIC[name](random_case(0).prepared, np.array(bag, int), 0)


def test_sparse_input_steps_aside():
    with pytest.raises(NotApplicable, match="dense"):
        prepare(features(sparse.csr_matrix(np.eye(2)), [0, 0]), [0, 1], 2)


@pytest.mark.parametrize("seed", range(10))
def test_columns_are_sorted_exactly_with_missing_values_last(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 600), 4
    values = rng.normal(size=shape).round(1) * [1, 1e37, 1e-15, 1e-320] + [0, 0, 1, 0]
    values[rng.random(shape) < 0.1] = np.nan
    order = prepare(features(values, [0] * 4), np.zeros(len(values)), 1).order
    assert_array_equal(np.sort(order), np.tile(np.arange(len(values)), (4, 1)))
    assert_array_equal(np.take_along_axis(values.T, order, 1), np.sort(values.T))
