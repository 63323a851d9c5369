"""The cluster that reads the partitions, and waiting for what it does."""

import logging
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from evoensemble._atomic import removed_in_the_end
from evoensemble._budget import TimeBudget
from evoensemble._errors import InputError, notify
from evoensemble._extras import require_extra
from evoensemble._warning_filters import ignoring
from evoensemble.crossfit._cluster import active_client, count_threads, scheduler_errors
from evoensemble.crossfit._cores import worker_count
from evoensemble.partitioned._table import Partition, on_partition

_POLL_SECONDS, _WAIT_FOR_A_WORKER_SECONDS = 0.25, 30
_MOST_NOTICES = 5
_MEMORY_SHARE = 0.75  # of the machine's, for a local cluster; the rest is for the search
# A terminal sends it to every process, and only the client should answer.
_DEAF_TO_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"
ON_THE_LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    "silence_logs": logging.CRITICAL,
}
LOCAL_SETTINGS = {
    "distributed.worker.memory.pause": False,  # a paused worker may never get to free anything
    # Bags wait on disk. The usual limits leave a task too little room, or spill its own inputs.
    "distributed.worker.memory.target": 0.1,
    "distributed.worker.memory.spill": 0.85,
    "distributed.worker.profile.enabled": False,
    "distributed.p2p.comm.concurrency": 1,  # each sender holds on to its last message
    "distributed.p2p.comm.buffer": "8 MiB",
    "distributed.p2p.storage.buffer": "8 MiB",
}


@contextmanager
def workers(n_jobs: int | None = None, *, processes: bool = False) -> Iterator[Any]:
    """The client that is in use, or else that of a cluster on this machine.

    Processes import the main script again, so only a command may ask for them.
    """
    require_extra("distributed", "dask", "a table in partitions needs Dask's")
    import dask
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        stack.enter_context(ignoring("Sending large graph"))
        if (client := active_client()) is None:
            with suppress(ValueError):
                client = Client.current()
        if client is None:
            count = worker_count(n_jobs)
            n_workers = count if processes else 1
            stack.enter_context(dask.config.set(LOCAL_SETTINGS))
            scratch = tempfile.mkdtemp(dir=dask.config.get("temporary-directory", None))
            stack.enter_context(removed_in_the_end(Path(scratch)))
            cluster = LocalCluster(
                n_workers=n_workers,
                threads_per_worker=count // n_workers,
                processes=n_workers > 1,
                protocol="tcp",
                memory_limit=_MEMORY_SHARE / n_workers,
                local_directory=scratch,
                preload=[_DEAF_TO_CTRL_C] * (n_workers > 1),
                **ON_THE_LOOPBACK,
            )
            stack.enter_context(cluster)
            client = stack.enter_context(Client(cluster, set_as_default=False))
        with client.as_current():
            yield client


def shared(client: Any, value: Any) -> Any:
    """A future of the value. Unlike scattered data, it outlives the workers that hold it."""
    return client.submit(partial(_same, value), pure=False)


def _same(value: Any) -> Any:
    return value


def results(
    client: Any,
    futures: Sequence[Any],
    budget: TimeBudget | None = None,
) -> list[Any] | None:
    """None if the budget ends first. Dask's own wait never ends on a cluster without workers."""
    from distributed import KilledWorker, wait

    patience = TimeBudget(_WAIT_FOR_A_WORKER_SECONDS)
    while not all(each.done() for each in futures):
        if budget is not None and budget.expired():
            return None
        with scheduler_errors(client):
            with suppress(TimeoutError):
                wait(futures, timeout=_POLL_SECONDS)
            if client.nthreads():
                patience = TimeBudget(_WAIT_FOR_A_WORKER_SECONDS)
        if patience.expired():
            raise InputError("the Dask cluster has no workers; start some with `dask worker`")
    for future in futures:
        if isinstance(error := future.exception(), KilledWorker):
            raise InputError(
                "workers died again and again, perhaps for lack of memory; use fewer jobs, or "
                "write the table in smaller partitions"
            ) from error
        if error is not None:
            raise error
    with scheduler_errors(client):
        return list(client.gather(list(futures)))


def each_in_order(call: Callable[..., Any], partitions: Iterable[Partition]) -> Iterator[Any]:
    """The call's result for each partition of a folder. Few wait at once, whatever its size."""
    with workers() as client:
        call, room, notices = shared(client, call), 2 * count_threads(client), list[str]()
        waiting, running = deque(partitions), deque[Any]()
        while waiting or running:
            while waiting and len(running) < room:
                running.append(client.submit(on_partition, call, *waiting.popleft(), pure=False))
            ((result, own),) = results(client, [running.popleft()]) or []
            notices += own
            yield result
    give_notices(notices)


def give_notices(notices: Sequence[str]) -> None:
    """Many partitions may have the same fault."""
    for notice in notices[:_MOST_NOTICES]:
        notify(notice)
    if len(notices) > _MOST_NOTICES:
        notify(f"the partitions gave {len(notices) - _MOST_NOTICES:,} more such notices")
