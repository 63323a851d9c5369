"""Where jobs run: this machine's threads and processes, or the backend that joblib is set to."""

import math
import queue
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Protocol

from joblib import Parallel, delayed
from joblib import parallel as backends

from evoensemble._budget import TimeBudget
from evoensemble._errors import InputError
from evoensemble._process_wide import one_thread
from evoensemble.crossfit._cluster import Cluster, active_client, count_threads, is_dask
from evoensemble.crossfit._cores import worker_count
from evoensemble.crossfit._jobs import DIED, Dropped, Job, Outcome, Workload, is_built_in
from evoensemble.crossfit._processes import START_UP_SECONDS, MappedWorkload, Process
from evoensemble.crossfit._threads import Stoppable

# Threads wait for each other's Python code, but below this much work a process would lose more.
_WORK_FOR_A_PROCESS = 2.5 * START_UP_SECONDS
_WORK_FOR_A_SPARE_PROCESS = 0.5


class Workers(Protocol):
    @property
    def n_slots(self) -> int:
        """How many jobs can run at once."""
        ...

    @property
    def seconds_to_stop(self) -> float:
        """What a worker loses when its job is stopped."""
        ...

    def expect(self, seconds: float, n_jobs: int, seconds_left: float) -> None:
        """Prepare for this much work of the kind that is slow on threads."""

    def start(self, job: Job) -> bool:
        """False if it must wait."""
        ...

    def stop(self, job: Job) -> None: ...

    def finished(self, timeout: float) -> list[tuple[Job, Outcome]]: ...

    def close(self) -> None: ...


class Executor:
    """Opens workers as `n_jobs` and joblib's backend say."""

    def __init__(self, n_jobs: int | None = None) -> None:
        self._n_workers = worker_count(n_jobs)

    def n_slots(self) -> int:
        """How many jobs could run at once, before any has a workload to run on."""
        client = active_client()
        return self._n_workers if client is None else count_threads(client)

    def open(self, workload: Workload, budget: TimeBudget) -> Workers:
        if (client := active_client()) is not None:
            return Cluster(client, workload, budget)
        backend, timed, n_workers = (
            backends.get_active_backend()[0],
            budget.limited,
            self._n_workers,
        )
        if type(backend) in (backends.LokyBackend, backends.MultiprocessingBackend):
            return Local(workload, n_workers, timed=timed, may_boot=True)
        if type(backend) is backends.SequentialBackend:
            n_workers = 1
        elif not (timed or is_dask(backend) or type(backend) is backends.ThreadingBackend):
            return OtherBackend(workload, n_workers)
        return Local(workload, n_workers, timed=timed, may_boot=False)


