"""One learner on the bags of one round."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evoensemble._budget import stopwatch
from evoensemble.crossfit._jobs import (
    ALL_ROWS,
    Dropped,
    Fitted,
    Job,
    Workload,
    fit_seed,
    is_built_in,
)
from evoensemble.data._features import Features
from evoensemble.learners._bagged import BagFit, Bagged, Round, draw_bag, weighty
from evoensemble.learners._protocol import Learner, NotApplicable
from evoensemble.learners._user import UserLearner
from evoensemble.model._votes import member_outputs, vote_of


def bag_of(rows: np.ndarray, seed: int, fold: int, slot: int, owner: str = "") -> np.ndarray:
    """Every fold has bags of its own, so a lucky pair in one says nothing of the next."""
    return draw_bag(rows, fit_seed(seed, f"bag/{slot}/{owner}", fold))


def member_seed(seed: int, name: str, fold: int, slot: int) -> int:
    return fit_seed(seed, f"fit/{slot}/{name}", fold)


def seconds_a_bag(learner: Learner, features: Features, n_classes: int) -> float | None:
    """A guess from sizes alone. Of a user's estimator nothing is known."""
    guess = getattr(learner, "seconds_a_bag", None) or getattr(learner, "expected_seconds", None)
    return None if guess is None else guess(features, n_classes)


@dataclass(frozen=True, eq=False, kw_only=True)
class BagJob(Job):
    """Its `fold` is the round's place among the others."""

    work: Round
    published: bool

    def size(self, workload: Workload) -> float:
        train = self.work.train
        return len(self.work.slots) * (1 if train is None else len(train) / len(workload.y))

    def expected_seconds(self, workload: Workload) -> float | None:
        seconds = seconds_a_bag(self.learner, workload.features, workload.n_classes)
        return None if seconds is None else seconds * self.size(workload)

    def cache_keys(self, workload: Workload) -> list[tuple[Any, ...]]:
        """Each bag has an entry of its own, so that other rounds of the same bags find them."""
        fold, slots, train, scored = self.work
        return [("bag", self.published, fold, slot, train, scored) for slot in slots]

    def cache_entries(self, fit: Fitted) -> list[list[Any]]:
        seconds = fit.fit_seconds / len(fit.result)

        def forms(one: BagFit) -> list[Any]:
            bare = [] if one.fold == ALL_ROWS else [one._replace(member=None)]
            return [(tuple(form), seconds) for form in (one, *bare)]

        return [forms(one) if isinstance(one, BagFit) else [] for one in fit.result]

    def from_entries(self, entries: list[Any]) -> Fitted:
        fits = [BagFit(*fields) for fields, _ in entries]
        return Fitted(fits, "probability", sum(seconds for _, seconds in entries))

    def _attempt(self, learner: Learner, workload: Workload) -> Fitted:
        elapsed, results = stopwatch(), list[BagFit | Dropped]()
        for slot in self.work.slots:
            try:
                results.append(self._one(learner, workload, slot))
            except NotApplicable:
                raise
            except Exception as error:
                results.append(Dropped.by(error))
        return Fitted(results, "probability", elapsed())

    def _one(self, learner: Learner, workload: Workload, slot: int) -> BagFit:
        fold, _, train, rows = self.work
        features, y, weights = workload.features_for(learner), workload.y, workload.weights
        train = weighty(np.arange(len(y)) if train is None else train, weights)
        bag = bag_of(train, workload.seed, fold, slot, "" if self.published else learner.name)
        seed = member_seed(workload.seed, learner.name, fold, slot)
        if isinstance(learner, Bagged):
            bag = learner.shortened(bag)
            member = learner.fit_bag(workload.prepared, bag, seed)
        elif (workload.n_classes == 1 or features.monotone) and is_built_in(learner):
            # Copies of a row on both sides of its inner splits would make it overfit.
            drawn, counts = np.unique(bag, return_counts=True)
            weights = counts * (1.0 if weights is None else weights[drawn])
            member = learner.fit(features.take(drawn), y[drawn], weights, workload.n_classes, seed)
        else:
            weights = None if weights is None else weights[bag]
            member = learner.fit(features.take(bag), y[bag], weights, workload.n_classes, seed)
        if fold == ALL_ROWS:
            rows = rows[np.bincount(bag, minlength=len(y))[rows] == 0]
        scores = np.zeros((0, workload.n_classes))
        if len(rows):
            test = features.take(rows)
            try:
                scores = member_outputs(member, test, workload.n_classes)
            except Exception:
                # The only gap or rare category may lie in rows that the bag did not draw.
                if isinstance(learner, UserLearner) and (other := learner.on_encoded_input(test)):
                    return self._one(other, workload, slot)
                raise
        if workload.n_classes > 1:
            scores = (
                vote_of(scores).astype(np.int32) if self.published else scores.astype(np.float32)
            )
        return BagFit(fold, slot, rows, scores, member if self.keep else None)
