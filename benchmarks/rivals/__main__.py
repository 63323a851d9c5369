"""evoensemble against AutoGluon, CatBoost, stacking and LightGBM, on the same splits and one core.

    PEER=benchmarks/.store/autogluon
    python3 -m venv $PEER
    $PEER/bin/pip install "autogluon.tabular[lightgbm,catboost,xgboost,fastai]"
    python -m benchmarks.rivals --suite business --run autogluon default

Each run is added to results/SUITE.csv as it ends, and is not repeated while it stands there.
"""

import argparse
import fcntl
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from threadpoolctl import threadpool_limits

from benchmarks._common import RESULTS
from benchmarks.rivals._sets import DATA, SUITES, data_sets
from benchmarks.rivals._systems import STORE, SYSTEMS, compile_kernels
from benchmarks.rivals._tables import plot_frontier, print_tables
from evoensemble._atomic import atomic_write


def finished_runs(suite):
    path = RESULTS / f"{suite}.csv"
    return pd.read_csv(path) if path.exists() else pd.DataFrame(columns=["system", "set"])


def numeric_quality(y, predicted, lower=None, upper=None):
    figures = {"rmse": np.sqrt(np.mean((predicted - y) ** 2)), "mae": np.abs(predicted - y).mean()}
    if lower is not None:
        covered = (lower <= y) & (y <= upper)
        figures |= {"coverage": covered.mean(), "width": np.mean(upper - lower)}
        for fifth, rows in enumerate(np.array_split(np.argsort(predicted), 5), 1):
            figures[f"coverage_{fifth}"] = covered[rows].mean()
    return figures


def quality(predictions, y, n_classes):
    if not n_classes:
        return numeric_quality(y, *predictions.reshape(len(y), -1).T)
    chosen = predictions.argmax(axis=1)
    return {
        "log_loss": -np.log(predictions[np.arange(len(y)), y].astype(float).clip(1e-15, 1)).mean(),
        "accuracy": (chosen == y).mean(),
        "macro_f1": f1_score(y, chosen, average="macro"),
    }


def run(suite, system, name, split, size, half):
    with tempfile.TemporaryDirectory() as folder:
        arguments = (name, split.X, split.y, split.X_test, split.n_classes, Path(folder))
        predictions, figures = SYSTEMS[suite][system](*arguments)
    np.save(STORE / "rivals" / f"{name} {system}.npy", predictions)
    scores = quality(predictions, split.y_test, split.n_classes)
    row = {"system": system, "set": name, "size": size, "half": half, **scores, **figures}
    with (STORE / "rivals" / "lock").open("w") as lock:  # another core may run another system
        fcntl.flock(lock, fcntl.LOCK_EX)
        runs = pd.DataFrame([*finished_runs(suite).to_dict("records"), row])
        with atomic_write(RESULTS / f"{suite}.csv") as file:
            file.write(runs.to_csv(index=False, float_format="%.6g").encode())
    loss = next(iter(scores.values()))
    print(system, name, f"{loss:.4f}, {row['fit_seconds']:.1f} s", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--suite", choices=SUITES, default=SUITES[0])
    parser.add_argument("--run", nargs="*", default=[], help="such as default, autogluon, lightgbm")
    parser.add_argument("--half", choices=["development", "held out"], help="by default, both")
    parser.add_argument("--sets", nargs="*", help="by default, all")
    parser.add_argument("--core", type=int, help="by default, the last")
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--plot", type=Path, help="where to draw loss against time")
    options = parser.parse_args()
    core = max(os.sched_getaffinity(0)) if options.core is None else options.core
    os.sched_setaffinity(0, {core})
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    threadpool_limits(1)
    if {"default", "fast", "best", "glass"} & set(options.run):
        compile_kernels()
    (STORE / "rivals").mkdir(parents=True, exist_ok=True)
    for name, entry in data_sets(options.suite, options.data).items() if options.run else ():
        for system in options.run:  # side by side, so that they meet the same load
            done = finished_runs(options.suite).query("system == @system and set == @name")
            wanted = name in (options.sets or [name]) and options.half in (None, entry[2])
            if done.empty and wanted:
                run(options.suite, system, name, *entry)
    print_tables(finished_runs(options.suite))
    if options.plot:
        plot_frontier(finished_runs(options.suite), options.plot)


if __name__ == "__main__":
    main()
