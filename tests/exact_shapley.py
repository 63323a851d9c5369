"""Shapley values by their definition, from every set of columns."""

from math import comb

import numpy as np
import pandas as pd


def exact_shapley(output, rows, background):
    """Of shape (rows, columns). `output` takes a frame; absent columns are the background's."""
    n_columns, size = rows.shape[1], len(background)
    sets = np.arange(2**n_columns)
    present = (sets[:, None] >> np.arange(n_columns)) & 1 == 1
    both, values = pd.concat([background, rows], ignore_index=True), np.zeros(rows.shape)
    for row in range(len(rows)):
        takers = np.where(present[:, None], size + row, np.arange(size)[:, None])
        mixed = {
            name: both[name].array.take(takers[..., at].ravel()) for at, name in enumerate(both)
        }
        worth = output(pd.DataFrame(mixed)).reshape(len(sets), size).mean(axis=1)
        for column in range(n_columns):
            for without in sets[~present[:, column]]:
                weight = 1 / (n_columns * comb(n_columns - 1, present[without].sum()))
                values[row, column] += weight * (worth[without + 2**column] - worth[without])
    return values


def background_of(estimator):
    """The made-up rows that a fitted model's attributions compare with."""
    from evoensemble.data._swapping import cells_of

    model = estimator._model
    names = model.schema.used_columns
    return pd.DataFrame({name: cells_of(model.schema, name, model.background) for name in names})
