"""Our tree kernels against LightGBM's own, on the same trees: python -m benchmarks.trees"""

import time

import lightgbm
import numpy as np

from benchmarks._common import print_table
from benchmarks._large_data import table
from evoensemble.learners._boosting import freeze_booster


def least_seconds(function, *arguments, **options):
    seconds = []
    for _ in range(3):
        started = time.process_time()
        function(*arguments, **options)
        seconds.append(time.process_time() - started)
    return min(seconds)


def main():
    columns, y = table(50_000, 0)
    numbers, rows = np.column_stack(list(columns.values())), []
    mixed = np.where(np.random.default_rng(0).random(numbers.shape) < 0.1, np.nan, numbers)
    mixed[:, :4] = np.floor(4 * mixed[:, :4] + 20).clip(0)
    tables = {"numbers": (numbers, []), "gaps and categories": (mixed, [0, 1, 2, 3])}
    for name, (X, coded) in tables.items():
        for leaves in (8, 31, 63, 255):
            settings = {"objective": "binary", "num_leaves": leaves, "num_threads": 1}
            data = lightgbm.Dataset(X[:20_000], y[:20_000], categorical_feature=coded)
            booster = lightgbm.train(settings | {"verbose": -1}, data, 200)
            trees, options = freeze_booster(booster), {"raw_score": True, "num_threads": 1}
            assert np.allclose(trees.apply(X)[:, 0], booster.predict(X, **options), atol=1e-4)
            theirs, ours = (
                least_seconds(booster.predict, X, **options),
                least_seconds(trees.apply, X),
            )
            rows.append([name, leaves, f"{theirs:.3f}", f"{ours:.3f}", f"{theirs / ours:.1f}"])
    print_table(["table", "leaves", "LightGBM, s", "ours, s", "times as fast"], rows)


if __name__ == "__main__":
    main()
