"""The honest estimate: the whole search again on each outer fold, scored on the rows left out."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Generic, NamedTuple

import numpy as np

from evoensemble._budget import TimeBudget, stopwatch
from evoensemble._progress import Progress, silent
from evoensemble.data._splits import Split
from evoensemble.metrics._diagnostics import cross_fitted_intervals, diagnose, diagnose_numbers
from evoensemble.metrics._intervals import ResidualTable
from evoensemble.metrics._metric import Metric, Predictions
from evoensemble.metrics._summary import Columns, Summary, as_columns, estimates, leaderboard
from evoensemble.metrics._thresholds import ThresholdTable
from evoensemble.metrics._uncertainty import paired_gain
from evoensemble.search._search import CLASS_PRIOR, Combiner, Entry, Scores, Search, SearchResult

_NO_BETTER = " On held-out rows it is not clearly better than the class shares."
_UNEVEN = 10  # weights are named once they leave under one row in so many
_FEW_ROWS = 30


@dataclass(frozen=True, eq=False)
class Estimate(Generic[Combiner]):
    """Everyone's predictions for the same rows, which no choice saw.

    `own` is None if no row could be held out. An alternative is here, with its combiner and
    predictions in each fold, only if every fold had it. For a number, `spreads` say how far off
    each row is expected to be, and `floor` is the least that an interval reaches.
    """

    metric: Metric
    own: Predictions | None
    baselines: Mapping[Entry, Predictions]
    alternatives: Mapping[Hashable, Sequence[tuple[Combiner, Predictions]]]
    groups: np.ndarray | None
    rows: np.ndarray | None = None  # their places in the table
    spreads: np.ndarray | None = None
    floor: float | None = None
    class_weights: np.ndarray | None = None  # which the rows' weights include

    def gain_over_prior(self, held: Predictions | None) -> tuple[float, float]:
        """In the loss that the search minimised, and its standard error."""
        if held is None:
            return np.nan, np.nan
        return paired_gain(self.metric.loss, held, self.baselines[CLASS_PRIOR], self.groups)

    def summary(
        self, entry: Entry, result: SearchResult[Any], note: str, held: Predictions | None
    ) -> Summary:
        """Of a result whose like, found afresh in each fold, predicted `held`."""
        if result.outcome in ("blend", "evolved", "glass"):
            gain, error = self.gain_over_prior(held)
            note += _NO_BETTER * bool(gain <= error)
        if held is not None:
            note += _note_on_weights(held.weights, result.outcome == "class shares")
        values, errors = estimates(held, self.groups, self.metric)
        steps = [{"generation": i, **step._asdict()} for i, step in enumerate(result.history)]
        summary = Summary(
            metric=self.metric.name,
            outcome=result.outcome,
            note=note,
            estimate=values,
            standard_errors=errors,
            estimate_rows=0 if held is None else len(held.y),
            leaderboard=leaderboard(
                {} if held is None else {entry: held}, self.metric, self._board
            ),
            history=as_columns(steps),
        )
        if self.metric.numeric:
            return self._for_numbers(summary, held)
        thresholds = ThresholdTable.of(held, self.class_weights)
        return replace(summary, diagnostics=diagnose(held), thresholds=thresholds)

    def _for_numbers(self, summary: Summary, held: Predictions | None) -> Summary:
        def worded(text: str) -> str:
            return text.replace("the class shares", "a constant").replace(
                "class shares", "constant"
            )

        summary = replace(summary, outcome=worded(summary.outcome), note=worded(summary.note))
        if held is None:
            return summary
        spreads = np.ones(len(held.y)) if self.spreads is None else self.spreads
        errors = held, spreads, self.groups
        intervals = cross_fitted_intervals(*errors, self.floor) if len(held.y) > 1 else None
        diagnostics = diagnose_numbers(held, intervals)
        return replace(summary, diagnostics=diagnostics, residuals=ResidualTable.of(*errors))

    @cached_property
    def _board(self) -> Columns:
        names = {CLASS_PRIOR: ("constant", "baseline")} if self.metric.numeric else {}
        return leaderboard({names.get(e, e): p for e, p in self.baselines.items()}, self.metric)


def _note_on_weights(weights: np.ndarray, found_nothing: bool) -> str:
    relative = weights / weights.max()
    effective = relative.sum() ** 2 / np.sum(relative**2)
    if effective * _UNEVEN > len(weights) or (effective > _FEW_ROWS and not found_nothing):
        return ""
    harm = "can hide a signal" if found_nothing else "makes the estimate and its errors unreliable"
    return (
        f" The weights are so uneven that {len(weights):,} held-out rows count as "
        f"{effective:,.0f}, which {harm}."
    )


class _Fold(NamedTuple):
    own: Predictions
    alternatives: dict[Hashable, tuple[Any, Predictions]]
    baselines: Mapping[Entry, Predictions]
    groups: np.ndarray | None
    rows: np.ndarray


_Calls = Iterable[Callable[[TimeBudget], _Fold]]
InTurn = Callable[[_Calls, TimeBudget], Iterator[_Fold]]  # the calls' results, wherever they run


def one_by_one(calls: _Calls, budget: TimeBudget) -> Iterator[_Fold]:
    return (call(budget) for call in calls)


def nested_estimate(
    search: Search[Scores, Combiner],
    scores: Scores,
    splits: Sequence[Split],
    metric: Metric,
    budget: TimeBudget,
    seed: int,
    *,
    search_share: float = 1.0,
    progress: Progress = silent,
    in_turn: InTurn = one_by_one,
) -> Estimate[Combiner]:
    """Each fold's search may take `search_share` of the time that is left."""
    own: list[Predictions] = []
    baselines: dict[Entry, list[Predictions]] = defaultdict(list)
    alternatives: dict[Hashable, list[tuple[Combiner, Predictions]]] = defaultdict(list)
    groups, rows, elapsed = [], [], stopwatch(budget.clock)
    calls = (
        partial(_one_fold, search, train, test, search_share, seed + 1000 * number)
        for number, (train, test) in enumerate((search.apart(scores, s) for s in splits), 1)
        if len(train) and len(test)
    )
    progress("Estimating", 0, len(splits))
    for fold in in_turn(calls, budget):
        own.append(fold.own)
        for key, pair in fold.alternatives.items():
            alternatives[key].append(pair)
        for entry, predictions in fold.baselines.items():
            baselines[entry].append(predictions)
        groups += [] if fold.groups is None else [fold.groups]
        rows.append(fold.rows)
        enough = search.is_enough(np.concatenate([each.y for each in own]), budget, elapsed())
        if enough or len(own) == len(splits):
            break
        progress("Estimating", len(own), len(splits))
        elapsed = stopwatch(budget.clock)
    progress("Estimating", len(splits), len(splits))
    return Estimate(
        metric,
        Predictions.joined(own) if own else None,
        {entry: Predictions.joined(baselines.pop(entry)) for entry in list(baselines)},
        {key: folds for key, folds in alternatives.items() if len(folds) == len(own)},
        np.concatenate(groups) if groups else None,
        np.concatenate(rows) if rows else None,
    )


def _one_fold(
    search: Search[Scores, Combiner],
    train: Scores,
    test: Scores,
    share: float,
    seed: int,
    budget: TimeBudget,
) -> _Fold:
    result = search.fit(train, budget.share(share), seed)
    own = search.predict(result.combiner, test)
    others = search.alternatives(result, train, budget, seed)
    tested = {key: (combiner, search.predict(combiner, test)) for key, combiner in others.items()}
    return _Fold(own, tested, search.baselines(train, test), test.groups, test.table_rows)
