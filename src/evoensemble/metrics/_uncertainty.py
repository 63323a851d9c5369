"""Standard errors of scores and of paired differences. Rows of one group count as one draw."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evoensemble.metrics._metric import Metric, Predictions

_JACKKNIFE_BLOCKS = 20


def standard_error(metric: Metric, predictions: Predictions, groups: np.ndarray | None) -> float:
    return _error_of_sum(metric, [(1, predictions)], groups)


def paired_gain(
    metric: Metric, challenger: Predictions, holder: Predictions, groups: np.ndarray | None
) -> tuple[float, float]:
    """How much better the challenger is on the same rows, and the standard error of that."""
    gain = metric.sign * (metric.value(challenger) - metric.value(holder))
    return gain, _error_of_sum(metric, [(1, challenger), (-1, holder)], groups)


def _error_of_sum(
    metric: Metric, signed: Sequence[tuple[int, Predictions]], groups: np.ndarray | None
) -> float:
    weights = signed[0][1].weights / signed[0][1].weights.max()
    units = np.arange(len(weights)) if groups is None else np.unique(groups, return_inverse=True)[1]
    n_units = int(units.max()) + 1
    if n_units < 2:
        return np.nan
    if metric.of_rows is not None:
        rows = np.sum([sign * _row_terms(metric, each) for sign, each in signed], axis=0)
        pulls = np.bincount(units, weights * (rows - np.average(rows, weights=weights)))
        return float(np.sqrt(np.sum(pulls**2) * n_units / (n_units - 1)) / weights.sum())
    # Blocks are drawn at random: taking every nth row would stratify a table sorted by class.
    n_blocks = min(_JACKKNIFE_BLOCKS, n_units)
    blocks = np.random.default_rng(0).permutation(n_units)[units] % n_blocks
    with np.errstate(invalid="ignore"):  # a user's metric may be infinite on both sides
        values = np.sum(
            [sign * _without(metric, each, blocks, n_blocks) for sign, each in signed], 0
        )
    defined = values[np.isfinite(values)]
    return float(np.std(defined) * np.sqrt(n_blocks - 1)) if len(defined) > 1 else np.nan


def _row_terms(metric: Metric, predictions: Predictions) -> np.ndarray:
    """Those of a root are scaled by its slope: the delta method."""
    assert metric.of_rows is not None
    rows = metric.of_rows(predictions)
    return rows / (2 * metric.value(predictions) or 1) if metric.root else rows


def _without(metric: Metric, whole: Predictions, blocks: np.ndarray, n_blocks: int) -> np.ndarray:
    if metric.without_blocks is not None:
        return metric.without_blocks(whole, blocks, n_blocks)
    return np.array([_value_on(metric, whole, blocks != block) for block in range(n_blocks)])


def _value_on(metric: Metric, whole: Predictions, rows: np.ndarray) -> float:
    if metric.of_confusions is not None:  # these count weights, so no row need be copied
        return metric.value(replace(whole, weights=whole.weights * rows, fold_sizes=()))
    try:
        return metric.value(whole.take(rows))
    except ValueError:  # a user's metric may refuse a sample that lacks a class
        return np.nan
