"""The compiled register machine, and the loops that score a population with it.

An instruction is (operator, target register, left, right). A register holds a tile: a block of
rows for the first class, then for the second, and so on. A whole population's code runs on one
block before the next, so inputs are read from memory once and everything else stays in cache.
No instruction overwrites its own operand, which would send its loop down the scalar path.

`inputs` is float32 of shape (slots * classes, rows); `tables` is float32 (constants, classes).
A population's tree t is computed by `code[ends[t]:ends[t + 1]]`, into register `results[t]`.
"""

import numpy as np

from evoensemble._jit import finite_kernel, reordering_kernel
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
_LOSS_BLOCK = 512


@finite_kernel
def _at(start: int, offset: int) -> np.uint64:
    """An unsigned index, since the test for a negative one stops vectorisation."""
    return np.uint64(start + offset)


@finite_kernel
def _clip(value: f32, limit: f32) -> f32:
    value = value if value < limit else limit
    return value if value > -limit else -limit


@finite_kernel
def _log(value: f32) -> f32:
    """Split off the exponent by bit-casting, and sum a short series: unlike libm, it vectorises."""
    bits = f32(value if value > _LOG_FLOOR else _LOG_FLOOR).view(np.int32)
    exponent = np.int32(np.int32(bits - _BITS_OF_ROOT_HALF) >> 23)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    ratio = (mantissa - f32(1)) / (mantissa + f32(1))
    square = ratio * ratio
    series = f32(2) + square * (f32(2 / 3) + square * (f32(2 / 5) + square * f32(2 / 7)))
    return ratio * series + f32(exponent) * f32(0.6931471805599453)


@finite_kernel
def _exp(value: f32) -> f32:
    """A power of two built by bit-casting, times a polynomial in the remainder."""
    value = _clip(value, _EXP_LIMIT)
    power = np.floor(value * f32(1.4426950408889634) + f32(0.5))
    rest = value - power * f32(0.693359375) + power * f32(2.12194440e-4)  # log 2, in two parts
    tail = f32(1 / 6) + rest * (f32(1 / 24) + rest * (f32(1 / 120) + rest * f32(1 / 720)))
    series = f32(1) + rest * (f32(1) + rest * (f32(0.5) + rest * tail))
    return series * np.int32((np.int32(power) + 127) << 23).view(np.float32)


@finite_kernel
def _run(
    code: np.ndarray,
    inputs: np.ndarray,
    tables: np.ndarray,
    start: int,
    n: int,
    tiles: np.ndarray,
) -> None:
    """Run the code on the `n` rows from `start`."""
    n_classes = tables.shape[1]
    for line in range(len(code)):
        op, to, a, b = code[line, 0] % UNIFORM, code[line, 1], code[line, 2], code[line, 3]
        cells = 1 if code[line, 0] >= UNIFORM else n_classes * n
        if op <= _COLUMN:
            for k in range(n_classes):
                source = a + k if op == _SCORE else a
                for i in range(n):
                    tiles[to, _at(k * n, i)] = _clip(inputs[source, _at(start, i)], _BOUND)
        elif op <= _PER_CLASS:
            for k in range(n_classes):
                fill = np.int32(a).view(np.float32) if op == _CONSTANT else tables[a, k]
                for i in range(n):
                    tiles[to, _at(k * n, i)] = fill
        elif op == _ADD:
            for i in range(cells):
                tiles[to, i] = _clip(tiles[a, i] + tiles[b, i], _BOUND)
        elif op == _SUB:
            for i in range(cells):
                tiles[to, i] = _clip(tiles[a, i] - tiles[b, i], _BOUND)
        elif op in (_MUL, _SQUARE):  # a single operand is given twice
            for i in range(cells):
                tiles[to, i] = _clip(tiles[a, i] * tiles[b, i], _BOUND)
        elif op == _DIV:
            for i in range(cells):
                divisor = tiles[b, i] if abs(tiles[b, i]) >= _SMALLEST_DIVISOR else f32(1)
                tiles[to, i] = _clip(tiles[a, i] / divisor, _BOUND)
        elif op == _MIN:
            for i in range(cells):
                left, right = tiles[a, i], tiles[b, i]
                tiles[to, i] = left if left < right else right
        elif op == _MAX:
            for i in range(cells):
                left, right = tiles[a, i], tiles[b, i]
                tiles[to, i] = left if left > right else right
        elif op == _SQRT:
            for i in range(cells):
                value = tiles[a, i]
                tiles[to, i] = np.sqrt(value if value > f32(0) else f32(0))
        elif op <= _LOG10:
            factor = f32(1) if op == _LOG else f32(0.4342944819032518)
            for i in range(cells):
                tiles[to, i] = factor * _log(tiles[a, i])
        elif op == _EXP:
            for i in range(cells):
                tiles[to, i] = _exp(tiles[a, i])
        else:
            for i in range(cells):
                tiles[to, i] = f32(1) / (f32(1) + _exp(-tiles[a, i]))
        fill = tiles[to, 0]
        for i in range(n_classes * n if cells == 1 else 0):
            tiles[to, i] = fill


