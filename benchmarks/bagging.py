"""Heterogeneous bagging on the paper's 20 sets, ten stratified 66.6/33.4 splits each.

    python -m benchmarks.bagging [--data DIR] [--only PART] [--splits N] [--report]

Finished runs are kept in benchmarks/.store/bagging, so a second call goes on where the first
stopped. `--report` prints the tables from benchmarks/results/bagging.csv and fits nothing.
"""

import argparse
import json
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import StratifiedShuffleSplit
from threadpoolctl import threadpool_limits

from benchmarks._common import RESULTS, print_table
from evoensemble import EvoensembleWarning, HeterogeneousBaggingClassifier, read_table
from evoensemble._atomic import atomic_write
from evoensemble.bagging._diversity import MEASURES, diversity
from evoensemble.bagging._genetic import evolve_genome
from evoensemble.bagging._votes import NO_VOTE, VoteTable
from evoensemble.estimators._bagging_paper import held_out_scores, vote_table
from evoensemble.estimators._bagging_run import ENSEMBLE, SIZE_WEIGHTS
from evoensemble.estimators._base import FitContext

HERE = Path(__file__).resolve().parent
DATA = HERE.parents[1] / "shared" / "data" / "arff"
STORE = HERE / ".store" / "bagging"
N_SPLITS = 10
PAPER = "paper, 0.01"  # the preset's own size weight
PICKED = "homogeneous, picked"
# Table 1 of Coelho and Nascimento (2010): error of the best homogeneous and heterogeneous models.
TABLE_1 = {
    "anneal": (2.52, 2.51),
    "breast-cancer": (26.73, 22.24),
    "bupa": (32.80, 31.02),
    "colic": (15.48, 12.06),
    "credit-a": (13.23, 11.28),
    "diabetes": (25.46, 22.37),
    "glass": (36.99, 30.00),
    "haberman": (26.00, 23.33),
    "heart-c": (16.06, 14.13),
    "hepatitis": (13.58, 11.32),
    "ionosphere": (10.67, 6.50),
    "iris": (4.51, 2.94),
    "monks-3": (6.53, 4.14),
    "segment": (5.25, 3.80),
    "sick": (1.75, 1.57),
    "sonar": (21.41, 17.46),
    "vehicle": (28.06, 24.97),
    "vote": (4.66, 3.85),
    "waveform": (14.43, 14.44),
    "zoo": (8.57, 8.86),
}


def partitions(X, y):
    for train, test in StratifiedShuffleSplit(N_SPLITS, test_size=0.334, random_state=0).split(
        X, y
    ):
        yield X.iloc[train], y.iloc[train], X.iloc[test], y.iloc[test]


def votes_on_test_rows(run, table, features, y):
    """Every learner on every final bag, so that any genome's refitted model can be read off."""
    fits = run.bags.final_fits(dict.fromkeys(run.learners, range(table.n_slots)))
    votes = np.full((len(table.names), table.n_slots, len(y)), NO_VOTE, np.int32)
    for index, name in enumerate(table.names):
        for fit in fits.get(name, ()):
            votes[index, fit.slot] = fit.member.scores(features).argmax(axis=1)
    rows = np.arange(len(y))
    return VoteTable(table.names, votes, rows, 0 * rows, y, np.ones(len(y)), table.n_classes)


def error_of(predictions):
    return float(np.mean(predictions.chosen != predictions.y))


def paper_runs(X, y, X_test, y_test, seed):
    """One vote table serves all the size weights and the homogeneous baselines."""
    model = HeterogeneousBaggingClassifier(preset="paper", random_state=seed)
    training, run, splits = model._plan(X, y, None, None, FitContext())
    table = vote_table(run, splits)[0]
    codes = pd.Index(training.labels.classes).get_indexer(y_test).astype(np.int32)
    test = votes_on_test_rows(run, table, training.schema.transform(X_test), codes)
    alone = table.homogeneous()
    genomes = {f"paper, {w:g}": evolve_genome(table, w, seed)[0] for w in SIZE_WEIGHTS}
    genomes |= {f"homogeneous, {name}": one for name, one in zip(table.names, alone, strict=True)}
    genomes[PICKED] = alone[table.errors(alone).argmin()]
    for name, genome in genomes.items():
        members = [table.names[gene] for gene in genome if gene < len(table.names)]
        row = {
            "model": name,
            "size": len(members),
            "searched": float(table.errors(genome[None])[0]),
            "test": error_of(test.predictions(genome, table.rule)),
        }
        if name in (PAPER, PICKED):
            row |= diversity(table.votes_of(genome), table.y, table.weights) | shares(members)
        if name == PAPER:
            no_front = replace(run, deadline=0.0)
            row["estimate"] = error_of(held_out_scores(no_front, splits, table).of(ENSEMBLE))
        yield row


def run_of(name, model, X_test, y_test):
    estimate, test = 1 - model.estimate_["accuracy"], 1 - model.score(X_test, y_test)
    return {"model": name, "size": len(model.members_), "estimate": estimate, "test": test}


