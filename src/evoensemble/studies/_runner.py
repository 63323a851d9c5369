"""Running whatever a study's folder still lacks, in parallel."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed, parallel_config

from evoensemble._errors import EvoensembleWarning, InputError, blamed_on, listing, notify
from evoensemble._process_wide import one_thread
from evoensemble._progress import Progress, silent
from evoensemble.crossfit._cluster import active_client, call_all
from evoensemble.crossfit._cores import worker_count
from evoensemble.studies._ledger import DATASET, Key, Ledger
from evoensemble.studies._table import StudyTable
from evoensemble.studies._trial import Method, Protocol, Row, Trial

Job = Callable[[], dict[Key, Row]]


@dataclass(frozen=True)
class Workplace:
    """Where and how a study runs. None of it changes a result."""

    folder: Path | None = None
    cache: Path | None = None  # for the pools' scores
    n_jobs: int | None = None
    progress: Progress = silent


def open_ledger(
    study: str,
    datasets: Sequence[StudyTable],
    protocol: Protocol,
    place: Workplace,
    more_facts: Mapping[str, Any] | None = None,
) -> Ledger:
    counts = Counter(dataset.name for dataset in datasets)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"two data sets are named {listing(repeated)}; rename one")
    worker_count(place.n_jobs)
    for dataset in datasets:  # before any work, and before a folder is made
        with blamed_on(dataset.name):
            dataset.split(protocol.test_size, protocol.split_seed(0))
    facts = {"study": study, "test size": protocol.test_size, "seed": protocol.seed}
    facts |= {DATASET + dataset.name: dataset.digest for dataset in datasets}
    return Ledger(place.folder, facts | dict(more_facts or {}))


def run_methods(
    ledger: Ledger,
    methods: Mapping[StudyTable, Sequence[Method]],
    n_runs: int,
    protocol: Protocol,
    place: Workplace,
    trial: type[Trial] = Trial,
) -> pd.DataFrame:
    """A row for each data set, run and method. One job takes all that shares a split's scores."""
    keys, batches = [], defaultdict(list)
    for dataset, wanted in methods.items():
        for run in range(n_runs):
            for method in wanted:
                keys.append(key := (dataset.name, run, method))
                if key not in ledger:
                    batch = (0, method.pool) if protocol.one_split else (run, "")
                    batches[dataset, *batch].append(key)
    # Run by run, so that a study that is stopped early has covered every data set.
    order = sorted(batches, key=lambda batch: batch[1])
    jobs = [
        partial(_measure, partial(trial, batch[0], protocol, cache=place.cache), batches[batch])
        for batch in order
    ]
    run_jobs(ledger, jobs, place)
    return ledger.table(keys)


def run_jobs(ledger: Ledger, jobs: Sequence[Job], place: Workplace, stage: str = "runs") -> None:
    calls = [partial(_quietly, job) for job in jobs]
    if (client := active_client()) is not None:
        results = call_all(client, calls)
    else:
        n_workers = min(worker_count(place.n_jobs), max(len(jobs), 1))
        parallel = Parallel(n_workers, return_as="generator_unordered", batch_size=1)
        results = parallel(delayed(call)() for call in calls)
    place.progress(stage, 0, len(jobs))
    noticed: set[str] = set()
    try:
        for done, (rows, notices) in enumerate(results, 1):
            ledger.add(rows)
            for notice in sorted(notices - noticed):
                notify(notice)
            noticed |= notices
            place.progress(stage, done, len(jobs))
    finally:
        ledger.save()


def _quietly(job: Job) -> tuple[dict[Key, Row], set[str]]:
    """A worker's notices go back with its rows, since nobody sees them where it runs."""
    with one_thread(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", EvoensembleWarning)
        with parallel_config("sequential"):
            rows = job()
    source = next(iter(rows))[0]
    return rows, {f"{source}: {warning.message}" for warning in caught}


def _measure(trial_of: Callable[[int], Trial], keys: Sequence[Key]) -> dict[Key, Row]:
    name, run, _ = keys[0]
    with blamed_on(name):
        trial = trial_of(run)
        return {key: trial.measure(key[2], key[1]) for key in keys}
