"""The decision table: class counts for each combination of a few discretised attributes."""

import math
from typing import NamedTuple

import numpy as np

from evoensemble._jit import allocating_kernel
from evoensemble._records import record, require
from evoensemble.data._features import Features
from evoensemble.learners._checks import (
    require_columns,
    require_indices,
    require_numbers,
    require_starts,
)
from evoensemble.learners._protocol import ScoreKind
from evoensemble.learners.classic._data import Prepared, rows_to_score
from evoensemble.learners.classic._splitting import discretise
from evoensemble.learners.classic._text import Names, number

PATIENCE = 5  # also the length of the open list
MISSING = 0  # a known value's code is 1 + its category or bin


@record
class Table:
    """A cell for each line of `keys`, in sorted order. `overall` answers for all other rows.

    The i-th of `attributes` has the bin edges `cuts[starts[i]:starts[i + 1]]`.
    """

    n_categories: np.ndarray
    attributes: np.ndarray
    cuts: np.ndarray
    starts: np.ndarray
    keys: np.ndarray
    counts: np.ndarray
    overall: np.ndarray

    @property
    def kind(self) -> ScoreKind:
        return "probability"

    @property
    def n_rules(self) -> int:
        return len(self.keys)

    def scores(self, features: Features) -> np.ndarray:
        values = rows_to_score(features, self.n_categories)
        codes = _encode(values, self.n_categories, self.attributes, self.cuts, self.starts)
        counts = np.vstack([self.counts, self.overall])[_look_up(self.keys, codes)] + 1
        return counts / counts.sum(axis=1, keepdims=True)

    def to_text(self, names: Names) -> str:
        if not len(self.attributes):
            return names.outcome(self.counts[0])
        words = [self._value_names(names, index) for index in range(len(self.attributes))]
        lines = [[*map(names.feature, self.attributes), "class"]]
        for key, counts in zip(self.keys, self.counts, strict=True):
            lines.append([*(words[i][code] for i, code in enumerate(key)), names.outcome(counts)])
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join([*table, f"otherwise: {names.label(int(self.overall.argmax()))}"])

    def _value_names(self, names: Names, index: int) -> list[str]:
        attribute = self.attributes[index]
        if width := self.n_categories[attribute]:
            return ["(missing)", *(names.category(attribute, code) for code in range(width))]
        cuts = [number(cut) for cut in self.cuts[self.starts[index] : self.starts[index + 1]]]
        if not cuts:
            return ["(missing)", "(known)"]
        inner = [f"({cuts[i]}, {cuts[i + 1]}]" for i in range(len(cuts) - 1)]
        return ["(missing)", f"<= {cuts[0]}", *inner, f"> {cuts[-1]}"]

    def check(self) -> None:
        require_indices(self.attributes, "attributes", 0, require_columns(self.n_categories), None)
        require_numbers(self.cuts, "cuts", None)
        require_starts(self.starts, "starts", len(self.attributes), len(self.cuts))
        widths = self.n_categories[self.attributes].astype(np.int64)
        widths = np.where(widths > 0, widths, np.diff(self.starts) + 1)
        require_indices(self.keys, "keys", 0, widths + 1, None, len(self.attributes))
        require_numbers(self.overall, "overall", None, low=0)
        require_numbers(self.counts, "counts", len(self.keys), len(self.overall), low=0)
        require(self.counts.size, "the table has no cells")


class Coded(NamedTuple):
    """The rows that the search scores subsets on."""

    codes: np.ndarray  # (attributes, rows)
    order: np.ndarray  # the rows by each attribute's code
    y: np.ndarray
    single: np.ndarray  # the weight of one copy, which is what leaving a row out removes
    weight: np.ndarray
    overall: np.ndarray
    skip_first_row: bool


def fit_decision_table(
    prepared: Prepared, bag: np.ndarray, seed: int = 0, *, skip_first_row: bool = False
) -> Table:
    data, (bag, single) = prepared.sample(bag), prepared.counted(bag)
    n_attributes = len(data.n_categories)
    cuts, starts = np.empty(data.lists.size), np.zeros(n_attributes + 1, np.int32)
    discretise(data, cuts, starts)
    # Which row comes first matters only under Weka's habit; otherwise copies can be merged.
    rows, weight = (bag, single) if skip_first_row else (data.lists[0], data.weight)
    y, weight, everything = data.y[rows], weight[rows], np.arange(n_attributes, dtype=np.int32)
    codes = _encode(prepared.values[rows], data.n_categories, everything, cuts, starts)
    overall = np.bincount(y, weight, data.n_classes)
    coded = Coded(codes, _sort(codes), y, single[rows], weight, overall, bool(skip_first_row))

    chosen, cell_of = _search(coded)
    attributes = np.array(sorted(chosen), np.int32)
    first_rows = np.unique(cell_of, return_index=True)[1]
    counts = np.empty((len(first_rows), data.n_classes))
    _count(coded, cell_of, counts)
    keys = codes[attributes][:, first_rows]
    order = np.lexsort(keys[::-1]) if chosen else [0]
    edges = [cuts[starts[attribute] : starts[attribute + 1]] for attribute in attributes]
    return Table(
        data.n_categories,
        attributes,
        np.concatenate([cuts[:0], *edges]),
        np.cumsum([0, *map(len, edges)], dtype=np.int32),
        np.ascontiguousarray(keys.T[order]),
        counts[order],
        overall,
    )


