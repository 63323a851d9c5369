"""The searches for a formula: the guarded default, the published one, and the glass box alone."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evoensemble._budget import TimeBudget
from evoensemble._errors import InputError
from evoensemble._process_wide import one_thread
from evoensemble._progress import silent
from evoensemble.data._score_set import ScoreSet
from evoensemble.data._splits import Split
from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import score
from evoensemble.metrics._metric import Predictions
from evoensemble.search._holdout import subsample, usable_rows
from evoensemble.search._search import Entry, SearchResult
from evoensemble.search.fusion._cost_limit import CostLimit, require_affordable
from evoensemble.search.fusion._front import Point, other_points
from evoensemble.search.fusion._guarded import (
    FIT_CELLS,
    HURRIED_CELLS,
    GuardedResult,
    fuse_guarded,
    glass_alone,
    rows_for,
)
from evoensemble.search.fusion._newcomers import admitted
from evoensemble.search.fusion._paper import Fitness, fuse_as_published
from evoensemble.search.fusion._predict import predictions_of
from evoensemble.search.fusion._rivals import rivals
from evoensemble.search.fusion._settings import Settings

MAX_LEARNERS = 1000

# More held-out rows than this would only shave a standard error that is small already.
_ENOUGH_ROWS = 20_000
_ENOUGH_OF_EACH_CLASS = 200
_LEAST_ROWS = 100  # even if the time is up: fewer say nothing, and folds so small are quick
_TIME_MARGIN = 1.5  # folds vary, and the summary comes after them


@dataclass(frozen=True, eq=False)
class FusionSearch:
    """All but `settings` is for the estimate, and set by `for_estimate`."""

    settings: Settings
    limits: Sequence[CostLimit] = ()  # of the menu's other points
    most_rows: tuple[int, int] = (0, 0)  # on either side of an outer split
    wanted: tuple[int, ...] = ()  # held-out rows of each class

    def checked(self, scores: ScoreSet) -> ScoreSet:
        """The rows that have a score and a weight, if a formula can be learnt from them."""
        if len(scores.names) > MAX_LEARNERS:
            raise InputError(
                f"There are {len(scores.names)} learners; the limit is {MAX_LEARNERS}."
            )
        if self.settings.max_latency is not None:
            require_affordable(self.blendable(scores), self.settings.max_latency)
        scores = usable_rows(scores, self.settings.seed)
        if not len(scores):
            raise InputError("No row has both a score and a weight above zero.")
        return replace(
            scores, y=np.require(scores.y, np.int32 if scores.classes else np.float64, ["C", "W"])
        )

    def fit(self, scores: ScoreSet, budget: TimeBudget, seed: int) -> SearchResult[Parts]:
        settings, scores = replace(self.settings, seed=seed), self.blendable(scores)
        if settings.newcomers:  # here, so that every outer fold repeats their guard
            scores = admitted(scores, settings)
        return self._fit(scores, settings, budget)

    def blendable(self, scores: ScoreSet) -> ScoreSet:
        """The glass box is only for the menu, unless a constraint has left few other learners."""
        aside = self.settings.offers_glass and not self.settings.monotone
        return scores.of_learners(scores.names[:-1]) if aside else scores

    def other_points(
        self, result: SearchResult[Parts], scores: ScoreSet, budget: TimeBudget
    ) -> list[Point]:
        points = other_points(result, self.blendable(scores), budget)
        if self.settings.offers_glass:
            points.append(Point(CostLimit(1, glass=True), glass_alone(scores, self.settings)))
        return points

    def predict(self, combiner: Parts, scores: ScoreSet) -> Predictions:
        return predictions_of(combiner, scores)

    def for_estimate(self, scores: ScoreSet, limits: Sequence[CostLimit], hurried: bool) -> Self:
        """A shorter search, since it runs again on every outer fold."""
        half = -(-self.settings.generations // 2)
        settings = replace(self.settings, generations=half, brief=True, progress=silent)
        most = self._rows_of_use(scores), _ENOUGH_ROWS + _ENOUGH_ROWS // 20
        few = rows_for(HURRIED_CELLS, scores)
        wanted = tuple(np.minimum(np.bincount(scores.class_indices), _ENOUGH_OF_EACH_CLASS))
        return type(self)(settings, limits, (few, few) if hurried else most, wanted)

    def baselines(self, train: ScoreSet, test: ScoreSet) -> Mapping[Entry, Predictions]:
        return rivals(self.blendable(train), self.blendable(test), self.settings)

    def alternatives(
        self, result: SearchResult[Parts], train: ScoreSet, budget: TimeBudget, seed: int
    ) -> Mapping[Hashable, Parts]:
        if not isinstance(result, GuardedResult):
            return {}
        return {
            limit: glass_alone(train, self.settings) if limit.glass else result.blender.parts(limit)
            for limit in self.limits
        }

    def apart(self, scores: ScoreSet, split: Split) -> tuple[ScoreSet, ScoreSet]:
        seed = self.settings.seed
        train, test = (
            subsample(scores, most, seed, rows)
            for most, rows in zip(self.most_rows, split, strict=True)
        )
        return usable_rows(train, seed), test  # a lone fold is divided, for the guard

    def is_enough(self, held_out: np.ndarray, budget: TimeBudget, fold_seconds: float) -> bool:
        classes = held_out if held_out.dtype.kind == "i" else np.zeros(len(held_out), np.intp)
        counts = np.bincount(classes, minlength=len(self.wanted))
        if len(held_out) >= _ENOUGH_ROWS and (counts >= self.wanted).all():
            return True
        return len(held_out) >= _LEAST_ROWS and budget.expired(_TIME_MARGIN * fold_seconds)

    def _fit(self, scores: ScoreSet, settings: Settings, budget: TimeBudget) -> SearchResult[Parts]:
        raise NotImplementedError

    def _rows_of_use(self, scores: ScoreSet) -> int:
        return len(scores)


class GuardedFusion(FusionSearch):
    def _fit(self, scores: ScoreSet, settings: Settings, budget: TimeBudget) -> SearchResult[Parts]:
        return fuse_guarded(scores, settings, budget)

    def _rows_of_use(self, scores: ScoreSet) -> int:
        """It samples a large table anyway, so there is no need to copy it all."""
        return 2 * rows_for(FIT_CELLS, scores)


class GlassFusion(FusionSearch):
    def _fit(self, scores: ScoreSet, settings: Settings, budget: TimeBudget) -> SearchResult[Parts]:
        return SearchResult(glass_alone(scores, settings), "glass")


class PublishedFusion(FusionSearch):
    def _fit(self, scores: ScoreSet, settings: Settings, budget: TimeBudget) -> SearchResult[Parts]:
        if settings.max_latency is not None:
            scores = scores.of_learners(_best_that_fit_together(scores, settings))
        return fuse_as_published(scores, settings, budget)


def fusion_search(settings: Settings) -> FusionSearch:
    kinds = {"guarded": GuardedFusion, "glass": GlassFusion}
    return kinds.get(settings.method, PublishedFusion)(settings)


def fuse(scores: ScoreSet, settings: Settings) -> SearchResult[Parts]:
    """One search, with no time limit and no estimate."""
    search = fusion_search(settings)
    with one_thread():  # threaded BLAS sums in an order that varies with the machine
        return search.fit(search.checked(scores), TimeBudget(), settings.seed)


def _best_that_fit_together(scores: ScoreSet, settings: Settings) -> list[str]:
    """The published method knows no costs, so any formula over its learners must be affordable."""
    merits = Fitness(scores, settings)([score(name) for name in scores.names])
    allows, kept = CostLimit(latency=settings.max_latency).on(scores), list[str]()
    for index in np.argsort(-merits, kind="stable"):
        if allows([*kept, scores.names[index]]):
            kept.append(scores.names[index])
    return kept
