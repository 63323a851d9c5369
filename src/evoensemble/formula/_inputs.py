"""Users' score arrays, checked and brought into the layout (classes, rows)."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from evoensemble._errors import InputError, listing
from evoensemble.formula._tree import BOUND, Label


def named_scores(scores: Any) -> dict[str, Any]:
    """Each learner's scores, from a mapping, a frame of one column a learner, or an array."""
    if isinstance(scores, Mapping):
        keys = list(scores)
    elif hasattr(scores, "columns") and all(isinstance(name, str) for name in scores.columns):
        keys = list(scores.columns)
    else:
        array = _numbers("the array", scores)
        if array.ndim not in (2, 3):
            raise InputError(
                "Scores must be a mapping of names to arrays, or an array of shape (rows, learners,"
                f" classes) or, for two classes, (rows, learners); got shape {array.shape}."
            )
        return {f"m{index}": array[:, index] for index in range(array.shape[1])}
    if len(set(map(str, keys))) < len(keys):
        raise InputError(f"Two learners have the same name among {listing(keys)}.")
    return {str(key): scores[key] for key in keys}


def _numbers(name: str, values: Any) -> np.ndarray:
    try:
        array = np.asarray(values)
        return array if array.dtype.kind in "fc" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The scores of {name} are not an array of numbers: {error}") from None


def checked_scores(name: str, values: Any, classes: Sequence[Label] | None) -> np.ndarray:
    """Finite float32 of shape (columns, rows). A frame whose columns are the classes is aligned."""
    array = _finite(name, values, classes)
    if array.dtype.itemsize < 4:
        array = array.astype(np.float32)
    return np.clip(array, -BOUND, BOUND, out=np.empty(array.shape, np.float32), casting="same_kind")


def checked_numbers(name: str, values: Any) -> np.ndarray:
    """A learner's predictions of a number: finite float64 of shape (1, rows)."""
    if len(array := _finite(name, values, None)) != 1:
        raise InputError(f"{name!r} has {len(array)} columns, but a number is predicted by one.")
    return np.clip(array.astype(np.float64), -BOUND, BOUND)


def _finite(name: str, values: Any, classes: Sequence[Label] | None) -> np.ndarray:
    array = _numbers(repr(name), values)
    if array.ndim not in (1, 2) or array.dtype.kind == "c":
        raise InputError(
            f"The scores of {name!r} must be real numbers of shape (rows, classes), or (rows,) for"
            f" two classes; got {array.dtype} of shape {array.shape}."
        )
    array = np.atleast_2d(array.T)
    if classes is not None and hasattr(values, "columns"):
        array = array[_class_columns(name, list(values.columns), classes)]
    if not np.isfinite(array).all():
        row = int(np.flatnonzero(~np.isfinite(array).all(axis=0))[0])
        raise InputError(f"The scores of {name!r} hold NaN or infinity at row index {row}.")
    return array


def _class_columns(name: str, headers: list[Any], classes: Sequence[Label]) -> list[int]:
    """Each class's column, going by headers such as `yes` or `p_yes`; numbers are positions."""
    texts, labels = [*map(str, headers)], [*map(str, classes)]
    shared = len([*takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))])
    for cut in range(shared + 1):
        if sorted(stems := [text[cut:] for text in texts]) == sorted(labels):
            return [stems.index(label) for label in labels]
    if len(headers) == 1:
        if isinstance(headers[0], str) and len(labels) == 2 and texts[0] == labels[0] != "0":
            raise InputError(
                f"The one column of {name!r} is named for class {labels[0]!r}, but one column "
                f"scores the second class, {labels[1]!r}."
            )
        return [0]
    stems = [text[shared:] for text in texts]
    if sorted(stems) == sorted(positions := [*map(str, range(len(texts)))]):
        return [stems.index(position) for position in positions]
    raise InputError(
        f"The columns of {name!r}, {listing(texts)}, do not name the classes {listing(labels)}. "
        "Rename them, or pass an array in that order."
    )


def for_every_class(name: str, scores: np.ndarray, n_classes: int, total: float) -> np.ndarray:
    """One column belongs to the second of two classes; the first gets the rest of `total`."""
    if len(scores) == 1 and n_classes == 2:
        return np.concatenate([np.float32(min(max(total, -BOUND), BOUND)) - scores, scores])
    if len(scores) != n_classes:
        raise InputError(f"{name!r} has {len(scores)} score column(s) for {n_classes} classes.")
    return scores


def common_row_count(scores: Mapping[str, np.ndarray]) -> int:
    (first, reference), *others = scores.items()
    for name, values in others:
        if values.shape[1] != reference.shape[1]:
            raise InputError(
                f"{name!r} has {values.shape[1]} rows, but {first!r} has {reference.shape[1]}."
            )
    return int(reference.shape[1])
