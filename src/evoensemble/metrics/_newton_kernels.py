"""The compiled part of a Gauss-Newton step. Arrays over the rows are float32."""

import numpy as np

from evoensemble._jit import reordering_helper, reordering_kernel

_BLOCK = 512  # rows

f32 = np.float32


@reordering_helper
def _dot(rows: np.ndarray, a: int, b: int, n: int) -> f32:
    result = f32(0)
    for i in range(n):
        result += rows[a, i] * rows[b, i]
    return result


@reordering_kernel
def add_system(
    probabilities: np.ndarray,
    one_hot: np.ndarray,
    weights: np.ndarray,
    scalars: np.ndarray,
    tables: np.ndarray,
    gradient: np.ndarray,
    matrix: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Add up the log-loss's gradient and Gauss-Newton matrix.

    `scalars` holds the slopes of one parameter each, and `tables` of one parameter a class. Both
    have shape (any, classes, rows). `scratch` comes from `system_scratch`.
    """
    n_classes, n_rows = probabilities.shape
    n_scalars, size = len(scalars), len(gradient)
    # Rows of `scratch`: one a parameter, then each scalar's mean, then these three.
    errors, shares, weighted = size + n_scalars, size + n_scalars + 1, size + n_scalars + 2
    for start in range(0, n_rows, _BLOCK):
        n, first = min(_BLOCK, n_rows - start), np.uint64(start)
        for j in range(n_scalars):
            for i in range(n):
                scratch[size + j, i] = 0
            for k in range(n_classes):
                for i in range(n):
                    row = first + np.uint64(i)
                    scratch[size + j, i] += scalars[j, k, row] * probabilities[k, row]
        for k in range(n_classes):
            for i in range(n):
                row = first + np.uint64(i)
                scratch[errors, i] = (probabilities[k, row] - one_hot[k, row]) * weights[row]
                scratch[shares, i] = probabilities[k, row] * weights[row]
            for j in range(n_scalars + len(tables)):
                own = j if j < n_scalars else n_scalars + (j - n_scalars) * n_classes + k
                if j < n_scalars:  # centring first avoids cancellation where p is near 1
                    for i in range(n):
                        scratch[own, i] = scalars[j, k, first + np.uint64(i)] - scratch[size + j, i]
                else:
                    for i in range(n):
                        scratch[own, i] = tables[j - n_scalars, k, first + np.uint64(i)]
                for i in range(n):
                    scratch[weighted, i] = scratch[own, i] * scratch[shares, i]
                gradient[own] += _dot(scratch, own, errors, n)
                for other in range(min(j + 1, n_scalars)):
                    matrix[own, other] += _dot(scratch, weighted, other, n)
                for other in range(n_scalars + k, own + 1, n_classes):
                    matrix[own, other] += _dot(scratch, weighted, other, n)
        # The tables were not centred, so the products of their means come off now.
        for own in range(n_scalars, size):
            k = (own - n_scalars) % n_classes
            for i in range(n):
                row = first + np.uint64(i)
                scratch[own, i] *= probabilities[k, row]
                scratch[weighted, i] = scratch[own, i] * weights[row]
            for other in range(n_scalars, own + 1):
                matrix[own, other] -= _dot(scratch, weighted, other, n)
    for own in range(size):
        for other in range(own):
            matrix[other, own] = matrix[own, other]


def system_scratch(size: int) -> np.ndarray:
    return np.empty((2 * size + 3, _BLOCK + 16), f32)
