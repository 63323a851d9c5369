"""The kernels that split rows by entropy. They call each other, so they share a file.

"Spread" is weight times entropy in bits, which adds up over branches. The rows at a node are a
`Rows`. A row that lacks a tested value goes down every branch with a part of its weight.
"""

import math
from typing import NamedTuple

import numpy as np

from evoensemble._jit import allocating_kernel
from evoensemble.learners.classic._data import Bag
from evoensemble.learners.classic._tree import LEAF, UNEXPANDED, Nodes

TOLERANCE = 1e-6  # C4.5 and PART treat closer gains and weights as equal
ROUNDING = 1e-11  # the other learners only keep rounding from deciding ties
LEAST_GAP = 1e-5  # C4.5 does not cut between closer values
PRUNING_SLACK = 0.1

_WHOLE_NUMBERS = np.arange(2.0**12)
_XLOGX = _WHOLE_NUMBERS * np.log2(np.maximum(_WHOLE_NUMBERS, 1.0))


class Rows(NamedTuple):
    """Positions `start:stop` of lists laid out like `Bag.lists`; `weights` follow list 0."""

    lists: np.ndarray
    weights: np.ndarray
    start: int
    stop: int


@allocating_kernel
def _xlogx(x: float) -> float:
    if 0 <= x < len(_XLOGX) and int(x) == x:
        return _XLOGX[int(x)]
    return x * math.log2(x) if x > 0 else 0.0


@allocating_kernel
def _total(counts: np.ndarray) -> float:
    total = 0.0
    for index in range(len(counts)):
        total += counts[index]
    return total


@allocating_kernel
def _errors(counts: np.ndarray) -> float:
    total = most = 0.0
    for index in range(len(counts)):
        total += counts[index]
        most = max(most, counts[index])
    return total - most


@allocating_kernel
def _spread(counts: np.ndarray) -> float:
    total = terms = 0.0
    for index in range(len(counts)):
        total += counts[index]
        terms += _xlogx(counts[index])
    return _xlogx(total) - terms


@allocating_kernel
def _midpoint(low: float, high: float) -> float:
    middle = (low + high) / 2
    return middle if middle < high else low


@allocating_kernel
def _count(y: np.ndarray, weight: np.ndarray, rows: np.ndarray, counts: np.ndarray) -> None:
    for label in range(len(counts)):
        counts[label] = 0.0
    for index in range(len(rows)):
        counts[y[rows[index]]] += weight[rows[index]]


