"""How each method shares a time limit among its steps. Each share is of the time then left."""

from evoensemble._budget import TimeBudget
from evoensemble.data._score_set import ScoreSet

# Fusion
FIRST_FEATURES = 0.2  # for the search on all the rows, which mostly finds nothing
FEATURES = 0.6  # for the folds once it has found something, which beats having more learners
HOPELESS = 2.0  # limits that the first fold alone must be guessed at, for rows to be given up
SAMPLE = 0.8  # for the first fold of such a sample
AFTER_SCORING = 0.06  # kept from the pool's folds, beyond what fusing takes without a search
ASIDE = 0.3  # for the glass box or its plain rival, once the pool is scored
AFTER_EVOLVING = 0.1  # likewise, kept from the evolution of the pool
SEARCH = 0.4  # for the search, and again for that of each outer fold
MENU = 0.15
SPREADS = (
    0.3  # to choose the rounds of the trees that size intervals; refitting takes as long again
)

# Bagging
_BAGS = 0.92
_SECONDS_AFTER_BAGS = 0.3


def before_fusing(
    budget: TimeBudget, share: float, n_learners: int, n_outputs: int, n_rows: int
) -> TimeBudget:
    """For a step that must leave this share, and the time that fusing takes at the least."""
    least = _least_fusion_seconds(n_learners, n_outputs, n_rows)
    return budget.share(1 - share).reserve(least)


def for_searching(budget: TimeBudget, scores: ScoreSet) -> TimeBudget:
    """Searches stop early enough for what follows them."""
    return budget.reserve(0.5 * _least_fusion_seconds(*sizes_of(scores)))


def for_bags(budget: TimeBudget) -> TimeBudget:
    return budget.share(_BAGS).reserve(_SECONDS_AFTER_BAGS)


def sizes_of(scores: ScoreSet) -> tuple[int, int, int]:
    return len(scores.names), scores.n_outputs, int(scores.scored.sum())


def _least_fusion_seconds(n_learners: int, n_outputs: int, n_rows: int) -> float:
    """A guess at the fusion step without its search. It samples the rows of a large table."""
    cells = n_learners * min(n_outputs * n_rows, 100_000)
    return 0.3 + 5e-7 * cells + 1e-8 * n_learners * n_outputs * n_rows
