"""How much a formula's output depends on each of its learners, whatever its shape."""

import numpy as np

from evoensemble.data._score_set import ScoreSet
from evoensemble.formula._formula import run
from evoensemble.formula._parts import Parts

_LEAST_DRAWS, _MOST_DRAWS = 100, 4000
_WORK = 2e7  # nodes x classes x draws, over all the learners' turns


def reliance(parts: Parts, scores: ScoreSet, seed: int) -> np.ndarray:
    """What changes when one learner's scores are swapped for those it gave to a random other row.

    For each of `parts.learners()`: the mean probability that moves between classes (the total
    variation distance), and the share of labels that change. No true label is used. For a number:
    its mean change in standard deviations of the target, and the share that move by over a tenth.
    """
    names, n_classes = parts.learners(), scores.n_outputs
    effects = np.zeros((len(names), 2))
    if not names:
        return effects
    nodes = sum(tree.size for tree in (parts.expression, *parts.calibrations.values()))
    n_draws = int(np.clip(_WORK / (len(names) * nodes * n_classes), _LEAST_DRAWS, _MOST_DRAWS))
    weights = scores.row_weights
    rows, others = np.random.default_rng(seed).choice(
        len(scores), (2, n_draws), p=weights / weights.sum()
    )
    by_name = dict(zip(scores.names, scores.in_own_units(), strict=True))
    drawn = {name: by_name[name][:, rows] for name in names}
    probabilities, chosen = run(parts, drawn, n_classes, n_draws)
    for index, name in enumerate(names):
        moved, relabelled = run(parts, drawn | {name: by_name[name][:, others]}, n_classes, n_draws)
        changes, target = np.abs(moved - probabilities).sum(axis=1), scores.numeric_target
        effects[index, 0] = changes.mean() / (target.scale if target else 2)
        effects[index, 1] = np.mean(changes > target.scale / 10 if target else relabelled != chosen)
    return effects.round(4)
