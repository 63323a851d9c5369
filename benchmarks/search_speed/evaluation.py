"""Nodes x rows a second, on the same 100 random trees.

The peers only produce each tree's values. We read each column as two classes of half as many rows,
which is the same arithmetic, and also count each tree's confusion matrix.
"""

from functools import partial

import numpy as np

from benchmarks.search_speed import peers
from benchmarks.search_speed.limit import add_rate
from benchmarks.search_speed.problem import SIZES, best_times, made_up_scores
from evoensemble.formula._machine import Machine
from evoensemble.formula._tree import score, scores_in
from evoensemble.formula._variation import Breeder
from evoensemble.search.fusion._paper import CONSTANTS

ROUNDS = {1_000: 30, 100_000: 5, 1_000_000: 2}
DEPTHS = range(4, 9)
PEERS = {
    "Operon": peers.operon_evaluators,
    "DEAP": peers.deap_evaluators,
    "gplearn": peers.gplearn_evaluators,
}


def computed_nodes(trees):
    """The nodes that are not in a repeat of an earlier subtree. As for a peer, leaves count."""
    operators = {node for tree in trees for node in peers.prefix(tree) if node.args}
    return sum(1 + sum(not arg.args for arg in node.args) for node in operators)


def vector_operations(trees):
    """The passes over the rows: distinct operators, but for those that fold into a constant."""
    operators = {node for tree in trees for node in peers.prefix(tree) if node.args}
    return sum(bool(scores_in(node)) for node in operators)


def check_agreement(name, evaluators, trees, machine, plain):
    """Protections differ, so only values that are finite without them are compared."""
    agreed = []
    for evaluate, tree, unprotected in zip(evaluators, trees, plain, strict=True):
        close = np.isclose(evaluate(), machine.values(tree).ravel(), rtol=1e-2, atol=1e-4)
        agreed += close[np.broadcast_to(np.isfinite(unprotected()), close.shape)].tolist()
    if np.mean(agreed) < 0.8:
        raise RuntimeError(f"{name} agrees with us on only {np.mean(agreed):.0%} of the values.")


def run_all(evaluators):
    for evaluate in evaluators:
        evaluate()


def table():
    for n_rows in SIZES:
        scores = made_up_scores(n_rows // 2)
        X = scores.scores.reshape(len(scores.names), n_rows).T
        breeder = Breeder([*peers.NUMPY], [*map(score, scores.names), *CONSTANTS], bool, 0)
        trees = breeder.ramped_half_and_half(peers.POPULATION, DEPTHS)
        machine = Machine([(name, False) for name in scores.names], scores.scores)
        roots = machine.forest.plant(trees)
        theirs = {name: make(trees, X) for name, make in PEERS.items()}
        if n_rows == SIZES[0]:
            for name, evaluators in theirs.items():
                check_agreement(name, evaluators, trees, machine, theirs["DEAP"])
        jobs = [partial(machine.confusions, roots, scores.y)]
        jobs += [partial(run_all, evaluators) for evaluators in theirs.values()]
        nodes = sum(tree.size for tree in trees)
        with_hits, *rates = nodes * n_rows / best_times(jobs, ROUNDS[n_rows]) / 1e9
        ours = with_hits * computed_nodes(trees) / nodes
        operations = with_hits * vector_operations(trees) / nodes
        yield {
            "rows": f"{n_rows:,}",
            **{name: f"{rate:.2f}" for name, rate in zip(PEERS, rates, strict=True)},
            "ours, computed": f"{ours:.2f}",
            "ours, with cache hits": f"{with_hits:.2f}",
            "computed / fastest peer": f"{ours / max(rates):.1f}",
            "with hits / fastest peer": f"{with_hits / max(rates):.1f}",
            "computed / bare add": f"{operations / add_rate():.0%}",
        }
