"""The classic learners on bags of rows, and as a pool for fusion."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from evoensemble._records import record, require
from evoensemble.data._features import Features
from evoensemble.learners._protocol import Predictor, ScoreKind
from evoensemble.learners._user import resample
from evoensemble.learners.classic._core import CLASSIC, UNWEIGHTED, Prepared, prepare

_POOL_BAGS = 10
# The time of these learners grows faster than their rows, so their bags stop growing.
_QUADRATIC = frozenset({"IBk", "PART", "RBFNetwork", "SMO"})
MOST_QUADRATIC_ROWS = 10_000
# Rough seconds for a fit and its predictions on 100,000 cells.
_EFFORT = {"IBk": 0.04, "PART": 0.04, "C45": 0.04, "REPTree": 0.025, "DecisionTable": 0.025}
_LEAST_EFFORT = 0.006
_SECONDS_A_PAIR_OF_CLASSES = {"RBFNetwork": 3e-4, "SMO": 2e-5}  # on 2,000 rows


class Round(NamedTuple):
    """Bags drawn from `train`. Each scores the rows of `scored` that it did not draw."""

    fold: int
    slots: Sequence[int]
    train: np.ndarray | None  # None for all the rows
    scored: np.ndarray


class BagFit(NamedTuple):
    fold: int
    slot: int
    rows: np.ndarray
    scores: np.ndarray  # probabilities, a label for each row if the run wants votes, or numbers
    member: Predictor | None  # kept if the bag was drawn from all rows, or may have to stand in


def draw_bag(rows: np.ndarray, seed: int) -> np.ndarray:
    """As many draws as there are rows, with replacement."""
    return rows[np.random.default_rng(seed).integers(len(rows), size=len(rows))]


def weighty(rows: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The rows that a bag may draw: those with weight, or all if none has any."""
    return rows if weights is None or not weights[rows].any() else rows[weights[rows] > 0]


def prepare_for_bags(
    features: Features, y: np.ndarray, weights: np.ndarray | None, n_classes: int
) -> Prepared:
    """The learners count a weight of 1 as one row, so the weights' own unit must not matter."""
    if weights is not None and weights.any():
        weights = weights / weights.max()
        weights = weights / weights[weights > 0].mean()
    return prepare(features, y, n_classes, weights)


def require_members(members: Any) -> None:
    require(isinstance(members, tuple), "members has the wrong type")
    require(all(hasattr(each, "scores") for each in members), "a member is not a fitted learner")


@record
class BaggedPredictor:
    """The mean of its members' scores."""

    members: tuple[Predictor, ...]

    @property
    def kind(self) -> ScoreKind:
        return self.members[0].kind

    def scores(self, features: Features) -> np.ndarray:
        total = self.members[0].scores(features)
        for member in self.members[1:]:
            total = total + member.scores(features)
        return total / len(self.members)

    def check(self) -> None:
        require_members(self.members)
        require(self.members, "there are no members")


@dataclass(frozen=True)
class Bagged:
    """A classic learner. Fusion calls `fit` for ten bags of it; bagging calls `fit_bag`."""

    name: str
    algorithm: str

    def fit(
        self,
        features: Features,
        y: np.ndarray,
        weights: np.ndarray | None,
        n_classes: int,
        seed: int,
    ) -> Predictor:
        prepared = prepare_for_bags(features, y, weights, n_classes)
        rows = weighty(np.arange(len(y)), weights)
        seeds = np.random.default_rng(seed).integers(2**31, size=(_POOL_BAGS, 2)).tolist()
        bags = ((self.shortened(draw_bag(rows, first)), second) for first, second in seeds)
        return BaggedPredictor(tuple(self.fit_bag(prepared, *bag) for bag in bags))

    def shortened(self, bag: np.ndarray) -> np.ndarray:
        return bag[:MOST_QUADRATIC_ROWS] if self.algorithm in _QUADRATIC else bag

    def fit_bag(self, prepared: Prepared, bag: np.ndarray, seed: int, **settings: Any) -> Predictor:
        if self.algorithm in UNWEIGHTED and prepared.weights[bag].any():
            bag = bag[resample(prepared.weights[bag], seed)]
        fit: Callable[..., Predictor] = CLASSIC[self.algorithm]
        return fit(prepared, bag, seed, **settings)

    def expected_seconds(self, features: Features, n_classes: int) -> float:
        return _POOL_BAGS * self.seconds_a_bag(features, n_classes)

    def seconds_a_bag(self, features: Features, n_classes: int) -> float:
        """A guess from sizes alone."""
        rows, growth = len(features), 1.0
        if self.algorithm in _QUADRATIC:
            rows = min(rows, MOST_QUADRATIC_ROWS)
            growth = max(rows / 3000, 1)
        effort = _EFFORT.get(self.algorithm, _LEAST_EFFORT) * growth * (n_classes / 2) ** 0.5
        by_pairs = _SECONDS_A_PAIR_OF_CLASSES.get(self.algorithm, 0) * n_classes**2
        by_pairs *= max(rows / 2000, 1)
        return float(3e-4 + effort * rows * features.values.shape[1] / 1e5 + by_pairs)


CLASSIC_POOL = tuple(Bagged(name, name) for name in CLASSIC)
