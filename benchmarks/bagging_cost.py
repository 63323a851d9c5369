"""What a whole `paper` run of bagging costs: time against the literal algorithm, and memory.

    python -m benchmarks.bagging_cost [--data DIR] [--reference DIR]

The literal algorithm refits every member of every genome on every fold: 20 genomes x 20
generations x 10 members x 10 folds, or 40 times the 1,000 fits that ga_cost.csv times in Weka.
That figure is arithmetic on recorded times, and not a run on this machine. Ours is the median of
warm fits on one core, with the estimate, the front and the final fit.
"""

import argparse
import resource
import subprocess
import sys
import time
import warnings
from pathlib import Path
from statistics import median

import pandas as pd

from benchmarks._common import print_table
from evoensemble import EvoensembleWarning, HeterogeneousBaggingClassifier, read_table

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
LITERAL_OVER_TABLE = 40
REPEATS = 3


def fit_seconds(X, y, preset, seed):
    started = time.perf_counter()
    HeterogeneousBaggingClassifier(preset=preset, random_state=seed).fit(X, y)
    return time.perf_counter() - started


def print_speed(data, reference):
    recorded = pd.read_csv(reference / "ga_cost.csv").query("learner != 'NaiveBayesSimple'")
    splits, rows = pd.read_csv(reference / "splits.csv.gz").query("part == 'train'"), []
    for name, times in recorded.groupby("dataset"):
        X, y = read_table(data / f"{name}.arff")
        train = splits["row"][splits["dataset"] == name]
        X, y = X.iloc[train], y.iloc[train]
        literal = LITERAL_OVER_TABLE * (times["fit_ms"] + times["predict_ms"]).sum() / 1000
        fit_seconds(X, y, "default", 0)  # loads the compiled kernels
        paper, default = (
            median(fit_seconds(X, y, preset, seed) for seed in range(REPEATS))
            for preset in ("paper", "default")
        )
        figures = f"{literal:,.0f}", f"{paper:.2f}", f"{literal / paper:,.0f}", f"{default:.2f}"
        rows.append([name, f"{len(y):,}", *figures])
    header = ["Set", "Rows", "Literal, s", "`paper`, s", "Times as fast", "`default`, s"]
    print_table(header, rows)


def print_memory(data):
    """Each in a fresh process, imports included."""
    rows = []
    for preset in ("paper", "default"):
        command = [sys.executable, "-m", __spec__.name, "--data", data, "--once", preset]
        output = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True)
        rows.append([f"`{preset}`", *output.stdout.split()])
    print_table(["All 5,000 rows of waveform", "Seconds", "Peak memory, MB"], rows)


def peak_megabytes():
    status = Path("/proc/self/status")
    if status.exists():  # Linux carries a parent's ru_maxrss over to its child
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=SHARED / "data" / "arff")
    parser.add_argument("--reference", type=Path, default=SHARED / "weka")
    parser.add_argument("--only", choices=["speed", "memory"])
    parser.add_argument("--once", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", EvoensembleWarning)
    if arguments.once:
        seconds = fit_seconds(*read_table(arguments.data / "waveform.arff"), arguments.once, 0)
        print(f"{seconds:.1f} {peak_megabytes():.0f}")
        return
    if arguments.only != "memory":
        print_speed(arguments.data, arguments.reference)
    if arguments.only != "speed":
        print_memory(arguments.data.resolve())


if __name__ == "__main__":
    main()
