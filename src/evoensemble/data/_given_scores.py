"""Scores that were made elsewhere, which stand in for a table and its learners."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evoensemble._errors import InputError
from evoensemble.data._numeric_target import AnyTarget
from evoensemble.data._score_kinds import implied_sum, kind_of
from evoensemble.data._score_schema import ScoreSchema, validated_scores
from evoensemble.data._score_set import ScoreSet, require_room_for_scores, zero_scores
from evoensemble.data._splits import group_ids, make_splits
from evoensemble.data._weights import checked_costs, weighted_labels
from evoensemble.formula._inputs import (
    checked_numbers,
    checked_scores,
    common_row_count,
    for_every_class,
    named_scores,
)


@dataclass(frozen=True, eq=False)
class GivenScores:
    """What a blend is fitted on. `costs` and `groups` are as in a `Dataset`."""

    schema: ScoreSchema
    scores: ScoreSet
    target: AnyTarget
    sums: Mapping[str, float]  # for two classes, what each learner's pair of scores adds up to
    costs: np.ndarray | None = None
    groups: Any = None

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
    ) -> "GivenScores":
        if not (given := named_scores(validated_scores(X))):
            raise InputError("no learner's scores were given")
        names = tuple(given)
        n_rows = checked_scores(names[0], given[names[0]], None).shape[1]
        target, codes, weights = weighted_labels(
            y, n_rows, sample_weight, class_weight, numeric=numeric
        )
        costs = checked_costs(cost_matrix, target.classes)
        stacked, sums = _stacked(given, target, n_rows)
        folds = np.zeros(n_rows, np.int32)  # a single fold is divided later
        rows = ScoreSet.without_learners(target, codes, weights, folds, group_ids(groups, n_rows))
        kinds = ("number",) * len(names) if numeric else tuple(map(kind_of, stacked))
        scores = replace(rows, scores=stacked, names=names, kinds=kinds)
        schema = ScoreSchema(names, hasattr(X, "columns") and tuple(X.columns) == names)
        return cls(schema, scores, target, sums, costs, groups)

    def in_folds(self, cv: Any, seed: int) -> ScoreSet:
        strata = self.scores.strata
        splits = make_splits(cv, np.empty((len(strata), 1)), strata, self.groups, seed)
        return replace(self.scores, folds=splits.folds, ordered=splits.ordered)


def _stacked(
    given: Mapping[str, Any], target: AnyTarget, n_rows: int
) -> tuple[np.ndarray, dict[str, float]]:
    """All scores as (learners, classes, rows), and for two classes what each pair adds up to."""
    require_room_for_scores(len(given), target.n_outputs, n_rows)
    stacked = zero_scores(len(given), target.n_outputs, n_rows)
    first, classes, sums = next(iter(given)), target.plain_classes, {}
    for index, (name, values) in enumerate(given.items()):
        if target.numeric:
            values = target.standardised(checked_numbers(name, values)).T
        scores = checked_scores(name, values, classes or None)
        common_row_count({first: stacked[0], name: scores})
        if len(classes) == 2:
            sums[name] = implied_sum(scores)
        elif len(scores) == 1 < len(classes):
            raise InputError(
                f"{name!r} has one column of scores for {len(classes)} classes. Only binary "
                "classification is supported that way; give a column for each class"
            )
        stacked[index] = for_every_class(name, scores, target.n_outputs, sums.get(name, 1))
    return stacked, sums
