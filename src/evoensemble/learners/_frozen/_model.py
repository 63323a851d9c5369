"""A fitted built-in learner: an encoding, a chain of stages, and a link to scores."""

from collections.abc import Iterator

import numpy as np

from evoensemble._errors import InputError
from evoensemble._records import record, require
from evoensemble.learners._frozen._checks import require_count, require_indices
from evoensemble.learners._frozen._encoding import Encoding, SparseEncoding
from evoensemble.learners._frozen._layers import DenseLayer, Gaussians, KernelTable, PairwiseMargins
from evoensemble.learners._frozen._neighbours import NeighbourTable
from evoensemble.learners._frozen._trees import Trees
from evoensemble.learners._protocol import ScoreKind
from evoensemble.tables._features import Features

# Each has n_inputs, n_outputs, apply(X), and a footprint: the numbers it holds for a row.
Stage = DenseLayer | Gaussians | KernelTable | NeighbourTable | PairwiseMargins | Trees

LINK_KINDS: dict[str, ScoreKind] = {
    "softmax": "probability",
    "shares": "probability",
    "margin": "margin",
    "confidence": "margin",  # clipped to [-1, 1]
}
_CHUNK_CELLS = 1 << 20


def chunks(n_rows: int, footprint: int) -> Iterator[slice]:
    """Slices of rows that each need a few megabytes."""
    size = max(_CHUNK_CELLS // max(footprint, 1), 1)
    return (slice(start, start + size) for start in range(0, n_rows, size))


@record("frozen_model")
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
        width, wanted = features.values.shape[1], self.encoding.n_columns
        if width != wanted:
            raise InputError(f"the learner was fitted on {wanted} features, but got {width}")
        scores = np.full((len(features), self.n_classes), -1.0 if self.kind == "margin" else 0.0)
        footprint = max(part.footprint for part in (self.encoding, *self.stages))
        for rows in chunks(len(features), footprint):
            outputs = self.encoding.apply(features.values[rows])
            for stage in self.stages:
                outputs = stage.apply(outputs)
            scores[rows, self.seen] = self._linked(outputs)
        return scores

    def _linked(self, outputs: np.ndarray) -> np.ndarray:
        if outputs.shape[1] < len(self.seen):
            first = -outputs if self.kind == "margin" else np.zeros_like(outputs)
            outputs = np.hstack([first, outputs])
        if self.link == "softmax":
            outputs = np.exp(outputs - outputs.max(axis=1, keepdims=True))
        if self.kind == "probability":
            return outputs / outputs.sum(axis=1, keepdims=True)
        return np.clip(outputs, -1, 1) if self.link == "confidence" else outputs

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
        require_indices(self.seen, "seen", self.n_classes)
        require(len(self.seen) and (np.diff(self.seen) > 0).all(), "seen is out of order")
        binary = (width, len(self.seen)) == (1, 2) and self.link != "shares"
        require(binary or width == len(self.seen), "a class has no output")
