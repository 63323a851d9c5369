"""Running jobs, and keeping what has come of them."""

import math
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack
from typing import Self

from evoensemble._budget import Clock, TimeBudget, stopwatch
from evoensemble._process_wide import held_jointly, one_thread
from evoensemble._progress import Progress, silent
from evoensemble._warning_filters import filters_kept
from evoensemble.crossfit._cache import Cache
from evoensemble.crossfit._executor import Executor
from evoensemble.crossfit._fit_cache import FitCache
from evoensemble.crossfit._jobs import (
    ALL_ROWS,
    INTERRUPTED,
    OUT_OF_TIME,
    Dropped,
    Fitted,
    Job,
    Outcome,
    Workload,
    is_built_in,
)
from evoensemble.crossfit._lookahead import POLL_SECONDS, Lookahead
from evoensemble.learners._quiet import SOLVER_WARNINGS
from evoensemble.learners._user import UserLearner

_UNKNOWN_SECONDS = 1.0  # where a user's estimator stands in the queue
_LEAST_PATIENCE = 1.0  # a first fit also loads libraries and kernels
_GUESS_ERROR = 5  # times by which a guess from sizes may be too long
_FINAL_OVERRUN, _TRIFLE = 0.04, 0.1  # a share of the limit, and seconds, that a refit is worth
_GRACE_FOR_FINAL_FITS = 2.0  # seconds, after Ctrl-C

_filters_kept = held_jointly(filters_kept)


