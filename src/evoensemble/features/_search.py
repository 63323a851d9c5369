"""The search for features on one fit's training rows.

    judge the columns -> breed terms against its residuals -> choose a few -> judge again

Terms are bred and chosen on the search rows. A round is kept only if the judge then does better on
the validation rows, beyond chance; the first that does not ends the search.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from evoensemble.data._features import Features
from evoensemble.features._columns import ColumnTypes
from evoensemble.features._evolution import NumberEvolution, evolve_crosses, fitness
from evoensemble.features._fitting import Addition, TermFitter
from evoensemble.features._judge import Judged, additive_judge, boosted_judge
from evoensemble.features._objective import Folds, Objective
from evoensemble.features._rating import Rater, newton_steps
from evoensemble.features._simplify import length
from evoensemble.features._terms import column
from evoensemble.formula._tree import Node, apply

LEAST_ROWS = 200
_MOST_ROWS, _MOST_CELLS, _BREEDING_ROWS = 40_000, 4_000_000, 4_096
_VALIDATION_PARTS = 3  # of the ten
_CROSS_ROWS = 500  # crosses are rated on all rows, so a brood has this many rows for each term
_FINALISTS, _TERMS_A_ROUND, _MOST_STEPS = 80, 8, 16
_LEAST_RATING = 8.0
_TRIED = 8  # for a round's first term, by the loss that each really saves
_ALIKE = 0.93  # a rank correlation
_AS_GOOD = 0.8  # of the best rating; among those, the shortest term is chosen
_SURE, _LEAST_SAVING = 2.0, 0.004  # standard errors, and a share of the loss
_SURE_AGAIN = 1.5  # once a round has shown that there is something to find
_PROMISING = 0.5  # for one term alone
_WORTH_A_ROUND = 0.01
_TRIFLE = 0.05  # of a round's saving; for less, its first term stands alone
_NEARLY_SOLVED = 0.3  # of the loss without any model

Terms = dict[Node, np.ndarray]  # with their values


@dataclass(frozen=True, eq=False)
class FeatureSearch:
    """`given` terms are always kept, and a text's score wherever it tells anything.

    Attributes
    ----------
    rounds : int
        The most rounds of evolution; 0 for none.
    brood : int
        The terms that one generation rates.
    gains : tuple of float
        Those of the given terms, if they are known. Nothing else is then tried.
    additive : bool
        Whether the terms are for an additive model, which can form no interaction by itself.
    """

    types: ColumnTypes
    given: tuple[Node, ...] = ()
    rounds: int = 3
    brood: int = 3_000
    generations: int = 4
    gains: tuple[float, ...] = ()
    additive: bool = False

    def fit(
        self, features: Features, objective: Objective, folds: Folds, seed: int
    ) -> Addition | None:
        """None if no feature is kept."""
        fitter, terms = TermFitter(features, objective, folds), list(self.given)
        if self.gains:
            return fitter.addition(terms, self.gains)
        for term in (apply("text", column(index)) for index in features.texts):
            savings = objective.losses(np.tile(objective.baseline(), (len(features), 1)))
            savings -= objective.losses(fitter.values(term))
            terms += [term] * (term not in terms and folds.surety(savings) > _SURE)
        gains = dict.fromkeys(terms, 0.0)
        if terms or self.rounds:
            given = {term: fitter.values(term) for term in terms}
            gains = (
                _Trial(features, objective, folds, seed, self.additive).run(self, given) or gains
            )
        best_first = sorted(gains, key=lambda term: -gains[term])
        return fitter.addition(best_first, [gains[term] for term in best_first]) if gains else None


class _Trial:
    """Holds a sample of the rows, shuffled, with the search rows before the validation rows."""

    def __init__(
        self, features: Features, objective: Objective, folds: Folds, seed: int, additive: bool
    ) -> None:
        self._judge = additive_judge if additive else boosted_judge
        self._seed, self._rng = seed, np.random.default_rng(seed)
        most = min(_MOST_ROWS, max(_MOST_CELLS // len(features.names), 2_000))
        rows = self._rng.permutation(np.flatnonzero(objective.weights > 0))[:most]
        validates = folds.parts[rows] > folds.parts.max() - _VALIDATION_PARTS
        self._rows = rows = rows[np.argsort(validates, kind="stable")]
        self._n = int((~validates).sum())
        values = np.asfortranarray(features.values[rows])
        self._features = replace(features, values=values, source=None, texts={})
        self._objective, self._folds = objective.take(rows), folds.take(rows)
        self._held = self._objective.take(slice(self._n, None))
        self._prior = np.tile(objective.baseline(), (len(rows), 1))
        # Validation rows have no weight in any statistic of the target.
        blind = replace(self._objective, weights=self._objective.weights * ~np.sort(validates))
        self._fitter = TermFitter(self._features, blind, self._folds)

    def run(self, search: FeatureSearch, given: Terms) -> dict[Node, float]:
        """The terms to keep, with their gains; nothing if the rows are too few to tell."""
        if not 0.5 * len(self._rows) < self._n < len(self._rows) - 10:
            return {}
        kept = {term: values[self._rows] for term, values in given.items()}
        plain = self._judged({})
        if (current := self._judged(kept) if kept else plain) is None:
            return {}
        # A judge that is nearly always right leaves residuals that say little.
        left = self._losses(current.raw).sum() / self._losses(self._prior).sum()
        other_starts, sure = [self._prior] * bool(left < _NEARLY_SOLVED), _SURE
        for _ in range(search.rounds):
            starts = (*other_starts, current.raw)
            attempts = [self._round(search, kept, current, raw, sure) for raw in starts]
            if not any(attempts):
                break
            kept, current, share = max(filter(None, attempts), key=lambda attempt: attempt[2])
            other_starts, sure = [], _SURE_AGAIN
            if share < _WORTH_A_ROUND:
                break
        return self._gains(kept, given, plain, current)

    def _round(
        self, search: FeatureSearch, kept: Terms, current: Judged, raw: np.ndarray, sure: float
    ) -> tuple[Terms, Judged, float] | None:
        """The terms with the new ones, their judge, and the share of the loss that it saves."""
        # What the columns can still add goes first, lest a term be credited with it.
        known = {column(at): self._features.values[:, [at]] for at in search.types.numbers} | kept
        if search.additive and raw is current.raw:
            known = {}  # such a judge has taken all that a column adds alone
        raw = self._chosen(known, [], raw)[1]
        finalists = self._finalists(search, current.importance, raw, list(kept))
        new = self._chosen(known, finalists, raw)[0]
        if not new or (rival := self._judged(kept | new)) is None:
            return None
        savings = self._losses(current.raw) - self._losses(rival.raw)
        share = savings.sum() / self._losses(current.raw).sum()
        if self._surety(savings) < sure or share < _LEAST_SAVING:
            return None
        first = dict([next(iter(new.items()))])
        if len(new) > 1 and (short := self._judged(kept | first)) is not None:
            lost = self._losses(short.raw).sum() - self._losses(rival.raw).sum()
            new, rival = (first, short) if lost < _TRIFLE * savings.sum() else (new, rival)
        return kept | new, rival, share

    def _table(self, terms: Terms) -> np.ndarray:
        return np.hstack([self._features.values, *terms.values()], dtype=np.float32)

    def _judged(self, terms: Terms) -> Judged | None:
        table, given = self._table(terms), self._features
        n_categories = np.pad(given.n_categories, (0, table.shape[1] - len(given.names)))
        features = replace(given, values=table, n_categories=n_categories)
        return self._judge(features, self._objective, self._folds, self._n, self._seed)

    def _losses(self, raw: np.ndarray) -> np.ndarray:
        return self._held.losses(raw[self._n :])

    def _surety(self, savings: np.ndarray) -> float:
        return self._folds.take(np.arange(self._n, len(self._rows))).surety(savings)

    def _rater(self, raw: np.ndarray, n_rows: int) -> Rater:
        return Rater(self._objective.take(slice(n_rows)), raw[:n_rows])

    def _finalists(
        self, search: FeatureSearch, importance: np.ndarray, raw: np.ndarray, kept: list[Node]
    ) -> list[Node]:
        types, n_few = search.types, min(self._n, _BREEDING_ROWS)
        roots = np.sqrt(importance[: len(self._features.names)])
        chances = roots + roots.mean() / 2 + 1e-9
        few = self._features.take(np.arange(n_few)), self._objective.take(slice(n_few))
        fitter = TermFitter(*few, self._folds.take(np.arange(n_few)))
        numbers = NumberEvolution(
            lambda term: fitter.values(term).T.astype(np.float32),
            self._rater(raw, n_few),
            chances,
            self._rng,
        )
        numbers.run(types, kept, search.brood, search.generations)
        crosses = evolve_crosses(
            lambda term: self._fitter.values(term)[: self._n].T,
            self._rater(raw, self._n),
            types.groups,
            chances,
            min(search.brood // 12, _CROSS_ROWS * search.brood // self._n),
            self._rng,
        )
        best = sorted(crosses, key=lambda term: -crosses[term])[: _FINALISTS // 2]
        return [term for term in (*numbers.leaders(_FINALISTS), *best) if term not in kept]

    def _chosen(
        self, known: Terms, finalists: list[Node], raw: np.ndarray
    ) -> tuple[Terms, np.ndarray]:
        """Finalists, each on what the steps before it left, and the outputs after those steps.

        The `known` terms compete for the steps too.
        """
        values = known | {term: self._fitter.values(term) for term in finalists}
        chosen: Terms = {}
        if not (owners := [term for term, own in values.items() for _ in own.T]):
            return {}, raw
        lines = np.vstack([own.T for own in values.values()], dtype=np.float32)
        bank = np.ascontiguousarray(lines[:, : self._n])
        worth = np.array([1.0 if term in known else fitness(1, length(term)) for term in owners])
        for _ in range(_MOST_STEPS):
            ratings = self._rater(raw, self._n).rate(bank) * worth
            if ratings.max() < _LEAST_RATING or len(chosen) == _TERMS_A_ROUND:
                break
            close = np.flatnonzero(ratings >= _AS_GOOD * ratings.max())
            best = close[np.lexsort((ratings[close], worth[close]))[-1]]
            if owners[best] not in known and not chosen:
                # Ratings cannot tell a sharp rule from a rough one, and the first counts most.
                close = np.argsort(-ratings, kind="stable")[:_TRIED]
                savings = [self._saving(raw, self._stepped(raw, lines[at])) for at in close]
                best = close[np.argmax(savings * worth[close])]
            worth[best], term, line = 0, owners[best], lines[best]
            if term not in known and any(_are_alike(line, own[:, 0]) for own in chosen.values()):
                continue
            stepped = self._stepped(raw, line)
            if term in known:
                raw = stepped
            elif self._surety(self._losses(raw) - self._losses(stepped)) >= _PROMISING:
                raw, chosen[term] = stepped, values[term]
        return chosen, raw

    def _stepped(self, raw: np.ndarray, values: np.ndarray) -> np.ndarray:
        return newton_steps(self._objective, raw, values, self._n)

    def _saving(self, before: np.ndarray, after: np.ndarray) -> float:
        """On the search rows."""
        return float(
            np.sum((self._objective.losses(before) - self._objective.losses(after))[: self._n])
        )

    def _gains(
        self,
        kept: Terms,
        given: Terms,
        plain: Judged | None,
        judged: Judged,
    ) -> dict[Node, float]:
        """What they saved together, divided by how much the loss rises when each is shuffled."""
        X, loss = self._table(kept)[self._n :], self._losses(judged.raw).sum()
        order, first, rises = self._rng.permutation(len(X)), len(self._features.names), {}
        for term, values in kept.items():
            shuffled, own = X.copy(), slice(first, first := first + values.shape[1])
            shuffled[:, own] = X[order, own]
            rises[term] = max(self._held.losses(judged.predict(shuffled)).sum() - loss, 0)
        without = self._prior if plain is None else plain.raw
        saved, total = 1 - loss / self._losses(without).sum(), sum(rises.values()) or 1
        return {
            term: saved * rise / total
            for term, rise in rises.items()
            if term in given or rise > max(0.001 * loss, 0.003 * total)
        }


def _are_alike(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether they put the rows in nearly the same order, or its reverse."""
    ranks = pd.DataFrame({"first": first[:_BREEDING_ROWS], "second": second[:_BREEDING_ROWS]})
    return bool(abs(ranks.corr("spearman").iat[0, 1]) > _ALIKE)
