"""Terms' tables, and the values of the training rows, which their own labels never inform."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from evoensemble._errors import InputError
from evoensemble.data._features import Features
from evoensemble.features._frozen import (
    FeatureMap,
    GroupTable,
    TextScore,
    digits,
    rank_among,
    with_added,
)
from evoensemble.features._monotone import direction_of
from evoensemble.features._objective import Folds, Objective
from evoensemble.features._terms import columns_in, evaluate, statistics_in, term_text
from evoensemble.features._text import fit_text
from evoensemble.formula._tree import Node

_IMAGINED_ROWS = {"target": 6.0, "mean": 1.0}  # like the whole table's, added to each group
_QUANTILES = (np.arange(16) + 0.5) / 16
_LEAST_RANKED = 5
_KEPT_GROUPINGS = 32


class Addition(NamedTuple):
    """The features of one fit: the map for new rows, and the values of its training rows."""

    map: FeatureMap
    values: np.ndarray

    def extended(self, features: Features, rows: np.ndarray | None = None) -> Features:
        """Those training rows, with the values added, and the ways that they must go."""
        monotone, at = dict(features.monotone), len(features.names)
        for term, width in zip(self.map.trees, self.map.widths, strict=True):
            if (way := direction_of(term, features.monotone)) is None:
                raise InputError("a feature could undo a monotone constraint")
            monotone |= {at: way} if way else {}
            at += width
        return replace(with_added(features, self.values, rows), monotone=monotone)


class TermFitter:
    def __init__(self, features: Features, objective: Objective, folds: Folds) -> None:
        self._features, self._objective, self._folds = features, objective, folds
        self._levels: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._groupings: dict[Node, tuple[np.ndarray, np.ndarray]] = {}
        self._texts: dict[Node, tuple[TextScore, np.ndarray]] = {}

    def values(self, term: Node) -> np.ndarray:
        return evaluate(term, self._features.values, lambda *of: self._statistic(*of)[1])

    def addition(self, terms: Sequence[Node], gains: Sequence[float]) -> Addition:
        tables: dict[Node, GroupTable | TextScore] = {}

        def look_up(node: Node, numbers: np.ndarray | None) -> np.ndarray:
            tables[node], values = self._statistic(node, numbers)
            return values

        values = np.hstack([evaluate(term, self._features.values, look_up) for term in terms])
        made = FeatureMap(
            len(self._features.names),
            tuple(map(term_text, terms)),
            tuple(map(float, gains)),
            tuple(tables[node] for node in statistics_in(terms)),
        )
        return Addition(made, values)

    def _statistic(
        self, node: Node, numbers: np.ndarray | None
    ) -> tuple[GroupTable | TextScore, np.ndarray]:
        if node.op == "text":
            if node not in self._texts:
                texts = self._features.texts[node.args[0].value]
                self._texts[node] = fit_text(texts, self._objective, self._folds)
            return self._texts[node]
        keys, slots = self._grouping(node.args[-1])
        size = len(keys) + 1
        if node.op == "target":
            table, values = self._target(slots, size)
        elif numbers is None:  # a new row is not among those counted, so neither is one's own
            table = np.bincount(slots, minlength=size)[:, None]
            values = table[slots] - 1
        else:
            table = (_means if node.op == "mean" else _quantiles)(numbers[:, 0], slots, size)
            values = (table := table.astype(np.float32))[slots]
            values = rank_among(numbers, values) if node.op == "rank" else values
        levels = tuple(self._levels[index][0] for index in columns_in(node.args[-1]))
        return GroupTable(levels, keys, table.astype(np.float32)), values.astype(np.float64)

    def _grouping(self, by: Node) -> tuple[np.ndarray, np.ndarray]:
        """The keys that occur, and each row's position among them."""
        if by not in self._groupings:
            keys = np.zeros(len(self._features), np.int64)
            for index in columns_in(by):
                if index not in self._levels:
                    cells = self._features.values[:, index]
                    levels = np.unique(cells[cells == np.floor(cells)])
                    self._levels[index] = levels, digits(cells, levels)
                levels, own = self._levels[index]
                keys = keys * (len(levels) + 2) + own
            if len(self._groupings) > _KEPT_GROUPINGS:
                self._groupings.clear()
            self._groupings[by] = pd.factorize(keys, sort=True)[::-1]
        return self._groupings[by]

    def _target(self, slots: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Each group's mean target. A row gets that of the other parts, or of the earlier ones."""
        objective, parts = self._objective, self._folds.parts
        cells, n_parts = parts * np.int64(size) + slots, parts.max() + 1
        weighted = (objective.weights * each for each in (1, *objective.wanted.T))
        sums = np.stack([np.bincount(cells, each, n_parts * size) for each in weighted], axis=1)
        whole = (sums := sums.reshape(n_parts, size, -1)).sum(axis=0)
        others = (np.cumsum(sums, axis=0) if self._folds.ordered else whole) - sums

        def shrunk(totals: np.ndarray) -> np.ndarray:
            imagined = _IMAGINED_ROWS["target"]
            return (totals[:, 1:] + imagined * objective.mean) / (totals[:, :1] + imagined)

        return shrunk(whole), shrunk(others[parts, slots])


def _means(numbers: np.ndarray, slots: np.ndarray, size: int) -> np.ndarray:
    known, imagined = ~np.isnan(numbers), _IMAGINED_ROWS["mean"]
    sums, counts = (
        np.bincount(slots, np.where(known, numbers, 0), size),
        np.bincount(slots, known, size),
    )
    return ((sums + imagined * sums.sum() / max(counts.sum(), 1)) / (counts + imagined))[:, None]


def _quantiles(numbers: np.ndarray, slots: np.ndarray, size: int) -> np.ndarray:
    """A small group has those of the whole table."""
    slots, numbers = slots[~np.isnan(numbers)], numbers[~np.isnan(numbers)]
    if not len(numbers):
        return np.zeros((size, len(_QUANTILES)))
    counts = np.bincount(slots, minlength=size)[:, None]
    places = np.cumsum(counts, axis=0) - counts + (counts * _QUANTILES).astype(np.intp)
    own = numbers[np.lexsort((numbers, slots))].take(places, mode="clip")
    return np.where(counts >= _LEAST_RANKED, own, np.quantile(numbers, _QUANTILES, method="lower"))
