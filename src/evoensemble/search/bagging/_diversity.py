"""How differently an ensemble's members err, as Kuncheva and Whitaker (2003) define it."""

import numpy as np

from evoensemble.search.bagging._votes import NO_VOTE

MEASURES = ("disagreement", "q_statistic", "double_fault", "kappa", "entropy", "kohavi_wolpert")


def diversity(votes: np.ndarray, y: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    """From labels of shape (members, rows). NaN where a measure is undefined, as for one member.

    A member without a vote on a row is left out of that row.
    """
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


def _mean_q(right: np.ndarray, wrong: np.ndarray) -> float:
    """Yule's Q, averaged over the pairs for which it is defined."""
    split = right @ wrong.T
    alike, unlike = (right @ right.T) * (wrong @ wrong.T), split * split.T
    pairs = np.triu(alike + unlike > 0, 1)
    return (
        float(np.mean((alike - unlike)[pairs] / (alike + unlike)[pairs])) if pairs.any() else np.nan
    )
