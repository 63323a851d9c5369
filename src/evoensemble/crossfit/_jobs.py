"""One fit of one learner, and the workload that all the fits of a run share."""

import hashlib
import sys
from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController

from evoensemble._budget import stopwatch
from evoensemble._process_wide import return_freed_memory
from evoensemble.data._dataset import Dataset
from evoensemble.data._features import Features
from evoensemble.data._splits import Split
from evoensemble.features._fitting import Addition
from evoensemble.learners._bagged import Bagged, prepare_for_bags
from evoensemble.learners._cost import UNKNOWN, Cost, cost_of
from evoensemble.learners._extended import ExtendedPredictor
from evoensemble.learners._protocol import Learner, NotApplicable, Predictor
from evoensemble.learners._user import UserLearner
from evoensemble.learners.classic._data import Prepared

ALL_ROWS = -1  # the fold number of a final fit

OUT_OF_TIME = "it would not finish within the time limit"
INTERRUPTED = "the fit was interrupted before it finished"


def fit_seed(seed: int, name: str, fold: int) -> int:
    """Depends on nothing else, so neither the pool's order nor the workers change a fit."""
    digest = hashlib.sha256(f"{seed}/{fold}/{name}".encode(errors="backslashreplace")).digest()
    return int.from_bytes(digest[:4]) >> 1


def is_built_in(learner: Learner) -> bool:
    """Such a learner can guess its time, reads only `Features.values` and does not crash."""
    return hasattr(learner, "expected_seconds")


def reads_features(learner: Learner) -> bool:
    """An estimator that prepares the table for itself gets it as the user gave it."""
    if isinstance(learner, UserLearner):
        return learner.style is not None
    return not getattr(learner, "plain", False)


def as_read_by(learners: Sequence[Learner], dataset: Dataset) -> Dataset:
    """Spares the workers the user's own frame, if no learner reads it."""
    if not all(map(is_built_in, learners)):
        return dataset
    return replace(dataset, features=replace(dataset.features, source=None))


@dataclass(frozen=True, eq=False)
class Workload:
    """The part of a data set that fits need. A worker receives it once."""

    features: Features
    y: np.ndarray
    weights: np.ndarray | None
    n_classes: int
    seed: int
    splits: tuple[Split, ...] = ()
    config: dict[str, Any] = field(default_factory=get_config)

    @classmethod
    def of(cls, dataset: Dataset, seed: int, splits: tuple[Split, ...] = ()) -> "Workload":
        weights, n_outputs = dataset.learner_weights, dataset.target.n_outputs
        return cls(dataset.features, dataset.y, weights, n_outputs, seed, splits)

    def features_for(self, learner: Learner) -> Features:
        return replace(self.features, source=None) if is_built_in(learner) else self.features

    @cached_property
    def prepared(self) -> Prepared:
        """For the classic learners, whose bags all share one sorting of the columns."""
        return prepare_for_bags(self.features, self.y, self.weights, self.n_classes)


# The latest folds' training rows, with which their learners share each encoding.
_RECENT_ROWS: WeakKeyDictionary[Workload, deque[tuple[Any, Features]]] = WeakKeyDictionary()
_SHARED_CELLS = 2_000_000  # a larger table's memory is worth more


@dataclass(frozen=True, eq=False)
class Fitted:
    """A job's scores, and its predictor if it was to be kept."""

    result: Any
    kind: str
    fit_seconds: float
    predict_seconds: float = 0.0
    cost: Cost = UNKNOWN
    predictor: Predictor | None = None


@dataclass(frozen=True)
class Dropped:
    """Why a learner has no result. The cause is "failed", "unsuited", "time" or "race"."""

    reason: str
    cause: str = "failed"

    @classmethod
    def by(cls, error: BaseException) -> "Dropped":
        if isinstance(error, NotApplicable):
            return cls(str(error), "unsuited")
        message = " ".join(str(error).split())
        return cls(f"{type(error).__name__}: {message[:200]}".removesuffix(": "))


Outcome = Fitted | Dropped
RACED_OUT = Dropped("it added nothing to the others on the first fold", "race")
DIED = Dropped("its worker process died, perhaps for lack of memory")


