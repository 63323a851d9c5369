"""The ten classic learners against Weka 3.6: agreement, and speed in the same run.

    python -m benchmarks.weka [--data DIR] [--reference DIR] [--only agreement|speed]

Timing needs a JDK and Debian's `weka` package, or WEKA_JAR. Both sides are warm, take turns on
one thread, and are timed in that thread's CPU time, which leaves out Java's compiler and
garbage collector. Each time is the median of the repeats for one set, summed over the sets.
"""

import argparse
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from evoensemble import learners, read_table
from evoensemble.data._schema import Schema
from evoensemble.learners.classic._core import CLASSIC, prepare

HERE = Path(__file__).parent
SHARED = HERE.parents[1] / "shared"
WEKA_CLASSES = {
    "NaiveBayes": "bayes.NaiveBayes",
    "RBFNetwork": "functions.RBFNetwork",
    "SMO": "functions.SMO",
    "C45": "trees.J48",
    "DecisionStump": "trees.DecisionStump",
    "REPTree": "trees.REPTree",
    "IBk": "lazy.IBk",
    "OneR": "rules.OneR",
    "PART": "rules.PART",
    "DecisionTable": "rules.DecisionTable",
}
SEEDED = ("RBFNetwork", "REPTree")
SEEDS = range(10)
SIZES = {"C45": "n_leaves_", "PART": "n_rules_", "DecisionTable": "n_rules_"}
WARM_UP_PASSES = 2
LEAST_REPEATS, MOST_REPEATS, SECONDS_PER_CELL = 5, 31, 0.1


@dataclass(frozen=True)
class Split:
    name: str
    path: Path
    train: np.ndarray
    test: np.ndarray
    X_train: pd.DataFrame
    y_train: pd.Series
    X_test: pd.DataFrame
    y_test: pd.Series


def load_splits(data: Path, reference: Path) -> list[Split]:
    splits = []
    for name, rows in pd.read_csv(reference / "splits.csv.gz").groupby("dataset"):
        path = data / f"{name}.arff"
        X, y = read_table(path)
        train, test = (rows["row"][rows["part"] == part].to_numpy() for part in ("train", "test"))
        parts = X.iloc[train], y.iloc[train], X.iloc[test], y.iloc[test]
        splits.append(Split(name, path, train, test, *parts))
    return splits


def agreement(learner: str, splits: list[Split], reference: Path, **settings: object) -> dict:
    """Compare with Weka's recorded labels, errors and model sizes. Seeds are averaged over."""
    weka_name = WEKA_CLASSES[learner].split(".")[1]
    labels = pd.read_csv(reference / "predictions.csv.gz", dtype=str, keep_default_na=False)
    labels = labels[labels["learner"] == weka_name].astype({"row": int})
    labels = labels.set_index(["dataset", "row"])["predicted"].sort_index()
    recorded = pd.read_csv(reference / "reference.csv").set_index(["learner", "dataset"])
    recorded = recorded.loc[weka_name]
    runs = []
    for split in splits:
        theirs = labels[split.name].loc[split.test].to_numpy()
        for seed in SEEDS if learner in SEEDED else [None]:
            seeded = {} if seed is None else {"random_state": seed}
            model = getattr(learners, learner)(**settings, **seeded)
            ours = model.fit(split.X_train, split.y_train).predict(split.X_test)
            size = getattr(model, SIZES[learner]) if learner in SIZES else None
            runs.append(
                {
                    "seed": seed or 0,
                    "rows": len(ours),
                    "equal": np.sum(ours.astype(str) == theirs),
                    "error": np.mean(ours != split.y_test.to_numpy()),
                    "same_size": size == recorded["leaves_or_rules"][split.name],
                }
            )
    table = pd.DataFrame(runs)
    by_seed = table.groupby("seed")["error"].mean()
    return {
        "labels_equal": table["equal"].sum() / table["rows"].sum(),
        "error": by_seed.mean(),
        "error_range": (by_seed.min(), by_seed.max()),
        "weka_error": recorded["test_error"].mean(),
        "same_sizes": int(table["same_size"].sum()) if learner in SIZES else None,
    }


def print_agreement(splits: list[Split], reference: Path) -> None:
    print("| Learner | Labels equal | Mean error | Weka's | Sets with its size |")
    print("|---|--:|--:|--:|--:|")
    cases = [*((name, {}) for name in CLASSIC), ("DecisionTable", {"skip_first_row": True})]
    for learner, settings in cases:
        result = agreement(learner, splits, reference, **settings)
        error = f"{result['error']:.2%}"
        if learner in SEEDED:
            error += " ({:.2%} to {:.2%})".format(*result["error_range"])
        sizes = "" if result["same_sizes"] is None else f"{result['same_sizes']} of {len(splits)}"
        title = learner + "".join(f", `{key}={value}`" for key, value in settings.items())
        equal, theirs = result["labels_equal"], result["weka_error"]
        print(f"| {title} | {equal:.2%} | {error} | {theirs:.2%} | {sizes} |", flush=True)


