import numpy as np
import pandas as pd
import pytest

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="package")
def cluster():
    """In this process, which spares the imports of new ones."""
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        pytest.importorskip("dask").config.set({"distributed.worker.profile.enabled": False}),
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, processes=False, scheduler_kwargs=quiet, **loopback
        ) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        yield client


@pytest.fixture(scope="session")
def table():
    """Makes rows in which `y` says whether `amount` is positive."""

    def make(n_rows, seed=0):
        rng = np.random.default_rng(seed)
        a, b, noise = rng.normal(size=(3, n_rows))
        shop = rng.integers(6, size=n_rows)
        amount = a * b + np.sin(3 * a) + (shop % 3 - 1) * b + noise / 2
        columns = {"a": a, "b": b, "shop": [f"s{each}" for each in shop], "amount": amount}
        return pd.DataFrame(columns).assign(y=np.where(amount > 0, "yes", "no"))

    return make


@pytest.fixture(scope="session")
def write():
    def in_parts(frame, folder, n_parts=3):
        folder.mkdir(parents=True)
        for at, rows in enumerate(np.array_split(np.arange(len(frame)), n_parts)):
            frame.iloc[rows].to_parquet(folder / f"part-{5 * at}.parquet", index=False)
        return folder

    return in_parts
