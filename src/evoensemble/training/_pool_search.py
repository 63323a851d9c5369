"""Evolving the pool: variants of its learners compete on what they add to the current formula.

The search reads the scores of about three fifths of the rows. The others are left to guard its
result and to estimate the model's quality.

It is a steady-state search: children are judged one by one, and each is bred from what was known
up to `LAG` children earlier. That many can be fitted at once, in whatever order they end.
"""

from collections import deque
from dataclasses import replace

import numpy as np

from evoensemble._budget import TimeBudget
from evoensemble._process_wide import one_thread
from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.crossfit._jobs import ALL_ROWS, Job
from evoensemble.data._parts import assign_folds
from evoensemble.data._score_set import ScoreSet
from evoensemble.learners._boosting import feature_importance
from evoensemble.learners._built_in import BuiltIn
from evoensemble.learners._named import BY_NAME
from evoensemble.learners._recipes import GENES, Recipe
from evoensemble.search._holdout import are_lopsided
from evoensemble.search.fusion._blend import Blend
from evoensemble.search.fusion._newcomers import gains, sample_of
from evoensemble.search.fusion._search_data import SearchData
from evoensemble.search.fusion._seeds import Seeder
from evoensemble.search.fusion._settings import Settings
from evoensemble.training import _time_shares as shares

CHILDREN, LAG = 80, 16
LEAST_ROWS = 200
_PATIENCE = 24  # children in a row that the formula does not take
_SEEN_SHARE = 0.6
_ROUNDS = 3  # of folds, after each of which the worse half is dropped
_RIVALS = 8  # the latest children to reach a round, whose worse half that is
_LEAST_NATS, _LEAST_SHARE = 1.5, 0.002  # that a learner must save to join, and of the loss
_CROSSOVER, _IMMIGRATION = 0.25, 0.2
_RUNNERS_UP, _DRAWS = 4, 10
_SAFETY = 1.25


def evolve_pool(
    fitter: CrossFitter, scores: ScoreSet, settings: Settings
) -> tuple[ScoreSet, dict[str, Recipe]]:
    """The scores with those of the learners that joined, and their recipes.

    It ends in time for the current formula's learners to be refitted, and for the fusion.
    """
    usable = scores.scored & (scores.row_weights > 0)
    kinds = [
        name
        for name, learner in fitter.learners.items()
        if isinstance(learner, BuiltIn) and learner is BY_NAME.get(name)
        if name not in fitter.dropped or fitter.dropped[name].cause == "race"
    ]
    if not kinds or usable.sum() < LEAST_ROWS or are_lopsided(scores.take(np.flatnonzero(usable))):
        return scores, {}
    seen = usable & (scores.folds < _SEEN_SHARE * scores.folds.max())
    seen |= False if scores.chose_pool is None else scores.chose_pool & usable
    if not seen.any() or not (usable & ~seen).any():
        return scores, {}
    budget = shares.before_fusing(fitter.budget, shares.AFTER_EVOLVING, *shares.sizes_of(scores))
    search = _PoolEvolution(fitter, scores, seen, kinds, settings, budget)
    with one_thread():
        search.run()
    if not search.joined:
        return scores, {}
    grown = replace(search.scores_of([*scores.names, *search.joined]), chose_pool=seen)
    recipes = {name: search.recipes[name] for name in search.joined}
    return _with_two_folds(grown, np.flatnonzero(usable & ~seen), settings.seed), recipes


