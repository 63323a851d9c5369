"""A generation of the published search at once: the children that a `Breeder` would draw."""

from collections.abc import Sequence

import numpy as np

from evoensemble._jit import helper, kernel
from evoensemble.formula._forest import Forest
from evoensemble.formula._kernels import OPCODES
from evoensemble.formula._tree import ARITY, Node
from evoensemble.formula._variation import Breeder

CROSSOVER_RATE = 0.9
_MUTATION_DEPTH = 4
_MOST_NODES = 2**_MUTATION_DEPTH  # of a mutation's branch
_MOST_DRAWS = 4 + 2 * _MOST_NODES  # for one child


class Nursery:
    """It takes over the breeder's random numbers."""

    def __init__(
        self, forest: Forest, breeder: Breeder, operators: Sequence[str], terminals: Sequence[Node]
    ) -> None:
        self._forest, self._terminals = forest, forest.words(terminals)
        self._operators = np.array([(OPCODES[op], ARITY[op]) for op in operators], np.int64)
        self._draw, self._draws = breeder.later_draws(), np.empty(0)
        self._stack = np.empty(2 * _MOST_NODES, np.int64)

    def offspring(self, population: np.ndarray, wheel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each child's parent, and the children."""
        forest, count = self._forest, len(population)
        if len(self._draws) < count * _MOST_DRAWS:
            self._draws = np.append(self._draws, self._draw(2 * count * _MOST_DRAWS))
        plans, words = np.empty((count + 1, 4), np.int64), np.empty(count * _MOST_NODES, np.int64)
        parents, alphabet = (wheel, forest.sizes(population)), (self._operators, self._terminals)
        used, n_words, n_trees = _plan(self._draws, *parents, *alphabet, self._stack, words, plans)
        self._draws, plans = self._draws[used:], plans[:count]
        donors = np.concatenate([population, forest.plant_words(words[:n_words], n_trees)])
        plans[:, ::2] = donors[plans[:, ::2]]
        return plans[:, 0], forest.graft(plans)


@helper
def _spin(wheel: np.ndarray, draw: float) -> int:
    """As `bisect_right`."""
    low, high = 0, len(wheel) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if draw < wheel[middle] else (middle + 1, high)
    return low


@kernel
def _plan(
    draws: np.ndarray,
    wheel: np.ndarray,
    sizes: np.ndarray,
    operators: np.ndarray,
    terminals: np.ndarray,
    stack: np.ndarray,
    words: np.ndarray,
    plans: np.ndarray,
) -> tuple[int, int, int]:
    """Fill `plans` for `Forest.graft`, with places in the population and then among new branches.

    Returns how many draws it used, and how many `words` and branches it wrote.
    """
    used = n_words = n_branches = child = 0
    while child < len(sizes):
        mother = plans[child, 0] = _spin(wheel, draws[used])
        if draws[used + 1] < CROSSOVER_RATE:
            father = _spin(wheel, draws[used + 2])
            plans[child, 1] = plans[child + 1, 3] = draws[used + 3] * sizes[mother]
            plans[child, 3] = plans[child + 1, 1] = draws[used + 4] * sizes[father]
            plans[child, 2], plans[child + 1, 0], plans[child + 1, 2] = father, father, mother
            used, child = used + 5, child + 2
            continue
        plans[child, 1] = draws[used + 2] * sizes[mother]
        plans[child, 2], plans[child, 3] = len(sizes) + n_branches, 0
        # The stack has the depths of subtrees to grow, and negated, the operators that await them.
        stack[0], top = 1 + int(draws[used + 3] * _MUTATION_DEPTH), 1
        used, child, n_branches = used + 4, child + 1, n_branches + 1
        while top:
            top -= 1
            depth = stack[top]
            if depth <= 1:
                words[n_words] = (
                    terminals[int(draws[used] * len(terminals))] if depth > 0 else -depth
                )
                used, n_words = used + (depth > 0), n_words + 1
                continue
            choice = int(draws[used] * len(operators))
            stack[top], arity = -operators[choice, 0], operators[choice, 1]
            for side in range(arity):
                stack[top + arity - side] = depth - 1 if draws[used + 1 + side] < 0.5 else 1
            used, top = used + 1 + arity, top + 1 + arity
    return used, n_words, n_branches
