"""Trees as numbers. Equal subtrees share one number, so each is stored and computed once."""

from collections.abc import Sequence

import numpy as np

from evoensemble.formula import _forest_kernels as kernels
from evoensemble.formula._code import Code, Compiler
from evoensemble.formula._forest_kernels import COLUMNS, DEPTH, FIRST_BINARY, SIZE
from evoensemble.formula._kernels import OPCODES
from evoensemble.formula._tree import ARITY, Node, apply, learners_in

_OPERATORS = list(OPCODES)


class Forest:
    """Only grows, so a number stays valid. For one thread at a time."""

    def __init__(self, compiler: Compiler) -> None:
        self._compiler = compiler
        self._nodes = np.zeros((1, COLUMNS), np.int32)
        self._buckets = np.zeros(2, np.int32)
        self._learners: dict[int, frozenset[str]] = {}

    @property
    def capacity(self) -> int:
        """Every number is below it."""
        return len(self._nodes)

    def sizes(self, roots: np.ndarray) -> np.ndarray:
        return self._nodes[roots, SIZE]

    def depths(self, roots: np.ndarray) -> np.ndarray:
        return self._nodes[roots, DEPTH]

    def plant(self, trees: Sequence[Node]) -> np.ndarray:
        """The trees' numbers."""
        return self.plant_words(self.words(trees), len(trees))

    def words(self, trees: Sequence[Node]) -> np.ndarray:
        return np.array(self._compiler.words(trees), np.int64)

    def plant_words(self, words: np.ndarray, n_trees: int) -> np.ndarray:
        """It uses up `words`."""
        self._make_room(len(words))
        kernels.plant(self._nodes, self._buckets, words)
        return words[:n_trees]

    def tree(self, root: int) -> Node:
        code, left, right = self._nodes[root, :SIZE].tolist()
        if code < FIRST_BINARY:
            return self._compiler.leaves[left << 8 | code]
        op = _OPERATORS[code]
        return apply(op, *map(self.tree, (left, right)[: ARITY[op]]))

    def learners(self, root: int) -> frozenset[str]:
        if root not in self._learners:
            code, left, right = self._nodes[root, :SIZE].tolist()
            if code < FIRST_BINARY:
                self._learners[root] = frozenset(learners_in(self.tree(root)))
            else:
                self._learners[root] = self.learners(left) | self.learners(right)
        return self._learners[root]

    def graft(self, plans: np.ndarray) -> np.ndarray:
        """For each row (tree, position, donor, position), the tree with the donor's subtree there.

        Positions count in prefix order, as in `_tree.graft`.
        """
        deepest = int(self.depths(plans[:, ::2]).max())
        self._make_room(len(plans) * deepest)
        path, children = np.empty((deepest, 2), np.int64), np.empty(len(plans), np.int64)
        kernels.graft(self._nodes, self._buckets, plans, path, children)
        return children

    def schedule(self, roots: np.ndarray) -> Code:
        most = int(self._nodes[0, SIZE])
        stack, code = np.empty(2 * most + 2, np.int32), np.empty((most, 4), np.int32)
        ends, results = np.zeros(len(roots) + 1, np.int64), np.empty(len(roots), np.int64)
        n_registers = kernels.schedule(self._nodes, roots, stack, code, ends, results)
        return Code(code[: ends[-1]], ends, results, self._compiler.tables, n_registers)

    def _make_room(self, more: int) -> None:
        old, needed = self._nodes, int(self._nodes[0, SIZE]) + more + 1
        if needed > len(old):
            self._nodes = np.zeros((2 << needed.bit_length(), COLUMNS), np.int32)
            self._nodes[: len(old)] = old
            self._buckets = np.zeros(2 * len(self._nodes), np.int32)
            kernels.rehash(self._nodes, self._buckets)
