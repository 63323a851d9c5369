"""The published search: a learner or none for each bag, and a majority vote."""

from collections.abc import Mapping

import numpy as np

from evoensemble.data._splits import Split
from evoensemble.metrics._metric import Predictions
from evoensemble.search._search import BEST_LEARNER, CLASS_PRIOR, Entry, SearchResult
from evoensemble.search.bagging._genetic import evolve_genome
from evoensemble.search.bagging._search import EVERY_LEARNER, BaggingSearch, Selection
from evoensemble.search.bagging._votes import VoteTable


class GenomeSearch(BaggingSearch[VoteTable]):
    def evolve(self, scores: VoteTable, size_weight: float, seed: int) -> SearchResult[Selection]:
        genome, history = evolve_genome(scores, size_weight, seed)
        selection = Selection(genome, scores.bags_of(genome), scores.rule)
        return SearchResult(selection, "published", history)

    def predict(self, combiner: Selection, scores: VoteTable) -> Predictions:
        return scores.predictions(combiner.genes, combiner.rule)

    def baselines(self, train: VoteTable, test: VoteTable) -> Mapping[Entry, Predictions]:
        n_learners, alone = len(train.names), train.homogeneous()
        genomes = {
            BEST_LEARNER: alone[train.errors(alone).argmin()],
            EVERY_LEARNER: np.arange(train.n_slots) % n_learners,
            CLASS_PRIOR: np.full(train.n_slots, n_learners),
        } | {(name, "learner"): genome for name, genome in zip(train.names, alone, strict=True)}
        if train.n_slots < n_learners:
            del genomes[EVERY_LEARNER]
        return {entry: test.predictions(genome, train.rule) for entry, genome in genomes.items()}

    def apart(self, scores: VoteTable, split: Split) -> tuple[VoteTable, VoteTable]:
        return scores.apart(*split)

    def votes(
        self, selection: Selection, scores: VoteTable
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return scores.votes_of(selection.genes), scores.y, scores.weights
