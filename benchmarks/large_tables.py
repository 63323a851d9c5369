"""Time and memory on large tables: python -m benchmarks.large_tables [fit] [blend] [cores] [share]

Each measurement is a fresh process. Memory is the peak proportional set size of that process and
its children, so a mapped file counts once (Linux only). Making the files is not timed. Results go
to benchmarks/results/large_SECTION.csv, unless --rows changes the sizes.
"""

import argparse
import hashlib
import json
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks import _large_data as data
from benchmarks._common import RESULTS, measured, print_table

OURS = [sys.executable, "-m", "evoensemble"]
PEER = [sys.executable, "-m", "benchmarks._large_data"]
ROWS = {"fit": 1_000_000, "blend": 5_000_000, "cores": 4_000, "share": 10_000}
WARM_ROWS = 500  # a first run of this size fills the cache of compiled kernels


def costs(run):
    return {
        "seconds": round(run.seconds, 1),
        "CPU seconds": round(run.cpu_seconds, 1),
        "memory, MB": round(run.megabytes),
    }


def log_loss(path, y):
    second = pd.read_csv(path, usecols=["1"])["1"].to_numpy()
    return round(-np.log(np.where(y == 1, second, 1 - second).clip(1e-15)).mean(), 4)


def fit(folder, n_rows, _):
    """`evoensemble fit` and `predict` beside LightGBM; the log-loss is on fresh rows."""
    train, fresh, model, out = (folder / f for f in ("train.csv", "fresh.csv", "model", "out.csv"))
    ours = [*OURS, "fit", train, "-o", model, "--seed", 0]
    data.write_tables(folder, WARM_ROWS)
    measured(ours)
    measured([*OURS, "predict", model, fresh, "-o", out])
    data.write_tables(folder, n_rows)
    y = pd.read_csv(fresh, usecols=["label"])["label"].to_numpy()
    tools = {
        "LightGBM": (
            [*PEER, "lightgbm_fit", train, model],
            lambda source: [*PEER, "lightgbm_predict", model, source, out],
        ),
        "evoensemble": (
            ours,
            lambda source: [*OURS, "predict", model, source, "--proba", "-o", out],
        ),
    }
    peer = {}
    for tool, (fitting, predicting) in tools.items():
        runs = {"fit": measured(fitting), "predict": measured(predicting(train))}
        measured(predicting(fresh))
        for step, run in runs.items():
            ratio = round(run.seconds / peer.setdefault(step, run.seconds), 2)
            row = {"rows": n_rows, "tool": tool, "step": step, **costs(run)}
            yield row | {"time / LightGBM": ratio, "log-loss": log_loss(out, y)}


def blend(folder, n_rows, options):
    """`evoensemble blend` beside greedy selection, from files to a submission."""
    out, tenth = folder / "out.csv", {}

    def ours(layout):
        oof, test = (data.paths_of(folder, layout, part) for part in ("oof", "test"))
        labels = ["--labels", folder / "labels.csv", "--target", "label"]
        ids = [] if layout == "npy" else ["--id", "id"]
        flags = ["-o", out, "--seed", 0, "--json"]
        return measured([*OURS, "blend", *labels, *ids, "--oof", *oof, "--test", *test, *flags])

    data.write_predictions(folder, WARM_ROWS, ["npy"])
    ours("npy")
    for size in (n_rows // 10, n_rows):
        y = data.write_predictions(folder, size, options.layouts)
        for layout in options.layouts:
            run, loss = ours(layout), log_loss(out, y)
            peer = measured([*PEER, "greedy_script", folder, layout, out])
            yield {
                "rows": size,
                "files": layout,
                **costs(run),
                "bound, MB": round(3 * 4 * data.N_MODELS * 2 * size / 1e6 + 500),
                "time / a tenth's": round(run.seconds / tenth.setdefault(layout, run.seconds), 1),
                "greedy, seconds": round(peer.seconds, 1),
                "greedy, MB": round(peer.megabytes),
                "time / greedy": round(run.seconds / peer.seconds, 2),
                "log-loss": loss,
                "greedy log-loss": log_loss(out, y),
            }


def fit_once(n_rows, n_jobs):
    """Print a default fit's seconds, those of its fusion step, and a digest of its predictions."""
    from evoensemble import GPEnsembleClassifier
    from evoensemble.training import _fusion

    columns, y = data.table(max(n_rows, 100), 0)
    X = pd.DataFrame(columns).iloc[:, :20]
    model = GPEnsembleClassifier(n_jobs=n_jobs, random_state=0)
    model.fit(X[:100], y[:100])  # so that imports count for neither part
    fused, spans = _fusion.search_and_estimate, []

    def timed(*arguments):
        started = time.perf_counter()
        result = fused(*arguments)
        spans.append(time.perf_counter() - started)
        return result

    with mock.patch.object(_fusion, "search_and_estimate", timed):
        started = time.perf_counter()
        model.fit(X[:n_rows], y[:n_rows])
        seconds = time.perf_counter() - started
    digest = hashlib.sha256(model.predict_proba(X[:1000]).tobytes()).hexdigest()
    print(json.dumps([seconds, sum(spans), digest]))


def timed_fit(n_rows, n_jobs):
    command = [sys.executable, "-m", "benchmarks.large_tables", "--once", n_rows, n_jobs]
    return json.loads(measured(command).output)


def cores(_, n_rows, __):
    """The base fits, which are all of a default fit but its fusion step, on one core and two."""
    runs = {n_jobs: timed_fit(n_rows, n_jobs) for n_jobs in (1, 2)}
    for n_jobs, (seconds, fusion, digest) in runs.items():
        yield {
            "rows": n_rows,
            "cores": n_jobs,
            "base fits, seconds": round(seconds - fusion, 1),
            "speed-up": round((runs[1][0] - runs[1][1]) / (seconds - fusion), 2),
            "same model": digest == runs[1][2],
        }


def share(_, n_rows, __):
    """The fusion step, with its nested estimate and menu, in a default fit on all cores."""
    for size in (3 * n_rows // 100, n_rows // 10, n_rows):
        seconds, fusion, _ = timed_fit(size, -1)
        row = {"rows": size, "fit, seconds": round(seconds, 2), "fusion, seconds": round(fusion, 2)}
        yield row | {"share, %": round(100 * fusion / seconds)}


def main():
    sections = {each.__name__: each for each in (fit, blend, cores, share)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(sections))
    parser.add_argument("--rows", type=int, help="in place of each section's largest size")
    parser.add_argument(
        "--layouts", nargs="+", choices=data.LAYOUTS, default=["npy", "parquet", "csv"]
    )
    parser.add_argument("--once", nargs=2, type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.once:
        fit_once(*options.once)
        return
    if unknown := set(options.sections) - set(sections):
        parser.error(f"there is no section {min(unknown)!r}")
    store = RESULTS.parent / ".store"
    store.mkdir(exist_ok=True)
    for name in options.sections or sections:
        with tempfile.TemporaryDirectory(dir=store) as folder:
            rows = list(sections[name](Path(folder), options.rows or ROWS[name], options))
        print(sections[name].__doc__, end="\n\n")
        print_table(list(rows[0]), [row.values() for row in rows])
        if options.rows is None:
            pd.DataFrame(rows).to_csv(RESULTS / f"large_{name}.csv", index=False)


if __name__ == "__main__":
    main()
