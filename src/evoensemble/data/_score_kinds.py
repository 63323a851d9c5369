"""Telling probabilities from margins, for scores that come without a word on which they are."""

import numpy as np

from evoensemble.formula._tree import significant

_ROUNDING = 1e-4


def kind_of(scores: np.ndarray) -> str:
    inside = scores.min() >= -_ROUNDING * scores.max() and scores.max() <= 1 + _ROUNDING
    return "probability" if inside else "margin"


def implied_sum(scores: np.ndarray) -> float:
    """What a row's scores for two classes add up to, given one or both of them.

    One column is a margin, unless it keeps to one sign and fills most of the range up to 1, 100
    or a higher power of ten, as a negated probability or a percentage does.
    """
    if len(scores) == 2:
        sums = scores.sum(axis=0, dtype=np.float64)
        size = float(np.abs(scores).max())
        mean = float(sums.mean())
        if np.ptp(sums) > 0.05 * size:
            return 1.0 if kind_of(scores) == "probability" else 0.0
        return significant(mean, 2) if abs(mean) > 0.01 * size else 0.0
    if kind_of(scores) == "probability":
        return 1.0
    low, high = float(scores.min()), float(scores.max())
    if low < 0 < high:
        return 0.0
    size = max(high, -low) * (1 - _ROUNDING)
    scale = 10 ** np.ceil(np.log10(size))
    is_share = scale <= 1 or (scale >= 100 and size > scale / 2)
    return float(np.sign(low + high) * scale) if is_share else 0.0
