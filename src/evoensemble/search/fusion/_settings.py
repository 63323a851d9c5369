"""What a search is told, and what it returns."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

import numpy as np

from evoensemble._errors import InputError
from evoensemble.formula._parts import Parts
from evoensemble.metrics._metric import LOG_LOSS, Metric
from evoensemble.search.fusion._cost_limit import CostLimit

Progress = Callable[[str, int, int], None]  # stage, steps done, steps in all
Outcome = Literal["evolved", "blend", "class shares", "published"]
Method = Literal["guarded", "paper", "add", "average", "single"]


@dataclass(frozen=True, eq=False)
class Settings:
    method: Method = "guarded"
    population_size: int = 100
    generations: int = 100
    top: int | None = None  # search over this many of the best learners only
    brief: bool = False  # breed half as many, and give up at the first failure
    metric: Metric = LOG_LOSS
    costs: np.ndarray | None = None
    max_learners: int | None = None
    max_latency: float | None = None  # milliseconds a row, over all of a formula's learners
    newcomers: tuple[str, ...] = ()  # evolved learners, which must pass a guard of their own
    seed: int = 0
    n_threads: int = 1
    deadline: float | None = None  # on the clock of time.monotonic
    progress: Progress | None = None
    interrupted: Callable[[], bool] | None = None  # once it is true, the time is up

    @property
    def budget(self) -> CostLimit:
        return CostLimit(self.max_learners, self.max_latency)

    def with_share_of_time(self, share: float) -> "Settings":
        """For a step that may take only this much of the time that is left."""
        if self.deadline is None:
            return self
        now = time.monotonic()
        return replace(self, deadline=now + share * (self.deadline - now))

    def out_of_time(self, needed: float = 0.0) -> bool:
        """Whether work that takes `needed` seconds would end too late."""
        if self.interrupted is not None and self.interrupted():
            return True
        return self.deadline is not None and time.monotonic() + needed >= self.deadline

    def report(self, stage: str, done: int, total: int) -> None:
        if self.progress is not None:
            self.progress(stage, done, total)

    def shortened(self, seed: int) -> "Settings":
        """For the estimate, which repeats the search on every outer fold."""
        half = -(-self.generations // 2)
        return replace(self, generations=half, brief=True, seed=seed, progress=None)


PRESETS = {
    "default": Settings(population_size=100, generations=48),
    "fast": Settings(population_size=40, generations=12),
    "best": Settings(population_size=100, generations=100),
    "paper": Settings("paper"),
    "paper-top5": Settings("paper", top=5),
    "paper-add": Settings("add"),
    "paper-add-top5": Settings("add", top=5),
    "paper-average": Settings("average"),
    "paper-average-top5": Settings("average", top=5),
    "paper-single": Settings("single"),
}


def preset_settings(name: object) -> Settings:
    if not isinstance(name, str) or name not in PRESETS:
        raise InputError(f"Unknown preset {name!r}. Choose from {', '.join(PRESETS)}.")
    return PRESETS[name]


@dataclass(frozen=True)
class Generation:
    """One step of a search. Fitness is what the search optimised, not an estimate of quality."""

    best_fitness: float
    best_size: int
    mean_size: float


class Blender(Protocol):
    """The best simple blend within any budget, from the rows that a search was given."""

    def members(self, budget: CostLimit) -> tuple[tuple[str, ...], float]:
        """Its learners, and its loss on the rows that chose them."""
        ...

    def parts(self, budget: CostLimit) -> Parts: ...


@dataclass(frozen=True)
class Found:
    parts: Parts
    outcome: Outcome
    history: list[Generation] = field(default_factory=list)
    blender: Blender | None = None
