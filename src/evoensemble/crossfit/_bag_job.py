"""One learner on the bags of one round."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from evoensemble.crossfit._cache import Cache
from evoensemble.crossfit._jobs import ALL_ROWS, Dropped, Fitted, Job, Table, fit_seed
from evoensemble.data._features import Features
from evoensemble.learners._bagged import Bagged, draw_bag, weighty
from evoensemble.learners._protocol import Learner, NotApplicable, Predictor
from evoensemble.learners._user import UserLearner
from evoensemble.model._committee import member_probabilities, vote_of


class Round(NamedTuple):
    """Bags drawn from `train`. Each scores the rows of `scored` that it did not draw."""

    fold: int
    slots: Sequence[int]
    train: np.ndarray | None  # None for all the rows
    scored: np.ndarray


class BagFit(NamedTuple):
    fold: int
    slot: int
    rows: np.ndarray
    scores: np.ndarray  # a label for each row if the run wants votes, else probabilities
    member: Predictor | None  # kept if the bag was drawn from all rows, or may have to stand in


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

    def size(self, table: Table) -> float:
        train = self.work.train
        return len(self.work.slots) * (1 if train is None else len(train) / len(table.y))

    def expected_seconds(self, table: Table) -> float | None:
        seconds = seconds_a_bag(self.learner, table.features, table.n_classes)
        return None if seconds is None else seconds * self.size(table)

    def recall(self, cache: Cache, table: Table) -> Fitted | None:
        """Each bag has an entry of its own, so that other rounds of the same bags find them."""
        results, seconds = list[BagFit | Dropped](), 0.0
        for slot in self.work.slots:
            if (entry := cache.read(self.learner, self._bag_identity(slot))) is None:
                return None
            results.append(BagFit(*entry[0]))
            seconds += entry[1]
        return Fitted(results, "probability", seconds)

    def store(self, cache: Cache, table: Table, fit: Fitted) -> None:
        seconds = fit.fit_seconds / len(fit.result)
        for one in fit.result:
            if isinstance(one, BagFit):
                identity = self._bag_identity(one.slot)
                stored = cache.write(self.learner, identity, (tuple(one), seconds))
                if not stored and one.fold != ALL_ROWS:
                    cache.write(self.learner, identity, (tuple(one._replace(member=None)), seconds))

    def _bag_identity(self, slot: int) -> tuple[Any, ...]:
        return "bag", self.published, self.work.fold, slot, self.work.train, self.work.scored

    def _attempt(self, learner: Learner, table: Table) -> Fitted:
        started, results = time.perf_counter(), list[BagFit | Dropped]()
        for slot in self.work.slots:
            try:
                results.append(self._one(learner, table, slot))
            except NotApplicable:
                raise
            except Exception as error:
                results.append(Dropped.by(error))
        return Fitted(results, "probability", time.perf_counter() - started)

    def _one(self, learner: Learner, table: Table, slot: int) -> BagFit:
        fold, _, train, rows = self.work
        features, y, weights = table.features_for(learner), table.y, table.weights
        train = weighty(np.arange(len(y)) if train is None else train, weights)
        bag = bag_of(train, table.seed, fold, slot, "" if self.published else learner.name)
        seed = member_seed(table.seed, learner.name, fold, slot)
        if isinstance(learner, Bagged):
            bag = learner.shortened(bag)
            member = learner.fit_bag(table.prepared, bag, seed)
        else:
            weights = None if weights is None else weights[bag]
            member = learner.fit(features.take(bag), y[bag], weights, table.n_classes, seed)
        if fold == ALL_ROWS:
            rows = rows[np.bincount(bag, minlength=len(y))[rows] == 0]
        scores = np.zeros((0, table.n_classes))
        if len(rows):
            test = features.take(rows)
            try:
                scores = member_probabilities(member, test, table.n_classes)
            except Exception:
                # The only gap or rare category may lie in rows that the bag did not draw.
                if isinstance(learner, UserLearner) and (other := learner.on_encoded_input(test)):
                    return self._one(other, table, slot)
                raise
        kept = vote_of(scores).astype(np.int32) if self.published else np.float32(scores)
        return BagFit(fold, slot, rows, np.asarray(kept), member if self.keep else None)
