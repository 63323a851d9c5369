"""Scoring learners out of fold, in as many steps as the caller likes, and the final fits."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from evoensemble._budget import TimeBudget
from evoensemble._errors import InputError, listing, notify
from evoensemble._progress import Progress, silent
from evoensemble.crossfit._cache import Cache
from evoensemble.crossfit._executor import Executor
from evoensemble.crossfit._jobs import ALL_ROWS, Dropped, Job, Workload, is_built_in, reads_features
from evoensemble.crossfit._pacing import LEADERS, refit_seconds, run_paced
from evoensemble.crossfit._run import Runner
from evoensemble.data._dataset import Dataset
from evoensemble.data._score_set import ScoreSet, zero_scores
from evoensemble.data._splits import Splits
from evoensemble.features._fitting import Addition
from evoensemble.learners._protocol import Learner, Predictor

_ROWS_TO_KEEP_FITS_FOR, _MOST_KEPT_FITS = 1_000, 10


class CrossFitter:
    """Runs every fit on one data set. Use it in a `with` block.

    Results are kept under the learners' names, so one name must always mean one learner. Without
    `splits` it can only refit, or fit bags.
    """

    def __init__(
        self,
        dataset: Dataset,
        splits: Splits | None = None,
        budget: TimeBudget | None = None,
        executor: Executor | None = None,
        cache: Cache | None = None,
        *,
        seed: int = 0,
        progress: Progress = silent,
        additions: Mapping[int, Addition] | None = None,
    ) -> None:
        self.dataset, self.seed, self.budget = dataset, seed, budget or TimeBudget()
        self.splits = (
            Splits((), np.full(len(dataset), -1, np.int32), False) if splits is None else splits
        )
        self.learners: dict[str, Learner] = {}
        self.additions = additions or {}  # of features, by fold
        workload = Workload.of(dataset, seed, self.splits.pairs)
        self.runner = Runner(workload, self.budget, executor or Executor(1), cache, progress)

    def __enter__(self) -> Self:
        self.runner.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self.runner.__exit__()

    @property
    def dropped(self) -> dict[str, Dropped]:
        """Why each learner is out, in the order in which they came. Such a one is not run again."""
        return {n: self.runner.dropped[n] for n in self.learners if n in self.runner.dropped}

    @property
    def skipped(self) -> dict[str, str]:
        return {name: drop.reason for name, drop in self.dropped.items()}

    def report_skipped(self, any_left: bool = True) -> None:
        """Give notice of all but the losers of a race."""
        if not any_left:
            raise InputError(f"no learner could be fitted: {_reasons(self.dropped)}")
        unplanned = {name: drop for name, drop in self.dropped.items() if drop.cause != "race"}
        for reason, names in by_reason(unplanned).items():
            notify(f"left out learner {names}: {reason}")

    def likely_jobs(
        self,
        learners: Iterable[Learner],
        folds: Iterable[int],
        additions: Mapping[int, Addition] | None = None,
    ) -> list[Job]:
        """For idle workers to run ahead: fold by fold, and in each the longest first."""
        left = [each for each in learners if each.name not in self.runner.dropped]
        left.sort(key=lambda each: -(Job(each, 0).expected_seconds(self.runner.workload) or 0))
        folds = [fold for fold in folds if fold != ALL_ROWS or not self.splits.stand_for_all]
        return [self._job(each, fold, additions) for fold in folds for each in left]

    def score(
        self,
        learners: Sequence[Learner],
        folds: Sequence[int] | None = None,
        budget: TimeBudget | None = None,
    ) -> ScoreSet:
        """Run whichever of these fits are missing. The scores are of those that have them all."""
        return self.score_set(self.complete(learners, folds, budget), folds)

    def complete(
        self,
        learners: Sequence[Learner],
        folds: Sequence[int] | None = None,
        budget: TimeBudget | None = None,
    ) -> list[str]:
        """`score`, but for gathering the scores: it only names the learners."""
        runner, plan = self.runner, {each.name: self._jobs(each, folds) for each in learners}
        by_fold = zip(*plan.values(), strict=True)
        jobs = [job for fold in by_fold for job in runner.cheapest_first(fold)[::-1]]
        runner.announce("scoring", jobs)
        runner.run(jobs, budget or self.budget)
        return self.finished(plan, folds)

    def score_paced(
        self,
        learners: Sequence[Learner],
        budget: TimeBudget,
        ranking: Callable[[], Sequence[str]],
        least_folds: int,
        race: bool,
    ) -> int:
        """Score as `run_paced` does, and return how many folds the learners that are left have."""
        return run_paced(
            self.runner,
            {learner.name: self._jobs(learner) for learner in learners},
            budget,
            ranking=ranking,
            final_job=lambda name: self._job(self.learners[name], ALL_ROWS),
            least_folds=least_folds,
            race=race,
        )

    def projected(self, learners: Sequence[Learner], folds: Sequence[int] | None = None) -> float:
        """The seconds that `score` would take. The fold `ALL_ROWS` stands for the refit."""
        return self.runner.span(job for each in learners for job in self._jobs(each, folds))

    def effort(self, name: str) -> float:
        """A guess at the learner's seconds on the first fold, which no clock has swayed."""
        return Job(self.learners[name], 0).expected_seconds(self.runner.workload) or 1

    def first_fold_seconds(self, name: str) -> float | None:
        """Those that it took, shared among the workers. None if it has not finished that fold."""
        if (fit := self.runner.done[name].get(0)) is None:
            return None
        return (fit.fit_seconds + fit.predict_seconds) / self.runner.workers.n_slots

    def seconds_to_refit(self, names: Sequence[str]) -> float:
        """The time to keep back for the slowest few of these."""
        jobs = self.runner.cheapest_first(self._job(self.learners[n], ALL_ROWS) for n in names)
        return refit_seconds(self.runner, jobs[-LEADERS:])

    def finished(self, names: Collection[str], folds: Sequence[int] | None = None) -> list[str]:
        """Those of these learners that have scores for all these folds."""
        done, dropped, folds = self.runner.done, self.runner.dropped, self._folds(folds)
        for name in names:
            if len({fit.kind for fit in done[name].values()}) > 1:
                dropped[name] = Dropped("it gave probabilities on some folds, margins on others")
        return [n for n in names if n not in dropped and all(f in done[n] for f in folds)]

    def fold_predictors(self, name: str) -> dict[int, Predictor]:
        """Those that were kept, by fold."""
        fits = self.runner.done[name].items()
        return {f: fit.predictor for f, fit in fits if f != ALL_ROWS and fit.predictor is not None}

    def finished_folds(self, names: Collection[str]) -> list[int]:
        """Those that all these learners have."""
        return [f for f in self._folds(None) if all(f in self.runner.done[n] for n in names)]

    def effort_spent(self) -> float:
        """A guess at the seconds of all the folds so far, which no clock has swayed."""
        # How many folds a learner finished before it failed is a matter of chance.
        failed = {name for name, drop in self.dropped.items() if drop.cause == "failed"}
        return sum(
            (Job(learner, 0).expected_seconds(self.runner.workload) or 0)
            * len(self.finished_folds([name]))
            for name, learner in self.learners.items()
            if name not in failed
        )

    def forget(self, names: Collection[str]) -> None:
        """Free these learners' scores and predictors."""
        for name in names:
            self.runner.forget(name)

    def discard(self, names: Collection[str]) -> None:
        """As if these learners had never been given."""
        self.forget(names)
        self.learners = {name: each for name, each in self.learners.items() if name not in names}

    def rule_out(self, learners: Sequence[Learner], reasons: Mapping[str, str]) -> None:
        """Those that have a reason lose the race without running it."""
        self.learners = {each.name: each for each in learners} | self.learners
        self.runner.dropped |= {name: Dropped(reason, "race") for name, reason in reasons.items()}

    def score_set(self, names: Sequence[str], folds: Sequence[int] | None = None) -> ScoreSet:
        """Of all the rows, with the fold -1 for those that none of these folds tests.

        A row that several splits test gets the mean of its scores.
        """
        dataset, folds = self.dataset, self._folds(folds)
        tests = [self.splits.pairs[fold][1] for fold in folds]
        fits = [[self.runner.done[name][fold] for fold in folds] for name in names]
        first, counts = np.full(len(dataset), -1, np.int32), np.zeros(len(dataset), np.float32)
        for fold, test in reversed(list(zip(folds, tests, strict=True))):
            first[test] = fold
            counts[test] += 1
        scores = zero_scores(len(names), dataset.target.n_outputs, len(dataset))
        for totals, own in zip(scores, fits, strict=True):
            for fit, test in zip(own, tests, strict=True):
                totals[:, test] += dataset.target.standardised(fit.result).T / counts[test]
        known = dataset.target, dataset.y, dataset.weights, first, dataset.group_ids
        return replace(
            ScoreSet.without_learners(*known, self.splits.ordered),
            scores=scores,
            names=tuple(names),
            kinds=tuple(own[0].kind for own in fits),
            fit_seconds=np.array([sum(fit.fit_seconds for fit in own) for own in fits]),
            predict_seconds=np.array([sum(fit.predict_seconds for fit in own) for own in fits]),
            costs=np.array([np.max([fit.cost for fit in own], axis=0) for own in fits], np.float64),
        )

    def start_refits(self, names: Iterable[str]) -> None:
        """On idle workers, while the caller has other work."""
        jobs = self.likely_jobs((self.learners[name] for name in names), [ALL_ROWS])
        self.runner.workers.foresee(lambda: jobs)
        self.runner.workers.catch_up()

    def refit(self, learners: Sequence[Learner]) -> dict[str, Predictor]:
        """Fit each on all the rows. If time is too short, its fit to a fold stands in."""
        runner, stand_ins = self.runner, {each.name: self._stand_in(each.name) for each in learners}
        spared = [name for name, stand_in in stand_ins.items() if stand_in is not None]
        if self.splits.stand_for_all and len(spared) == len(learners):
            return {name: each for name, each in stand_ins.items() if each is not None}
        late = runner.run_final([self._job(each, ALL_ROWS) for each in learners], spared)
        if failed := {name: runner.dropped[name] for name in stand_ins if name in runner.dropped}:
            raise InputError(f"the final fit on all rows failed: {_reasons(failed)}")
        if late:
            notify(
                f"there was no time to refit {listing(late, 20)} on all the rows, so the "
                "model uses the fit to one fold's training rows"
            )
        predictors = {
            name: stand_in if name in late else runner.done[name][ALL_ROWS].predictor
            for name, stand_in in stand_ins.items()
        }
        return {name: each for name, each in predictors.items() if each is not None}

    def _jobs(self, learner: Learner, folds: Sequence[int] | None = None) -> list[Job]:
        self.learners.setdefault(learner.name, learner)
        return [self._job(learner, fold) for fold in self._folds(folds)]

    def _job(
        self, learner: Learner, fold: int, additions: Mapping[int, Addition] | None = None
    ) -> Job:
        stand_ins = (0, len(self.splits) - 1) if self.splits.ordered else (0,)
        few = self._first_folds if is_built_in(learner) else ()
        added = (self.additions if additions is None else additions).get(fold)
        keep = fold in (*stand_ins, *few)
        return Job(learner, fold, keep, added if reads_features(learner) else None)

    @cached_property
    def _first_folds(self) -> range:
        """Those of a small table are kept, since importance needs more rows than one holds out."""
        held = np.cumsum([len(test) for _, test in self.splits.pairs])
        return range(min(int(held.searchsorted(_ROWS_TO_KEEP_FITS_FOR)) + 1, _MOST_KEPT_FITS))

    def _stand_in(self, name: str) -> Predictor | None:
        kept = self.fold_predictors(name)
        return kept[(max if self.splits.ordered else min)(kept)] if kept else None

    def _folds(self, folds: Sequence[int] | None) -> Sequence[int]:
        return range(len(self.splits)) if folds is None else folds


def by_reason(dropped: Mapping[str, Dropped]) -> dict[str, str]:
    """Each reason, with the learners that it stopped."""
    return {
        reason: listing((name for name, drop in dropped.items() if drop.reason == reason), 20)
        for reason in dict.fromkeys(drop.reason for drop in dropped.values())
    }


def _reasons(dropped: Mapping[str, Dropped]) -> str:
    return "; ".join(f"{names}: {reason}" for reason, names in by_reason(dropped).items())
