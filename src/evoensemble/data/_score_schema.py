"""The input of a blend: each learner's scores, where other models take a table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evoensemble._errors import InputError


@dataclass(frozen=True)
class ScoreSchema:
    columns: tuple[str, ...]  # the learners' names
    named: bool = False  # whether they were the columns of a frame

    def by_name(self, X: Any) -> Any:
        """A mapping or a frame. The learners of an array match by position."""
        if not isinstance(X := validated_scores(X), np.ndarray):
            return X
        if X.shape[1] != len(self.columns):
            raise InputError(
                f"X has {X.shape[1]} features, but FormulaFusion is expecting "
                f"{len(self.columns)} features as input: one for each learner"
            )
        return {name: X[:, index] for index, name in enumerate(self.columns)}


def validated_scores(X: Any) -> Any:
    """Arrays get scikit-learn's checks and messages; named scores get ours, with the name."""
    if isinstance(X, Mapping):
        return X
    if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
        return X
    from sklearn.utils.validation import check_array  # predicting does not otherwise wait for it

    return check_array(X, allow_nd=True, input_name="X", estimator="FormulaFusion")
