"""What a fit would take on 1 to 100 Dask workers, by replaying its measured jobs.

It records the CPU time and result of every job of one fit on one core, and keeps them for the next
run. It measures the cost of a job that does nothing, and of sending the table, on a cluster of two
workers on this machine. The fit is then repeated on simulated workers and a simulated clock, which
also counts all that the fit does itself. A job that was never needed takes as long as its learner's
other jobs. A real network is slower than the loopback; give its speed with --gigabits.

With --real, the fit also runs on that cluster of two.
"""

import argparse
import pickle
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
from distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn.datasets import make_classification

from benchmarks._common import RESULTS, print_table
from evoensemble._budget import TimeBudget
from evoensemble._progress import silent
from evoensemble.crossfit._cluster import Cluster
from evoensemble.crossfit._executor import Executor
from evoensemble.crossfit._jobs import ALL_ROWS, Dropped, Fitted, Job, Workload
from evoensemble.crossfit._run import Runner
from evoensemble.data._dataset import Dataset
from evoensemble.training._fusion import fit_fusion
from evoensemble.training._options import FusionOptions

WORKERS = (2, 5, 10, 16, 32, 64, 100)
EMPTY_JOBS = 300
STOP_SECONDS = 0.5  # for which a stopped job still holds its worker


@dataclass(frozen=True, eq=False)
class EmptyJob(Job):
    def run(self, table):
        return Fitted(None, "probability", 0.0)


@dataclass(frozen=True)
class Named:
    name: str


class Replay(Executor):
    """Simulated workers. `record` holds each job's seconds, guessed seconds and outcome."""

    def __init__(self, record, n_workers=1, a_job=0.0, sending=0.0, a_byte=0.0):
        self.record, self.recording, self.busy = record, not record, 0.0
        self.n_workers, self.a_job, self.sending, self.a_byte = n_workers, a_job, sending, a_byte
        self._offset = -time.thread_time()

    def clock(self):
        return self._offset + time.thread_time()

    def wait(self, seconds):
        self._offset += seconds

    def n_slots(self):
        return self.n_workers

    def open(self, workload, budget):
        self.wait(self.n_workers * self.sending)
        return Simulated(self, workload)

    def outcome(self, job, workload):
        """And its seconds, which are not on the fit's own clock."""
        before, name = time.thread_time(), job.learner.name
        key, guess = (name, job.fold, bool(job.added)), job.expected_seconds(workload)
        if self.recording or name == "call":
            outcome = job.run(workload)
            seconds = time.thread_time() - before
            if self.recording:
                self.record[key] = seconds, guess, outcome
        elif key in self.record:
            seconds, _, outcome = self.record[key]
        else:
            kin = [own for k, own in self.record.items() if k[0] == name]
            kin = kin or [own for k, own in self.record.items() if k[0] == name.rpartition("_")[0]]
            pace = np.median([own[0] / own[1] for own in kin or self.record.values()])
            seconds, outcome = guess * pace, Dropped("it is not in the record")
        self._offset -= time.thread_time() - before
        return outcome, seconds


class Simulated:
    seconds_to_stop = Cluster.seconds_to_stop

    def __init__(self, replay, workload):
        self.n_slots, self._replay, self._workload = replay.n_workers, replay, workload
        self._free, self._running = [0.0] * self.n_slots, {}

    def expect(self, seconds, n_jobs, seconds_left):
        pass

    def start(self, job):
        """Jobs are handed out one after another."""
        if len(self._running) == self.n_slots:
            return False
        replay, worker = self._replay, int(np.argmin(self._free))
        outcome, seconds = replay.outcome(job, self._workload)
        replay.wait(replay.a_job + (replay.a_byte and replay.a_byte * len(pickle.dumps(job))))
        self._free[worker] = max(self._free[worker], replay.clock()) + replay.a_job + seconds
        self._running[job] = self._free[worker], worker, outcome
        replay.busy += seconds
        return True

    def stop(self, job):
        end, worker, _ = self._running.pop(job)
        spared = max(end - self._replay.clock() - STOP_SECONDS, 0)
        self._free[worker] -= spared
        self._replay.busy -= spared

    def finished(self, timeout):
        replay, ends = self._replay, {job: own[0] for job, own in self._running.items()}
        job = min(ends, key=ends.get, default=None)
        left = ends.get(job, np.inf) - replay.clock()
        replay.wait(np.clip(left, 0, timeout))
        return [(job, self._running.pop(job)[2])] if left <= timeout else []

    def close(self):
        pass


