"""The bagging paper's models on one split. One vote table serves them all."""

from typing import Any

import numpy as np
import pandas as pd

from evoensemble._budget import TimeBudget
from evoensemble.data._dataset import Dataset
from evoensemble.metrics._metric import ACCURACY, Predictions
from evoensemble.model._votes import vote_of
from evoensemble.search._estimate import nested_estimate
from evoensemble.search.bagging._genetic import evolve_genome
from evoensemble.search.bagging._published import GenomeSearch
from evoensemble.search.bagging._votes import NO_VOTE, NumberTable
from evoensemble.training._bag_scores import vote_table
from evoensemble.training._bagging import open_bags
from evoensemble.training._options import BaggingOptions

BAGGING_METHODS = ("bagging", "bagging-paper", "bagging-homogeneous")


class PaperBags:
    """Every learner on every bag, so that any genome's refitted model can be read off.

    Labels are numbers or class indices; the test rows may have classes that training lacks.
    """

    def __init__(self, dataset: Dataset, unseen: Any, seed: int) -> None:
        options = BaggingOptions(preset="paper", random_state=seed)
        n_bags, self.size_weight, *_ = options.settings()
        bags, splits = open_bags(dataset, options, TimeBudget())
        with bags.fitter:
            stored = vote_table(bags, splits, n_bags)
            fits = bags.refit(dict.fromkeys(bags.learners, range(n_bags)))
        self.table = table = stored.scores
        self._outer_splits, self._seed = stored.outer_splits, bags.fitter.seed
        self._classes, features = dataset.target.classes, dataset.schema.transform(unseen)
        self._members: dict[tuple[str, int], Any] = {
            (name, fit.slot): fit.member for name in fits for fit in fits[name]
        }
        numeric, shape = (
            isinstance(table, NumberTable),
            (len(table.names), table.n_slots, len(features)),
        )
        votes = np.full(shape, np.nan if numeric else NO_VOTE, table.votes.dtype)
        for (name, slot), member in self._members.items():
            if name in table.names:
                scores = member.scores(features)
                votes[table.names.index(name), slot] = scores[:, 0] if numeric else vote_of(scores)
        rows = np.arange(len(features))
        unknown = np.zeros(len(rows), np.int32)
        self._test = type(table)(
            table.names, votes, rows, unknown, unknown, np.ones(len(rows)), table.target
        )

    def evolved(self, size_weight: float) -> np.ndarray:
        return evolve_genome(self.table, size_weight, self._seed)[0]

    def picked(self) -> np.ndarray:
        """The homogeneous genome that cross-validation favours."""
        alone = self.table.homogeneous()
        return alone[self.table.errors(alone).argmin()]

    def estimated_error(self) -> float:
        """What the preset itself would report."""
        search = GenomeSearch(self.table.n_slots, self.size_weight, front_weights=())
        splits, budget = self._outer_splits, TimeBudget()
        held = nested_estimate(search, self.table, splits, ACCURACY, budget, self._seed).own
        return np.nan if held is None else 1 - ACCURACY.value(held)

    def members(self, genome: np.ndarray) -> list[Any]:
        return [self._members[key] for key in self.table.bags_of(genome) if key in self._members]

    def predictions(self, genome: np.ndarray, y: np.ndarray, n_classes: int) -> Predictions:
        own = self._test.predictions(genome, self.table.rule)
        return against_truth(own.probabilities, own.chosen, self._classes, y, n_classes)


def against_truth(
    probabilities: np.ndarray, chosen: np.ndarray, known: np.ndarray, y: np.ndarray, n_classes: int
) -> Predictions:
    """From a model that met only the classes in `known`, of which a number has none."""
    if not n_classes:
        return Predictions.of_numbers(y, np.ones(len(y)), chosen)
    widened = pd.DataFrame(probabilities, columns=known).reindex(columns=range(n_classes))
    every = np.ascontiguousarray(widened.fillna(0.0))
    return Predictions(y, np.ones(len(y)), every, known[chosen].astype(np.int64))