class Runner:
    """The workers, cache and budget of one workload. A learner that fails once is dropped.

    Use it in a `with` block.

    Attributes
    ----------
    done : dict
        Each learner's finished jobs, by fold.
    dropped : dict
    """

    def __init__(
        self,
        workload: Workload,
        budget: TimeBudget,
        executor: Executor,
        cache: Cache | None,
        progress: Progress,
    ) -> None:
        self.workload, self.budget = workload, budget
        self.done: dict[str, dict[int, Fitted]] = defaultdict(dict)
        self.dropped: dict[str, Dropped] = {}
        self._cache = None if cache is None else FitCache(cache, workload)
        self.workers = Lookahead(executor, workload, budget, self._cache)
        self._executor, self._progress, self._held = executor, progress, ExitStack()
        self._paces: dict[str, list[float]] = defaultdict(list)  # seconds for each unit of size
        self._sought: set[tuple[str, int]] = set()
        self._stage, self._announced = "", list[Job]()
        self._worked, self._overrun = 0.0, _FINAL_OVERRUN * budget.remaining()

    def __enter__(self) -> Self:
        # Thread limits and warning filters belong to the process. Set here, they hold even when
        # jobs on several threads restore them out of turn.
        self._held.enter_context(one_thread())
        self._held.enter_context(_filters_kept(*SOLVER_WARNINGS))
        return self

    def __exit__(self, *_: object) -> None:
        with self._held:
            self.workers.close()

    def beside(self, budget: TimeBudget) -> "Runner":
        """Another on the same workers and cache, which keeps its own results."""
        other = Runner(self.workload, budget, self._executor, None, self._progress)
        other.workers, other._cache = self.workers, self._cache
        return other

    @property
    def late(self) -> Dropped:
        return Dropped(INTERRUPTED if self.budget.interrupted else OUT_OF_TIME, "time")

    def is_done(self, job: Job) -> bool:
        """Looks in the cache too, the first time that it is asked."""
        if self._cache is not None and job.key not in self._sought:
            self._sought.add(job.key)
            if (fit := self._cache.recall(job)) is not None:
                self._keep(job, fit)
        return job.fold in self.done[job.learner.name]

    def forget(self, name: str) -> None:
        self._sought -= {(name, fold) for fold in self.done.pop(name, ())}

    def reconsider(self, job: Job) -> None:
        """Forget what is known of another job with its key, which may have been a smaller one."""
        self._sought.discard(job.key)
        self.done[job.learner.name].pop(job.fold, None)

    def projected(self, job: Job) -> float:
        """Its seconds, from the learner's finished jobs if there are any."""
        if self.is_done(job) or self.workers.peek(job):
            return 0.0
        if paces := self._paces[job.learner.name]:
            # The first may have loaded libraries or compiled kernels.
            return job.size(self.workload) * sum(paces[1:] or paces) / len(paces[1:] or paces)
        return job.expected_seconds(self.workload) or _UNKNOWN_SECONDS

    def span(self, jobs: Iterable[Job]) -> float:
        """The seconds until the workers would have finished all these."""
        seconds = [each for each in map(self.projected, jobs) if each]
        return max(sum(seconds) / self.workers.n_slots, *seconds) if seconds else 0.0

    def cheapest_first(self, jobs: Iterable[Job]) -> list[Job]:
        def place(job: Job) -> tuple[float, bool]:
            familiar = isinstance(job.learner, UserLearner) and job.learner.style is not None
            return self.projected(job), not familiar

        return sorted(jobs, key=place)

    def announce(self, stage: str, jobs: Sequence[Job]) -> None:
        """What the progress bar counts, and what workers are started for."""
        self._stage, self._announced = stage, list(jobs)
        slow = [j for j in self._open(jobs) if is_built_in(j.learner) and not j.frees_the_lock]
        if slow:
            seconds = self._worked + sum(map(self.projected, slow))
            self.workers.expect(seconds, len(slow))
        self.report()

    def report(self, over: bool = False) -> None:
        if self._progress is not silent:
            total, left = len(self._announced), 0 if over else len(self._open(self._announced))
            self._progress(self._stage, total - left, total)

    def run(
        self,
        jobs: Sequence[Job],
        budget: TimeBudget,
        *,
        patience: float = math.inf,
        need_one: bool = False,
        grace: float = 0.0,
    ) -> list[Job]:
        """Run the jobs in order, and return those for which there was no time.

        One is given up when the budget ends, or after `patience` seconds. With `need_one`,
        neither holds so strictly that no job at all would finish. Ctrl-C ends the run after
        `grace` seconds.
        """
        running, late = dict[Job, Clock](), list[Job]()
        waiting = deque(job for job in self._open(jobs) if not self._claim(job, running))
        window = budget.uninterrupted()
        patience = max(patience, _LEAST_PATIENCE)
        need_one = need_one and not any(map(self.is_done, jobs))
        try:
            while waiting or running:
                window = window.at_most(grace) if budget.interrupted else window
                if window.expired() and not need_one:
                    break
                for job, elapsed in list(running.items()):
                    if elapsed() > patience and (
                        not need_one or self._may_give_way(job, waiting, running, late)
                    ):
                        self._stop(job, running)
                        late.append(job)
                room = math.inf if need_one else min(window.remaining(), patience)
                late += self._start(waiting, running, room)
                idle = bool(waiting or (running and not self.workers.start_ahead()))
                for job, outcome in self.workers.finished(POLL_SECONDS * idle):
                    if running.pop(job, None) is not None:
                        self._record(job, outcome, running)
                        need_one &= isinstance(outcome, Dropped)
                if need_one and not (waiting or running):
                    waiting, late, patience = deque(late), [], 4 * patience
            return self._open([*late, *running, *waiting])
        finally:
            for job in list(running):
                self._stop(job, running)

    def run_final(self, jobs: Sequence[Job], have_stand_ins: Collection[str]) -> list[str]:
        """Final fits, and the learners for whose fit there was no time.

        A fit that has a stand-in is not begun if it could not end. The others take what they need.
        """
        jobs, budget = self.cheapest_first(jobs)[::-1], self.budget
        self.announce("refitting", jobs)
        needed = [job for job in jobs if job.learner.name not in have_stand_ins]
        self.run(needed, budget.lasting(math.inf), grace=math.inf)
        extended = budget.reserve(-self._overrun).at_least(_TRIFLE)
        late = self.run(jobs, extended, grace=_GRACE_FOR_FINAL_FITS)
        self.report(over=True)
        return sorted(job.learner.name for job in late)

    def _may_give_way(
        self, job: Job, waiting: deque[Job], running: dict[Job, Clock], late: list[Job]
    ) -> bool:
        """While none has finished. The next may be as slow, so this is risked once, and in time."""
        others = len(running) > 1 or (bool(waiting) and not is_built_in(job.learner))
        return others and not late and not self.budget.expired()

    def _claim(self, job: Job, running: dict[Job, Clock]) -> bool:
        """Whether it was begun ahead."""
        if isinstance(begun := self.workers.claim(job), Fitted):
            self._record(job, begun, running)
        elif begun:
            running[job] = stopwatch(self.budget.clock)
        return bool(begun)

    def _start(self, waiting: deque[Job], running: dict[Job, Clock], room: float) -> list[Job]:
        """Fill the free workers, and return the jobs that are too long to try."""
        hopeless = []
        while waiting:
            job, name = waiting[0], waiting[0].learner.name
            if name in self.dropped:
                pass
            elif room < math.inf and self._least_seconds(job) > room:
                hopeless.append(job)
            elif self.workers.start(job):
                running[job] = stopwatch(self.budget.clock)
            else:
                break
            waiting.popleft()
        return hopeless

    def _least_seconds(self, job: Job) -> float:
        if paces := self._paces[job.learner.name]:
            return min(paces) * job.size(self.workload) * (0.8 if len(paces) > 1 else 0.5)
        return (job.expected_seconds(self.workload) or 0) / _GUESS_ERROR

    def _stop(self, job: Job, running: dict[Job, Clock]) -> None:
        del running[job]
        self.workers.stop(job)

    def _open(self, jobs: Iterable[Job]) -> list[Job]:
        return [j for j in jobs if j.learner.name not in self.dropped and not self.is_done(j)]

    def _record(self, job: Job, outcome: Outcome, running: dict[Job, Clock]) -> None:
        if isinstance(outcome, Dropped):
            self.dropped.setdefault(job.learner.name, outcome)
            for other in [each for each in running if each.learner.name == job.learner.name]:
                self._stop(other, running)
        else:
            self._keep(job, outcome)
            self._worked += 0 if job.frees_the_lock else outcome.fit_seconds
            if self._cache is not None:
                self._cache.store(job, outcome)
        self.report()

    def _keep(self, job: Job, fit: Fitted) -> None:
        self.done[job.learner.name][job.fold] = fit
        if job.fold != ALL_ROWS:
            pace = (fit.fit_seconds + fit.predict_seconds) / job.size(self.workload)
            self._paces[job.learner.name].append(pace)
            self.budget.can_finish_now()
