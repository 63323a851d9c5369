"""One fit of one learner, and the ledger of a run's fits."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from threadpoolctl import threadpool_limits

from evoensemble.learners._bagged import Bagged
from evoensemble.learners._built_in import BuiltIn
from evoensemble.learners._cost import UNKNOWN, Cost, cost_of
from evoensemble.learners._protocol import Learner, Predictor, StepsAside
from evoensemble.learners._user import UserLearner
from evoensemble.scores._splits import Split
from evoensemble.tables._features import Features

Progress = Callable[[str, int, int], None]
ALL_ROWS = -1  # the fold number of a final fit


def fit_seed(seed: int, name: str, fold: int) -> int:
    """Depends on nothing else, so neither the pool's order nor the workers change a fit."""
    digest = hashlib.sha256(f"{seed}/{fold}/{name}".encode(errors="backslashreplace")).digest()
    return int.from_bytes(digest[:4]) >> 1


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fold's test scores, or a final fit's predictor."""

    result: Any
    kind: str
    fit_seconds: float
    predict_seconds: float = 0.0
    cost: Cost = UNKNOWN


@dataclass(frozen=True)
class Dropped:
    """Why a learner has no result. The cause is "failed", "unsuited" or "time"."""

    reason: str
    cause: str = "failed"

    @classmethod
    def by(cls, error: BaseException) -> "Dropped":
        if isinstance(error, StepsAside):
            return cls(str(error), "unsuited")
        message = " ".join(str(error).split())
        return cls(f"{type(error).__name__}: {message[:200]}".removesuffix(": "))


@dataclass(frozen=True, eq=False)
class Job:
    learner: Learner
    fold: int
    split: Split | None
    features: Features
    y: np.ndarray
    weights: np.ndarray | None
    n_classes: int
    seed: int
    config: dict[str, Any] = field(default_factory=get_config)

    def run(self) -> tuple[str, int, Fitted | Dropped]:
        outcome: Fitted | Dropped
        try:
            with threadpool_limits(1), config_context(**self.config):
                outcome = self._attempt(self.learner)
        except (Exception, SystemExit) as error:
            outcome = Dropped.by(error)
        return self.learner.name, self.fold, outcome

    def _attempt(self, learner: Learner) -> Fitted:
        started = time.perf_counter()
        features, y, weights = self.features, self.y, self.weights
        if self.split is not None:
            train = self.split[0]
            features, y = features.take(train), y[train]
            weights = None if weights is None else weights[train]
        seed = fit_seed(self.seed, learner.name, self.fold)
        predictor = learner.fit(features, y, weights, self.n_classes, seed)
        fitted = time.perf_counter()
        if self.split is None:
            return Fitted(predictor, predictor.kind, fitted - started)
        test = self.features.take(self.split[1])
        try:
            scores = checked_scores(predictor, test, self.n_classes)
        except Exception as error:
            # The only gap or rare category may lie in the test rows, where the fit never met it.
            if isinstance(learner, UserLearner) and (fallback := learner.on_encoded_input(test)):
                try:
                    return self._attempt(fallback)
                except Exception:
                    raise error from None
            raise
        seconds = fitted - started, time.perf_counter() - fitted
        return Fitted(scores, predictor.kind, *seconds, cost_of(predictor))


def checked_scores(predictor: Predictor, features: Features, n_classes: int) -> np.ndarray:
    with np.errstate(over="ignore"):
        scores = np.asarray(predictor.scores(features)).astype(np.float32)
    if scores.shape != (len(features), n_classes):
        raise ValueError(f"its scores have shape {scores.shape}, not {(len(features), n_classes)}")
    if not np.isfinite(scores).all():
        raise ValueError("its scores are not finite")
    return scores


class Ledger:
    """The jobs of a run and what has come of them. A learner that fails once is dropped."""

    def __init__(self, jobs: Sequence[Job], stage: str, progress: Progress | None) -> None:
        self.jobs: dict[str, list[Job]] = {}
        for job in jobs:
            if isinstance(job.learner, BuiltIn):  # spares the workers a frame that is not read
                job = replace(job, features=replace(job.features, source=None))
            self.jobs.setdefault(job.learner.name, []).append(job)
        self.fitted: dict[str, dict[int, Fitted]] = {name: {} for name in self.jobs}
        self.dropped: dict[str, Dropped] = {}
        self._stage, self._progress, self._total = stage, progress, len(jobs)
        self._report()

    def record(self, name: str, fold: int, outcome: Fitted | Dropped) -> None:
        if isinstance(outcome, Dropped):
            self.dropped.setdefault(name, outcome)
        else:
            self.fitted[name][fold] = outcome
        self._report()

    def remaining(self, name: str) -> list[Job]:
        jobs = () if name in self.dropped else self.jobs[name]
        return [job for job in jobs if job.fold not in self.fitted[name]]

    def pending(self, names: Sequence[str]) -> Iterator[Job]:
        """Lazily, so that a learner's later folds are not started once it has failed."""
        for name in names:
            yield from (job for job in self.remaining(name) if name not in self.dropped)

    @property
    def finished(self) -> list[str]:
        return [name for name in self.jobs if name not in self.dropped and not self.remaining(name)]

    def expected_seconds(self, name: str) -> float | None:
        """For all of a built-in learner's jobs. Of any other learner nothing is known."""
        job = self.jobs[name][0]
        if not isinstance(job.learner, BuiltIn | Bagged):
            return None
        return job.learner.expected_seconds(job.features, job.n_classes) * len(self.jobs[name])

    def _report(self) -> None:
        if self._progress is not None:
            left = sum(len(self.remaining(name)) for name in self.jobs)
            self._progress(self._stage, self._total - left, self._total)
