"""The default search: a count of bags for each learner, and a weighted pool of their votes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evoensemble.data._numeric_loss import NumericLoss
from evoensemble.data._numeric_target import AnyTarget, NumericTarget
from evoensemble.data._score_set import ScoreSet
from evoensemble.data._splits import Split
from evoensemble.metrics._loss import Loss, class_prior
from evoensemble.metrics._metric import Predictions
from evoensemble.model._votes import Ballots, MeanVote, SoftVote, VoteRule
from evoensemble.search._newton import fit_linear
from evoensemble.search._search import BEST_LEARNER, CLASS_PRIOR, Entry, SearchResult
from evoensemble.search.bagging._counts import Brier, evolve_counts
from evoensemble.search.bagging._means import MeanTable
from evoensemble.search.bagging._search import EVERY_LEARNER, BaggingSearch, Selection

_FLOOR = 0.01  # shared among the classes, so that a unanimous vote is evidence and not proof
_SHARPNESS_RIDGE, _WEIGHT_RIDGE = 5.0, 60.0
_BIAS_RIDGE, _TILTED_BIAS_RIDGE = 10.0, 0.5
# Nats over the class prior that a search finds in noise, times the root of its number of learners.
_LUCK = 1.6


@dataclass(frozen=True, eq=False)
class MeanScores:
    """Some rows of a table, which is too large to copy for each outer fold."""

    table: MeanTable
    rows: np.ndarray  # positions in the table
    truth: ScoreSet  # of those rows; it has no scores
    tilted: np.ndarray  # the weights that the learners had for them, so with any costs in them
    most: np.ndarray  # each learner's bags
    costs: np.ndarray | None
    weighted: bool  # whether the learners had weights at all

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def groups(self) -> np.ndarray | None:
        return self.truth.groups

    @property
    def table_rows(self) -> np.ndarray:
        return self.truth.table_rows

    @property
    def wanted(self) -> np.ndarray:
        """The labels, in the form of the table's votes."""
        return self.truth.target.standardised(self.truth.y)

    @cached_property
    def brier(self) -> Brier:
        return Brier.of(self.table, self.rows, self.wanted, self.tilted)

    def take(self, rows: np.ndarray) -> "MeanScores":
        own = self.rows[rows]
        return replace(self, rows=own, truth=self.truth.take(rows), tilted=self.tilted[rows])


