"""The encodings and stages of `learners._frozen`. Each converter mirrors a record's `apply`."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from evoensemble.exporters._functions import asinh, squared_distances
from evoensemble.exporters._graph import Tensor
from evoensemble.exporters._trees import trees
from evoensemble.learners._frozen._categories import CategoryValues
from evoensemble.learners._frozen._encoding import _FARTHEST, DenseEncoding, SparseEncoding
from evoensemble.learners._frozen._layers import DenseLayer, Gaussians, KernelTable, PairwiseMargins
from evoensemble.learners._frozen._neighbours import NeighbourTable
from evoensemble.learners._frozen._trees import Trees

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "identity": lambda x: x,
    "relu": lambda x: x.at_least(0),
    "tanh": lambda x: x.op("Tanh"),
    "exp": lambda x: x.op("Exp"),
}


def _dense_encoding(encoding: DenseEncoding, x: Tensor) -> Tensor:
    parts = []
    if len(encoding.numeric):
        numbers = x.columns(encoding.numeric) - encoding.centre
        if (heavy := encoding.spread > 0).any():
            compressed = asinh(numbers / np.where(heavy, encoding.spread, 1))
            numbers = x.graph.flags(heavy).choose(compressed, numbers)
        parts.append(numbers.filled(0) if encoding.one_hot else numbers)
    if len(encoding.flagged):
        parts.append(x.columns(encoding.flagged).is_missing().as_number())
    if len(encoding.categorical):
        parts.append(_categories(encoding, x))
    if not encoding.n_outputs:
        return x.graph.each_row([])
    scaled = (x.graph.join(parts) - encoding.shift) / encoding.scale
    if encoding.bounds is not None:
        low, high = encoding.bounds.astype(np.float64)
        return scaled.at_least(low).at_most(high).rounded_to_single()
    return scaled.is_missing().choose(scaled, scaled.clip(_FARTHEST)).rounded_to_single()


def _categories(encoding: DenseEncoding, x: Tensor) -> Tensor:
    starts = encoding.slot_starts
    codes, unknown = x.columns(encoding.categorical), np.diff(starts) - 1
    entries = (codes < unknown).choose(codes, unknown) + starts[:-1]
    if not encoding.one_hot:
        return entries.pick_from(np.where(encoding.slots < 0, np.nan, encoding.slots))
    widths = np.maximum.reduceat(encoding.slots, starts[:-1]) + 1
    slots = entries.pick_from(encoding.slots).columns(np.arange(len(widths)).repeat(widths))
    return slots.equals(np.concatenate([np.arange(width) for width in widths])).as_number()


def _sparse_encoding(encoding: SparseEncoding, x: Tensor) -> Tensor:
    return asinh(x.columns(encoding.numeric).filled(0) / encoding.spread).rounded_to_single()


def _category_values(stage: CategoryValues, x: Tensor) -> Tensor:
    if stage.n_outputs == stage.n_kept:
        return x.columns(range(stage.n_kept))
    codes, unknown = x.columns(range(stage.n_kept, stage.n_inputs)), np.diff(stage.starts) - 1
    rows = ((codes >= 0) & (codes < unknown)).choose(codes, unknown) + stage.starts[:-1]
    numbers = rows.pick_from(stage.values).op("Flatten")
    return x.graph.join([x.columns(range(stage.n_kept)), numbers]) if stage.n_kept else numbers


def _dense_layer(layer: DenseLayer, x: Tensor) -> Tensor:
    sums = x @ layer.weights + layer.bias if layer.n_inputs else x.graph.each_row(layer.bias)
    return _ACTIVATIONS[layer.activation](sums)


def _kernel_table(table: KernelTable, x: Tensor) -> Tensor:
    if table.shape == "quadratic":
        return ((x * (table.gamma * table.stretch**2)) @ table.centres.T + 1).square()
    distances = squared_distances(x, table.centres, table.stretch)
    if table.shape == "laplace":
        distances = distances.op("Sqrt")
    return (distances * -table.gamma).op("Exp")


def _pairwise_margins(stage: PairwiseMargins, x: Tensor) -> Tensor:
    lines = []
    for own, (start, stop) in enumerate(pairwise(stage.starts)):
        coefficients = np.insert(stage.coefficients[start:stop], own, 0, axis=1)
        if start < stop:
            lines.append(x.columns(range(start, stop)) @ coefficients)
        else:
            lines.append(x.graph.each_row(np.zeros(stage.n_outputs)))
    support = x.graph.join([line.with_axis(1) for line in lines])
    log_odds = stage.slope * (support - support.transpose(0, 2, 1) + stage.bias)
    return -(-log_odds.clip(200)).op("Exp").sum(2).op("Log")


def _gaussians(stage: Gaussians, x: Tensor) -> Tensor:
    centred = x.with_axis(0) - stage.means[:, None]
    whiteners = stage.whiteners
    white = centred @ whiteners if whiteners.ndim == 3 else centred * whiteners[:, None]
    return stage.offsets - white.square().sum(2).transpose(1, 0) / 2


def _neighbour_table(table: NeighbourTable, x: Tensor) -> Tensor:
    distances = squared_distances(x, table.rows, table.stretch).rounded_to_single()
    farthest = distances.smallest(table.k)[0].columns([table.k - 1])
    nearer, tied = (distances < farthest).as_number(), distances.equals(farthest).as_number()
    votes = nearer + tied * ((table.k - nearer.sum(1, keep=True)) / tied.sum(1, keep=True))
    if table.tapered:
        votes = votes / (1 + 10 * distances / farthest.at_least(1e-30))
    ballots = x.graph.numbers(table.labels[:, None]).equals(np.arange(table.n_outputs))
    return (votes @ ballots.choose(table.weights[:, None], 0)).shares()


STAGES: dict[type, Callable[[Any, Tensor], Tensor]] = {
    DenseEncoding: _dense_encoding,
    SparseEncoding: _sparse_encoding,
    CategoryValues: _category_values,
    DenseLayer: _dense_layer,
    Gaussians: _gaussians,
    KernelTable: _kernel_table,
    NeighbourTable: _neighbour_table,
    PairwiseMargins: _pairwise_margins,
    Trees: trees,
}
