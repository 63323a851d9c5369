"""Fitted features as plain arrays."""

import math
import sys
from dataclasses import replace
from functools import cached_property

import numpy as np

from evoensemble._errors import InputError
from evoensemble._records import record, require, require_array
from evoensemble.data._features import Features
from evoensemble.data._schema import Schema
from evoensemble.features._ngrams import N_BUCKETS, hashed_ngrams, letter_table
from evoensemble.features._terms import columns_in, evaluate, parse_term, statistics_in
from evoensemble.formula._tree import Node

_TEXTS_A_CHUNK = 2_000
_BLOCK_ROWS = 16_384


@record
class GroupTable:
    """A row of values for each group that the fit saw, and a last one for any other.

    Attributes
    ----------
    levels : tuple of float64 arrays
        For each of the group's columns, its sorted values. A gap is one more.
    keys : int64 array
        Sorted. A key has a digit for each column: the position of its level.
    values : float32 array of shape (keys + 1, outputs)
        For `rank`, the group's quantiles.
    """

    levels: tuple[np.ndarray, ...]
    keys: np.ndarray
    values: np.ndarray

    def look_up(self, columns: np.ndarray) -> np.ndarray:
        keys = np.zeros(len(columns), np.int64)
        for cells, levels in zip(columns.T, self.levels, strict=True):
            keys = keys * (len(levels) + 2) + digits(cells, levels)
        return self.values[_positions(self.keys, keys, len(self.keys))].astype(np.float64)

    def check(self) -> None:
        require(isinstance(self.levels, tuple), "levels has the wrong type")
        for levels in self.levels:
            require_array(levels, "levels", np.float64, None)
        require_array(self.keys, "keys", np.int64, None)
        require_array(self.values, "values", np.float32, len(self.keys) + 1, None)


