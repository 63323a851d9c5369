import numpy as np
import pytest

from evoensemble.formula import _kernels, _tree
from evoensemble.formula._code import Compiler
from evoensemble.formula._forest import Forest
from evoensemble.formula._forest_kernels import CONSTANT, FIRST_BINARY, FIRST_UNARY, UNIFORM
from evoensemble.formula._tree import apply, constant, graft, learners_in, map_leaves, subtree
from tests.formula.reference import NAMES, random_tree


def forest_and_trees(seed, count=60):
    """Constants are made exact in float32, so that equal numbers mean equal trees."""

    def exact(leaf):
        return constant(np.float32(leaf.value).clip(-9, 9)) if leaf.op == "constant" else leaf

    rng = np.random.default_rng(seed)
    trees = [map_leaves(random_tree(rng, 2, depth=6), exact) for _ in range(count)]
    return Forest(Compiler([(name, False) for name in NAMES], 2)), trees, rng


@pytest.mark.parametrize("seed", range(3))
def test_equal_trees_get_one_number_which_outlives_the_forests_growth(seed):
    forest, trees, _ = forest_and_trees(seed)
    roots = np.concatenate([forest.plant([tree]) for tree in trees])
    assert forest.plant(trees).tolist() == roots.tolist()
    assert len(set(roots.tolist())) == len(set(trees))
    assert [forest.tree(root) for root in roots] == trees
    assert forest.sizes(roots).tolist() == [tree.size for tree in trees]
    assert forest.depths(roots).tolist() == [tree.depth for tree in trees]
    assert [*map(forest.learners, roots)] == [set(learners_in(tree)) for tree in trees]


@pytest.mark.parametrize("seed", range(3))
def test_grafts_equal_plain_ones(seed):
    forest, trees, rng = forest_and_trees(seed)
    roots = forest.plant(trees)
    for _ in range(10):
        plans, children = [], []
        for a, b in rng.integers(len(trees), size=(len(trees), 2)):
            here, there = int(rng.integers(trees[a].size)), int(rng.integers(trees[b].size))
            plans.append([roots[a], here, roots[b], there])
            children.append(graft(trees[a], here, subtree(trees[b], there)))
        roots, trees = forest.graft(np.array(plans)), children
        assert roots.tolist() == forest.plant(trees).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_a_schedule_computes_each_subtree_once_and_overwrites_nothing_still_needed(seed):
    forest, trees, _ = forest_and_trees(seed)
    trees += [trees[0], apply("mul", trees[1], trees[1]), subtree(trees[2], trees[2].size // 2)]
    distinct = list({subtree(tree, at) for tree in trees for at in range(tree.size)})
    compiler = forest._compiler
    for _ in range(2):  # the first leaves nothing behind
        code, ends, results, _, n_registers = forest.schedule(forest.plant(trees))
        assert len(code) == len(distinct) > n_registers
        registers = [None] * n_registers  # each holds the words of the subtree in it
        for tree, start, end, result in zip(trees, ends[:-1], ends[1:], results, strict=True):
            for flagged, target, left, right in code[start:end].tolist():
                op = flagged % UNIFORM
                if op < FIRST_BINARY:
                    registers[target] = [left << 8 | op]
                else:
                    assert target not in (left, right)
                    second = registers[right] if op < FIRST_UNARY else []
                    registers[target] = [*registers[left], *second, op]
            assert registers[result] == compiler.words([tree])


def test_the_forest_and_the_machine_agree_on_the_opcodes():
    ops = list(_kernels.OPCODES)
    assert ops[CONSTANT] == "constant"
    assert set(ops[FIRST_BINARY:FIRST_UNARY]) == set(_tree.BINARY)
    assert set(ops[FIRST_UNARY:]) == set(_tree.UNARY)
    assert len(ops) <= UNIFORM == _kernels.UNIFORM
