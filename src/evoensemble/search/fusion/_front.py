"""The front of score against size and cost: the best simple blend within each of a few budgets.

The losses here were optimised. They choose the points, and are never shown; the estimate scores
each point's budget afresh on the outer folds.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evoensemble.data._score_set import ScoreSet
from evoensemble.formula._parts import Parts
from evoensemble.search.fusion._cost_limit import CostLimit, cost_together, latencies
from evoensemble.search.fusion._settings import Blender, Found, Settings

_COUNTS = (3, 2, 1)
_LATENCIES = 3  # about so many, from the largest blend's down to the cheapest learner's
_ROUND_FIGURES = (1, 1.5, 2, 3, 5, 7, 10)


class Point(NamedTuple):
    budget: CostLimit
    parts: Parts


class _Candidate(NamedTuple):
    budget: CostLimit
    loss: float
    n_learners: int
    latency: float  # infinite if unknown

    def beats(self, other: "_Candidate") -> bool:
        ours, theirs = self[1:], other[1:]
        return ours != theirs and all(a <= b for a, b in zip(ours, theirs, strict=True))


def other_points(found: Found, scores: ScoreSet, settings: Settings) -> list[Point]:
    """The blends that no other beats in loss, learners and latency, but for the one found."""
    blender = found.blender
    if blender is None or settings.out_of_time():
        return []
    candidates: dict[frozenset[str], _Candidate] = {}
    for budget in _budgets(blender, scores):
        names, loss = blender.members(budget)
        latency = np.nan_to_num(cost_together(scores, names)[0], nan=np.inf, posinf=np.inf)
        if names:
            candidates.setdefault(frozenset(names), _Candidate(budget, loss, len(names), latency))
        if settings.out_of_time():
            break
    own = frozenset(found.parts.learners()) if found.outcome == "blend" else None
    return [
        Point(each.budget, blender.parts(each.budget))
        for names, each in candidates.items()
        if names != own and not any(other.beats(each) for other in candidates.values())
    ]


def _budgets(blender: Blender, scores: ScoreSet) -> Iterator[CostLimit]:
    """Loosest first, each tight enough to rule out the last one's blend."""
    yield CostLimit()
    largest = names = blender.members(CostLimit())[0]
    for count in _COUNTS:
        if count < len(names):
            yield CostLimit(count)
            names = blender.members(CostLimit(count))[0]
    known = [cost for cost in latencies(scores).values() if cost > 0]
    if not known or not largest:
        return
    latency = float(np.nan_to_num(cost_together(scores, largest)[0], nan=2 * sum(known)))
    step = max(1.5, (latency / min(known)) ** (1 / (_LATENCIES + 1)))
    while (limit := _rounded_down(latency / step)) >= min(known):
        yield CostLimit(latency=limit)
        latency = cost_together(scores, blender.members(CostLimit(latency=limit))[0])[0]
        if not latency:
            return


def _rounded_down(value: float) -> float:
    power = int(np.floor(np.log10(value)))
    figures = (float(f"{figure}e{power}") for figure in _ROUND_FIGURES)
    return max((figure for figure in figures if figure <= value), default=value)
