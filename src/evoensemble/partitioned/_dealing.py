"""The rows outside the sample, dealt at random into bags that stay on the cluster.

A partition may hold one class or one day, so each bag takes its share of every partition.
"""

import copy
import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoensemble._errors import InputError, listing
from evoensemble.data._dataset import Dataset
from evoensemble.data._features import Features
from evoensemble.data._numeric_target import AnyTarget
from evoensemble.data._schema import Schema
from evoensemble.data._words import counted
from evoensemble.features._fitting import Addition
from evoensemble.features._frozen import FeatureMap
from evoensemble.learners._extended import ExtendedPredictor
from evoensemble.learners._protocol import Predictor
from evoensemble.model._model import Model
from evoensemble.partitioned._sample import Lottery, TableSample, bars_of_rows
from evoensemble.partitioned._table import on_partition

_BAG_CELLS, _LEAST_BAG_ROWS = 4_000_000, 5_000
_FEW_BAGS, _MOST_BAGS = 16, 1_000
_HELD_SHARE = 0.1  # of the rows judge the learners, but no more than would fill a bag
_MOST_SAMPLED, _LEAST_A_BAG = 0.8, 10  # of a class that the bags teach


class BagRows(NamedTuple):
    features: Features
    y: np.ndarray
    weights: np.ndarray


class Dealt(NamedTuple):
    """What the client gets of a partition."""

    held: np.ndarray
    unseen: Counter[str]  # each column's cells of a category that the sample lacks
    notices: list[str]


