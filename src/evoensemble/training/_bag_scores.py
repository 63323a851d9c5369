"""Fitting a pool to bags, and storing its answers in the table that each search reads."""

from dataclasses import dataclass
from typing import Generic

import numpy as np

from evoensemble._errors import InputError
from evoensemble.crossfit._bag_job import seconds_a_bag
from evoensemble.crossfit._bags import BagFits, Bags
from evoensemble.crossfit._jobs import ALL_ROWS
from evoensemble.crossfit._pacing import LEADERS
from evoensemble.data._dataset import Dataset
from evoensemble.data._parts import assign_folds
from evoensemble.data._score_set import ScoreSet
from evoensemble.data._splits import Split, Splits
from evoensemble.learners._bagged import Round
from evoensemble.metrics._loss import class_prior
from evoensemble.search._holdout import outer_splits, subsample, unstratified, usable_rows
from evoensemble.search._search import Scores
from evoensemble.search.bagging._default import MeanScores
from evoensemble.search.bagging._means import MeanTable
from evoensemble.search.bagging._votes import NumberTable, VoteTable
from evoensemble.training._time_shares import for_bags

_LEAST_FOLDS = 3  # under a time limit, learners are given up before more folds are
_LEAST_BAGS, _MOST_BAGS = 12, 32  # of each learner; 12 leave 1 row in 250 never out of bag
_BAGS_A_ROUND, _LEAST_ROUNDS = 3, 2
_GUESSED_SECONDS = 40.0  # beyond this much work, each learner gets fewer bags
# A few counts and constants need no more cells (rows x classes) than these.
_SCORED_CELLS = 30_000
_LEAST_ROWS_A_CLASS = 10


@dataclass(frozen=True, eq=False)
class BagScores(Generic[Scores]):
    scores: Scores
    outer_splits: list[Split]
    skipped: dict[str, str]
    final_fits: BagFits | None = None  # if the scored bags were drawn from all the rows


def vote_table(bags: Bags, splits: Splits | None, n_bags: int) -> BagScores[VoteTable]:
    """As published: every learner's vote on every bag of every fold."""
    assert splits is not None
    fitter, dataset = bags.fitter, bags.fitter.dataset
    rows, usable = _usable(dataset, splits.folds, splits.ordered, fitter.seed)
    pairs = [(train, np.intersect1d(test, rows)) for train, test in splits.pairs]
    if len(pairs) == 1:  # each part gets bags of its own, or their luck would reach the estimate
        pairs = [(pairs[0][0], rows[usable.folds == fold]) for fold in np.unique(usable.folds)]
    rounds = [Round(fold, range(n_bags), *pair) for fold, pair in enumerate(pairs)]
    final_bags = -(-n_bags // LEADERS)
    fits, n_rounds = bags.score(rounds, for_bags(fitter.budget), _LEAST_FOLDS, final_bags)
    outer = [(rows[train], rows[test]) for train, test in outer_splits(usable)]
    table = (NumberTable if dataset.target.numeric else VoteTable).of(
        fits, rounds[:n_rounds], dataset
    )
    return BagScores(table, outer, fitter.skipped)


def mean_scores(
    bags: Bags, splits: Splits | None, n_bags: int, *, random_folds: bool = True
) -> BagScores[MeanScores]:
    """Without `splits`, out-of-bag scores stand in for folds."""
    fitter, dataset = bags.fitter, bags.fitter.dataset
    (rows, scored), n_slots = _scored_rows(dataset, splits, fitter.seed), _n_slots(bags, n_bags)
    budget = for_bags(fitter.budget)
    if splits is None:
        parts = np.array_split(np.arange(n_slots), n_slots // _BAGS_A_ROUND)
        rounds = [Round(ALL_ROWS, part.tolist(), None, rows) for part in parts]
        fits = bags.score(rounds, budget, _LEAST_ROUNDS, 0, _LEAST_BAGS // _BAGS_A_ROUND)[0]
        most = [len(each) for each in fits.values()]
    else:
        a_fold = -(-n_slots // 3)
        rounds = [
            Round(fold, range(a_fold), train, np.intersect1d(test, rows))
            for fold, (train, test) in enumerate(splits.pairs)
        ]
        fits, n_rounds = bags.score(rounds, budget, _LEAST_ROUNDS, a_fold)
        seconds = fitter.budget.remaining() / (2 * len(fits))
        most = [max(bags.affordable_bags(name, n_slots, seconds), a_fold) for name in fits]
        tested = np.flatnonzero(splits.folds[rows] < n_rounds)
        rows, scored = rows[tested], usable_rows(scored.take(tested), fitter.seed)
    weights = tilted = scored.row_weights
    if dataset.costs is not None and dataset.learner_weights is not None:
        tilted = weights * dataset.learner_weights[rows] / dataset.row_weights[rows]
    target = dataset.target
    blind = np.zeros(1) if target.numeric else class_prior(scored.y, weights, target.n_outputs)
    table = MeanTable.of(fits, rows, blind, target)
    weighted = dataset.learner_weights is not None
    scores = MeanScores(
        table, np.arange(len(rows)), scored, tilted, np.array(most), dataset.costs, weighted
    )
    outer = outer_splits(unstratified(scored, fitter.seed) if random_folds else scored)
    return BagScores(scores, outer, fitter.skipped, fits if splits is None else None)


def _usable(
    dataset: Dataset, folds: np.ndarray, ordered: bool, seed: int
) -> tuple[np.ndarray, ScoreSet]:
    """The rows that have a fold and a weight, and a set without scores that describes them."""
    if not len(rows := np.flatnonzero((folds >= 0) & (dataset.row_weights > 0))):
        raise InputError("no row that cv tests has a weight above zero")
    known = dataset.target, dataset.y, dataset.weights, folds, dataset.group_ids, ordered
    return rows, usable_rows(ScoreSet.without_learners(*known).take(rows), seed)


def _scored_rows(dataset: Dataset, splits: Splits | None, seed: int) -> tuple[np.ndarray, ScoreSet]:
    n_outputs = dataset.target.n_outputs
    folds = assign_folds(dataset.strata, None, seed) if splits is None else splits.folds
    usable = _usable(dataset, folds, splits is not None and splits.ordered, seed)[1]
    most = max(_SCORED_CELLS // n_outputs, _LEAST_ROWS_A_CLASS * n_outputs)
    sample = subsample(usable, most, seed)
    return sample.table_rows, sample


def _n_slots(bags: Bags, n_bags: int) -> int:
    """Each learner's bags, from sizes and not a clock. Under a time limit, rounds are given up."""
    sizes = bags.fitter.dataset.features, bags.fitter.dataset.target.n_outputs
    seconds = sum(seconds_a_bag(each, *sizes) or 0 for each in bags.learners.values())
    affordable = int(_GUESSED_SECONDS / seconds) if seconds else _MOST_BAGS
    return max(_LEAST_BAGS, min(_MOST_BAGS, n_bags, affordable))
