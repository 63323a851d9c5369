"""Fitting learners to bags, each (fold, slot, learner) once, on the scores package's workers."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from evoensemble._errors import InputError, notify
from evoensemble.bagging._committee import member_probabilities
from evoensemble.learners._bagged import Bagged, draw_bag, prepare_for_bags, weighty
from evoensemble.learners._built_in import BuiltIn
from evoensemble.learners._protocol import Learner, Predictor, StepsAside
from evoensemble.learners._user import UserLearner
from evoensemble.scores._jobs import ALL_ROWS, Dropped, Fitted, Job, Ledger, Progress, fit_seed
from evoensemble.scores._out_of_fold import by_reason
from evoensemble.scores._run import run_all, run_until
from evoensemble.tables._features import Features

# A classic learner releases the GIL, and its guessed time is close. So threads, and a run that
# cannot be stopped, suit this many times more of its work than of other learners'.
_CLASSIC_TRUST = 4


class Round(NamedTuple):
    """Bags drawn from `train`. Each scores the rows of `scored` that it did not draw."""

    fold: int
    slots: Sequence[int]
    train: np.ndarray
    scored: np.ndarray


class BagFit(NamedTuple):
    fold: int
    slot: int
    rows: np.ndarray
    scores: np.ndarray  # a label for each row if the run wants votes, else probabilities
    member: Predictor | None  # kept if the bag was drawn from all rows


@dataclass(frozen=True, eq=False)
class Bags:
    """What all the fits of a run share.

    With `as_published`, the learners of a slot share its bag, and only their labels are kept.
    """

    features: Features
    y: np.ndarray
    weights: np.ndarray | None
    n_classes: int
    seed: int
    as_published: bool
    n_workers: int = 1
    progress: Progress | None = None

    def fit(
        self, plan: Mapping[Learner, Sequence[Round]], stage: str, deadline: float | None = None
    ) -> tuple[dict[str, list[BagFit]], dict[str, Dropped]]:
        """The fits of each learner that finished and fitted any bag, and why the others did not."""
        jobs = [
            job for learner in plan for job in self._jobs(learner, plan[learner], deadline is None)
        ]
        ledger = _BagLedger(jobs, stage, self.progress)
        if deadline is None:
            run_all(ledger, self.n_workers if len(jobs) > 1 else 1)
        else:
            run_until(ledger, self.n_workers, deadline)
        fits, dropped = {}, dict(ledger.dropped)
        for name in ledger.finished:
            results = [
                one for _, done in sorted(ledger.fitted[name].items()) for one in done.result
            ]
            failures = [one for one in results if isinstance(one, Dropped)]
            if len(failures) == len(results):
                dropped[name] = failures[0]
                continue
            fits[name] = [one for one in results if isinstance(one, BagFit)]
            if failures:
                notify(
                    f"learner {name!r} failed on {len(failures)} of {len(results)} bags, which "
                    f"have no vote: {failures[0].reason}"
                )
        return fits, {name: dropped[name] for name in ledger.jobs if name in dropped}

    def score(
        self, learners: Sequence[Learner], rounds: Sequence[Round], deadline: float | None
    ) -> tuple[dict[str, list[BagFit]], dict[str, str]]:
        """Every learner on the same rounds. At least one of them finishes."""
        fits, dropped = self.fit(dict.fromkeys(learners, rounds), "scoring", deadline)
        reasons = by_reason(dropped)
        if not fits:
            causes = "; ".join(f"{names}: {reason}" for reason, names in reasons.items())
            raise InputError(f"no learner could be fitted: {causes}")
        for reason, names in reasons.items():
            notify(f"left out learner {names}: {reason}")
        return fits, {name: drop.reason for name, drop in dropped.items()}

    def final_fits(self, slots: Mapping[Learner, Sequence[int]]) -> dict[str, list[BagFit]]:
        """Fit each learner to these slots' bags of all the rows."""
        rows, nothing = np.arange(len(self.y)), np.arange(0)
        plan = {each: [Round(ALL_ROWS, own, rows, nothing)] for each, own in slots.items()}
        fits, dropped = self.fit(plan, "refitting") if plan else ({}, {})
        for reason, names in by_reason(dropped).items():
            notify(f"learner {names} failed on its final bags, which have no vote: {reason}")
        return fits

    def _jobs(self, learner: Learner, rounds: Sequence[Round], unhurried: bool) -> Iterator[Job]:
        """A job costs milliseconds, as a classic fit does, so those rounds go in batches."""
        features, size = self.features, 1
        if isinstance(learner, Bagged | BuiltIn):
            features = replace(features, source=None)
        if isinstance(learner, Bagged) and unhurried:
            size = -(-len(rounds) // self.n_workers)
        shared = features, self.y, self.weights, self.n_classes, self.seed
        for start in range(0, len(rounds), size):
            batch = rounds[start : start + size]
            yield _BagJob(learner, start, None, *shared, rounds=batch, published=self.as_published)


def bag_of(rows: np.ndarray, seed: int, fold: int, slot: int, owner: str = "") -> np.ndarray:
    """Every fold has bags of its own, so a lucky pair in one says nothing of the next."""
    return draw_bag(rows, fit_seed(seed, f"bag/{slot}/{owner}", fold))


def member_seed(seed: int, name: str, fold: int, slot: int) -> int:
    return fit_seed(seed, f"fit/{slot}/{name}", fold)


def seconds_a_bag(learner: Learner, features: Features, n_classes: int) -> float | None:
    """A guess from sizes alone. Of a user's estimator nothing is known."""
    if isinstance(learner, Bagged):
        return learner.seconds_a_bag(features, n_classes)
    return learner.expected_seconds(features, n_classes) if isinstance(learner, BuiltIn) else None


@dataclass(frozen=True, eq=False, kw_only=True)
class _BagJob(Job):
    """One learner on the bags of some rounds. Its `fold` only orders it among the jobs."""

    rounds: Sequence[Round]
    published: bool

    def _attempt(self, learner: Learner) -> Fitted:
        started, fit = time.perf_counter(), self._fitter(learner)
        results: list[BagFit | Dropped] = []
        for work in self.rounds:
            for slot in work.slots:
                try:
                    results.append(self._one(learner, fit, work, slot))
                except StepsAside:
                    raise
                except Exception as error:
                    results.append(Dropped.by(error))
        return Fitted(results, "probability", time.perf_counter() - started)

    def _fitter(self, learner: Learner) -> Callable[[np.ndarray, int], Predictor]:
        if isinstance(learner, Bagged):
            prepared = prepare_for_bags(self.features, self.y, self.weights, self.n_classes)
            return partial(learner.fit_bag, prepared)

        def fit(bag: np.ndarray, seed: int) -> Predictor:
            weights = None if self.weights is None else self.weights[bag]
            return learner.fit(self.features.take(bag), self.y[bag], weights, self.n_classes, seed)

        return fit

    def _one(
        self,
        learner: Learner,
        fit: Callable[[np.ndarray, int], Predictor],
        work: Round,
        slot: int,
    ) -> BagFit:
        fold, rows, owner = work.fold, work.scored, "" if self.published else learner.name
        bag = bag_of(weighty(work.train, self.weights), self.seed, fold, slot, owner)
        bag = learner.shortened(bag) if isinstance(learner, Bagged) else bag
        member = fit(bag, member_seed(self.seed, learner.name, fold, slot))
        if fold == ALL_ROWS:
            rows = rows[np.bincount(bag, minlength=len(self.y))[rows] == 0]
        scores = np.zeros((0, self.n_classes))
        if len(rows):
            test = self.features.take(rows)
            try:
                scores = member_probabilities(member, test, self.n_classes)
            except Exception:
                # The only gap or rare category may lie in rows that the bag did not draw.
                if isinstance(learner, UserLearner) and (other := learner.on_encoded_input(test)):
                    return self._one(other, self._fitter(other), work, slot)
                raise
        kept = scores.argmax(axis=1).astype(np.int32) if self.published else np.float32(scores)
        return BagFit(fold, slot, rows, np.asarray(kept), member if fold == ALL_ROWS else None)


class _BagLedger(Ledger):
    def expected_seconds(self, name: str) -> float | None:
        jobs = [job for job in self.jobs[name] if isinstance(job, _BagJob)]
        learner = jobs[0].learner
        seconds = seconds_a_bag(learner, jobs[0].features, jobs[0].n_classes)
        if seconds is None:
            return None
        total = seconds * sum(len(work.slots) for job in jobs for work in job.rounds)
        return total / _CLASSIC_TRUST if isinstance(learner, Bagged) else total
