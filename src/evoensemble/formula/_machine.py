"""Turns trees into programs and runs them over a fixed set of scores."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from os import getpid

import numpy as np

from evoensemble.formula import _kernels
from evoensemble.formula._kernels import BLOCK, OPCODES
from evoensemble.formula._tree import BOUND, Node

Slot = tuple[str, bool]  # a learner, and whether its score is calibrated

# Below this many node evaluations, handing work to a thread costs more than it saves.
_WORK_PER_THREAD = 2_000_000


@cache
def _threads(count: int, process: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child does not inherit its parent's threads."""
    return ThreadPoolExecutor(count, thread_name_prefix="evoensemble")


def softmax(values: np.ndarray) -> np.ndarray:
    """Across the first axis, in the type given."""
    shifted = values - values.max(axis=0)
    np.exp(shifted, out=shifted)
    shifted /= shifted.sum(axis=0)
    return shifted


class Machine:
    """Evaluates trees on `inputs`: finite float32 of shape (slots, classes, rows)."""

    def __init__(self, slots: Sequence[Slot], inputs: np.ndarray, n_threads: int = 1) -> None:
        _, self.n_classes, self.n_rows = inputs.shape
        self.inputs = np.require(inputs, np.float32, ["C", "W"])
        self._rows = self.inputs.reshape(len(slots) * self.n_classes, self.n_rows)
        self._slots = {slot: index for index, slot in enumerate(slots)}
        self._n_threads = n_threads
        self._words: dict[Node, int] = {}
        self._tables: list[tuple[float, ...]] = []

    @classmethod
    def over(cls, scores: Mapping[Slot, np.ndarray], n_classes: int, n_rows: int) -> "Machine":
        inputs = np.empty((len(scores), n_classes, n_rows), np.float32)
        for index, values in enumerate(scores.values()):
            inputs[index] = values
        return cls(list(scores), inputs)

    def scores(self, slot: Slot) -> np.ndarray:
        return self.inputs[self._slots[slot]]

    def values(self, tree: Node) -> np.ndarray:
        """Shape (classes, rows); float64 after a softmax, else float32."""
        if tree.op == "softmax":
            return softmax(self.values(tree.args[0]).astype(np.float64))
        words, _, tables = self._compile([tree])
        out = np.empty((self.n_classes, self.n_rows), np.float32)
        stack = np.empty((tree.depth, BLOCK), np.float32)
        _kernels.evaluate_program(words, self._rows, tables, stack, out)
        return out

    def confusions(self, trees: Sequence[Node], y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each tree's weighted confusion matrix when its largest value picks the class."""
        out = np.zeros((len(trees), self.n_classes, self.n_classes))
        return self._run_all(_kernels.count_confusions, trees, (y, weights), out)

    def term_sums(
        self,
        trees: Sequence[Node],
        probabilities: np.ndarray,
        residuals: np.ndarray,
        weights: np.ndarray,
        basis: np.ndarray,
    ) -> np.ndarray:
        """See `_kernels.measure_terms`."""
        out = np.zeros((len(trees), 3 + len(basis) + self.n_classes))
        arrays = (probabilities, residuals, weights, basis)
        return self._run_all(_kernels.measure_terms, trees, arrays, out)

    def _run_all(
        self,
        kernel: Callable[..., None],
        trees: Sequence[Node],
        arrays: tuple[np.ndarray, ...],
        out: np.ndarray,
    ) -> np.ndarray:
        """Threads share out whole trees, so their number cannot change a sum."""
        if not trees:
            return out
        words, ends, tables = self._compile(trees)
        depth = max(tree.depth for tree in trees)

        def run(span: tuple[int, int]) -> None:
            first, last = span
            stack = np.empty((depth, BLOCK), np.float32)
            kernel(
                words, ends[first : last + 1], self._rows, tables, stack, *arrays, out[first:last]
            )

        work = len(words) * self.n_classes * self.n_rows
        parts = min(self._n_threads, len(trees), work // _WORK_PER_THREAD)
        if parts <= 1:
            run((0, len(trees)))
        else:
            cuts = np.searchsorted(ends, np.linspace(0, len(words), parts + 1))
            list(_threads(self._n_threads, getpid()).map(run, pairwise(cuts)))
        return out

    def _compile(self, trees: Sequence[Node]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The programs end to end, their boundaries, and the per-class constants."""
        backwards: list[int] = []
        known = self._words
        pending = list(trees)
        while pending:  # root, right, left: postfix order read backwards
            node = pending.pop()
            if node.args:
                backwards.append(OPCODES[node.op])
                pending += node.args
            else:
                backwards.append(known.get(node) or self._leaf_word(node))
        tables = np.array(self._tables, np.float64).reshape(-1, self.n_classes)
        return (
            np.array(backwards[::-1], np.int64),
            np.cumsum([0, *[tree.size for tree in trees]], dtype=np.int64),
            tables.clip(-BOUND, BOUND).astype(np.float32),
        )

    def _leaf_word(self, leaf: Node) -> int:
        op = leaf.op
        if op == "constant":
            operand = int(np.float32(min(max(leaf.value, -BOUND), BOUND)).view(np.int32))
        elif op == "per_class":
            operand = len(self._tables)
            self._tables.append(leaf.value)
        else:
            learner, calibrated, column = leaf.value
            operand = self._slots[learner, calibrated] * self.n_classes
            if column is not None:
                op, operand = "column", operand + column
        word = self._words[leaf] = operand << 8 | OPCODES[op]
        return word
