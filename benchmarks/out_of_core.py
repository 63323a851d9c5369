"""A fit on a folder four times the memory that the workers are allowed together (Linux only).

    python -m benchmarks.out_of_core

It fits the sample alone, then the folder, and then the folder again with a worker killed once half
of the bags are learnt. The table is sorted by its target. Losses are on fresh rows. The three
fits have the same sample, and share its learners' fits through the cache.
"""

import argparse
import logging
import math
import os
import resource
import signal
import tempfile
import threading
import time
import warnings
from contextlib import contextmanager, suppress
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import psutil
from distributed import Client, LocalCluster

from benchmarks._common import print_table
from evoensemble import EvoensembleWarning, GPEnsembleClassifier, save
from evoensemble.partitioned._sample import draw_sample
from evoensemble.partitioned._table import table_to_fit
from evoensemble.partitioned._workers import LOCAL_SETTINGS, ON_THE_LOOPBACK

COLUMNS, FILE_ROWS, TEST_ROWS = 200, 10_000, 50_000


def rows(n_rows, seed, label=None):
    """Ten columns matter. With a label, only rows of that class."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(3 * n_rows, 10))
    a, b, c, d, e, f, g, h, i, j = x.T
    odds = a * b + np.sin(2 * c) + (d > 0) * e + f * np.sign(g) + np.tanh(h + i) * (j > -0.5)
    y = (odds + rng.logistic(size=len(x)) > 0).astype(int)
    kept = (np.arange(len(y)) if label is None else np.flatnonzero(y == label))[:n_rows]
    cells = np.hstack([x[kept], rng.random((n_rows, COLUMNS - 10))])
    return pd.DataFrame(cells).add_prefix("x").assign(y=y[kept])


def write_table(folder, n_bytes):
    """The classes are equally likely, and each has half of the files."""
    n_files = 2 * math.ceil(n_bytes / (16 * FILE_ROWS * COLUMNS))
    plain = {"compression": None, "use_dictionary": False, "write_statistics": False}
    for at in range(n_files):
        table = rows(FILE_ROWS, [1, at], label=int(2 * at >= n_files))
        table.to_parquet(folder / f"part-{at}.parquet", **plain)
    return n_files * FILE_ROWS


@contextmanager
def watched(cluster, kill_after=math.inf):
    """Yields the most memory that any worker has held, and the processes that have been workers."""
    seen, over = {"peak": 0, "pids": set()}, threading.Event()

    def watch():
        limit = kill_after
        while not over.wait(0.1):
            for pid in filter(None, [each.pid for each in cluster.workers.values()]):
                with suppress(OSError, IndexError):  # the kernel's own high-water mark
                    status = Path(f"/proc/{pid}/status").read_text()
                    peak = 1024 * int(status.split("VmHWM:")[1].split()[0])
                    seen["peak"], seen["pids"] = max(seen["peak"], peak), seen["pids"] | {pid}
            if lessons_done(cluster) >= limit:
                os.kill(cluster.workers[0].pid, signal.SIGKILL)
                limit = math.inf

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield seen
    finally:
        over.set()
        watcher.join()


def lessons_done(cluster):
    lessons = cluster.scheduler.task_prefixes.get("lesson")
    return lessons.state_counts.get("memory", 0) if lessons else 0


def cpu_seconds():
    """Of this process and all its descendants, dead or alive."""
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(each.cpu_times()[:4]) for each in family)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--megabytes", type=int, default=640, help="allowed to each worker")
    parser.add_argument("--times", type=float, default=4, help="the table, over their memory")
    parser.add_argument("--sample-rows", type=int, default=10_000)
    parser.add_argument("--preset", default="fast")
    parser.add_argument("--features", default="none")
    given = parser.parse_args()
    allowed = given.workers * given.megabytes * 10**6
    settings = {"preset": given.preset, "features": given.features}
    settings |= {"sample_rows": given.sample_rows, "random_state": 0}
    test, lines, answers = rows(TEST_ROWS, 0), [], []
    warnings.simplefilter("always", EvoensembleWarning)
    warnings.showwarning = lambda message, *_: print(f"notice: {message}", flush=True)
    logging.getLogger("distributed").setLevel(logging.CRITICAL)

    with tempfile.TemporaryDirectory() as scratch, dask.config.set(LOCAL_SETTINGS):
        (folder := Path(scratch, "table")).mkdir()
        n_rows = write_table(folder, given.times * allowed)
        in_memory, on_disk = 8 * n_rows * COLUMNS, sum(p.stat().st_size for p in folder.iterdir())
        print(
            f"{n_rows:,} rows x {COLUMNS}: {in_memory / 1e6:,.0f} MB in memory, "
            f"{on_disk / 1e6:,.0f} MB on disk; the workers are allowed {allowed / 1e6:,.0f} MB"
        )
        limits = {"threads_per_worker": 1, "memory_limit": given.megabytes * 10**6}
        with (
            LocalCluster(n_workers=given.workers, **limits, **ON_THE_LOOPBACK) as cluster,
            Client(cluster) as client,
        ):

            def sample_alone(model):
                table = table_to_fit(folder, "y", None, None)
                frame = draw_sample(client, table, given.sample_rows, 0).frame
                return model.fit(frame.drop(columns="y"), frame["y"])

            def run(name, fit, kill_after=math.inf):
                started, before = time.perf_counter(), cpu_seconds()
                with watched(cluster, kill_after) as seen:
                    model = fit(GPEnsembleClassifier(**settings, memory=Path(scratch, "fits")))
                spent = f"{time.perf_counter() - started:.0f}", f"{cpu_seconds() - before:.0f}"
                save(model, path := Path(scratch, "model.evo"))
                answers.append(model.predict_proba(test))
                losses = -np.log(answers[-1][np.arange(TEST_ROWS), test["y"]])
                size, deaths = path.stat().st_size, len(seen["pids"]) - given.workers
                figures = f"{losses.mean():.4f}", f"{size / 1e6:.2f}", *spent
                lines.append((name, *figures, f"{seen['peak'] / 1e6:.0f}", deaths))
                print(*lines[-1], flush=True)
                return losses

            alone = run("the sample alone", sample_alone)
            gains = alone - run("the folder", lambda model: model.fit(folder, "y"))
            halfway = 1.5 * lessons_done(cluster)
            run("the folder, a worker killed", lambda model: model.fit(folder, "y"), halfway)
            total = cpu_seconds()

    header = "fit", "log-loss", "model, MB", "s", "CPU s", "a worker's peak so far, MB", "deaths"
    print_table(header, lines)
    print(f"gain over the sample: {gains.mean():.4f} ± {gains.std() / TEST_ROWS**0.5:.4f}")
    print(f"the same model after the kill: {(same := np.array_equal(*answers[1:]))}")
    own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"the client and scheduler peaked at {own / 1e6:.0f} MB; {total:.0f} CPU s in all")
    within = all(int(line[-2]) <= given.megabytes for line in lines)
    return 0 if same and within and gains.mean() > 0 and lines[-1][-1] else 1


if __name__ == "__main__":
    raise SystemExit(main())
