"""Fitting learners to bags, each (fold, slot, learner) once, on the scores package's workers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evoensemble._errors import listing, notify
from evoensemble.crossfit._bag_job import BagFit, BagJob, Round
from evoensemble.crossfit._cross_fitter import by_reason, report_dropped
from evoensemble.crossfit._jobs import ALL_ROWS, Dropped, Job, Table
from evoensemble.crossfit._pacing import first_folds, other_folds
from evoensemble.crossfit._run import Runner
from evoensemble.learners._protocol import Learner


class Scored(NamedTuple):
    fits: dict[str, list[BagFit]]
    n_rounds: int  # the first so many were finished
    skipped: dict[str, str]


@dataclass(frozen=True, eq=False)
class Bags:
    """With `as_published`, the learners of a slot share its bag, and only their labels are kept."""

    runner: Runner
    as_published: bool

    @property
    def table(self) -> Table:
        return self.runner.table

    @property
    def seed(self) -> int:
        return self.table.seed

    def score(
        self,
        learners: Sequence[Learner],
        rounds: Sequence[Round],
        until: float = math.inf,
        least_rounds: int = 1,
        final_bags: int = 0,
        enough_rounds: int | None = None,
    ) -> Scored:
        """Every learner on the same rounds, as far as there is time. At least one finishes.

        Time is left to refit `final_bags` bags of a few learners.
        """
        runner, by_name = self.runner, {learner.name: learner for learner in learners}
        plan = {
            name: [self._job(learner, index, work) for index, work in enumerate(rounds)]
            for name, learner in by_name.items()
        }

        def error(name: str) -> float:
            return _error(runner.done[name][0].result, self.table.y)

        runner.announce("scoring", [job for jobs in plan.values() for job in jobs])
        if until < math.inf:
            first_folds(runner, plan, until, least_rounds)
        n_rounds = other_folds(
            runner,
            plan,
            until,
            ranking=lambda: sorted((n for n in plan if n not in runner.dropped), key=error),
            final_job=lambda n: self._final(by_name[n], range(final_bags)) if final_bags else None,
            least_folds=min(least_rounds, len(rounds)),
            enough_folds=enough_rounds,
        )
        runner.report(over=True)
        fits = {name: own for name in plan if (own := self._fits(name, range(n_rounds)))}
        dropped = {name: runner.dropped[name] for name in plan if name in runner.dropped}
        return Scored(fits, n_rounds, report_dropped(dropped, bool(fits)))

    def affordable_bags(self, learner: Learner, most: int, seconds: float) -> int:
        """How many of a scored learner's final bags take no longer than this."""
        a_bag = self.runner.projected(self._final(learner, range(1))) / self.runner.workers.n_slots
        return most if a_bag * most <= seconds else int(seconds / a_bag)

    def final_fits(self, slots: Mapping[Learner, Sequence[int]]) -> dict[str, list[BagFit]]:
        """Fit each learner to these slots' bags of all the rows, or take its first round's bags."""
        runner = self.runner
        jobs = [self._final(each, own) for each, own in slots.items()]
        for job in jobs:  # a projection for other slots may have found those in the cache
            runner.reconsider(job)
        jobs = runner.cheapest_first(jobs)[::-1]
        stand_ins = {each.name: self._stand_ins(each.name, own) for each, own in slots.items()}
        runner.announce("refitting", jobs)
        runner.run([job for job in jobs if not stand_ins[job.learner.name]], grace=math.inf)
        if late := sorted(job.learner.name for job in runner.run_last(jobs)):
            notify(
                f"there was no time to refit {listing(late, 20)} on all the rows, so the model "
                "uses bags of one fold's training rows"
            )
        runner.report(over=True)
        fits = {n: stand_ins[n] if n in late else self._fits(n, [ALL_ROWS]) for n in stand_ins}
        failed = {name: runner.dropped[name] for name, own in fits.items() if not own}
        for reason, names in by_reason(failed).items():
            notify(f"learner {names} failed on its final bags, which have no vote: {reason}")
        return {name: own for name, own in fits.items() if own}

    def _job(self, learner: Learner, index: int, work: Round) -> Job:
        keep = work.fold == ALL_ROWS or index == 0
        return BagJob(learner, index, keep, work=work, published=self.as_published)

    def _final(self, learner: Learner, slots: Sequence[int]) -> Job:
        return self._job(learner, ALL_ROWS, Round(ALL_ROWS, slots, None, np.arange(0)))

    def _stand_ins(self, name: str, slots: Sequence[int]) -> list[BagFit]:
        first = self.runner.done[name].get(0)
        kept = [one for one in first.result if isinstance(one, BagFit)] if first else []
        kept = [one for one in kept if one.member is not None]
        by_slot = {one.slot: one for one in kept}
        return [by_slot.get(s, kept[s % len(kept)])._replace(slot=s) for s in slots if kept]

    def _fits(self, name: str, indices: Sequence[int]) -> list[BagFit]:
        """A learner that fitted no bag is dropped."""
        if name in self.runner.dropped:
            return []
        results = [one for index in indices for one in self.runner.done[name][index].result]
        failures = [one for one in results if isinstance(one, Dropped)]
        if len(failures) == len(results):
            self.runner.dropped[name] = failures[0]
        elif failures:
            notify(
                f"learner {name!r} failed on {len(failures)} of {len(results)} bags, which "
                f"have no vote: {failures[0].reason}"
            )
        return [one for one in results if isinstance(one, BagFit)]


def _error(results: Sequence[BagFit | Dropped], y: np.ndarray) -> float:
    fits = [one for one in results if isinstance(one, BagFit) and len(one.rows)]
    labels = (fit.scores if fit.scores.ndim == 1 else fit.scores.argmax(axis=1) for fit in fits)
    errors = [np.mean(own != y[fit.rows]) for own, fit in zip(labels, fits, strict=True)]
    return float(np.mean(errors)) if errors else 1.0
