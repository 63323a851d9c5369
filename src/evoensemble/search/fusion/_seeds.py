"""The sparse blends that a search starts from and has to beat."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evoensemble.formula._tree import Node, apply, scaled, score, total
from evoensemble.search._newton import Fit, fit_linear
from evoensemble.search.fusion._blend import Blend, Term
from evoensemble.search.fusion._cost_limit import Allows, CostLimit
from evoensemble.search.fusion._gain import GainMeter
from evoensemble.search.fusion._mixture import Mixer, member_price
from evoensemble.search.fusion._search_data import SearchData

_POOL_RIDGE = 20.0
_BIAS_RIDGE = 100.0  # calibrated scores hold the class prior already
_NUMERIC_BIAS_RIDGE = 1.0
_TRIED_EACH_STEP = 3
_TRIED_FOR_NUMBERS = 8  # a few large errors mislead the foretold gains, and a fit is quick
_SURE_LOSS = 2000.0  # with this much evidence, the foretold gains rank the learners rightly
# A mean cannot be surer than its surest member, so it is the safer on little evidence.
_POOL_HANDICAP = 6.0


class _Pool(NamedTuple):
    members: tuple[str, ...]
    fit: Fit

    def cost(self) -> float:
        return _cost(len(self.members), self.fit)

    def by_weight(self) -> list[str]:
        weights = self.fit.parameters[: len(self.members)]
        return [self.members[index] for index in np.argsort(-weights, kind="stable")]


def _baseline(sample: SearchData) -> Blend:
    blend = Blend((), sample.objective.baseline())
    return blend._replace(loss=sample.loss(blend.body()))


def is_pool(blend: Blend, sample: SearchData) -> bool:
    """Whether it only weighs the learners' evidence, however it was found."""
    return {term.tree for term in blend.terms} <= set(map(sample.evidence, blend.learners()))


class Seeder:
    """The seeds within any limit. Limits share their work, and their order changes nothing."""

    def __init__(self, sample: SearchData, *, monotone: bool = False) -> None:
        self.sample = sample
        self._prior = _baseline(sample)
        if sample.scores.names:
            self._pooling = _Pooling(sample, monotone)
            self._mixer = None if sample.numeric else Mixer(sample)  # a pool of numbers is a mean

    def blends(self, limit: CostLimit) -> list[Blend]:
        """Best first. Just the class prior if no learner beats it by more than luck would."""
        allows = limit.on(self.sample.scores)
        singles = self._informative(allows)
        if not singles:
            return [self._prior]
        pooling, alone = self._pooling, [self._pooling.blend(each) for each in singles]
        if limit.learners == 1:
            return alone
        mixture, pool = self._unlimited or ({}, singles[0])
        if self._mixer and (not mixture or not allows(mixture)):
            mixture = self._mixer.best_within(allows, self._starts(limit, singles[0], mixture))
        if self._unlimited is None or not allows(pool.members):
            rivals = [tuple(mixture), _first_within(allows, pool.by_weight())]
            pool = pooling.best_within(allows, singles[0], rivals)
        ranked = [pooling.sharpened(mixture)] if mixture else []
        ranked.append((pool.cost() + _POOL_HANDICAP, pooling.blend(pool)))
        return [blend for _, blend in sorted(ranked, key=lambda pair: pair[0])] + alone

    @cached_property
    def _unlimited(self) -> tuple[dict[str, float], _Pool] | None:
        singles = self._informative(_anything)
        if not singles:
            return None
        mixture = self._mixer.best(*singles[0].members) if self._mixer else {}
        return mixture, self._pooling.grown(singles[0], _anything)

    def _informative(self, allows: Allows) -> list[_Pool]:
        """The most promising learners alone, best first."""
        singles = self._pooling.singles(allows) if self.sample.scores.names else []
        kept = [
            each
            for each in singles
            if self._prior.loss - each.fit.loss > _luck(self.sample, *each.members)
        ]
        return sorted(kept, key=lambda each: each.fit.loss)

    def _starts(
        self, limit: CostLimit, best: _Pool, unlimited: dict[str, float]
    ) -> list[tuple[str, ...]]:
        scores = self.sample.scores
        starts = [_first_within(limit.on(scores), unlimited), best.members]
        if limit.latency is not None:  # the best learner may leave no room for a second
            cheap = self._pooling.ranked(CostLimit(latency=limit.latency / 2).on(scores))
            starts.append(tuple(cheap[:1]))
        return [start for start in dict.fromkeys(starts) if start]


def _first_within(allows: Allows, names: Iterable[str]) -> tuple[str, ...]:
    kept: tuple[str, ...] = ()
    for name in names:
        if allows((*kept, name)):
            kept += (name,)
    return kept


def _anything(names: object) -> bool:
    return True


def _luck(sample: SearchData, name: str) -> float:
    """A gain in nats that the best of these learners rarely shows on random labels."""
    luck = np.log(len(sample.scores.names)) + 3
    if sample.calibrations[name].reversed:
        luck *= 2  # out-of-fold scores lean against random labels
    return luck * sample.objective.repetition(sample.scores.groups)


