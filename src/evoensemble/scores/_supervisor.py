"""Running jobs in processes of their own, so that one can be stopped, or blamed for a crash."""

import math
import time
import warnings
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import suppress
from importlib import import_module
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor

from evoensemble.learners._pools import nested_parts
from evoensemble.scores._jobs import Dropped, Job, Ledger

OUT_OF_TIME = "it would not finish within the time limit"
START_UP_SECONDS = 2.0  # roughly, for a worker to import the numeric stack
_REFIT_FACTOR = 1.4  # a fit on all rows, over a fold's
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def _wake(modules: Sequence[str]) -> None:
    """A worker's first task, so that imports do not count towards a learner's pace."""
    for module in modules:
        with suppress(Exception):  # the job that needs it will report the error
            import_module(module)


class _Worker:
    def __init__(self, modules: Sequence[str]) -> None:
        self._executor = ProcessPoolExecutor(1, env=_ONE_THREAD)
        self.future: Future[Any] | None = self._executor.submit(_wake, modules)
        self.job: Job | None = None
        self.started = 0.0
        self.turns = 1  # how many fits of this job's learner the worker still has before it

    def start(self, job: Job, turns: int) -> None:
        self.job, self.turns, self.started = job, turns, time.monotonic()
        self.future = self._executor.submit(Job.run, job)

    def stop(self) -> None:
        with warnings.catch_warnings():
            # Without pgrep, loky kills the worker all the same, but not the worker's children.
            warnings.filterwarnings("ignore", "Failed to kill subprocesses")
            self._executor.shutdown(wait=True, kill_workers=True)


class Supervisor:
    """Runs the named learners' remaining jobs in order, and abandons those that are too slow.

    A fit is abandoned as soon as its pace shows that the learner's other folds and its refit
    cannot end by the deadline. So a hopeless learner wastes only a part of the time.
    """

    def __init__(
        self, ledger: Ledger, names: Sequence[str], n_workers: int, deadline: float | None
    ) -> None:
        self._ledger, self._names = ledger, names
        self._n_workers, self._deadline = n_workers, deadline
        self._workers: list[_Worker] = []
        self._grace = START_UP_SECONDS / 2  # to stop a fit sooner costs more than it saves

    def run(self) -> None:
        try:
            while self._abandon_late_learners():
                self._hand_out()
                futures = [worker.future for worker in self._workers if worker.future]
                wait(futures, timeout=0.05, return_when=FIRST_COMPLETED)
                self._collect()
        finally:
            for worker in self._workers:
                worker.stop()

    def _hand_out(self) -> None:
        running = [worker.job for worker in self._workers if worker.job]
        waiting = [job for job in self._ledger.pending(self._names) if job not in running]
        while len(self._workers) < min(self._n_workers, len(waiting) + len(running)):
            estimators = [getattr(job.learner, "estimator", None) for job in waiting]
            modules = {type(part).__module__ for part in nested_parts(estimators)}
            self._workers.append(_Worker(sorted(modules)))
        idle = [worker for worker in self._workers if worker.future is None]
        for worker, job in zip(idle, waiting, strict=False):
            unstarted = [each for each in waiting if each.learner is job.learner]
            worker.start(job, math.ceil(len(unstarted) / self._n_workers))

    def _collect(self) -> None:
        for worker in list(self._workers):
            job, future = worker.job, worker.future
            if future is None or not future.done():
                continue
            worker.job = worker.future = None
            error = future.exception()
            if job is None:
                future.result()  # a worker that cannot even start is no learner's fault
            elif error is None:
                self._ledger.record(*future.result())
            else:
                died = isinstance(error, BrokenExecutor)
                crash = Dropped("its worker process died, perhaps for lack of memory")
                self._ledger.record(
                    job.learner.name, job.fold, crash if died else Dropped.by(error)
                )
                self._dismiss(worker)

    def _abandon_late_learners(self) -> bool:
        """Return whether any work is left."""
        ledger = self._ledger
        if self._deadline is not None:
            for job in self._late_jobs(self._deadline - self._refit_seconds()):
                ledger.record(job.learner.name, job.fold, Dropped(OUT_OF_TIME, "time"))
        for worker in list(self._workers):
            if worker.job is not None and worker.job.learner.name in ledger.dropped:
                self._dismiss(worker)
        if not ledger.finished and not any(map(ledger.remaining, self._names)):
            # There must be a result, so those that only lacked time try again with more.
            ledger.dropped = {name: d for name, d in ledger.dropped.items() if d.cause != "time"}
            self._grace *= 4
        return any(map(ledger.remaining, self._names))

    def _late_jobs(self, end: float) -> list[Job]:
        ledger, now = self._ledger, time.monotonic()
        if ledger.finished and now >= end:
            return list(ledger.pending(self._names))
        failed = [drop for drop in ledger.dropped.values() if drop.cause != "time"]
        if len(ledger.jobs) - len(failed) == 1:
            return []
        # One learner must finish. A built-in one surely will, and starting it again costs more.
        alive = (name for name in self._names if name not in ledger.dropped)
        sure = (name for name in alive if ledger.expected_seconds(name) is not None)
        spared = None if ledger.finished else next(sure, None)
        return [
            worker.job
            for worker in self._workers
            if worker.job is not None
            and worker.job.learner.name != spared
            and now - worker.started
            > max((end - worker.started) / (worker.turns + _REFIT_FACTOR), self._grace)
        ]

    def _refit_seconds(self) -> float:
        fits = (self._ledger.fitted[name].values() for name in self._ledger.finished)
        total = _REFIT_FACTOR * sum(sum(f.fit_seconds for f in each) / len(each) for each in fits)
        return min(total, START_UP_SECONDS + total / self._n_workers)

    def _dismiss(self, worker: _Worker) -> None:
        self._workers.remove(worker)
        worker.stop()
