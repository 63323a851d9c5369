"""Limits on what a formula's learners may cost."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from evoensemble._errors import InputError, listing, notify
from evoensemble.data._score_set import ScoreSet

Allows = Callable[[Collection[str]], bool]


class CostLimit(NamedTuple):
    learners: int | None = None
    latency: float | None = None  # milliseconds a row
    glass: bool = False  # the glass box alone

    def on(self, scores: ScoreSet) -> Allows:
        """A test of some of these learners together. An unknown cost meets no latency."""
        each = latencies(scores)

        def allows(names: Collection[str]) -> bool:
            if self.learners is not None and len(names) > self.learners:
                return False
            return self.latency is None or sum(each[name] for name in names) <= self.latency

        return allows


def latencies(scores: ScoreSet) -> dict[str, float]:
    """Each learner's milliseconds a row; NaN if unknown."""
    if scores.costs is None:
        return dict.fromkeys(scores.names, np.nan)
    return dict(zip(scores.names, (scores.costs[:, 0] / 1000).tolist(), strict=True))


def cost_together(scores: ScoreSet, names: Collection[str]) -> tuple[float, float]:
    """Milliseconds a row, and bytes."""
    if scores.costs is None:
        return (np.nan, np.nan) if names else (0.0, 0.0)
    microseconds, size = scores.costs[[name in names for name in scores.names]].sum(axis=0)
    return float(microseconds) / 1000, float(size)


def require_affordable(scores: ScoreSet, latency: float) -> None:
    known = {name: cost for name, cost in latencies(scores).items() if not np.isnan(cost)}
    if not known:
        raise InputError(
            "max_latency needs built-in learners: the cost of your own estimators is unknown"
        )
    cheapest = min(known, key=known.__getitem__)
    if known[cheapest] > latency:
        step = 10 ** (np.floor(np.log10(known[cheapest])) - 2)
        enough = np.ceil(known[cheapest] / step) * step  # so that the figure works as a limit
        raise InputError(
            f"no learner meets a max_latency of {latency:g} ms a row: "
            f"the cheapest, {cheapest!r}, takes {enough:.3g} ms"
        )
    if unknown := [name for name in scores.names if name not in known]:
        notify(f"max_latency rules out {listing(unknown)}, whose cost is unknown")
