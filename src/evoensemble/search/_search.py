"""What every search offers: a combiner from stored scores, and what it takes to judge one."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, Protocol, TypeVar

import numpy as np

from evoensemble._budget import TimeBudget
from evoensemble.data._splits import Split
from evoensemble.metrics._metric import Predictions

Outcome = Literal["evolved", "blend", "glass", "class shares", "published"]
Entry = tuple[str, str]  # on a leaderboard: a name, and its kind, such as "baseline" or "learner"
BEST_LEARNER: Entry = ("best single learner", "baseline")
CLASS_PRIOR: Entry = ("class shares", "baseline")  # shown as "constant" for a number

FOUND_NOTHING = "Found nothing: no learner predicts better than the class shares."
AS_PUBLISHED = "This is the published method; it has no guard against overfitting."


class StoredScores(Protocol):
    @property
    def groups(self) -> np.ndarray | None: ...

    @property
    def table_rows(self) -> np.ndarray: ...

    def __len__(self) -> int: ...


Scores = TypeVar("Scores", bound=StoredScores)
Combiner = TypeVar("Combiner")


class Generation(NamedTuple):
    """One step of a search. Fitness is what the search optimised, not an estimate of quality."""

    best_fitness: float
    best_size: int
    mean_size: float


@dataclass(frozen=True)
class SearchResult(Generic[Combiner]):
    combiner: Combiner
    outcome: Outcome
    history: Sequence[Generation] = ()


class Search(Protocol[Scores, Combiner]):
    """It never fits a learner. Each method learns only from the scores that it is given."""

    def fit(self, scores: Scores, budget: TimeBudget, seed: int) -> SearchResult[Combiner]: ...

    def predict(self, combiner: Combiner, scores: Scores) -> Predictions: ...

    def baselines(self, train: Scores, test: Scores) -> Mapping[Entry, Predictions]:
        """What plain rivals and each learner make of the test rows."""
        ...

    def alternatives(
        self, result: SearchResult[Combiner], train: Scores, budget: TimeBudget, seed: int
    ) -> Mapping[Hashable, Combiner]:
        """Other trades of quality against size, under keys that are the same in every fold."""
        ...

    def apart(self, scores: Scores, split: Split) -> tuple[Scores, Scores]:
        """The two sides of an outer split, with no more rows than are of use."""
        ...

    def is_enough(self, held_out: np.ndarray, budget: TimeBudget, fold_seconds: float) -> bool:
        """Whether the estimate should stop, having held out rows with these labels."""
        ...
