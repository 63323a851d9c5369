"""Votes of the nearest stored rows."""

from functools import cached_property

import numpy as np

from evoensemble._jit import as_argument, kernel
from evoensemble._records import record, require
from evoensemble.learners._frozen._checks import require_count, require_finite, require_indices
from evoensemble.learners._frozen._layers import Points


def closeness(squared: np.ndarray, farthest: np.ndarray) -> np.ndarray:
    """A vote that falls from 1 at no distance to 1/11 at the last neighbour's."""
    return 1 / (1 + 10 * squared / np.maximum(farthest, 1e-30))


@record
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
        distances = self._points.distances(X * self.stretch).astype(np.float32)
        shares, heap = np.zeros((len(X), self.n_outputs)), np.empty(self.k, np.float32)
        _vote(distances, *self._voters, self.tapered, heap, shares)
        return shares

    @cached_property
    def _points(self) -> Points:
        return Points(self.rows * self.stretch)

    @cached_property
    def _voters(self) -> tuple[np.ndarray, np.ndarray]:
        return as_argument(self.labels, np.int32), as_argument(self.weights, np.float64)

    def check(self) -> None:
        require_finite(self.rows, "rows", np.float32, None, None)
        require_count(self.n_outputs, "n_outputs", 1)
        require_indices(self.labels, "labels", self.n_outputs, len(self.rows))
        require_finite(self.weights, "weights", np.float64, len(self.rows))
        require((self.weights > 0).all(), "a weight is not positive")
        require_finite(self.stretch, "stretch", np.float64, self.n_inputs)
        require_count(self.k, "k", 1, len(self.rows))
        require(type(self.tapered) is bool, "tapered has the wrong type")


@kernel
def _vote(
    distances: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    tapered: bool,
    heap: np.ndarray,
    shares: np.ndarray,
) -> None:
    """`heap` has a place a neighbour, and keeps the least distances, the largest first."""
    k, one = len(heap), np.float32(1)
    for row in range(len(distances)):
        farthest = np.float32(np.inf)
        for place in range(k):
            heap[place] = farthest
        for i in range(len(labels)):
            squared = distances[row, i]
            if squared < farthest:
                place = 0
                while 2 * place + 1 < k:
                    child = 2 * place + 1
                    if child + 1 < k and heap[child + 1] > heap[child]:
                        child += 1
                    if heap[child] <= squared:
                        break
                    heap[place] = heap[child]
                    place = child
                heap[place] = squared
                farthest = heap[0]
        places, tied = k, 0
        for i in range(len(labels)):
            places -= distances[row, i] < farthest
            tied += distances[row, i] == farthest
        reach = farthest if farthest > 1e-30 else np.float32(1e-30)
        for i in range(len(labels)):
            squared = distances[row, i]
            if squared <= farthest:
                vote = weights[i] * (places / tied if squared == farthest else 1.0)
                if tapered:  # as `closeness`
                    vote *= one / (one + np.float32(10) * squared / reach)
                shares[row, labels[i]] += vote
        total = 0.0
        for label in range(shares.shape[1]):
            total += shares[row, label]
        for label in range(shares.shape[1]):
            shares[row, label] /= total
