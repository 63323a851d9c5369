"""What all built-in learners do around their own method."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from sklearn import config_context

from evoensemble.data._features import Features
from evoensemble.learners._encode import Style, encoded
from evoensemble.learners._encoded_rows import EncodedRows
from evoensemble.learners._frozen._encoding import DenseEncoding, SparseEncoding
from evoensemble.learners._frozen._layers import DenseLayer
from evoensemble.learners._frozen._model import FrozenModel, Stage
from evoensemble.learners._protocol import NOT_MONOTONE, NotApplicable
from evoensemble.learners._quiet import quiet_solvers
from evoensemble.learners._target_scale import TargetScale, Transform

Stages = tuple[Stage, ...]
_ROWS_TO_CORRECT_BY = 2000


@dataclass(frozen=True)
class BuiltIn:
    """A learner that encodes the rows, runs `method` on them and returns plain arrays.

    Attributes
    ----------
    link : str
        From the method's outputs to the scores of classes.
    effort : float
        Rough seconds for a fit on 1,000 rows of 20 columns and two classes.
    halves : int or None
        If set, it fits on a random half of the rows, and on the half of the features that this
        seed picks.
    most_rows : int or None
        If set, a larger table is sampled down to about this many rows before it is encoded.
    columns : tuple of int, or None
        If set, it sees only these features, and any that were made from the table's.
    plain : bool
        Whether it goes without made features.
    transform : str
        How the method sees a numeric target.
    takes_monotone : bool
        Whether the method obeys the `monotone` of its rows.
    """

    name: str
    method: Callable[[EncodedRows], Stages]
    style: Style
    link: str
    effort: float
    takes_sparse: bool = False
    halves: int | None = None
    most_rows: int | None = None
    columns: tuple[int, ...] | None = None
    plain: bool = False
    transform: Transform = "plain"
    takes_monotone: bool = False

    def expected_seconds(self, features: Features, n_classes: int) -> float:
        """A guess from sizes alone. It schedules the work and never changes a result."""
        rows = max(len(features), 1)
        cells = features.values.size + rows * np.minimum(features.n_categories, 64).sum() / 2
        work = (rows / 1e3 + cells / 2e4) * min((self.most_rows or rows) / rows, 1)
        return float(self.effort * (0.3 + 0.35 * work) * max(n_classes / 2, 1) ** 0.7)

    def fit(
        self,
        features: Features,
        y: np.ndarray,
        weights: np.ndarray | None,
        n_classes: int,
        seed: int,
    ) -> FrozenModel:
        if features.is_sparse and not self.takes_sparse:
            raise NotApplicable("it needs dense input, and the table is sparse")
        if (monotone := features.monotone) and not self.takes_monotone:
            raise NotApplicable(NOT_MONOTONE)
        weights = np.ones(len(y)) if weights is None else weights / max(weights.max(), 1e-300)
        rows = np.flatnonzero(weights > 1e-12)
        added = range(len(features.names) - features.n_added, len(features.names))
        columns = None if self.columns is None else np.array([*self.columns, *added], np.intp)
        if self.halves is not None:
            rows = rows[_half(len(rows), seed)]
            columns = _half(features.values.shape[1], self.halves)
        seen, indices = seen_labels(y[rows], n_classes)
        kept = EncodedRows(rows, indices, weights[rows], len(seen), seed)
        kept = kept.at_most(self.most_rows or len(rows))
        if len(kept) < len(y):
            features = Features(features.values[kept.X], features.n_categories, features.names)
        y, indices, weights = y[kept.X], kept.y, kept.weights
        varies = len(y) and y.min() < y.max()
        encoding, X = encoded(features, self.style, columns) if varies else (None, y)
        if encoding is None or encoding.n_outputs == 0:
            return constant_model(features, y, weights, n_classes, self.link)
        del features  # a large fold's copy need not outlive its encoding
        coded = tuple(encoding.coded_outputs) if isinstance(encoding, DenseEncoding) else ()
        if n_classes == 1 and isinstance(encoding, DenseEncoding) and encoding.one_hot:
            # A probability has bounds of its own, but one stray cell could send a number anywhere.
            low, high = X.min(axis=0), X.max(axis=0)
            encoding = replace(encoding, bounds=np.array([2 * low - high, 2 * high - low]))
        numbers = enumerate(encoding.numeric.tolist() if monotone else ())
        ways = {at: monotone[column] for at, column in numbers if column in monotone}
        sample = EncodedRows(X, indices, weights / weights.mean(), len(seen), seed, coded, ways)
        with quiet_solvers(), config_context(assume_finite=True, skip_parameter_validation=True):
            stages = self._for_numbers(sample) if sample.numeric else self.method(sample)
        link = "identity" if sample.numeric else self.link
        return FrozenModel(encoding, stages, link, seen.astype(np.int32), int(n_classes))

    def _for_numbers(self, sample: EncodedRows) -> Stages:
        scale = TargetScale.of(sample.y, sample.weights, self.transform)
        stages = self.method(sample := replace(sample, y=scale.taught))
        if self.transform == "log":
            part = sample.at_most(_ROWS_TO_CORRECT_BY)
            shift = scale.correction(outputs_of(stages, part.X), part.y, part.weights)
            scale = scale._replace(centre=scale.centre + shift)
        return scale.restoring(stages)


def seen_labels(y: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The classes that occur, and each row's place among them. Numbers stay as they are."""
    return (np.zeros(1, np.int32), y) if n_classes == 1 else np.unique(y, return_inverse=True)


def outputs_of(stages: Stages, X: np.ndarray) -> np.ndarray:
    for stage in stages:
        X = stage.apply(X)
    return X


def constant_model(
    features: Features, y: np.ndarray, weights: np.ndarray | None, n_classes: int, link: str
) -> FrozenModel:
    """The class prior or the mean, for rows that offer nothing else to learn, or for no rows."""
    if n_classes == 1:
        bias = np.array([np.average(y, weights=weights) if len(y) else 0.0])
        link, seen = "identity", np.zeros(1, np.int32)
    else:
        totals = np.bincount(y, weights, n_classes) if len(y) else np.ones(n_classes)
        seen = np.flatnonzero(totals).astype(np.int32)
        shares = totals[seen] / totals.sum()
        bias = {"softmax": np.log(shares), "shares": shares}.get(link, 2 * shares - 1)
    no_columns = SparseEncoding(features.values.shape[1], np.zeros(0, np.int32), np.zeros(0))
    layer = DenseLayer(np.zeros((0, len(seen))), bias)
    return FrozenModel(no_columns, (layer,), link, seen, int(n_classes))


def dense_layer(weights: np.ndarray, bias: np.ndarray, activation: str = "identity") -> DenseLayer:
    """A layer from a library's coefficients, whatever their precision and order."""
    weights = np.array(weights, np.float64, order="C").reshape(len(weights), -1)
    return DenseLayer(weights, np.zeros(weights.shape[1]) + bias, activation)


def _half(count: int, seed: int) -> np.ndarray:
    return np.sort(np.random.default_rng(seed).permutation(count)[: (count + 1) // 2])
