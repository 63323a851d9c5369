"""A stage that turns category codes into numbers."""

import numpy as np

from evoensemble._records import record, require
from evoensemble.learners._frozen._checks import require_count, require_finite, require_starts


@record
class CategoryValues:
    """The first `n_kept` inputs as they are; then, for each later input, a row of `values`.

    Each of those inputs holds codes and has a slice of `values` at `starts`: a row a code, and a
    last one for NaN or any other number.
    """

    n_kept: int
    starts: np.ndarray
    values: np.ndarray

    @property
    def n_inputs(self) -> int:
        return self.n_kept + len(self.starts) - 1

    @property
    def n_outputs(self) -> int:
        return self.n_kept + (len(self.starts) - 1) * self.values.shape[1]

    @property
    def footprint(self) -> int:
        return self.n_outputs

    def apply(self, X: np.ndarray) -> np.ndarray:
        codes, firsts = X[:, self.n_kept :], self.starts[:-1]
        unknown = self.starts[1:] - firsts - 1
        rows = firsts + np.where((codes >= 0) & (codes < unknown), codes, unknown).astype(np.intp)
        numbers = self.values[rows].reshape(len(X), self.n_outputs - self.n_kept)
        return np.concatenate([X[:, : self.n_kept], numbers], axis=1)

    def check(self) -> None:
        require_count(self.n_kept, "n_kept")
        require_finite(self.values, "values", np.float32, None, None)
        require_starts(self.starts, "starts", len(self.values))
        require((np.diff(self.starts) > 0).all(), "a categorical column has no values")
