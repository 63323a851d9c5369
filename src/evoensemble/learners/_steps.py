"""Soft steps along each column, from which a learner can build any smooth curve."""

from typing import NamedTuple

import numpy as np

from evoensemble.learners._encoded_rows import EncodedRows
from evoensemble.learners._frozen._layers import DenseLayer
from evoensemble.learners._frozen._model import chunks

_WIDEST = 3.0


class Steps(NamedTuple):
    layer: DenseLayer
    spans: np.ndarray  # the width of a step that covers its whole column; 0 for a local one

    def of(self, X: np.ndarray) -> np.ndarray:
        expanded = np.empty((len(X), self.layer.n_outputs), np.float32)
        for rows in chunks(len(X), self.layer.n_outputs):
            expanded[rows] = self.layer.apply(X[rows])
        return expanded


def soft_steps(sample: EncodedRows, n_knots: int) -> Steps:
    """Steps at each column's quantiles, and one so wide that it is all but the column itself."""
    columns, knots, widths, spans = [], [], [], []
    for column, values in enumerate(sample.X.T):
        levels = np.unique(values).astype(np.float64)
        places = np.array([(levels[0] + levels[-1]) / 2])
        width = [max(levels[-1] - levels[0], 1e-3)]
        if len(levels) > 2:
            edges = np.quantile(values, np.linspace(0.01, 0.99, n_knots + 1))
            edges = np.unique(edges) if edges[0] < edges[-1] else levels[[0, -1]]
            places = np.append((edges[1:] + edges[:-1]) / 2, 0.0)
            width = [*np.maximum(np.diff(edges), 0.05), _WIDEST]
        columns += [column] * len(places)
        knots += list(places)
        widths += width
        spans += [0.0] * (len(places) - 1) + width[-1:]
    slopes = (1 / np.array(widths)).astype(np.float32).astype(np.float64)
    weights = np.zeros((sample.width, len(columns)))
    weights[columns, np.arange(len(columns))] = slopes
    return Steps(DenseLayer(weights, -np.array(knots) * slopes, "tanh"), np.array(spans))