@contextmanager
def two_workers():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster) as client,
        parallel_config("dask", client=client),
    ):
        yield


def measure_cluster(table):
    """Seconds that the client and scheduler spend on a job, and to send the table to a worker."""
    jobs = [EmptyJob(Named(str(index)), ALL_ROWS) for index in range(EMPTY_JOBS)]
    with two_workers():
        for _ in range(2):  # the first time, the workers import the package
            with Runner(table, TimeBudget(), Executor(), None, silent) as runner:
                started = time.perf_counter()
                n_slots = runner.workers.n_slots
                sending, started = (time.perf_counter() - started) / n_slots, time.perf_counter()
                runner.run(jobs, runner.budget)
                a_job = (time.perf_counter() - started) / EMPTY_JOBS
    return a_job, sending


def kept(name, make):
    path = RESULTS.with_name(".store") / "cluster" / f"{name}.pickle"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(make()))
    return pickle.loads(path.read_bytes())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--rows", type=int, default=6000)
    parser.add_argument("--features", default="auto", choices=["auto", "none"])
    parser.add_argument("--folds", type=int, help="in place of the race and five folds")
    parser.add_argument("--workers", type=int, nargs="+", default=WORKERS)
    parser.add_argument("--gigabits", type=float, default=10.0)
    parser.add_argument("--real", action="store_true")
    given = parser.parse_args()
    X, y = make_classification(given.rows, 30, n_informative=12, n_classes=3, random_state=0)
    options = FusionOptions(given.preset, given.folds, random_state=0, features=given.features)

    def fit(executor, clock=time.perf_counter):
        """Its seconds, and all that must not depend on the workers."""
        started, budget = clock(), TimeBudget(None, clock)
        model = fit_fusion(Dataset.from_arrays(X, y), options, budget, executor=executor).model
        seconds, summary = clock() - started, model.summary
        return seconds, (model.predict(X).values, summary.estimate, summary.importance)

    def warm_up():
        quick = replace(options, preset="default", cv=2)
        fit_fusion(Dataset.from_arrays(X[:200], y[:200]), quick, TimeBudget())

    def recorded():
        warm_up()
        fit(replay := Replay({}), replay.clock)
        return replay.record

    record = kept(f"{given.preset}-{given.rows}-{given.features}-{given.folds}", recorded)
    table, a_byte = Workload.of(Dataset.from_arrays(X, y), 0), 8 / given.gigabits / 1e9
    a_job, sending = kept(f"overheads-{given.rows}", lambda: measure_cluster(table))
    sending = max(sending, a_byte * (n_bytes := len(pickle.dumps(table))))
    for _ in range(2):  # the first time, the kernels are loaded
        alone, expected = fit(one := Replay(record), one.clock)
    stages = {}
    for (name, fold, _), (seconds, *_) in record.items():
        stage = "features" if name == "features" else "refit" if fold == ALL_ROWS else "folds"
        stages.setdefault(stage, []).append(seconds)
    print_table(
        ("stage", "jobs", "total, s", "median, s", "longest, s"),
        [(n, len(s), *(f"{f(s):.2f}" for f in (sum, np.median, max))) for n, s in stages.items()],
    )
    print(
        f"Outside the jobs: {alone - one.busy:.2f} s. Overhead of a job: {1000 * a_job:.1f} ms. "
        f"Sending the table ({n_bytes / 1e6:.1f} MB) to a worker: {1000 * sending:.0f} ms.\n"
    )
    rows = [(1, f"{alone:.1f}", "1.0", f"{one.busy:.0f}")]
    for count in given.workers:
        seconds, model = fit(many := Replay(record, count, a_job, sending, a_byte), many.clock)
        np.testing.assert_equal(model, expected)
        rows.append((count, f"{seconds:.1f}", f"{alone / seconds:.1f}", f"{many.busy:.0f}"))
    print_table(("workers", "whole fit, s", "speed-up", "in jobs, s"), rows)
    if given.real:
        with two_workers():
            warm_up()
            seconds, model = fit(Executor())
        np.testing.assert_equal(model, expected)
        print(f"On a real cluster of two: {seconds:.1f} s, and the same model.")


if __name__ == "__main__":
    main()
