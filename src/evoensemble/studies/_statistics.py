"""Two-sided tests of paired differences between methods."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import stats

LEVEL = 0.05
_DECIMALS = 5  # results keep six digits, so anything finer is rounding, and would break ties


def paired_t(differences: np.ndarray, overlap: float = 0.0) -> float:
    """The p-value of the paired t-test; NaN for fewer than two pairs.

    Splits of one table share rows, so the plain test finds too many differences. Nadeau and
    Bengio's (2003) corrected test sets `overlap` to the ratio of test rows to training rows.
    """
    differences = differences[~np.isnan(differences)]
    if (count := len(differences)) < 2:
        return np.nan
    variance = differences.var(ddof=1) * (1 / count + overlap)
    if variance == 0:
        return float(differences[0] == 0)
    return float(2 * stats.t.sf(abs(differences.mean()) / np.sqrt(variance), count - 1))


def wilcoxon(differences: np.ndarray) -> float:
    """The p-value of the signed-rank test, which leaves out differences of zero."""
    differences = differences[~np.isnan(differences)].round(_DECIMALS)
    if len(differences) < 2:
        return np.nan
    return float(stats.wilcoxon(differences[differences != 0]).pvalue) if differences.any() else 1.0


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's step-down adjustment, over the p-values that are defined."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def paired_by_set(
    reference: pd.DataFrame, others: Mapping[str, pd.DataFrame], test_size: float
) -> pd.DataFrame:
    """Both t-tests on each set. Each frame has a row for a set and a column for a run."""
    overlap = test_size / (1 - test_size)
    rows = [
        (name, dataset, runs.mean(), paired_t(runs.to_numpy()), paired_t(runs.to_numpy(), overlap))
        for name, other in others.items()
        for dataset, runs in (reference - other).iterrows()
    ]
    table = pd.DataFrame(rows, columns=["method", "dataset", "difference", "p", "p_corrected"])
    rounding = 1e-6 * reference.abs().max(axis=None)  # in the figures' own unit, such as percent
    return table.assign(
        difference=table["difference"].mask(table["difference"].abs() <= rounding, 0)
    )


def paired_across_sets(by_set: pd.DataFrame, sign: int = 1) -> pd.DataFrame:
    """For each other method: the sets that the reference wins and loses, and Wilcoxon's test."""
    rows = {}
    for name, tests in by_set.dropna(subset="difference").groupby("method", sort=False):
        row = {"sets": len(tests), "difference": tests["difference"].mean()}
        for column, suffix in (("p", ""), ("p_corrected", "_corrected")):
            gains = sign * tests["difference"][tests[column] < LEVEL]
            row |= {f"wins{suffix}": (gains > 0).sum(), f"losses{suffix}": (gains < 0).sum()}
        rows[name] = row | {"p_wilcoxon": wilcoxon(tests["difference"].to_numpy())}
    table = pd.DataFrame.from_dict(rows, orient="index")
    return table.assign(p_holm=holm(table["p_wilcoxon"].to_numpy())) if rows else table
