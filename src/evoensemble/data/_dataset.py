"""A table that is ready to be fitted. Its input was checked when it was made."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from evoensemble.data._audit import audit, check_order
from evoensemble.data._features import Features
from evoensemble.data._numeric_target import AnyTarget
from evoensemble.data._schema import Schema
from evoensemble.data._splits import Splits, group_ids, make_splits
from evoensemble.data._weights import checked_costs, weighted_labels

_CELLS_A_CHUNK = 1_000_000


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows of a fit, and all that is known of them.

    Attributes
    ----------
    y : array of shape (rows,)
        As `target` encodes it: int32 class indices, or float64 numbers.
    weights : float64 array of shape (rows,), or None
        Row weights times class weights.
    costs : float64 array of shape (classes, classes), or None
        The cost of predicting the column's class when the truth is the row's.
    groups : as the user gave them, or None
    roles : dict
        The columns that were the "target", "id", "weight" or "time", where that is known.
    """

    schema: Schema
    features: Features
    target: AnyTarget
    y: np.ndarray
    weights: np.ndarray | None = None
    costs: np.ndarray | None = None
    groups: Any = None
    roles: dict[str, str] = field(default_factory=dict)
    notices: tuple[str, ...] = ()  # of what may make a score mislead

    @classmethod
    def from_arrays(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        class_weight: Any = None,
        cost_matrix: Any = None,
        numeric: bool = False,
        tidy: bool = True,
        drop: Iterable[str] = (),
        categorical: Iterable[str] = (),
        text: Iterable[str] | None = None,
    ) -> "Dataset":
        """`tidy`, `drop`, `categorical` and `text` are those of `Schema.infer`."""
        schema = Schema.infer(X, tidy=tidy, categorical=categorical, drop=drop, text=text)
        features = schema.transform(X)
        target, codes, weights = weighted_labels(
            y, len(features), sample_weight, class_weight, numeric=numeric
        )
        costs = checked_costs(cost_matrix, target.classes)
        check_order(X, y=y, sample_weight=sample_weight, groups=groups)
        notices = audit(features, target.strata(codes), target.classes, groups)
        name = getattr(y, "name", None)
        roles = (
            {"target": name}
            if isinstance(name, str) and name and name not in schema.used_columns
            else {}
        )
        return cls(schema, features, target, codes, weights, costs, groups, roles, notices)

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def group_ids(self) -> np.ndarray | None:
        return group_ids(self.groups, len(self))

    @property
    def strata(self) -> np.ndarray:
        return self.target.strata(self.y)

    @property
    def row_weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.weights is None else self.weights

    @cached_property
    def learner_weights(self) -> np.ndarray | None:
        """Learners also attend to costly classes. Calibration takes that tilt out again."""
        if self.costs is None:
            return self.weights
        regrets = (self.costs - self.costs.min(axis=1, keepdims=True)).sum(axis=1)
        if np.ptp(regrets) == 0:
            return self.weights
        tilt = np.maximum(regrets, regrets.max() / 1000)[self.y]
        return tilt / tilt.mean() * (1 if self.weights is None else self.weights)

    @property
    def digest(self) -> str:
        """Of what learners are fitted on. Models store it, so it must stay as it is."""
        values, digest = self.features.values, hashlib.sha256()
        sparse = self.features.is_sparse
        arrays = [values.data, values.indices, values.indptr] if sparse else [values]
        weights = np.ones(len(self)) if self.learner_weights is None else self.learner_weights
        for array in (*arrays, self.y, weights):
            step = max(_CELLS_A_CHUNK * len(array) // max(array.size, 1), 1)
            for start in range(0, len(array), step):
                # Single precision, so that the same rows match when they come from a text file.
                cells = np.array(array[start : start + step], "<f4", order="C") + 0
                cells[np.isnan(cells)] = np.nan  # NaN has many bit patterns
                digest.update(cells.tobytes())
        return digest.hexdigest()[:16]

    def take(self, rows: np.ndarray) -> "Dataset":
        return replace(
            self,
            features=self.features.take(rows),
            y=self.y[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.group_ids is None else self.group_ids[rows],
        )

    def splits(self, cv: Any, seed: int) -> Splits:
        """By a number of folds, a scikit-learn splitter, or a list of (train, test)."""
        table = self.features.values if self.features.source is None else self.features.source
        return make_splits(cv, table, self.strata, self.groups, seed)
