"""Telling probabilities from margins, for scores that come without a word on which they are."""

import numpy as np

from evoensemble.fusion._calibration import significant

_ROUNDING = 1e-4


def kind_of(scores: np.ndarray) -> str:
    inside = scores.min() >= -_ROUNDING and scores.max() <= 1 + _ROUNDING
    return "probability" if inside else "margin"


def implied_sum(scores: np.ndarray) -> float:
    """What a row's scores for two classes add up to, given one or both of them.

    One column of both signs is a margin. One of a single sign is taken for a probability times
    a power of ten, such as a percentage.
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
    return float(np.sign(low + high) * 10 ** np.ceil(np.log10(max(high, -low) * (1 - _ROUNDING))))
