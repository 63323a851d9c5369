"""Whole searches with a population of 100, on two-class scores.

We compute both classes' values, as for any number of classes, and fit the final temperature. The
peers compute one column. Each system breeds its own trees, so their mean size is shown. Operon's
grow to its limit, which is set to our mean size. DEAP's shrink to a few nodes, so it also runs on
the very populations that we bred. `fit` is the public call, with its estimate: five more searches.
"""

from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np

from benchmarks.search_speed import peers
from benchmarks.search_speed.problem import PAPER, made_up_scores, timed
from evoensemble import FormulaFusion
from evoensemble.search.fusion._paper import Fitness
from evoensemble.search.fusion._search import fuse

# Rows, generations and seeds, the same for every system.
RUNS = ((1_000, 100, 3), (100_000, 100, 1), (1_000_000, 5, 1))


def our_search(scores, generations, seed):
    history = fuse(scores, replace(PAPER, generations=generations, seed=seed)).history
    return np.mean([step.mean_size for step in history])


def public_fit(scores, generations, seed):
    given = {name: values.T for name, values in zip(scores.names, scores.scores, strict=True)}
    model = FormulaFusion(preset="paper", generations=generations, n_jobs=1, random_state=seed)
    return model.fit(given, scores.y).history_["mean_size"].mean()


def our_populations(scores, generations, seed):
    populations, of_roots = [], Fitness.of_roots

    def watched(self, roots):
        populations.append([*map(self.machine.forest.tree, roots)])
        return of_roots(self, roots)

    with patch.object(Fitness, "of_roots", watched):
        our_search(scores, generations, seed)
    return populations[1:]  # the first were the single learners


def mean_run(search, generations, n_seeds):
    """Seconds, and mean tree size."""
    return np.mean([timed(partial(search, generations, seed)) for seed in range(n_seeds)], axis=0)


def table():
    public_fit(made_up_scores(100), 2, 0)
    for n_rows, generations, n_seeds in RUNS:
        scores = made_up_scores(n_rows)
        # Centred, so that a formula's sign picks the class, as the larger value does for us.
        X, y = np.asfortranarray(scores.scores[:, 1].T - np.float32(0.5)), scores.y
        ours = mean_run(partial(our_search, scores), generations, n_seeds)
        fit = mean_run(partial(public_fit, scores), generations, n_seeds)
        searches = {
            "gplearn": partial(peers.gplearn_search, X, y),
            "Operon": partial(peers.operon_search, X, y, most_nodes=int(np.ceil(ours[1]))),
            "DEAP": partial(peers.deap_search, X, y),
        }
        runs = {name: mean_run(search, generations, n_seeds) for name, search in searches.items()}
        bred = [our_populations(scores, generations, seed) for seed in range(n_seeds)]
        given = [[peers.deap_trees(trees, X) for trees in populations] for populations in bred]
        same = mean_run(partial(peers.deap_search, X, y, given=given), generations, n_seeds)
        shown = {"ours": ours, "fit": fit, **runs, "DEAP on our trees": same}
        alike = min(runs["gplearn"][0], runs["Operon"][0], same[0])
        yield {
            "rows": f"{n_rows:,}",
            "generations": generations,
            "seeds": n_seeds,
            **{name: f"{run[0]:.3g} s ({run[1]:.0f} nodes)" for name, run in shown.items()},
            "gplearn / ours": f"{runs['gplearn'][0] / ours[0]:.0f}",
            "gplearn / fit": f"{runs['gplearn'][0] / fit[0]:.0f}",
            "fastest peer / ours": f"{min(run[0] for run in runs.values()) / ours[0]:.1f}",
            "the same, with DEAP on our trees": f"{alike / ours[0]:.1f}",
        }
