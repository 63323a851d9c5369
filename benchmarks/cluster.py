"""What a default fit would take on 1 to 100 Dask workers, worked out from measured parts.

It times every job of one fit on one core, then the cost of a job that does nothing, and of sending
the table, on a cluster of two workers on this machine. Each stage's jobs are then dealt to the
workers, longest first. A real network is slower than the loopback; give its speed with --gigabits.
"""

import argparse
import heapq
import pickle
import time
from contextlib import contextmanager
from dataclasses import dataclass
from unittest import mock

import numpy as np
from distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn.datasets import make_classification

from benchmarks._common import print_table
from evoensemble import GPEnsembleClassifier
from evoensemble._budget import TimeBudget
from evoensemble._progress import silent
from evoensemble.crossfit._executor import Executor
from evoensemble.crossfit._jobs import ALL_ROWS, Fitted, Job
from evoensemble.crossfit._run import Runner

WORKERS = (1, 2, 5, 10, 20, 50, 100)
EMPTY_JOBS = 300


@dataclass(frozen=True, eq=False)
class EmptyJob(Job):
    def run(self, table):
        return Fitted(None, "probability", 0.0)


@dataclass(frozen=True)
class Named:
    name: str


@contextmanager
def recorded(records):
    run = Job.run

    def timed(job, table):
        started = time.perf_counter()
        outcome = run(job, table)
        records.append((job, table, time.perf_counter() - started))
        return outcome

    with mock.patch.object(Job, "run", timed):
        yield


def measure_fit(X, y, cv):
    """Each stage's job times, the seconds outside any job, and the table."""
    records, started = [], time.perf_counter()
    with recorded(records):
        model = GPEnsembleClassifier(cv=cv, random_state=0).fit(X, y)
    serial = time.perf_counter() - started - sum(seconds for *_, seconds in records)
    raced, stages = model._scores.chose_pool is not None, {}
    for job, _, seconds in records:
        stage = "refit" if job.fold == ALL_ROWS else "race" if raced and job.fold == 0 else "folds"
        stages.setdefault(stage, []).append(seconds)
    return stages, serial, records[0][1]


def measure_cluster(table):
    """Seconds to send the table to one worker, and that the client and scheduler spend on a job."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster) as client,
        parallel_config("dask", client=client),
    ):
        for _ in range(2):  # the first time, the workers import the package
            runner = Runner(table, TimeBudget(), Executor(), None, silent)
            started = time.perf_counter()
            n_slots = runner.workers.n_slots
            sending, started = (time.perf_counter() - started) / n_slots, time.perf_counter()
            runner.run(
                [EmptyJob(Named(str(index)), ALL_ROWS) for index in range(EMPTY_JOBS)],
                runner.budget,
            )
            a_job = (time.perf_counter() - started) / EMPTY_JOBS
            runner.close()
    return sending, a_job


def span(seconds, n_workers, a_job):
    """Jobs are handed out one after another, and each waits for a free worker."""
    free = [0.0] * n_workers
    for index, each in enumerate(sorted(seconds, reverse=True)):
        heapq.heapreplace(free, max(free[0], index * a_job) + a_job + each)
    return max(free)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=6000)
    parser.add_argument("--folds", type=int, help="in place of the race and five folds")
    parser.add_argument("--gigabits", type=float, default=10.0)
    options = parser.parse_args()
    X, y = make_classification(options.rows, 30, n_informative=12, n_classes=3, random_state=0)
    GPEnsembleClassifier(cv=2, random_state=0).fit(X[:200], y[:200])  # loads the kernels
    stages, serial, table = measure_fit(X, y, options.folds)
    sending, a_job = measure_cluster(table)
    n_bytes = len(pickle.dumps(table))
    sending = max(sending, 8 * n_bytes / options.gigabits / 1e9)
    print_table(
        ("stage", "jobs", "total, s", "median, s", "longest, s"),
        [(n, len(s), *(f"{f(s):.2f}" for f in (sum, np.median, max))) for n, s in stages.items()],
    )
    print(
        f"Outside the jobs: {serial:.2f} s. Overhead of a job: {1000 * a_job:.1f} ms. "
        f"Sending the table ({n_bytes / 1e6:.1f} MB) to a worker: {1000 * sending:.0f} ms.\n"
    )
    alone, rows = serial + sum(map(sum, stages.values())), []
    for count in WORKERS:
        fits = sum(span(seconds, count, a_job) for seconds in stages.values())
        parts = {
            "the number of workers": sum(map(sum, stages.values())) / count,
            "each stage's longest job": sum(map(max, stages.values())),
            "the steps outside the jobs": serial,
            "sending the table": count * sending,
        }
        total = fits + serial + count * sending
        figures = f"{fits:.1f}", f"{total:.1f}", f"{alone / total:.1f}"
        rows.append((count, *figures, max(parts, key=parts.get)))
    print_table(("workers", "base fits, s", "whole fit, s", "speed-up", "limited by"), rows)


if __name__ == "__main__":
    main()
