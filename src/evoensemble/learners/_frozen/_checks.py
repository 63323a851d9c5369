"""Checks that several records share."""

from typing import Any

import numpy as np

from evoensemble._records import require, require_array

# Sizes that a file states without storing an array as long are capped, to bound memory.
_LARGEST_COUNT = 1 << 24


def require_finite(array: Any, name: str, dtype: type, *shape: int | None) -> None:
    require_array(array, name, dtype, *shape)
    require(np.isfinite(array).all(), f"{name} is not finite")


def require_indices(array: Any, name: str, stop: int, length: int | None = None) -> None:
    require_array(array, name, np.int32, length)
    require(((array >= 0) & (array < stop)).all(), f"{name} is out of range")


def require_starts(starts: Any, name: str, total: int) -> None:
    """Refuse anything but the boundaries of consecutive slices that cover `total` items."""
    require_array(starts, name, np.int32, None)
    covers = len(starts) > 0 and starts[0] == 0 and starts[-1] == total
    require(covers and (starts[1:] >= starts[:-1]).all(), f"{name} is out of order")


def require_count(value: Any, name: str, least: int = 0, most: int = _LARGEST_COUNT) -> None:
    require(type(value) is int and least <= value <= most, f"{name} is out of range")


def require_positive(value: Any, name: str) -> None:
    require(isinstance(value, float) and 0 < value < np.inf, f"{name} is not a positive number")
