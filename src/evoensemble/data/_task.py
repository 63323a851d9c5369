"""Whether a target is classes or a number: as the user says, or else as its values show."""

from typing import Any

import numpy as np
import pandas as pd

from evoensemble._errors import InputError, notify
from evoensemble.data._inputs import distinct
from evoensemble.data._numbers import is_code
from evoensemble.data._rule import as_notated_numbers
from evoensemble.data._target import TooManyValuesError, as_series, encode_target

_LEAST_AMOUNTS = 5  # as of a rating; fewer numbers are mostly names of classes
_VALUES_READ = 500


def is_regression(y: Any, task: Any = None, metric: Any = None, *, python: bool = False) -> bool:
    """The task decides, or else the metric, or else the target: it is classes wherever it can be.

    Classes that look like amounts get a notice, which spells the option for `python` or a shell.
    """
    if (stated := stated_regression(task, metric)) is not None:
        return stated
    if is_continuous(labels := as_series(y, "estimator")):
        return True
    values = _values(labels)
    repeating = _LEAST_AMOUNTS <= len(values) < len(labels)
    if repeating and not isinstance(labels.dtype, pd.CategoricalDtype):
        numbers = _numbers(values)
        if len(numbers) == len(values) and not any(is_code(str(value)) for value in values):
            name = f" {labels.name!r}" if isinstance(labels.name, str) else ""
            option = 'task="regression"' if python else "--task regression"
            notify(
                f"the target{name} is taken as {len(values):,} classes, from {numbers.min():.15g} "
                f"to {numbers.max():.15g}; if they are amounts, counts, ages or ratings, pass "
                f"{option}"
            )
    return False


def stated_regression(task: Any, metric: Any = None) -> bool | None:
    """None if neither says."""
    if task not in (None, "classification", "regression"):
        raise InputError(f"the task must be classification or regression, not {task!r}")
    implied = None
    if isinstance(metric, str):
        from evoensemble.metrics._metric import metric_named  # reading does not wait for Numba

        implied = None if (found := metric_named(metric)) is None else found.numeric
    if task is None:
        return implied
    if implied not in (None, numeric := bool(task == "regression")):
        suits = "regression" if implied else "classification"
        raise InputError(f"the metric {metric!r} is for {suits}, but the task is {task}")
    return numeric


def is_continuous(labels: pd.Series) -> bool:
    """Whether these are numbers that a classifier would refuse. Gaps do not count."""
    if labels.isna().all():
        return False
    try:
        encode_target(labels.dropna())
    except TooManyValuesError:
        values = _values(labels)
        sample = values[:: max(len(values) // _VALUES_READ, 1)]
        return 2 * len(_numbers(sample)) > len(sample) and not _numbers_the_rows(labels, values)
    except InputError:  # the fit will say what is wrong
        pass
    return False


def _values(labels: pd.Series) -> list[Any]:
    codes, values = distinct(labels, "y")
    return [values[position] for position in np.unique(codes[codes >= 0])]


def _numbers(values: list[Any]) -> np.ndarray:
    numbers = as_notated_numbers(values, ".").values
    return numbers[~np.isnan(numbers)]


def _numbers_the_rows(labels: pd.Series, values: list[Any]) -> bool:
    """As 1, 2, 3 and so on do in a column of ids."""
    if len(values) < len(labels) or not all(str(value).isdecimal() for value in values):
        return False
    return max(map(int, values)) - min(map(int, values)) == len(values) - 1
