"""From a classic learner's scores to probabilities and labels."""

import numpy as np

from evoensemble._records import record, require
from evoensemble.learners._checks import require_indices


@record
class DeclaredClasses:
    """The classes as the algorithm counts them, and where each of `classes_` is among them."""

    names: tuple[str, ...]
    positions: np.ndarray

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        scores = scores[:, self.positions]
        scores[~scores.any(axis=1)] = 1  # all of it went to declared classes without rows
        return scores / scores.sum(axis=1, keepdims=True)

    def decisions(self, scores: np.ndarray) -> np.ndarray:
        """A tie goes to the class that was declared first."""
        order = self.positions.argsort()
        return order[scores[:, self.positions[order]].argmax(axis=1)]

    def check(self) -> None:
        texts = isinstance(self.names, tuple) and all(isinstance(n, str) for n in self.names)
        require(texts, "names has the wrong type")
        require_indices(self.positions, "positions", 0, len(self.names), None)
