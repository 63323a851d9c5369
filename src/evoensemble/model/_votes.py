"""The rules that join the members of a bagged ensemble."""

from collections.abc import Mapping

import numpy as np

from evoensemble._records import record, require
from evoensemble.data._features import Features
from evoensemble.learners._checks import require_numbers
from evoensemble.learners._protocol import Predictor

# For each learner, the sum of its members' ballots, of shape (rows, classes).
Ballots = Mapping[str, np.ndarray]
TIE = 1e-12  # probabilities this close differ only by rounding


def softmax(values: np.ndarray) -> np.ndarray:
    powers = np.exp(values - values.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def member_probabilities(member: Predictor, features: Features, n_classes: int) -> np.ndarray:
    """Margins go through a softmax, so that any member can join a mean."""
    scores = np.asarray(member.scores(features), np.float64)
    require(scores.shape == (len(features), n_classes), "its scores have the wrong shape")
    require(np.isfinite(scores).all(), "its scores are not finite")
    return softmax(scores) if member.kind == "margin" else scores.clip(0, 1)


def vote_of(probabilities: np.ndarray) -> np.ndarray:
    """Each row's most probable class; the first, where only rounding parts them."""
    return (probabilities >= probabilities.max(axis=1, keepdims=True) - TIE).argmax(axis=1)


@record
class MajorityVote:
    """One more vote is split by the class prior, so a tie goes to the commoner class."""

    shares: np.ndarray

    @property
    def n_classes(self) -> int:
        return len(self.shares)

    def ballot(self, probabilities: np.ndarray) -> np.ndarray:
        return vote_of(probabilities)[:, None] == np.arange(self.n_classes)

    def decide(self, ballots: Ballots, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        totals = sum(ballots.values(), np.zeros((n_rows, self.n_classes))) + self.shares
        probabilities = totals / totals.sum(axis=1, keepdims=True)
        return probabilities, probabilities.argmax(axis=1)

    def check(self) -> None:
        require_numbers(self.shares, "shares", None, low=0, high=1)
        require(self.shares.any(), "shares is empty")


@record
class SoftVote:
    """A log-linear pool of the mean of all members, and of each learner's own mean.

    It is softmax(sharpness * log(mean + floor) + sum(weight * log(own mean + floor)) + bias).
    """

    sharpness: float
    weights: dict[str, float]
    floor: float
    bias: np.ndarray
    costs: np.ndarray | None

    @property
    def n_classes(self) -> int:
        return len(self.bias)

    def ballot(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities

    def logarithms(self, votes: np.ndarray) -> np.ndarray:
        return np.log(votes / votes.sum(axis=1, keepdims=True).clip(1e-30) + self.floor)

    def decide(self, ballots: Ballots, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        total = sum(ballots.values(), np.zeros((n_rows, self.n_classes)))
        values = self.sharpness * self.logarithms(total) + self.bias
        for name, own in ballots.items():
            values += self.weights.get(name, 0) * self.logarithms(own)
        probabilities = softmax(values)
        if self.costs is None:
            return probabilities, probabilities.argmax(axis=1)
        return probabilities, np.einsum("rk,kc->rc", probabilities, self.costs).argmin(axis=1)

    def check(self) -> None:
        for weight in (self.sharpness, *self.weights.values()):
            require(isinstance(weight, float) and 0 <= weight < 1e6, "a weight is out of range")
        require(isinstance(self.floor, float) and 0 < self.floor <= 1, "bad floor")
        require_numbers(self.bias, "bias", None)
        if self.costs is not None:
            require_numbers(self.costs, "costs", self.n_classes, self.n_classes)


VoteRule = MajorityVote | SoftVote
