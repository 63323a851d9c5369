"""Forests and boosted trees as one TreeEnsembleRegressor."""

import numpy as np
from scipy import sparse

from evoensemble.exporters._graph import Tensor
from evoensemble.exporters._models import Unconvertible
from evoensemble.learners._frozen._trees import IN_SET, MISSING_LEFT, Trees, _rounded_down

_MOST_NODES = 30_000_000  # beyond this they cannot fit in the 2 GB of an ONNX file


def trees(stage: Trees, x: Tensor) -> Tensor:
    x, columns, thresholds = _without_sets(stage, x.rounded_to_single())
    tree, node, number, left = _unfolded(stage)
    leaf = node < 0
    split = np.where(leaf, len(columns), node)  # leaves read a zero at the end of each array
    shape = len(stage.leaf_starts) - 1, stage.n_outputs
    leaves = sparse.csr_array((stage.leaf_values, stage.leaf_outputs, stage.leaf_starts), shape)
    leaves = leaves[~node[leaf]]
    leaves.sum_duplicates()
    if not leaves.nnz:
        return x.graph.each_row(np.zeros(stage.n_outputs))
    sizes = np.diff(leaves.indptr)
    sums = x.op(
        "TreeEnsembleRegressor",
        n_targets=stage.n_outputs,
        nodes_treeids=tree.tolist(),
        nodes_nodeids=number.tolist(),
        nodes_modes=[b"LEAF" if each else b"BRANCH_LEQ" for each in leaf.tolist()],
        nodes_featureids=np.append(columns, 0)[split].tolist(),
        nodes_values=np.append(_rounded_down(thresholds), 0)[split].tolist(),
        nodes_missing_value_tracks_true=np.append(stage.rules == MISSING_LEFT, 0)[split].tolist(),
        nodes_truenodeids=np.where(leaf, 0, left).tolist(),
        nodes_falsenodeids=np.where(leaf, 0, left + 1).tolist(),
        target_treeids=tree[leaf].repeat(sizes).tolist(),
        target_nodeids=number[leaf].repeat(sizes).tolist(),
        target_ids=leaves.indices.tolist(),
        target_weights=leaves.data.tolist(),
    )
    return sums.as_number()


def _without_sets(stage: Trees, x: Tensor) -> tuple[Tensor, np.ndarray, np.ndarray]:
    """Turn each test of a category set into a test of a new column, which is 0 for members."""
    columns, thresholds = stage.columns.astype(np.int64), stage.thresholds.copy()
    parts, width, n_categories = [x], stage.n_inputs, stage.sets.shape[1]
    on_sets = stage.rules == IN_SET
    for column in np.unique(stage.columns[on_sets]):
        splits = on_sets & (stage.columns == column)
        used = stage.sets[stage.thresholds[splits].astype(np.intp)]
        sets, which = np.unique(used, axis=0, return_inverse=True)
        outside = np.vstack([~sets.T, np.ones(len(sets), bool)])
        code = x.columns(column)
        code = ((code >= 0) & (code < n_categories)).choose(code, n_categories)
        parts.append(code.pick_from(x.graph.flags(outside)).as_number())
        columns[splits], thresholds[splits] = width + which.ravel(), 0.5
        width += len(sets)
    return x.graph.join(parts), columns, thresholds


def _unfolded(stage: Trees) -> tuple[np.ndarray, ...]:
    """All nodes, tree by tree and breadth first.

    For each: its tree, its index in `stage`, its number in the tree, and its left child's number.
    """
    levels, total = [(np.arange(len(stage.roots)), stage.roots)], 0
    while (inner := levels[-1][1] >= 0).any():
        tree, node = levels[-1]
        if (total := total + 2 * int(inner.sum())) > _MOST_NODES:
            raise Unconvertible("too many tree nodes for one file")
        levels.append((tree[inner].repeat(2), stage.children[node[inner]].ravel()))
    tree, node = map(np.concatenate, zip(*levels, strict=True))
    order = np.argsort(tree, kind="stable")
    tree, node = tree[order], node[order]
    root = np.searchsorted(tree, tree)
    splits_before: np.ndarray = np.cumsum(node >= 0) - (node >= 0)
    return tree, node, np.arange(len(tree)) - root, 1 + 2 * (splits_before - splits_before[root])