class Weka:
    """One Java process that stays warm between requests."""

    def __init__(self, process: subprocess.Popen) -> None:
        self.process = process

    def ask(self, *words: object) -> str:
        print(*words, sep="\t", file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout.readline()):
            raise SystemExit("Weka stopped; its message is above")
        return answer

    def load(self, split: Split) -> None:
        rows = (",".join(map(str, part)) for part in (split.train, split.test))
        self.ask("load", split.name, split.path, *rows)

    def seconds(self, learner: str, split: Split) -> float:
        return float(self.ask("run", split.name, f"weka.classifiers.{WEKA_CLASSES[learner]}"))


def start_java() -> subprocess.Popen:
    jar = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))
    if not (jar.is_file() and shutil.which("java")):
        raise SystemExit("install a JDK and Debian's weka package, or set WEKA_JAR")
    options = ["-XX:+UseSerialGC", "-Xms1g", "-Xmx1g", "-Djava.awt.headless=true"]
    command = ["java", *options, "-cp", str(jar), str(HERE / "WekaDriver.java")]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.thread_time()
    work()
    return time.thread_time() - start


def timers(learner: str, split: Split, weka: Weka) -> dict[str, Callable[[], float]]:
    """Weka and the core start from encoded rows; the public class starts from pandas frames."""
    schema = Schema.infer(split.X_train, tidy=False)
    train, test = schema.transform(split.X_train), schema.transform(split.X_test)
    y, n_classes = split.y_train.cat.codes.to_numpy(), len(split.y_train.cat.categories)
    seeded = {"random_state": 0} if learner in SEEDED else {}

    def core() -> np.ndarray:
        model = CLASSIC[learner](prepare(train, y, n_classes), np.arange(len(y)), 0)
        return model.scores(test).argmax(axis=1)

    def public() -> np.ndarray:
        model = getattr(learners, learner)(**seeded)
        return model.fit(split.X_train, split.y_train).predict(split.X_test)

    return {
        "weka": partial(weka.seconds, learner, split),
        "core": partial(cpu_seconds, core),
        "public": partial(cpu_seconds, public),
    }


def median_ms(timer: Callable[[], float]) -> float:
    times: list[float] = []
    while len(times) < LEAST_REPEATS or (
        len(times) < MOST_REPEATS and sum(times) < SECONDS_PER_CELL
    ):
        times.append(timer())
    return 1000 * median(times)


def print_speed(splits: list[Split]) -> None:
    with start_java() as process, threadpool_limits(1):
        weka = Weka(process)
        for split in splits:
            weka.load(split)
        cells = {(name, s.name): timers(name, s, weka) for name in CLASSIC for s in splits}
        for sides in [*cells.values()] * WARM_UP_PASSES:
            for timer in sides.values():
                timer()
        rows = [
            {"learner": learner, "dataset": name} | {k: median_ms(t) for k, t in sides.items()}
            for (learner, name), sides in cells.items()
        ]
    times = pd.DataFrame(rows).set_index(["learner", "dataset"])
    (HERE / "results").mkdir(exist_ok=True)
    times.add_suffix("_ms").to_csv(HERE / "results" / "weka.csv", float_format="%.3f")
    totals = times.groupby("learner", sort=False).sum()
    totals.loc["All ten"] = totals.sum()
    print("| Learner | Weka, ms | Public class, ms | Times as fast | Core, ms | Times as fast |")
    print("|---|--:|--:|--:|--:|--:|")
    for learner, ms in totals.iterrows():
        ours = (f"{ms[side]:.0f} | {ms['weka'] / ms[side]:.1f}" for side in ("public", "core"))
        print(f"| {learner} | {ms['weka']:.0f} | {' | '.join(ours)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=SHARED / "data" / "arff")
    parser.add_argument("--reference", type=Path, default=SHARED / "weka")
    parser.add_argument("--only", choices=["agreement", "speed"])
    arguments = parser.parse_args()
    splits = load_splits(arguments.data, arguments.reference)
    if arguments.only != "speed":
        print_agreement(splits, arguments.reference)
        print()
    if arguments.only != "agreement":
        print_speed(splits)


if __name__ == "__main__":
    main()
