"""Sharing a limited time among learners and folds.

The first fold of every learner comes first, then the other folds one after another. So whenever
the time ends, the learners have some folds in common.
"""

import math
import time
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from evoensemble.crossfit._jobs import Job, is_built_in
from evoensemble.crossfit._processes import START_UP_SECONDS
from evoensemble.crossfit._run import Runner

LEADERS = 3  # a model seldom gains much from more learners than these
_REFIT_SHARE = 0.35  # the most of the time that is kept back for the final fits
_PATIENCE = 0.7  # the most of the first folds' time that one learner may take
_SAFETY = 1.1
_RESCUE_SECONDS = 1.0
_AMPLE = 4  # times the projected need
_LEAST_SAMPLE, _LEAST_OF_A_CLASS = 4_000, 20

Plan = Mapping[str, Sequence[Job]]  # each learner's jobs, one for each fold


def first_folds(runner: Runner, plan: Plan, until: float, least_folds: int) -> None:
    """Drop the learners that finish none, in a time that leaves some for `least_folds` of a few."""
    jobs, now = runner.cheapest_first(own[0] for own in plan.values()), time.monotonic()
    seconds = max(until - now, 0) * max(0.9 / least_folds**0.4, 0.5)
    if runner.workers.n_slots > 1 and seconds > _AMPLE * runner.span(jobs):
        jobs.reverse()  # so that the workers end together
    start_up = 0 if all(is_built_in(job.learner) for job in jobs) else START_UP_SECONDS
    until = min(until, now + start_up + seconds)
    for job in runner.run(jobs, until, patience=_PATIENCE * seconds, need_one=True):
        runner.dropped[job.learner.name] = runner.late


def other_folds(
    runner: Runner,
    plan: Plan,
    until: float,
    *,
    ranking: Callable[[], Sequence[str]],
    final_job: Callable[[str], Job | None],
    least_folds: int,
    enough_folds: int | None = None,
) -> int:
    """Finish what there is time for, drop the learners left behind, and return the fold count.

    If time is short, `ranking` says which learners are the most promising, and folds down to
    `least_folds` are given up before any of the leaders is. Those beyond `enough_folds` go
    before any learner does. Time is left for final jobs.
    """
    names = [name for name in plan if name not in runner.dropped]
    n_folds = len(next(iter(plan.values())))

    def fits(names: Sequence[str], n_folds: int, before: float) -> bool:
        seconds = runner.span(job for name in names for job in plan[name][:n_folds])
        return time.monotonic() + _SAFETY * seconds <= before

    def kept_back(names: Sequence[str]) -> float:
        return refit_seconds(runner, [job for name in names if (job := final_job(name))])

    def pace(name: str) -> float:
        return runner.projected(plan[name][-1])

    if until < math.inf and n_folds > 1 and not runner.interrupt():
        end = until - kept_back(sorted(names, key=pace)[-LEADERS:])
        while n_folds > (enough_folds or n_folds) and not fits(names, n_folds, end):
            n_folds -= 1
        if fits(names, n_folds, end):
            until = end
        else:
            ranked = list(dict.fromkeys([*(n for n in ranking() if n in names), *names]))
            while len(ranked) > 1 and not fits(ranked[:LEADERS], least_folds, until):
                ranked.remove(max(ranked[:LEADERS], key=pace))
            names = ranked[:LEADERS]
            until -= kept_back(names)
            while n_folds > least_folds and not fits(names, n_folds, until):
                n_folds -= 1
            for name in ranked[LEADERS:]:
                names += [name] * fits([*names, name], n_folds, until)
    longest_first = sorted(names, key=pace, reverse=True)
    jobs = [plan[name][fold] for fold in range(n_folds) for name in longest_first]
    runner.run(jobs, until)
    counts = _finished_folds(runner, plan)
    n_folds = min((counts[name] for name in names if counts.get(name)), default=1)
    if 2 * n_folds < least_folds:
        # Too few rows to learn from, so the quick learners may overrun a little.
        quick, end = list[str](), time.monotonic() + _RESCUE_SECONDS
        for name in (*names, *counts):
            if counts.get(name) and name not in quick and fits([*quick, name], least_folds, end):
                quick.append(name)
        quick = quick or sorted((name for name in counts if counts[name]), key=pace)[:1]
        jobs = [job for name in quick for job in plan[name][:least_folds]]
        runner.run(jobs, end + _RESCUE_SECONDS, grace=math.inf)
        counts = _finished_folds(runner, plan)
        n_folds = least_folds if max(counts.values(), default=0) >= least_folds else n_folds
    runner.dropped |= {name: runner.late for name, count in counts.items() if count < n_folds}
    return n_folds


def _finished_folds(runner: Runner, plan: Plan) -> dict[str, int]:
    return {
        name: [*map(runner.is_done, jobs), False].index(False)
        for name, jobs in plan.items()
        if name not in runner.dropped
    }


def refit_seconds(runner: Runner, jobs: Sequence[Job]) -> float:
    """The time to keep back for these. One that is too long anyway gets none."""
    most = _REFIT_SHARE * runner.seconds_left()
    feasible = [job for job in jobs if runner.projected(job) <= most]
    return min(_SAFETY * runner.span(feasible), most)


def affordable_rows(y: np.ndarray, share: float, seed: int) -> np.ndarray | None:
    """About this share of each class's rows, or None for all of them.

    The share is rounded to a power of two, so that a second run most likely takes the same rows.
    """
    share = max(share, _LEAST_SAMPLE / len(y))
    if share > 0.7:
        return None
    chance = np.maximum(2 ** round(math.log2(share)), _LEAST_OF_A_CLASS / np.bincount(y).clip(1))
    return np.flatnonzero(np.random.default_rng(seed).random(len(y)) < chance[y])
