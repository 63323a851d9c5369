"""Heterogeneous bagging as published, with an estimate that repeats the search on outer folds."""

from collections import defaultdict

import numpy as np

from evoensemble.crossfit._bag_job import Round
from evoensemble.crossfit._pacing import LEADERS
from evoensemble.data._splits import Splits
from evoensemble.metrics._diagnostics import kappa_error_pairs
from evoensemble.metrics._metric import ACCURACY, cost_metric
from evoensemble.model._committee import Committee
from evoensemble.search._holdout import outer_splits
from evoensemble.search.bagging._diversity import diversity
from evoensemble.search.bagging._genetic import evolve_genome
from evoensemble.search.bagging._votes import VoteTable
from evoensemble.training._bagging import (
    BEST_LEARNER,
    CLASS_PRIOR,
    ENSEMBLE,
    EVERY_LEARNER,
    Evolved,
    HeldOut,
    Run,
)

_LEAST_FOLDS = 3  # under a time limit, learners are given up before more folds are
_NOTE = "This is the published method; it has no guard against overfitting."


def evolve_as_published(run: Run, splits: Splits) -> Evolved:
    return evolve_on_votes(run, splits, *vote_table(run, splits))


def vote_table(run: Run, splits: Splits) -> tuple[VoteTable, dict[str, str]]:
    """Also returns why each learner that is not in the table was left out."""
    rows, usable = run.usable(splits.folds, splits.ordered)
    pairs = [(train, np.intersect1d(test, rows)) for train, test in splits.pairs]
    if len(pairs) == 1:  # each part gets bags of its own, or their luck would reach the estimate
        pairs = [(pairs[0][0], rows[usable.folds == fold]) for fold in np.unique(usable.folds)]
    rounds = [Round(fold, range(run.n_bags), *pair) for fold, pair in enumerate(pairs)]
    fits, n_rounds, skipped = run.bags.score(
        run.learners, rounds, run.fits_deadline, _LEAST_FOLDS, final_bags=-(-run.n_bags // LEADERS)
    )
    labels, rounds = run.labels, rounds[:n_rounds]
    weights = np.ones(len(labels.y)) if labels.weights is None else labels.weights
    return VoteTable.of(fits, rounds, labels.y, weights, len(labels.classes), labels.costs), skipped


def evolve_on_votes(run: Run, splits: Splits, table: VoteTable, skipped: dict[str, str]) -> Evolved:
    genome, history = evolve_genome(table, run.size_weight, run.bags.seed)
    committee = refitted(run, table, genome)
    held_out = held_out_scores(run, splits, table)
    metric = ACCURACY if table.costs is None else cost_metric(table.costs)
    votes = table.votes_of(genome), table.y, table.weights
    return Evolved(
        committee,
        held_out.summary(metric, "published", _NOTE, history, kappa_error_pairs(*votes)),
        diversity(*votes),
        held_out.front(),
        skipped,
    )


def refitted(run: Run, table: VoteTable, genome: np.ndarray) -> Committee:
    """The genome's members on bags of all the rows, in the order of their slots."""
    learners, slots = {learner.name: learner for learner in run.learners}, defaultdict(list)
    for slot in np.flatnonzero(genome < len(table.names)).tolist():
        slots[learners[table.names[genome[slot]]]].append(slot)
    kept = [(name, fit) for name, fits in run.bags.final_fits(slots).items() for fit in fits]
    return run.committee(sorted(kept, key=lambda pair: pair[1].slot), table.rule)


def held_out_scores(run: Run, splits: Splits, table: VoteTable) -> HeldOut:
    """The search again on each outer fold, scored on rows and members that it did not see."""
    rows, usable = run.usable(splits.folds, splits.ordered)
    held_out, n_learners, alone = HeldOut(), len(table.names), table.homogeneous()
    for index, (fit_rows, held_rows) in run.while_time_lasts(outer_splits(usable)):
        known, held = table.apart(rows[fit_rows], rows[held_rows])
        if not len(known.y) or not len(held.y):
            continue
        genomes = {
            weight: evolve_genome(known, weight, run.bags.seed + 1000 * (index + 1))[0]
            for weight in run.size_weights()
        }
        for weight, genome in genomes.items():
            size = int(np.sum(genome < n_learners))
            held_out.add_to_front(weight, size, held.predictions(genome, known.rule))
        entries = {
            ENSEMBLE: genomes[run.size_weight],
            BEST_LEARNER: alone[known.errors(alone).argmin()],
            EVERY_LEARNER: np.arange(table.n_slots) % n_learners,
            CLASS_PRIOR: np.full(table.n_slots, n_learners),
        } | {(name, "learner"): genome for name, genome in zip(table.names, alone, strict=True)}
        if table.n_slots < n_learners:
            del entries[EVERY_LEARNER]
        held_out.add(
            {entry: held.predictions(genome, known.rule) for entry, genome in entries.items()},
            None if run.groups is None else run.groups[held.rows],
        )
    return held_out
