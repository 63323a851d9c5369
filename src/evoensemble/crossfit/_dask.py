"""The parts that run inside Dask's scheduler and workers."""

import asyncio
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from distributed import Reschedule, SchedulerPlugin, WorkerPlugin, get_worker
from distributed.protocol.pickle import dumps
from joblib import parallel_config
from threadpoolctl import threadpool_limits

from evoensemble._errors import InputError
from evoensemble.crossfit._threads import Stoppable

_STRAGGLER_SECONDS = 2.0

# On the scheduler: for each plugin, the sending of it to each worker that was there at the start.
_DELIVERIES: dict[str, dict[str, asyncio.Task[Exception | None]]] = {}


class Shared(WorkerPlugin):
    """Data that stays on each worker. Dask may drop and resend the copies of scattered data.

    The scheduler sends it to each worker separately, because `Client.register_plugin` waits for
    them all, and fails if one is frozen or lost.
    """

    def __init__(self, content: Any) -> None:
        self.name, self.content = f"evoensemble-{uuid.uuid4().hex}", content

    def register(self, client: Any) -> None:
        """Returns once a worker has it, and the others have had a moment more."""
        client.register_plugin(_Sweeper())
        self.name += f"/{client.id}"
        client.run_on_scheduler(_register, self.name, dumps(self))

    def lacking(self, client: Any) -> set[str]:
        return set(client.run_on_scheduler(_lacking, self.name))

    def unregister(self, client: Any) -> None:
        client.run_on_scheduler(_unregister, self.name)

    def setup(self, worker: Any) -> None:
        self._limits = threadpool_limits(1, user_api="blas")
        self.running: dict[Any, Stoppable] = {}  # by the task's key

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        """Dask itself would let a cancelled task run to its end."""
        if finish == "released" and (thread := self.running.get(key)):
            thread.stop()

    def teardown(self, worker: Any) -> None:
        for thread in list(self.running.values()):
            thread.stop()
        if not any(isinstance(p, Shared) and p is not self for p in worker.plugins.values()):
            self._limits.restore_original_limits()


class _Sweeper(SchedulerPlugin):
    """Frees the data of a client that was killed."""

    name, idempotent = "evoensemble-sweeper", True

    def remove_client(self, scheduler: Any, client: str) -> None:
        for name in scheduler.worker_plugins:
            if name.startswith("evoensemble-") and name.endswith(f"/{client}"):
                scheduler.loop.add_callback(_unregister, name, scheduler)


async def _register(name: str, plugin: bytes, dask_scheduler: Any) -> None:
    dask_scheduler.worker_plugins[name] = plugin  # for the workers that join later
    deliveries = _DELIVERIES[name] = {
        worker: _deliver(dask_scheduler, worker, name) for worker in dask_scheduler.workers
    }
    for delivery in asyncio.as_completed(deliveries.values()):
        if await delivery is None:
            await asyncio.wait(deliveries.values(), timeout=_STRAGGLER_SECONDS)
            break


def _lacking(name: str, dask_scheduler: Any) -> list[str]:
    """Also tries again where a worker did not answer."""
    deliveries = _DELIVERIES[name]
    present = [worker for worker in deliveries if worker in dask_scheduler.workers]
    for worker in present:
        error = deliveries[worker].result() if deliveries[worker].done() else None
        if isinstance(error, OSError):
            deliveries[worker] = _deliver(dask_scheduler, worker, name)
        elif error is not None:
            raise InputError(f"the Dask cluster needs the same packages as here: {error}")
    return [worker for worker in present if not deliveries[worker].done()]


async def _unregister(name: str, dask_scheduler: Any) -> None:
    dask_scheduler.worker_plugins.pop(name, None)
    deliveries = _DELIVERIES.pop(name, {})

    async def remove(worker: str) -> None:
        if worker in deliveries:
            await asyncio.wait([deliveries[worker]])
        await _tell(dask_scheduler, worker, {"op": "plugin-remove", "name": name})

    if removals := [asyncio.create_task(remove(worker)) for worker in dask_scheduler.workers]:
        await asyncio.wait(removals, timeout=_STRAGGLER_SECONDS)


def _deliver(scheduler: Any, worker: str, name: str) -> asyncio.Task[Exception | None]:
    message = {"op": "plugin-add", "plugin": scheduler.worker_plugins[name], "name": name}
    return asyncio.create_task(_tell(scheduler, worker, message))


async def _tell(scheduler: Any, worker: str, message: dict[str, Any]) -> Exception | None:
    try:
        await scheduler.broadcast(msg=message, workers=[worker])
    except Exception as error:
        return error
    return None


def call_with_shared(name: str, call: Callable[[Any], Any]) -> Any:
    shared = get_worker().plugins.get(name)
    if not isinstance(shared, Shared):  # it is still on its way to this worker
        raise Reschedule
    key, outcome = get_worker().get_current_task(), Future[Any]()

    def work() -> None:
        try:
            with parallel_config("sequential"):
                outcome.set_result(call(shared.content))
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            outcome.set_exception(error)

    thread = Stoppable(work)
    thread.start()
    shared.running[key] = thread
    thread.join()
    del shared.running[key]
    if not outcome.done():  # in case the scheduler wants it after all
        raise Reschedule
    return outcome.result()
