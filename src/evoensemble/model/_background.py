"""Made-up rows like the training rows, against which effects and attributions are measured."""

import numpy as np

from evoensemble.data._features import Features
from evoensemble.data._schema import Schema

N_ROWS = 32
MOST_EXPLAINED = 1_000  # features; a wider table gets no importance and no attributions
_SAMPLE, _NEIGHBOURS = 2_000, 12


def made_up_rows(schema: Schema, features: Features) -> np.ndarray:
    """Each column has its own quantiles, arranged as they are among groups of similar rows.

    So the columns go together much as they really do, yet a model file holds nobody's row.
    """
    rng = np.random.default_rng(0)
    sample = features.values[np.sort(rng.permutation(len(features))[:_SAMPLE])]
    order = np.argsort(sample, axis=0, kind="stable")
    ranks = np.column_stack([np.sort(cells).searchsorted(cells) for cells in sample.T])
    ranks, coded = ranks.astype(np.float32) / len(sample), features.n_categories > 0
    anchors = rng.permutation(len(sample))[np.arange(N_ROWS) % len(sample)]
    gaps = (np.abs(ranks - ranks[anchor]) for anchor in anchors)
    distances = np.array([np.where(coded, (gap > 0) / 2, gap).sum(axis=1) for gap in gaps])
    near = np.argsort(distances, axis=1, kind="stable")[:, :_NEIGHBOURS]
    quantiles = (2 * np.arange(N_ROWS) + 1) * len(sample) // (2 * N_ROWS)
    rows = np.empty((N_ROWS, sample.shape[1]))
    for own in schema.column_features.values():
        drawn = near[np.arange(N_ROWS), rng.integers(near.shape[1], size=N_ROWS)]
        places = np.argsort(ranks[drawn, own[0]], kind="stable")
        rows[places[:, None], own] = sample[order[quantiles, own[0]][:, None], own]
    return rows
