"""Running jobs on a Dask cluster. Dask itself is imported only once it is in use."""

import queue
import re
import sys
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from joblib import parallel_config
from joblib.parallel import get_active_backend

from evoensemble._budget import TimeBudget
from evoensemble._errors import InputError
from evoensemble._extras import require_extra
from evoensemble.crossfit._jobs import DIED, Dropped, Job, Outcome, Workload

T = TypeVar("T")

_CONNECT_SECONDS = 5
_WAIT_FOR_A_WORKER_SECONDS = 30
_LEAST_WAIT_SECONDS = 5  # even past a deadline, since a worker that died may be restarting
_RECOUNT_SECONDS = 1.0
_NO_WORKERS = "the Dask scheduler has no workers; start some with `dask worker ADDRESS`"


@contextmanager
def on_scheduler(address: str | None) -> Iterator[None]:
    """Set joblib's backend to the cluster at this address, if there is one."""
    if address is None:
        yield
        return
    require_extra("distributed", "dask", "--scheduler needs Dask's")
    from distributed import Client

    if not re.fullmatch(r"(\w+://)?[^/\s]+:\d{1,5}(/\S*)?", address):
        raise InputError(f"--scheduler must look like tcp://HOST:8786, not {address!r}")
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, OverflowError, RuntimeError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address}; start one with `dask scheduler`"
        ) from error
    with client, parallel_config("dask", client=client):
        yield


def is_dask(backend: Any) -> bool:
    distributed = sys.modules.get("distributed")
    return distributed is not None and isinstance(
        getattr(backend, "client", None), distributed.Client
    )


def active_client() -> Any:
    """That of joblib's Dask backend. None inside a Dask task, which has its core already."""
    backend = get_active_backend()[0]
    if not is_dask(backend):
        return None
    try:
        sys.modules["distributed"].get_worker()
    except ValueError:
        return backend.client
    return None


class _Tasks:
    """Calls on shared data, which the scheduler sends to each worker once, latecomers too."""

    def __init__(self, client: Any, content: Any, budget: TimeBudget) -> None:
        from evoensemble.crossfit._dask import Shared

        self._client, self._shared, self._budget = client, Shared(content), budget.uninterrupted()
        self.futures: dict[Hashable, Any] = {}
        self._done = queue.SimpleQueue[Hashable]()
        self._threads, self._count_holds = dict[str, int](), self._budget.lasting(0)
        self._patience: TimeBudget | None = None
        self.lacking: set[str] = set()  # workers that are slow, frozen or lost, and get no calls
        with scheduler_errors(client):
            # An adaptive cluster starts a worker only for a task, and keeps one for its result.
            self._probe = None if client.nthreads() else client.submit(int, pure=False)
            try:
                client.wait_for_workers(1, timeout=self._seconds_to_wait())
            except TimeoutError:
                self._probe = None
                raise InputError(_NO_WORKERS) from None
        try:
            with scheduler_errors(client):
                self._shared.register(client)
                self.lacking = self._shared.lacking(client)
        except ImportError as error:  # on the scheduler, which therefore holds nothing
            raise InputError(f"the Dask cluster needs the same packages as here: {error}") from None
        except BaseException:
            self.close()
            raise

    def n_threads(self) -> int:
        """Counted now and then. It raises once the cluster has long had none."""
        if self._count_holds.expired():
            with scheduler_errors(self._client):
                if self.lacking:
                    self.lacking = self._shared.lacking(self._client)
                threads = self._client.nthreads()
            self._threads = {each: n for each, n in threads.items() if each not in self.lacking}
            self._count_holds = self._budget.lasting(_RECOUNT_SECONDS)
            if self._threads:
                self._patience = None
            elif self._patience is None:
                self._patience = self._budget.lasting(self._seconds_to_wait())
            elif self._patience.expired():
                raise InputError(_NO_WORKERS)
        return sum(self._threads.values())

    def has_room(self) -> bool:
        # With no worker at all, one waiting call makes an adaptive cluster start one.
        return len(self.futures) < (self.n_threads() or not self.lacking)

    def submit(self, key: Hashable, call: Callable[[Any], Any], priority: int = 0) -> None:
        from evoensemble.crossfit._dask import call_with_shared

        where = {"workers": list(self._threads), "allow_other_workers": True}
        with scheduler_errors(self._client):
            self.futures[key] = future = self._client.submit(
                call_with_shared,
                self._shared.name,
                call,
                pure=False,
                priority=priority,
                **(where if self.lacking else {}),
            )
        future.add_done_callback(lambda _: self._done.put(key))

    def finished(self, timeout: float) -> list[tuple[Any, Any]]:
        """A key and its result, its error or `DIED`.

        Dask's own loop would wait for ever on a cluster that has lost its workers.
        """
        from distributed import KilledWorker

        try:
            key = self._done.get(timeout=timeout)
        except queue.Empty:
            self.n_threads()
            return []
        if (future := self.futures.pop(key, None)) is None:
            return []
        with scheduler_errors(self._client):
            if (error := future.exception()) is None:
                return [(key, future.result())]
        return [(key, DIED if isinstance(error, KilledWorker) else error)]

    def close(self) -> None:
        self.futures.clear()
        self._probe = None
        if self._client.status == "running":
            with scheduler_errors(self._client):
                self._shared.unregister(self._client)

    def _seconds_to_wait(self) -> float:
        return min(max(self._budget.remaining(), _LEAST_WAIT_SECONDS), _WAIT_FOR_A_WORKER_SECONDS)


