"""The bagging paper's models on one split. One vote table serves them all."""

from typing import Any

import numpy as np
import pandas as pd

from evoensemble.estimators._bagging import HeterogeneousBaggingClassifier
from evoensemble.estimators._base import FitContext
from evoensemble.metrics._metric import Predictions
from evoensemble.model._committee import vote_of
from evoensemble.search.bagging._genetic import evolve_genome
from evoensemble.search.bagging._published import vote_table
from evoensemble.search.bagging._votes import NO_VOTE, VoteTable

BAGGING_METHODS = ("bagging", "bagging-paper", "bagging-homogeneous")


class PaperBags:
    """Every learner on every bag, so that any genome's refitted model can be read off.

    Labels are class indices; those of the test rows may include some that training lacks.
    """

    def __init__(self, X: Any, y: np.ndarray, groups: Any, unseen: Any, seed: int) -> None:
        model = HeterogeneousBaggingClassifier(preset="paper", random_state=seed)
        training, self.run, splits = model._plan(X, y, None, groups, FitContext())
        assert splits is not None
        self.splits, self.table = splits, vote_table(self.run, splits)[0]
        self._classes, table = training.labels.classes, self.table
        features = training.schema.transform(unseen)
        fits = self.run.bags.final_fits(dict.fromkeys(self.run.learners, range(table.n_slots)))
        self.run.bags.runner.close()
        self._members: dict[tuple[str, int], Any] = {
            (name, fit.slot): fit.member for name in fits for fit in fits[name]
        }
        votes = np.full((len(table.names), table.n_slots, len(features)), NO_VOTE, np.int32)
        for (name, slot), member in self._members.items():
            if name in table.names:
                votes[table.names.index(name), slot] = vote_of(member.scores(features))
        rows = np.arange(len(features))
        unknown = np.zeros(len(rows), np.int32)
        self._test = VoteTable(
            table.names, votes, rows, unknown, unknown, np.ones(len(rows)), table.n_classes
        )

    def evolved(self, size_weight: float) -> np.ndarray:
        return evolve_genome(self.table, size_weight, self.run.bags.seed)[0]

    def picked(self) -> np.ndarray:
        """The homogeneous genome that cross-validation favours."""
        alone = self.table.homogeneous()
        return alone[self.table.errors(alone).argmin()]

    def slots(self, genome: np.ndarray) -> list[tuple[str, int]]:
        names = self.table.names
        return [(names[gene], slot) for slot, gene in enumerate(genome) if gene < len(names)]

    def members(self, genome: np.ndarray) -> list[Any]:
        return [self._members[key] for key in self.slots(genome) if key in self._members]

    def predictions(self, genome: np.ndarray, y: np.ndarray, n_classes: int) -> Predictions:
        own = self._test.predictions(genome, self.table.rule)
        return among_all_classes(own.probabilities, own.chosen, self._classes, y, n_classes)


def among_all_classes(
    probabilities: np.ndarray, chosen: np.ndarray, known: np.ndarray, y: np.ndarray, n_classes: int
) -> Predictions:
    """From a model that met only the classes in `known`."""
    widened = pd.DataFrame(probabilities, columns=known).reindex(columns=range(n_classes))
    every = np.ascontiguousarray(widened.fillna(0.0))
    return Predictions(y, np.ones(len(y)), every, known[chosen].astype(np.int64))
