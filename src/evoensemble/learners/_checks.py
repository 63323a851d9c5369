"""Checks that the records of classic learners and of vote rules share."""

from typing import Any

import numpy as np

from evoensemble._records import require, require_array
from evoensemble.learners._frozen import _checks as frozen_checks


def require_columns(n_categories: Any) -> int:
    """Check a model's description of its input, and return the number of attributes."""
    require_array(n_categories, "n_categories", np.int32, None)
    require(len(n_categories) and n_categories.min() >= 0, "n_categories is out of range")
    return len(n_categories)


def require_whole(value: Any, name: str, low: int, high: int = 2**31) -> None:
    require(type(value) is int and low <= value < high, f"{name} is out of range")


def require_indices(array: Any, name: str, low: Any, high: Any, *shape: int | None) -> None:
    """Refuse anything but int32 values from `low` up to but excluding `high`."""
    require_array(array, name, np.int32, *shape)
    require(np.all((array >= low) & (array < high)), f"{name} is out of range")


def require_numbers(
    array: Any, name: str, *shape: int | None, low: float = -1e200, high: float = 1e200
) -> None:
    """Refuse anything but float64 values that are small enough to add up."""
    require_array(array, name, np.float64, *shape)
    require(np.all((array >= low) & (array <= high)), f"{name} is out of range")


def require_starts(array: Any, name: str, n_groups: int, n_items: int) -> None:
    """Refuse anything but the boundaries of consecutive groups that cover all items."""
    require_array(array, name, np.int32, n_groups + 1)
    frozen_checks.require_starts(array, name, n_items)
