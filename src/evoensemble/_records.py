"""Plain-data classes: the only objects of ours that a model file may hold.

A record's fields are None, bool, int, float, str, numeric or boolean arrays, other records, and
tuples or str-keyed dicts of those. `storage` lists each record with the fields that files hold.
Pickles name the class, so it is never renamed, and `_moved` keeps track of it if it moves.
"""

from dataclasses import dataclass, fields
from typing import Any, TypeVar, dataclass_transform

import numpy as np

T = TypeVar("T")


@dataclass_transform(frozen_default=True, eq_default=False)
def record(cls: type[T]) -> type[T]:
    """Make a frozen dataclass.

    The loader calls the record's `check()` method, if it has one. That must refuse any content
    that would make a compiled loop read out of bounds or never end.
    """
    frozen = dataclass(frozen=True, eq=False)(cls)
    frozen.__getstate__ = _field_values  # type: ignore[method-assign]
    return frozen


def _field_values(self: Any) -> dict[str, Any]:
    """What a pickle or copy keeps: not the values that cached properties derive."""
    return {field.name: getattr(self, field.name) for field in fields(self)}


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def require_array(array: Any, name: str, dtype: type, *shape: int | None) -> None:
    """Refuse anything but an array of this type and shape; None stands for any length."""
    require(isinstance(array, np.ndarray) and array.dtype == dtype, f"{name} has the wrong type")
    fits = array.ndim == len(shape) and all(
        wanted in (None, actual) for wanted, actual in zip(shape, array.shape, strict=True)
    )
    require(fits, f"{name} has the wrong shape")