class CountSearch(BaggingSearch[MeanScores]):
    def evolve(self, scores: MeanScores, size_weight: float, seed: int) -> SearchResult[Selection]:
        counts, history = evolve_counts(scores.brier, scores.most, self.n_bags, size_weight, seed)
        selection = _calibrated(counts, scores, guard=True)
        return SearchResult(selection, "evolved" if selection.bags else "class shares", history)

    def predict(self, combiner: Selection, scores: MeanScores) -> Predictions:
        ballots, truth = scores.table.ballots(combiner.genes, scores.rows), scores.truth
        if (target := truth.numeric_target) is not None:
            counts = dict(zip(scores.table.names, combiner.genes, strict=True))
            ballots = {
                name: np.column_stack(
                    [own * np.float64(target.scale), np.full(len(own), counts[name])]
                )
                for name, own in ballots.items()
            }
        return Predictions(truth.y, truth.row_weights, *combiner.rule.decide(ballots, len(scores)))

    def baselines(self, train: MeanScores, test: MeanScores) -> Mapping[Entry, Predictions]:
        alone = np.diag(train.most.clip(max=self.n_bags))
        even = train.most.clip(max=max(self.n_bags // len(alone), 1))
        singles = [_calibrated(counts, train) for counts in alone]
        selections = {
            BEST_LEARNER: singles[train.brier(alone).argmin()],
            EVERY_LEARNER: _calibrated(even, train),
            CLASS_PRIOR: _calibrated(0 * even, train),
        } | {(name, "learner"): one for name, one in zip(train.table.names, singles, strict=True)}
        return {entry: self.predict(selection, test) for entry, selection in selections.items()}

    def apart(self, scores: MeanScores, split: Split) -> tuple[MeanScores, MeanScores]:
        return scores.take(split[0]), scores.take(split[1])

    def votes(
        self, selection: Selection, scores: MeanScores
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        votes = scores.table.votes_of(selection.genes).take(scores.rows, axis=1)
        return votes, scores.wanted, scores.truth.row_weights


def blind_rule(
    target: AnyTarget, y: np.ndarray, weights: np.ndarray, costs: np.ndarray | None
) -> SoftVote | MeanVote:
    """The class prior, or the mean."""
    if isinstance(target, NumericTarget):
        shift = float(np.average(y - target.centre, weights=weights))
        return MeanVote(target.centre, shift, {}, target.floor)
    bias = np.log(class_prior(y, weights, target.n_outputs))
    return SoftVote(0.0, {}, _FLOOR / target.n_outputs, bias, costs)


def _calibrated(counts: np.ndarray, scores: MeanScores, guard: bool = False) -> Selection:
    """Falls back on a constant, with no members, if the vote tells nothing."""
    truth = scores.truth
    blind = blind_rule(truth.target, truth.y, truth.row_weights, scores.costs)
    if not counts.any():
        return Selection(counts, [], blind)
    ballots, objective = scores.table.ballots(counts, scores.rows), truth.loss()
    rule: VoteRule
    if isinstance(blind, MeanVote):
        assert isinstance(objective, NumericLoss)
        mean = np.sum(list(ballots.values()), axis=0) / counts.sum()
        objective = truth.loss(max(objective.mean_loss(mean), 1e-8 * objective.mean_loss(0 * mean)))
        rule, loss = _weighted_mean(blind, ballots, counts[counts > 0], objective, truth)
        blind_loss = objective.value(objective.baseline())[0]
    else:
        rule, loss = _pool(blind, ballots, objective, scores.weighted)
        blind_loss = -float(blind.bias[truth.y] @ objective.weights)
    luck = _LUCK * np.sqrt(len(counts)) * objective.repetition(truth.groups)
    if blind_loss - loss <= (min(luck, blind_loss / 5) if guard else 0):
        return Selection(0 * counts, [], blind)
    largest_first = sorted(zip((-counts).tolist(), scores.table.names, strict=True))
    bags = [(name, slot) for fewer, name in largest_first for slot in range(-fewer)]
    return Selection(counts, bags, rule)


def _pool(
    blind: SoftVote, ballots: Ballots, objective: Loss, tilted: bool
) -> tuple[SoftVote, float]:
    """The rule and its summed loss. Each weight is pulled toward its learner's share."""
    total, own = np.sum(list(ballots.values()), axis=0), ballots if len(ballots) > 1 else {}
    features = np.array([blind.logarithms(each).T for each in (total, *own.values())], np.float32)
    anchor = np.array([1.0, *(each.sum() / total.sum() for each in own.values())])
    anchor /= anchor.sum()
    ridge = np.append(_SHARPNESS_RIDGE, np.full(len(own), _WEIGHT_RIDGE))
    bias_ridge = np.full(blind.n_classes, _TILTED_BIAS_RIDGE if tilted else _BIAS_RIDGE)
    weights, bias, loss = _positive_fit(features, objective, anchor, ridge, bias_ridge)
    by_name = {name: float(w) for name, w in zip(own, weights[1:], strict=True) if w}
    return replace(blind, sharpness=float(weights[0]), weights=by_name, bias=bias), loss


def _weighted_mean(
    blind: MeanVote, ballots: Ballots, counts: np.ndarray, objective: Loss, truth: ScoreSet
) -> tuple[MeanVote, float]:
    target = truth.numeric_target
    assert target is not None
    means = np.array([own.T for own in ballots.values()]) / counts[:, None, None]
    ridge = np.full(len(counts), _WEIGHT_RIDGE)
    weights, bias, loss = _positive_fit(
        means.astype(np.float32), objective, counts / counts.sum(), ridge, np.ones(1)
    )
    by_name = dict(zip(ballots, weights.tolist(), strict=True))
    return replace(blind, shift=float(bias[0]) * target.scale, weights=by_name), loss


def _positive_fit(
    features: np.ndarray,
    objective: Loss,
    anchor: np.ndarray,
    ridge: np.ndarray,
    bias_ridge: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Weights of which none is negative, a bias, and the loss: infinite if no weight is left."""
    kept, weights = np.arange(len(features)), np.zeros(len(features))
    while len(kept):
        start = np.append(anchor[kept], 0 * bias_ridge)
        fit = fit_linear(
            features[kept], objective, start, start, np.append(ridge[kept], bias_ridge)
        )
        found, bias = np.split(fit.parameters, [len(kept)])
        if found.min() > 0:
            weights[kept] = found
            return weights, bias, fit.loss
        kept = kept[found > 0]
    return weights, 0 * bias_ridge, np.inf
