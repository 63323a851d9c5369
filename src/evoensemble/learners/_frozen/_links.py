"""From the last stage's outputs to a score for every class."""

import numpy as np

from evoensemble._jit import deferred, exp, kernel, lanes, pick
from evoensemble.learners._protocol import ScoreKind

LINK_KINDS: dict[str, ScoreKind] = {
    "softmax": "probability",
    "shares": "probability",
    "margin": "margin",
    "confidence": "margin",  # clipped to [-1, 1]
    "identity": "number",
}
LINK_CODES = {name: code for code, name in enumerate(LINK_KINDS)}
_SOFTMAX, _SHARES, _MARGIN, _CONFIDENCE = range(4)  # any other leaves the outputs alone


@deferred(0.1, lambda outputs, _, seen, scores: (len(scores), 10 * len(seen) + scores.size / 12))
@kernel
def apply_link(outputs: np.ndarray, link: int, seen: np.ndarray, scores: np.ndarray) -> None:
    """Fill `scores`. A lone output for two classes is that of the second."""
    lone = len(seen) - outputs.shape[1]
    for row in lanes(len(outputs)):
        for k in range(scores.shape[1]):
            scores[row, k] = -1.0 if link >= _MARGIN else 0.0
        if lone and link >= _MARGIN:
            scores[row, seen[0]] = -outputs[row, 0]
        for i in range(outputs.shape[1]):
            scores[row, seen[lone + i]] = outputs[row, i]
        if link == _SOFTMAX:
            largest = -np.inf
            for k in seen:
                largest = pick(scores[row, k] > largest, scores[row, k], largest)
            for k in seen:
                scores[row, k] = exp(scores[row, k] - largest)
        if link <= _SHARES:
            total = 0.0
            for k in seen:
                total += scores[row, k]
            for k in seen:
                scores[row, k] /= total
        elif link == _CONFIDENCE:
            for k in seen:
                score = scores[row, k]
                scores[row, k] = pick(score > 1, 1.0, pick(score < -1, -1.0, score))
