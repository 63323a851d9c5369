"""A fitted built-in learner: an encoding, a chain of stages, and a link to scores."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from evoensemble._errors import InputError
from evoensemble._jit import as_argument
from evoensemble._records import record, require
from evoensemble.data._features import Features
from evoensemble.learners._frozen._categories import CategoryValues
from evoensemble.learners._frozen._checks import require_count, require_indices
from evoensemble.learners._frozen._encoding import Encoding, SparseEncoding
from evoensemble.learners._frozen._layers import DenseLayer, Gaussians, KernelTable, PairwiseMargins
from evoensemble.learners._frozen._links import LINK_CODES, LINK_KINDS, apply_link
from evoensemble.learners._frozen._neighbours import NeighbourTable
from evoensemble.learners._frozen._trees import Trees
from evoensemble.learners._protocol import ScoreKind

# Each has n_inputs, n_outputs, apply(X), and a footprint: the numbers it holds for a row.
Stage = (
    CategoryValues | DenseLayer | Gaussians | KernelTable | NeighbourTable | PairwiseMargins | Trees
)

_CHUNK_CELLS = 1 << 20


def chunks(n_rows: int, footprint: int) -> Iterator[slice]:
    """Slices of rows that each need a few megabytes."""
    size = max(_CHUNK_CELLS // max(footprint, 1), 1)
    return (slice(start, start + size) for start in range(0, n_rows, size))


@record
class FrozenModel:
    """The last stage has an output for each class in `seen`, or one that favours the second of two.

    A class that was not seen gets probability 0, or margin -1.
    """

    encoding: Encoding
    stages: tuple[Stage, ...]
    link: str
    seen: np.ndarray
    n_classes: int

    @property
    def kind(self) -> ScoreKind:
        return LINK_KINDS[self.link]

    def scores(self, features: Features) -> np.ndarray:
        values = features.values
        (n_rows, width), wanted = values.shape, self.encoding.n_columns
        if width != wanted:
            raise InputError(f"the learner was fitted on {wanted} features, but got {width}")
        scores = np.empty((n_rows, self.n_classes))
        if n_rows == 1:
            self._fill(values, scores)
        else:
            for rows in chunks(n_rows, self._footprint):
                self._fill(values[rows], scores[rows])
        return scores

    @cached_property
    def _footprint(self) -> int:
        return max(part.footprint for part in (self.encoding, *self.stages))

    def _fill(self, values: Any, scores: np.ndarray) -> None:
        outputs = self.encoding.apply(values)
        for stage in self.stages:
            outputs = stage.apply(outputs)
        require(0 <= len(self.seen) - outputs.shape[1] <= 1, "a class has no output")
        seen = as_argument(self.seen, np.int32)
        apply_link(as_argument(outputs, np.float64), LINK_CODES[self.link], seen, scores)

    def check(self) -> None:
        require(isinstance(self.encoding, Encoding), "encoding has the wrong type")
        self.encoding.check()
        require(isinstance(self.stages, tuple) and self.stages, "a learner has no stages")
        width = self.encoding.n_outputs
        for stage in self.stages:
            require(isinstance(stage, Stage), "a stage has the wrong type")
            stage.check()
            require(stage.n_inputs == width, "a learner's stages do not fit together")
            width = stage.n_outputs
        if isinstance(self.encoding, SparseEncoding):
            require(isinstance(self.stages[0], DenseLayer | Trees), "a stage needs dense input")
        require(isinstance(self.link, str) and self.link in LINK_KINDS, "unknown link")
        require_count(self.n_classes, "n_classes", 1)
        require(self.n_classes == 1 or self.kind != "number", "a number has one output")
        require_indices(self.seen, "seen", self.n_classes)
        require(len(self.seen) and (np.diff(self.seen) > 0).all(), "seen is out of order")
        binary = (width, len(self.seen)) == (1, 2) and self.link != "shares"
        require(binary or width == len(self.seen), "a class has no output")
