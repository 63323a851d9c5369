"""How near the cost model comes to each learner's CPU time for one row, and the rates that fit.

    python -m benchmarks.cost_model

The rates belong in learners/_cost.py. Fit them again after a change to the predictors.
"""

import argparse
import time
from collections import Counter

import numpy as np
from scipy.optimize import nnls
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

from benchmarks._common import print_table
from evoensemble.data._schema import Schema
from evoensemble.learners._cost import RATES, work_of
from evoensemble.learners._pools import resolve_pool
from evoensemble.learners._protocol import NotApplicable

SHAPES = ((200, 6, 2), (600, 40, 5), (2500, 16, 2), (8000, 24, 3))  # rows, columns, classes
MOST_CLASSIC_ROWS = 2500  # ten bags of each take too long on more
CALLS, REPEATS = 40, 5


def fitted_learners(pools):
    for n_rows, n_columns, n_classes in SHAPES:
        X, y = make_classification(
            n_rows + CALLS,
            n_columns,
            n_informative=n_columns - 2,
            n_classes=n_classes,
            random_state=0,
        )
        features = Schema.infer(X).transform(X)
        train = features.take(np.arange(n_rows))
        rows = [features.take(np.array([n_rows + call])) for call in range(CALLS)]
        quick = [pool for pool in pools if pool != "classic" or n_rows <= MOST_CLASSIC_ROWS]
        for learner in (learner for pool in quick for learner in resolve_pool(pool)):
            try:
                yield (
                    learner.name,
                    learner.fit(train, y[:n_rows].astype(np.int32), None, n_classes, 0),
                    rows,
                )
            except NotApplicable:
                continue


def microseconds(predictor, rows):
    """The quickest of a few rounds, so that compiling and other processes do not count."""
    rounds = []
    for _ in range(REPEATS):
        started = time.process_time()
        for row in rows:
            predictor.scores(row)
        rounds.append(time.process_time() - started)
    return 1e6 * min(rounds) / len(rows)


def counts_of(predictor):
    totals = Counter()
    for kind, count in work_of(predictor):
        totals[kind] += count
    return [totals[kind] for kind in RATES]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pools", nargs="+", default=["default", "classic"])
    with threadpool_limits(1):
        runs = [
            (name, counts_of(predictor), microseconds(predictor, rows))
            for name, predictor, rows in fitted_learners(parser.parse_args().pools)
        ]
    names, counts, measured = map(np.array, zip(*runs, strict=True))
    relative = counts / measured[:, None]
    scale = relative.max(axis=0).clip(1e-12)
    refitted = nnls(relative / scale, np.ones(len(runs)))[0] / scale
    ratios = relative @ list(RATES.values())

    def cells(values, form):
        return [
            ", ".join(format(v, form) for v in values[names == n]) for n in dict.fromkeys(names)
        ]

    rows = zip(dict.fromkeys(names), cells(measured, ".0f"), cells(ratios, ".2f"), strict=True)
    print_table(["learner", "measured, µs", "model / measured"], rows)
    rates = zip(RATES.items(), refitted, strict=True)
    print_table(["work", "µs in use", "µs that fit"], [[*old, f"{new:.2g}"] for old, new in rates])
    for label, values in (("in use", ratios), ("that fit", relative @ refitted)):
        factors = np.exp(np.abs(np.log(values)))
        print(
            f"The rates {label} are off by a factor of {np.median(factors):.2f} in the median, "
            f"and {factors.max():.2f} at worst."
        )


if __name__ == "__main__":
    main()