@allocating_kernel
def _known(column: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Sorted rows without the missing ones at their end."""
    stop = len(rows)
    while stop and math.isnan(column[rows[stop - 1]]):
        stop -= 1
    return rows[:stop]


@allocating_kernel
def _best_cut(
    column: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
    gap: float,
    least: float,
    tolerance: float,
    work: np.ndarray,
) -> tuple[int, float, float, int]:
    """Find the first cut of least spread in sorted `rows`, whose class weights are `counts`.

    A cut lies between values more than `gap` apart and leaves `least` weight on each side.
    Returns the number of rows below the best, its spread, their weight, and the number of cuts.
    """
    total = terms = below = best_below = 0.0
    for label in range(len(counts)):
        work[0, label], work[1, label] = 0.0, _xlogx(counts[label])
        total += counts[label]
        terms += work[1, label]
    best, position, n_cuts = np.inf, 0, 0
    for index in range(1, len(rows)):
        row = rows[index - 1]
        label = y[row]
        moved = work[0, label] + weight[row]
        term = _xlogx(moved) + _xlogx(counts[label] - moved)
        terms += term - work[1, label]
        work[0, label], work[1, label] = moved, term
        below += weight[row]
        if column[row] + gap < column[rows[index]] and least <= min(below, total - below):
            n_cuts += 1
            spread = _xlogx(below) + _xlogx(total - below) - terms
            if spread < best - tolerance:
                best, position, best_below = spread, index, below
    return position, best, best_below, n_cuts


@allocating_kernel
def _tabulate(
    column: np.ndarray, y: np.ndarray, weight: np.ndarray, rows: np.ndarray, cells: np.ndarray
) -> None:
    """Class weights for each category of a nominal column; the last line is for missing values."""
    for branch in range(len(cells)):
        for label in range(cells.shape[1]):
            cells[branch, label] = 0.0
    for index in range(len(rows)):
        row = rows[index]
        branch = len(cells) - 1 if math.isnan(column[row]) else int(column[row])
        cells[branch, y[row]] += weight[row]


@allocating_kernel
def _cut_in_two(
    data: Bag, attribute: int, weight: np.ndarray, rows: np.ndarray, cells: np.ndarray
) -> tuple[float, float]:
    """Fill three lines of `cells` for the best cut of sorted `rows`: below, above and missing.

    Returns the values on either side of the cut, or NaN if there is none.
    """
    column = data.columns[attribute]
    known = _known(column, rows)
    _count(data.y, weight, known, cells[2])
    tolerance = ROUNDING * _total(cells[2])
    position = _best_cut(column, data.y, weight, known, cells[2], 0.0, -np.inf, tolerance, cells)[0]
    _count(data.y, weight, known[:position], cells[0])
    _count(data.y, weight, known[position:], cells[1])
    _count(data.y, weight, rows[len(known) :], cells[2])
    if not position:
        return np.nan, np.nan
    return column[known[position - 1]], column[known[position]]


@allocating_kernel
def _new_cells(data: Bag) -> np.ndarray:
    widest = 2
    for attribute in range(len(data.n_categories)):
        widest = max(widest, data.n_categories[attribute])
    return np.empty((widest + 1, data.n_classes))


@allocating_kernel
def choose_stump(data: Bag) -> tuple[int, float]:
    """The attribute and its threshold or category; LEAF if nothing separates the rows."""
    cells, sides = _new_cells(data), np.empty((2, data.n_classes))
    tolerance = ROUNDING * _total(data.weight)
    best, chosen, point = np.inf, LEAF, 0.0
    for attribute in range(len(data.columns)):
        width, rows = data.n_categories[attribute], data.lists[data.slot[attribute]]
        if not width:
            low, high = _cut_in_two(data, attribute, data.weight, rows, cells)
            spread = _spread(cells[0]) + _spread(cells[1]) + _spread(cells[2])
            if low < high and spread < best - tolerance:
                best, chosen, point = spread, attribute, _midpoint(low, high)
            continue
        _tabulate(data.columns[attribute], data.y, data.weight, rows, cells[: width + 1])
        for label in range(data.n_classes):
            sides[0, label] = 0.0
            for code in range(width):
                sides[0, label] += cells[code, label]
        for code in range(width):
            for label in range(data.n_classes):
                sides[1, label] = sides[0, label] - cells[code, label]
            spread = _spread(cells[code]) + _spread(sides[1])
            spread += _spread(cells[width])
            if spread < best - tolerance:
                best, chosen, point = spread, attribute, float(code)
    return chosen, point


@allocating_kernel
def _description_cost(counts: np.ndarray) -> tuple[int, float]:
    """The number of classes present, and that number times their entropy."""
    present = 0
    for label in range(len(counts)):
        present += counts[label] > 0
    return present, present * _spread(counts) / _total(counts)


@allocating_kernel
def discretise(data: Bag, cuts: np.ndarray, starts: np.ndarray) -> None:
    """Write Fayyad and Irani's cuts for each attribute, in order, to `cuts[starts[a]:...]`."""
    y, weight = data.y, data.weight
    counts, work = np.empty(data.n_classes), np.empty((2, data.n_classes))
    stops = np.empty(data.lists.shape[1] + 1, np.int64)
    n_found = 0
    for attribute in range(len(data.columns)):
        column = data.columns[attribute]
        known = _known(column, data.lists[data.slot[attribute]])
        start, depth, stops[0] = 0, 0 if data.n_categories[attribute] else 1, len(known)
        while depth:
            rows = known[start : stops[depth - 1]]
            _count(y, weight, rows, counts)
            total = _total(counts)
            position, spread, _, n_cuts = _best_cut(
                column, y, weight, rows, counts, 0.0, -np.inf, ROUNDING * total, work
            )
            gain = _spread(counts) - spread
            if gain > ROUNDING * total:
                _count(y, weight, rows[:position], work[0])
                _count(y, weight, rows[position:], work[1])
                k, whole = _description_cost(counts)
                halves = _description_cost(work[0])[1] + _description_cost(work[1])[1]
                subsets = k * math.log2(3.0) + math.log2(1.0 - 2.0 * 3.0 ** -float(k))
                if gain > math.log2(n_cuts) + subsets - whole + halves:
                    stops[depth] = start + position
                    depth += 1
                    continue
            depth -= 1
            start = stops[depth]
            if depth:
                cuts[n_found] = _midpoint(column[known[start - 1]], column[known[start]])
                n_found += 1
        starts[attribute + 1] = n_found


@allocating_kernel
def _choose_by_gain(
    data: Bag, at: Rows, weight: np.ndarray, counts: np.ndarray, least: float
) -> tuple[int, float]:
    """REPTree's test: most gain once the missing rows are shared out."""
    cells, total = _new_cells(data), _total(counts)
    best, chosen, threshold = _spread(counts), LEAF, 0.0
    for attribute in range(len(data.columns)):
        width = data.n_categories[attribute]
        rows, cut = at.lists[data.slot[attribute]][at.start : at.stop], 0.0
        if width:
            _tabulate(data.columns[attribute], data.y, weight, rows, cells[: width + 1])
        else:
            low, high = _cut_in_two(data, attribute, weight, rows, cells)
            if math.isnan(low):
                continue
            width, cut = 2, max(low, np.nextafter((low + high) / 2, -np.inf))
        known = total - _total(cells[width])
        if known <= ROUNDING * total:
            continue
        spread, n_heavy = 0.0, 0
        for branch in range(width):
            share = _total(cells[branch]) / known
            for label in range(data.n_classes):
                cells[branch, label] += share * cells[width, label]
            spread += _spread(cells[branch])
            n_heavy += share * total >= least - TOLERANCE
        if spread < best - ROUNDING * total:
            best, chosen, threshold = spread, attribute if n_heavy >= 2 else LEAF, cut
    return chosen, threshold


@allocating_kernel
def _lower_to_seen(data: Bag, attribute: int, low: float, high: float) -> float:
    """The largest value in the whole bag that is not above the midpoint."""
    column, rows = data.columns[attribute], data.lists[data.slot[attribute]]
    limit = (low + high) / 2 + TOLERANCE
    start, stop = 0, len(rows)
    while stop - start > 1:
        middle = (start + stop) // 2
        if column[rows[middle]] <= limit and column[rows[middle]] < high:
            start = middle
        else:
            stop = middle
    return column[rows[start]]


@allocating_kernel
def _choose_by_ratio(
    data: Bag, at: Rows, weight: np.ndarray, counts: np.ndarray, least: float
) -> tuple[int, float]:
    """C4.5's test: the best gain ratio among the attributes with at least average gain."""
    y, n_attributes = data.y, len(data.columns)
    cells, known, total = _new_cells(data), np.empty(data.n_classes), _total(counts)
    found = np.zeros((n_attributes, 4))  # gain, ratio, and the values on either side of the cut
    n_rows, all_wide = 0, True
    for index in range(at.start, at.stop):
        n_rows += data.copies[at.lists[0, index]]
    wide = 0.3 * data.size - TOLERANCE
    for attribute in range(n_attributes):
        all_wide &= data.n_categories[attribute] >= wide
    gains, n_averaged = 0.0, 0
    for attribute in range(n_attributes):
        column, width = data.columns[attribute], data.n_categories[attribute]
        rows = at.lists[data.slot[attribute]][at.start : at.stop]
        for label in range(len(known)):
            known[label] = counts[label]
        if width:
            _tabulate(column, y, weight, rows, cells[: width + 1])
            spread, sizes, n_heavy = 0.0, 0.0, 0
            for branch in range(width):
                size = _total(cells[branch])
                spread += _spread(cells[branch])
                sizes += _xlogx(size)
                n_heavy += size >= least - TOLERANCE
            if n_heavy < 2:
                continue
            for label in range(len(known)):
                known[label] -= cells[width, label]
            gain = (_spread(known) - spread) / total
        else:
            present, n_present = _known(column, rows), n_rows
            for index in range(len(present), len(rows)):
                known[y[rows[index]]] -= weight[rows[index]]
                n_present -= data.copies[rows[index]]
            side = 0.1 * _total(known) / data.n_classes
            side = (least if side <= least else min(side, 25.0)) - TOLERANCE
            if n_present < 2 * side:
                continue
            position, spread, below, n_cuts = _best_cut(
                column, y, weight, present, known, LEAST_GAP, side, TOLERANCE * total, cells
            )
            if not n_cuts:
                continue
            gain = (_spread(known) - spread - math.log2(n_cuts)) / total
            if gain < TOLERANCE:
                continue
            sizes = _xlogx(below) + _xlogx(_total(known) - below)
            found[attribute, 2] = column[rows[position - 1]]
            found[attribute, 3] = column[rows[position]]
        information = _xlogx(total) - sizes - _xlogx(total - _total(known))
        found[attribute, 0] = gain
        found[attribute, 1] = gain * total / information if information > TOLERANCE else 0.0
        if all_wide or width < wide or not width:
            gains += gain
            n_averaged += 1
    best, chosen = 0.0, LEAF
    for attribute in range(n_attributes if n_averaged else 0):
        gain, ratio = found[attribute, 0], found[attribute, 1]
        if gain >= gains / n_averaged - 1e-3 and ratio > best + TOLERANCE:
            best, chosen = ratio, attribute
    if chosen == LEAF or data.n_categories[chosen]:
        return chosen, 0.0
    return chosen, _lower_to_seen(data, chosen, found[chosen, 2], found[chosen, 3])


@allocating_kernel
def _distribute(
    data: Bag, at: Rows, nodes: Nodes, node: int, branch_of: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Send rows down a node's test, and set its children's counts and shares.

    Returns the children's lists and weights side by side, and where each child starts.
    """
    attribute, first, y = nodes.attribute[node], nodes.first_child[node], data.y
    column, nominal = data.columns[attribute], data.n_categories[attribute] > 0
    width = data.n_categories[attribute] if nominal else 2
    share, counts = nodes.share[first : first + width], nodes.counts[first : first + width]
    starts, cursor = np.zeros(width + 1, np.int64), np.zeros(width + 1, np.int64)
    for branch in range(width):
        share[branch] = 0.0
        for label in range(data.n_classes):
            counts[branch, label] = 0.0
    n_missing = 0
    for index in range(at.start, at.stop):
        row = at.lists[0, index]
        if math.isnan(column[row]):
            branch_of[row] = -1
            n_missing += 1
        else:
            branch = int(column[row]) if nominal else int(column[row] > nodes.threshold[node])
            branch_of[row] = branch
            share[branch] += at.weights[index]
            cursor[branch] += 1
    known = _total(share)
    for branch in range(width):
        share[branch] = share[branch] / known if known > 0 else 1.0 / width
        starts[branch + 1] = starts[branch] + cursor[branch] + n_missing * (share[branch] > 0)
    lists, weights = np.empty((len(at.lists), starts[width]), np.uint32), np.empty(starts[width])
    for branch in range(width):
        cursor[branch] = starts[branch]
    for index in range(at.start, at.stop):
        row = at.lists[0, index]
        taken = branch_of[row]
        for branch in range(max(taken, 0), taken + 1 if taken >= 0 else width):
            part = at.weights[index] * (1.0 if taken >= 0 else share[branch])
            if taken >= 0 or share[branch] > 0:
                lists[0, cursor[branch]], weights[cursor[branch]] = row, part
                counts[branch, y[row]] += part
                cursor[branch] += 1
    for which in range(1, len(lists)):
        source = at.lists[which][at.start : at.stop]
        if not (nominal or n_missing):  # the common case keeps both cursors in registers
            left, right = starts[0], starts[1]
            for index in range(len(source)):
                taken = branch_of[source[index]]
                lists[which, np.uint64(left + taken * (right - left))] = source[index]
                left, right = left + 1 - taken, right + taken
            continue
        for branch in range(width):
            cursor[branch] = starts[branch]
        for index in range(len(source)):
            taken = branch_of[source[index]]
            if taken >= 0:
                lists[which, cursor[taken]] = source[index]
                cursor[taken] += 1
                continue
            for branch in range(width):
                if share[branch] > 0:
                    lists[which, cursor[branch]] = source[index]
                    cursor[branch] += 1
    return lists, weights, starts


@allocating_kernel
def _worth_testing(at: Rows, counts: np.ndarray, least: float, weight: np.ndarray) -> bool:
    """Whether a node is heavy and impure enough. If so, `weight` now holds its rows' weights."""
    if _total(counts) < 2 * least - TOLERANCE or _errors(counts) < TOLERANCE:
        return False
    for index in range(at.start, at.stop):
        weight[at.lists[0, index]] = at.weights[index]
    return True


@allocating_kernel
def grow(data: Bag, root: Rows, nodes: Nodes, least: float, by_ratio: bool) -> int:
    """Grow a whole tree below node 0. Returns the number of nodes, or 0 if they do not fit."""
    weight, branch_of = np.empty(len(data.y)), np.empty(len(data.y), np.int32)
    pending, n_nodes = [(np.int64(0), root)], 1
    while pending:
        node, at = pending.pop()
        counts, nodes.attribute[node] = nodes.counts[node], LEAF
        if not _worth_testing(at, counts, least, weight):
            continue
        if by_ratio:
            attribute, threshold = _choose_by_ratio(data, at, weight, counts, least)
        else:
            attribute, threshold = _choose_by_gain(data, at, weight, counts, least)
        if attribute == LEAF:
            continue
        first, width = n_nodes, max(data.n_categories[attribute], 2)
        n_nodes += width
        if n_nodes > len(nodes.share):
            return 0
        nodes.attribute[node], nodes.threshold[node] = attribute, threshold
        nodes.first_child[node] = first
        lists, weights, starts = _distribute(data, at, nodes, node, branch_of)
        # The largest child waits longest, so a deep, lopsided tree holds few lists at once.
        largest = _heaviest_child(nodes, first, width) - first
        for step in range(width):
            branch = (largest + step) % width
            child = Rows(lists, weights, starts[branch], starts[branch + 1])
            pending.append((first + branch, child))
    return n_nodes


@allocating_kernel
def _heaviest_child(nodes: Nodes, first: int, width: int) -> int:
    """The last one on ties."""
    most, heaviest = 0.0, first
    for child in range(first, first + width):
        if _total(nodes.counts[child]) >= most - TOLERANCE:
            most, heaviest = _total(nodes.counts[child]), child
    return heaviest


@allocating_kernel
def pessimistic_errors(counts: np.ndarray, confidence: float, z: float) -> float:
    """The upper confidence limit on a leaf's errors; `z` is the normal quantile of `confidence`."""
    n, errors = _total(counts), _errors(counts)
    if n < TOLERANCE:
        return 0.0
    e = max(errors, 1.0)
    if e + 0.5 >= n:
        limit = max(n, e)
    else:
        f = (e + 0.5) / n
        root = math.sqrt(f * (1 - f) / n + z * z / (4 * n * n))
        limit = n * (f + z * z / (2 * n) + z * root) / (1 + z * z / n)
    if errors >= 1:
        return limit
    flawless = n * (1 - confidence ** (1 / n))
    return flawless + errors * (limit - flawless)


@allocating_kernel
def _errors_through(
    data: Bag,
    rows: Rows,
    trial: Nodes,
    top: int,
    confidence: float,
    z: float,
    branch_of: np.ndarray,
) -> float:
    """Pessimistic errors of the subtree at `top`, recounted in `trial` with these rows."""
    pending, errors = [(top, rows)], 0.0
    while pending:
        node, at = pending.pop()
        if trial.attribute[node] == LEAF:
            errors += pessimistic_errors(trial.counts[node], confidence, z)
            continue
        lists, weights, starts = _distribute(data, at, trial, node, branch_of)
        for branch in range(len(starts) - 1):
            child = Rows(lists, weights, starts[branch], starts[branch + 1])
            pending.append((trial.first_child[node] + branch, child))
    return errors


@allocating_kernel
def prune(data: Bag, root: Rows, nodes: Nodes, trial: Nodes, confidence: float, z: float) -> None:
    """Prune with subtree raising. `trial` shares the tests of `nodes` but not their counts."""
    branch_of, estimate = np.empty(len(data.y), np.int32), np.empty(len(nodes.share))
    pending = [(np.int64(0), root)]  # a node comes back as ~node once its children are done
    while pending:
        entry, at = pending.pop()
        node = max(entry, ~entry)
        attribute, first = nodes.attribute[node], nodes.first_child[node]
        estimate[node] = as_leaf = pessimistic_errors(nodes.counts[node], confidence, z)
        if attribute == LEAF:
            continue
        width = max(data.n_categories[attribute], 2)
        if entry >= 0:
            lists, weights, starts = _distribute(data, at, nodes, node, branch_of)
            pending.append((~node, at))
            for branch in range(width):
                child = Rows(lists, weights, starts[branch], starts[branch + 1])
                pending.append((first + branch, child))
            continue
        as_tree, heaviest = _total(estimate[first : first + width]), as_leaf
        top = _heaviest_child(nodes, first, width)
        if nodes.attribute[top] != LEAF:
            heaviest = _errors_through(data, at, trial, top, confidence, z, branch_of)
        if as_leaf <= min(as_tree, heaviest) + PRUNING_SLACK + TOLERANCE:
            nodes.attribute[node] = LEAF
        elif heaviest <= as_tree + PRUNING_SLACK + TOLERANCE:
            nodes.attribute[node] = nodes.attribute[top]
            nodes.threshold[node] = nodes.threshold[top]
            nodes.first_child[node] = nodes.first_child[top]
            pending.append((node, at))
        else:
            estimate[node] = as_tree


@allocating_kernel
def _next_to_expand(nodes: Nodes, first: int, width: int, least: float) -> int:
    """The purest child that is heavy enough and not expanded yet, or -1."""
    purest, chosen = np.inf, -1
    for child in range(first, first + width):
        total = _total(nodes.counts[child])
        if nodes.attribute[child] == UNEXPANDED and total >= least - TOLERANCE:
            entropy = _spread(nodes.counts[child]) / total
            if entropy < purest - TOLERANCE:
                purest, chosen = entropy, child
    return chosen


@allocating_kernel
def grow_partial(
    data: Bag, root: Rows, nodes: Nodes, least: float, confidence: float, z: float
) -> int:
    """Grow PART's partial tree. Returns the number of nodes, or 0 if they do not fit."""
    weight, branch_of = np.empty(len(data.y)), np.empty(len(data.y), np.int32)
    node, at, n_nodes = np.int64(0), root, 1
    path = [(node, at.lists, at.weights, np.zeros(1, np.int64)) for _ in range(0)]
    while True:
        counts, nodes.attribute[node] = nodes.counts[node], LEAF
        if _worth_testing(at, counts, least, weight):
            attribute, threshold = _choose_by_ratio(data, at, weight, counts, least)
            if attribute != LEAF:
                first = n_nodes
                n_nodes += max(data.n_categories[attribute], 2)
                if n_nodes > len(nodes.share):
                    return 0
                nodes.attribute[node], nodes.threshold[node] = attribute, threshold
                nodes.first_child[node] = first
                for child in range(first, n_nodes):
                    nodes.attribute[child] = UNEXPANDED
                lists, weights, starts = _distribute(data, at, nodes, node, branch_of)
                path.append((node, lists, weights, starts))
        while True:
            if not path:
                return n_nodes
            parent, lists, weights, starts = path[-1]
            first, width = nodes.first_child[parent], len(starts) - 1
            node = _next_to_expand(nodes, first, width, least)
            if node >= 0:
                at = Rows(lists, weights, starts[node - first], starts[node - first + 1])
                break
            as_tree = PRUNING_SLACK + TOLERANCE
            for child in range(first, first + width):
                as_tree += pessimistic_errors(nodes.counts[child], confidence, z)
            if pessimistic_errors(nodes.counts[parent], confidence, z) > as_tree:
                return n_nodes  # a subtree stays, so none of its ancestors can become a leaf
            nodes.attribute[parent] = LEAF
            path.pop()
