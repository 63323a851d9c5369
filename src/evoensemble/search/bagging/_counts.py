"""The default search: how many bags each learner gets, judged by the expected Brier score."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from evoensemble.search._search import Generation
from evoensemble.search.bagging._genetic import fitness, generation
from evoensemble.search.bagging._means import MeanTable

_POPULATION = 30
_GENERATIONS = 25
# The pull toward equal shares, in rows' worth of the best learner's loss.
_RIDGE = 60.0
_TYPICAL_LOSS = 0.1  # that a number's best learner is given, so that size weighs as for classes


@dataclass(frozen=True, eq=False)
class Brier:
    """Half the expected squared error of a soft vote, as a function of the counts.

    With shares s, it is s'Gs + sum(s^2 v / counts): G holds the products of the errors that the
    learners would make with endless bags, and v is each one's variance between bags.
    """

    products: np.ndarray
    variances: np.ndarray

    @classmethod
    def of(
        cls,
        table: MeanTable,
        rows: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        ridge: float = _RIDGE,
    ) -> "Brier":
        """`y` and `weights` are those of `rows`. Numbers are standardised."""
        shares = weights / weights.sum()
        errors = table.means[:, -1, rows].astype(np.float64)
        numeric = errors.shape[2] == 1
        errors -= y[:, None] if numeric else y[:, None] == np.arange(errors.shape[2])
        errors = (errors * np.sqrt(shares / 2)[:, None]).reshape(len(errors), -1)
        products, variances = errors @ errors.T, table.variances[:, rows] / 2
        noise = (variances / table.depths[:, rows].clip(1)) @ shares
        pull = ridge * products.diagonal().min() * (shares @ shares)
        unit = max(products.diagonal().min(), 1e-12) / _TYPICAL_LOSS if numeric else 1.0
        return cls((products + np.diag(pull - noise)) / unit, variances @ shares / unit)

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        sizes = counts.sum(axis=1).clip(1)
        return (
            ((counts @ self.products) * counts).sum(axis=1) + counts @ self.variances
        ) / sizes**2

    def best_shares(self) -> np.ndarray:
        """The shares that would be best with many bags."""
        values, vectors = np.linalg.eigh(self.products)
        root = (vectors * np.sqrt(values.clip(0) + 1e-9)).T
        size = len(root)
        shares = nnls(np.vstack([root, np.ones(size)]), np.arange(size + 1) == size, maxiter=999)[0]
        return shares / shares.sum()


def evolve_counts(
    brier: Brier, most: np.ndarray, n_bags: int, size_weight: float, seed: int
) -> tuple[np.ndarray, list[Generation]]:
    """Each learner's count is at most its entry in `most`, and their sum at most `n_bags`."""
    rng = np.random.default_rng(seed)
    population, history = _seeds(brier.best_shares(), most, n_bags), list[Generation]()
    for step in range(_GENERATIONS + 1):
        if step:
            population = np.vstack([population, _children(population, most, rng)])
        sizes = population.sum(axis=1)
        merits = fitness(brier(population), sizes * (sizes <= n_bags), n_bags, size_weight)
        # Equal fitness marks a copy, and copies would crowd out the variety.
        fittest = np.unique(-merits, return_index=True)[1][:_POPULATION]
        fittest = fittest[np.isfinite(merits[fittest])]
        population = population[fittest]
        history.append(generation(merits[fittest], sizes[fittest]))
    return population[0], history


def _seeds(shares: np.ndarray, most: np.ndarray, n_bags: int) -> np.ndarray:
    """Each learner alone, and the best shares apportioned (by Webster's rule) at every size."""
    claims = shares[:, None] / (np.arange(most.max()) + 0.5)
    claims[np.arange(most.max()) >= most[:, None]] = 0
    order = np.argsort(-claims, axis=None, kind="stable")[: min(n_bags, np.count_nonzero(claims))]
    single = np.eye(len(most), dtype=np.int64)
    return np.vstack([single, np.cumsum(single[order // most.max()], axis=0)])


def _children(parents: np.ndarray, most: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Tournaments of two among sorted parents, uniform crossover, then a bag added or taken."""
    count = 2 * _POPULATION
    first, second = parents[rng.integers(len(parents), size=(2, 2, count)).min(axis=0)]
    children = np.where(rng.random(first.shape) < 0.5, first, second)
    for change in (1, -1):
        genes = rng.integers(len(most), size=count)
        children[np.arange(count), genes] += change * (rng.random(count) < 0.7)
    return children.clip(0, most)
