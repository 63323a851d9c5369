"""Standard errors of scores and of paired differences. Rows of one group count as one draw."""

from collections.abc import Sequence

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
        rows = np.sum([sign * metric.of_rows(each) for sign, each in signed], axis=0)
        pulls = np.bincount(units, weights * (rows - np.average(rows, weights=weights)))
        return float(np.sqrt(np.sum(pulls**2) * n_units / (n_units - 1)) / weights.sum())
    # Blocks are drawn at random: taking every nth row would stratify a table sorted by class.
    n_blocks = min(_JACKKNIFE_BLOCKS, n_units)
    blocks = np.random.default_rng(0).permutation(n_units)[units] % n_blocks
    values = [
        sum(sign * _value_on(metric, each, blocks != block) for sign, each in signed)
        for block in range(n_blocks)
    ]
    defined = [value for value in values if np.isfinite(value)]
    return float(np.std(defined) * np.sqrt(n_blocks - 1)) if len(defined) > 1 else np.nan


def _value_on(metric: Metric, whole: Predictions, rows: np.ndarray) -> float:
    kept = whole.y[rows], whole.weights[rows], whole.probabilities[rows], whole.chosen[rows]
    try:
        return metric.value(Predictions(*kept))
    except ValueError:  # a user's metric may refuse a sample that lacks a class
        return np.nan
