"""Random trees, crossover and mutation."""

from collections.abc import Callable, Sequence
from random import Random

import numpy as np

from evoensemble.formula._tree import ARITY, Node, apply, graft, subtree

INITIAL_DEPTHS = range(2, 7)


class Breeder:
    """Draws only through `Random.random`, whose stream Python keeps the same across versions."""

    def __init__(
        self,
        operators: Sequence[str],
        terminals: Sequence[Node],
        fits: Callable[[Node], bool],
        seed: int,
    ) -> None:
        self._operators = operators
        self._terminals = terminals
        self._fits = fits
        self._source = Random(seed)
        self.random = self._source.random

    def later_draws(self) -> Callable[[int], np.ndarray]:
        """What `random` would give from here on, in bulk: NumPy has the same generator."""
        *key, position = self._source.getstate()[1]
        twin = np.random.RandomState(0)
        twin.set_state(("MT19937", np.array(key, np.uint32), position, 0, 0.0))
        return twin.random_sample

    def index(self, count: int) -> int:
        return int(self.random() * count)

    def terminal(self) -> Node:
        return self._terminals[self.index(len(self._terminals))]

    def operator(self) -> str:
        return self._operators[self.index(len(self._operators))]

    def tree(self, depth: int, *, full: bool = False) -> Node:
        """A tree of at most `depth` levels; a full one has that many on every branch."""
        if depth <= 1:
            return self.terminal()
        op = self.operator()
        depths = [depth - 1 if full or self.random() < 0.5 else 1 for _ in range(ARITY[op])]
        return apply(op, *[self.tree(below, full=full) for below in depths])

    def ramped_half_and_half(self, count: int, depths: Sequence[int]) -> list[Node]:
        trees = []
        for index in range(count):
            depth, full = depths[index // 2 % len(depths)], index % 2 == 0
            while not self._fits(tree := self.tree(depth, full=full)) and depth > 1:
                depth -= 1
            trees.append(tree)
        return trees

    def crossover(self, mother: Node, father: Node) -> tuple[Node, Node]:
        """Swap two random subtrees. A child past the limits is replaced by its parent."""
        here, there = self.index(mother.size), self.index(father.size)
        return (
            self.grafted(mother, here, subtree(father, there)),
            self.grafted(father, there, subtree(mother, here)),
        )

    def mutate(self, parent: Node, depth: int) -> Node:
        """Put a new random tree in place of a random subtree."""
        return self.grafted(parent, self.index(parent.size), self.branch(depth))

    def branch(self, most_levels: int) -> Node:
        return self.tree(1 + self.index(most_levels))

    def grafted(self, parent: Node, position: int, branch: Node) -> Node:
        child = graft(parent, position, branch)
        return child if self._fits(child) else parent
