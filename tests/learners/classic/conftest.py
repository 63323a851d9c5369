from types import SimpleNamespace

import numpy as np
import pytest

from evoensemble.data._features import Features
from evoensemble.learners.classic._core import prepare


def _random_case(seed, weighted=None, most_rows=160):
    """A mixed table with ties, gaps, unused categories and classes, and a bag with repeats."""
    rng = np.random.default_rng(seed)
    n_rows, n_test = int(rng.integers(8, most_rows)), 40
    n_categories = rng.choice([0, 0, 0, 2, 3, 6], rng.integers(1, 7)).astype(np.int32)
    n_seen = int(rng.integers(2, 5))
    n_classes = n_seen + int(rng.integers(2))
    y = rng.integers(n_seen, size=n_rows + n_test)
    columns = []
    for width in n_categories:
        column = rng.normal(size=n_seen)[y] * rng.uniform(0, 2) + rng.normal(size=len(y))
        column = np.floor(column) % width if width else column.round(rng.integers(3))
        column[rng.random(len(y)) < rng.choice([0, 0, 0.1, 0.4])] = np.nan
        columns.append(column)
    values, names = np.column_stack(columns), tuple(f"x{i}" for i in range(len(columns)))
    y = rng.permutation(n_classes)[y][:n_rows]
    weighted = seed % 2 if weighted is None else weighted
    weights = rng.uniform(0.3, 2.5, n_rows) if weighted else np.ones(n_rows)
    bag = rng.integers(n_rows, size=n_rows)
    train = Features(values[:n_rows], n_categories, names)
    return SimpleNamespace(
        prepared=prepare(train, y, n_classes, weights),
        bag=bag,
        test=Features(values[n_rows:], n_categories, names),
        # The bag written out, which is all that the reference implementations see.
        X=values[bag],
        y=y[bag],
        w=weights[bag],
        V=n_categories,
        K=n_classes,
    )


@pytest.fixture
def random_case():
    return _random_case
