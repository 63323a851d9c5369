"""Reverse-mode derivatives of a tree with respect to its constants.

Every operator works element by element, so one backward pass gives the whole Jacobian.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from evoensemble.formula._arithmetic import computed, divisor
from evoensemble.formula._machine import Machine
from evoensemble.formula._tree import EXP_LIMIT, LOG_FLOOR, SMALLEST_DIVISOR, Node

# Given the derivative of the result with respect to a node, it appends those of its constants.
Backward = Callable[[np.ndarray, list[np.ndarray]], None]


def _reciprocal_above(floor: float, values: np.ndarray) -> np.ndarray:
    return (values > floor) / np.maximum(values, floor)


# An operator's derivative by each argument, given (value, *arguments).
_SLOPES: dict[str, tuple[Callable[..., Any], ...]] = {
    "add": (lambda v, a, b: np.float32(1), lambda v, a, b: np.float32(1)),
    "sub": (lambda v, a, b: np.float32(1), lambda v, a, b: np.float32(-1)),
    "mul": (lambda v, a, b: b, lambda v, a, b: a),
    "div": (
        lambda v, a, b: 1 / divisor(b),
        lambda v, a, b: -v / divisor(b) * (np.abs(b) >= SMALLEST_DIVISOR),
    ),
    "min": (lambda v, a, b: a < b, lambda v, a, b: a >= b),
    "max": (lambda v, a, b: a > b, lambda v, a, b: a <= b),
    "square": (lambda v, a: 2 * a,),
    "sqrt": (lambda v, a: _reciprocal_above(1e-6, 2 * v),),
    "log": (lambda v, a: _reciprocal_above(LOG_FLOOR, a),),
    "log10": (lambda v, a: _reciprocal_above(LOG_FLOOR, a) / np.float32(np.log(10)),),
    "exp": (lambda v, a: v * (np.abs(a) < EXP_LIMIT),),
    "sigmoid": (lambda v, a: v * (1 - v),),
}


class Differentiator:
    """Evaluates trees with new constants. Subtrees without constants are computed only once."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._fixed: dict[Node, np.ndarray] = {}

    def forward(
        self, node: Node, constants: Iterator[np.ndarray]
    ) -> tuple[np.ndarray, Backward | None]:
        """`constants` yields a float32 scalar or column for each constant leaf, left to right."""
        if node in self._fixed:
            return self._fixed[node], None
        if node.op in ("constant", "per_class"):
            return next(constants), lambda slope, found: found.append(slope)
        branches = [self.forward(arg, constants) for arg in node.args]
        if all(backward is None for _, backward in branches):
            self._fixed[node] = self._machine.values(node)
            return self._fixed[node], None
        arguments = [values for values, _ in branches]
        result = computed(node.op, *arguments)

        def backward(slope: np.ndarray, found: list[np.ndarray]) -> None:
            for derivative, (_, onward) in zip(_SLOPES[node.op], branches, strict=True):
                if onward is not None:
                    onward(slope * derivative(result, *arguments), found)

        return result, backward
