"""Fusion against its peers, on the test rows of the 40 KEEL sets.

    python -m benchmarks.fusion --pool default
    python -m benchmarks.fusion --pool paper
    python -m benchmarks.fusion --pool default --targets

Every fuser gets the same stored scores (see keel_scores.py). A stopped run resumes from
benchmarks/results; delete that file, or pass --fresh, after a change to the search. With --targets
it measures the price of three learners, the gain on step metrics, and the estimate's bias.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks._common import RESULTS, geometric_mean, print_table
from benchmarks.keel_scores import DATA, set_names, stored_scores
from evoensemble import Formula
from evoensemble._atomic import atomic_write
from evoensemble._budget import TimeBudget
from evoensemble.metrics._metric import ACCURACY, LOG_LOSS, METRICS
from evoensemble.search.fusion._baselines import as_probabilities, greedy_weights, logistic_stacking
from evoensemble.search.fusion._predict import predictions_of
from evoensemble.search.fusion._rivals import decided
from evoensemble.search.fusion._search import fuse
from evoensemble.search.fusion._settings import PRESETS
from evoensemble.training._fusion import search_and_estimate

PEERS = ("logistic stacking", "greedy selection")
SOLVED = 0.01  # a log-loss below which a ratio says how sure a fuser is, not how right
STEP_METRICS = ("macro_f1", "balanced_accuracy")
IMBALANCE = 2  # the largest class over the smallest, among the training rows


def scored(predictions, **more):
    return {
        "accuracy": ACCURACY.value(predictions),
        "log_loss": LOG_LOSS.value(predictions),
        **more,
    }


def with_formula(train, test, settings):
    found = fuse(train, settings)
    formula = Formula(found.combiner)
    # The paper's tree is what stands under the softmax and its temperature.
    tree_size = found.history[-1].best_size if settings.method == "paper" else formula.size
    return scored(
        predictions_of(found.combiner, test),
        learners=len(formula.learners),
        characters=len(formula.expression),
        nodes=tree_size,
        evolved=found.outcome == "evolved",
    )


def distorted(train, test, factor, seed):
    """A random half of the learners' scores, times the factor."""
    half = np.random.default_rng(seed).permutation(len(train.names)) % 2 == 0
    factors = np.where(half, factor, 1).astype(np.float32)[:, None, None]
    return [replace(scores, scores=scores.scores * factors) for scores in (train, test)]


def one_run(train, test, seed, pool):
    default = replace(PRESETS["default"], seed=seed)
    fitted, unseen = as_probabilities(train, test)
    ones = np.ones(len(train))
    greedy = greedy_weights(fitted, train.y, ones)
    best = np.argmin([LOG_LOSS.value(decided(each, train, None)) for each in fitted])
    plain = {
        "logistic stacking": (logistic_stacking(fitted, train.y, ones, unseen), len(fitted)),
        "greedy selection": (np.tensordot(greedy, unseen, 1), np.count_nonzero(greedy)),
        "average": (unseen.mean(axis=0), len(fitted)),
        "best single learner": (unseen[best], 1),
    }
    results = {name: scored(decided(p, test, None), learners=n) for name, (p, n) in plain.items()}
    results["default"] = with_formula(train, test, default)
    results["default, seeds only"] = with_formula(train, test, replace(default, generations=0))
    for name, factor in (("sign-flipped", -1), ("scaled by 1,000", 1000)):
        results[f"default, half {name}"] = with_formula(
            *distorted(train, test, factor, seed), default
        )
    if pool == "paper":
        results["paper"] = with_formula(
            train, test, replace(PRESETS["paper"], metric=ACCURACY, seed=seed)
        )
    return results