class Cluster:
    """Workers for jobs."""

    seconds_to_stop = 0.1

    def __init__(self, client: Any, workload: Workload, budget: TimeBudget) -> None:
        self._tasks = _Tasks(client, replace(workload), budget)  # without what it has cached

    @property
    def n_slots(self) -> int:
        return max(self._tasks.n_threads(), 1)

    def expect(self, seconds: float, n_jobs: int, seconds_left: float) -> None:
        """Its workers are not ours to start."""

    def start(self, job: Job) -> bool:
        if has_room := self._tasks.has_room():
            self._tasks.submit(job, job.run)
        return has_room

    def stop(self, job: Job) -> None:
        if (future := self._tasks.futures.pop(job, None)) is not None:
            future.release()

    def finished(self, timeout: float) -> list[tuple[Job, Outcome]]:
        return [
            (job, Dropped.by(outcome) if isinstance(outcome, BaseException) else outcome)
            for job, outcome in self._tasks.finished(timeout)
        ]

    def close(self) -> None:
        self._tasks.close()


def call_all(client: Any, calls: Sequence[Callable[[], T]]) -> Iterator[T]:
    """The results, as they come. Tables that the calls hold go to each worker once."""
    if not calls:
        return
    with closing(_Tasks(client, calls, TimeBudget())) as tasks:
        waiting = deque(range(len(calls)))
        while waiting or tasks.futures:
            # A frozen worker seems idle, so Dask would hand it the calls that queue at the others.
            while waiting and (not tasks.lacking or tasks.has_room()):
                index = waiting.popleft()
                tasks.submit(index, partial(_call, index), priority=-index)
            for _, outcome in tasks.finished(_RECOUNT_SECONDS):
                if outcome is DIED:
                    raise InputError(f"a run failed: {DIED.reason}")
                if isinstance(outcome, BaseException):
                    with scheduler_errors(client):
                        raise outcome
                yield outcome


def _call(index: int, calls: Sequence[Callable[[], T]]) -> T:
    return calls[index]()


def count_threads(client: Any) -> int:
    with scheduler_errors(client):
        return max(sum(client.nthreads().values()), 1)


@contextmanager
def scheduler_errors(client: Any) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if client.status == "running" and not isinstance(error, OSError | CancelledError):
            raise
        raise InputError("the connection to the Dask scheduler was lost") from error
