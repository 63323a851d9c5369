"""What a search for a formula is told."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from evoensemble._errors import InputError
from evoensemble._progress import Progress, silent
from evoensemble.metrics._metric import LOG_LOSS, Metric
from evoensemble.search.fusion._cost_limit import CostLimit

Method = Literal["guarded", "glass", "paper", "add", "average", "single"]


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
    random_folds: bool = False  # drawn by lot, so the estimate may draw others
    monotone: bool = False  # whether the output must rise with every learner's
    offers_glass: bool = False  # whether the last learner is the glass box, for the menu
    class_weights: np.ndarray | None = None  # which the rows' weights include
    seed: int = 0
    n_threads: int = 1
    progress: Progress = silent

    @property
    def as_published(self) -> bool:
        return self.method not in ("guarded", "glass")

    @property
    def cost_limit(self) -> CostLimit:
        return CostLimit(self.max_learners, self.max_latency)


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


def preset_settings(name: object, *, has_table: bool = False) -> Settings:
    known = PRESETS | ({"glass": Settings("glass")} if has_table else {})
    if not isinstance(name, str) or name not in known:
        raise InputError(f"Unknown preset {name!r}. Choose from {', '.join(known)}.")
    return known[name]
