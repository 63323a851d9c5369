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


def member_outputs(member: Predictor, features: Features, n_classes: int) -> np.ndarray:
    """Probabilities, or a number. Margins go through a softmax, so that they can join a mean."""
    scores = np.asarray(member.scores(features), np.float64)
    require(scores.shape == (len(features), n_classes), "its scores have the wrong shape")
    require(np.isfinite(scores).all(), "its scores are not finite")
    if n_classes == 1:
        return scores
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


@record
class MeanVote:
    """For a number: centre + shift + sum(weight * (own mean - centre)), and at least `floor`.

    Without weights, every member counts alike. A ballot is the number less the centre, and a 1.
    """

    centre: float
    shift: float
    weights: dict[str, float]
    floor: float | None

    @property
    def n_classes(self) -> int:
        return 1

    def ballot(self, numbers: np.ndarray) -> np.ndarray:
        return np.hstack([numbers - self.centre, np.ones_like(numbers)])

    def shares(self, counts: Mapping[str, int]) -> dict[str, float]:
        """The weight of each learner's mean. The others stand in for one that lost its members."""
        weights = {n: self.weights.get(n, 0.0) if self.weights else c for n, c in counts.items()}
        factor = (sum(self.weights.values()) or 1.0) / (sum(weights.values()) or 1.0)
        return {name: factor * weight for name, weight in weights.items()}

    def decide(self, ballots: Ballots, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        if not self.weights and ballots:
            ballots = {"": np.sum(list(ballots.values()), axis=0)}
        lean = np.full(n_rows, self.shift)
        for name, share in self.shares(dict.fromkeys(ballots, 1)).items():
            lean += share * ballots[name][:, 0] / ballots[name][:, 1].clip(1)
        numbers = np.maximum(self.centre + lean, -np.inf if self.floor is None else self.floor)
        return numbers[:, None], numbers

    def check(self) -> None:
        figures = self.centre, self.shift, self.floor or 0.0, *self.weights.values()
        require(all(isinstance(f, float) and np.isfinite(f) for f in figures), "bad mean vote")
        require(min(self.weights.values(), default=0) >= 0, "a weight is out of range")


VoteRule = MajorityVote | SoftVote | MeanVote
