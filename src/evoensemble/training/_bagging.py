"""What the two bagging presets share: the rows to score, and the account of a search."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evoensemble._errors import InputError, notify
from evoensemble.crossfit._bag_job import BagFit, seconds_a_bag
from evoensemble.crossfit._bags import Bags
from evoensemble.crossfit._pacing import affordable_rows
from evoensemble.crossfit._workers import n_slots
from evoensemble.data._features import Features
from evoensemble.data._score_set import ScoreSet
from evoensemble.data._splits import Split, Splits
from evoensemble.learners._protocol import Learner
from evoensemble.learners._variants import family
from evoensemble.metrics._diagnostics import diagnose
from evoensemble.metrics._metric import ACCURACY, Metric, Predictions
from evoensemble.metrics._summary import Columns, Summary, as_columns, estimates, leaderboard
from evoensemble.model._committee import Committee, MajorityVote, SoftVote, class_prior
from evoensemble.search._holdout import usable_rows
from evoensemble.search.bagging._diversity import MEASURES
from evoensemble.search.bagging._genetic import Generation
from evoensemble.training._options import Labels

Entry = tuple[str, str]  # a name, and "ensemble", "baseline" or "learner"
ENSEMBLE: Entry = ("evolved bagging", "ensemble")
BEST_LEARNER: Entry = ("best single learner", "baseline")
EVERY_LEARNER: Entry = ("every learner", "baseline")
CLASS_PRIOR: Entry = ("class shares", "baseline")

SIZE_WEIGHTS = (0.0, 0.01, 0.05, 0.1, 0.2, 0.5)
_FITS_SHARE_OF_TIME = 0.92
_LEAST_SEARCH_SECONDS = 0.3
_BAGS_TO_AFFORD = 10  # of each learner, before rows are given up for time
_ALL_FAILED = "Every chosen member failed on its final bag, so this predicts the class shares."


@dataclass(frozen=True, eq=False)
class Run:
    learners: Sequence[Learner]
    bags: Bags
    labels: Labels
    groups: np.ndarray | None  # as numbers
    n_bags: int
    size_weight: float
    with_front: bool = True

    @property
    def fits_deadline(self) -> float:
        left = self.bags.runner.seconds_left()
        return time.monotonic() + _FITS_SHARE_OF_TIME * left - _LEAST_SEARCH_SECONDS

    def out_of_time(self, needed: float = 0.0) -> bool:
        return self.bags.runner.seconds_left() <= needed

    def size_weights(self) -> list[float]:
        """Those of the front, which is given up when time is short."""
        with_front = self.with_front and not self.out_of_time(2 * _LEAST_SEARCH_SECONDS)
        return sorted({self.size_weight, *(SIZE_WEIGHTS if with_front else ())})

    def while_time_lasts(self, splits: Iterable[Split]) -> Iterator[tuple[int, Split]]:
        """The numbered outer folds; at least one, and then each that is likely to end in time."""
        for index, split in enumerate(splits):
            started = time.monotonic()
            yield index, split
            if self.out_of_time(time.monotonic() - started):
                return

    def usable(self, folds: np.ndarray, ordered: bool) -> tuple[np.ndarray, ScoreSet]:
        """The rows that have a fold and a weight, and a set without scores that describes them."""
        labels = self.labels
        rows = np.flatnonzero(
            (folds >= 0) & (True if labels.weights is None else labels.weights > 0)
        )
        if not len(rows):
            raise InputError("no row that cv tests has a weight above zero")
        blank = np.empty((0, len(labels.classes), len(folds)), np.float32)
        known = labels.plain_classes(), labels.y, labels.weights, folds, self.groups, ordered
        return rows, usable_rows(ScoreSet(blank, (), (), *known).take(rows), self.bags.seed)

    def committee(
        self, kept: Iterable[tuple[str, BagFit]], rule: MajorityVote | SoftVote
    ) -> Committee:
        families = {learner.name: family(learner) for learner in self.learners}
        pairs = [(name, fit.member) for name, fit in kept if fit.member is not None]
        names = tuple(name for name, _ in pairs)
        members = tuple(member for _, member in pairs)
        return Committee(members, tuple(families[name] for name in names), names, rule)


def within_reach(
    learners: Sequence[Learner],
    features: Features,
    labels: Labels,
    n_bags: int,
    deadline: float | None,
    n_workers: int,
    seed: int,
    splits: Splits | None,
) -> np.ndarray | None:
    """The rows that bags may draw, if the time is far too short for all of them."""
    if deadline is None:
        return None
    seconds = sum(seconds_a_bag(each, features, len(labels.classes)) or 0 for each in learners)
    needed = seconds * min(n_bags, _BAGS_TO_AFFORD) / n_slots(n_workers)
    rows = affordable_rows(labels.y, (deadline - time.monotonic()) / max(needed, 1e-9), seed)
    if rows is None or (splits is not None and not len(splits.among(rows))):
        return None
    notify(f"the time limit leaves time to fit on only {len(rows):,} of {len(labels.y):,} rows")
    return rows


class Evolved(NamedTuple):
    committee: Committee
    summary: Summary
    diversity: dict[str, float]
    front: Columns
    skipped: dict[str, str]

    def checked(self, labels: Labels) -> "Evolved":
        """If no member survived its final fit, the figures describe a model that does not exist."""
        if self.committee.members or self.summary.outcome == "class shares":
            return self
        weights = np.ones(len(labels.y)) if labels.weights is None else labels.weights
        bias = np.log(class_prior(labels.y, weights, len(labels.classes)))
        committee = Committee((), (), (), SoftVote(0.0, {}, 1.0, bias, labels.costs))
        summary = HeldOut().summary(ACCURACY, "class shares", _ALL_FAILED, ())
        return Evolved(committee, summary, dict.fromkeys(MEASURES, np.nan), {}, self.skipped)


class HeldOut:
    """Everyone's predictions for rows that no choice saw, gathered one outer fold at a time."""

    def __init__(self) -> None:
        self._pieces: dict[Entry, list[Predictions]] = defaultdict(list)
        self._groups: list[np.ndarray] = []
        self._front: dict[float, list[tuple[int, float, float]]] = defaultdict(list)

    def add(self, entries: Mapping[Entry, Predictions], groups: np.ndarray | None) -> None:
        for entry, predictions in entries.items():
            self._pieces[entry].append(predictions)
        if groups is not None:
            self._groups.append(groups)

    def add_to_front(self, size_weight: float, size: int, predictions: Predictions) -> None:
        error = 1 - ACCURACY.value(predictions)
        self._front[size_weight].append((size, error, predictions.weights.sum()))

    @property
    def groups(self) -> np.ndarray | None:
        return np.concatenate(self._groups) if self._groups else None

    def of(self, entry: Entry) -> Predictions | None:
        return Predictions.joined(self._pieces[entry]) if self._pieces else None

    def front(self) -> Columns:
        rows = []
        for size_weight, parts in self._front.items():
            if len(parts) == len(self._pieces[ENSEMBLE]):
                sizes, errors, weights = np.transpose(parts)
                error = float(np.average(errors, weights=weights))
                rows.append(
                    {"size_weight": size_weight, "size": float(sizes.mean()), "error": error}
                )
        return as_columns(rows)

    def summary(
        self,
        metric: Metric,
        outcome: str,
        note: str,
        history: Sequence[Generation],
        pairs: np.ndarray | None = None,
    ) -> Summary:
        entries = {entry: Predictions.joined(pieces) for entry, pieces in self._pieces.items()}
        estimate, errors = estimates(entries.get(ENSEMBLE), self.groups, metric)
        steps = [{"generation": index, **step._asdict()} for index, step in enumerate(history)]
        return Summary(
            metric=metric.name,
            outcome=outcome,
            note=note,
            estimate=estimate,
            standard_errors=errors,
            estimate_rows=len(entries[ENSEMBLE].y) if entries else 0,
            leaderboard=leaderboard(entries, metric),
            history=as_columns(steps),
            diagnostics=diagnose(entries.get(ENSEMBLE)),
            member_pairs=pairs,
        )
