"""Start-up time and memory of `evoensemble predict`: python -m benchmarks.serving

The peer is a script that reads the file with pandas and predicts with a scikit-learn pipeline of
three learners that joblib loads. Needs a Unix system.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks._common import print_table

PEER = """
import sys, joblib, pandas as pd
model, X = joblib.load("peer.joblib"), pd.read_csv(sys.argv[1])
table = pd.DataFrame(model.predict_proba(X), columns=model.classes_)
table.insert(0, "prediction", table.idxmax(axis=1))
table.to_csv("peer.csv", index=False)
"""
BLOCK_ROWS, FIT_ROWS, N_NUMBERS = 10_000, 2_000, 48


def prepare(folder, n_blocks):
    """Runs in a process of its own, since a child's peak memory starts at its parent's."""
    import joblib
    import numpy as np
    import pandas as pd
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import (
        HistGradientBoostingClassifier,
        RandomForestClassifier,
        VotingClassifier,
    )
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    import evoensemble

    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(BLOCK_ROWS, N_NUMBERS)).round(4)).add_prefix("x")
    X["city"] = rng.choice(["Oslo", "New York", "Lima", "Cape Town"], len(X))
    X["plan"] = rng.choice(["basic", "plus", "pro"], len(X))
    merit = X["x0"] * X["x1"] + X["x2"] + (X["plan"] == "pro") + rng.normal(size=len(X))
    X_fit, y_fit = X[:FIT_ROWS], np.where(merit > 0, "yes", "no")[:FIT_ROWS]

    # This preset keeps every learner, so that both models do like work.
    pool = ["lgbm", "rf", "logit"]
    ours = evoensemble.GPEnsembleClassifier(pool, preset="paper-average", cv=2, random_state=0)
    evoensemble.save(ours.fit(X_fit, y_fit), folder / "ours.evo")
    learners = [
        ("boosting", HistGradientBoostingClassifier(random_state=0)),
        ("forest", RandomForestClassifier(min_samples_leaf=3, random_state=0)),
        ("logit", LogisticRegression()),
    ]
    encoder = make_column_transformer(
        (OneHotEncoder(), ["city", "plan"]), remainder=StandardScaler()
    )
    peer = make_pipeline(encoder, VotingClassifier(learners, voting="soft")).fit(X_fit, y_fit)
    joblib.dump(peer, folder / "peer.joblib")

    X[:100].to_csv(folder / "small.csv", index=False)
    header, _, block = X.to_csv(index=False).partition("\n")
    with (folder / "large.csv").open("w") as large:
        large.writelines([header, "\n", *[block] * n_blocks])


def measure(folder, *arguments):
    """Seconds, CPU seconds and peak megabytes of one Python process."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    n_blocks = max(options.rows // BLOCK_ROWS, 1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(prepare, (folder, n_blocks))

        def ours(data):
            command = ("predict", "ours.evo", data, "--proba", "-o", "ours.csv")
            return measure(folder, "-m", "evoensemble", *command)

        def peer(data):
            return measure(folder, "-c", PEER, data)

        cold = ours("small.csv")
        pairs = [(ours("small.csv"), peer("small.csv")) for _ in range(options.repeats)]
        warm, small_peer = map(min, zip(*pairs, strict=True))
        megabytes = (folder / "large.csv").stat().st_size / 1e6
        large = f"{n_blocks * BLOCK_ROWS:,} rows, {megabytes:.0f} MB"
        runs = {
            "100 rows, first run": (cold, small_peer),
            "100 rows": (warm, small_peer),
            large: (ours("large.csv"), peer("large.csv")),
        }
    print_table(
        ["file", "peer s", "predict s", "ratio", "CPU ratio", "peer MB", "predict MB", "ratio"],
        [
            [
                title,
                *(f"{value:.2f}" for value in (b[0], a[0], a[0] / b[0], a[1] / b[1])),
                *(f"{b[2]:.0f}", f"{a[2]:.0f}", f"{a[2] / b[2]:.2f}"),
            ]
            for title, (a, b) in runs.items()
        ],
    )


if __name__ == "__main__":
    main()
