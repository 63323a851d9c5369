"""The compiled register machine, and the loops that score a population with it.

An instruction is (operator, target register, left, right). A register holds a tile: a block of
rows for the first class, then for the second, and so on. A whole population's code runs on one
block before the next, so inputs are read from memory once and everything else stays in cache.
No instruction overwrites its own operand, which would send its loop down the scalar path.

`inputs` is float32 of shape (slots * classes, rows); `tables` is float32 (constants, classes).
A population's tree t is computed by `code[ends[t]:ends[t + 1]]`, into register `results[t]`.
"""

from typing import Any

import numpy as np

from evoensemble._jit import at, deferred, finite_helper, kernel, lanes, pick, reordering_kernel
from evoensemble.formula import _tree

OPCODES = {
    op: code
    for code, op in enumerate(
        (
            *("score", "column", "constant", "per_class"),
            *("add", "sub", "mul", "div", "min", "max"),
            *("square", "sqrt", "log", "log10", "exp", "sigmoid"),
        )
    )
}
_SCORE, _COLUMN, _CONSTANT, _PER_CLASS, _ADD, _SUB, _MUL, _DIV, _MIN, _MAX = range(10)
_SQUARE, _SQRT, _LOG, _LOG10, _EXP, _SIGMOID = range(10, 16)
UNIFORM = 128  # added to an operator with only constants beneath it: it is computed on one cell

f32 = np.float32
_BOUND = f32(_tree.BOUND)
_SMALLEST_DIVISOR = f32(_tree.SMALLEST_DIVISOR)
_LOG_FLOOR = f32(_tree.LOG_FLOOR)
_EXP_LIMIT = f32(_tree.EXP_LIMIT)
_BITS_OF_ROOT_HALF = 0x3F3504F3
_LEAST_LOG_ODDS = f32(-30)  # denormal probabilities would slow every later product


@finite_helper
def _clip(value: f32, limit: f32) -> f32:
    value = pick(value < limit, value, limit)
    return pick(value > -limit, value, -limit)


@finite_helper
def _exponent(value: f32) -> tuple[np.int32, np.int32]:
    """The bits of a value, and the power of two that leaves it between √½ and √2."""
    bits = f32(pick(value > _LOG_FLOOR, value, _LOG_FLOOR)).view(np.int32)
    return bits, np.int32(np.int32(bits - _BITS_OF_ROOT_HALF) >> 23)


@finite_helper
def _log_ratio(value: f32) -> f32:
    bits, exponent = _exponent(value)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    return (mantissa - f32(1)) / (mantissa + f32(1))


@finite_helper
def _log(value: f32, ratio: f32) -> f32:
    """A short series in the value's `_log_ratio`: unlike libm, it vectorises."""
    square = ratio * ratio
    series = f32(2) + square * (f32(2 / 3) + square * (f32(2 / 5) + square * f32(2 / 7)))
    return ratio * series + f32(_exponent(value)[1]) * f32(0.6931471805599453)


@finite_helper
def _exp(value: f32) -> f32:
    """A power of two built by bit-casting, times a polynomial in the remainder."""
    value = _clip(value, _EXP_LIMIT)
    power = np.floor(value * f32(1.4426950408889634) + f32(0.5))
    rest = value - power * f32(0.693359375) + power * f32(2.12194440e-4)  # log 2, in two parts
    tail = f32(1 / 6) + rest * (f32(1 / 24) + rest * (f32(1 / 120) + rest * f32(1 / 720)))
    series = f32(1) + rest * (f32(1) + rest * (f32(0.5) + rest * tail))
    return series * np.int32((np.int32(power) + 127) << 23).view(np.float32)


