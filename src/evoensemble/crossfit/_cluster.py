"""Running jobs on a Dask cluster. Dask itself is imported only once it is in use."""

import math
import queue
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from joblib import parallel_config
from joblib.parallel import get_active_backend

from evoensemble._errors import InputError
from evoensemble._extras import require_extra
from evoensemble.crossfit._jobs import DIED, Dropped, Job, Outcome, Table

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


class _Census:
    """Counts a cluster's threads now and then, and raises once it has long had none."""

    def __init__(self, client: Any, deadline: float | None = None) -> None:
        self._client, self._deadline = client, deadline
        self._n_threads, self._counted = 0, -math.inf
        self._give_up: float | None = None

    def count(self) -> int:
        if (now := time.monotonic()) > self._counted + _RECOUNT_SECONDS:
            with scheduler_errors(self._client):
                self._n_threads, self._counted = sum(self._client.nthreads().values()), now
            if self._n_threads:
                self._give_up = None
            elif self._give_up is None:
                self._give_up = now + _seconds_to_wait(self._deadline)
            elif now > self._give_up:
                raise InputError(_NO_WORKERS)
        return self._n_threads


def _seconds_to_wait(deadline: float | None) -> float:
    left = math.inf if deadline is None else deadline - time.monotonic()
    return min(max(left, _LEAST_WAIT_SECONDS), _WAIT_FOR_A_WORKER_SECONDS)


class Cluster:
    """Tasks name the table, and the scheduler sends it to each worker once, latecomers too."""

    def __init__(self, client: Any, table: Table, deadline: float | None) -> None:
        from evoensemble.crossfit._dask import Shared

        self._client, self._shared = client, Shared(replace(table))
        self._futures: dict[Job, Any] = {}
        self._done = queue.SimpleQueue[Job]()
        share(client, self._shared, deadline)
        self._census = _Census(client, deadline)

    @property
    def n_slots(self) -> int:
        return max(self._census.count(), 1)

    def expect(self, seconds: float, n_jobs: int, seconds_left: float) -> None:
        """Its workers are not ours to start."""

    def start(self, job: Job) -> bool:
        from evoensemble.crossfit._dask import call_with_shared

        if len(self._futures) >= self.n_slots:
            return False
        with scheduler_errors(self._client):
            future = self._client.submit(call_with_shared, self._shared.name, job.run, pure=False)
        self._futures[job] = future
        future.add_done_callback(lambda _: self._done.put(job))
        return True

    def stop(self, job: Job) -> None:
        """Dask cannot end a running task, so it is only forgotten."""
        self._futures.pop(job).release()

    def finished(self, timeout: float) -> list[tuple[Job, Outcome]]:
        from distributed import KilledWorker

        try:
            job = self._done.get(timeout=timeout)
        except queue.Empty:
            self._census.count()
            return []
        if job not in self._futures:
            return []
        future = self._futures.pop(job)
        with scheduler_errors(self._client):
            error = future.exception()
            if error is None:
                return [(job, future.result())]
        return [(job, DIED if isinstance(error, KilledWorker) else Dropped.by(error))]

    def close(self) -> None:
        self._futures.clear()
        unshare(self._client, self._shared)


def call_all(client: Any, calls: Sequence[Callable[[], T]]) -> Iterator[T]:
    """The results, as they come. Tables that the calls hold go to each worker once."""
    from distributed import KilledWorker

    from evoensemble.crossfit._dask import Shared, call_with_shared

    if not calls:
        return
    share(client, shared := Shared(calls))
    try:
        with scheduler_errors(client):
            futures = [
                client.submit(call_with_shared, shared.name, partial(_call, i), priority=-i)
                for i in range(len(calls))
            ]
            for future in _as_completed(client, futures):
                if isinstance(error := future.exception(), KilledWorker):
                    raise InputError(f"a run failed: {DIED.reason}") from error
                yield future.result()
    finally:
        futures = []
        unshare(client, shared)


def _as_completed(client: Any, futures: Sequence[Any]) -> Iterator[Any]:
    """Dask's own would wait for ever on a cluster that has lost its workers."""
    done, census = queue.SimpleQueue[Any](), _Census(client)
    for future in futures:
        future.add_done_callback(done.put)
    for _ in futures:
        future = None
        while future is None:
            try:
                future = done.get(timeout=_RECOUNT_SECONDS)
            except queue.Empty:
                census.count()
        yield future


def _call(index: int, calls: Sequence[Callable[[], T]]) -> T:
    return calls[index]()


def count_threads(client: Any) -> int:
    with scheduler_errors(client):
        return max(sum(client.nthreads().values()), 1)


def share(client: Any, shared: Any, deadline: float | None = None) -> None:
    with scheduler_errors(client):
        try:
            client.wait_for_workers(1, timeout=_seconds_to_wait(deadline))
        except TimeoutError:
            raise InputError(_NO_WORKERS) from None
        try:
            shared.register(client)
        except ImportError as error:
            raise InputError(f"the Dask cluster needs the same packages as here: {error}") from None


def unshare(client: Any, shared: Any) -> None:
    if client.status == "running":
        with scheduler_errors(client):
            client.unregister_worker_plugin(shared.name)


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
