"""Whole searches with a population of 100, on two-class scores.

We compute both classes' values, as for any number of classes, and fit the final temperature. The
peers compute one column. Each system breeds its own trees, so their mean size is shown. Operon's
grow to its limit, which is set to our mean size.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.search_speed import peers
from benchmarks.search_speed.problem import PAPER, made_up_scores, timed
from evoensemble.search.fusion._search import fuse

# Rows, generations and seeds, the same for every system.
RUNS = ((1_000, 100, 3), (100_000, 100, 1), (1_000_000, 5, 1))


def our_search(scores, generations, seed):
    history = fuse(scores, replace(PAPER, generations=generations, seed=seed)).history
    return np.mean([step.mean_size for step in history])


def mean_run(search, generations, n_seeds):
    """Seconds, and mean tree size."""
    return np.mean([timed(partial(search, generations, seed)) for seed in range(n_seeds)], axis=0)


def table():
    our_search(made_up_scores(100), 2, 0)
    for n_rows, generations, n_seeds in RUNS:
        scores = made_up_scores(n_rows)
        # Centred, so that a formula's sign picks the class, as the larger value does for us.
        X, y = np.asfortranarray(scores.scores[:, 1].T - np.float32(0.5)), scores.y
        ours = mean_run(partial(our_search, scores), generations, n_seeds)
        searches = {
            "Operon": partial(peers.operon_search, X, y, most_nodes=int(np.ceil(ours[1]))),
            "DEAP": partial(peers.deap_search, X, y),
            "gplearn": partial(peers.gplearn_search, X, y),
        }
        runs = {name: mean_run(search, generations, n_seeds) for name, search in searches.items()}
        yield {
            "rows": f"{n_rows:,}",
            "generations": generations,
            "seeds": n_seeds,
            **{
                name: f"{seconds:.3g} s ({size:.0f} nodes)"
                for name, (seconds, size) in {"ours": ours, **runs}.items()
            },
            "gplearn / ours": f"{runs['gplearn'][0] / ours[0]:.0f}",
            "fastest peer / ours": f"{min(run[0] for run in runs.values()) / ours[0]:.1f}",
        }
