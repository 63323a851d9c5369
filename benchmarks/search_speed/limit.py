"""The machine's limit, each operator's share of it, and whether its loop is vector code."""

import re
from functools import partial

import numba
import numpy as np

from benchmarks.search_speed.problem import best_times, made_up_scores
from evoensemble._jit import kernel
from evoensemble.formula import _kernels
from evoensemble.formula._code import block_rows
from evoensemble.formula._machine import Machine
from evoensemble.formula._tree import ARITY, apply, score

CHAIN = 150  # operators in a row, so that loading the inputs hardly counts
# For each operator, an LLVM instruction that its loop needs.
INSTRUCTIONS = {
    "add": "fadd",
    "sub": "fsub",
    "mul": "fmul",
    "div": "fdiv",
    "sqrt": "llvm.sqrt",
    "log": "sitofp",
    "exp": "fptosi",
}


@kernel
def add_blocks(tiles, repeats):
    for turn in range(repeats):
        source, target = turn & 1, ~turn & 1
        for i in range(tiles.shape[1]):
            tiles[target, i] = tiles[source, i] + tiles[2, i]


def add_rate():
    """10^9 additions a second, over three aligned blocks that stay in the L1 cache."""
    width, repeats = 2 * block_rows(2), 50_000
    memory = np.zeros(3 * width + 16, np.float32)
    tiles = memory[-memory.ctypes.data % 64 // 4 :][: 3 * width].reshape(3, width)
    return width * repeats / best_times([partial(add_blocks, tiles, repeats)], 15)[0] / 1e9


def compiled_loops():
    """The interpreter's optimised LLVM code. It is compiled afresh: cached code cannot be read."""
    fresh = numba.njit(fastmath={"nnan", "nsz"}, error_model="numpy")(_kernels._run)
    matrix = np.zeros((1, 1), np.float32)
    fresh(np.zeros((0, 4), np.int32), 0, 0, matrix, matrix, 0, 0, matrix)
    return fresh.inspect_llvm(fresh.signatures[0])


def lanes(code, instruction):
    found = re.findall(rf"{instruction}\b.*?<(\d+) x (?:float|i32)>", code)
    return max(map(int, found), default=1)


def table():
    scores, code, limit = made_up_scores(50_000, n_learners=2), compiled_loops(), add_rate()
    machine = Machine([(name, False) for name in scores.names], scores.scores)

    def record(name, rate, width):
        if width == 1:
            raise RuntimeError(f"The loop of {name} holds no vector instruction.")
        share = f"{rate / limit:.0%}"
        return {"loop": name, "10^9 a second": f"{rate:.1f}", "share": share, "lanes": width}

    yield record("bare add", limit, "")
    for op, instruction in INSTRUCTIONS.items():
        tree = score("m0")
        for _ in range(CHAIN):  # a long product of probabilities would underflow
            operands = (tree, score("m1")) if op != "mul" else (tree, apply("exp", score("m1")))
            tree = apply(op, *operands[: ARITY[op]])
        job = partial(machine.confusions, machine.forest.plant([tree]), scores.y)
        rate = CHAIN * 2 * len(scores) / best_times([job], 15)[0] / 1e9
        yield record(op, rate, lanes(code, instruction))
