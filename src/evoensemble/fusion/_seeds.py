"""The sparse blends that a search starts from and has to beat."""

import numpy as np

from evoensemble.formula._tree import Node, apply, scaled, score, total
from evoensemble.fusion._blend import Blend, Term
from evoensemble.fusion._gain import GainMeter
from evoensemble.fusion._mixture import member_price, mixture_weights
from evoensemble.fusion._newton import Fit, fit_linear
from evoensemble.fusion._sample import Sample

_POOL_RIDGE = 20.0
_BIAS_RIDGE = 100.0  # calibrated scores hold the class shares already
_TRIED_EACH_STEP = 3
_SURE_LOSS = 2000.0  # with this much evidence, the foretold gains rank the learners rightly
# A mean cannot be surer than its surest member, so it is the safer on little evidence.
_POOL_HANDICAP = 6.0


def class_shares(sample: Sample) -> Blend:
    counts = sample.targets.one_hot @ sample.targets.weights
    bias = np.log(np.where(counts > 0, counts, 0.5)).astype(np.float64)
    blend = Blend((), bias - bias.mean())
    return blend._replace(loss=sample.loss(blend.body()))


def evidence(name: str) -> Node:
    return apply("log", score(name, calibrated=True))


def seed_blends(sample: Sample, max_learners: int | None) -> list[Blend]:
    """Best first. Just the class shares if no learner beats them by more than luck would."""
    prior = class_shares(sample)
    if not sample.scores.names:
        return [prior]
    pooling = _Pooling(sample)
    singles = pooling.singles()
    informative = [
        name for name, fit in singles.items() if prior.loss - fit.loss > _luck(sample, name)
    ]
    if not informative:
        return [prior]
    first = min(informative, key=lambda name: singles[name].loss)
    most = max_learners or len(sample.scores.names)
    ranked = [
        pooling.sharpened(mixture_weights(sample, first, most)),
        pooling.forward_selection(first, singles[first], most),
    ]
    ranked.sort(key=lambda pair: pair[0])
    alone = [pooling.blend([evidence(name)], singles[name]) for name in informative]
    return [blend for _, blend in ranked] + sorted(alone, key=lambda blend: blend.loss)


def _luck(sample: Sample, name: str) -> float:
    """A gain in nats that the best of these learners rarely shows on random labels."""
    luck = np.log(len(sample.scores.names)) + 3
    if sample.calibrations[name].reversed:
        luck *= 2  # out-of-fold scores lean against random labels
    return luck * sample.targets.repetition(sample.scores.groups)


class _Pooling:
    """Log-linear pools: positive weights on the logs of calibrated scores, pulled to equal."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._logs = {name: sample.machine.values(evidence(name)) for name in sample.scores.names}
        targets = sample.targets
        self._losses = {
            name: -float(targets.of_true_class(logs) @ targets.weights)
            for name, logs in self._logs.items()
        }
        # Scores that are all but never wrong may be sharpened freely.
        self._ridge = float(np.clip(min(self._losses.values()) ** 2, 0.01, _POOL_RIDGE))

    def _fit(self, features: list[np.ndarray], start: np.ndarray | None = None) -> Fit:
        count, n_classes = len(features), self._sample.n_classes
        anchor = np.concatenate([np.full(count, 1 / count), np.zeros(n_classes)])
        ridge = np.concatenate([np.full(count, self._ridge), np.full(n_classes, _BIAS_RIDGE)])
        start = anchor if start is None else start
        return fit_linear(np.stack(features), self._sample.targets, start, anchor, ridge)

    def blend(self, trees: list[Node], fit: Fit) -> Blend:
        pairs = sorted(zip(trees, fit.parameters, strict=False), key=lambda pair: -pair[1])
        terms = tuple(Term(tree, float(weight), self._ridge) for tree, weight in pairs)
        return Blend(terms, fit.parameters[len(trees) :], fit.loss)

    def singles(self) -> dict[str, Fit]:
        """Fits of the most promising learners alone."""
        best = sorted(self._losses, key=self._losses.__getitem__)[: 2 * _TRIED_EACH_STEP]
        return {name: self._fit([self._logs[name]]) for name in best}

    def forward_selection(self, first: str, fit: Fit, most: int) -> tuple[float, Blend]:
        members = [first]
        while len(members) < most:
            trials = self._additions(members, fit)
            best = min(trials, key=lambda trial: _cost(len(trial[0]), trial[1]), default=None)
            if best is None or _cost(len(best[0]), best[1]) >= _cost(len(members), fit):
                break
            members, fit = self._without_idle(*best)
        blend = self.blend([evidence(name) for name in members], fit)
        return _cost(len(members), fit) + _POOL_HANDICAP, blend

    def _additions(self, members: list[str], fit: Fit) -> list[tuple[list[str], Fit]]:
        others = [name for name in self._logs if name not in members]
        features = [self._logs[name] for name in members]
        meter = GainMeter(self._sample, fit.probabilities, np.stack(features))
        gains, weights = meter.measure([evidence(name) for name in others])
        trials = []
        tried = _TRIED_EACH_STEP if fit.loss < _SURE_LOSS else 1
        for index in np.argsort(-gains * np.sign(weights), kind="stable")[:tried]:
            if weights[index] > 0:
                start = np.insert(fit.parameters, len(members), 0)
                trial = self._fit([*features, self._logs[others[index]]], start)
                trials.append(([*members, others[index]], trial))
        return trials

    def _without_idle(self, members: list[str], fit: Fit) -> tuple[list[str], Fit]:
        """Drop the lightest member if a later one has made it not worth its price."""
        lightest = int(np.argmin(fit.parameters[: len(members) - 1]))
        if len(members) < 3:
            return members, fit
        fewer = members[:lightest] + members[lightest + 1 :]
        trial = self._fit([self._logs[name] for name in fewer], np.delete(fit.parameters, lightest))
        better = _cost(len(fewer), trial) < _cost(len(members), fit)
        return (fewer, trial) if better else (members, fit)

    def sharpened(self, mixture: dict[str, float]) -> tuple[float, Blend]:
        """The log of a weighted mean of calibrated scores, with a temperature and a bias."""
        terms = [scaled(weight, score(name, True)) for name, weight in mixture.items()]
        tree = apply("log", total(terms)) if len(terms) > 1 else evidence(*mixture)
        fit = self._fit([self._sample.machine.values(tree)])
        return _cost(len(mixture), fit), self.blend([tree], fit)


def _cost(n_members: int, fit: Fit) -> float:
    return fit.loss + fit.penalty + n_members * member_price(fit.loss)