def plain_runs(X, y, X_test, y_test, seed):
    model = HeterogeneousBaggingClassifier("classic", random_state=seed).fit(X, y)
    yield run_of("default, no variants", model, X_test, y_test)


def default_runs(X, y, X_test, y_test, seed):
    model = HeterogeneousBaggingClassifier(random_state=seed).fit(X, y)
    yield run_of("default", model, X_test, y_test) | model.diversity_ | shares(model.members_)
    trees = BaggingClassifier(n_estimators=max(len(model.members_), 1), random_state=seed)
    known, unseen = (pd.get_dummies(part).to_numpy(float) for part in (X, X_test))
    error = 1 - trees.fit(known, y).score(unseen, y_test)
    yield {"model": "bagged trees", "size": trees.n_estimators, "test": error}


def shares(members):
    return {f"share_{name}": members.count(name) / len(members) for name in sorted(set(members))}


PARTS = {"paper": paper_runs, "default": default_runs, "plain": plain_runs}


def run_missing(data, parts, n_splits):
    STORE.mkdir(parents=True, exist_ok=True)
    for name in TABLE_1:
        X, y = read_table(data / f"{name}.arff")
        for split, partition in zip(range(n_splits), partitions(X, y), strict=False):
            for part in parts:
                if not (path := STORE / f"{name}.{split}.{part}.json").exists():
                    where = {"dataset": name, "split": split}
                    rows = [where | row for row in PARTS[part](*partition, split)]
                    with atomic_write(path) as stream:
                        stream.write(json.dumps(rows).encode())


def percent(value):
    return "" if pd.isna(value) else f"{100 * value:.2f}"


def print_sets(by_set):
    test, searched = (by_set[column].unstack() for column in ("test", "searched"))
    published = pd.DataFrame(TABLE_1, ["homogeneous", "heterogeneous"]).T / 100
    columns = {
        "Table 1": published["heterogeneous"],
        "`paper`, as searched": searched[PAPER],
        "`paper`, best weight (optimistic)": test.filter(like="paper, ").min(axis=1),
        "`paper`": test[PAPER],
        "Homogeneous": test[PICKED],
        "Bagged trees": test["bagged trees"],
        "`default`": test["default"],
    }
    table = pd.DataFrame(columns)
    table.loc["**Mean**"] = table.mean()
    print_table(["Set", *table], ([name, *map(percent, row)] for name, row in table.iterrows()))


def print_models(runs, means):
    """The standard error is that of the paired difference, over the sets."""
    test = runs.pivot_table("test", "dataset", "model")
    rows = []
    for name, row in means.sort_values("test").iterrows():
        if name.startswith("homogeneous") and name != PICKED:
            continue
        gap = test[name] - test["default"]
        behind = "" if name == "default" else f"{percent(gap.mean())} ± {percent(gap.sem())}"
        errors = map(percent, row[["searched", "estimate", "test"]])
        rows.append([name, f"{row['size']:.1f}", *errors, behind])
    print_table(["Model", "Members", "As searched", "`estimate_`", "Test", "Behind default"], rows)


def print_members(by_set, means):
    models = [PICKED, PAPER, "default"]
    rows = [[name, *(f"{means.loc[model, name]:.3f}" for model in models)] for name in MEASURES]
    print_table(["Diversity", *models], rows)
    learners = [column.removeprefix("share_") for column in by_set.filter(like="share_")]
    rows = [
        [name, percent(means.loc[f"homogeneous, {name}", "test"])]
        + [f"{means.loc[model, f'share_{name}']:.0%}" for model in models[1:]]
        for name in sorted(learners)
    ]
    print_table(["Learner", "Test error on ten bags", "Share in `paper`", "In `default`"], rows)


def finished(runs):
    """Each model's runs on the splits that every set has finished for both presets."""
    counts = runs.groupby(["split", "model"]).size().unstack().eq(len(TABLE_1))
    counts = counts[counts[PAPER] & counts["default"]]
    return runs[runs["split"].isin(counts.index) & runs["model"].map(counts.all())]


def report(runs):
    runs = finished(runs)
    runs = runs.fillna(dict.fromkeys(runs.filter(like="share_"), 0))
    by_set = runs.drop(columns="split").groupby(["dataset", "model"]).mean()
    means = by_set.groupby("model").mean()
    print(f"Error in %, the mean of {runs['split'].nunique()} splits of each set.\n")
    print_sets(by_set)
    print_models(runs, means)
    print_members(by_set, means)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--splits", type=int, choices=range(1, N_SPLITS + 1), default=N_SPLITS)
    parser.add_argument("--report", action="store_true")
    arguments = parser.parse_args()
    if not arguments.report:
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.simplefilter("ignore", EvoensembleWarning)
            run_missing(
                arguments.data, [arguments.only] if arguments.only else PARTS, arguments.splits
            )
        rows = [
            row for path in sorted(STORE.glob("*.json")) for row in json.loads(path.read_text())
        ]
        pd.DataFrame(rows).to_csv(RESULTS / "bagging.csv", index=False, float_format="%.5g")
    if arguments.report or not arguments.only:
        report(pd.read_csv(RESULTS / "bagging.csv"))


if __name__ == "__main__":
    main()
