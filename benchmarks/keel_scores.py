"""Base learners' scores on the 40 KEEL sets, stored once for every fusion benchmark.

    python -m benchmarks.keel_scores --pool default --splits 0 1

Each split is a stratified 70/30 split with that seed. Training rows get out-of-fold scores, and
test rows the scores of learners refitted on all the training rows. A run that is stopped resumes
where it was, and ends by printing each learner's test accuracy and time. The store can serve
`evoensemble reproduce` as its `--cache`.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from evoensemble.data._score_set import ScoreSet
from evoensemble.studies._pool_scores import pool_scores
from evoensemble.studies._table import StudyTable

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "keel"
STORE = Path(__file__).resolve().parent / ".store" / "keel_scores"


def set_names(data: Path = DATA) -> list[str]:
    """Smallest file first."""
    paths = sorted(data.glob("*.dat"), key=lambda path: (path.stat().st_size, path.name))
    return [path.stem for path in paths]


def stored_scores(name: str, split: int, pool: str, data: Path = DATA) -> tuple[ScoreSet, ScoreSet]:
    """The training and test rows' scores, computed on the first call."""
    scored = pool_scores(StudyTable.read(data / f"{name}.dat"), pool, split, folder=STORE)
    return scored.train, scored.test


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
