"""How differently an ensemble's members err, as Kuncheva and Whitaker (2003) define it."""

import numpy as np

from evoensemble.search.bagging._votes import NO_VOTE

MEASURES = ("disagreement", "q_statistic", "double_fault", "kappa", "entropy", "kohavi_wolpert")
NUMERIC_MEASURES = ("error_correlation", "ambiguity")


def diversity(votes: np.ndarray, y: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    """From votes of shape (members, rows). NaN where a measure is undefined, as for one member.

    A member without a vote on a row is left out of that row.
    """
    if y.dtype.kind == "f":
        return _of_numbers(votes - y, weights)
    cast = votes != NO_VOTE
    rows = cast.sum(axis=0) > 1
    if not weights[rows].any():
        return dict.fromkeys(MEASURES, np.nan)
    shares = weights[rows] / weights[rows].sum()
    right = votes[:, rows] == y[rows]
    wrong = cast[:, rows] & ~right
    hits, misses = right.sum(axis=0), wrong.sum(axis=0)
    size = hits + misses
    disagreement = shares @ (2 * hits * misses / (size * (size - 1)))
    by_chance = 2 * (shares @ (hits / size)) * (shares @ (misses / size))
    values = (
        disagreement,
        _mean_q(right * np.sqrt(shares), wrong * np.sqrt(shares)),
        shares @ (misses * (misses - 1) / (size * (size - 1))),
        1 - disagreement / by_chance if by_chance else np.nan,
        shares @ (np.minimum(hits, misses) / (size // 2)),
        shares @ (hits * misses / size**2),
    )
    return dict(zip(MEASURES, map(float, values), strict=True))


def _of_numbers(errors: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    """The mean correlation of two members' errors, and Krogh and Vedelsby's (1995) ambiguity.

    That is the variance between the members, here as a share of their own squared error.
    """
    rows = (np.isfinite(errors).sum(axis=0) > 1) & (weights > 0)
    errors, weights = errors[:, rows], weights[rows]
    if not (squared := np.nanmean(errors**2, axis=0) @ weights if rows.any() else 0):
        return dict.fromkeys(NUMERIC_MEASURES, np.nan)
    cast, known = np.isfinite(errors) * weights, np.nan_to_num(errors)
    norms = np.sqrt((shared := known**2 @ cast.T) * shared.T)
    pairs = np.triu(norms > 0, 1)
    correlation = (
        np.mean(((known * weights) @ known.T)[pairs] / norms[pairs]) if pairs.any() else np.nan
    )
    ambiguity = np.nanvar(errors, axis=0) @ weights / squared
    return dict(zip(NUMERIC_MEASURES, (float(correlation), float(ambiguity)), strict=True))


def _mean_q(right: np.ndarray, wrong: np.ndarray) -> float:
    """Yule's Q, averaged over the pairs for which it is defined."""
    split = right @ wrong.T
    alike, unlike = (right @ right.T) * (wrong @ wrong.T), split * split.T
    pairs = np.triu(alike + unlike > 0, 1)
    return (
        float(np.mean((alike - unlike)[pairs] / (alike + unlike)[pairs])) if pairs.any() else np.nan
    )
