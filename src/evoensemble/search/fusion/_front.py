"""The front of score against size and cost: the best simple blend within each of a few limits.

The losses here were optimised. They choose the points, and are never shown; the estimate scores
each point's limit afresh on the outer folds.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evoensemble._budget import TimeBudget
from evoensemble.data._score_set import ScoreSet
from evoensemble.formula._parts import Parts
from evoensemble.search._search import SearchResult
from evoensemble.search.fusion._cost_limit import CostLimit, cost_together, latencies
from evoensemble.search.fusion._guarded import Blender, GuardedResult

_COUNTS = (3, 2, 1)
_LATENCIES = 3  # about so many, from the largest blend's down to the cheapest learner's
_ROUND_FIGURES = (1, 1.5, 2, 3, 5, 7, 10)


class Point(NamedTuple):
    limit: CostLimit
    parts: Parts


class _Candidate(NamedTuple):
    limit: CostLimit
    loss: float
    n_learners: int
    latency: float  # infinite if unknown

    def beats(self, other: "_Candidate") -> bool:
        ours, theirs = self[1:], other[1:]
        return ours != theirs and all(a <= b for a, b in zip(ours, theirs, strict=True))


def other_points(found: SearchResult[Parts], scores: ScoreSet, budget: TimeBudget) -> list[Point]:
    """The blends that no other beats in loss, learners and latency, but for the one found."""
    if not isinstance(found, GuardedResult) or budget.expired():
        return []
    blender = found.blender
    candidates: dict[frozenset[str], _Candidate] = {}
    for limit in _limits(blender, scores):
        names, loss = blender.members(limit)
        latency = np.nan_to_num(cost_together(scores, names)[0], nan=np.inf, posinf=np.inf)
        if names:
            candidates.setdefault(frozenset(names), _Candidate(limit, loss, len(names), latency))
        if budget.expired():
            break
    own = frozenset(found.combiner.learners()) if found.outcome == "blend" else None
    return [
        Point(each.limit, blender.parts(each.limit))
        for names, each in candidates.items()
        if names != own and not any(other.beats(each) for other in candidates.values())
    ]


def _limits(blender: Blender, scores: ScoreSet) -> Iterator[CostLimit]:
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
    while (most := _rounded_down(latency / step)) >= min(known):
        yield CostLimit(latency=most)
        latency = cost_together(scores, blender.members(CostLimit(latency=most))[0])[0]
        if not latency:
            return


def _rounded_down(value: float) -> float:
    power = int(np.floor(np.log10(value)))
    figures = (float(f"{figure}e{power}") for figure in _ROUND_FIGURES)
    return max((figure for figure in figures if figure <= value), default=value)
