"""Runs trees over a fixed set of scores."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from itertools import pairwise
from os import getpid

import numpy as np

from evoensemble.formula import _kernels
from evoensemble.formula._code import Compiler, Slot, block_rows
from evoensemble.formula._forest import Forest
from evoensemble.formula._tree import Node

# Up to so many cells (rows x classes), a whole fit's sums take NumPy far less time than compiling
# their kernels. The two round differently, so only the shape may choose between them.
FEW_CELLS = 3000
_CELLS_PER_SPAN = 6000
_MOST_SPANS = 64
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


def _plain_term_sums(
    values: np.ndarray, p: np.ndarray, residuals: np.ndarray, weights: np.ndarray, basis: np.ndarray
) -> np.ndarray:
    """As `_kernels.measure_terms`, from values of shape (trees, classes, rows)."""
    if len(p) > 1:
        values -= np.einsum("tkn,kn->tn", values, p)[:, None]
        basis = basis - basis[:, :1]
    pulls, weighted = np.einsum("tkn,kn->tn", values, residuals), values * (weights * p)
    flat = weighted.reshape(-1, p.size)
    sums = pulls.sum(axis=1), np.vecdot(flat, values.reshape(flat.shape)), np.vecdot(pulls, pulls)
    return np.column_stack([*sums, flat @ basis.reshape(-1, p.size).T, weighted.sum(axis=2)])


class Machine:
    """Evaluates trees on `inputs`: finite float32 of shape (slots, classes, rows)."""

    def __init__(self, slots: Sequence[Slot], inputs: np.ndarray, n_threads: int = 1) -> None:
        _, self.n_classes, self.n_rows = inputs.shape
        self.inputs = np.require(inputs, np.float32, ["C", "W"])
        self._compiler = Compiler(slots, self.n_classes)
        self.forest = Forest(self._compiler)
        self._rows = self.inputs.reshape(len(slots) * self.n_classes, self.n_rows)
        self._n_threads = n_threads
        self._registers: dict[int, np.ndarray] = {}  # by thread

    @classmethod
    def over(cls, scores: Mapping[Slot, np.ndarray], n_classes: int, n_rows: int) -> "Machine":
        inputs = np.empty((len(scores), n_classes, n_rows), np.float32)
        for index, values in enumerate(scores.values()):
            inputs[index] = values
        return cls(list(scores), inputs)

    def scores(self, slot: Slot) -> np.ndarray:
        return self.inputs[self._compiler.slots[slot]]

    def values(self, tree: Node) -> np.ndarray:
        """Shape (classes, rows); float64 after a softmax, else float32."""
        if tree.op == "softmax":
            return softmax(self.values(tree.args[0]).astype(np.float64))
        out = np.empty((self.n_classes, self.n_rows), np.float32)
        self._compiler.compile(tree).evaluate(self._rows, out)
        return out

    def confusions(
        self, roots: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """For trees of `forest`, the weighted confusion matrix when the largest value wins."""
        rows, block = (y, np.empty(0) if weights is None else weights), block_rows(self.n_classes)

        def add_up(arguments: tuple, span: tuple[int, int], out: np.ndarray) -> None:
            scratch = np.empty(block, np.float32), np.empty(block, np.int32)
            _kernels.count_confusions(*arguments, span, out, *rows, *scratch)

        return self._sum_over_rows(add_up, roots, (self.n_classes, self.n_classes))

    def term_sums(
        self,
        trees: Sequence[Node],
        probabilities: np.ndarray,
        residuals: np.ndarray,
        weights: np.ndarray,
        basis: np.ndarray,
    ) -> np.ndarray:
        """See `_kernels.measure_terms`."""
        roots, shape = self.forest.plant(trees), (3 + len(basis) + self.n_classes,)
        arrays = (probabilities, residuals, weights, basis)

        def compiled(arguments: tuple, span: tuple[int, int], out: np.ndarray) -> None:
            scratch = np.empty((3 + len(basis), arguments[-1].shape[1]), np.float32)
            _kernels.measure_terms(*arguments, span, out, *arrays, scratch)

        def plain(arguments: tuple, span: tuple[int, int], out: np.ndarray) -> None:
            values = np.empty((len(out), *probabilities.shape), np.float32)
            _kernels.evaluate_trees(*arguments, span, values)
            with np.errstate(all="ignore"):  # a wild tree overflows, and is then refused
                out[:] = _plain_term_sums(values, *arrays)

        is_small = probabilities.size <= FEW_CELLS  # and so in one span
        return self._sum_over_rows(plain if is_small else compiled, roots, shape)

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        """Runs of whole blocks. Only the shape decides them, so threads cannot change a sum."""
        block, cells = block_rows(self.n_classes), self.n_rows * self.n_classes
        worthwhile = cells // max(_CELLS_PER_SPAN, 64 * self.n_classes**2)  # each has its own sums
        count = min(1 << max(worthwhile.bit_length() - 1, 0), _MOST_SPANS)
        starts = [self.n_rows * index // count // block * block for index in range(count)]
        return [*pairwise([*starts, self.n_rows])]

    def _tiles(self, thread: int, count: int) -> np.ndarray:
        """Kept, as fresh pages are slow. They start on a cache line, so no vector straddles two."""
        if len(self._registers.get(thread, ())) < count:
            width = self.n_classes * block_rows(self.n_classes)
            memory = np.empty(2 * count * width + 16, np.float32)
            aligned = memory[-memory.ctypes.data % 64 // 4 :][: 2 * count * width]
            self._registers[thread] = aligned.reshape(-1, width)
        return self._registers[thread]

    def _sum_over_rows(
        self, add_up: Callable[..., None], roots: np.ndarray, shape: tuple[int, ...]
    ) -> np.ndarray:
        if not len(roots):
            return np.zeros((0, *shape))
        code, ends, results, tables, n_registers = self.forest.schedule(roots)
        spans = self._spans
        sums = np.zeros((len(spans), len(roots), *shape))
        waiting = iter(list(zip(spans, sums, strict=True)))

        def work_through(thread: int) -> None:
            arguments = code, ends, results, self._rows, tables, self._tiles(thread, n_registers)
            for span, out in waiting:
                add_up(arguments, span, out)

        work = (len(code) + len(roots)) * self.n_classes * self.n_rows
        n_threads = min(self._n_threads, len(spans), work // _WORK_PER_THREAD)
        helpers = [
            _threads(self._n_threads - 1, getpid()).submit(work_through, thread)
            for thread in range(1, n_threads)
        ]
        work_through(0)
        for helper in helpers:
            helper.result()
        return sums.sum(axis=0)
