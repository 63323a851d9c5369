"""Choosing where a ledger's jobs run."""

import multiprocessing
import time
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import BrokenExecutor
from numbers import Integral
from pickle import PicklingError

from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_limits

from evoensemble._errors import InputError
from evoensemble.learners._built_in import silence_solvers
from evoensemble.learners._user import UserLearner
from evoensemble.scores._jobs import Dropped, Job, Ledger
from evoensemble.scores._supervisor import OUT_OF_TIME, START_UP_SECONDS, Supervisor

# Below this much work, worker processes would not repay their start-up and their memory.
_THREADS_BELOW_SECONDS = 10 * START_UP_SECONDS
_UNKNOWN_SECONDS = 1.0  # where a user's estimator stands in the queue


def worker_count(n_jobs: int | None) -> int:
    """None means 1, and -1 every CPU that the process may use, a container's quota included."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    return int(n_jobs if n_jobs > 0 else max(cpu_count() + 1 + n_jobs, 1))


def run_all(ledger: Ledger, n_workers: int, measured: Mapping[str, float] | None = None) -> None:
    """Through joblib, on whichever backend is configured."""
    names = _cheapest_first(ledger)[::-1]  # the long jobs first, so the workers end together
    if measured is not None and sum(measured.values()) < START_UP_SECONDS:
        n_workers = 1
    _run_in_order(ledger, names, n_workers)


def _run_in_order(ledger: Ledger, names: Sequence[str], n_workers: int) -> None:
    try:
        _through_joblib(ledger, names, n_workers)
    except (BrokenExecutor, PicklingError):
        # joblib cannot say which job was at fault. One process a job can.
        Supervisor(ledger, names, n_workers, deadline=None).run()


def run_until(ledger: Ledger, n_workers: int, deadline: float) -> None:
    """Cheap learners first. Those that could overrun go to processes that can be stopped."""
    names = _cheapest_first(ledger)
    safe: list[str] = []
    total = 0.0
    for name in names:
        seconds = ledger.expected_seconds(name)
        if seconds is not None:
            total += seconds
            if not safe or total < (deadline - time.monotonic()) / 8:
                safe.append(name)
    if safe:
        _run_in_order(ledger, safe, n_workers)
    if not multiprocessing.current_process().daemon:
        Supervisor(ledger, names, n_workers, deadline).run()
        return
    for job in ledger.pending(names):  # a daemon may have no children, so no fit can be stopped
        if ledger.finished and time.monotonic() > deadline:
            ledger.record(job.learner.name, job.fold, Dropped(OUT_OF_TIME, "time"))
        else:
            ledger.record(*job.run())


def _cheapest_first(ledger: Ledger) -> list[str]:
    def place(name: str) -> tuple[float, bool]:
        learner = ledger.jobs[name][0].learner
        familiar = isinstance(learner, UserLearner) and learner.style is not None
        return ledger.expected_seconds(name) or _UNKNOWN_SECONDS, not familiar

    return sorted(ledger.jobs, key=place)


def _through_joblib(ledger: Ledger, names: Sequence[str], n_workers: int) -> None:
    expected = [ledger.expected_seconds(name) for name in names]
    built_in = None not in expected
    brief = built_in and sum(filter(None, expected)) < _THREADS_BELOW_SECONDS
    options = {"n_jobs": n_workers, "batch_size": 1, "prefer": "threads" if brief else None}
    try:
        parallel = Parallel(return_as="generator_unordered", **options)
    except ValueError:  # a backend that cannot stream its results
        parallel = Parallel(**options)
    # Thread limits and warning filters belong to the process. Set here, they hold even when
    # jobs on several threads restore them out of turn.
    with threadpool_limits(1), warnings.catch_warnings():
        if built_in:
            silence_solvers()
        for outcome in parallel(delayed(Job.run)(job) for job in ledger.pending(names)):
            ledger.record(*outcome)
