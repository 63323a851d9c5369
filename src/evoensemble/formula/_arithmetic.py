"""The operators on NumPy arrays of any precision, with the register machine's protections."""

from collections.abc import Callable
from typing import Any

import numpy as np

from evoensemble.formula._tree import BOUND, EXP_LIMIT, LOG_FLOOR, SMALLEST_DIVISOR


def divisor(values: np.ndarray) -> np.ndarray:
    return np.where(np.abs(values) >= SMALLEST_DIVISOR, values, np.float32(1))


def _sigmoid(values: np.ndarray) -> np.ndarray:
    from scipy.special import expit  # few formulas have one, and predicting starts sooner without

    return expit(values)


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": lambda a, b: a / divisor(b),
    "min": np.minimum,
    "max": np.maximum,
    "square": np.square,
    "sqrt": lambda a: np.sqrt(np.maximum(a, 0)),
    "log": lambda a: np.log(np.maximum(a, LOG_FLOOR)),
    "log10": lambda a: np.log10(np.maximum(a, LOG_FLOOR)),
    "exp": lambda a: np.exp(np.clip(a, -EXP_LIMIT, EXP_LIMIT)),
    "sigmoid": _sigmoid,
}


def computed(op: str, *arguments: Any) -> np.ndarray:
    return np.minimum(np.maximum(_OPERATIONS[op](*arguments), -BOUND), BOUND)
