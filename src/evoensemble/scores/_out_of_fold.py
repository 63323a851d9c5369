"""A scorer's two jobs as single calls, for those with no deadline and nothing to do in between."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evoensemble.learners._protocol import Learner, Predictor
from evoensemble.scores._jobs import is_built_in
from evoensemble.scores._score_set import ScoreSet
from evoensemble.scores._scorer import Scorer, report_dropped
from evoensemble.scores._splits import Splits
from evoensemble.tables._features import Features


def out_of_fold_scores(
    learners: Sequence[Learner],
    features: Features,
    y: np.ndarray,
    classes: Sequence[Any],
    **options: Any,
) -> tuple[ScoreSet, dict[str, str]]:
    """Return the scores of the learners that finished, and why each of the others did not.

    The options are those of `Scorer`.
    """
    with Scorer(as_read_by(learners, features), y, classes, **options) as scorer:
        names = scorer.score(learners)
        skipped = report_dropped(scorer.dropped, bool(names))
        return scorer.score_set(names), skipped


def refit(
    learners: Sequence[Learner], features: Features, y: np.ndarray, n_classes: int, **options: Any
) -> dict[str, Predictor]:
    """Fit each learner on all the rows. The options are those of `Scorer`, less the splits'."""
    options |= {"groups": None, "splits": Splits((), np.full(len(y), -1, np.int32), False)}
    with Scorer(as_read_by(learners, features), y, range(n_classes), **options) as scorer:
        return scorer.refit(learners)


def as_read_by(learners: Sequence[Learner], features: Features) -> Features:
    """Spares the workers the user's own frame, if no learner reads it."""
    return replace(features, source=None) if all(map(is_built_in, learners)) else features
