"""evoensemble against AutoGluon, logistic stacking and LightGBM, on the same splits and one core.

    PEER=benchmarks/.store/autogluon
    python3 -m venv $PEER
    $PEER/bin/pip install "autogluon.tabular[lightgbm,catboost,xgboost,fastai]"
    python -m benchmarks.rivals --run autogluon default

Each run is added to results/rivals.csv as it ends, and is not repeated while it stands there.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from threadpoolctl import threadpool_limits

from benchmarks._common import RESULTS
from benchmarks.rivals._sets import DATA, data_sets, split
from benchmarks.rivals._systems import STORE, SYSTEMS, compile_kernels
from benchmarks.rivals._tables import print_tables
from evoensemble._atomic import atomic_write

RUNS = RESULTS / "rivals.csv"


def finished_runs():
    return pd.read_csv(RUNS) if RUNS.exists() else pd.DataFrame(columns=["system", "set"])


def run(system, name, dataset, size, half):
    X, y, X_test, y_test = split(dataset)
    with tempfile.TemporaryDirectory() as folder:
        arguments = (name, X, y, X_test, len(dataset.classes), Path(folder))
        probabilities, figures = SYSTEMS[system](*arguments)
    chosen = probabilities.argmax(axis=1)
    likelihoods = probabilities[np.arange(len(y_test)), y_test].astype(float).clip(1e-15, 1)
    row = {
        "system": system,
        "set": name,
        "size": size,
        "half": half,
        "log_loss": -np.log(likelihoods).mean(),
        "accuracy": (chosen == y_test).mean(),
        "macro_f1": f1_score(y_test, chosen, average="macro"),
        **figures,
    }
    runs = pd.DataFrame([*finished_runs().to_dict("records"), row])
    with atomic_write(RUNS) as file:
        file.write(runs.to_csv(index=False, float_format="%.6g").encode())
    print(system, name, f"{row['log_loss']:.4f}, {row['fit_seconds']:.1f} s", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--run", nargs="*", choices=list(SYSTEMS), default=[])
    parser.add_argument("--sets", nargs="*", help="by default, all")
    parser.add_argument("--core", type=int, help="by default, the last")
    parser.add_argument("--data", type=Path, default=DATA)
    options = parser.parse_args()
    core = max(os.sched_getaffinity(0)) if options.core is None else options.core
    os.sched_setaffinity(0, {core})
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    threadpool_limits(1)
    if {"default", "best"} & set(options.run):
        compile_kernels()
    (STORE / "rivals").mkdir(parents=True, exist_ok=True)
    for system in options.run:
        for name, entry in data_sets(options.data).items():
            done = finished_runs().query("system == @system and set == @name")
            if done.empty and name in (options.sets or [name]):
                run(system, name, *entry)
    print_tables(finished_runs())


if __name__ == "__main__":
    main()
