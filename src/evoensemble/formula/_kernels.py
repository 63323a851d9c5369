"""The compiled stack machine, and the loops that score a population with it.

A program is a run of int64 words in postfix order: an opcode in the low byte, an operand above it.
It runs on one class and one block of rows at a time, so that its stack stays in the L1 cache.
`inputs` is float32 of shape (slots * classes, rows); `tables` is float32 (constants, classes).
"""

import numpy as np

from evoensemble._jit import finite_kernel, reordering_kernel
from evoensemble.formula import _tree

BLOCK = 512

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

f32 = np.float32
_BOUND = f32(_tree.BOUND)
_SMALLEST_DIVISOR = f32(_tree.SMALLEST_DIVISOR)
_LOG_FLOOR = f32(_tree.LOG_FLOOR)
_EXP_LIMIT = f32(_tree.EXP_LIMIT)
_BITS_OF_ROOT_HALF = 0x3F3504F3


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
    program: np.ndarray,
    inputs: np.ndarray,
    tables: np.ndarray,
    k: int,
    start: int,
    n: int,
    stack: np.ndarray,
) -> None:
    """Leave in `stack[0, :n]` the program's values for class `k` and the rows from `start`."""
    first = np.uint64(start)  # unsigned, or the test for a negative index stops vectorisation
    top = -1
    for word in program:
        op, operand = word & 255, word >> 8
        if op <= _COLUMN:
            top += 1
            row = operand + k if op == _SCORE else operand
            for i in range(n):
                stack[top, i] = _clip(inputs[row, first + np.uint64(i)], _BOUND)
        elif op <= _PER_CLASS:
            top += 1
            fill = np.int32(operand).view(np.float32) if op == _CONSTANT else tables[operand, k]
            for i in range(n):
                stack[top, i] = fill
        elif op <= _MAX:
            right = top
            top -= 1
            if op == _ADD:
                for i in range(n):
                    stack[top, i] = _clip(stack[top, i] + stack[right, i], _BOUND)
            elif op == _SUB:
                for i in range(n):
                    stack[top, i] = _clip(stack[top, i] - stack[right, i], _BOUND)
            elif op == _MUL:
                for i in range(n):
                    stack[top, i] = _clip(stack[top, i] * stack[right, i], _BOUND)
            elif op == _DIV:
                for i in range(n):
                    divisor = stack[right, i]
                    divisor = divisor if abs(divisor) >= _SMALLEST_DIVISOR else f32(1)
                    stack[top, i] = _clip(stack[top, i] / divisor, _BOUND)
            elif op == _MIN:
                for i in range(n):
                    a, b = stack[top, i], stack[right, i]
                    stack[top, i] = a if a < b else b
            else:
                for i in range(n):
                    a, b = stack[top, i], stack[right, i]
                    stack[top, i] = a if a > b else b
        elif op == _SQUARE:
            for i in range(n):
                stack[top, i] = _clip(stack[top, i] * stack[top, i], _BOUND)
        elif op == _SQRT:
            for i in range(n):
                a = stack[top, i]
                stack[top, i] = np.sqrt(a if a > f32(0) else f32(0))
        elif op <= _LOG10:
            factor = f32(1) if op == _LOG else f32(0.4342944819032518)
            for i in range(n):
                stack[top, i] = factor * _log(stack[top, i])
        elif op == _EXP:
            for i in range(n):
                stack[top, i] = _exp(stack[top, i])
        else:
            for i in range(n):
                stack[top, i] = f32(1) / (f32(1) + _exp(-stack[top, i]))


@finite_kernel
def evaluate_program(
    program: np.ndarray, inputs: np.ndarray, tables: np.ndarray, stack: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out`, of shape (classes, rows)."""
    n_classes, n_rows = out.shape
    for k in range(n_classes):
        for start in range(0, n_rows, BLOCK):
            n = min(BLOCK, n_rows - start)
            _run(program, inputs, tables, k, start, n, stack)
            block = out[k, start : start + n]
            for i in range(n):
                block[i] = stack[0, i]


@finite_kernel
def count_confusions(
    words: np.ndarray,
    ends: np.ndarray,
    inputs: np.ndarray,
    tables: np.ndarray,
    stack: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add to `out[program, true class, first class with the largest value]` each row's weight."""
    best = np.empty(BLOCK, np.float32)
    chosen = np.empty(BLOCK, np.int32)
    for start in range(0, len(y), BLOCK):
        n = min(BLOCK, len(y) - start)
        labels, shares = y[start : start + n], weights[start : start + n]
        for index in range(len(ends) - 1):
            program = words[ends[index] : ends[index + 1]]
            for i in range(n):
                best[i] = -f32(2) * _BOUND
            for k in range(out.shape[1]):
                _run(program, inputs, tables, k, start, n, stack)
                for i in range(n):
                    value, leader = stack[0, i], best[i]
                    chosen[i] = np.int32(k) if value > leader else chosen[i]
                    best[i] = value if value > leader else leader
            for i in range(n):
                out[index, np.uint32(labels[i]), np.uint32(chosen[i])] += shares[i]


@reordering_kernel
def _dot(a: np.ndarray, b: np.ndarray) -> f32:
    result = f32(0)
    for i in range(len(a)):
        result += a[i] * b[i]
    return result


@reordering_kernel
def measure_terms(
    words: np.ndarray,
    ends: np.ndarray,
    inputs: np.ndarray,
    tables: np.ndarray,
    stack: np.ndarray,
    probabilities: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
    basis: np.ndarray,
    out: np.ndarray,
) -> None:
    """The sums that say how much each program would help as one more term under a softmax.

    With t the program's values less their mean under each row's probabilities p, `out[program]`
    gains: sum(r t); sum(w p t^2); the sum over rows of (r . t)^2; sum(w p t b) for each b in
    `basis`; and sum(w p t) for each class. Here r are the weighted residuals.
    """
    n_classes, n_rows = probabilities.shape
    values = np.empty((n_classes, BLOCK), np.float32)
    mean, pull = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    weighted = np.empty(BLOCK, np.float32)
    for start in range(0, n_rows, BLOCK):
        stop = min(start + BLOCK, n_rows)
        n, shares = stop - start, weights[start:stop]
        for index in range(len(ends) - 1):
            program = words[ends[index] : ends[index + 1]]
            for i in range(n):
                mean[i], pull[i] = 0, 0
            for k in range(n_classes):
                _run(program, inputs, tables, k, start, n, stack)
                p = probabilities[k, start:stop]
                for i in range(n):
                    values[k, i] = stack[0, i]
                    mean[i] += p[i] * stack[0, i]
            for k in range(n_classes):
                p, r = probabilities[k, start:stop], residuals[k, start:stop]
                curvature, class_sum = f32(0), f32(0)
                for i in range(n):
                    centred = values[k, i] - mean[i]
                    pull[i] += r[i] * centred
                    product = shares[i] * p[i] * centred
                    weighted[i] = product
                    curvature += product * centred
                    class_sum += product
                out[index, 1] += curvature
                out[index, 3 + len(basis) + k] += class_sum
                for j in range(len(basis)):
                    out[index, 3 + j] += _dot(basis[j, k, start:stop], weighted)
            slope, spread = f32(0), f32(0)
            for i in range(n):
                slope += pull[i]
                spread += pull[i] * pull[i]
            out[index, 0] += slope
            out[index, 2] += spread
