"""The genetic algorithm of Coelho and Nascimento (2010): a learner, or none, for each bag."""

import numpy as np

from evoensemble.search._search import Generation
from evoensemble.search.bagging._votes import VoteTable

POPULATION = 20
GENERATIONS = 20
CROSSOVER = 0.8
MUTATION = 0.1  # for each gene


def fitness(errors: np.ndarray, sizes: np.ndarray, n_bags: int, size_weight: float) -> np.ndarray:
    """A convex combination of accuracy and parsimony, and -inf for an empty ensemble."""
    weight = min(size_weight, 1 - 1e-6)  # so that error still tells equal sizes apart
    return np.where(sizes > 0, (1 - weight) * (1 - errors) + weight * (1 - sizes / n_bags), -np.inf)


def generation(merits: np.ndarray, sizes: np.ndarray) -> Generation:
    best = merits.argmax()
    return Generation(float(merits[best]), int(sizes[best]), float(sizes.mean()))


def roulette(merits: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw with replacement, in proportion to fitness. An empty genome is never drawn."""
    bounds = np.cumsum(np.where(np.isfinite(merits), merits.clip(0) + 1e-12, 0))
    return np.searchsorted(bounds, rng.random(count) * bounds[-1], side="right")


def offspring(parents: np.ndarray, n_alleles: int, rng: np.random.Generator) -> np.ndarray:
    """One-point crossover of consecutive pairs, then random-reset mutation."""
    first, second, n_genes = parents[0::2], parents[1::2], parents.shape[1]
    cuts = rng.integers(1, max(n_genes, 2), len(first))
    cuts[rng.random(len(first)) >= CROSSOVER] = n_genes
    head = np.arange(n_genes) < cuts[:, None]
    children = np.vstack([np.where(head, first, second), np.where(head, second, first)])
    reset = rng.random(children.shape) < MUTATION
    return np.where(reset, rng.integers(n_alleles, size=children.shape), children)


def evolve_genome(
    table: VoteTable, size_weight: float, seed: int
) -> tuple[np.ndarray, list[Generation]]:
    rng, pruned = np.random.default_rng(seed), len(table.names)

    def judged(genomes: np.ndarray) -> np.ndarray:
        sizes = (genomes < pruned).sum(axis=1)
        return fitness(table.errors(genomes), sizes, table.n_slots, size_weight)

    population = rng.integers(pruned + 1, size=(POPULATION, table.n_slots))
    empty = (population == pruned).all(axis=1)
    population[empty, 0] = rng.integers(pruned, size=empty.sum())
    merits = judged(population)
    history = [generation(merits, (population < pruned).sum(axis=1))]
    for _ in range(GENERATIONS):
        children = offspring(population[roulette(merits, POPULATION, rng)], pruned + 1, rng)
        everyone, merits = np.vstack([population, children]), np.append(merits, judged(children))
        survivors = np.append(merits.argmax(), roulette(merits, POPULATION - 1, rng))
        population, merits = everyone[survivors], merits[survivors]
        history.append(generation(merits, (population < pruned).sum(axis=1)))
    return population[merits.argmax()], history
