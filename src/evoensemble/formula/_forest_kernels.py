"""Compiled work on a forest: the table in which every distinct subtree is one row of `nodes`.

A leaf's LEFT and RIGHT hold its operand, and an operator with one argument names it twice.
`buckets` is an open hash table of row numbers. Row 0 is no node, so 0 marks an empty bucket.
"""

from typing import Any

import numpy as np

from evoensemble._jit import deferred, helper, kernel

COLUMNS = 8
OP, LEFT, RIGHT, SIZE, DEPTH, _IS_UNIFORM, _USES, _REGISTER = range(COLUMNS)
# Opcodes of `_kernels`, spelt out because Numba's cache would miss a change to an imported one.
CONSTANT, FIRST_BINARY, FIRST_UNARY, UNIFORM = 2, 4, 10, 128


@helper
def _intern(nodes: np.ndarray, buckets: np.ndarray, op: Any, left: Any, right: Any) -> int:
    """The row of this node, added if it is new. The count of rows is kept as row 0's SIZE."""
    mask = len(buckets) - 1
    bucket = ((left * 0x2545F491 + right * 0x1B873593 + op * 0x632BE5AB) >> 8) & mask
    while buckets[bucket]:
        row = buckets[bucket]
        if nodes[row, OP] == op and nodes[row, LEFT] == left and nodes[row, RIGHT] == right:
            return row
        bucket = (bucket + 1) & mask
    size, depth, is_uniform = 1, 1, op == CONSTANT
    if op >= FIRST_BINARY:
        size += nodes[left, SIZE] + (nodes[right, SIZE] if op < FIRST_UNARY else 0)
        depth += nodes[left if nodes[left, DEPTH] > nodes[right, DEPTH] else right, DEPTH]
        is_uniform = nodes[left, _IS_UNIFORM] + nodes[right, _IS_UNIFORM] == 2
    nodes[0, SIZE] += 1
    row = buckets[bucket] = nodes[0, SIZE]
    nodes[row, OP], nodes[row, LEFT], nodes[row, RIGHT] = op, left, right
    nodes[row, SIZE], nodes[row, DEPTH], nodes[row, _IS_UNIFORM] = size, depth, is_uniform
    return row


@deferred(0.2, lambda nodes, _: (0, 3 * nodes[0, SIZE]))
@kernel
def rehash(nodes: np.ndarray, buckets: np.ndarray) -> None:
    """Fill empty `buckets`, by adding every row again in its own place."""
    count, nodes[0, SIZE] = nodes[0, SIZE], 0
    for row in range(1, count + 1):
        op, left, right = nodes[row, OP], nodes[row, LEFT], nodes[row, RIGHT]
        _intern(nodes, buckets, np.int64(op), np.int64(left), np.int64(right))


@deferred(0.2, lambda nodes, _, words: (0, 3 * len(words)))
@kernel
def plant(nodes: np.ndarray, buckets: np.ndarray, words: np.ndarray) -> None:
    """Add the trees of `Compiler.words`, and leave their roots at the start of `words`."""
    top = -1
    for word in words:
        op, left, right = word & 255, word >> 8, word >> 8
        if op >= FIRST_BINARY:
            right = words[top]
            top -= 1 if op < FIRST_UNARY else 0
            left = words[top]
        else:
            top += 1
        words[top] = _intern(nodes, buckets, op, left, right)


@helper
def _descend(nodes: np.ndarray, node: int, position: int, path: np.ndarray) -> tuple[int, int]:
    """The subtree at a position in prefix order, and the length of the `path` of (node, side)."""
    steps = 0
    while position:
        first_size = nodes[nodes[node, LEFT], SIZE]
        side = LEFT if position <= first_size else RIGHT
        position -= 1 if side == LEFT else 1 + first_size
        path[steps, 0], path[steps, 1] = node, side
        node, steps = nodes[node, side], steps + 1
    return node, steps


@kernel
def graft(
    nodes: np.ndarray, buckets: np.ndarray, plans: np.ndarray, path: np.ndarray, out: np.ndarray
) -> None:
    """For each plan (tree, position, donor, position), the tree with the donor's subtree there."""
    for index in range(len(plans)):
        child = _descend(nodes, plans[index, 2], plans[index, 3], path)[0]
        steps = _descend(nodes, plans[index, 0], plans[index, 1], path)[1]
        for step in range(steps - 1, -1, -1):
            node, side = path[step, 0], path[step, 1]
            op = np.int64(nodes[node, OP])
            left = child if side == LEFT else nodes[node, LEFT]
            right = child if side == RIGHT or op >= FIRST_UNARY else nodes[node, RIGHT]
            child = _intern(nodes, buckets, op, left, right)
        out[index] = child


@deferred(0.3, lambda nodes, roots, *_: (0, 20 * len(roots)))
@kernel
def schedule(
    nodes: np.ndarray,
    roots: np.ndarray,
    stack: np.ndarray,
    code: np.ndarray,
    ends: np.ndarray,
    results: np.ndarray,
) -> int:
    """Write code that computes each subtree once. Returns how many registers it needs.

    A register is free again after its last use, and the one freed last, still in cache, goes first.
    """
    length = 0
    for tree in range(len(roots)):  # list the nodes in postfix order, and count their uses
        stack[0], top = roots[tree], 1
        while top:
            top -= 1
            node = stack[top]
            if node < 0:  # its arguments are listed now
                code[length, 0] = -node
                length += 1
                continue
            nodes[node, _USES] += 1
            if nodes[node, _USES] == 1:
                stack[top] = -node
                top += 1
                if nodes[node, OP] >= FIRST_BINARY:
                    stack[top], stack[top + 1] = nodes[node, RIGHT], nodes[node, LEFT]
                    top += 2
        ends[tree + 1] = length
    n_registers = n_free = 0
    for tree in range(len(roots)):
        for line in range(ends[tree], ends[tree + 1]):
            node = code[line, 0]
            if n_free:
                n_free -= 1
                nodes[node, _REGISTER] = stack[n_free]
            else:
                nodes[node, _REGISTER] = n_registers
                n_registers += 1
            is_folded = nodes[node, _IS_UNIFORM] if nodes[node, OP] >= FIRST_BINARY else 0
            code[line, 0] = nodes[node, OP] + UNIFORM * is_folded
            code[line, 1] = nodes[node, _REGISTER]
            for side in range(LEFT, RIGHT + 1):
                operand = nodes[node, side]
                if nodes[node, OP] >= FIRST_BINARY:
                    n_free = _release(nodes, np.int64(operand), stack, n_free)
                    operand = nodes[operand, _REGISTER]
                code[line, 1 + side] = operand
        results[tree] = nodes[roots[tree], _REGISTER]
        n_free = _release(nodes, roots[tree], stack, n_free)
    return n_registers


@helper
def _release(nodes: np.ndarray, node: Any, free: np.ndarray, n_free: int) -> int:
    nodes[node, _USES] -= 1
    free[n_free] = nodes[node, _REGISTER]
    return n_free if nodes[node, _USES] else n_free + 1
