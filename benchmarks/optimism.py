"""How far `estimate_` lies from the score on fresh rows, where there is little or nothing to learn.

    python -m benchmarks.optimism [MODEL ...] [--seeds 200] [--rows 200 2000] [--report]

Labels are fair coin flips. Each column is `signal * (y - 0.5)` plus standard normal noise, and a
blend gets the columns' sigmoids as its learners' scores. Seeds count up from 0. Each run is added
to benchmarks/results/optimism.csv, so a second call goes on where the first stopped.
"""

import argparse
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import balanced_accuracy_score, f1_score, roc_auc_score

from benchmarks._common import RESULTS, print_table
from evoensemble import (
    EvoensembleWarning,
    FormulaFusion,
    GPEnsembleClassifier,
    HeterogeneousBaggingClassifier,
)

COLUMNS = 30
FRESH_ROWS = 5_000
SIGNALS = {"noise": 0.0, "near-noise": 0.15}
CHEAP_POOL = ["logit", "rda"]
MODELS = {
    "blend": FormulaFusion,
    "cheap-pool": partial(GPEnsembleClassifier, CHEAP_POOL),
    "default": GPEnsembleClassifier,
    "bagging": partial(HeterogeneousBaggingClassifier, CHEAP_POOL, n_bags=12),
}
CASE = ["model", "data", "rows"]
METRICS = ("accuracy", "balanced_accuracy", "macro_f1", "roc_auc")


def draw(rng, model, data, n_rows):
    y = rng.integers(2, size=n_rows)
    X = SIGNALS[data] * (y[:, None] - 0.5) + rng.normal(size=(n_rows, COLUMNS))
    return expit(X) if model == "blend" else X, y


def run(model, data, n_rows, seed):
    rng = np.random.default_rng(seed)
    fitted = MODELS[model](n_jobs=1, random_state=seed).fit(*draw(rng, model, data, n_rows))
    X, y = draw(rng, model, data, FRESH_ROWS)
    probabilities = fitted.predict_proba(X)
    labels = probabilities.argmax(axis=1)
    fresh = {
        "accuracy": np.mean(labels == y),
        "balanced_accuracy": balanced_accuracy_score(y, labels),
        "macro_f1": f1_score(y, labels, average="macro"),
        "roc_auc": roc_auc_score(y, probabilities[:, 1]),
    }
    return {
        "found_nothing": int(fitted.note_.startswith("Found nothing")),
        "fresh_accuracy": fresh["accuracy"],
        **{name: fitted.estimate_[name] - fresh[name] for name in METRICS},
    }


def report(runs):
    print("Estimate minus fresh score, in points: mean ± standard error.\n")
    rows = [
        (
            *case,
            len(own),
            f"{own['found_nothing'].mean():.0%}",
            f"{100 * own['fresh_accuracy'].mean():.1f}",
            *(f"{100 * own[name].mean():+.2f} ± {100 * own[name].sem():.2f}" for name in METRICS),
        )
        for case, own in runs.groupby(CASE)
    ]
    print_table((*CASE, "seeds", "found nothing", "fresh accuracy", *METRICS), rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["blend", "cheap-pool"], help=str([*MODELS]))
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--results", type=Path, default=RESULTS / "optimism.csv")
    parser.add_argument("--report", action="store_true", help="run nothing")
    options = parser.parse_args()
    warnings.simplefilter("ignore", EvoensembleWarning)
    path, key = options.results, [*CASE, "seed"]
    done = set(pd.read_csv(path)[key].itertuples(index=False)) if path.exists() else set()
    seeds = range(0 if options.report else options.seeds)
    for seed, *case in product(seeds, options.models, SIGNALS, options.rows):
        if (*case, seed) not in done:
            row = dict(zip(key, (*case, seed), strict=True)) | run(*case, seed)
            pd.DataFrame([row]).round(4).to_csv(
                path, mode="a", header=not path.exists(), index=False
            )
    report(pd.read_csv(path))


if __name__ == "__main__":
    main()
