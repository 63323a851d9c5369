"""Heterogeneous bagging on the paper's 20 sets, ten stratified 66.6/33.4 splits each.

    python -m benchmarks.bagging [--data DIR] [--only PART] [--splits N] [--report]

Finished runs are kept in benchmarks/.store/bagging, so a second call goes on where the first
stopped. `--report` prints the tables from benchmarks/results/bagging.csv and fits nothing.
"""

import argparse
import json
import warnings
from pathlib import Path

import pandas as pd
from sklearn.ensemble import BaggingClassifier
from threadpoolctl import threadpool_limits

from benchmarks._common import RESULTS, print_table
from evoensemble import EvoensembleWarning, HeterogeneousBaggingClassifier
from evoensemble._atomic import atomic_write
from evoensemble.search.bagging._diversity import MEASURES
from evoensemble.studies._bagging import PAPER, PAPER_MODELS, PICKED, PROTOCOL, BaggingTrial
from evoensemble.studies._published import BAGGING as TABLE_1
from evoensemble.studies._table import StudyTable
from evoensemble.studies._trial import Method

HERE = Path(__file__).resolve().parent
DATA = HERE.parents[1] / "shared" / "data" / "arff"
STORE = HERE / ".store" / "bagging"
N_SPLITS = 10


def paper_runs(trial):
    """Those of `evoensemble reproduce bagging`. One vote table serves them all."""
    for name in PAPER_MODELS:
        yield {"model": name} | trial.measure(Method(name), trial.seed)


def sides(trial):
    return [(trial.dataset.rows(rows), trial.dataset.y[rows]) for rows in trial.split]


def plain_runs(trial):
    train, test = sides(trial)
    model = HeterogeneousBaggingClassifier("classic", random_state=trial.seed).fit(*train)
    errors = {"estimate": 1 - model.estimate_["accuracy"], "test": 1 - model.score(*test)}
    yield {"model": "default, no variants", "size": len(model.members_), **errors}


def default_runs(trial):
    yield {"model": "default"} | (row := trial.measure(Method("default"), trial.seed))
    trees = BaggingClassifier(n_estimators=max(row["size"], 1), random_state=trial.seed)
    train, test = ((pd.get_dummies(X).to_numpy(float), y) for X, y in sides(trial))
    error = 1 - trees.fit(*train).score(*test)
    yield {"model": "bagged trees", "size": trees.n_estimators, "test": error}


PARTS = {"paper": paper_runs, "default": default_runs, "plain": plain_runs}


def run_missing(data, parts, n_splits):
    STORE.mkdir(parents=True, exist_ok=True)
    for name in TABLE_1:
        dataset = StudyTable.read(data / f"{name}.arff")
        for split in range(n_splits):
            trial = BaggingTrial(dataset, PROTOCOL, split, None)
            for part in parts:
                if not (path := STORE / f"{name}.{split}.{part}.json").exists():
                    where = {"dataset": name, "split": split}
                    rows = [where | row for row in PARTS[part](trial)]
                    with atomic_write(path) as stream:
                        stream.write(json.dumps(rows).encode())


def percent(value):
    return "" if pd.isna(value) else f"{100 * value:.2f}"


def print_sets(by_set):
    test, searched = (by_set[column].unstack() for column in ("test", "searched"))
    published = pd.DataFrame(TABLE_1, ["homogeneous", "average", "heterogeneous", "size"]).T / 100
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
