"""A fitter's two jobs as single calls, for those with no deadline and nothing to do in between."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evoensemble.crossfit._cross_fitter import CrossFitter, report_dropped
from evoensemble.crossfit._jobs import is_built_in
from evoensemble.data._features import Features
from evoensemble.data._score_set import ScoreSet
from evoensemble.data._splits import Splits
from evoensemble.learners._protocol import Learner, Predictor


def out_of_fold_scores(
    learners: Sequence[Learner],
    features: Features,
    y: np.ndarray,
    classes: Sequence[Any],
    **options: Any,
) -> tuple[ScoreSet, dict[str, str]]:
    """Return the scores of the learners that finished, and why each of the others did not.

    The options are those of `CrossFitter`.
    """
    with CrossFitter(as_read_by(learners, features), y, classes, **options) as fitter:
        names = fitter.score(learners)
        skipped = report_dropped(fitter.dropped, bool(names))
        return fitter.score_set(names), skipped


def refit(
    learners: Sequence[Learner], features: Features, y: np.ndarray, n_classes: int, **options: Any
) -> dict[str, Predictor]:
    """Fit each learner on all the rows."""
    options |= {"groups": None, "splits": Splits((), np.full(len(y), -1, np.int32), False)}
    with CrossFitter(as_read_by(learners, features), y, range(n_classes), **options) as fitter:
        return fitter.refit(learners)


def as_read_by(learners: Sequence[Learner], features: Features) -> Features:
    """Spares the workers the user's own frame, if no learner reads it."""
    return replace(features, source=None) if all(map(is_built_in, learners)) else features
