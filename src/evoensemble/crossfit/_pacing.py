"""Sharing a limited time among learners and folds.

The first fold of every learner comes first, then the other folds one after another. So whenever
the time ends, the learners have some folds in common.
"""

from collections.abc import Callable, Mapping, Sequence

from evoensemble._budget import TimeBudget
from evoensemble.crossfit._jobs import RACED_OUT, Job, is_built_in
from evoensemble.crossfit._processes import START_UP_SECONDS
from evoensemble.crossfit._run import Runner

LEADERS = 3  # a model seldom gains much from more learners than these
_REFIT_SHARE = 0.35  # the most of the time that is kept back for the final fits
_PATIENCE = 0.7  # the most of the first folds' time that one learner may take
_SAFETY = 1.1
_RESCUE_SECONDS = 1.0
_AMPLE = 4  # times the projected need

Plan = Mapping[str, Sequence[Job]]  # each learner's jobs, one for each fold


def run_paced(
    runner: Runner,
    plan: Plan,
    budget: TimeBudget,
    *,
    ranking: Callable[[], Sequence[str]],
    final_job: Callable[[str], Job | None],
    least_folds: int,
    enough_folds: int | None = None,
    race: bool = False,
) -> int:
    """Finish what there is time for, drop the learners left behind, and return the fold count.

    If time is short, `ranking` says which learners are the most promising, and folds down to
    `least_folds` are given up before any of the leaders is. Those beyond `enough_folds` go
    before any learner does. Time is left for final jobs. In a `race`, the learners that the
    ranking leaves out stop after the first fold, however much time there is.
    """
    runner.announce("scoring", [job for jobs in plan.values() for job in jobs])
    if race or budget.limited:
        _first_folds(runner, plan, budget, least_folds)
    if race and not budget.interrupted:
        losers = {name for name in plan if name not in runner.dropped} - set(ranking())
        runner.dropped |= dict.fromkeys(losers, RACED_OUT)
    n_planned = len(next(iter(plan.values())))
    least_folds = min(least_folds, n_planned)
    n_folds = _other_folds(runner, plan, budget, ranking, final_job, least_folds, enough_folds)
    if n_folds == 1 < n_planned:  # nothing came after the race, so nobody has lost it
        runner.dropped = {n: drop for n, drop in runner.dropped.items() if drop is not RACED_OUT}
    runner.report(over=True)
    return n_folds


def _first_folds(runner: Runner, plan: Plan, budget: TimeBudget, least_folds: int) -> None:
    """Drop the learners that finish none, in a time that leaves some for `least_folds` of a few."""
    jobs = runner.cheapest_first(own[0] for own in plan.values())
    seconds = budget.remaining() * max(0.9 / least_folds**0.4, 0.5)
    if runner.workers.n_slots > 1 and seconds > _AMPLE * runner.span(jobs):
        jobs.reverse()  # so that the workers end together
    start_up = 0 if all(is_built_in(job.learner) for job in jobs) else START_UP_SECONDS
    window = budget.at_most(start_up + seconds)
    for job in runner.run(jobs, window, patience=_PATIENCE * seconds, need_one=True):
        runner.dropped[job.learner.name] = runner.late


def _other_folds(
    runner: Runner,
    plan: Plan,
    budget: TimeBudget,
    ranking: Callable[[], Sequence[str]],
    final_job: Callable[[str], Job | None],
    least_folds: int,
    enough_folds: int | None,
) -> int:
    names = [name for name in plan if name not in runner.dropped]
    n_folds = len(next(iter(plan.values())))

    def fits(names: Sequence[str], n_folds: int, within: TimeBudget) -> bool:
        seconds = runner.span(job for name in names for job in plan[name][:n_folds])
        return not within.expired(_SAFETY * seconds)

    def kept_back(names: Sequence[str]) -> float:
        return refit_seconds(runner, [job for name in names if (job := final_job(name))])

    def pace(name: str) -> float:
        return runner.projected(plan[name][-1])

    if budget.limited and n_folds > 1 and not budget.interrupted:
        shorter = budget.reserve(kept_back(sorted(names, key=pace)[-LEADERS:]))
        while n_folds > (enough_folds or n_folds) and not fits(names, n_folds, shorter):
            n_folds -= 1
        if fits(names, n_folds, shorter):
            budget = shorter
        else:
            ranked = list(dict.fromkeys([*(n for n in ranking() if n in names), *names]))
            while len(ranked) > 1 and not fits(ranked[:LEADERS], least_folds, budget):
                ranked.remove(max(ranked[:LEADERS], key=pace))
            names = ranked[:LEADERS]
            budget = budget.reserve(kept_back(names))
            while n_folds > least_folds and not fits(names, n_folds, budget):
                n_folds -= 1
            for name in ranked[LEADERS:]:
                names += [name] * fits([*names, name], n_folds, budget)
    longest_first = sorted(names, key=pace, reverse=True)
    jobs = [plan[name][fold] for fold in range(n_folds) for name in longest_first]
    runner.run(jobs, budget)
    counts = _finished_folds(runner, plan)
    n_folds = min((counts[name] for name in names if counts.get(name)), default=1)
    if 2 * n_folds < least_folds:
        # Too few rows to learn from, so the quick learners may overrun a little.
        quick, extra = list[str](), budget.uninterrupted().lasting(_RESCUE_SECONDS)
        for name in (*names, *counts):
            if counts.get(name) and name not in quick and fits([*quick, name], least_folds, extra):
                quick.append(name)
        quick = quick or sorted((name for name in counts if counts[name]), key=pace)[:1]
        jobs = [job for name in quick for job in plan[name][:least_folds]]
        runner.run(jobs, extra.reserve(-_RESCUE_SECONDS))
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
    most = _REFIT_SHARE * runner.budget.remaining()
    feasible = [job for job in jobs if runner.projected(job) <= most]
    return min(_SAFETY * runner.span(feasible), most)