@finite_kernel
def evaluate_program(
    code: np.ndarray, inputs: np.ndarray, tables: np.ndarray, tiles: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out`, of shape (classes, rows), with the last instruction's values."""
    n_classes, n_rows = out.shape
    block, result = tiles.shape[1] // n_classes, code[-1, 1]
    for start in range(0, n_rows, block):
        n = min(block, n_rows - start)
        _run(code, inputs, tables, start, n, tiles)
        for k in range(n_classes):
            for i in range(n):
                out[k, _at(start, i)] = tiles[result, _at(k * n, i)]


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
) -> None:
    """Add to `out[tree, true class, first class with the largest value]` each row's weight.

    A block is summed in the weights' own type. float32 is faster, and exact for plain counts.
    """
    n_classes = tables.shape[1]
    block = tiles.shape[1] // n_classes
    best, chosen = np.empty(block, np.float32), np.empty(block, np.int32)
    by_class, zero = np.empty((2, block), weights.dtype), weights.dtype.type(0)
    for start in range(span[0], span[1], block):
        n = min(block, span[1] - start)
        for i in range(n):
            label, weight = y[_at(start, i)], weights[_at(start, i)]
            by_class[0, i], by_class[1, i] = weight * (label == 0), weight * (label == 1)
        for tree in range(len(results)):
            _run(code[ends[tree] : ends[tree + 1]], inputs, tables, start, n, tiles)
            result = results[tree]
            if n_classes == 2:  # four masked sums vectorise, and scattered additions do not
                true_no = false_yes = false_no = true_yes = zero
                for i in range(n):
                    is_yes = tiles[result, _at(n, i)] > tiles[result, i]
                    no, yes = by_class[0, i], by_class[1, i]
                    true_no += zero if is_yes else no
                    false_yes += no if is_yes else zero
                    false_no += zero if is_yes else yes
                    true_yes += yes if is_yes else zero
                out[tree, 0, 0] += true_no
                out[tree, 0, 1] += false_yes
                out[tree, 1, 0] += false_no
                out[tree, 1, 1] += true_yes
                continue
            for i in range(n):
                best[i], chosen[i] = tiles[result, i], 0
            for k in range(1, n_classes):
                for i in range(n):
                    value, leader = tiles[result, _at(k * n, i)], best[i]
                    chosen[i] = max(chosen[i], np.int32(k if value > leader else 0))
                    best[i] = max(value, leader)
            for i in range(n):
                row = _at(start, i)
                out[tree, np.uint32(y[row]), np.uint32(chosen[i])] += weights[row]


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
) -> None:
    """The sums that say how much each tree would help as one more term under a softmax.

    With t the tree's values less their mean under each row's probabilities p, `out[tree]` gains:
    sum(r t); sum(w p t^2); the sum over rows of (r . t)^2; sum(w p t b) for each b in `basis`;
    and sum(w p t) for each class. Here r are the weighted residuals.

    A lone output is a number, under no softmax: t keeps its mean, and p is the loss's curvature.
    """
    n_classes, n_basis = tables.shape[1], len(basis)
    block = tiles.shape[1] // n_classes
    scratch = np.empty((3 + n_basis, tiles.shape[1]), np.float32)
    mean, pull, weighted, packed = scratch[0], scratch[1], scratch[2], scratch[3:]
    first = min(n_classes - 1, 1)
    for start in range(span[0], span[1], block):
        n = min(block, span[1] - start)
        # A row's w p t sum to zero, so b may be measured from its first class, which drops out.
        for j in range(n_basis):
            for k in range(first, n_classes):
                for i in range(n):
                    row = _at(start, i)
                    origin = basis[j, 0, row] * f32(first)
                    packed[j, _at((k - first) * n, i)] = basis[j, k, row] - origin
        for tree in range(len(results)):
            _run(code[ends[tree] : ends[tree + 1]], inputs, tables, start, n, tiles)
            result = results[tree]
            if n_classes == 2:  # all follows from the gap between the two values, in one pass
                curvature, class_sum = f32(0), f32(0)
                for i in range(n):
                    row, cell = _at(start, i), _at(n, i)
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
                    mean[i] = probabilities[0, _at(start, i)] * tiles[result, i] * f32(first)
                    pull[i] = 0
                for k in range(1, n_classes):
                    for i in range(n):
                        mean[i] += probabilities[k, _at(start, i)] * tiles[result, _at(k * n, i)]
                for k in range(n_classes):
                    curvature, class_sum = f32(0), f32(0)
                    for i in range(n):
                        row, cell = _at(start, i), _at(k * n, i)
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
                    overlap += packed[j, i] * weighted[_at(first * n, i)]
                out[tree, 3 + j] += overlap
            slope, spread = f32(0), f32(0)
            for i in range(n):
                slope += pull[i]
                spread += pull[i] * pull[i]
            out[tree, 0] += slope
            out[tree, 2] += spread


@reordering_kernel
def softmax_loss(
    values: np.ndarray, one_hot: np.ndarray, weights: np.ndarray, probabilities: np.ndarray
) -> float:
    """Fill `probabilities` with softmax(values), and return their summed log-loss."""
    n_classes, n_rows = values.shape
    scratch = np.empty((3, _LOSS_BLOCK), np.float32)
    top, sums, true = scratch[0], scratch[1], scratch[2]
    loss = 0.0
    for start in range(0, n_rows, _LOSS_BLOCK):
        n = min(_LOSS_BLOCK, n_rows - start)
        for i in range(n):
            top[i], sums[i], true[i] = values[0, _at(start, i)], 0, 0
        for k in range(1, n_classes):
            for i in range(n):
                top[i] = max(top[i], values[k, _at(start, i)])
        for k in range(n_classes):
            for i in range(n):
                row = _at(start, i)
                shifted = values[k, row] - top[i]
                true[i] += one_hot[k, row] * shifted
                power = _exp(shifted if shifted > _LEAST_LOG_ODDS else _LEAST_LOG_ODDS)
                probabilities[k, row] = power
                sums[i] += power
        for k in range(n_classes):
            for i in range(n):
                probabilities[k, _at(start, i)] /= sums[i]
        for i in range(n):
            loss += (_log(sums[i]) - true[i]) * weights[_at(start, i)]
    return loss
