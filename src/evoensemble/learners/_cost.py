"""What a fitted learner costs to keep and to run, from its array sizes and never a clock."""

from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

import numpy as np

from evoensemble.learners._frozen._user import UserPredictor
from evoensemble.learners._protocol import Predictor


class Cost(NamedTuple):
    microseconds: float  # a row
    bytes: float


UNKNOWN = Cost(np.nan, np.nan)


def cost_of(predictor: Predictor) -> Cost:
    if isinstance(predictor, UserPredictor) or not is_dataclass(predictor):
        return UNKNOWN
    size = _array_bytes(predictor)
    return Cost(size / 10_000, size)


def _array_bytes(value: Any) -> int:
    if is_dataclass(value):
        return sum(_array_bytes(getattr(value, field.name)) for field in fields(value))
    if isinstance(value, tuple):
        return sum(map(_array_bytes, value))
    return value.nbytes if isinstance(value, np.ndarray) else 0