@dataclass(frozen=True, eq=False)
class Job:
    learner: Learner
    fold: int
    keep: bool = False  # whether a fold's predictor comes back
    added: Addition | None = None  # the features that were made for its fold

    @property
    def key(self) -> tuple[str, int]:
        return self.learner.name, self.fold

    @property
    def identity(self) -> Hashable:
        """Equal for two jobs that are sure to give the same, for as long as both exist."""
        return id(self.learner), self.fold, self.keep, self.added and id(self.added.values)

    @property
    def frees_the_lock(self) -> bool:
        """Whether threads serve it as well as processes do."""
        return isinstance(self.learner, Bagged)

    def size(self, workload: Workload) -> float:
        """The rows that it fits, as a multiple of the table's."""
        return (
            1.0 if self.fold == ALL_ROWS else len(workload.splits[self.fold][0]) / len(workload.y)
        )

    def expected_seconds(self, workload: Workload) -> float | None:
        """A guess from sizes alone. Of a user's estimator nothing is known."""
        guess = getattr(self.learner, "expected_seconds", None)
        return (
            None
            if guess is None
            else guess(workload.features, workload.n_classes) * self.size(workload)
        )

    def run(self, workload: Workload) -> Outcome:
        if workload.features.values.size > _SHARED_CELLS:
            return_freed_memory()
        # OpenMP's limit belongs to the thread. That of BLAS belongs to the process, and is set by
        # whoever owns the threads.
        try:
            with (
                _thread_pools(len(sys.modules)).select(user_api="openmp").limit(limits=1),
                config_context(**workload.config),
            ):
                return self._attempt(self.learner, workload)
        except (Exception, SystemExit) as error:
            return Dropped.by(error)

    def cache_keys(self, workload: Workload) -> list[tuple[Any, ...]]:
        """For each entry that it leaves, what that depends on besides the learner and the data."""
        rows = () if self.fold == ALL_ROWS else workload.splits[self.fold]
        added = (self.added.map.terms, self.added.values) if self.added else ()
        return [("fold", self.fold, *rows, *added)]

    def cache_entries(self, fit: Fitted) -> list[list[Any]]:
        """For each key, the forms of its entry. The first that can be stored is."""
        entry = fit.result, fit.kind, fit.fit_seconds, fit.predict_seconds, tuple(fit.cost)
        return [[(*entry, fit.predictor), *([(*entry, None)] if self.keep else [])]]

    def from_entries(self, entries: list[Any]) -> Fitted:
        ((result, kind, fit_seconds, predict_seconds, cost, predictor),) = entries
        return Fitted(result, kind, fit_seconds, predict_seconds, Cost(*cost), predictor)

    def _attempt(self, learner: Learner, workload: Workload) -> Fitted:
        elapsed = stopwatch()
        whole = workload.features_for(learner)
        y, weights, train = workload.y, workload.weights, None
        if self.fold != ALL_ROWS:
            train = workload.splits[self.fold][0]
            y, weights = y[train], None if weights is None else weights[train]
        seed = fit_seed(workload.seed, learner.name, self.fold)
        # The rows get no name here, so that the learner can free them once they are encoded.
        predictor = learner.fit(self._rows(workload, train), y, weights, workload.n_classes, seed)
        predictor = ExtendedPredictor(self.added.map, predictor) if self.added else predictor
        fit_seconds = elapsed()
        if self.fold == ALL_ROWS:
            return Fitted(None, predictor.kind, fit_seconds, predictor=predictor)
        features = whole.take(workload.splits[self.fold][1])
        try:
            scores = checked_scores(predictor, features, workload.n_classes)
        except Exception as error:
            # The only gap or rare category may lie in the test rows, where the fit never met it.
            if isinstance(learner, UserLearner) and (other := learner.on_encoded_input(features)):
                try:
                    return self._attempt(other, workload)
                except Exception:
                    raise error from None
            raise
        seconds = fit_seconds, elapsed() - fit_seconds
        kept = predictor if self.keep else None
        return Fitted(scores, predictor.kind, *seconds, cost_of(predictor), kept)

    def _rows(self, workload: Workload, train: np.ndarray | None) -> Features:
        added, whole = self.added, workload.features_for(self.learner)
        shares = is_built_in(self.learner) and whole.values.size <= _SHARED_CELLS
        recent = _RECENT_ROWS.setdefault(workload, deque(maxlen=2)) if shares else deque()
        key = self.fold, added and added.map.key
        if (features := dict(recent.copy()).get(key)) is None:
            if added:
                features = added.extended(whole, train)
            else:
                features = whole if train is None else whole.take(train)
            recent.append((key, features))
        return features


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> ThreadpoolController:
    """Finding them takes longer than a small fit, and only an import can add one."""
    return ThreadpoolController()


def checked_scores(predictor: Predictor, features: Features, n_classes: int) -> np.ndarray:
    """In float32, but for numbers, which keep their precision until they are standardised."""
    with np.errstate(over="ignore"):
        scores = np.asarray(predictor.scores(features))
        scores = scores.astype(np.float64 if n_classes == 1 else np.float32)
    if scores.shape != (len(features), n_classes):
        raise ValueError(f"its scores have shape {scores.shape}, not {(len(features), n_classes)}")
    if not np.isfinite(scores).all():
        raise ValueError("its scores are not finite")
    return scores
