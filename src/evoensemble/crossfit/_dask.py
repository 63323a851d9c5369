"""The parts that run inside Dask's scheduler and workers."""

import uuid
from collections.abc import Callable
from typing import Any

from distributed import SchedulerPlugin, WorkerPlugin, get_worker
from joblib import parallel_config
from threadpoolctl import threadpool_limits


class Shared(WorkerPlugin):
    """Data that stays on each worker. Dask may drop and resend the copies of scattered data."""

    def __init__(self, content: Any) -> None:
        self.name, self.content = f"evoensemble-{uuid.uuid4().hex}", content

    def register(self, client: Any) -> None:
        client.register_plugin(_Sweeper())
        self.name += f"/{client.id}"
        client.register_plugin(self)

    def setup(self, worker: Any) -> None:
        self._limits = threadpool_limits(1, user_api="blas")

    def teardown(self, worker: Any) -> None:
        if not any(isinstance(p, Shared) and p is not self for p in worker.plugins.values()):
            self._limits.restore_original_limits()


class _Sweeper(SchedulerPlugin):
    """Frees the data of a client that was killed."""

    name, idempotent = "evoensemble-sweeper", True

    def remove_client(self, scheduler: Any, client: str) -> None:
        for name in scheduler.worker_plugins:
            if name.startswith("evoensemble-") and name.endswith(f"/{client}"):
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, name)


def call_with_shared(name: str, call: Callable[[Any], Any]) -> Any:
    shared = get_worker().plugins[name]
    assert isinstance(shared, Shared)
    with parallel_config("sequential"):
        return call(shared.content)
