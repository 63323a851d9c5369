"""Comparing what an export answers with what the model answers."""

from typing import Any, NamedTuple

import numpy as np

from evoensemble._errors import InputError
from evoensemble.data._numeric_target import NumericTarget
from evoensemble.exporters._operators import against
from evoensemble.formula._tree import Label
from evoensemble.model._model import Model

TOLERANCE = 1e-4
_ROUNDING = 1e-14  # of a number's size: near 1e12, doubles themselves are 0.0001 apart


class Answers(NamedTuple):
    values: np.ndarray  # (rows, outputs): the probabilities, or the number
    labels: list[Any]  # none for a number


class Mismatch(InputError):
    pass


def plain_labels(classes: np.ndarray) -> list[Label]:
    """All of one type that every format has; text, if they are anything else."""
    labels = [each.item() if isinstance(each, np.generic) else each for each in classes.tolist()]
    kinds = set(map(type, labels))
    if kinds in ({bool}, {float}) or (kinds == {int} and max(map(abs, labels)) < 2**63):
        return labels
    return [str(label) for label in (classes if classes.dtype.kind in "Mm" else labels)]


def compare(
    model: Model, ours: np.ndarray, chosen: np.ndarray, theirs: Answers, rows: str
) -> float:
    """The largest difference, in probability or in the target's units.

    A label may differ only between tied classes.
    """
    if isinstance(model.target, NumericTarget):
        return _compare_numbers(model.target, ours[:, 0], theirs.values[:, 0], rows)
    gaps = (np.abs(theirs.values - ours) / np.maximum(np.abs(ours), 1)).max(axis=1)
    if not (agree := gaps <= TOLERANCE).all():
        raise _mismatch(agree, rows, f"probabilities, by up to {gaps.max():.2g},")
    positions = {
        label: position for position, label in enumerate(plain_labels(model.target.classes))
    }
    picked = np.array([positions.get(label, -1) for label in theirs.labels])
    merits, each = _merits(model, ours), np.arange(len(ours))
    behind = merits[each, chosen] - merits[each, picked]
    if not (agree := (picked >= 0) & (behind <= TOLERANCE * np.abs(merits).max(axis=1))).all():
        raise _mismatch(agree, rows, "labels")
    return float(gaps.max())


def _compare_numbers(
    target: NumericTarget, ours: np.ndarray, theirs: np.ndarray, rows: str
) -> float:
    gaps, spread = np.abs(theirs - ours), np.maximum(np.abs(ours - target.centre), target.scale)
    if not (agree := gaps <= TOLERANCE * spread + _ROUNDING * np.abs(ours)).all():
        raise _mismatch(agree, rows, f"predictions, by up to {gaps.max():.2g},")
    return float(gaps.max())


def _merits(model: Model, probabilities: np.ndarray) -> np.ndarray:
    """Numbers whose largest in each row is at the model's label."""
    if model.threshold is not None:
        return against(model.threshold, probabilities, np.array)
    if model.costs is not None:
        return -probabilities @ model.costs
    if model.formula is None or (offsets := model.formula._parts.offsets) is None:
        return probabilities
    if model.formula._parts.expression.op != "softmax":
        return probabilities + offsets
    return probabilities * np.exp(np.subtract(offsets, max(offsets)))


def _mismatch(agree: np.ndarray, rows: str, what: str) -> Mismatch:
    return Mismatch(
        f"the export's {what} differ from the model's on {np.sum(~agree):,} of {len(agree):,} "
        f"{rows} (first on row {agree.argmin() + 1:,}), so nothing was written"
    )
