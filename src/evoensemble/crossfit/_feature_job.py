"""The search for features on one fold's training rows, as a job like any other."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evoensemble._budget import stopwatch
from evoensemble.crossfit._jobs import ALL_ROWS, Fitted, Job, Workload, fit_seed
from evoensemble.data._features import Features
from evoensemble.features._fitting import Addition
from evoensemble.features._objective import Folds, Objective
from evoensemble.features._search import FeatureSearch


@dataclass(frozen=True, eq=False)
class FeatureLearner:
    """A search, with each row's group and place in time if the rows have those."""

    search: FeatureSearch
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    name: str = "features"

    def expected_seconds(self, features: Features, n_classes: int) -> float:
        return 0.3 + min(features.values.size / 1e5, 4) * max(n_classes / 2, 1)

    def fit(self, workload: Workload, rows: np.ndarray | None, seed: int) -> Addition | None:
        def own(values: Any) -> Any:
            return values if rows is None or values is None else values[rows]

        features = replace(workload.features, source=None)
        features = features if rows is None else features.take(rows)
        objective = Objective.of(own(workload.y), own(workload.weights), workload.n_classes)
        folds = Folds.of(objective, own(self.groups), own(self.times), seed)
        return self.search.fit(features, objective, folds, seed)


class FeatureJob(Job):
    """Its result is the fields of an `Addition`, or nothing."""

    def _attempt(self, learner: Any, workload: Workload) -> Fitted:
        elapsed, seed = stopwatch(), fit_seed(workload.seed, learner.name, self.fold)
        rows = None if self.fold == ALL_ROWS else workload.splits[self.fold][0]
        return Fitted(tuple(learner.fit(workload, rows, seed) or ()), "features", elapsed())
