"""Giving idle workers the jobs that may be needed next.

Nothing is known of such a job until it is claimed, so the result of a fit depends neither on the
number of workers nor on the order in which they finish.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from evoensemble._budget import Clock, TimeBudget, stopwatch
from evoensemble.crossfit._executor import Executor, Workers
from evoensemble.crossfit._fit_cache import FitCache
from evoensemble.crossfit._jobs import ALL_ROWS, Fitted, Job, Outcome, Workload, is_built_in

T = TypeVar("T")
Wishes = Callable[[], Iterable[Job]]  # the likeliest first; asked again whenever a job ends

POLL_SECONDS = 0.02


class Lookahead:
    """A workload's workers. Only built-in learners run ahead: a user's may have side effects."""

    def __init__(
        self, executor: Executor, workload: Workload, budget: TimeBudget, cache: FitCache | None
    ) -> None:
        self._executor, self._workload, self._budget = executor, workload, budget
        self._cache = cache
        self._wishes: Wishes = tuple
        self._wanted: dict[Hashable, Job] | None = None
        self._calls: list[Job] = []
        self._ahead: dict[Hashable, tuple[Job, Clock]] = {}
        self._needed: dict[Job, Job] = {}  # the job that runs, and the caller's own
        # Every job is kept here, so that no other can take its identity.
        self._seen: dict[Hashable, Job] = {}
        self._ready: dict[Hashable, Fitted] = {}

    @cached_property
    def _workers(self) -> Workers:
        return self._executor.open(self._workload, self._budget)

    @property
    def n_slots(self) -> int:
        return self._workers.n_slots

    def expect(self, seconds: float, n_jobs: int) -> None:
        self._workers.expect(seconds, n_jobs, self._budget.remaining())

    def foresee(self, wishes: Wishes) -> None:
        """In place of all earlier wishes. What was done only for those is discarded."""
        self._wishes, self._wanted = wishes, None
        if self._looks_ahead():
            wanted = self._wished()
            for unwanted in self._ready.keys() - wanted.keys():
                del self._ready[unwanted]
            guesses = [self._guess(job) for key, job in wanted.items() if key not in self._seen]
            self.expect(sum(guesses), len(guesses))

    def peek(self, job: Job) -> Fitted | None:
        """Only to plan by."""
        return self._ready.get(job.identity)

    def claim(self, job: Job) -> Fitted | bool:
        """Its result, or else whether it is running, as if `start` had been called."""
        self._wanted = None
        if begun := self._ahead.pop(job.identity, None):
            self._needed[begun[0]] = job
        return self._ready.pop(job.identity, bool(begun))

    def start(self, job: Job) -> bool:
        """False if it must wait, having perhaps stopped a job that was ahead."""
        if self._workers.start(job):
            self._needed[job] = self._seen[job.identity] = job
            return True
        if self._ahead:
            self._stop_ahead(max(self._ahead, key=self._gain_of_stopping))
        return False

    def stop(self, job: Job) -> None:
        for running in [each for each, own in self._needed.items() if own is job]:
            del self._needed[running]
            self._workers.stop(running)

    def start_ahead(self, spare: int = 0) -> bool:
        """Start a wish, if more than `spare` workers are idle.

        Only one, since handing it out takes time in which a needed job may end.
        """
        if not self._looks_ahead():
            return False
        wanted = self._wished()
        for key in [key for key in self._ahead if key not in wanted]:
            self._stop_ahead(key)
        for key, job in wanted.items():
            if len(self._ahead) + len(self._needed) + spare >= self.n_slots:
                break
            if key in self._seen:
                continue
            # A copy, since a job that was stopped may yet report that its worker died.
            if self._is_cached(job := replace(job)):
                self._seen[key] = job
                continue
            if started := self._workers.start(job):
                self._seen[key], self._ahead[key] = job, (job, stopwatch(self._budget.clock))
            return started
        return False

    def finished(self, timeout: float) -> list[tuple[Job, Outcome]]:
        """Of the needed jobs. One that failed ahead is run again if it is ever needed."""
        outcomes = []
        for job, outcome in self._workers.finished(timeout):
            self._wanted = None
            if job in self._needed:
                outcomes.append((self._needed.pop(job), outcome))
            elif self._ahead.pop(job.identity, None) and isinstance(outcome, Fitted):
                self._ready[job.identity] = outcome
        return outcomes

    def in_turn(
        self, calls: Iterable[Callable[[TimeBudget], T]], budget: TimeBudget
    ) -> Iterator[T]:
        """The results of calls that take about as long as each other, and heed a limit.

        Idle workers start on all but the first. Any that is late is made here after all.
        """
        if not self._looks_ahead():
            yield from (call(budget) for call in calls)
            return
        jobs, patience = [_CallJob(_Call(call), ALL_ROWS) for call in calls], 0.0  # type: ignore[arg-type]
        self._calls, self._wanted = [*jobs[:0:-1]], None
        try:
            for job in jobs:
                self.catch_up()
                window = budget.at_most(patience)
                while job.identity in self._ahead and not window.expired():
                    self.finished(POLL_SECONDS)
                self._calls, self._wanted = [each for each in self._calls if each is not job], None
                if fit := self._ready.pop(job.identity, None):
                    yield fit.result
                else:
                    elapsed = stopwatch(budget.clock)
                    result, patience = job.learner.call(budget), elapsed() / 2  # type: ignore[attr-defined]
                    yield result
        finally:
            self._calls, self._wanted = [], None

    def catch_up(self) -> None:
        """Keep the workers busy while the caller turns to work of its own."""
        for _ in range(len(self._ahead)):
            self.finished(0)
        while self.start_ahead(spare=1):
            pass

    def close(self) -> None:
        if (workers := vars(self).pop("_workers", None)) is not None:
            while self._ahead:
                workers.stop(self._ahead.popitem()[1][0])
            workers.close()
        self._wishes, self._wanted, self._seen, self._ready = tuple, None, {}, {}

    def _looks_ahead(self) -> bool:
        if self._wishes is tuple or self._budget.expired():
            return False
        return self.n_slots > 1 and self._workers.seconds_to_stop < math.inf

    def _wished(self) -> dict[Hashable, Job]:
        if self._wanted is None:
            jobs = *self._wishes(), *self._calls
            self._wanted = {job.identity: job for job in jobs if is_built_in(job.learner)}
        return self._wanted

    def _is_cached(self, job: Job) -> bool:
        return not (isinstance(job, _CallJob) or self._cache is None or not self._cache.recall(job))

    def _guess(self, job: Job) -> float:
        return job.expected_seconds(self._workload) or 0

    def _gain_of_stopping(self, key: Hashable) -> float:
        """The seconds that it frees, less those of work that may have to be done again."""
        job, elapsed = self._ahead[key]
        left = abs(self._guess(job) - elapsed())  # one that is overdue may well be so again
        lost = elapsed() * (key in self._wished() and not self._budget.limited)
        return left - lost - self._workers.seconds_to_stop

    def _stop_ahead(self, key: Hashable) -> None:
        if self._gain_of_stopping(key) > 0:
            del self._seen[key]
            self._workers.stop(self._ahead.pop(key)[0])


@dataclass(frozen=True, eq=False)
class _Call:
    call: Callable[[TimeBudget], Any]
    name: str = "call"

    def expected_seconds(self, *_: object) -> float:
        return 0.0


class _CallJob(Job):
    def _attempt(self, learner: Any, workload: Workload) -> Fitted:
        return Fitted(learner.call(TimeBudget()), "call", 0.0)