def report(table):
    losses = table.pivot(index=["set", "split"], columns="fuser", values="log_loss").clip(
        lower=1e-15
    )
    unsolved = losses[[*PEERS, "default"]].min(axis=1) > SOLVED
    rows = []
    for fuser, runs in table.groupby("fuser", sort=False):
        ratios = [losses[fuser] / losses[peer] for peer in PEERS]
        cells = [f"{geometric_mean(r):.3f} ({geometric_mean(r[unsolved]):.3f})" for r in ratios]
        rows.append([fuser, f"{runs.accuracy.mean():.2%}", *cells, f"{runs.learners.mean():.2f}"])
    header = ["fuser", "accuracy", *(f"log-loss / {peer}" for peer in PEERS), "learners"]
    print_table(header, rows)
    print(
        f"In brackets: without the {(~unsolved).sum()} of {len(losses)} runs where a log-loss is "
        f"under {SOLVED}."
    )
    accuracies = 100 * table.pivot(index=["set", "split"], columns="fuser", values="accuracy")
    for peer in PEERS:
        gains = (accuracies["default"] - accuracies[peer]).groupby("set").mean()
        print(
            f"Accuracy over {peer}: {gains.mean():+.2f} points (standard error {gains.sem():.2f})."
        )
    default = table[table.fuser == "default"]
    print(
        f"Expression: median {default.characters.median():.0f} characters, longest "
        f"{default.characters.max():.0f}. Beat its seed in {int(default.evolved.sum())} runs."
    )
    if "paper" in losses:
        print(
            f"The paper preset's mean tree: {table[table.fuser == 'paper'].nodes.mean():.1f} nodes."
        )


def one_run_of_targets(train, test, seed, pool):
    default = replace(PRESETS["default"], seed=seed)
    formula, summary, _ = search_and_estimate(train, default, TimeBudget())
    parts = formula._parts
    own = scored(predictions_of(parts, test), learners=len(parts.learners()))
    results = {
        "default": own | {"estimate": summary.estimate["accuracy"]},
        "three learners": with_formula(train, test, replace(default, max_learners=3)),
    }
    counts = np.bincount(train.y)
    if counts.max() >= IMBALANCE * counts[counts > 0].min():
        fitted, unseen = as_probabilities(train, test)
        stacked = logistic_stacking(fitted, train.y, np.ones(len(train)), unseen)
        for name in STEP_METRICS:
            metric = METRICS[name]
            asked = predictions_of(fuse(train, replace(default, metric=metric)).parts, test)
            stacking = metric.value(decided(stacked, test, None))
            results[name] = {"value": metric.value(asked), "stacking": stacking}
    return results


def report_targets(table):
    runs = {name: part.set_index(["set", "split"]) for name, part in table.groupby("fuser")}
    default, three = runs["default"], runs["three learners"]

    def line(figure, values, target):
        by_set = 100 * values.groupby("set").mean()
        return [figure, len(by_set), f"{by_set.mean():+.2f}", f"{by_set.sem():.2f}", target]

    excess = np.log(three.log_loss.clip(lower=1e-15) / default.log_loss.clip(lower=1e-15))
    rows = [
        line("log-loss with max_learners=3, % above no limit", excess, "at most 2"),
        line("the same, where no limit takes more", excess[default.learners > 3], ""),
    ]
    for name in (name for name in STEP_METRICS if name in runs):
        gains = runs[name].value - runs[name].stacking
        rows.append(line(f"{name}, points above logistic stacking", gains, "at least 2"))
    bias = default.estimate - default.accuracy
    rows.append(line("estimated less test accuracy, points", bias, "within 0.5"))
    print_table(["figure", "sets", "mean", "standard error", "target"], rows)
    print(f"One run's estimate is off by {100 * bias.abs().mean():.2f} points on average.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pool", default="default")
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--splits", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--fresh", action="store_true", help="ignore the stored results")
    parser.add_argument("--targets", action="store_true", help="measure the three targets")
    options = parser.parse_args()
    run, show = (one_run_of_targets, report_targets) if options.targets else (one_run, report)
    path = RESULTS / f"fusion-{'targets-' * options.targets}{options.pool}.csv"
    rows = pd.read_csv(path).to_dict("records") if path.exists() and not options.fresh else []
    done = {(row["set"], row["split"]) for row in rows}
    for split in options.splits:
        for name in set_names(options.data):
            if (name, split) in done:
                continue
            train, test = stored_scores(name, split, options.pool, options.data)
            results = run(train, test, split, options.pool)
            rows += [{"set": name, "split": split, "fuser": k, **v} for k, v in results.items()]
            with atomic_write(path) as stream:
                pd.DataFrame(rows).to_csv(stream, index=False, float_format="%.6g")
    if not rows:
        parser.error(f"no KEEL files in {options.data}")
    show(pd.read_csv(path))


if __name__ == "__main__":
    main()
