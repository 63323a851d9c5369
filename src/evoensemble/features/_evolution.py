"""Breeding terms. A child is two operators on terms that have values, so it is rated as a recipe,
and only the best become trees.
"""

from collections.abc import Callable, Iterable
from itertools import combinations
from math import comb
from typing import Any

import numpy as np

from evoensemble.features._columns import ColumnTypes
from evoensemble.features._rating import KEEP, NO_RATING, OPERATORS, Rater
from evoensemble.features._simplify import length, simplified
from evoensemble.features._terms import COMPARISONS, MOST_CROSSED, column, columns_in, group
from evoensemble.formula._tree import Node, apply

MOST_COLUMNS = 5  # in a term
_SHORTER = 0.9  # what is left of a rating for each further column
_PARENTS, _A_COLUMN_SET = 60, 4
_ARITHMETIC = 4  # the first operators; the others take plain columns alone
_CHANCES = np.array([4, 6, 5, 7, 0.5, 0.5, 0.5, 0.5]) / 24

Values = Callable[[Node], np.ndarray]  # of shape (outputs, rows)


def fitness(ratings: Any, lengths: Any) -> Any:
    """A longer term must do better. Weak ones are ranked too: their children may be strong."""
    return ratings - (1 - _SHORTER ** (lengths - 1)) * np.abs(ratings)


def _fitness_of(term: Node, ratings: np.ndarray) -> float:
    return float(fitness(ratings.max(), length(term)))


