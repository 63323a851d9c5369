"""Files that predict a number: which of their columns are ids, the truth, or models."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from evoensemble._errors import InputError, notify
from evoensemble.data._inputs import is_numeric
from evoensemble.data._numeric_target import NumericTarget
from evoensemble.data._words import name_key
from evoensemble.io.predictions._matching import key_columns
from evoensemble.io.predictions._model_columns import ModelColumns, Scores
from evoensemble.io.predictions._score_columns import TRUTH_NAME, is_bookkeeping, numbers_in
from evoensemble.io.predictions._sheets import Sheet

# In standard deviations of the target.
_ROUNDING, _FAR = 1e-3, 3


def keys_beside_numbers(
    sheet: Sheet, target: NumericTarget, others: Collection[str], models: Collection[str] = ()
) -> dict[str, pd.Series]:
    """Whole predictions can tell every row apart too, so a column needs more to be an id.

    The names of `others` are known not to be predictions, and those of `models` to be some.
    """

    def is_key(name: str, column: pd.Series) -> bool:
        if not is_numeric(column.dtype):
            return name not in models and not _may_be_amounts(sheet, name, target)
        if is_bookkeeping(sheet, name) or (sheet.named and name in others):
            return True
        counts_rows = column.max() - column.min() == len(column) - 1
        return name not in models and (counts_rows or _is_far(column.mean(), target))

    keys = key_columns(sheet)
    return {name: column for name, column in keys.items() if is_key(name, column)}


def target_copies(sheet: Sheet, labels: Sheet, target: NumericTarget, y: np.ndarray) -> list[str]:
    """The columns that repeat the target. One that claims to, and differs, shows a mismatch."""
    names = [name for name in sheet.table.frame if not is_bookkeeping(sheet, name)]
    columns = {name: values for name in names if (values := _values(sheet, name)) is not None}
    copies, slack = [], _ROUNDING * target.scale
    for name, values in columns.items():
        as_target = sheet.named and name_key(name) == name_key(str(labels.table.target))
        as_truth = sheet.named and bool(TRUTH_NAME.fullmatch(name_key(name)))
        differs = ~(np.abs(values - y) <= slack)
        if not differs.any():
            copies.append(name)
            if not as_target and not as_truth:
                notify(f"{sheet.name}: left out {name!r}, which is a copy of the target")
        # Predictions often go under the target's name, but they are not its very values.
        elif (as_truth and not as_target and len(columns) > 1) or (
            (as_target or as_truth) and np.allclose(np.sort(values), np.sort(y), 0, slack)
        ):
            row = int(differs.argmax())
            raise sheet.fault(
                row,
                f"{name!r} is {values[row]:.15g}, but the target on {labels.place(row)} of "
                f"{labels.name} is {y[row]:.15g}; match the rows with --id, or if the column "
                "holds predictions, name it 'prediction'",
            )
    return copies


def number_models(sheet: Sheet, scores: Scores) -> list[ModelColumns]:
    """Each column is one."""
    shape = sheet.table.guesses.get("shape", ())
    if len(shape) == 3 and shape[2] > 1:
        raise InputError(
            f"{sheet.name} has the shape {shape}, but a number needs (rows,) or (rows, models)"
        )
    return [
        ModelColumns(column if sheet.named else f"m{index}", (column,))
        for index, column in enumerate(scores)
    ]


def _values(sheet: Sheet, name: str) -> np.ndarray | None:
    if sheet.table.frame[name].dtype.kind in "mM":
        return None
    try:
        return numbers_in(sheet, name)
    except InputError:  # text
        return None


def _may_be_amounts(sheet: Sheet, name: str, target: NumericTarget) -> bool:
    """As "$1,200" is, where the reader has left it as text."""
    values = None if is_bookkeeping(sheet, name) else _values(sheet, name)
    return values is not None and not _is_far(values.mean(), target)


def _is_far(mean: float, target: NumericTarget) -> bool:
    return not abs(mean - target.centre) <= _FAR * target.scale