@finite_helper
def _run(
    code: np.ndarray,
    first: int,
    last: int,
    inputs: np.ndarray,
    tables: np.ndarray,
    start: int,
    n: int,
    tiles: np.ndarray,
) -> None:
    """Run these lines of code on the `n` rows from `start`."""
    n_classes = tables.shape[1]
    for line in range(first, last):
        op, to, a, b = code[line, 0] % UNIFORM, code[line, 1], code[line, 2], code[line, 3]
        cells = 1 if code[line, 0] >= UNIFORM else n_classes * n
        if op <= _COLUMN:
            for k in range(n_classes):
                source = a + k if op == _SCORE else a
                for i in lanes(n):
                    tiles[to, at(k * n, i)] = _clip(inputs[source, at(start, i)], _BOUND)
        elif op <= _PER_CLASS:
            for k in range(n_classes):
                fill = np.int32(a).view(np.float32) if op == _CONSTANT else tables[a, k]
                for i in lanes(n):
                    tiles[to, at(k * n, i)] = fill
        elif op == _ADD:
            for i in lanes(cells):
                tiles[to, i] = _clip(tiles[a, i] + tiles[b, i], _BOUND)
        elif op == _SUB:
            for i in lanes(cells):
                tiles[to, i] = _clip(tiles[a, i] - tiles[b, i], _BOUND)
        elif (op == _MUL) | (op == _SQUARE):  # a single operand is given twice
            for i in lanes(cells):
                tiles[to, i] = _clip(tiles[a, i] * tiles[b, i], _BOUND)
        elif op == _DIV:
            for i in lanes(cells):
                divisor = pick(np.abs(tiles[b, i]) >= _SMALLEST_DIVISOR, tiles[b, i], f32(1))
                tiles[to, i] = _clip(tiles[a, i] / divisor, _BOUND)
        elif op == _MIN:
            for i in lanes(cells):
                left, right = tiles[a, i], tiles[b, i]
                tiles[to, i] = pick(left < right, left, right)
        elif op == _MAX:
            for i in lanes(cells):
                left, right = tiles[a, i], tiles[b, i]
                tiles[to, i] = pick(left > right, left, right)
        elif op == _SQRT:
            for i in lanes(cells):
                value = tiles[a, i]
                tiles[to, i] = np.sqrt(pick(value > f32(0), value, f32(0)))
        elif op <= _LOG10:
            factor = f32(1) if op == _LOG else f32(0.4342944819032518)
            for i in lanes(cells):
                tiles[to, i] = _log_ratio(tiles[a, i])
            for i in lanes(cells):  # the processor overlaps the turns of two short loops better
                tiles[to, i] = factor * _log(tiles[a, i], tiles[to, i])
        elif op == _EXP:
            for i in lanes(cells):
                tiles[to, i] = _exp(tiles[a, i])
        else:
            for i in lanes(cells):
                tiles[to, i] = f32(1) / (f32(1) + _exp(-tiles[a, i]))
        fill = tiles[to, 0]
        for i in lanes(n_classes * n if cells == 1 else 0):
            tiles[to, i] = fill


