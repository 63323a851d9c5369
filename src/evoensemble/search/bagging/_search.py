"""What the two searches for members share."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple

import numpy as np

from evoensemble._budget import TimeBudget
from evoensemble.data._splits import Split
from evoensemble.metrics._metric import ACCURACY, RMSE, Predictions
from evoensemble.metrics._summary import Columns, as_columns
from evoensemble.model._votes import VoteRule
from evoensemble.search._estimate import Estimate
from evoensemble.search._search import Entry, Scores, SearchResult

ENSEMBLE: Entry = ("evolved bagging", "ensemble")
EVERY_LEARNER: Entry = ("every learner", "baseline")

SIZE_WEIGHTS = (0.0, 0.01, 0.05, 0.1, 0.2, 0.5)
_SECONDS_FOR_A_FRONT = 0.6


class Selection(NamedTuple):
    """The bags that a search keeps, and the rule that joins their votes."""

    genes: np.ndarray
    bags: list[tuple[str, int]]  # each member's learner and slot, in the model's order
    rule: VoteRule


@dataclass(frozen=True, eq=False)
class BaggingSearch(Generic[Scores]):
    """Its searches take a fraction of a second, so only the front is given up for time."""

    n_bags: int
    size_weight: float
    front_weights: tuple[float, ...] = SIZE_WEIGHTS

    def fit(self, scores: Scores, budget: TimeBudget, seed: int) -> SearchResult[Selection]:
        return self.evolve(scores, self.size_weight, seed)

    def alternatives(
        self, result: SearchResult[Selection], train: Scores, budget: TimeBudget, seed: int
    ) -> Mapping[Hashable, Selection]:
        others = () if budget.expired(_SECONDS_FOR_A_FRONT) else self.front_weights
        return {
            weight: (
                result if weight == self.size_weight else self.evolve(train, weight, seed)
            ).combiner
            for weight in sorted({self.size_weight, *others})
        }

    def is_enough(self, held_out: np.ndarray, budget: TimeBudget, fold_seconds: float) -> bool:
        return budget.expired(fold_seconds)

    def evolve(self, scores: Scores, size_weight: float, seed: int) -> SearchResult[Selection]:
        raise NotImplementedError

    def predict(self, combiner: Selection, scores: Scores) -> Predictions:
        raise NotImplementedError

    def baselines(self, train: Scores, test: Scores) -> Mapping[Entry, Predictions]:
        raise NotImplementedError

    def apart(self, scores: Scores, split: Split) -> tuple[Scores, Scores]:
        raise NotImplementedError

    def votes(
        self, selection: Selection, scores: Scores
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The members' labels for rows outside their bags, and those rows' truth and weights."""
        raise NotImplementedError


def front_of(estimate: Estimate[Selection]) -> Columns:
    """For each size weight, the mean size found and its error (or RMSE) on held-out rows."""
    rows = []
    for size_weight, folds in estimate.alternatives.items():
        sizes = [len(selection.bags) for selection, _ in folds]
        held = Predictions.joined([predictions for _, predictions in folds])
        error = RMSE.value(held) if held.numeric else 1 - ACCURACY.value(held)
        rows.append({"size_weight": size_weight, "size": float(np.mean(sizes)), "error": error})
    return as_columns(rows)
