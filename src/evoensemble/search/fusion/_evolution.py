"""The default search: genetic programming over terms, a few of which join the blend.

Each epoch evolves terms on a fitness that needs no fit. Only its best few get their constants
fitted, and one of them may then join the blend or replace part of it.
"""

from collections.abc import Sequence

import numpy as np

from evoensemble._budget import TimeBudget
from evoensemble.formula._simplify import simplify
from evoensemble.formula._tree import Node, apply, constant, learners_in, per_class, subtree
from evoensemble.formula._variation import Breeder
from evoensemble.metrics._loss import Jacobian
from evoensemble.search._newton import regularised_inverse
from evoensemble.search._search import Generation
from evoensemble.search.fusion._blend import (
    Blend,
    Term,
    learner_price,
    price_unit,
    refit,
    size_price,
    tree_price,
)
from evoensemble.search.fusion._gain import GainMeter
from evoensemble.search.fusion._search_data import SearchData
from evoensemble.search.fusion._settings import Settings
from evoensemble.search.fusion._terms import NUMERIC_OPERATORS, OPERATORS, TermSource

_EPOCH = 6  # generations
_SURVIVORS = 2  # of the first generation, whose terms are simplest, and of the last
_PRICE_SHARE = 0.005
_TERM_NODES = 25
_FORMULA_NODES = 75  # about 350 characters
_LUCK = 5.0  # nats that a new term must bring beyond its price, being the best of many
_ROWS_WORTH_A_SECOND_TRY = 2000
_LEAST_GUESSES, _MOST_GUESSES = 200, 1500


def evolve_blends(
    seeds: Sequence[Blend], sample: SearchData, settings: Settings, budget: TimeBudget
) -> tuple[list[Blend], list[Generation]]:
    """Ever better blends, grown from the seeds. They are judged on the search's rows only."""
    search = _Evolution(seeds, sample, settings)
    thorough = len(sample.scores) >= _ROWS_WORTH_A_SECOND_TRY and not settings.brief
    found: list[Blend] = []
    failures = 0  # in a row; one is forgiven on a large table where a term has paid off
    while len(search.history) < settings.generations and failures <= (thorough and bool(found)):
        if budget.expired():
            break
        if search.run_epoch(budget):
            found.append(search.blend)
            failures = 0
        else:
            failures += 1
    settings.progress("Searching", settings.generations, settings.generations)
    return found, search.history


