"""Random forests and extremely randomised trees.

Trees are grown one by one: scikit-learn's forest classes spend more on copying and checking
each tree than on a small table's splits, and keep a value a class in every node until the end.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from evoensemble.learners._built_in import Stages, dense_layer
from evoensemble.learners._encoded_rows import EncodedRows
from evoensemble.learners._frozen._trees import Trees, join_trees

N_TREES = 100
_BATCH_CELLS = 4_000_000
_MOST_ROWS_A_TREE = 30_000


def random_forest(sample: EncodedRows, *, leaf_rows: float = 1, tried: float = 1) -> Stages:
    """Smooth: leaves hold a few rows, which suits noisy labels."""
    leaf = 3 if len(sample) >= 100 * sample.n_classes else 1
    return _forest(sample, bootstrap=True, **_settings(sample, leaf_rows * leaf, tried))


def extra_trees(sample: EncodedRows, *, leaf_rows: float = 1, tried: float = 1) -> Stages:
    """Sharp: grown out, with many columns to choose from, which suits clean labels."""
    leaf = 1 + min(len(sample), _MOST_ROWS_A_TREE) // 15_000
    settings = _settings(sample, leaf_rows * leaf, 2 * tried)
    return _forest(sample, bootstrap=False, splitter="random", **settings)


def single_tree(sample: EncodedRows, **settings: Any) -> Stages:
    """A member for bagging."""
    return (grow_forest(sample, bootstrap=False, n_trees=1, **settings),)


def _forest(sample: EncodedRows, **settings: Any) -> Stages:
    trees = grow_forest(sample, **settings)
    return (
        (trees, dense_layer(np.array([1 / N_TREES]), np.zeros(1))) if sample.numeric else (trees,)
    )


def _settings(sample: EncodedRows, leaf_rows: float, tried: float) -> dict[str, int]:
    usual = max(sample.width**0.5, sample.width / 3 * sample.numeric)
    columns = int(np.clip(round(tried * usual), 1, sample.width))
    return {"min_samples_leaf": max(round(leaf_rows), 1), "max_features": columns}


def grow_forest(
    sample: EncodedRows, *, bootstrap: bool, n_trees: int = N_TREES, **settings: Any
) -> Trees:
    """The sum of the class frequencies, or the numbers, of the trees."""
    rng = np.random.RandomState(sample.seed)
    X = sample.X.tocsc() if sparse.issparse(sample.X) else np.asfortranarray(sample.X)
    n_rows, n_drawn = len(sample), min(len(sample), _MOST_ROWS_A_TREE)
    settings |= {"monotonic_cst": sample.directions} if sample.monotone else {}
    # Squared error on class indicators is the Gini impurity, and the regressor skips checks of
    # the labels that cost more than a small tree. Its own cost grows with the classes.
    if sample.n_classes <= 2 or n_rows * sample.n_classes < 1500:
        tree = DecisionTreeRegressor(random_state=rng, **settings)
        targets = np.ascontiguousarray(sample.signs if sample.numeric else sample.signs / 2 + 0.5)
    else:
        tree, targets = DecisionTreeClassifier(random_state=rng, **settings), sample.y
    given = sample.weights if np.ptp(sample.weights) else None
    parts, grown = [], []
    for index in range(n_trees):
        weights = given
        if bootstrap or n_drawn < n_rows:
            draws = np.bincount(rng.randint(n_rows, size=n_drawn), minlength=n_rows)
            weights = sample.weights * draws
        grown.append(tree.fit(X, targets, weights, check_input=False).tree_)
        if index + 1 == n_trees or 2 * n_drawn * sample.n_classes * len(grown) > _BATCH_CELLS:
            parts.append(freeze_trees(grown, numeric=sample.numeric))
            grown = []
    return join_trees(parts)


def freeze_trees(trees: Sequence[Any], *, numeric: bool = False) -> Trees:
    """The sum of the class frequencies, or the numbers, of scikit-learn's `tree_` objects."""

    def gather(field: str) -> np.ndarray:
        return np.concatenate([getattr(tree, field) for tree in trees])

    sizes = np.array([tree.node_count for tree in trees])
    firsts = np.cumsum(sizes) - sizes
    children = np.column_stack([gather("children_left"), gather("children_right")])
    is_split = children[:, 0] >= 0
    index = np.where(
        is_split, np.cumsum(is_split) - 1, -np.cumsum(~is_split, dtype=np.intp)
    ).astype(np.int32)
    shares = np.concatenate([tree.value[tree.children_left < 0] for tree in trees])
    shares = shares.reshape(len(shares), -1)
    shares = shares if numeric else shares.clip(0, 1)
    if shares.shape[1] == 1 and not numeric:  # a regression on the second of two classes
        shares = np.hstack([1 - shares, shares])
    leaves, outputs = np.nonzero(shares)
    return Trees(
        roots=index[firsts],
        children=index[(children + np.repeat(firsts, sizes)[:, None])[is_split]],
        columns=gather("feature")[is_split].astype(np.int32),
        thresholds=gather("threshold")[is_split],
        rules=gather("missing_go_to_left")[is_split].astype(np.uint8),
        sets=np.zeros((0, 0), bool),
        leaf_starts=np.searchsorted(leaves, np.arange(len(shares) + 1)).astype(np.int32),
        leaf_outputs=outputs.astype(np.int32),
        leaf_values=shares[leaves, outputs].astype(np.float32),
        n_inputs=int(trees[0].n_features),
        n_outputs=shares.shape[1],
    )
