"""Fitting learners to bags, each (fold, slot, learner) once."""

from collections.abc import Mapping, Sequence

import numpy as np

from evoensemble._budget import TimeBudget
from evoensemble._errors import listing, notify
from evoensemble.crossfit._bag_job import BagJob, seconds_a_bag
from evoensemble.crossfit._cross_fitter import CrossFitter, by_reason
from evoensemble.crossfit._jobs import ALL_ROWS, Dropped, Job
from evoensemble.crossfit._pacing import run_paced
from evoensemble.learners._bagged import BagFit, Round
from evoensemble.learners._protocol import Learner

BagFits = dict[str, list[BagFit]]


class Bags:
    """A fitter's jobs, where a round of bags takes the place of a fold.

    With `as_published`, the learners of a slot share its bag, and only their labels are kept.
    `unfit` says why any others were never tried.
    """

    def __init__(
        self,
        fitter: CrossFitter,
        learners: Sequence[Learner],
        as_published: bool,
        unfit: Mapping[str, str] | None = None,
    ) -> None:
        self.unfit = dict(unfit or {})
        self.fitter, self.as_published, self._runner = fitter, as_published, fitter.runner
        self.learners = fitter.learners
        self.learners |= {learner.name: learner for learner in learners}

    def score(
        self,
        rounds: Sequence[Round],
        budget: TimeBudget,
        least_rounds: int = 1,
        final_bags: int = 0,
        enough_rounds: int | None = None,
    ) -> tuple[BagFits, int]:
        """Every learner on the same rounds, and how many there was time for: at least the first.

        Time is left to refit `final_bags` bags of a few learners.
        """
        runner = self._runner
        plan = {
            name: [self._job(name, index, work) for index, work in enumerate(rounds)]
            for name in self.learners
        }

        def error(name: str) -> float:
            return _error(runner.done[name][0].result, self.fitter.dataset.y)

        n_rounds = run_paced(
            runner,
            plan,
            budget,
            ranking=lambda: sorted((n for n in plan if n not in runner.dropped), key=error),
            final_job=lambda name: self._final(name, range(final_bags)) if final_bags else None,
            least_folds=least_rounds,
            enough_folds=enough_rounds,
        )
        fits = {name: own for name in plan if (own := self._fits(name, range(n_rounds)))}
        self.fitter.report_skipped(bool(fits))
        return fits, n_rounds

    def effort_spent(self) -> float:
        """A guess at the seconds of all the bags so far, which no clock has swayed."""
        sizes = self.fitter.dataset.features, self.fitter.dataset.target.n_outputs
        return sum(
            (seconds_a_bag(learner, *sizes) or 0) * len(fit.result)
            for name, learner in self.learners.items()
            for fit in self._runner.done[name].values()
        )

    def affordable_bags(self, name: str, most: int, seconds: float) -> int:
        """How many of a scored learner's final bags take no longer than this."""
        a_bag = self._runner.projected(self._final(name, range(1))) / self._runner.workers.n_slots
        return most if a_bag * most <= seconds else int(seconds / a_bag)

    def refit(self, slots: Mapping[str, Sequence[int]]) -> BagFits:
        """Fit each learner to these slots' bags of all the rows, or take its first round's bags."""
        runner, jobs = self._runner, [self._final(name, own) for name, own in slots.items()]
        for job in jobs:  # a projection for other slots may have found those in the cache
            runner.reconsider(job)
        stand_ins = {name: self.of_first_round(name, own) for name, own in slots.items()}
        if late := runner.run_final(jobs, [name for name in slots if stand_ins[name]]):
            notify(
                f"there was no time to refit {listing(late, 20)} on all the rows, so the model "
                "uses bags of one fold's training rows"
            )
        fits = {n: stand_ins[n] if n in late else self._fits(n, [ALL_ROWS]) for n in stand_ins}
        failed = {name: runner.dropped[name] for name, own in fits.items() if not own}
        for reason, names in by_reason(failed).items():
            notify(f"learner {names} failed on its final bags, which have no vote: {reason}")
        return {name: own for name, own in fits.items() if own}

    def _job(self, name: str, index: int, work: Round) -> Job:
        keep = work.fold == ALL_ROWS or index == 0
        return BagJob(self.learners[name], index, keep, work=work, published=self.as_published)

    def _final(self, name: str, slots: Sequence[int]) -> Job:
        return self._job(name, ALL_ROWS, Round(ALL_ROWS, slots, None, np.arange(0)))

    def of_first_round(self, name: str, slots: Sequence[int]) -> list[BagFit]:
        first = self._runner.done[name].get(0)
        kept = [one for one in first.result if isinstance(one, BagFit)] if first else []
        kept = [one for one in kept if one.member is not None]
        by_slot = {one.slot: one for one in kept}
        return [by_slot.get(s, kept[s % len(kept)])._replace(slot=s) for s in slots if kept]

    def _fits(self, name: str, indices: Sequence[int]) -> list[BagFit]:
        """A learner that fitted no bag is dropped."""
        if name in self._runner.dropped:
            return []
        results = [one for index in indices for one in self._runner.done[name][index].result]
        failures = [one for one in results if isinstance(one, Dropped)]
        if len(failures) == len(results):
            self._runner.dropped[name] = failures[0]
        elif failures:
            notify(
                f"learner {name!r} failed on {len(failures)} of {len(results)} bags, which "
                f"have no vote: {failures[0].reason}"
            )
        return [one for one in results if isinstance(one, BagFit)]


def _error(results: Sequence[BagFit | Dropped], y: np.ndarray) -> float:
    fits = [one for one in results if isinstance(one, BagFit) and len(one.rows)]
    if y.dtype.kind == "f":
        errors = [np.mean((fit.scores[:, 0] - y[fit.rows]) ** 2) for fit in fits]
        return float(np.mean(errors)) if errors else np.inf
    labels = (fit.scores if fit.scores.ndim == 1 else fit.scores.argmax(axis=1) for fit in fits)
    errors = [np.mean(own != y[fit.rows]) for own, fit in zip(labels, fits, strict=True)]
    return float(np.mean(errors)) if errors else 1.0
