"""Before the race: ruling learners out without a full fit of their own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evoensemble._budget import TimeBudget
from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.data._score_set import ScoreSet
from evoensemble.data._splits import Splits
from evoensemble.learners._built_in import BuiltIn
from evoensemble.learners._protocol import Learner
from evoensemble.search.fusion._cost_limit import CostLimit
from evoensemble.search.fusion._shortlist import blend_members, gain_over

_ADDITIVE = ("logit", "gam", "rda")
_SLOW = ("et", "svm", "krr", "mlp", "net")
_WORTH_MORE = 0.05  # of the additive learners' loss, that trees and neighbours must save
_SAMPLE_ROWS = 20_000
_LARGE = 3 * _SAMPLE_ROWS
_AMPLE = 3  # times the projected seconds; with less time, pacing chooses the learners

NOTHING_LEFT = "quicker learners found little that an additive model does not"
LOST_ON_A_SAMPLE = "it added nothing to the others on a sample of the rows"


def is_large(splits: Splits) -> bool:
    return len(splits.pairs[0][0]) >= _LARGE


def ruled_out(
    fitter: CrossFitter,
    learners: Sequence[Learner],
    judged: np.ndarray,
    limit: CostLimit,
    budget: TimeBudget,
) -> dict[str, str]:
    """Names with their reasons. `judged` are the first fold's rows that may choose."""
    large = is_large(fitter.splits)
    entrants = {each.name: _on_a_sample(each) if large else each for each in learners}

    def scores_of(names: Sequence[str]) -> ScoreSet | None:
        own = [entrants[name] for name in names]
        if budget.expired(_AMPLE * fitter.projected(own, [0])):
            return None
        done = fitter.complete(own, [0], budget)
        scores = fitter.score_set(done, [0]).take(judged)
        kept = tuple(name for name in names if entrants[name].name in done)
        return replace(scores, names=kept) if kept and scores.row_weights.any() else None

    out: dict[str, str] = {}
    slow = [name for name in entrants if name in _SLOW] or ["knn"]
    # A number holds more detail than a label does, so its slow learners pay more often.
    quick = (
        None if fitter.dataset.target.numeric else scores_of([n for n in entrants if n not in slow])
    )
    if quick and gain_over(quick, _ADDITIVE) < _WORTH_MORE:
        out = dict.fromkeys(entrants.keys() & slow, NOTHING_LEFT)
    if large and (scores := scores_of([name for name in entrants if name not in out])):
        # Boosting gains most from more rows, so the best of it goes on in any case.
        boosters = scores.of_learners([name for name in scores.names if name.startswith("lgbm")])
        kept = blend_members(boosters, CostLimit(1))
        kept += [name for each in {limit, CostLimit()} for name in blend_members(scores, each)]
        out |= {name: LOST_ON_A_SAMPLE for name in scores.names if kept and name not in kept}
    fitter.discard([each.name for name, each in entrants.items() if each.name != name])
    return out


def _on_a_sample(learner: Learner) -> Learner:
    assert isinstance(learner, BuiltIn)  # only a preset's own pool is raced
    return replace(learner, name=f"{learner.name} on a sample", most_rows=_SAMPLE_ROWS)
