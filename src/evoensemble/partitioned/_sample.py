"""A sample in one pass. Each row or group draws a number, and those with the lowest stay.

So neither the workers nor the order in which they finish can change it.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoensemble._errors import InputError, notify
from evoensemble.data._inputs import distinct, spread, tally
from evoensemble.data._limits import MAX_CLASSES
from evoensemble.data._numeric_target import AnyTarget
from evoensemble.data._rule import NUMBER
from evoensemble.data._words import as_text, counted
from evoensemble.partitioned._table import PartitionedTable, on_partition
from evoensemble.partitioned._workers import results

_MOST_ROWS, _LEAST_ROWS, _CELLS = 200_000, 20_000, 10_000_000  # of a sample, by default
_RARE_SHARE, _LEAST_OF_A_CLASS = 0.1, 20  # the first is split evenly among the classes
_LEAST_GROUPS = 10

# The highest draw that can still be in the sample; and that of each label so far, if they are few.
_Cutoffs = tuple[float, dict[str, float] | None]


@dataclass(frozen=True)
class Lottery:
    """Both passes over the table draw with it, and so agree on which rows are the sample's."""

    target: str
    weight: str | None
    group: str | None
    seed: int
    size: int | None

    def draws(self, frame: pd.DataFrame, place: int) -> np.ndarray:
        """From 0 to 1, or NaN for a row without a label. Rows of a group share theirs."""
        # Without the last number this could be the very stream that made one of the user's columns.
        draws = np.random.default_rng([self.seed, place, 2]).random(len(frame))
        if self.group is not None:
            codes, values = distinct(frame[self.group], self.group)
            texts = np.array([as_text(value) for value in values], object)
            hashes = pd.util.hash_array(texts, hash_key=f"{self.seed:016x}")
            draws = np.where(codes < 0, draws, spread((hashes >> np.uint64(11)) / 2**53, codes))
        return np.where(frame[self.target].isna(), np.nan, draws)

    def labels(self, frame: pd.DataFrame) -> tuple[np.ndarray, list[str] | None]:
        """Each row's place among the labels; None for these if they are too many for classes."""
        codes, values = distinct(frame[self.target], self.target)
        return codes, None if len(values) > MAX_CLASSES else [as_text(each) for each in values]

    def weights(self, frame: pd.DataFrame) -> np.ndarray:
        if self.weight is None:
            return np.ones(len(frame))
        weights = NUMBER.apply(frame[self.weight], self.weight, ".")[0]
        fine = (np.isfinite(weights) & (weights >= 0)) | frame[self.target].isna().to_numpy()
        if not fine.all():
            raise InputError(
                f"column {self.weight!r} needs weights of 0 or more, not {weights[fine.argmin()]}"
            )
        return weights


class _Drawn(NamedTuple):
    """What stays of some partitions."""

    frame: pd.DataFrame
    draws: np.ndarray
    lines: np.ndarray  # each row's place among theirs, from 1
    counts: Counter[str] | None  # their rows with each label
    sizes: list[int]  # the rows of each
    n_labelled: int


@dataclass(frozen=True, eq=False)
class TableSample:
    """The rows that drew at most `bar`, or else the bar of their label, in the table's order."""

    table: PartitionedTable
    lottery: Lottery
    drawn: _Drawn
    bar: float
    bars: dict[str, float]  # for the labels that the plain sample has too few of

    @property
    def frame(self) -> pd.DataFrame:
        return self.drawn.frame

    @property
    def is_whole(self) -> bool:
        return len(self.frame) == self.drawn.n_labelled

    def counts(self) -> pd.DataFrame:
        """For each label, its rows in the `table` and in the `sample`."""
        own = _label_counts(self.frame, self.lottery)
        return pd.DataFrame({"table": self.drawn.counts, "sample": own})

    def by_class(self, target: AnyTarget) -> pd.DataFrame:
        """The same for each class, whose label may have several spellings."""
        codes = target.encode((counts := self.counts()).index.to_numpy(object))
        return counts[codes >= 0].groupby(codes[codes >= 0]).sum()

    def weights(self) -> np.ndarray | None:
        """They give each class its share of the table again."""
        if not self.bars:
            return None
        (codes, labels), counts = self.lottery.labels(self.frame), self.counts()
        weights = (counts["table"] / counts["sample"]).reindex(labels).to_numpy()[codes]
        return weights / weights.mean()

    def plain(self) -> "TableSample":
        """Without the rows that are there for their class alone."""
        if not self.bars:
            return self
        return replace(self, drawn=_taken(self.drawn, self.drawn.draws <= self.bar), bars={})


def draw_sample(client: Any, table: PartitionedTable, size: int | None, seed: int) -> TableSample:
    lottery = Lottery(table.target, table.weight, table.group, seed, size)
    (drawn,) = results(client, [client.compute(_one_pass(table, lottery))]) or []
    if not drawn.n_labelled:
        raise InputError(f"{table.name}: no row has a label in {table.target!r}")
    if n_unlabelled := sum(drawn.sizes) - drawn.n_labelled:
        rows = counted(n_unlabelled, "row")
        notify(f"{table.name}: dropped {rows} with no label in {table.target!r}")
    sample = TableSample(table, lottery, drawn, *_bars(drawn, lottery))
    if table.group is not None and not sample.is_whole:
        _require_groups(len(np.unique(drawn.draws[drawn.draws <= sample.bar])), table.group)
    return sample


