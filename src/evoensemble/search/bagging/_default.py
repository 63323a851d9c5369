"""The default bagging preset: evolved counts, a log-linear pool, and its estimate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evoensemble.crossfit._bag_job import BagFit, Round, seconds_a_bag
from evoensemble.crossfit._jobs import ALL_ROWS
from evoensemble.data._score_set import ScoreSet
from evoensemble.data._splits import Splits
from evoensemble.metrics._diagnostics import kappa_error_pairs
from evoensemble.metrics._metric import LOG_LOSS, Predictions, cost_metric
from evoensemble.metrics._uncertainty import paired_gain
from evoensemble.model._committee import Ballots, Committee, SoftVote, class_prior
from evoensemble.search._holdout import (
    assign_folds,
    outer_splits,
    row_weights,
    subsample,
    usable_rows,
)
from evoensemble.search._newton import Targets, fit_linear
from evoensemble.search.bagging._counts import Brier, evolve_counts
from evoensemble.search.bagging._diversity import diversity
from evoensemble.search.bagging._genetic import Generation
from evoensemble.search.bagging._means import MeanTable
from evoensemble.search.fusion._fuse import FOUND_NOTHING, NO_BETTER
from evoensemble.training._bagging import (
    BEST_LEARNER,
    CLASS_PRIOR,
    ENSEMBLE,
    EVERY_LEARNER,
    Evolved,
    HeldOut,
    Run,
)

_LEAST_BAGS, _MOST_BAGS = 12, 32  # of each learner; 12 leave 1 row in 250 never out of bag
_BAGS_A_ROUND, _LEAST_ROUNDS = 3, 2
_GUESSED_SECONDS = 40.0  # beyond this much work, each learner gets fewer bags
# A few counts and constants need no more cells (rows x classes) than these.
_SCORED_CELLS = 30_000
_LEAST_ROWS_A_CLASS = 10

_FLOOR = 0.01  # shared among the classes, so that a unanimous vote is evidence and not proof
_SHARPNESS_RIDGE, _WEIGHT_RIDGE = 5.0, 60.0
_BIAS_RIDGE, _TILTED_BIAS_RIDGE = 10.0, 0.5
# Nats over the class shares that a search finds in noise, times the root of its number of learners.
_LUCK = 1.6

_NOTE = "The counts were evolved on {} scores; a log-linear pool joins the learners."


class _Choice(NamedTuple):
    counts: np.ndarray
    rule: SoftVote
    history: Sequence[Generation] = ()


def evolve_by_default(run: Run, splits: Splits | None) -> Evolved:
    """Without `splits`, out-of-bag scores stand in for folds, and their members are kept."""
    rows, scored = _scored_rows(run, splits)
    n_slots = _bags_a_learner(run)
    if splits is None:
        parts = np.array_split(np.arange(n_slots), n_slots // _BAGS_A_ROUND)
        rounds = [Round(ALL_ROWS, part.tolist(), None, rows) for part in parts]
    else:
        rounds = [
            Round(fold, range(-(-n_slots // 3)), train, np.intersect1d(test, rows))
            for fold, (train, test) in enumerate(splits.pairs)
        ]
    first = len(rounds[0].slots)
    final_bags, enough = (0, _LEAST_BAGS // _BAGS_A_ROUND) if splits is None else (first, None)
    fits, n_rounds, skipped = run.bags.score(
        run.learners, rounds, run.fits_deadline, _LEAST_ROUNDS, final_bags, enough
    )
    if splits is None:
        most = np.array([len(each) for each in fits.values()])
    else:
        each = run.bags.runner.seconds_left() / (2 * len(fits))
        learners = [learner for learner in run.learners if learner.name in fits]
        most = np.array([max(run.bags.affordable_bags(e, n_slots, each), first) for e in learners])
        tested = np.flatnonzero(splits.folds[rows] < n_rounds)
        rows, scored = rows[tested], usable_rows(scored.take(tested), run.bags.seed)
    weights = row_weights(scored)
    table = MeanTable.of(fits, rows, class_prior(scored.y, weights, len(scored.classes)))
    tilted = weights
    if run.labels.costs is not None and run.bags.table.weights is not None:
        own = 1 if run.labels.weights is None else run.labels.weights[rows]
        tilted = weights * run.bags.table.weights[rows] / own
    search = _Search(run, table, scored, tilted, most)
    everyone = np.arange(len(rows))
    choice = search.choose(search.brier(everyone), everyone, run.size_weight, run.bags.seed)
    committee = _committee(run, fits, choice, refit=splits is not None)
    held_out = search.nested()
    outcome, note = "class shares", FOUND_NOTHING
    if choice.counts.any():
        outcome, note = "evolved", _NOTE.format("out-of-bag" if splits is None else "out-of-fold")
        if (ours := held_out.of(ENSEMBLE)) and (shares := held_out.of(CLASS_PRIOR)):
            gain, error = paired_gain(LOG_LOSS, ours, shares, held_out.groups)
            note += NO_BETTER * bool(gain <= error)
    metric = LOG_LOSS if run.labels.costs is None else cost_metric(run.labels.costs)
    votes = table.votes_of(choice.counts), scored.y, weights
    return Evolved(
        committee,
        held_out.summary(metric, outcome, note, choice.history, kappa_error_pairs(*votes)),
        diversity(*votes),
        held_out.front(),
        skipped,
    )


def _scored_rows(run: Run, splits: Splits | None) -> tuple[np.ndarray, ScoreSet]:
    y, n_classes, seed = run.labels.y, len(run.labels.classes), run.bags.seed
    folds = assign_folds(y, None, seed) if splits is None else splits.folds
    rows, usable = run.usable(folds, splits is not None and splits.ordered)
    most = max(_SCORED_CELLS // n_classes, _LEAST_ROWS_A_CLASS * n_classes)
    # Each row is passed as a group of its own, which tells afterwards which were kept.
    sample = subsample(replace(usable, groups=rows), most, seed)
    assert sample.groups is not None
    kept = sample.groups
    return kept, replace(sample, groups=None if run.groups is None else run.groups[kept])


def _bags_a_learner(run: Run) -> int:
    """From sizes and not from a clock. Under a time limit, the pacing gives up rounds."""
    table = run.bags.table
    seconds = sum(seconds_a_bag(e, table.features, table.n_classes) or 0 for e in run.learners)
    affordable = int(_GUESSED_SECONDS / seconds) if seconds else _MOST_BAGS
    return max(_LEAST_BAGS, min(_MOST_BAGS, run.n_bags, affordable))


def _committee(
    run: Run, fits: Mapping[str, Sequence[BagFit]], choice: _Choice, refit: bool
) -> Committee:
    counts = {name: int(count) for name, count in zip(fits, choice.counts, strict=True) if count}
    if refit:
        wanted = {each: range(counts[each.name]) for each in run.learners if each.name in counts}
        fits = run.bags.final_fits(wanted)
    largest_first = sorted(counts.keys() & fits.keys(), key=lambda name: (-counts[name], name))
    kept = [(name, fit) for name in largest_first for fit in fits[name][: counts[name]]]
    return run.committee(kept, choice.rule)


def _pool(
    blind: SoftVote, ballots: Ballots, targets: Targets, tilted: bool
) -> tuple[SoftVote, float]:
    """The rule and its summed loss. No weight is negative, and each is pulled toward its share."""
    total, own = np.sum(list(ballots.values()), axis=0), ballots if len(ballots) > 1 else {}
    features = np.array([blind.logarithms(each).T for each in (total, *own.values())], np.float32)
    anchor = np.array([1.0, *(each.sum() / total.sum() for each in own.values())])
    anchor /= anchor.sum()
    ridge = np.append(_SHARPNESS_RIDGE, np.full(len(own), _WEIGHT_RIDGE))
    bias_ridge = np.full(blind.n_classes, _TILTED_BIAS_RIDGE if tilted else _BIAS_RIDGE)
    kept, weights = np.arange(len(features)), np.zeros(len(features))
    while len(kept):
        start = np.append(anchor[kept], 0 * bias_ridge)
        fit = fit_linear(features[kept], targets, start, start, np.append(ridge[kept], bias_ridge))
        found, bias = np.split(fit.parameters, [len(kept)])
        if found.min() > 0:
            weights[kept] = found
            by_name = {name: float(w) for name, w in zip(own, weights[1:], strict=True) if w}
            return replace(blind, sharpness=float(weights[0]), weights=by_name, bias=bias), fit.loss
        kept = kept[found > 0]
    return blind, np.inf


@dataclass(frozen=True, eq=False)
class _Search:
    """Every method takes positions in the table, and learns from those rows alone."""

    run: Run
    table: MeanTable
    scored: ScoreSet
    tilted: np.ndarray  # the weights that the learners had, so with any costs in them
    most: np.ndarray

    def brier(self, rows: np.ndarray) -> Brier:
        return Brier.of(self.table, rows, self.scored.y[rows], self.tilted[rows])

    def choose(self, brier: Brier, rows: np.ndarray, size_weight: float, seed: int) -> _Choice:
        counts, history = evolve_counts(brier, self.most, self.run.n_bags, size_weight, seed)
        return self.calibrated(counts, rows, guard=True)._replace(history=history)

    def calibrated(self, counts: np.ndarray, rows: np.ndarray, guard: bool = False) -> _Choice:
        """Falls back on the class shares, with no members, if the vote tells nothing."""
        y, weights = self.scored.y[rows], row_weights(self.scored)[rows]
        n_classes, costs = len(self.scored.classes), self.run.labels.costs
        bias = np.log(class_prior(y, weights, n_classes))
        blind = SoftVote(0.0, {}, _FLOOR / n_classes, bias, costs)
        if not counts.any():
            return _Choice(counts, blind)
        targets, tilted = Targets(y, weights, n_classes), self.run.bags.table.weights is not None
        rule, loss = _pool(blind, self.table.ballots(counts, rows), targets, tilted)
        blind_loss = -float(bias[y] @ targets.weights)
        groups = None if self.scored.groups is None else self.scored.groups[rows]
        luck = _LUCK * np.sqrt(len(counts)) * targets.repetition(groups)
        least = min(luck, blind_loss / 5) if guard else 0
        if blind_loss - loss <= least:
            return _Choice(0 * counts, blind)
        return _Choice(counts, rule)

    def predictions(self, choice: _Choice, rows: np.ndarray) -> Predictions:
        decided = choice.rule.decide(self.table.ballots(choice.counts, rows), len(rows))
        return Predictions(self.scored.y[rows], row_weights(self.scored)[rows], *decided)

    def nested(self) -> HeldOut:
        run, held_out, groups = self.run, HeldOut(), self.scored.groups
        alone = np.diag(self.most.clip(max=run.n_bags))
        even = self.most.clip(max=max(run.n_bags // len(alone), 1))
        for index, (known, held) in run.while_time_lasts(outer_splits(self.scored)):
            brier, seed = self.brier(known), run.bags.seed + 1000 * (index + 1)
            choices = {w: self.choose(brier, known, w, seed) for w in run.size_weights()}
            for weight, choice in choices.items():
                size = int(choice.counts.sum())
                held_out.add_to_front(weight, size, self.predictions(choice, held))
            singles = [self.calibrated(counts, known) for counts in alone]
            entries = {
                ENSEMBLE: choices[run.size_weight],
                BEST_LEARNER: singles[brier(alone).argmin()],
                EVERY_LEARNER: self.calibrated(even, known),
                CLASS_PRIOR: self.calibrated(0 * even, known),
            } | {
                (name, "learner"): one for name, one in zip(self.table.names, singles, strict=True)
            }
            held_out.add(
                {entry: self.predictions(choice, held) for entry, choice in entries.items()},
                None if groups is None else groups[held],
            )
        return held_out
