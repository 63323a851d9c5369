"""Choosing the members and weights of a short weighted mean of calibrated scores."""

from typing import NamedTuple

import numpy as np

from evoensemble.fusion._blend import price_unit
from evoensemble.fusion._sample import Sample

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


def mixture_weights(sample: Sample, first: str, most: int) -> dict[str, float]:
    """Start from a shortlist, and drop the lightest member until all are worth their place."""
    names, shares = sample.scores.names, sample.targets.weights
    calibrated = sample.machine.inputs[len(names) :]
    likelihoods = sample.targets.of_true_class(calibrated) + np.float32(1e-9)
    mixture = _shortlist(likelihoods, shares, names.index(first))
    while (size := len(mixture.members)) > 1:
        lightest = int(mixture.weights.argmin())
        others = [member for index, member in enumerate(mixture.members) if index != lightest]
        smaller = _fitted(likelihoods, shares, others, np.delete(mixture.weights, lightest))
        pays = smaller.loss - mixture.loss > member_price(mixture.loss)
        is_free = size <= _FREE_MEMBERS and mixture.weights[lightest] >= _REAL_WEIGHT
        if size <= most and (pays or is_free):
            break
        mixture = smaller
    order = np.argsort(-mixture.weights, kind="stable")
    return {names[mixture.members[index]]: float(mixture.weights[index]) for index in order}


def _shortlist(likelihoods: np.ndarray, shares: np.ndarray, first: int) -> _Mixture:
    """Among many learners, forward selection: near-copies would split one weight between them."""
    if len(likelihoods) <= _SHORTLIST:
        everyone = list(range(len(likelihoods)))
        return _fitted(likelihoods, shares, everyone, np.ones(len(everyone), np.float32))
    mixture = _fitted(likelihoods, shares, [first], np.ones(1, np.float32))
    while (size := len(mixture.members)) < len(likelihoods):
        share = np.float32(1 / (size + 1))
        mixed = mixture.weights @ likelihoods[mixture.members]
        merits = np.log(mixed + share * likelihoods) @ shares
        merits[mixture.members] = -np.inf
        members = [*mixture.members, int(merits.argmax())]
        larger = _fitted(likelihoods, shares, members, np.append(mixture.weights, share))
        if size >= _SHORTLIST // 2 and mixture.loss - larger.loss <= member_price(mixture.loss):
            break
        mixture = larger
    return mixture


def _fitted(
    likelihoods: np.ndarray, shares: np.ndarray, members: list[int], start: np.ndarray
) -> _Mixture:
    """By EM. One imagined row for each member keeps a weight from collapsing on little evidence."""
    rows, weights = likelihoods[members], start / start.sum()
    for _ in range(_ROUNDS):
        weights = weights * (rows @ (shares / (weights @ rows))) + 1
        weights /= weights.sum()
    return _Mixture(members, weights, -float(np.log(weights @ rows) @ shares))
