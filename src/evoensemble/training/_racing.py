"""Scoring a pool: every learner on the first fold, then the rest for those that deserve it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from evoensemble.crossfit._cross_fitter import CrossFitter, report_dropped
from evoensemble.crossfit._jobs import ALL_ROWS, RACED_OUT, Dropped, Job
from evoensemble.crossfit._pacing import first_folds, other_folds
from evoensemble.data._score_set import ScoreSet
from evoensemble.learners._protocol import Learner
from evoensemble.search._holdout import assign_folds
from evoensemble.search.fusion._cost_limit import CostLimit
from evoensemble.search.fusion._shortlist import shortlist, worth_racing
from evoensemble.training._options import least_fusion_seconds

_SEARCH_SHARE = 0.06  # of a time limit, at least
_ROWS_TO_FUSE = 600  # fewer held-out rows are worse than fewer learners
_LEAST_FOLDS_TO_KEEP = 5  # fewer are dealt out again, for the guard and the estimate
_RACE_PARTS = 2  # of the ten into which a lone fold is dealt


def score_pool(
    fitter: CrossFitter,
    learners: Sequence[Learner],
    weights: np.ndarray | None,
    *,
    race: bool,
    budget: CostLimit | None = None,
) -> ScoreSet:
    """The scores to fuse, with these row weights. The other learners are in `fitter.dropped`."""
    runner, table, splits = fitter.runner, fitter.table, fitter.splits
    plan = {learner.name: fitter.jobs(learner) for learner in learners}
    held = np.cumsum([len(test) for _, test in splits.pairs])
    race = race and worth_racing(int(held[0]), table.n_classes)
    least_folds = min(int(np.searchsorted(held, _ROWS_TO_FUSE)) + 1, len(splits))
    until = math.inf
    if runner.deadline is not None:
        least = least_fusion_seconds(len(plan), table.n_classes, int(held[-1]))
        until = runner.deadline - least - _SEARCH_SHARE * fitter.seconds_left()
    runner.announce("scoring", [job for jobs in plan.values() for job in jobs])
    if race or until < math.inf:
        first_folds(runner, plan, until, least_folds)
    chose_pool, judged = np.zeros(len(table.y), bool), _race_rows(fitter)

    @cache
    def ranking() -> list[str]:
        names = fitter.finished(plan, [0])
        first = replace(fitter.score_set(names, [0]), weights=weights).take(judged)
        if len(names) < 2 or (first.weights is not None and not first.weights.any()):
            return names
        chose_pool[judged] = True
        efforts = {name: plan[name][0].expected_seconds(table) or 1 for name in names}
        return shortlist(first, efforts, budget)

    if race and not runner.interrupt():
        losers = set(fitter.finished(plan, [0])) - set(ranking())
        runner.dropped |= dict.fromkeys(losers, Dropped(RACED_OUT, "race"))
    n_folds = other_folds(
        runner,
        plan,
        until,
        ranking=ranking,
        final_job=lambda name: Job(fitter.learners[name], ALL_ROWS),
        least_folds=least_folds,
    )
    if n_folds == 1 < len(splits):  # nothing came after the race, so its rows are all there is
        runner.dropped = {n: drop for n, drop in runner.dropped.items() if drop.cause != "race"}
        chose_pool[:] = False
    runner.report(over=True)
    if not (names := fitter.finished(plan, range(n_folds))):
        report_dropped(fitter.dropped, any_left=False)
    scores = replace(fitter.score_set(names, range(n_folds)), weights=weights)
    chosen = any(name not in names and 0 in runner.done[name] for name in plan)
    scores = replace(scores, chose_pool=chose_pool if chosen and chose_pool.any() else None)
    return (
        with_small_folds(scores, table.seed) if n_folds < len(splits) or splits.partial else scores
    )


def with_small_folds(scores: ScoreSet, seed: int) -> ScoreSet:
    """A few large folds as many small ones, which the guard and the estimate can hold out."""
    if scores.ordered or scores.folds.max() + 1 >= _LEAST_FOLDS_TO_KEEP:
        return scores
    rows, folds = np.flatnonzero(scores.scored), scores.folds.copy()
    groups = None if scores.groups is None else scores.groups[rows]
    folds[rows] = assign_folds(scores.y[rows], groups, seed)
    return replace(scores, folds=folds)


def _race_rows(fitter: CrossFitter) -> np.ndarray:
    """The first fold's; or a part of them if it is the only one, leaving the rest to estimate."""
    if len(fitter.splits) > 1:
        return fitter.splits.pairs[0][1]
    folds = with_small_folds(fitter.score_set([], [0]), fitter.table.seed).folds
    return np.flatnonzero((folds >= 0) & (folds < _RACE_PARTS))
