"""The stored scores that every search works on."""

import math
import mmap
import os
import tempfile
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from evoensemble._records import record, require, require_array
from evoensemble.data._limits import require_memory
from evoensemble.data._numeric_loss import NumericLoss
from evoensemble.data._numeric_target import AnyTarget, NumericTarget
from evoensemble.data._target import Target
from evoensemble.metrics._loss import LogLoss, Loss

_MAPPED_BYTES = 256_000_000


def require_room_for_scores(n_learners: int, n_classes: int, n_rows: int) -> None:
    """Refuse before any fit. A search holds the float32 scores about three times over."""
    require_memory(3 * 4 * n_learners * n_classes * n_rows)


def zero_scores(*shape: int) -> np.ndarray:
    """A large array lies in a temporary file, so that the system can page it out."""
    n_bytes = 4 * math.prod(shape)
    if n_bytes > _MAPPED_BYTES:
        try:
            with tempfile.TemporaryFile() as file:
                if hasattr(os, "posix_fallocate"):  # a full disk must be an error now, not a crash
                    os.posix_fallocate(file.fileno(), 0, n_bytes)
                file.truncate(n_bytes)
                return np.frombuffer(mmap.mmap(file.fileno(), n_bytes), np.float32).reshape(shape)
        except OSError:
            pass
    return np.zeros(shape, np.float32)


@record
class ScoreSet:
    """Each learner's score for each class and row, from fits that did not see the row.

    Attributes
    ----------
    scores : float32 array of shape (learners, classes, rows)
        Finite. Zero for rows without a score. For a number there is one class, standardised.
    names, kinds : tuple of str
        Each learner's name, and "probability", "margin" or "number".
    classes : tuple
        The labels, in column order; none for a number.
    y : array of shape (rows,)
        int32 indices into `classes`, or float64 numbers in their own units.
    weights : float64 array of shape (rows,), or None
    folds : int32 array of shape (rows,)
        The split that first scored the row, or -1 where none did.
    groups : int32 array of shape (rows,), or None
    ordered : bool
        Whether folds follow each other in time, so that later ones must not inform earlier ones.
    fit_seconds, predict_seconds : float64 arrays of shape (learners,), or None
    costs : float64 array of shape (learners, 2), or None
        Each fitted learner's microseconds a row and bytes, from its array sizes; NaN if unknown.
    chose_pool : bool array of shape (rows,), or None
        Rows whose scores decided which learners are here. They cannot also estimate quality.
    numeric_target : NumericTarget, or None for classes
    taken : array of shape (rows,), or None
        Where each row stood in the first set, if this one was taken from it.
    """

    scores: np.ndarray
    names: tuple[str, ...]
    kinds: tuple[str, ...]
    classes: tuple[str | int | float | bool, ...]
    y: np.ndarray
    weights: np.ndarray | None
    folds: np.ndarray
    groups: np.ndarray | None = None
    ordered: bool = False
    fit_seconds: np.ndarray | None = None
    predict_seconds: np.ndarray | None = None
    costs: np.ndarray | None = None
    chose_pool: np.ndarray | None = None
    numeric_target: NumericTarget | None = None
    taken: np.ndarray | None = None

    @classmethod
    def without_learners(
        cls,
        target: AnyTarget,
        y: np.ndarray,
        weights: np.ndarray | None,
        folds: np.ndarray,
        groups: np.ndarray | None = None,
        ordered: bool = False,
    ) -> "ScoreSet":
        """All that is known of the rows before any has a score."""
        blank = np.empty((0, target.n_outputs, len(y)), np.float32)
        known = target.plain_classes, y, weights, folds, groups, ordered
        numeric = target if isinstance(target, NumericTarget) else None
        return cls(blank, (), (), *known, numeric_target=numeric)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def scored(self) -> np.ndarray:
        """Which rows have a score; time-ordered splits leave the earliest without."""
        return self.folds >= 0

    @property
    def row_weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def target(self) -> AnyTarget:
        return self.numeric_target or Target(np.array(self.classes, object))

    @property
    def n_outputs(self) -> int:
        return len(self.classes) or 1

    @property
    def strata(self) -> np.ndarray:
        return self.target.strata(self.y)

    @property
    def class_indices(self) -> np.ndarray:
        """Numbers are all of one class."""
        return self.y if self.numeric_target is None else np.zeros(len(self), np.int32)

    @property
    def table_rows(self) -> np.ndarray:
        return np.arange(len(self)) if self.taken is None else self.taken

    def in_own_units(self) -> np.ndarray:
        """The scores as the learners gave them."""
        target = self.numeric_target
        return self.scores if target is None else target.restored(self.scores)

    def loss(self, noise: float = 1.0) -> Loss:
        """See `NumericLoss` for `noise`."""
        if self.numeric_target is None:
            return LogLoss(self.y, self.row_weights, len(self.classes))
        return NumericLoss(self.y, self.row_weights, self.numeric_target, noise)

    def joined(self, other: "ScoreSet") -> "ScoreSet":
        """With the learners of another set of the same rows, which come last."""
        arrays = ("scores", "fit_seconds", "predict_seconds", "costs")
        both: dict[str, Any] = {
            n: np.concatenate([getattr(self, n), getattr(other, n)]) for n in arrays
        }
        return replace(self, names=self.names + other.names, kinds=self.kinds + other.kinds, **both)

    def take(self, rows: np.ndarray) -> "ScoreSet":
        return replace(
            self,
            scores=self.scores.take(rows, axis=2),
            y=self.y[rows],
            weights=None if self.weights is None else self.weights[rows],
            folds=self.folds[rows],
            groups=None if self.groups is None else self.groups[rows],
            chose_pool=None if self.chose_pool is None else self.chose_pool[rows],
            taken=self.table_rows[rows],
        )

    def of_learners(self, names: Collection[str]) -> "ScoreSet":
        kept = [index for index, name in enumerate(self.names) if name in names]
        return replace(
            self,
            scores=self.scores[kept],
            names=tuple(self.names[index] for index in kept),
            kinds=tuple(self.kinds[index] for index in kept),
            fit_seconds=None if self.fit_seconds is None else self.fit_seconds[kept],
            predict_seconds=None if self.predict_seconds is None else self.predict_seconds[kept],
            costs=None if self.costs is None else self.costs[kept],
        )

    def check(self) -> None:
        require(isinstance(self.numeric_target, NumericTarget | None), "bad target")
        require_array(self.y, "y", np.float64 if self.numeric_target else np.int32, None)
        rows, classes = len(self), self.n_outputs
        require_array(self.scores, "scores", np.float32, len(self.names), classes, rows)
        require_array(self.folds, "folds", np.int32, rows)
        require(len(self.kinds) == len(set(self.names)) == len(self.names), "bad learner names")
        if self.numeric_target:
            require(np.isfinite(self.y).all() and not self.classes, "a label is not a number")
        else:
            known = (self.y >= 0) & (self.y < len(self.classes))
            require(known.all(), "a label is not one of the classes")
        require(np.isfinite(self.scores).all(), "a score is not finite")
        if self.weights is not None:
            require_array(self.weights, "weights", np.float64, rows)
        if self.groups is not None:
            require_array(self.groups, "groups", np.int32, rows)
        if self.costs is not None:
            require_array(self.costs, "costs", np.float64, len(self.names), 2)
        if self.chose_pool is not None:
            require_array(self.chose_pool, "chose_pool", np.bool_, rows)