def digits(cells: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """After the levels come a gap, and then any other value."""
    return _positions(levels, cells, len(levels) + 1) - np.isnan(cells)


def _positions(known: np.ndarray, wanted: np.ndarray, otherwise: int) -> np.ndarray:
    if not len(known):
        return np.full(len(wanted), otherwise)
    places = known.searchsorted(wanted)
    return np.where(known.take(places, mode="clip") == wanted, places, otherwise)


def rank_among(numbers: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """From 0 to 1. Ties count as half."""
    return np.sign(numbers.astype(np.float32) - quantiles).mean(axis=1, keepdims=True) / 2 + 0.5


@record
class TextScore:
    """A linear model on a text's n-grams, each weighed by its rarity, at a length of 1."""

    alphabet: np.ndarray
    buckets: np.ndarray
    rarities: np.ndarray
    values: np.ndarray  # (buckets + 1, outputs); the last row is the bias

    def look_up(self, texts: np.ndarray) -> np.ndarray:
        starts = range(0, len(texts), _TEXTS_A_CHUNK)
        return np.concatenate([self._scores(texts[at : at + _TEXTS_A_CHUNK]) for at in starts])

    def _scores(self, texts: np.ndarray) -> np.ndarray:
        buckets, starts = hashed_ngrams(texts.tolist(), self._letters)
        places, rows = self._places[buckets], np.arange(len(texts)).repeat(np.diff(starts))
        places, rows = places[places >= 0], rows[places >= 0]
        sizes = self.rarities[places].astype(np.float64)
        sizes /= np.sqrt(np.bincount(rows, sizes**2, len(texts)))[rows]
        sums = [np.bincount(rows, sizes * each[places], len(texts)) for each in self.values.T]
        return np.column_stack(sums) + self.values[-1]

    @cached_property
    def _letters(self) -> np.ndarray:
        return letter_table(self.alphabet)

    @cached_property
    def _places(self) -> np.ndarray:
        places = np.full(N_BUCKETS, -1, np.int32)
        places[self.buckets] = np.arange(len(self.buckets))
        return places

    def check(self) -> None:
        require_array(self.alphabet, "alphabet", np.int32, 2, None)
        require(((self.alphabet > 32) & (self.alphabet <= sys.maxunicode)).all(), "bad letters")
        require_array(self.buckets, "buckets", np.int32, None)
        require(((self.buckets >= 0) & (self.buckets < N_BUCKETS)).all(), "bad buckets")
        require_array(self.rarities, "rarities", np.float32, len(self.buckets))
        require_array(self.values, "values", np.float32, len(self.buckets) + 1, None)
        require((self.rarities > 0).all() and np.isfinite(self.values).all(), "bad text weights")


@record
class FeatureMap:
    """The kept terms, best first.

    Attributes
    ----------
    terms : tuple of str
        Over x0, x1..., which are the table's features.
    gains : tuple of float
        Each one's part of the share of the loss that they saved together.
    tables : tuple
        One for each distinct statistic, in the order of `statistics`.
    """

    n_inputs: int
    terms: tuple[str, ...]
    gains: tuple[float, ...]
    tables: tuple[GroupTable | TextScore, ...]

    @cached_property
    def trees(self) -> list[Node]:
        return [stored_term(text) for text in self.terms]

    @cached_property
    def statistics(self) -> dict[Node, GroupTable | TextScore]:
        return dict(zip(statistics_in(self.trees), self.tables, strict=True))

    def suits(self, schema: Schema) -> bool:
        texts = {node.args[0].value for node in self.statistics if node.op == "text"}
        return self.n_inputs == len(schema.feature_names) and texts <= schema.texts.keys()

    @property
    def widths(self) -> list[int]:
        """The columns that each term adds."""
        by_class = (tree if tree.op in ("target", "text") else None for tree in self.trees)
        return [self.statistics[tree].values.shape[1] if tree else 1 for tree in by_class]

    @cached_property
    def tree_of_each(self) -> list[Node]:
        """For each added column."""
        return [t for t, width in zip(self.trees, self.widths, strict=True) for _ in range(width)]

    def one_column(self, added: int, values: np.ndarray) -> np.ndarray:
        """One of the added columns, if its term reads no text."""
        tree = self.tree_of_each[added]
        return self._term(tree, values, {})[:, added - self.tree_of_each.index(tree)]

    def apply(self, features: Features) -> np.ndarray:
        values = features.values.toarray() if features.is_sparse else features.values
        return np.hstack([self._term(tree, values, features.texts) for tree in self.trees])

    def _term(self, tree: Node, values: np.ndarray, texts: dict[int, np.ndarray]) -> np.ndarray:
        def look_up(node: Node, numbers: np.ndarray | None) -> np.ndarray:
            table, columns = self.statistics[node], columns_in(node.args[-1])
            if isinstance(table, TextScore):
                return table.look_up(texts[columns[0]])
            found = table.look_up(values[:, columns])
            return (
                rank_among(numbers, found) if numbers is not None and node.op == "rank" else found
            )

        return evaluate(tree, values, look_up)

    def extended(self, features: Features) -> Features:
        """Worked out once for all the learners that hold an equal map."""
        if (known := features.derived.get(self.key)) is None:
            known = features.derived[self.key] = with_added(features, self.apply(features))
        return known

    @cached_property
    def key(self) -> tuple[object, ...]:
        return self.terms, hash(b"".join(table.values.tobytes() for table in self.tables))

    def check(self) -> None:
        require(type(self.n_inputs) is int and isinstance(self.terms, tuple), "bad features")
        require(0 < len(self.terms) == len(self.gains), "a feature has no gain")
        require(all(math.isfinite(gain) for gain in self.gains), "a feature's gain is damaged")
        try:
            used = [index for tree in self.trees for index in columns_in(tree)]
        except InputError as error:  # to be reported as damage, with the file's name
            raise ValueError(str(error)) from None
        require(all(0 <= index < self.n_inputs for index in used), "a feature reads no column")
        for node, table in self.statistics.items():
            kind = TextScore if node.op == "text" else GroupTable
            require(isinstance(table, kind), "a feature's table has the wrong type")


def stored_term(text: str) -> Node:
    return parse_term(text, lambda name: int(name[1:]))


def with_added(features: Features, added: np.ndarray, rows: np.ndarray | None = None) -> Features:
    """Of these rows, or all. They are copied in blocks, lest a large table be held once more."""
    given = features.values.toarray() if features.is_sparse else features.values
    values = np.empty((len(added), (width := given.shape[1]) + added.shape[1]))
    values[:, width:] = added
    for start in range(0, len(added), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        values[block, :width] = given[block if rows is None else rows[block]]
    return replace(
        features if rows is None else replace(features, values=given[:, :0]).take(rows),
        values=values,
        n_categories=np.append(features.n_categories, np.zeros(added.shape[1], np.int32)),
        names=(*features.names, *(f"feature {number + 1}" for number in range(added.shape[1]))),
        n_added=added.shape[1],
    )
