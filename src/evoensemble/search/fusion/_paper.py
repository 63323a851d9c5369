"""The fusion method of Acosta-Mendoza et al. (2014), and its variants."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize_scalar

from evoensemble._budget import TimeBudget
from evoensemble.data._score_set import ScoreSet
from evoensemble.formula._machine import Machine, softmax
from evoensemble.formula._parts import Parts
from evoensemble.formula._simplify import simplify
from evoensemble.formula._tree import (
    Node,
    apply,
    constant,
    learners_in,
    scaled,
    score,
    significant,
    total,
)
from evoensemble.formula._variation import INITIAL_DEPTHS, Breeder
from evoensemble.metrics._loss import LogLoss
from evoensemble.metrics._metric import Predictions
from evoensemble.search._holdout import subsample
from evoensemble.search._search import Generation, SearchResult
from evoensemble.search.fusion._breeding import Nursery
from evoensemble.search.fusion._calibration import calibrate, upright
from evoensemble.search.fusion._own_units import in_own_units
from evoensemble.search.fusion._settings import Settings

OPERATORS = ("add", "sub", "mul", "div", "square", "sqrt", "log10")
CONSTANTS = tuple(constant(tenths / 10) for tenths in range(1, 11))
DEPTH_CAP = 17
NODE_CAP = 2000
_ROWS_FOR_TEMPERATURE = 20_000  # plenty for one constant of two digits


class Fitness:
    """The metric of each tree on the stored scores, higher being better. Each is scored once."""

    def __init__(self, scores: ScoreSet, settings: Settings) -> None:
        slots = [(name, False) for name in scores.names]
        self.machine = Machine(slots, scores.scores, settings.n_threads)
        self._y, self._weights, self._metric = scores.y, scores.row_weights, settings.metric
        self._counts = None if scores.weights is None else self._weights
        self._known = np.empty(0)  # by root; NaN if not yet scored
        self._target, self._scaling = scores.numeric_target, _fits_a_line(scores, settings)

    def __call__(self, trees: Sequence[Node]) -> np.ndarray:
        return self.of_roots(self.machine.forest.plant(trees))

    def of_roots(self, roots: np.ndarray) -> np.ndarray:
        """For trees of the machine's forest."""
        metric, forest = self._metric, self.machine.forest
        if len(self._known) < forest.capacity:
            self._known = np.append(
                self._known, np.full(forest.capacity - len(self._known), np.nan)
            )
        new = np.array([*dict.fromkeys(roots[np.isnan(self._known[roots])].tolist())], np.int64)
        if metric.of_confusions is not None:
            matrices = self.machine.confusions(new, self._y, self._counts)
            self._known[new] = metric.sign * metric.of_confusions(matrices)
        else:
            self._known[new] = [metric.merit(self._predictions(forest.tree(root))) for root in new]
        return self._known[roots]

    def line(self, values: np.ndarray) -> tuple[float, float]:
        """Linear scaling (Keijzer, 2003): as for a label, a tree's own scale does not matter."""
        if self._target is None or not self._scaling:
            return 1.0, 0.0
        shares, wanted = self._weights / self._weights.sum(), self._target.standardised(self._y)
        centred = values - (mean := shares @ values)
        variance = shares @ centred**2
        slope = (shares * centred) @ wanted / variance if variance > 1e-10 * mean**2 else 0.0
        return float(slope), float(shares @ wanted - slope * mean)

    def _predictions(self, tree: Node) -> Predictions:
        values = self.machine.values(tree).astype(np.float64)
        if (target := self._target) is not None:
            slope, intercept = self.line(values[0])
            numbers = target.restored(slope * values[0] + intercept)
            numbers = numbers if target.floor is None else numbers.clip(target.floor)
            return Predictions.of_numbers(self._y, self._weights, numbers)
        probabilities = np.ascontiguousarray(softmax(values).T)
        return Predictions(self._y, self._weights, probabilities, values.argmax(axis=0))


def _fits_a_line(scores: ScoreSet, settings: Settings) -> bool:
    return scores.target.numeric and settings.method in ("paper", "add")


