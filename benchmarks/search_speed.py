"""The paper's 100 x 100 search against gplearn, on the same two-class scores, one core each.

Both get the same operators, initial depths, and crossover and mutation rates. Compiled code is
loaded before the clock starts. Their trees differ, so the mean sizes are shown too.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from gplearn.functions import make_function
from gplearn.genetic import SymbolicClassifier
from threadpoolctl import threadpool_limits

from benchmarks._common import print_table
from benchmarks.keel_scores import DATA, stored_scores
from evoensemble.fusion._fuse import fuse
from evoensemble.fusion._settings import PRESETS
from evoensemble.metrics._metric import ACCURACY

SETS = ("german", "titanic", "ring")


def square(values):
    return np.square(np.clip(values, -1e18, 1e18))


def ours(scores, seed, generations=100):
    settings = replace(PRESETS["paper"], metric=ACCURACY, seed=seed, generations=generations)
    return np.mean([step.mean_size for step in fuse(scores, settings).history])


def theirs(scores, seed):
    operators = ("add", "sub", "mul", "div", "sqrt", "log")
    search = SymbolicClassifier(
        population_size=100,
        generations=100,
        function_set=(*operators, make_function(function=square, name="square", arity=1)),
        const_range=(0.1, 1.0),
        p_crossover=0.9,
        p_subtree_mutation=0.1,
        p_hoist_mutation=0,
        p_point_mutation=0,
        random_state=seed,
    )
    with np.errstate(all="ignore"):  # column-major input is its fastest
        search.fit(np.asfortranarray(scores.scores[:, 1].T, np.float64), scores.y)
    return np.mean(search.run_details_["average_length"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    rows = []
    for name in SETS:
        scores = stored_scores(name, 0, "paper", options.data)[0]
        ours(scores, 0, generations=1)
        cells = []
        for search in (ours, theirs):
            started = time.process_time()
            with threadpool_limits(1):
                sizes = [search(scores, seed) for seed in range(options.seeds)]
            cells.append(((time.process_time() - started) / options.seeds, np.mean(sizes)))
        shown = [f"{seconds:.2f} s ({size:.0f} nodes)" for seconds, size in cells]
        rows.append([name, f"{len(scores):,}", *shown, f"{cells[1][0] / cells[0][0]:.0f}"])
    print_table(["scores", "rows", "evoensemble", "gplearn", "times as fast"], rows)


if __name__ == "__main__":
    main()