def _with_two_folds(scores: ScoreSet, unseen: np.ndarray, seed: int) -> ScoreSet:
    """While the estimate holds out some of the unseen rows, the guard needs others."""
    if np.ptp(scores.folds[unseen]):
        return scores
    if scores.ordered:
        moved = unseen[len(unseen) // 2 :]
    else:
        groups = None if scores.groups is None else scores.groups[unseen]
        moved = unseen[assign_folds(scores.strata[unseen], groups, seed) % 2 == 1]
    folds = scores.folds.copy()
    folds[moved] = folds.max() + 1
    return replace(scores, folds=folds)


class _PoolEvolution:
    def __init__(
        self,
        fitter: CrossFitter,
        scores: ScoreSet,
        seen: np.ndarray,
        kinds: list[str],
        settings: Settings,
        budget: TimeBudget,
    ) -> None:
        self.joined: list[str] = []
        self.recipes = {name: Recipe(name) for name in kinds}
        self._fitter, self._founders, self._seen = fitter, scores, seen
        self._kinds, self._settings, self._budget = kinds, settings, budget
        self._rng = np.random.default_rng(settings.seed)
        self._fitness: dict[str, float] = {}
        self._folds = [
            fold for fold in range(len(fitter.splits)) if fitter.finished(scores.names[:1], [fold])
        ]
        watched = [fold for fold in self._folds if seen[fitter.splits.pairs[fold][1]].any()]
        self._rounds = [part.tolist() for part in np.array_split(watched, _ROUNDS) if len(part)]
        self._rivals = [deque[float](maxlen=_RIVALS) for _ in self._rounds]
        self._brood = deque[BuiltIn]()  # bred, and yet to be judged

    def run(self) -> None:
        fitter, dataset, rows = self._fitter, self._fitter.dataset, np.flatnonzero(self._seen)
        self._formula, self._patience = self._best_blend(), _PATIENCE
        if self._spare_seconds() <= 0:
            return
        self._importance = feature_importance(
            dataset.features, dataset.y, dataset.target.n_outputs, rows
        )
        for turn in range(CHILDREN):
            self._settings.progress("Evolving the pool", turn, CHILDREN)
            if not self._patience or self._spare_seconds() <= 0:
                break
            for _ in range(min(LAG, CHILDREN - turn) - len(self._brood)):
                self._breed()
            self._patience -= 1
            if self._brood:
                fitter.runner.workers.foresee(self._likely_jobs)
                self._judge(self._brood[0])
        self._settings.progress("Evolving the pool", CHILDREN, CHILDREN)

    def scores_of(self, names: list[str], folds: list[int] | None = None) -> ScoreSet:
        scores = self._fitter.score_set(names, folds or self._folds)
        kept = np.where(scores.scored, self._founders.folds, -1).astype(np.int32)
        return replace(scores, folds=kept)

    def _sample(self, names: list[str], folds: list[int] | None = None) -> SearchData:
        scores = self.scores_of(names, folds)
        return sample_of(scores, np.flatnonzero(self._seen & scores.scored))

    def _best_blend(self) -> Blend:
        sample = self._sample([*self._founders.names, *self.joined])
        return Seeder(sample).blends(self._settings.cost_limit)[0]

    def _likely_jobs(self) -> list[Job]:
        """Children beyond the patience that is left are judged only if another is taken."""
        fitter, brood, first = self._fitter, list(self._brood), self._rounds[0]
        sure, unsure = brood[: self._patience + 1], brood[self._patience + 1 :]
        members = [fitter.learners[name] for name in self._formula.learners()]
        return [
            *(job for child in sure for job in fitter.likely_jobs([child], first)),
            *fitter.likely_jobs(sure, self._folds),
            *fitter.likely_jobs(members, [ALL_ROWS]),
            *fitter.likely_jobs(unsure, self._folds),
        ]

    def _breed(self) -> None:
        """A new recipe that there is time to try, if a few draws find one."""
        for _ in range(_DRAWS):
            if (recipe := self._child()) not in self.recipes.values():
                child = recipe.learner(self._name(recipe.kind))
                if self._has_time_for(child, recipe.kind):
                    self.recipes[child.name] = recipe
                    self._brood.append(child)
                    return

    def _has_time_for(self, child: BuiltIn, kind: str) -> bool:
        """The guess from sizes is corrected by the pace of the learner that it varies."""
        base = self._fitter.learners[kind]
        assert isinstance(base, BuiltIn)
        a_fold = (self._fitter.first_fold_seconds(kind) or 0) * child.effort / base.effort
        return _SAFETY * a_fold * (len(self._folds) + 2) < self._spare_seconds()

    def _name(self, kind: str) -> str:
        taken = {*self.recipes, *self._fitter.learners}
        names = (f"{kind}_{number}" for number in range(2, len(taken) + 3))
        return next(name for name in names if name not in taken)

    def _child(self) -> Recipe:
        rng = self._rng
        runners_up = sorted(self._fitness, key=self._fitness.__getitem__)[-_RUNNERS_UP:]
        members = [name for name in self._formula.learners() if name in self.recipes]
        parents = 2 * members + [name for name in runners_up if self._fitness[name] > 0]
        if not parents or rng.random() < _IMMIGRATION:
            parents = [kind for kind in self._kinds if kind in GENES] or self._kinds
        first, second = (self.recipes[parents[i]] for i in rng.integers(len(parents), size=2))
        child = first.crossed(second, rng) if rng.random() < _CROSSOVER else first
        return child.mutated(self._importance, rng) if child in self.recipes.values() else child

    def _judge(self, child: BuiltIn) -> None:
        """One that wins its race is scored on the other folds too, unseen, and joins the pool."""
        fitter, name = self._fitter, child.name
        in_time = self._has_time_for(child, self.recipes[name].kind)
        joins = in_time and self._wins_race(child) and self._scored(child, self._folds)
        self._brood.popleft()
        if not joins:
            fitter.forget([name])
            fitter.learners.pop(name, None)
            return
        self.joined.append(name)
        self._formula = self._best_blend()
        if name in self._formula.learners():
            self._patience = _PATIENCE
            for rivals in self._rivals:  # their gains were over another formula
                rivals.clear()
            while self._brood:  # bred anew, so that the newcomer has offspring at once
                del self.recipes[self._brood.pop().name]

    def _wins_race(self, child: BuiltIn) -> bool:
        """Whether it saves enough on all the search's rows."""
        name, folds = child.name, list[int]()
        for more, rivals in zip(self._rounds, self._rivals, strict=True):
            folds += more
            if not self._scored(child, folds):
                return False
            sample = self._sample([*self._formula.learners(), name], folds)
            if not self._settings.cost_limit.on(sample.scores)([name]):
                return False
            rivals.append(gain := gains(sample, self._formula, [name])[name])
            self._fitness[name] = gain / len(sample.scores)
            price = max(_LEAST_NATS, _LEAST_SHARE * self._formula.loss)
            price *= 1 if more is self._rounds[-1] else 0.5 / len(self._rounds)
            seconds = self._fitter.projected([child], [*self._folds, ALL_ROWS])
            if gain <= price or gain < np.median(rivals) or seconds >= self._spare_seconds():
                return False
        return True

    def _scored(self, child: BuiltIn, folds: list[int]) -> bool:
        budget = self._budget.at_most(self._spare_seconds())
        return bool(self._fitter.complete([child], folds, budget))

    def _spare_seconds(self) -> float:
        if self._budget.expired():
            return 0.0
        learners = [self._fitter.learners[name] for name in self._formula.learners()]
        refits = _SAFETY * self._fitter.projected(learners, [ALL_ROWS])
        return self._budget.remaining() - refits
