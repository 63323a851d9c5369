"""From one tree to the register machine's code, with no compiled helper to wait for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evoensemble.formula._kernels import OPCODES, evaluate_trees
from evoensemble.formula._tree import BOUND, Node

Slot = tuple[str, bool]  # a learner, and whether its score is calibrated

_TILE = 1024  # cells (rows x classes) in a register; a few registers fit in the L1 cache
_LEAST_BLOCK = 64  # rows; also what the widest vector loop takes in one turn


def block_rows(n_classes: int) -> int:
    return (_TILE // n_classes // _LEAST_BLOCK or 1) * _LEAST_BLOCK


class Code(NamedTuple):
    """The code for some trees, as `_kernels` describes it. Threads may share it."""

    lines: np.ndarray
    ends: np.ndarray
    results: np.ndarray
    tables: np.ndarray
    n_registers: int

    def evaluate(self, inputs: np.ndarray, out: np.ndarray) -> None:
        """Fill one tree's `out` (classes, rows) from `inputs` (slots * classes, rows): float32."""
        (lines, ends, results, tables, n_registers), (n_classes, n_rows) = self, out.shape
        block = n_rows if 0 < n_rows < _LEAST_BLOCK else block_rows(n_classes)
        tiles = np.empty((n_registers, n_classes * block), np.float32)
        evaluate_trees(lines, ends, results, inputs, tables, tiles, (0, n_rows), out[None])


class Compiler:
    """Knows where each learner's scores lie, and keeps the per-class constants."""

    def __init__(self, slots: Sequence[Slot], n_classes: int) -> None:
        self.slots = {slot: index for index, slot in enumerate(slots)}
        self.tables = np.empty((0, n_classes), np.float32)
        self.leaves: dict[int, Node] = {}  # by word
        self._words: dict[Node, int] = {}

    def words(self, trees: Sequence[Node]) -> list[int]:
        """The nodes in postfix order: an opcode in the low byte, a leaf's operand above it."""
        words: list[int] = []
        known = self._words
        pending = list(trees)
        while pending:  # root, right, left: postfix order read backwards
            node = pending.pop()
            if node.args:
                words.append(OPCODES[node.op])
                pending += node.args
            else:
                words.append(known.get(node) or self._leaf_word(node))
        words.reverse()
        return words

    def compile(self, tree: Node) -> Code:
        """Each level of the stack has two registers, which take turns as operand and target."""
        code: list[int] = []
        stack: list[int] = []
        for word in self.words([tree]):
            op = word & 255
            if op < OPCODES["add"]:
                target, left, right = 2 * len(stack), word >> 8, 0
            else:
                right = stack.pop()
                left = stack.pop() if op < OPCODES["square"] else right
                target = left ^ 1
            stack.append(target)
            code += (op, target, left, right)
        lines = np.array(code, np.int32).reshape(-1, 4)
        ends, results = np.array([0, len(lines)], np.int64), np.array(stack, np.int64)
        return Code(lines, ends, results, self.tables, 2 * tree.depth)

    def _leaf_word(self, leaf: Node) -> int:
        op, n_classes = leaf.op, self.tables.shape[1]
        if op == "constant":
            operand = int(np.float32(min(max(leaf.value, -BOUND), BOUND)).view(np.int32))
        elif op == "per_class":
            operand = len(self.tables)
            row = [min(max(value, -BOUND), BOUND) for value in leaf.value]
            self.tables = np.concatenate([self.tables, np.array([row], np.float32)])
        else:
            learner, calibrated, column = leaf.value
            operand = self.slots[learner, calibrated] * n_classes
            if column is not None:
                op, operand = "column", operand + column
        word = self._words[leaf] = operand << 8 | OPCODES[op]
        self.leaves[word] = leaf
        return word