@dataclass(frozen=True, eq=False)
class Dealer:
    """A dealt row is its features, its label and its weight. One of weight 0 is an empty place.

    Attributes
    ----------
    layout : Features
        With the made features, and no rows.
    n_hands, n_bags : int
        The rows are dealt into so many parts, of which the first are used.
    held_share : float
        Rows whose draw is this close to 1 are held out, so their groups are too.
    class_weights, refill : arrays of shape (outputs,)
        What a class weighs for learners; and the factor that makes up for its rows in the sample,
        which is 0 if too few are left.
    """

    lottery: Lottery
    bar: float
    bars: dict[str, float]
    schema: Schema
    target: AnyTarget
    made: FeatureMap | None
    layout: Features
    n_hands: int
    n_bags: int
    held_share: float
    class_weights: np.ndarray
    refill: np.ndarray

    @classmethod
    def of(cls, sample: TableSample, dataset: Dataset, model: Model) -> "Dealer":
        target, made, n_rows = dataset.target, model.made_features, sample.drawn.n_labelled
        ways = dict((model.summary.refit or {}).get("monotone", ()))
        layout = replace(dataset.features.take(np.arange(1)), source=None, monotone=ways)
        layout = Addition(made, made.apply(layout)).extended(layout) if made else layout
        bag_rows = max(_BAG_CELLS // len(layout.names), _LEAST_BAG_ROWS)
        few = min(n_rows // min(len(dataset), bag_rows), _FEW_BAGS)
        n_hands = max(math.ceil(n_rows / bag_rows), few, 1)
        held_share = min(_HELD_SHARE, bag_rows / n_rows)
        whole, sampled = np.array([[n_rows], [len(dataset)]])
        by_class = np.ones(1)
        if not target.numeric:
            whole, sampled = sample.by_class(target).to_numpy().T
            one_of_each = replace(dataset, y=np.arange(len(whole)), weights=target.class_weights)
            by_class = np.ones(len(whole)) if (w := one_of_each.learner_weights) is None else w
        ample = (sampled <= _MOST_SAMPLED * whole) & (whole - sampled >= _LEAST_A_BAG * n_hands)
        refill = np.where(ample, 1 / np.maximum(1 - sampled / whole - held_share, 1e-9), 0)
        return cls(
            *(sample.lottery, sample.bar, sample.bars, dataset.schema, target, made),
            replace(layout, values=layout.values[:0], texts={}),
            *(n_hands, min(n_hands, _MOST_BAGS), held_share, by_class, refill),
        )

    def shape(self, n_rows: int) -> tuple[int, int, int]:
        return self.n_bags, math.ceil(n_rows / self.n_hands), len(self.layout.names) + 2

    def deal(
        self, frame: pd.DataFrame, place: int, n_rows: int
    ) -> tuple[np.ndarray, np.ndarray, Counter[str]]:
        """The partition's share of each bag, its held-out rows, and its unseen categories."""
        if len(frame) != n_rows:
            raise InputError(f"it had {n_rows:,} rows at the first reading, and now {len(frame):,}")
        lottery, (n_bags, n_places, width) = self.lottery, self.shape(n_rows)
        roles = lottery.target, lottery.weight, lottery.group
        aside = [name for name in roles if name and name not in self.schema.columns]
        features = self.schema.transform(X := frame.drop(columns=aside), source=False)
        y, draws = self.target.encode(frame[lottery.target]), lottery.draws(frame, place)
        known = ~np.isnan(y) if self.target.numeric else y >= 0
        classes = np.zeros(n_rows, np.intp) if self.target.numeric else y
        free = known & (draws > bars_of_rows(frame, lottery, self.bar, self.bars))
        free &= self.refill[classes] > 0
        held = free & (draws > 1 - self.held_share)
        weights = lottery.weights(frame) * self.class_weights[classes]
        weights *= np.where(held, 1, self.refill[classes])
        values = (self.made.extended(features) if self.made else features).values

        rng = np.random.default_rng([lottery.seed, place, 1])
        places = rng.permutation(self.n_hands * n_places)[:n_rows]
        dealt = free & ~held & (places < n_bags * n_places)
        bags = np.zeros((n_bags * n_places, width))
        bags[places[dealt], :-2] = values[dealt]
        bags[places[dealt], -2:] = np.column_stack([y, weights])[dealt]
        judges = np.column_stack([values[held], y[held], weights[held]])
        return bags.reshape(n_bags, n_places, width), judges, self._unseen(X, features)

    def _unseen(self, X: pd.DataFrame, features: Features) -> Counter[str]:
        counts = Counter[str]()
        for at in np.flatnonzero(features.n_categories):
            if (gaps := np.isnan(features.values[:, at])).any():
                name = self.schema.feature_columns[at]
                counts[name] = int(self.schema.cells(X, name)[gaps].notna().sum())
        return +counts

    def serves(self, predictor: Predictor) -> bool:
        """Not a fold's fit with that fold's features, which stands in under a time limit."""
        made = predictor.map if isinstance(predictor, ExtendedPredictor) else None
        return made is None or self.made is None or made.key == self.made.key

    def rows(self, dealt: np.ndarray, *, extended: bool) -> BagRows:
        dealt = dealt.reshape(-1, dealt.shape[-1])
        y, weights = dealt[(kept := dealt[:, -1] > 0), -2:].T
        features = replace(self.layout, values=dealt[kept, :-2])
        if not extended and (n_added := features.n_added):
            parts = features.values[:, :-n_added], features.n_categories[:-n_added]
            features = Features(*parts, features.names[:-n_added], monotone=features.monotone)
        return BagRows(features, y if self.target.numeric else y.astype(np.int32), weights)


def deal(client: Any, sample: TableSample, dealer: Dealer) -> tuple[list[Any], list[Any]]:
    """Futures of each bag, and of each partition's `Dealt`. The table is read once for both."""
    from dask import array, delayed

    call, blocks, reports = delayed(partial(_deal, dealer), traverse=False), [], []
    for place, (partition, size) in enumerate(
        zip(sample.table.partitions, sample.drawn.sizes, strict=True)
    ):
        if size:
            both = delayed(_apply)(call, *partition, place, size)
            reports.append(delayed(_report)(both))
            shares = delayed(_shares)(both, reports[-1])
            blocks.append(array.from_delayed(shares, dealer.shape(size), float))
    bags = array.concatenate(blocks, axis=1).rechunk(
        (1, -1, -1), block_size_limit=8 * _BAG_CELLS, method="p2p"
    )
    lazy = [*bags.to_delayed(optimize_graph=False).ravel(), *reports]
    futures = client.compute(lazy, optimize_graph=False)
    return futures[: dealer.n_bags], futures[dealer.n_bags :]


def _apply(call: Any, *arguments: Any) -> Any:
    """So that the dealer is sent once, and not with each task."""
    return call(*arguments)


def _deal(dealer: Dealer, name: str, *arguments: Any) -> tuple[np.ndarray, Dealt]:
    (bags, held, unseen), notices = on_partition(dealer.deal, name, *arguments)
    return bags, Dealt(held, unseen, notices)


def _report(both: tuple[np.ndarray, Dealt]) -> Dealt:
    """A copy: once Dask has spilled the pair and read it back, both lie in one buffer."""
    return copy.deepcopy(both[1])


def _shares(both: tuple[np.ndarray, Dealt], report: Dealt) -> np.ndarray:
    """It waits for the report, which Dask would leave to the end, and with it every pair."""
    return both[0]


def notices_of(reports: list[Dealt]) -> list[str]:
    unseen = sum((each.unseen for each in reports), Counter[str]())
    lacking = (
        f"the columns {listing(unseen)} hold categories that the sample lacks, in "
        f"{counted(unseen.total(), 'cell')}; the model takes those as missing"
    )
    return [lacking] * bool(unseen) + [notice for each in reports for notice in each.notices]