def drawn_sets(
    columns: tuple[int, ...], size: int, most: int, chances: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """All sets of this many columns, or about `most` in which the likelier columns come more."""
    if comb(len(columns), size) <= most:
        return np.array(list(combinations(columns, size)), np.intp).reshape(-1, size)
    own = chances[list(columns)]
    sets = np.sort(rng.choice(columns, (2 * most, size), p=own / own.sum()))
    return rng.permutation(np.unique(sets[(np.diff(sets) > 0).all(axis=1)], axis=0))[:most]


class NumberEvolution:
    """Arithmetic and comparisons of numbers, differences of dates, and numbers against groups."""

    def __init__(
        self, values: Values, rater: Rater, chances: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.rated: dict[Node, float] = {}
        self._values, self._rater, self._chances, self._rng = values, rater, chances, rng
        self._founders: set[Node] = set()  # never taken apart, so dates are only ever subtracted
        self._terms: list[Node] = []
        self._places: dict[Node, int] = {}
        self._bank: list[np.ndarray] = []

    def run(self, types: ColumnTypes, kept: Iterable[Node], brood: int, generations: int) -> None:
        rng, chances = self._rng, self._chances
        numbers = tuple(sorted(sorted(types.numbers, key=lambda index: -chances[index])[:200]))
        dates = drawn_sets(types.days, 2, 50, chances, rng)
        spans = [apply("sub", column(later), column(first)) for first, later in dates]
        founders = [*map(column, numbers), *spans]
        self._founders = set(founders)
        self._rate_trees([*spans, *self._against_groups(numbers, types.groups, brood // 12)])
        if not founders:
            return
        operands = np.array([self._place(term) for term in founders])
        likely = np.array([chances[columns_in(term)].mean() for term in founders])
        self._first_generation(operands, likely, brood)
        known = [term for term in kept if term.op in OPERATORS]
        for _ in range(generations):
            if parents := [*self.leaders(_PARENTS), *known]:
                self._breed(parents, operands, likely / likely.sum(), brood)

    def leaders(self, count: int) -> list[Node]:
        """The fittest, but only a few over the same columns, and one of those rated alike."""
        chosen, sets, last = [], dict[frozenset[int], int](), np.nan
        for term in sorted(self.rated, key=self.rated.__getitem__, reverse=True):
            if last == (last := self.rated[term]):
                continue
            key = frozenset(columns_in(term))
            sets[key] = sets.get(key, 0) + 1
            if sets[key] <= _A_COLUMN_SET and self.rated[term] > NO_RATING:
                chosen.append(term)
            if len(chosen) == count:
                break
        return chosen

    def _against_groups(
        self, numbers: tuple[int, ...], groups: tuple[int, ...], most: int
    ) -> list[Node]:
        pairs = [(number, by) for by in groups for number in numbers if number != by]
        weights = np.array([self._chances[number] * self._chances[by] for number, by in pairs])
        if len(pairs) > most:
            drawn = self._rng.choice(len(pairs), most, replace=False, p=weights / weights.sum())
            pairs = [pairs[index] for index in np.sort(drawn)]
        means = [apply("mean", column(number), column(by)) for number, by in pairs]
        self._rate_trees([apply("sub", mean.args[0], mean) for mean in means])
        means = [term.args[1] for term in self.leaders(8)]
        ratios = [apply("div", mean.args[0], mean) for mean in means]
        return [*ratios, *(apply("rank", *mean.args) for mean in means)]

    def _first_generation(self, operands: np.ndarray, likely: np.ndarray, brood: int) -> None:
        """Every pair, and every product of three, which no pair gives away."""
        places = tuple(range(len(operands)))
        pairs = operands[drawn_sets(places, 2, brood, likely, self._rng)]
        triples = operands[drawn_sets(places, 3, brood, likely, self._rng)]
        product = OPERATORS.index("mul")
        recipes = [(a, op, b, KEEP, 0) for a, b in pairs.tolist() for op in range(_ARITHMETIC)]
        recipes += [(a, product, b, product, c) for a, b, c in triples.tolist()]
        self._rate_recipes(np.array(recipes, np.intp).reshape(-1, 5))

    def _breed(
        self, parents: list[Node], operands: np.ndarray, likely: np.ndarray, size: int
    ) -> None:
        rng = self._rng
        ranks = (rng.random((2, size)) ** 2 * len(parents)).astype(np.intp)
        mothers, fathers = np.array([self._place(term) for term in parents])[ranks]
        parts = np.array([self._recipe(term) for term in parents])[ranks[0]]
        columns = rng.choice(operands, (2, size), p=likely)
        ops = rng.choice(len(OPERATORS), (2, size), p=_CHANCES)
        keep = np.full(size, KEEP)
        moves = [
            (mothers, ops[0], columns[0], keep, columns[1]),  # grow
            (columns[0], ops[0], mothers, keep, columns[1]),
            (mothers, ops[0], fathers, keep, columns[1]),  # cross over
            (columns[0], ops[0], columns[1], ops[1], mothers),  # join a new pair
            (columns[0], parts[:, 1], parts[:, 2], parts[:, 3], parts[:, 4]),  # replace a part
            (parts[:, 0], parts[:, 1], columns[0], parts[:, 3], parts[:, 4]),
            (parts[:, 0], parts[:, 1], parts[:, 2], parts[:, 3], columns[0]),
            (parts[:, 0], ops[0], parts[:, 2], parts[:, 3], parts[:, 4]),  # or an operator
            (parts[:, 0], ops[0], parts[:, 4], keep, columns[1]),  # or drop one
            (parts[:, 0], ops[0], columns[0], parts[:, 1], parts[:, 2]),  # or grow within
        ]
        chosen = rng.choice(len(moves), size, p=np.array([5, 2, 3, 3, 1, 1, 1, 1, 1, 2]) / 20)
        recipes = np.array(moves)[chosen, :, np.arange(size)]
        recipes[recipes[:, 3] == KEEP, 4] = 0
        self._rate_recipes(np.unique(recipes, axis=0))

    def _recipe(self, term: Node) -> tuple[int, ...]:
        if term.op not in OPERATORS or term in self._founders:
            return self._place(term), KEEP, 0, KEEP, 0
        (left, right), op = term.args, OPERATORS.index(term.op)
        if left.op in OPERATORS and left not in self._founders:
            first, second = map(self._place, left.args)
            return first, OPERATORS.index(left.op), second, op, self._place(right)
        return self._place(left), op, self._place(right), KEEP, 0

    def _place(self, term: Node) -> int:
        if term not in self._places:
            self._places[term] = len(self._terms)
            self._terms.append(term)
            self._bank.append(self._values(term)[0])
        return self._places[term]

    def _rate_trees(self, terms: list[Node]) -> None:
        for term in terms:
            self.rated[term] = _fitness_of(term, self._rater.rate(self._values(term)))

    def _rate_recipes(self, recipes: np.ndarray) -> None:
        """Only those with few columns, none of them twice, and comparisons of columns alone."""
        sets = np.array([sum({1 << index for index in columns_in(t)}) for t in self._terms], object)
        sizes = np.array([len(columns_in(term)) for term in self._terms])
        compares = np.array([term.op in COMPARISONS for term in self._terms])
        (a, first, b, second, c), has_third = recipes.T, recipes[:, 3] != KEEP
        n_columns = sizes[a] + sizes[b] + sizes[c] * has_third
        repeats = (sets[a] & sets[b] | (sets[a] | sets[b]) & sets[c] * has_third).astype(bool)
        compared = compares[a] | compares[b] | (has_third & (compares[c] | (second >= _ARITHMETIC)))
        compared |= (first >= _ARITHMETIC) & (sizes[a] + sizes[b] > 2)
        compared |= (first >= OPERATORS.index("gt")) & has_third
        sound = (n_columns <= MOST_COLUMNS) & ~repeats & ~compared & (first != KEEP)
        ratings = self._rater.rate(np.array(self._bank), recipes := recipes[sound])
        for index in np.argsort(-fitness(ratings, n_columns[sound]), kind="stable")[: 5 * _PARENTS]:
            a, first, b, second, c = recipes[index]
            term = apply(OPERATORS[first], self._terms[a], self._terms[b])
            term = simplified(
                term if second == KEEP else apply(OPERATORS[second], term, self._terms[c]),
                self._founders,
            )
            self.rated.setdefault(term, _fitness_of(term, ratings[index]))


def evolve_crosses(
    values: Values,
    rater: Rater,
    groups: tuple[int, ...],
    chances: np.ndarray,
    brood: int,
    rng: np.random.Generator,
) -> dict[Node, float]:
    """Counts and target statistics of each group, of pairs, and of the best with one more."""
    rated: dict[Node, float] = {}

    def rate(sets: Iterable[Iterable[int]]) -> None:
        for by in (group(list(each)) for each in sets):
            for term in (apply("target", by), apply("count", by)):
                if term not in rated:
                    rated[term] = _fitness_of(term, rater.rate(values(term)))

    # A statistic of two values would only rename them.
    singles = drawn_sets(groups, 1, brood, chances, rng)
    rate(each for each in singles if len(np.unique(values(column(int(each[0]))))) > 2)
    rate(drawn_sets(groups, 2, brood, chances, rng))
    leaders = [term for term in sorted(rated, key=lambda t: -rated[t])[:10] if rated[term] > 0]
    sets = [set(columns_in(term)) for term in leaders if len(columns_in(term)) < MOST_CROSSED]
    grown = [each | {other} for each in sets for other in groups if other not in each]
    rate(grown[index] for index in rng.permutation(len(grown))[: brood // 3])
    return rated
