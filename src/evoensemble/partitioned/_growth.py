"""How the sample's learners go on learning from the bags, a wave of a few at a time.

A booster gets trees from each bag of a wave, averaged, and the next wave starts from the sum. The
more bags there are, the fewer trees each adds, so the model's size hardly follows the table's.
Held-out rows decide how much of each wave is kept.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from evoensemble._process_wide import one_thread
from evoensemble.crossfit._jobs import fit_seed
from evoensemble.data._dataset import Dataset
from evoensemble.learners._bagged import BaggedPredictor
from evoensemble.learners._extended import ExtendedPredictor, without_features
from evoensemble.learners._further import OpenBooster, summed
from evoensemble.learners._neural import deep_network, perceptron
from evoensemble.learners._protocol import Learner, NotApplicable, Predictor
from evoensemble.partitioned._dealing import BagRows, Dealer

_TREES = 600  # that a booster gains, or else a round for each bag
_MOST_ROUNDS = 16
_STEPS = (0.0, 0.25, 0.5, 1.0, 1.5)
_NETS = 3  # beside the sample's


def wave_size(n_bags: int) -> int:
    """More bags at once keep more workers busy, but make fewer steps for the same trees."""
    return max(round(math.sqrt(n_bags) / 2), 1)


class Growth:
    """One learner on the client. `lesson` makes the call that a worker runs on a bag."""

    def __init__(self, learner: Learner, fitted: Predictor, dealer: Dealer) -> None:
        self.name, self.n_rows = learner.name, 0  # the rows of the bags that it has learnt from
        self._learner, self._fitted, self._dealer = learner, fitted, dealer
        self._extended = isinstance(fitted, ExtendedPredictor)

    def predictor(self) -> Predictor:
        if isinstance(self._fitted, ExtendedPredictor):
            return replace(self._fitted, member=self._grown())
        return self._grown()

    def hold(self, held: np.ndarray) -> None:
        self.held = held

    def lesson(self, bags: range) -> Callable[[BagRows, int], Any] | None:
        """None if it wants no more bags."""
        raise NotImplementedError

    def learn(self, results: Sequence[tuple[Any, int]]) -> None:
        """From the wave's lessons, each with its number of rows."""
        raise NotImplementedError

    def _grown(self) -> Predictor:
        raise NotImplementedError

    def on_bags(self, lesson: Callable[[BagRows, int], Any]) -> Callable[[np.ndarray, int], Any]:
        return partial(_taught, lesson, self._dealer, self._extended, self.name)


def growth_of(
    learner: Learner, fitted: Predictor, dataset: Dataset, dealer: Dealer
) -> Growth | None:
    """None for a learner that keeps its fit to the sample."""
    if not dealer.serves(fitted):
        return None
    classes, weights = np.flatnonzero(dealer.refill), dataset.learner_weights
    weights = dataset.row_weights if weights is None else weights
    if booster := OpenBooster.of(learner, without_features(fitted), dataset.y, weights, classes):
        return _Boosted(learner, fitted, dealer, booster)
    method = getattr(learner, "method", None)
    is_net = getattr(method, "func", method) in (deep_network, perceptron)
    return _Averaged(learner, fitted, dealer) if is_net and dealer.refill.all() else None


class _Boosted(Growth):
    def __init__(
        self, learner: Learner, fitted: Predictor, dealer: Dealer, booster: OpenBooster
    ) -> None:
        super().__init__(learner, fitted, dealer)
        self._booster = booster

    def hold(self, held: np.ndarray) -> None:
        super().hold(held)
        self._held = self._booster.rows(*self._dealer.rows(held, extended=self._extended))
        self._raw = self._booster.trees.apply(self._held.X)

    def lesson(self, bags: range) -> Callable[[BagRows, int], Any]:
        n_bags = self._dealer.n_bags
        rounds = int(np.clip(_TREES // n_bags, 1, _MOST_ROUNDS))
        # Late waves mend less, and their noise stays, so they take shorter steps.
        rate = min(0.5, 2 * math.sqrt(wave_size(n_bags)) / rounds) * (1 - 0.7 * bags[0] / n_bags)
        return partial(_more_trees, self._booster, rounds, rate)

    def learn(self, results: Sequence[tuple[Any, int]]) -> None:
        if not (parts := [trees for trees, _ in results if trees is not None]):
            return
        change = (mean := summed(parts, 1 / len(parts))).apply(self._held.X)
        step = min(_STEPS, key=lambda s: self._booster.loss(self._held, self._raw + s * change))
        self.n_rows += sum(n_rows for _, n_rows in results)
        if step:
            self._raw += step * change
            self._booster = self._booster.plus(summed([mean], step))

    def _grown(self) -> Predictor:
        return self._booster.model


class _Averaged(Growth):
    """A net cannot be added to, so a few more are fitted, and join it if that helps."""

    def hold(self, held: np.ndarray) -> None:
        super().hold(held)
        self._held = self._dealer.rows(held, extended=self._extended)
        self._members = [without_features(self._fitted)]
        self._total = self._members[0].scores(self._held.features)

    def lesson(self, bags: range) -> Callable[[BagRows, int], Any] | None:
        wanted = bags[0] < _NETS
        return partial(_another, self._learner, self._dealer.target.n_outputs) if wanted else None

    def learn(self, results: Sequence[tuple[Any, int]]) -> None:
        for member, n_rows in results:
            if member is None:
                continue
            total, count = self._total + member.scores(self._held.features), len(self._members)
            if self._loss(total / (count + 1)) < self._loss(self._total / count):
                self._members.append(member)
                self._total, self.n_rows = total, self.n_rows + n_rows

    def _loss(self, scores: np.ndarray) -> float:
        _, y, weights = self._held
        if self._dealer.target.numeric:
            return float(weights @ (scores[:, 0] - y) ** 2)
        return float(-weights @ np.log(scores[np.arange(len(y)), y] + 1e-6))

    def _grown(self) -> Predictor:
        return BaggedPredictor(tuple(self._members)) if self._members[1:] else self._members[0]


def _taught(
    lesson: Callable[[BagRows, int], Any],
    dealer: Dealer,
    extended: bool,
    name: str,
    bag: np.ndarray,
    number: int,
) -> tuple[Any, int]:
    if not len((rows := dealer.rows(bag, extended=extended)).y):
        return None, 0
    with one_thread():
        return lesson(rows, fit_seed(dealer.lottery.seed, f"{name}/bag", number)), len(rows.y)


def _more_trees(booster: OpenBooster, rounds: int, rate: float, rows: BagRows, seed: int) -> Any:
    return booster.further(booster.rows(*rows), rounds, rate, seed)


def _another(learner: Learner, n_outputs: int, rows: BagRows, seed: int) -> Predictor | None:
    try:
        return learner.fit(*rows, n_outputs, seed)
    except NotApplicable:
        return None