class Local:
    """A built-in learner runs on a thread unless a process is idle, so start-up delays nothing.

    Under a time limit or with several workers, a user's estimator gets a process, which can be
    killed, or can crash.
    """

    def __init__(self, workload: Workload, n_workers: int, *, timed: bool, may_boot: bool) -> None:
        self.n_slots = n_workers
        self._workload, self._timed, self._may_boot = workload, timed, may_boot
        self._proven: set[str] = set()  # the learners that have finished a job
        self._mapped: MappedWorkload | None = None
        self._booting: set[Process] = set()
        self._idle: list[Process] = []
        self._running: dict[Job, Process | Stoppable] = {}
        self._events = queue.SimpleQueue[tuple[Job | Process, Any]]()

    @property
    def seconds_to_stop(self) -> float:
        return START_UP_SECONDS if self._n_processes() else 0

    def expect(self, seconds: float, n_jobs: int, seconds_left: float) -> None:
        if not self._may_boot or seconds < _WORK_FOR_A_SPARE_PROCESS:
            return
        for count in range(self._n_processes() + 1, min(self.n_slots, n_jobs)):
            repays = seconds > _WORK_FOR_A_PROCESS * count**0.5
            if (spare := Process.spare()) or (repays and seconds_left > 5 * START_UP_SECONDS):
                self._boot(spare or Process())

    def start(self, job: Job) -> bool:
        isolated = self._needs_a_process(job)
        if isolated and not self._idle and self._n_processes() < self.n_slots:
            self._boot(Process.spare() or Process())
        if len(self._running) >= self.n_slots:
            return False
        if self._idle and (isolated or self.n_slots > 1):
            process = self._running[job] = self._idle.pop()
            threading.Thread(target=lambda: self._tell(job, process.run(job)), daemon=True).start()
            return True
        if isolated or (self._running and len(self._running) + len(self._booting) >= self.n_slots):
            return False
        thread = self._running[job] = Stoppable(lambda: self._tell(job, self._attempt(job)))
        thread.start()
        return True

    def stop(self, job: Job) -> None:
        worker = self._running.pop(job)
        if isinstance(worker, Process):
            worker.kill()
        else:
            worker.stop()

    def finished(self, timeout: float) -> list[tuple[Job, Outcome]]:
        try:
            source, outcome = self._events.get(timeout=timeout)
        except queue.Empty:
            return []
        if isinstance(source, Process):
            self._booted(source, outcome)
            return []
        if isinstance(outcome, KeyboardInterrupt):  # raised by the learner itself
            raise outcome
        worker = self._running.pop(source, None)
        if isinstance(worker, Process) and outcome is DIED:
            worker.kill()
        elif isinstance(worker, Process):
            self._idle.append(worker)
            self._proven.add(source.learner.name)
        return [] if worker is None else [(source, outcome)]

    def close(self) -> None:
        try:
            for job in list(self._running):
                self.stop(job)
            while self._booting:
                self._booting.pop().kill()
            while self._idle:
                self._idle.pop().release()
        finally:
            if self._mapped is not None:
                self._mapped.close()

    def _needs_a_process(self, job: Job) -> bool:
        if is_built_in(job.learner) or not (self._timed or (self._may_boot and self.n_slots > 1)):
            return False
        # Where a slow learner took the last process with it, the others need not wait for another.
        return not (self._timed and job.learner.name in self._proven and not self._n_processes())

    def _attempt(self, job: Job) -> Outcome | KeyboardInterrupt:
        try:
            return job.run(self._workload)
        except KeyboardInterrupt as error:
            return error

    def _tell(self, source: Job | Process, outcome: Any) -> None:
        self._events.put((source, outcome))

    def _n_processes(self) -> int:
        busy = sum(isinstance(worker, Process) for worker in self._running.values())
        return busy + len(self._booting) + len(self._idle)

    def _boot(self, process: Process) -> None:
        self._booting.add(process)
        mapped = self._mapped = self._mapped or MappedWorkload.of(self._workload)
        load = threading.Thread(target=lambda: self._tell(process, process.load(mapped)))
        load.daemon = True
        load.start()

    def _booted(self, process: Process, failure: Dropped | None) -> None:
        if failure is not None:
            raise InputError(f"a worker could not start ({failure.reason}); use one job")
        self._booting.remove(process)
        self._idle.append(process)


class OtherBackend:
    """Any backend that joblib knows. It takes a stage's jobs all at once, and cannot stop them."""

    n_slots, seconds_to_stop = 1_000_000, math.inf

    def __init__(self, workload: Workload, n_workers: int) -> None:
        self._workload, self._n_workers = workload, n_workers
        self._waiting: list[Job] = []
        self._sent: Sequence[Job] = ()
        self._results: Iterator[tuple[int, Outcome]] = iter(())

    def expect(self, seconds: float, n_jobs: int, seconds_left: float) -> None:
        """Its workers are not ours to start."""

    def start(self, job: Job) -> bool:
        self._waiting.append(job)
        return True

    def stop(self, job: Job) -> None:
        with suppress(ValueError):
            self._waiting.remove(job)

    def finished(self, timeout: float) -> list[tuple[Job, Outcome]]:
        for index, outcome in self._results:
            return [(self._sent[index], outcome)]
        self._sent, self._waiting = self._waiting, []
        try:
            parallel = Parallel(self._n_workers, batch_size=1, return_as="generator_unordered")
        except ValueError:  # a backend that cannot stream its results
            parallel = Parallel(self._n_workers, batch_size=1)
        calls = (delayed(_numbered)(*pair, self._workload) for pair in enumerate(self._sent))
        self._results = iter(parallel(calls))
        return []

    def close(self) -> None:
        self._results = iter(())


def _numbered(index: int, job: Job, workload: Workload) -> tuple[int, Outcome]:
    with one_thread():
        return index, job.run(workload)
