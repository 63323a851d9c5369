"""Votes of the nearest stored rows."""

import numpy as np

from evoensemble._records import record, require
from evoensemble.learners._frozen._checks import require_count, require_finite, require_indices
from evoensemble.learners._frozen._layers import squared_distances


def closeness(squared: np.ndarray, farthest: np.ndarray) -> np.ndarray:
    """A vote that falls from 1 at no distance to 1/11 at the last neighbour's."""
    return 1 / (1 + 10 * squared / np.maximum(farthest, 1e-30))


@record("neighbour_table")
class NeighbourTable:
    """Each class's share of the `k` nearest rows' votes, after multiplying by `stretch`.

    A vote is the row's weight, times its closeness if `tapered`. Rows tied for the last place
    share it, so the order of the table does not matter.
    """

    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    stretch: np.ndarray
    k: int
    tapered: bool
    n_outputs: int

    @property
    def n_inputs(self) -> int:
        return self.rows.shape[1]

    @property
    def footprint(self) -> int:
        return max(len(self.rows), self.n_outputs)

    def apply(self, X: np.ndarray) -> np.ndarray:
        # Single precision hides the rounding that depends on the batch, which would break ties.
        distances = squared_distances(X * self.stretch, self.rows * self.stretch).astype(np.float32)
        farthest = np.partition(distances, self.k - 1, axis=1)[:, self.k - 1]
        query, neighbour = np.nonzero(distances <= farthest[:, None])
        squared = distances[query, neighbour]
        tied = squared == farthest[query]
        places = self.k - np.bincount(query, ~tied, len(X))
        share = places / np.maximum(np.bincount(query, tied, len(X)), 1)
        votes = self.weights[neighbour] * np.where(tied, share[query], 1)
        if self.tapered:
            votes *= closeness(squared, farthest[query])
        cells = query * self.n_outputs + self.labels[neighbour]
        totals = np.bincount(cells, votes, len(X) * self.n_outputs).reshape(len(X), -1)
        return totals / totals.sum(axis=1, keepdims=True)

    def check(self) -> None:
        require_finite(self.rows, "rows", np.float32, None, None)
        require_count(self.n_outputs, "n_outputs", 1)
        require_indices(self.labels, "labels", self.n_outputs, len(self.rows))
        require_finite(self.weights, "weights", np.float64, len(self.rows))
        require((self.weights > 0).all(), "a weight is not positive")
        require_finite(self.stretch, "stretch", np.float64, self.n_inputs)
        require_count(self.k, "k", 1, len(self.rows))
        require(type(self.tapered) is bool, "tapered has the wrong type")
