"""Choosing the members and weights of a short weighted mean of calibrated scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evoensemble.metrics._loss import LogLoss
from evoensemble.search.fusion._blend import price_unit
from evoensemble.search.fusion._cost_limit import Allows
from evoensemble.search.fusion._search_data import SearchData

_MEMBER_PRICE = 1.0
_SHORTLIST = 10
_ROUNDS = 40
# On few rows the best learner is partly the luckiest, and its runners-up are worth keeping though
# they gain nothing in the sample. So this many are free, as long as each has a real weight.
_FREE_MEMBERS = 3
_REAL_WEIGHT = 0.1


class _Mixture(NamedTuple):
    members: list[int]
    weights: np.ndarray
    loss: float


def member_price(loss: float) -> float:
    """The nats that one more member of a seed must save."""
    return max(_MEMBER_PRICE, 2 * price_unit(loss) - 2)


class Mixer:
    def __init__(self, sample: SearchData) -> None:
        self._names, self._shares = sample.scores.names, sample.objective.weights
        assert isinstance(sample.objective, LogLoss)
        calibrated = sample.machine.inputs[len(self._names) :]
        likelihoods = sample.objective.of_true_class(calibrated) + np.float32(1e-9)
        self._likelihoods = np.ascontiguousarray(likelihoods)

    def best(self, first: str) -> dict[str, float]:
        """Start from a shortlist, and drop the lightest member until all are worth their place."""
        return self._named(self._pruned(self._shortlist(self._names.index(first))))

    def best_within(self, allows: Allows, starts: Sequence[Sequence[str]]) -> dict[str, float]:
        """Fill up each start, and exchange the best one's members for as long as that helps."""
        indices = ([self._names.index(name) for name in start] for start in starts)
        fitted = (self._fitted(members, np.ones(len(members), np.float32)) for members in indices)
        mixture = min((self._filled(each, allows) for each in fitted), key=lambda each: each.loss)
        while len(mixture.members) > 1:
            rests = (self._without(mixture, place) for place in range(len(mixture.members)))
            trials = [self._larger(rest, allows) or mixture for rest in rests]
            best = min(trials, key=lambda trial: trial.loss)
            if mixture.loss - best.loss <= member_price(mixture.loss):
                break
            mixture = self._filled(best, allows)
        return self._named(self._pruned(mixture))

    def _named(self, mixture: _Mixture) -> dict[str, float]:
        order = np.argsort(-mixture.weights, kind="stable")
        return {self._names[mixture.members[i]]: float(mixture.weights[i]) for i in order}

    def _pruned(self, mixture: _Mixture) -> _Mixture:
        while (size := len(mixture.members)) > 1:
            lightest = int(mixture.weights.argmin())
            if size <= _FREE_MEMBERS and mixture.weights[lightest] >= _REAL_WEIGHT:
                break
            rest = self._without(mixture, lightest)
            smaller = self._fitted(rest.members, rest.weights)
            if smaller.loss - mixture.loss > member_price(mixture.loss):
                break
            mixture = smaller
        return mixture

    def _shortlist(self, first: int) -> _Mixture:
        """Among many learners, forward selection: near-copies would split one weight."""
        count = len(self._names)
        if count <= _SHORTLIST:
            return self._fitted(list(range(count)), np.ones(count, np.float32))
        alone = self._fitted([first], np.ones(1, np.float32))
        return self._filled(alone, None, _SHORTLIST // 2)

    def _filled(
        self, mixture: _Mixture, allows: Allows | None, free: int = _FREE_MEMBERS
    ) -> _Mixture:
        while (larger := self._larger(mixture, allows)) is not None:
            pays = mixture.loss - larger.loss > member_price(mixture.loss)
            if len(mixture.members) >= free and not pays:
                break
            mixture = larger
        return mixture

    def _larger(self, mixture: _Mixture, allows: Allows | None) -> _Mixture | None:
        """With the most promising learner that there is room for."""
        own = [self._names[member] for member in mixture.members]
        others = [
            index
            for index, name in enumerate(self._names)
            if name not in own and (allows is None or allows([*own, name]))
        ]
        if not others:
            return None
        share = np.float32(1 / (len(own) + 1))
        mixed = mixture.weights @ self._likelihoods[mixture.members]
        merits = np.log(mixed + share * self._likelihoods[others]) @ self._shares
        members = [*mixture.members, others[int(merits.argmax())]]
        return self._fitted(members, np.append(mixture.weights, share))

    @staticmethod
    def _without(mixture: _Mixture, place: int) -> _Mixture:
        weights = np.delete(mixture.weights, place)
        members = mixture.members[:place] + mixture.members[place + 1 :]
        return _Mixture(members, weights / weights.sum(), np.inf)

    def _fitted(self, members: list[int], start: np.ndarray) -> _Mixture:
        rows, weights, shares = self._likelihoods[members], start / start.sum(), self._shares
        total = shares.sum() + len(members)
        # By EM. One imagined row for each member keeps a weight from collapsing.
        for _ in range(_ROUNDS if len(members) > 1 else 0):
            weights = weights * rows.dot(shares / weights.dot(rows)) + 1
            weights /= total
        return _Mixture(members, weights, -float(np.log(weights @ rows) @ shares))