def _search(coded: Coded) -> tuple[tuple[int, ...], np.ndarray]:
    """Forward best-first search. Returns the best subset and each row's cell under it."""

    def cells(subset: tuple[int, ...]) -> np.ndarray:
        cell_of = np.zeros(len(coded.y), np.uint32)
        for attribute in subset:
            cell_of = _refine(coded.codes[attribute], coded.order[attribute], cell_of)[0]
        return cell_of

    best: tuple[int, ...] = ()
    best_score = _accuracy(coded, cells(best), 1)
    open_list, stale = [(best_score, best)], 0
    while open_list and stale < PATIENCE:
        subset = open_list.pop(0)[1]
        scores = _score_extensions(coded, cells(subset))
        scores[list(subset)] = -1
        leaders = np.argsort(-scores, kind="stable")[:PATIENCE].tolist()
        found = [(scores[new], (*subset, new)) for new in leaders if new not in subset]
        open_list = sorted(open_list + found, key=lambda entry: -entry[0])[:PATIENCE]
        stale += 1
        if found and found[0][0] > best_score:
            (best_score, best), stale = found[0], 0
    return best, cells(best)


@allocating_kernel
def _encode(
    values: np.ndarray,
    n_categories: np.ndarray,
    attributes: np.ndarray,
    cuts: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    codes = np.empty((len(attributes), len(values)), np.int32)
    for row in range(len(values)):
        for index in range(len(attributes)):
            x = values[row, attributes[index]]
            if math.isnan(x):
                code = MISSING
            elif n_categories[attributes[index]]:
                code = 1 + int(x)
            else:
                code = 1
                for cut in range(starts[index], starts[index + 1]):
                    code += x > cuts[cut]
            codes[index, row] = code
    return codes


@allocating_kernel
def _sort(codes: np.ndarray) -> np.ndarray:
    order = np.empty(codes.shape, np.uint32)
    for attribute in range(len(codes)):
        column, largest = codes[attribute], 0
        for code in column:
            largest = max(largest, code)
        cursor = np.zeros(largest + 2, np.int64)
        for code in column:
            cursor[code + 1] += 1
        for code in range(largest):
            cursor[code + 1] += cursor[code]
        for row in range(len(column)):
            order[attribute, cursor[column[row]]] = row
            cursor[column[row]] += 1
    return order


@allocating_kernel
def _refine(codes: np.ndarray, order: np.ndarray, cell_of: np.ndarray) -> tuple[np.ndarray, int]:
    """Split cells by one more attribute. Returns each row's new cell, and their number."""
    refined, latest = np.empty(len(codes), np.uint32), np.zeros(len(codes), np.int64)
    n_cells, code, before = 0, -1, 0
    for row in order:
        if codes[row] != code:
            code, before = codes[row], n_cells
        seen = latest[cell_of[row]]  # 1 + the last new cell made from this row's old one
        n_cells += seen <= before
        seen = n_cells if seen <= before else seen
        latest[cell_of[row]], refined[row] = seen, seen - 1
    return refined, n_cells


@allocating_kernel
def _count(coded: Coded, cell_of: np.ndarray, counts: np.ndarray) -> None:
    entered = np.zeros(len(counts), np.int64)
    for cell in range(len(counts)):
        for label in range(counts.shape[1]):
            counts[cell, label] = 0.0
    for row in range(len(cell_of)):
        if not coded.skip_first_row or entered[cell_of[row]]:
            counts[cell_of[row], coded.y[row]] += coded.weight[row]
        else:
            entered[cell_of[row]] = 1


@allocating_kernel
def _accuracy(coded: Coded, cell_of: np.ndarray, n_cells: int) -> float:
    """The share of weight that is predicted right when each row is left out of its cell."""
    y, single, weight, n_classes = coded.y, coded.single, coded.weight, len(coded.overall)
    counts = np.empty((n_cells + 1, n_classes))
    _count(coded, cell_of, counts)
    total = 0.0
    for label in range(n_classes):
        counts[n_cells, label] = coded.overall[label]
        total += coded.overall[label]
    rounding = 1e-13 * total
    # For each cell and class, the count that the class needs in order to win; -1 without rivals.
    needed = np.empty((n_cells + 1, n_classes))
    for cell in range(n_cells + 1):
        rival = 0.0
        for label in range(n_classes):
            needed[cell, label] = rival + rounding if rival > 0 else -1.0
            rival = max(rival, counts[cell, label])
        rival = 0.0
        for label in range(n_classes - 1, -1, -1):
            if rival > 0:
                needed[cell, label] = max(needed[cell, label], rival - rounding, 0.0)
            rival = max(rival, counts[cell, label])
    right = 0.0
    for row in range(len(y)):
        cell, label = cell_of[row], y[row]
        if needed[cell, label] < 0 and counts[cell, label] - single[row] <= rounding:
            cell = n_cells
        right += weight[row] * (counts[cell, label] - single[row] >= needed[cell, label])
    return np.rint(right / total * 1e11) / 1e11  # equal scores must compare equal


@allocating_kernel
def _score_extensions(coded: Coded, cell_of: np.ndarray) -> np.ndarray:
    scores = np.empty(len(coded.codes))
    for attribute in range(len(scores)):
        refined, n_cells = _refine(coded.codes[attribute], coded.order[attribute], cell_of)
        scores[attribute] = _accuracy(coded, refined, n_cells)
    return scores


@allocating_kernel
def _look_up(keys: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each row's line of `keys` by binary search, or `len(keys)` if it has none."""
    found = np.zeros(codes.shape[1], np.int64)
    for row in range(len(found)):
        start, stop, found[row] = 0, len(keys), len(keys)
        while start < stop:
            middle, index = (start + stop) // 2, 0
            while index < len(codes) and keys[middle, index] == codes[index, row]:
                index += 1
            if index == len(codes):
                found[row] = middle
                break
            if keys[middle, index] < codes[index, row]:
                start = middle + 1
            else:
                stop = middle
    return found