class _Evolution:
    def __init__(self, seeds: Sequence[Blend], sample: SearchData, settings: Settings) -> None:
        # A pool has a term a learner, so it gives way one learner at a time.
        self.blend = max(seeds[:2], key=lambda seed: len(seed.terms))
        self._first_loss = self.blend.loss
        self.history: list[Generation] = []
        self._sample, self._settings = sample, settings
        self._term_source = TermSource(sample, settings.seed)
        self._unit = price_unit(self.blend.loss)
        self._most_learners = settings.max_learners or len(sample.scores.names)
        self._most_nodes = max(_FORMULA_NODES, self.blend.body().size + _TERM_NODES // 2)
        self._population = [term.tree for seed in seeds[:2] for term in seed.terms]
        self._tried: set[Node] = set()

    def run_epoch(self, budget: TimeBudget) -> bool:
        """Returns whether the blend improved."""
        blend, settings = self.blend, self._settings
        probabilities, basis = self._state(blend)
        meter = GainMeter(self._sample, probabilities, basis)
        breeder = Breeder(
            NUMERIC_OPERATORS if self._sample.numeric else OPERATORS,
            self._term_source.terminals(blend),
            lambda tree: tree.size <= _TERM_NODES,
            settings.seed + len(self.history),
        )
        size = settings.population_size
        if settings.brief:
            size -= size // 2
        guesses = int(np.clip(len(self._sample.scores) // 4, _LEAST_GUESSES, _MOST_GUESSES))
        population = [
            *self._population,
            *self._term_source.guesses(blend, meter, guesses * settings.population_size // 100),
            *breeder.ramped_half_and_half(size // 2, (2, 3)),
        ]
        rated: dict[Node, tuple[float, float]] = {}
        carried, survivors = set(self._population), list[Node]()
        for step in range(min(_EPOCH, settings.generations - len(self.history))):
            if step:
                population += _offspring(population, size, breeder)
            self._rate(
                [tree for tree in dict.fromkeys(population) if tree not in rated], meter, rated
            )
            population = _fittest(population, rated, size)
            self._record(population, rated[population[0]][0])
            if not step:
                survivors = self._untried(
                    [tree for tree in population if tree not in carried], rated
                )
            if budget.expired():
                break
        self._population = population[: size // 2]
        survivors += self._untried(population, rated)
        grown = [self._grown(Term(tree, rated[tree][1])) for tree in survivors]
        best = min(grown, key=self._cost, default=blend)
        if self._cost(best) + _LUCK >= self._cost(blend):
            return False
        self.blend = best
        self._tried.clear()
        return True

    def _untried(self, ranked: list[Node], rated: dict[Node, tuple[float, float]]) -> list[Node]:
        hopeful = [
            tree for tree in ranked if rated[tree][0] > _LUCK / 2 and tree not in self._tried
        ]
        self._tried.update(hopeful[:_SURVIVORS])
        return hopeful[:_SURVIVORS]

    def _state(self, blend: Blend) -> tuple[np.ndarray, np.ndarray]:
        """The blend's probabilities, and the values of its terms."""
        machine, objective = self._sample.machine, self._sample.objective
        basis = np.empty((len(blend.terms), *objective.wanted.shape), np.float32)
        for index, term in enumerate(blend.terms):
            basis[index] = machine.values(term.tree)
        return objective.value(machine.values(blend.body()))[1], basis

    def _rate(
        self, trees: list[Node], meter: GainMeter, rated: dict[Node, tuple[float, float]]
    ) -> None:
        used = set(self.blend.learners())
        gains, weights = meter.measure(trees)
        if not rated:  # prices stay fixed within an epoch, so that fitness stays comparable
            self._raise_prices(self.blend.loss - gains.max(initial=0))
        for tree, gain, weight in zip(trees, gains.tolist(), weights.tolist(), strict=True):
            price = size_price(tree)
            if gain > price / 2:  # for the rest, a walk over the leaves would change no choice
                own = learners_in(tree)
                n_learners = len(used.union(own))
                if n_learners > self._most_learners:  # it would have to push another learner out
                    gain *= 0.25 * (len(own) <= self._most_learners)
                price = tree_price(tree) + learner_price(n_learners - len(used))
            else:
                price += learner_price(1)
            rated[tree] = (gain - self._unit * price, weight)

    def _raise_prices(self, loss: float) -> None:
        """Once much has been gained, a small gain is no longer worth a longer formula."""
        self._unit = max(self._unit, _PRICE_SHARE * (self._first_loss - max(loss, 0)))

    def _record(self, population: list[Node], best_fitness: float) -> None:
        loss = self._cost(self.blend) - max(best_fitness, 0)
        per_row = loss / float(self._sample.objective.weights.sum())
        mean_size = sum(tree.size for tree in population) / len(population)
        self.history.append(Generation(-per_row, population[0].size, mean_size))
        self._settings.progress("Searching", len(self.history), self._settings.generations)

    def _cost(self, blend: Blend) -> float:
        if len(blend.learners()) > self._most_learners or blend.body().size > self._most_nodes:
            return np.inf
        return blend.loss + self._unit * blend.price()

    def _grown(self, term: Term) -> Blend:
        """The blend with this term, less the terms that it makes needless."""
        term = term._replace(tree=simplify(term.tree))
        if term.tree.op == "mul" and term.tree.args[0].op == "per_class":
            vector = per_class(np.array(term.tree.args[0].value) * term.weight)
            tree = apply("mul", vector, term.tree.args[1])
            term = Term(tree, 1.0, 1e6)  # else the weight would undo the constants' shrinkage
        blend = refit(self.blend._replace(terms=(*self.blend.terms, term)), self._sample)
        while len(blend.terms) > 1:
            smaller = self._without_weakest(blend)
            if self._cost(smaller) > self._cost(blend):
                break
            blend = smaller
        return blend

    def _without_weakest(self, blend: Blend) -> Blend:
        """Drop the older term whose loss the others can best make up for."""
        objective = self._sample.objective
        probabilities, basis = self._state(blend)
        with np.errstate(all="ignore"):
            matrix = objective.derivatives(probabilities, Jacobian(basis, [objective.ones]))[1]
            variances = np.diag(regularised_inverse(np.nan_to_num(matrix), 1e-3))
            older = blend.terms[:-1]
            worth = [
                term.weight**2 / (2 * variance) - self._unit * tree_price(term.tree)
                for term, variance in zip(older, variances, strict=False)
            ]
        weakest = int(np.argmin(worth))
        terms = blend.terms[:weakest] + blend.terms[weakest + 1 :]
        return refit(blend._replace(terms=terms), self._sample, most_steps=6)


def _fittest(trees: list[Node], rated: dict[Node, tuple[float, float]], count: int) -> list[Node]:
    """Best first. Trees with the same fitness are nearly always one function, so one stays."""
    distinct = {round(rated[tree][0], 4): tree for tree in reversed(trees)}
    return [distinct[fitness] for fitness in sorted(distinct, reverse=True)[:count]]


def _offspring(ranked: list[Node], count: int, breeder: Breeder) -> list[Node]:
    random = breeder.random

    def parent() -> Node:
        """The winner of a tournament of three."""
        return ranked[int(min(random(), random(), random()) * len(ranked))]

    children: list[Node] = []
    while len(children) < count:
        draw, tree = random(), parent()
        position = breeder.index(tree.size)
        branch = subtree(tree, position)
        if draw < 0.3:
            children += breeder.crossover(tree, parent())
        elif draw < 0.5:
            children.append(breeder.mutate(tree, 2))
        elif draw < 0.6:  # two terms in one
            op = ("add", "sub", "mul")[breeder.index(3)]
            children.append(breeder.grafted(tree, 0, apply(op, tree, parent())))
        elif draw < 0.7 and branch.args:  # one operator fewer
            children.append(
                breeder.grafted(tree, position, branch.args[breeder.index(len(branch.args))])
            )
        elif branch.op == "constant":
            nudged = constant(branch.value * 4 ** (random() - 0.5))
            children.append(breeder.grafted(tree, position, nudged))
        else:  # one operator more
            wrapper = breeder.tree(2)
            wrapped = apply(wrapper.op, branch, *wrapper.args[1:])
            children.append(breeder.grafted(tree, position, wrapped))
    return children