def _one_pass(table: PartitionedTable, lottery: Lottery) -> Any:
    """In ever longer runs of partitions, which drop at once what the runs before have beaten."""
    from dask import delayed

    first, merged, cutoffs = (delayed(partial(f, lottery)) for f in (_first, _merged, _cutoffs))
    places, so_far, start = range(len(table.partitions)), list[Any](), 0
    while run := places[start : 3 * start + 2]:
        known = cutoffs(*so_far) if so_far else (1.0, None)
        parts = [first(*table.partitions[place], place, known) for place in run]
        while len(parts) > 1:
            parts = [merged(*parts[at : at + 2]) for at in range(0, len(parts), 2)]
        so_far, start = [merged(*so_far, *parts)], run.stop
    return so_far[0]


def _first(lottery: Lottery, name: str, rows: Any, *more: Any) -> _Drawn:
    return on_partition(_from_partition, name, rows, lottery, *more)[0]


def _from_partition(frame: pd.DataFrame, lottery: Lottery, place: int, known: _Cutoffs) -> _Drawn:
    lottery.weights(frame)  # here, so that a fault does not wait for the search
    draws, lines = lottery.draws(frame, place), np.arange(1, len(frame) + 1)
    counts, n_labelled = _label_counts(frame, lottery), int(np.sum(draws >= 0))
    bar, by_label = known
    bars = {} if by_label is None else {label: by_label.get(label, 1.0) for label in counts or ()}
    drawn = _Drawn(frame, draws, lines, counts, [len(frame)], n_labelled)
    return _lowest(_taken(drawn, draws <= bars_of_rows(frame, lottery, bar, bars)), lottery)


def _cutoffs(lottery: Lottery, drawn: _Drawn) -> _Cutoffs:
    bar, bars = _bars(drawn, lottery)
    return bar, None if drawn.counts is None else dict.fromkeys(drawn.counts, bar) | bars


def _merged(lottery: Lottery, first: _Drawn, second: _Drawn | None = None) -> _Drawn:
    if second is None:
        return first
    counts = None if first.counts is None or second.counts is None else first.counts + second.counts
    frame = pd.concat([each.frame for each in (first, second) if len(each.frame)] or [first.frame])
    # Partitions have categories of their own, and pandas joins those as plain values.
    declared = first.frame.select_dtypes("category").columns
    both = _Drawn(
        frame.astype(dict.fromkeys(declared, "category")) if len(declared) else frame,
        np.append(first.draws, second.draws),
        np.append(first.lines, second.lines + sum(first.sizes)),
        counts if counts is None or len(counts) <= MAX_CLASSES else None,
        first.sizes + second.sizes,
        first.n_labelled + second.n_labelled,
    )
    return _lowest(both, lottery)


def _label_counts(frame: pd.DataFrame, lottery: Lottery) -> Counter[str] | None:
    codes, labels = lottery.labels(frame)
    if labels is None:
        return None
    counts = Counter[str]()
    for label, count in zip(labels, tally(codes, len(labels)).tolist(), strict=True):
        counts[label] += count
    return +counts


def _lowest(drawn: _Drawn, lottery: Lottery) -> _Drawn:
    kept = drawn.draws <= bars_of_rows(drawn.frame, lottery, *_bars(drawn, lottery))
    if lottery.group is not None and kept.sum() > 3 * _size(drawn, lottery) + MAX_CLASSES * 20:
        _require_groups(0, lottery.group)
    return _taken(drawn, kept)


def _size(drawn: _Drawn, lottery: Lottery) -> int:
    return lottery.size or int(np.clip(_CELLS // drawn.frame.shape[1], _LEAST_ROWS, _MOST_ROWS))


def _bars(drawn: _Drawn, lottery: Lottery) -> tuple[float, dict[str, float]]:
    """More rows can only lower them, so no row that was let go is wanted later."""
    size, bars = _size(drawn, lottery), dict[str, float]()
    bar, (codes, labels) = _nth_lowest(drawn.draws, size), lottery.labels(drawn.frame)
    if drawn.counts and labels:
        quota = max(int(_RARE_SHARE * size / len(drawn.counts)), _LEAST_OF_A_CLASS)
        for label, draws in pd.Series(drawn.draws).groupby(spread(labels, codes, "")):
            if label in drawn.counts and (own := _nth_lowest(draws.to_numpy(), quota)) > bar:
                bars[str(label)] = own
    return bar, bars


def _nth_lowest(draws: np.ndarray, count: int) -> float:
    draws = draws[draws >= 0]
    return float(np.partition(draws, count - 1)[count - 1]) if len(draws) >= count else 1.0


def bars_of_rows(frame: pd.DataFrame, lottery: Lottery, bar: float, bars: dict[str, float]) -> Any:
    if not bars:
        return bar
    codes, labels = lottery.labels(frame)
    return spread([bars.get(label, bar) for label in labels or ()], codes, bar)


def _taken(drawn: _Drawn, kept: np.ndarray) -> _Drawn:
    frame = (drawn.frame if kept.all() else drawn.frame[kept]).reset_index(drop=True)
    return drawn._replace(frame=frame, draws=drawn.draws[kept], lines=drawn.lines[kept])


def _require_groups(n_groups: int, column: str) -> None:
    if n_groups < _LEAST_GROUPS:
        raise InputError(
            f"the groups of {column!r} are so large that the sample cannot hold {_LEAST_GROUPS} "
            "whole ones; raise sample_rows (--sample-rows), or name smaller groups"
        )
