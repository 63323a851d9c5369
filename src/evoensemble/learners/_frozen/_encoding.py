"""From a table's values and category codes to the float32 matrix that a learner reads."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from evoensemble._jit import as_argument, deferred, kernel
from evoensemble._records import record, require, require_array
from evoensemble.learners._frozen._checks import (
    require_count,
    require_finite,
    require_indices,
    require_starts,
)

# Far beyond any ordinary value, yet its square fits single precision.
_FARTHEST = 1e15


@record
class DenseEncoding:
    """Numeric columns, then missing-value flags, then categories; all shifted and scaled.

    Attributes
    ----------
    n_columns : int
        The table's width.
    numeric, flagged, categorical : int32 arrays
        The table's columns that each part reads.
    centre, spread : float64 arrays, one entry a numeric column
        A value becomes x - centre, and asinh of that over the spread where the spread is not 0.
    slots, slot_starts : int32 arrays
        A slice a categorical column: each code's slot, and last that of a missing value.
        -1 stands for no slot.
    one_hot : bool
        Whether a slot is a column of its own. If not it is a number, and NaN stays NaN
        throughout; otherwise a missing number becomes the centre.
    shift, scale : float64 arrays, one entry an output column
    bounds : float32 array of shape (2, outputs), or None
        The least and the most that each output is held to.
    """

    n_columns: int
    numeric: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    flagged: np.ndarray
    categorical: np.ndarray
    slots: np.ndarray
    slot_starts: np.ndarray
    one_hot: bool
    shift: np.ndarray
    scale: np.ndarray
    bounds: np.ndarray | None = None

    @property
    def n_outputs(self) -> int:
        return len(self.shift)

    @property
    def footprint(self) -> int:
        return max(self.n_outputs, self.n_columns)

    @property
    def coded_outputs(self) -> range:
        """The output columns that hold category codes."""
        return range(self.n_outputs - len(self.categorical) * (not self.one_hot), self.n_outputs)

    def apply(self, values: Any) -> np.ndarray:
        dense = values if isinstance(values, np.ndarray) else values.toarray()
        encoded = self._encoded(dense, *self._scaling, _FARTHEST).astype(np.float32)
        if self.bounds is not None:
            np.minimum(
                np.maximum(encoded, self.bounds[0], out=encoded), self.bounds[1], out=encoded
            )
        return encoded

    def unscaled(self, values: np.ndarray) -> np.ndarray:
        return self._encoded(values, np.zeros(self.n_outputs), np.ones(self.n_outputs), np.inf)

    def _encoded(self, values: np.ndarray, *scaling: Any) -> np.ndarray:
        # The kernel checks no index.
        require(values.shape[1] == self.n_columns, "the table has the wrong number of columns")
        encoded = np.zeros((len(values), self.n_outputs))
        _encode(as_argument(values, np.float64), *self._layout, *scaling, encoded)
        return encoded

    @cached_property
    def _scaling(self) -> tuple[np.ndarray, ...]:
        return as_argument(self.shift), as_argument(self.scale)

    @cached_property
    def _layout(self) -> tuple[Any, ...]:
        widths = [int(table.max()) + 1 if self.one_hot else 1 for table in self._tables()]
        firsts = np.cumsum([len(self.numeric) + len(self.flagged), *widths])
        require(firsts[-1] == self.n_outputs, "shift has the wrong shape")
        numbers = (self.numeric, self.centre, self.spread, self.flagged)
        categories = (self.categorical, self.slots, self.slot_starts, firsts)
        return (*map(as_argument, (*numbers, *categories)), self.one_hot)

    def _tables(self) -> list[np.ndarray]:
        return np.split(self.slots, self.slot_starts[1:])[:-1]

    def check(self) -> None:
        require_count(self.n_columns, "n_columns")
        for name in ("numeric", "flagged", "categorical"):
            require_indices(getattr(self, name), name, self.n_columns)
        require_finite(self.centre, "centre", np.float64, len(self.numeric))
        require_finite(self.spread, "spread", np.float64, len(self.numeric))
        require_array(self.slots, "slots", np.int32, None)
        require_starts(self.slot_starts, "slot_starts", len(self.slots))
        tables = self._tables()
        require(len(tables) == len(self.categorical), "a categorical column has no slots")
        inside = (len(table) and -1 <= table.min() <= table.max() < len(table) for table in tables)
        require(all(inside), "slots is out of range")
        require(type(self.one_hot) is bool, "one_hot has the wrong type")
        width = len(self.numeric) + len(self.flagged)
        width += sum(int(table.max()) + 1 if self.one_hot else 1 for table in tables)
        require_finite(self.shift, "shift", np.float64, width)
        require_finite(self.scale, "scale", np.float64, width)
        require((self.scale > 0).all(), "scale is not positive")
        if self.bounds is not None:
            require_finite(self.bounds, "bounds", np.float32, 2, width)
            require(self.one_hot, "missing values cannot be bounded")


@deferred(0.15, lambda values, *others: (len(values), 2 * others[-1].size))
@kernel
def _encode(
    values: np.ndarray,
    numeric: np.ndarray,
    centre: np.ndarray,
    spread: np.ndarray,
    flagged: np.ndarray,
    categorical: np.ndarray,
    slots: np.ndarray,
    slot_starts: np.ndarray,
    firsts: np.ndarray,
    one_hot: bool,
    shift: np.ndarray,
    scale: np.ndarray,
    limit: float,
    out: np.ndarray,
) -> None:
    """Fill `out`, which holds zeros. `firsts` has each categorical column's first output."""
    for row in range(len(values)):
        for i in range(len(numeric)):
            number = values[row, numeric[i]] - centre[i]
            if spread[i] > 0:
                number = math.asinh(number / spread[i])
            out[row, i] = 0.0 if one_hot and number != number else number
        for i in range(len(flagged)):
            number = values[row, flagged[i]]
            out[row, len(numeric) + i] = number != number
        for i in range(len(categorical)):
            code, unknown = values[row, categorical[i]], slot_starts[i + 1] - slot_starts[i] - 1
            slot = slots[slot_starts[i] + (int(code) if 0 <= code < unknown else unknown)]
            if not one_hot:
                out[row, firsts[i]] = slot if slot >= 0 else np.nan
            elif slot >= 0:
                out[row, firsts[i] + slot] = 1.0
        for i in range(len(shift)):
            number = (out[row, i] - shift[i]) / scale[i]
            number = limit if number > limit else number
            out[row, i] = -limit if number < -limit else number


@record
class SparseEncoding:
    """asinh(x / spread) of some columns, which keeps zeros. A missing value counts as zero."""

    n_columns: int
    numeric: np.ndarray
    spread: np.ndarray

    @property
    def n_outputs(self) -> int:
        return len(self.numeric)

    @property
    def footprint(self) -> int:
        return 1

    def apply(self, values: Any) -> sparse.csr_matrix:
        kept = sparse.csr_matrix(values)[:, self.numeric]
        kept.sum_duplicates()
        data = np.arcsinh(np.nan_to_num(kept.data) / self.spread[kept.indices])
        # Built anew so that the indices are 32-bit wherever they fit, as forests demand.
        return sparse.csr_matrix((data.astype(np.float32), kept.indices, kept.indptr), kept.shape)

    def check(self) -> None:
        require_count(self.n_columns, "n_columns", most=np.iinfo(np.int32).max)
        require_indices(self.numeric, "numeric", self.n_columns)
        require_finite(self.spread, "spread", np.float64, len(self.numeric))
        require((self.spread > 0).all(), "spread is not positive")


Encoding = DenseEncoding | SparseEncoding
