"""Reverse-mode derivatives of a tree with respect to its constants.

Every operator works element by element, so one backward pass gives the whole Jacobian.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.special import expit

from evoensemble.formula._machine import Machine
from evoensemble.formula._tree import BOUND, EXP_LIMIT, LOG_FLOOR, SMALLEST_DIVISOR, Node

# Given the derivative of the result with respect to a node, it appends those of its constants.
Backward = Callable[[np.ndarray, list[np.ndarray]], None]


def _divisor(values: np.ndarray) -> np.ndarray:
    return np.where(np.abs(values) >= SMALLEST_DIVISOR, values, np.float32(1))


def _reciprocal_above(floor: float, values: np.ndarray) -> np.ndarray:
    return (values > floor) / np.maximum(values, floor)


# The value of an operator, then its derivative by each argument given (value, *arguments).
_RULES: dict[str, tuple[Callable[..., Any], ...]] = {
    "add": (np.add, lambda v, a, b: np.float32(1), lambda v, a, b: np.float32(1)),
    "sub": (np.subtract, lambda v, a, b: np.float32(1), lambda v, a, b: np.float32(-1)),
    "mul": (np.multiply, lambda v, a, b: b, lambda v, a, b: a),
    "div": (
        lambda a, b: a / _divisor(b),
        lambda v, a, b: 1 / _divisor(b),
        lambda v, a, b: -v / _divisor(b) * (np.abs(b) >= SMALLEST_DIVISOR),
    ),
    "min": (np.minimum, lambda v, a, b: a < b, lambda v, a, b: a >= b),
    "max": (np.maximum, lambda v, a, b: a > b, lambda v, a, b: a <= b),
    "square": (np.square, lambda v, a: 2 * a),
    "sqrt": (lambda a: np.sqrt(np.maximum(a, 0)), lambda v, a: _reciprocal_above(1e-6, 2 * v)),
    "log": (
        lambda a: np.log(np.maximum(a, LOG_FLOOR)),
        lambda v, a: _reciprocal_above(LOG_FLOOR, a),
    ),
    "log10": (
        lambda a: np.log10(np.maximum(a, LOG_FLOOR)),
        lambda v, a: _reciprocal_above(LOG_FLOOR, a) / np.float32(np.log(10)),
    ),
    "exp": (
        lambda a: np.exp(np.clip(a, -EXP_LIMIT, EXP_LIMIT)),
        lambda v, a: v * (np.abs(a) < EXP_LIMIT),
    ),
    "sigmoid": (expit, lambda v, a: v * (1 - v)),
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
        function, *derivatives = _RULES[node.op]
        arguments = [values for values, _ in branches]
        result = np.clip(function(*arguments), -BOUND, BOUND)

        def backward(slope: np.ndarray, found: list[np.ndarray]) -> None:
            for derivative, (_, onward) in zip(derivatives, branches, strict=True):
                if onward is not None:
                    onward(slope * derivative(result, *arguments), found)

        return result, backward