class _Pooling:
    """Positive weights, pulled to equal, on numbers or on the logs of calibrated scores."""

    def __init__(self, sample: SearchData, monotone: bool) -> None:
        self._sample, self._monotone = sample, monotone
        self._logs = {
            name: sample.machine.values(sample.evidence(name)) for name in sample.scores.names
        }
        self._losses = {name: sample.objective.alone(logs) for name, logs in self._logs.items()}
        self._bias_ridge = _NUMERIC_BIAS_RIDGE if sample.numeric else _BIAS_RIDGE
        # Scores that are all but never wrong may be sharpened freely.
        self._ridge = float(np.clip(min(self._losses.values()) ** 2, 0.01, _POOL_RIDGE))
        self._pools: dict[tuple[tuple[str, ...], bytes], _Pool] = {}
        self._hopefuls: dict[tuple[tuple[str, ...], bytes], list[str]] = {}

    def _fit(self, features: list[np.ndarray], start: np.ndarray | None = None) -> Fit:
        count, n_classes = len(features), self._sample.n_classes
        anchor = np.concatenate([np.full(count, 1 / count), np.zeros(n_classes)])
        ridge = np.concatenate([np.full(count, self._ridge), np.full(n_classes, self._bias_ridge)])
        start = anchor if start is None else start
        fit = fit_linear(np.stack(features), self._sample.objective, start, anchor, ridge)
        # Weights all but never come out negative, so such a pool is simply ruled out.
        return (
            fit._replace(loss=np.inf) if self._monotone and min(fit.parameters[:count]) < 0 else fit
        )

    def _pool(self, members: tuple[str, ...], start: np.ndarray | None = None) -> _Pool:
        key = members, b"" if start is None else start.tobytes()
        if key not in self._pools:
            self._pools[key] = _Pool(members, self._fit([self._logs[n] for n in members], start))
        return self._pools[key]

    def blend(self, pool: _Pool) -> Blend:
        return self._blend([self._sample.evidence(name) for name in pool.members], pool.fit)

    def _blend(self, trees: list[Node], fit: Fit) -> Blend:
        pairs = sorted(zip(trees, fit.parameters, strict=False), key=lambda pair: -pair[1])
        terms = tuple(Term(tree, float(weight), self._ridge) for tree, weight in pairs)
        return Blend(terms, fit.parameters[len(trees) :], fit.loss)

    def ranked(self, allows: Allows) -> list[str]:
        return sorted((n for n in self._losses if allows([n])), key=self._losses.__getitem__)

    def singles(self, allows: Allows) -> list[_Pool]:
        return [self._pool((name,)) for name in self.ranked(allows)[: 2 * _TRIED_EACH_STEP]]

    def grown(self, pool: _Pool, allows: Allows) -> _Pool:
        """By forward selection."""
        while (larger := self._larger(pool, allows)) is not None and larger.cost() < pool.cost():
            pool = self._without_idle(larger)
        return pool

    def best_within(self, allows: Allows, first: _Pool, rivals: list[tuple[str, ...]]) -> _Pool:
        """A limit stops forward selection before it can drop its early choices, so try that."""
        pool = self.grown(first, allows)
        for other in (self._pool(names) for names in rivals if {*names} - {*pool.members}):
            if other.cost() < pool.cost() and other.fit.parameters[: len(other.members)].min() > 0:
                pool = other
        for name in pool.members[:-1]:
            trial = self._larger(self._without(pool, pool.members.index(name)), allows)
            if trial is not None and trial.cost() < pool.cost():
                pool = trial
        return pool

    def _larger(self, pool: _Pool, allows: Allows) -> _Pool | None:
        members, fit = pool
        key = members, fit.parameters.tobytes()
        if not any(name not in members and allows((*members, name)) for name in self._logs):
            return None
        if key not in self._hopefuls:
            others = [name for name in self._logs if name not in members]
            basis = np.stack([self._logs[name] for name in members])
            meter = GainMeter(self._sample, fit.probabilities, basis)
            gains, weights = meter.measure([self._sample.evidence(name) for name in others])
            order = np.argsort(-gains * np.sign(weights), kind="stable")
            self._hopefuls[key] = [others[index] for index in order if weights[index] > 0]
        hopefuls = [name for name in self._hopefuls[key] if allows((*members, name))]
        count = _TRIED_EACH_STEP if fit.loss < _SURE_LOSS else 1
        tried = hopefuls[: _TRIED_FOR_NUMBERS if self._sample.numeric else count]
        start = np.insert(fit.parameters, len(members), 0)
        return min((self._pool((*members, n), start) for n in tried), key=_Pool.cost, default=None)

    def _without(self, pool: _Pool, place: int) -> _Pool:
        fewer = pool.members[:place] + pool.members[place + 1 :]
        return self._pool(fewer, np.delete(pool.fit.parameters, place) if fewer[1:] else None)

    def _without_idle(self, pool: _Pool) -> _Pool:
        """Drop the lightest member if a later one has made it not worth its price."""
        if len(pool.members) < 3:
            return pool
        lightest = int(np.argmin(pool.fit.parameters[: len(pool.members) - 1]))
        return min(pool, self._without(pool, lightest), key=_Pool.cost)

    def sharpened(self, mixture: dict[str, float]) -> tuple[float, Blend]:
        """The log of a weighted mean of calibrated scores, with a temperature and a bias."""
        if len(mixture) == 1:
            alone = self._pool(tuple(mixture))
            return alone.cost(), self.blend(alone)
        tree = apply("log", total([scaled(w, score(name, True)) for name, w in mixture.items()]))
        fit = self._fit([self._sample.machine.values(tree)])
        return _cost(len(mixture), fit), self._blend([tree], fit)


def _cost(n_members: int, fit: Fit) -> float:
    return fit.loss + fit.penalty + n_members * member_price(fit.loss)
