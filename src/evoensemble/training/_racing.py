"""Scoring a pool: every learner on the first fold, then the rest for those that deserve it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.data._parts import assign_folds
from evoensemble.data._score_set import ScoreSet
from evoensemble.learners._protocol import Learner
from evoensemble.search.fusion._cost_limit import CostLimit
from evoensemble.search.fusion._shortlist import shortlist, worth_racing
from evoensemble.training import _time_shares as shares
from evoensemble.training._heats import ruled_out

_ROWS_TO_FUSE = 600  # fewer held-out rows are worse than fewer learners
_LEAST_FOLDS_TO_KEEP = 5  # fewer are divided again, for the guard and the estimate
_RACE_PARTS = 2  # of the ten into which a lone fold is divided


def score_pool(
    fitter: CrossFitter, learners: Sequence[Learner], limit: CostLimit, *, race: bool
) -> ScoreSet:
    """The scores to fuse. The other learners are in `fitter.skipped`."""
    splits, n_outputs = fitter.splits, fitter.dataset.target.n_outputs
    held = np.cumsum([len(test) for _, test in splits.pairs])
    race = race and worth_racing(int(held[0]), n_outputs)
    least_folds = min(int(np.searchsorted(held, _ROWS_TO_FUSE)) + 1, len(splits))
    sizes = len(learners), n_outputs, int(held[-1])
    budget = shares.before_fusing(fitter.budget, shares.AFTER_SCORING, *sizes)
    chose_pool, judged = np.zeros(len(fitter.dataset), bool), _race_rows(fitter)

    if race and (out := ruled_out(fitter, learners, judged, limit, budget)):
        chose_pool[judged] = True
        fitter.rule_out(learners, out)
    everyone = [learner.name for learner in learners]

    @cache
    def ranking() -> list[str]:
        names = fitter.finished(everyone, [0])
        first = fitter.score_set(names, [0]).take(judged)
        if len(names) < 2 or not first.row_weights.any():
            return names
        chose_pool[judged] = True
        return shortlist(first, {name: fitter.effort(name) for name in names}, limit)

    n_folds = fitter.score_paced(learners, budget, ranking, least_folds, race)
    if not (names := fitter.finished(everyone, range(n_folds))):
        fitter.report_skipped(any_left=False)
    scores = fitter.score_set(names, range(n_folds))
    left_behind = any(each.cause == "race" for each in fitter.dropped.values()) or any(
        fitter.first_fold_seconds(n) is not None for n in {*everyone} - {*names}
    )
    # If nothing came after the race, its rows are all there is to estimate on.
    if left_behind and chose_pool.any() and not n_folds == 1 < len(splits):
        scores = replace(scores, chose_pool=chose_pool)
    too_few = n_folds < len(splits) or splits.partial
    return with_small_folds(scores, fitter.seed) if too_few else scores


def score_aside(fitter: CrossFitter, scores: ScoreSet, learner: Learner) -> ScoreSet | None:
    """One more learner on the folds of these scores. It is only to compare, so it fails quietly."""
    folds = fitter.finished_folds(scores.names)
    budget = fitter.budget.share(shares.ASIDE)
    in_time = not budget.expired(fitter.projected([learner], folds))
    if in_time and fitter.complete([learner], folds, budget):
        return fitter.score_set([learner.name], folds)
    del fitter.learners[learner.name]
    return None


def with_small_folds(scores: ScoreSet, seed: int) -> ScoreSet:
    """A few large folds as many small ones, which the guard and the estimate can hold out."""
    if scores.ordered or scores.folds.max() + 1 >= _LEAST_FOLDS_TO_KEEP:
        return scores
    rows, folds = np.flatnonzero(scores.scored), scores.folds.copy()
    groups = None if scores.groups is None else scores.groups[rows]
    folds[rows] = assign_folds(scores.strata[rows], groups, seed)
    return replace(scores, folds=folds)


def _race_rows(fitter: CrossFitter) -> np.ndarray:
    """The first fold's; or a part of them if it is the only one, leaving the rest to estimate."""
    if len(fitter.splits) > 1:
        return fitter.splits.pairs[0][1]
    folds = with_small_folds(fitter.score_set([], [0]), fitter.seed).folds
    return np.flatnonzero((folds >= 0) & (folds < _RACE_PARTS))