def _cost_of_evaluating(code: np.ndarray, *arguments: Any) -> tuple[int, float]:
    *_, tiles, (first, last), out = arguments
    n_blocks = -(-(last - first) * out.shape[1] // tiles.shape[1])
    return last - first, len(code) * n_blocks * (8 + 3 * out.shape[1])


@deferred(0.8, _cost_of_evaluating)
@kernel
def evaluate_trees(
    code: np.ndarray,
    ends: np.ndarray,
    results: np.ndarray,
    inputs: np.ndarray,
    tables: np.ndarray,
    tiles: np.ndarray,
    span: tuple[int, int],
    out: np.ndarray,
) -> None:
    """Fill `out`, of shape (trees, classes, rows in the span), with the trees' values."""
    n_classes = tables.shape[1]
    block = tiles.shape[1] // n_classes
    for start in range(span[0], span[1], block):
        n = block if start + block < span[1] else span[1] - start
        for tree in range(len(results)):
            _run(code, ends[tree], ends[tree + 1], inputs, tables, start, n, tiles)
            result = results[tree]
            for k in range(n_classes):
                for i in lanes(n):
                    out[tree, k, at(start - span[0], i)] = tiles[result, at(k * n, i)]


@reordering_kernel
def count_confusions(
    code: np.ndarray,
    ends: np.ndarray,
    results: np.ndarray,
    inputs: np.ndarray,
    tables: np.ndarray,
    tiles: np.ndarray,
    span: tuple[int, int],
    out: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    best: np.ndarray,
    marks: np.ndarray,
) -> None:
    """Add to `out[tree, true class, first class with the largest value]` each row's weight.

    Without weights, each row counts once. `best` (float32) and `marks` (int32) hold a block.
    """
    n_classes, weighted = tables.shape[1], len(weights) > 0
    block = tiles.shape[1] // n_classes
    for start in range(span[0], span[1], block):
        n = block if start + block < span[1] else span[1] - start
        everyone = 0
        for i in range(n):  # two counts in one number, 16 bits each
            marks[i] = 1 if y[at(start, i)] == 0 else 1 << 16
            everyone += marks[i]
        for tree in range(len(results)):
            _run(code, ends[tree], ends[tree + 1], inputs, tables, start, n, tiles)
            result = results[tree]
            if n_classes == 2 and not weighted:  # masked sums vectorise; scattered ones do not
                yes = np.int32(0)
                for i in range(n):
                    is_yes = tiles[result, at(n, i)] > tiles[result, i]
                    yes = np.int32(yes + pick(is_yes, marks[i], np.int32(0)))
                for label in range(2):
                    out[tree, label, 0] += (everyone - yes) >> 16 * label & 0xFFFF
                    out[tree, label, 1] += yes >> 16 * label & 0xFFFF
            elif n_classes == 2:
                true_no = false_yes = false_no = true_yes = 0.0
                for i in range(n):
                    is_yes = tiles[result, at(n, i)] > tiles[result, i]
                    weight = weights[at(start, i)]
                    of_no = pick(marks[i] == 1, weight, 0.0)
                    true_no += pick(is_yes, 0.0, of_no)
                    false_yes += pick(is_yes, of_no, 0.0)
                    false_no += pick(is_yes, 0.0, weight - of_no)
                    true_yes += pick(is_yes, weight - of_no, 0.0)
                out[tree, 0, 0] += true_no
                out[tree, 0, 1] += false_yes
                out[tree, 1, 0] += false_no
                out[tree, 1, 1] += true_yes
            else:
                for i in range(n):
                    best[i], marks[i] = tiles[result, i], 0
                for k in range(1, n_classes):
                    for i in range(n):
                        value, leader = tiles[result, at(k * n, i)], best[i]
                        marks[i] = max(marks[i], np.int32(k if value > leader else 0))
                        best[i] = max(value, leader)
                for i in range(n):
                    row = at(start, i)
                    weight = weights[row] if weighted else 1.0
                    out[tree, np.uint32(y[row]), np.uint32(marks[i])] += weight


@reordering_kernel
def measure_terms(
    code: np.ndarray,
    ends: np.ndarray,
    results: np.ndarray,
    inputs: np.ndarray,
    tables: np.ndarray,
    tiles: np.ndarray,
    span: tuple[int, int],
    out: np.ndarray,
    probabilities: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
    basis: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """The sums that say how much each tree would help as one more term under a softmax.

    With t the tree's values less their mean under each row's probabilities p, `out[tree]` gains:
    sum(r t); sum(w p t^2); the sum over rows of (r . t)^2; sum(w p t b) for each b in `basis`;
    and sum(w p t) for each class. Here r are the weighted residuals.

    A lone output is a number, under no softmax: t keeps its mean, and p is the loss's curvature.
    `scratch` has a tile for each b, and three more.
    """
    n_classes, n_basis = tables.shape[1], len(basis)
    block = tiles.shape[1] // n_classes
    mean, pull, weighted, packed = scratch[0], scratch[1], scratch[2], scratch[3:]
    first = 1 if n_classes > 1 else 0
    for start in range(span[0], span[1], block):
        n = block if start + block < span[1] else span[1] - start
        # A row's w p t sum to zero, so b may be measured from its first class, which drops out.
        for j in range(n_basis):
            for k in range(first, n_classes):
                for i in range(n):
                    row = at(start, i)
                    origin = basis[j, 0, row] * f32(first)
                    packed[j, at((k - first) * n, i)] = basis[j, k, row] - origin
        for tree in range(len(results)):
            _run(code, ends[tree], ends[tree + 1], inputs, tables, start, n, tiles)
            result = results[tree]
            if n_classes == 2:  # all follows from the gap between the two values, in one pass
                curvature, class_sum = f32(0), f32(0)
                for i in range(n):
                    row, cell = at(start, i), at(n, i)
                    no, yes = probabilities[0, row], probabilities[1, row]
                    gap = tiles[result, cell] - tiles[result, i]
                    product = weights[row] * no * yes * gap
                    pull[i] = (residuals[1, row] * no - residuals[0, row] * yes) * gap
                    weighted[cell] = product
                    curvature += product * gap
                    class_sum += product
                out[tree, 1] += curvature
                out[tree, 3 + n_basis] -= class_sum
                out[tree, 4 + n_basis] += class_sum
            else:
                for i in range(n):
                    mean[i] = probabilities[0, at(start, i)] * tiles[result, i] * f32(first)
                    pull[i] = 0
                for k in range(1, n_classes):
                    for i in range(n):
                        mean[i] += probabilities[k, at(start, i)] * tiles[result, at(k * n, i)]
                for k in range(n_classes):
                    curvature, class_sum = f32(0), f32(0)
                    for i in range(n):
                        row, cell = at(start, i), at(k * n, i)
                        centred = tiles[result, cell] - mean[i]
                        product = weights[row] * probabilities[k, row] * centred
                        pull[i] += residuals[k, row] * centred
                        weighted[cell] = product
                        curvature += product * centred
                        class_sum += product
                    out[tree, 1] += curvature
                    out[tree, 3 + n_basis + k] += class_sum
            for j in range(n_basis):
                overlap = f32(0)
                for i in range((n_classes - first) * n):
                    overlap += packed[j, i] * weighted[at(first * n, i)]
                out[tree, 3 + j] += overlap
            slope, spread = f32(0), f32(0)
            for i in range(n):
                slope += pull[i]
                spread += pull[i] * pull[i]
            out[tree, 0] += slope
            out[tree, 2] += spread


@deferred(0.4, lambda values, *_: (0, 30 + 45 * len(values) + values.size / 50))
@kernel
def softmax_losses(
    values: np.ndarray,
    one_hot: np.ndarray,
    weights: np.ndarray,
    probabilities: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Fill `probabilities` with softmax(values), and `scratch[0]` with the weighted log-losses."""
    (n_classes, n_rows), true, top, sums = values.shape, 0, 1, 2
    for i in lanes(n_rows):
        scratch[top, i], scratch[sums, i], scratch[true, i] = values[0, i], 0, 0
    for k in range(1, n_classes):
        for i in lanes(n_rows):
            value, leader = values[k, i], scratch[top, i]
            scratch[top, i] = pick(value > leader, value, leader)
    for k in range(n_classes):
        for i in lanes(n_rows):
            shifted = values[k, i] - scratch[top, i]
            scratch[true, i] += one_hot[k, i] * shifted
            power = _exp(pick(shifted > _LEAST_LOG_ODDS, shifted, _LEAST_LOG_ODDS))
            probabilities[k, i] = power
            scratch[sums, i] += power
    for k in range(n_classes):
        for i in lanes(n_rows):
            probabilities[k, i] /= scratch[sums, i]
    for i in lanes(n_rows):
        total = scratch[sums, i]
        scratch[true, i] = (_log(total, _log_ratio(total)) - scratch[true, i]) * weights[i]