def fuse_as_published(
    scores: ScoreSet, settings: Settings, budget: TimeBudget
) -> SearchResult[Parts]:
    # Out-of-fold scores lean against their fold's mean, which a falling line would read back.
    if _fits_a_line(scores, settings):
        if not (names := upright(calibrate(scores))):
            blind = constant(float(scores.loss().baseline()[0]))
            return SearchResult(in_own_units(blind, scores), "class shares")
        scores = scores.of_learners(names)
    fitness = Fitness(scores, settings)
    singles = [score(name) for name in scores.names]
    ranking = np.argsort(-fitness(singles), kind="stable")
    history: list[Generation] = []
    if settings.method == "single":
        tree = singles[ranking[0]]
    elif settings.method == "average":
        members = [singles[i] for i in sorted(ranking[: settings.top][: settings.max_learners])]
        tree = apply("div", total(members), constant(len(members)))
    else:
        tree, history = evolve(
            [singles[i] for i in sorted(ranking[: settings.top])], fitness, settings, budget
        )
    body = simplify(tree)
    if scores.target.numeric:
        slope, intercept = fitness.line(fitness.machine.values(body)[0].astype(np.float64))
        body = total([scaled(slope, body), constant(intercept)])
        return SearchResult(in_own_units(body, scores), "published", history)
    if settings.metric.of_confusions is not None or settings.method in ("single", "average"):
        body = _with_temperature(body, subsample(scores, _ROWS_FOR_TEMPERATURE, settings.seed))
    return SearchResult(Parts(apply("softmax", body), classes=scores.classes), "published", history)


def evolve(
    learners: Sequence[Node], fitness: Fitness, settings: Settings, budget: TimeBudget
) -> tuple[Node, list[Generation]]:
    """Generational GP with roulette selection. Returns the best tree ever; the smaller on a tie."""
    forest, cap = fitness.machine.forest, settings.max_learners

    def fits(tree: Node) -> bool:
        small = tree.depth <= DEPTH_CAP and tree.size <= NODE_CAP
        return small and (cap is None or len(learners_in(tree)) <= cap)

    operators = ("add",) if settings.method == "add" else OPERATORS
    terminals = [*learners, *CONSTANTS]
    breeder = Breeder(operators, terminals, fits, settings.seed)
    population = forest.plant(
        breeder.ramped_half_and_half(settings.population_size, INITIAL_DEPTHS)
    )
    nursery = Nursery(forest, breeder, operators, terminals)
    best, best_rank = population[0], (-np.inf, -np.inf)
    history = []
    for generation in range(settings.generations + 1):
        merits = fitness.of_roots(population)
        sizes = forest.sizes(population)
        leader = np.lexsort((sizes, -merits))[0]
        if (rank := (merits[leader], -sizes[leader])) > best_rank:
            best, best_rank = population[leader], rank
        mean_size = int(sizes.sum()) / len(sizes)
        history.append(Generation(float(best_rank[0]), -int(best_rank[1]), mean_size))
        settings.progress("Searching", generation, settings.generations)
        if generation == settings.generations or budget.expired():
            break
        parents, children = nursery.offspring(population, roulette_wheel(merits))
        allowed = (forest.depths(children) <= DEPTH_CAP) & (forest.sizes(children) <= NODE_CAP)
        if cap is not None:
            allowed &= [len(forest.learners(child)) <= cap for child in children.tolist()]
        population = np.where(allowed, children, parents)
    return forest.tree(best), history


def roulette_wheel(merits: np.ndarray) -> np.ndarray:
    """Cumulative shares in proportion to fitness; to rank if some fitness is negative."""
    if not (merits.min() >= 0 and 0 < merits.max() < np.inf):
        merits = np.searchsorted(np.sort(merits), merits, side="right")
    edges = merits.cumsum()
    return edges / edges[-1]


def _with_temperature(body: Node, scores: ScoreSet) -> Node:
    """The paper stops at confidences. A positive factor makes probabilities, and moves no label."""
    machine = Machine([(name, False) for name in scores.names], scores.scores)
    values = machine.values(body).astype(np.float64)
    objective = LogLoss(scores.y, scores.row_weights, scores.n_outputs)
    gaps = np.ptp(values, axis=0)
    if not gaps.any():
        return body
    centre = -np.log(np.median(gaps[gaps > 0]))

    def loss(log_factor: float) -> float:
        probabilities = objective.of_true_class(objective.link(np.exp(log_factor) * values))
        # The floor keeps a few wild values from flattening every other row.
        return -float(np.log(probabilities + 1e-4) @ objective.weights)

    bounds = (centre - 6, centre + 3)
    found = minimize_scalar(loss, bounds=bounds, method="bounded", options={"xatol": 0.05})
    return scaled(significant(np.exp(found.x), 2), body)
