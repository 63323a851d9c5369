"""Base learners' scores on the 40 KEEL sets, stored once for every fusion benchmark.

    python -m benchmarks.keel_scores --pool default --splits 0 1

Each split is a stratified 70/30 split with that seed. Training rows get out-of-fold scores, and
test rows the scores of learners refitted on all the training rows. A run that is stopped resumes
where it was, and ends by printing each learner's test accuracy and time.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from evoensemble._atomic import atomic_write
from evoensemble.learners._pools import resolve_pool
from evoensemble.scores._out_of_fold import out_of_fold_scores, refit
from evoensemble.scores._score_set import ScoreSet
from evoensemble.scores._splits import make_splits
from evoensemble.tables._read import read_table
from evoensemble.tables._schema import Schema

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "keel"
STORE = Path(__file__).resolve().parent / ".store" / "keel_scores"
_ARRAYS = ("scores", "y", "folds", "fit_seconds", "predict_seconds")


def set_names(data: Path = DATA) -> list[str]:
    """Smallest file first."""
    paths = sorted(data.glob("*.dat"), key=lambda path: (path.stat().st_size, path.name))
    return [path.stem for path in paths]


def is_stored(name: str, split: int, pool: str) -> bool:
    return _path(name, split, pool).exists()


def stored_scores(name: str, split: int, pool: str, data: Path = DATA) -> tuple[ScoreSet, ScoreSet]:
    """The training and test rows' scores, computed on the first call."""
    path = _path(name, split, pool)
    if not path.exists():
        _write(path, *_compute(data / f"{name}.dat", split, pool))
    with np.load(path) as stored:
        shared = {key: tuple(value) for key, value in json.loads(str(stored["header"])).items()}
        train, test = (
            ScoreSet(weights=None, **shared, **{key: stored[f"{side}_{key}"] for key in _ARRAYS})
            for side in ("train", "test")
        )
    return train, test


def _path(name: str, split: int, pool: str) -> Path:
    return STORE / pool.replace(":", "-") / f"{name}-{split}.npz"


def _compute(source: Path, split: int, pool: str) -> tuple[ScoreSet, ScoreSet]:
    X, labels = read_table(source)
    classes, y = np.unique(np.asarray(labels), return_inverse=True)
    rows, held = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=split)
    schema = Schema.infer(X.iloc[rows])
    features, unseen = schema.transform(X.iloc[rows]), schema.transform(X.iloc[held])
    learners = resolve_pool(pool, seed=split)
    folds = make_splits(
        5 if pool in ("default", "fast") else 10, X.iloc[rows], y[rows], None, split
    )
    run = {"weights": None, "seed": split, "n_jobs": 1}
    train, skipped = out_of_fold_scores(
        learners, features, y[rows], classes, groups=None, splits=folds, **run
    )
    kept = [learner for learner in learners if learner.name not in skipped]
    predictors = refit(kept, features, y[rows], len(classes), **run)
    with threadpool_limits(1):
        scores = np.array([predictors[name].scores(unseen).T for name in train.names], np.float32)
    test = ScoreSet(
        np.ascontiguousarray(scores),
        train.names,
        train.kinds,
        train.classes,
        y[held].astype(np.int32),
        None,
        np.zeros(len(held), np.int32),
        fit_seconds=train.fit_seconds,
        predict_seconds=train.predict_seconds,
    )
    return train, test


def _write(path: Path, train: ScoreSet, test: ScoreSet) -> None:
    header = json.dumps({"names": train.names, "kinds": train.kinds, "classes": train.classes})
    sides = {"train": train, "test": test}
    arrays = {f"{side}_{key}": getattr(sides[side], key) for side in sides for key in _ARRAYS}
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as stream:
        np.savez(stream, header=header, **arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pool", default="default")
    parser.add_argument("--splits", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--data", type=Path, default=DATA)
    options = parser.parse_args()
    runs = [(name, split) for split in options.splits for name in set_names(options.data)]
    if not runs:
        parser.error(f"no KEEL files in {options.data}")
    results: dict[str, list[tuple[float, bool, float]]] = {}
    for name, split in runs:
        train, test = stored_scores(name, split, options.pool, options.data)
        print(f"{options.pool} {name} {split}: {train.fit_seconds.sum():.1f} s", file=sys.stderr)
        best = (train.scores.argmax(axis=1) == train.y).mean(axis=1).argmax()
        accuracies = (test.scores.argmax(axis=1) == test.y).mean(axis=1)
        for index, learner in enumerate(train.names):
            result = (accuracies[index], index == best, train.fit_seconds[index])
            results.setdefault(learner, []).append(result)
    total = sum(seconds for rows in results.values() for *_, seconds in rows)
    print("| learner | runs | test accuracy % | best out of fold | share of fit time % |")
    print("|---|---|---|---|---|")
    for learner, rows in results.items():
        accuracy, wins, seconds = np.sum(rows, axis=0)
        print(
            f"| {learner} | {len(rows)} | {100 * accuracy / len(rows):.2f} | {wins:.0f} "
            f"| {100 * seconds / total:.0f} |"
        )


if __name__ == "__main__":
    main()
