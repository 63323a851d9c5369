"""The vote table: what each learner on each slot's bag said of rows in other folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from evoensemble._jit import allocating_kernel
from evoensemble.data._dataset import Dataset
from evoensemble.data._numeric_target import AnyTarget, NumericTarget
from evoensemble.learners._bagged import BagFit, Round
from evoensemble.metrics._loss import class_prior
from evoensemble.metrics._metric import Predictions
from evoensemble.model._votes import MajorityVote, MeanVote, VoteRule

NO_VOTE = -1


@dataclass(frozen=True, eq=False)
class VoteTable:
    """An entry is one split's test of one row.

    A genome has a gene for each slot: a learner's index, or the number of learners for a bag
    that is pruned.
    """

    names: tuple[str, ...]
    votes: np.ndarray  # int32 (learners, slots, entries); NO_VOTE where a fit failed
    rows: np.ndarray
    folds: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    target: AnyTarget
    costs: np.ndarray | None = None
    row_groups: np.ndarray | None = None  # for each row of the data set

    _ABSENT: ClassVar[np.generic] = np.int32(NO_VOTE)

    @classmethod
    def of(
        cls, fits: Mapping[str, Sequence[BagFit]], rounds: Sequence[Round], dataset: Dataset
    ) -> "VoteTable":
        """The rounds are numbered by their folds, and all have the same slots."""
        sizes = [len(each.scored) for each in rounds]
        starts, rows = np.cumsum([0, *sizes]), np.concatenate([each.scored for each in rounds])
        votes = np.full((len(fits), len(rounds[0].slots), len(rows)), cls._ABSENT)
        for own, learner_fits in zip(votes, fits.values(), strict=True):
            for fit in learner_fits:
                own[fit.slot, starts[fit.fold] : starts[fit.fold + 1]] = fit.scores.ravel()
        folds = np.arange(len(rounds)).repeat(sizes)
        truth = dataset.y[rows], dataset.row_weights[rows], dataset.target
        return cls(tuple(fits), votes, rows, folds, *truth, dataset.costs, dataset.group_ids)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def groups(self) -> np.ndarray | None:
        return None if self.row_groups is None else self.row_groups[self.rows]

    @property
    def table_rows(self) -> np.ndarray:
        return self.rows

    @property
    def n_classes(self) -> int:
        return self.target.n_outputs

    @property
    def n_slots(self) -> int:
        return int(self.votes.shape[1])

    @cached_property
    def rule(self) -> VoteRule:
        return MajorityVote(self._prior)

    @cached_property
    def _prior(self) -> np.ndarray:
        return class_prior(self.y, self.weights, self.n_classes)

    def take(self, entries: np.ndarray) -> "VoteTable":
        parts = {name: getattr(self, name)[entries] for name in ("rows", "folds", "y", "weights")}
        return replace(self, votes=self.votes.take(entries, axis=2), **parts)

    def apart(self, fit_rows: np.ndarray, held_rows: np.ndarray) -> tuple["VoteTable", "VoteTable"]:
        """Two tables that share no row and no fitted member. The second has each row once."""
        first = np.unique(self.rows, return_index=True)[1]
        held = first[np.isin(self.rows[first], held_rows)]
        known = np.isin(self.rows, fit_rows) & ~np.isin(self.folds, self.folds[held])
        return self.take(np.flatnonzero(known)), self.take(held)

    def errors(self, genomes: np.ndarray) -> np.ndarray:
        """Each genome's weighted error; with costs, its mean regret as a share of the worst."""
        precedence = np.argsort(-self._prior, kind="stable").astype(np.int32)
        return _summed_losses(self.votes, genomes, precedence, *self._losses) / self.weights.sum()

    @cached_property
    def _losses(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if self.costs is None:
            return self.y, self.weights, 1 - np.eye(self.n_classes)
        regrets = self.costs - self.costs.min(axis=1, keepdims=True)
        worst = np.average(regrets.max(axis=1)[self.y], weights=self.weights)
        return self.y, self.weights, regrets / (worst or 1)

    def homogeneous(self) -> np.ndarray:
        """For each learner, the genome that gives it every bag."""
        return np.arange(len(self.names)).repeat(self.n_slots).reshape(-1, self.n_slots)

    def bags_of(self, genome: np.ndarray) -> list[tuple[str, int]]:
        """The learner and slot of each bag that the genome keeps."""
        names = self.names
        return [(names[gene], slot) for slot, gene in enumerate(genome) if gene < len(names)]

    def votes_of(self, genome: np.ndarray) -> np.ndarray:
        slots = np.flatnonzero(genome < len(self.names))
        return self.votes[genome[slots], slots]

    def predictions(self, genome: np.ndarray, rule: VoteRule) -> Predictions:
        totals = np.zeros((len(self.y), self.n_classes + 1))  # the last column takes NO_VOTE
        for votes in self.votes_of(genome):
            totals[np.arange(len(votes)), votes] += 1
        return Predictions(self.y, self.weights, *rule.decide({"": totals[:, :-1]}, len(totals)))


class NumberTable(VoteTable):
    """The votes are float64 numbers, or NaN where a fit failed, and their mean is the result."""

    _ABSENT = np.float64(np.nan)

    @cached_property
    def rule(self) -> VoteRule:
        assert isinstance(self.target, NumericTarget)
        return MeanVote(float(np.average(self.y, weights=self.weights)), 0.0, {}, self.target.floor)

    def errors(self, genomes: np.ndarray) -> np.ndarray:
        """Each genome's squared error, as a share of a constant's."""
        blind = np.full(self.n_slots, len(self.names))
        said = [self.predictions(genome, self.rule).chosen for genome in (blind, *genomes)]
        errors = (np.array(said) - self.y) ** 2 @ self.weights
        return errors[1:] / (errors[0] or 1)

    def predictions(self, genome: np.ndarray, rule: VoteRule) -> Predictions:
        assert isinstance(rule, MeanVote)
        leans = self.votes_of(genome) - rule.centre
        ballots = np.column_stack([np.nansum(leans, axis=0), np.isfinite(leans).sum(axis=0)])
        return Predictions(self.y, self.weights, *rule.decide({"": ballots}, len(self)))


@allocating_kernel
def _summed_losses(
    votes: np.ndarray,
    genomes: np.ndarray,
    precedence: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    losses: np.ndarray,
) -> np.ndarray:
    """Counts one class at a time, which vectorises. A tie goes to the first in `precedence`."""
    n_learners, n_slots, n_entries = votes.shape
    sums, counts = np.zeros(len(genomes)), np.empty(n_entries, np.int32)
    most, winners = np.empty(n_entries, np.int32), np.empty(n_entries, np.int32)
    for index in range(len(genomes)):
        for entry in range(n_entries):
            most[entry] = -1
        for label in precedence:
            for entry in range(n_entries):
                counts[entry] = 0
            for slot in range(n_slots):
                if genomes[index, slot] < n_learners:
                    own = votes[genomes[index, slot], slot]
                    for entry in range(n_entries):
                        counts[entry] += own[entry] == label
            for entry in range(n_entries):
                winners[entry] = label if counts[entry] > most[entry] else winners[entry]
                most[entry] = max(most[entry], counts[entry])
        total = 0.0
        for entry in range(n_entries):
            total += weights[entry] * losses[y[entry], winners[entry]]
        sums[index] = total
    return sums
