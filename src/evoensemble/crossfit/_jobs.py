"""One fit of one learner, and the table that all the fits of a run share."""

import hashlib
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController

from evoensemble.data._features import Features
from evoensemble.data._splits import Split
from evoensemble.learners._bagged import Bagged, prepare_for_bags
from evoensemble.learners._cost import UNKNOWN, Cost, cost_of
from evoensemble.learners._protocol import Learner, NotApplicable, Predictor
from evoensemble.learners._user import UserLearner
from evoensemble.learners.classic._data import Prepared

if TYPE_CHECKING:
    from evoensemble.crossfit._cache import Cache

Progress = Callable[[str, int, int], None]
ALL_ROWS = -1  # the fold number of a final fit

RACED_OUT = "it added nothing to the others on the first fold"
OUT_OF_TIME = "it would not finish within the time limit"
INTERRUPTED = "the fit was interrupted before it finished"


def fit_seed(seed: int, name: str, fold: int) -> int:
    """Depends on nothing else, so neither the pool's order nor the workers change a fit."""
    digest = hashlib.sha256(f"{seed}/{fold}/{name}".encode(errors="backslashreplace")).digest()
    return int.from_bytes(digest[:4]) >> 1


def is_built_in(learner: Learner) -> bool:
    """Such a learner can guess its time, reads only `Features.values` and does not crash."""
    return hasattr(learner, "expected_seconds")


@dataclass(frozen=True, eq=False)
class Table:
    """What a worker receives once. `y` holds class indices."""

    features: Features
    y: np.ndarray
    weights: np.ndarray | None
    n_classes: int
    seed: int
    splits: tuple[Split, ...] = ()
    config: dict[str, Any] = field(default_factory=get_config)

    def features_for(self, learner: Learner) -> Features:
        return replace(self.features, source=None) if is_built_in(learner) else self.features

    @cached_property
    def prepared(self) -> Prepared:
        """For the classic learners, whose bags all share one sorting of the columns."""
        return prepare_for_bags(self.features, self.y, self.weights, self.n_classes)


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
DIED = Dropped("its worker process died, perhaps for lack of memory")


@dataclass(frozen=True, eq=False)
class Job:
    learner: Learner
    fold: int
    keep: bool = False  # whether a fold's predictor comes back, to stand in for the final fit

    @property
    def key(self) -> tuple[str, int]:
        return self.learner.name, self.fold

    @property
    def frees_the_lock(self) -> bool:
        """Whether threads serve it as well as processes do."""
        return isinstance(self.learner, Bagged)

    def size(self, table: Table) -> float:
        """The rows that it fits, as a multiple of the table's."""
        return 1.0 if self.fold == ALL_ROWS else len(table.splits[self.fold][0]) / len(table.y)

    def expected_seconds(self, table: Table) -> float | None:
        """A guess from sizes alone. Of a user's estimator nothing is known."""
        guess = getattr(self.learner, "expected_seconds", None)
        return None if guess is None else guess(table.features, table.n_classes) * self.size(table)

    def run(self, table: Table) -> Outcome:
        # OpenMP's limit belongs to the thread. That of BLAS belongs to the process, and is set by
        # whoever owns the threads.
        try:
            with (
                _thread_pools(len(sys.modules)).select(user_api="openmp").limit(limits=1),
                config_context(**table.config),
            ):
                return self._attempt(self.learner, table)
        except (Exception, SystemExit) as error:
            return Dropped.by(error)

    def recall(self, cache: "Cache", table: Table) -> Fitted | None:
        entry = cache.read(self.learner, self._identity(table))
        if entry is None:
            return None
        result, kind, fit_seconds, predict_seconds, cost, predictor = entry
        return Fitted(result, kind, fit_seconds, predict_seconds, Cost(*cost), predictor)

    def store(self, cache: "Cache", table: Table, fit: Fitted) -> None:
        entry = fit.result, fit.kind, fit.fit_seconds, fit.predict_seconds, tuple(fit.cost)
        identity = self._identity(table)
        if not cache.write(self.learner, identity, (*entry, fit.predictor)) and self.keep:
            cache.write(self.learner, identity, (*entry, None))

    def _identity(self, table: Table) -> tuple[Any, ...]:
        return "fold", self.fold, *(() if self.fold == ALL_ROWS else table.splits[self.fold])

    def _attempt(self, learner: Learner, table: Table) -> Fitted:
        started = time.perf_counter()
        whole = features = table.features_for(learner)
        y, weights = table.y, table.weights
        if self.fold != ALL_ROWS:
            train = table.splits[self.fold][0]
            features, y = whole.take(train), y[train]
            weights = None if weights is None else weights[train]
        seed = fit_seed(table.seed, learner.name, self.fold)
        predictor = learner.fit(features, y, weights, table.n_classes, seed)
        fitted = time.perf_counter()
        if self.fold == ALL_ROWS:
            return Fitted(None, predictor.kind, fitted - started, predictor=predictor)
        features = whole.take(table.splits[self.fold][1])
        try:
            scores = checked_scores(predictor, features, table.n_classes)
        except Exception as error:
            # The only gap or rare category may lie in the test rows, where the fit never met it.
            if isinstance(learner, UserLearner) and (other := learner.on_encoded_input(features)):
                try:
                    return self._attempt(other, table)
                except Exception:
                    raise error from None
            raise
        seconds = fitted - started, time.perf_counter() - fitted
        kept = predictor if self.keep else None
        return Fitted(scores, predictor.kind, *seconds, cost_of(predictor), kept)


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> ThreadpoolController:
    """Finding them takes longer than a small fit, and only an import can add one."""
    return ThreadpoolController()


def checked_scores(predictor: Predictor, features: Features, n_classes: int) -> np.ndarray:
    with np.errstate(over="ignore"):
        scores = np.asarray(predictor.scores(features)).astype(np.float32)
    if scores.shape != (len(features), n_classes):
        raise ValueError(f"its scores have shape {scores.shape}, not {(len(features), n_classes)}")
    if not np.isfinite(scores).all():
        raise ValueError("its scores are not finite")
    return scores
