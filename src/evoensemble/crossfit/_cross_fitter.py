"""Scoring learners out of fold, in as many steps as the caller likes, and the final fits."""

import math
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

import numpy as np

from evoensemble._errors import InputError, listing, notify
from evoensemble.crossfit._cores import worker_count
from evoensemble.crossfit._jobs import ALL_ROWS, Dropped, Fitted, Job, Progress, Table
from evoensemble.crossfit._run import Runner
from evoensemble.data._features import Features
from evoensemble.data._score_set import ScoreSet, zero_scores
from evoensemble.data._splits import Splits, group_ids
from evoensemble.learners._protocol import Learner, Predictor


class CrossFitter:
    """One table with its splits, workers, cache and deadline. Use it in a `with` block.

    Results are kept under the learners' names, so one name must always mean one learner.

    Parameters
    ----------
    y : array
        Indices into `classes`.
    deadline : float, optional
        On the clock of `time.monotonic`.
    """

    def __init__(
        self,
        features: Features,
        y: np.ndarray,
        classes: Sequence[Any],
        *,
        weights: np.ndarray | None,
        groups: Any,
        splits: Splits,
        seed: int,
        n_jobs: int | None,
        deadline: float | None = None,
        memory: Any = None,
        progress: Progress | None = None,
    ) -> None:
        y = np.asarray(y, np.int32)
        weights = None if weights is None else np.asarray(weights, np.float64)
        self.table = Table(features, y, weights, len(classes), seed, splits.pairs)
        self.runner = Runner(self.table, worker_count(n_jobs), deadline, memory, progress)
        self.splits, self.learners = splits, dict[str, Learner]()
        self._classes, self._groups = plain_labels(classes), group_ids(groups, len(y))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.runner.close()

    def seconds_left(self) -> float:
        """Infinite without a deadline, and 0 after Ctrl-C."""
        return self.runner.seconds_left()

    @property
    def dropped(self) -> dict[str, Dropped]:
        """Why each learner is out, in the order in which they came. Such a one is not run again."""
        return {n: self.runner.dropped[n] for n in self.learners if n in self.runner.dropped}

    def jobs(self, learner: Learner, folds: Sequence[int] | None = None) -> list[Job]:
        self.learners.setdefault(learner.name, learner)
        stand_ins = (0, len(self.splits) - 1) if self.splits.ordered else (0,)
        return [Job(learner, fold, fold in stand_ins) for fold in self._folds(folds)]

    def projected(self, learners: Sequence[Learner], folds: Sequence[int] | None = None) -> float:
        """The seconds that `score` would take. The fold `ALL_ROWS` stands for the refit."""
        return self.runner.span(job for each in learners for job in self.jobs(each, folds))

    def score(
        self,
        learners: Sequence[Learner],
        folds: Sequence[int] | None = None,
        until: float = math.inf,
    ) -> list[str]:
        """Run whichever of these fits are missing, and name the learners that have them all.

        It stops at the `time.monotonic()` `until`, at the deadline, or on Ctrl-C.
        """
        runner, plan = self.runner, {each.name: self.jobs(each, folds) for each in learners}
        by_fold = zip(*plan.values(), strict=True)
        jobs = [job for fold in by_fold for job in runner.cheapest_first(fold)[::-1]]
        runner.announce("scoring", jobs)
        runner.run(jobs, min(until, time.monotonic() + self.seconds_left()))
        return self.finished(plan, folds)

    def finished(self, names: Collection[str], folds: Sequence[int] | None = None) -> list[str]:
        """Those of these learners that have scores for all these folds."""
        done, dropped, folds = self.runner.done, self.runner.dropped, self._folds(folds)
        for name in names:
            if len({fit.kind for fit in done[name].values()}) > 1:
                dropped[name] = Dropped("it gave probabilities on some folds, margins on others")
        return [n for n in names if n not in dropped and all(f in done[n] for f in folds)]

    def forget(self, names: Collection[str]) -> None:
        """Free these learners' scores and predictors."""
        for name in names:
            self.runner.forget(name)

    def score_set(self, names: Sequence[str], folds: Sequence[int] | None = None) -> ScoreSet:
        """Of all the rows, with the fold -1 for those that none of these folds tests.

        A row that several splits test gets the mean of its scores.
        """
        table, folds = self.table, self._folds(folds)
        tests = [self.splits.pairs[fold][1] for fold in folds]
        fits = [[self.runner.done[name][fold] for fold in folds] for name in names]
        first, counts = np.full(len(table.y), -1, np.int32), np.zeros(len(table.y), np.float32)
        for fold, test in reversed(list(zip(folds, tests, strict=True))):
            first[test] = fold
            counts[test] += 1
        scores = zero_scores(len(names), table.n_classes, len(table.y))
        for totals, own in zip(scores, fits, strict=True):
            for fit, test in zip(own, tests, strict=True):
                totals[:, test] += fit.result.T / counts[test]
        return ScoreSet(
            scores=scores,
            names=tuple(names),
            kinds=tuple(own[0].kind for own in fits),
            classes=self._classes,
            y=table.y,
            weights=table.weights,
            folds=first,
            groups=self._groups,
            ordered=self.splits.ordered,
            fit_seconds=np.array([sum(fit.fit_seconds for fit in own) for own in fits]),
            predict_seconds=np.array([sum(fit.predict_seconds for fit in own) for own in fits]),
            costs=np.array([np.max([fit.cost for fit in own], axis=0) for own in fits], np.float64),
        )

    def refit(self, learners: Sequence[Learner]) -> dict[str, Predictor]:
        """Fit each on all the rows. If time is too short, its fit to a fold stands in."""
        runner, stand_ins = self.runner, {each.name: self._stand_in(each.name) for each in learners}
        jobs = runner.cheapest_first(Job(each, ALL_ROWS) for each in learners)[::-1]
        runner.announce("refitting", jobs)
        runner.run([job for job in jobs if stand_ins[job.learner.name] is None], grace=math.inf)
        late = {job.learner.name for job in runner.run_last(jobs)}
        runner.report(over=True)
        if failed := {name: runner.dropped[name] for name in stand_ins if name in runner.dropped}:
            raise InputError(f"the final fit on all rows failed: {reasons(failed)}")
        if late:
            notify(
                f"there was no time to refit {listing(sorted(late), 20)} on all the rows, so the "
                "model uses the fit to one fold's training rows"
            )
        predictors = {
            name: stand_in if name in late else runner.done[name][ALL_ROWS].predictor
            for name, stand_in in stand_ins.items()
        }
        return {name: each for name, each in predictors.items() if each is not None}

    def _stand_in(self, name: str) -> Predictor | None:
        fits: Mapping[int, Fitted] = self.runner.done[name]
        kept = [fold for fold, fit in fits.items() if fit.predictor is not None]
        return fits[max(kept)].predictor if kept else None

    def _folds(self, folds: Sequence[int] | None) -> Sequence[int]:
        return range(len(self.splits)) if folds is None else folds


def plain_labels(classes: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(label.item() if isinstance(label, np.generic) else label for label in classes)


def by_reason(dropped: Mapping[str, Dropped]) -> dict[str, str]:
    """Each reason, with the learners that it stopped."""
    return {
        reason: listing((name for name, drop in dropped.items() if drop.reason == reason), 20)
        for reason in dict.fromkeys(drop.reason for drop in dropped.values())
    }


def reasons(dropped: Mapping[str, Dropped]) -> str:
    return "; ".join(f"{names}: {reason}" for reason, names in by_reason(dropped).items())


def report_dropped(dropped: Mapping[str, Dropped], any_left: bool) -> dict[str, str]:
    """Give notice of all but the losers of a race, and return each one's reason."""
    if not any_left:
        raise InputError(f"no learner could be fitted: {reasons(dropped)}")
    unplanned = {name: drop for name, drop in dropped.items() if drop.cause != "race"}
    for reason, names in by_reason(unplanned).items():
        notify(f"left out learner {names}: {reason}")
    return {name: drop.reason for name, drop in dropped.items()}
