"""Nearest neighbours."""

from dataclasses import replace

import numpy as np

from evoensemble.learners._boosting import relevance
from evoensemble.learners._built_in import Stages, dense_layer
from evoensemble.learners._encoded_rows import EncodedRows
from evoensemble.learners._frozen._layers import squared_distances
from evoensemble.learners._frozen._model import chunks
from evoensemble.learners._frozen._neighbours import NeighbourTable, closeness
from evoensemble.learners._kernels import RELEVANCE_HANDICAP

_COUNTS = (2, 4, 8, 16, 32, 64)
_PROBES, _QUICK_PROBES, _QUICK_ROWS = 800, 300, 5_000
_MOST_CELLS = 1_000_000
_LEVELS = 128


def stored_rows(sample: EncodedRows, rows: int = 20_000, cells: int = 4_000_000) -> EncodedRows:
    """Every prediction visits every stored row, so a large table is subsampled."""
    return sample.at_most(min(rows, cells // sample.width + 100))


def neighbour_table(
    sample: EncodedRows, stretch: np.ndarray, k: int, tapered: bool
) -> NeighbourTable:
    labels, k = sample.y.astype(np.int32), min(k, len(sample))
    return NeighbourTable(sample.X, labels, sample.weights, stretch, k, tapered, sample.n_classes)


def nearest_neighbours(sample: EncodedRows, *, quick: bool = False) -> Stages:
    """Votes that fall with distance, with the count and metric of least leave-one-out loss."""
    sample = stored_rows(sample, _QUICK_ROWS if quick else 20_000, _MOST_CELLS)
    n_probes = _QUICK_PROBES if quick else _PROBES
    # Shuffled, so that rows at equal distances are not taken in the order of their classes.
    sample = sample.take(np.random.default_rng(sample.seed).permutation(len(sample)))
    choices = [
        (handicap * loss, k, stretch)
        for handicap, stretch in (
            (1, np.ones(sample.width)),
            (RELEVANCE_HANDICAP, relevance(sample)),
        )
        for k, loss in _leave_one_out_losses(sample, stretch, n_probes).items()
    ]
    _, k, stretch = min(choices, key=lambda choice: choice[0])
    if not sample.numeric:
        return (neighbour_table(sample, stretch, k, tapered=True),)
    levels, means = _levels(sample)
    table = neighbour_table(replace(sample, y=levels, n_classes=len(means)), stretch, k, True)
    return table, dense_layer(means, np.zeros(1))


def _levels(sample: EncodedRows) -> tuple[np.ndarray, np.ndarray]:
    """Numbers vote as classes that are narrow in both rank and range: each row's, and its mean."""
    y, steps = sample.y, np.linspace(0, 1, _LEVELS // 2 + 1)
    edges = np.union1d(np.quantile(y, steps), y.min() + steps * np.ptp(y))
    levels = np.unique(np.searchsorted(edges, y), return_inverse=True)[1]
    return levels, np.bincount(levels, y * sample.weights) / np.bincount(levels, sample.weights)


def _leave_one_out_losses(
    sample: EncodedRows, stretch: np.ndarray, n_probes: int
) -> dict[int, float]:
    stretched = sample.X * stretch
    probes = sample.take(np.arange(min(len(sample), n_probes)))
    most = min(_COUNTS[-1], len(sample) - 1)
    nearest, squared = np.empty((len(probes), most), np.intp), np.empty((len(probes), most))
    for chunk in chunks(len(probes), len(sample)):
        rows = np.arange(len(probes))[chunk]
        distances = squared_distances(stretched[rows], stretched)
        distances[np.arange(len(rows)), rows] = np.inf
        found = np.argpartition(distances, most - 1, axis=1)[:, :most]
        order = np.take_along_axis(distances, found, 1).argsort(axis=1)
        nearest[rows] = np.take_along_axis(found, order, 1)
        squared[rows] = np.take_along_axis(distances, nearest[rows], 1)
    cells = np.arange(len(probes))[:, None] * sample.n_classes + sample.strata[nearest]
    losses = {}
    for k in sorted({min(count, most) for count in _COUNTS}):
        votes = sample.weights[nearest[:, :k]] * closeness(squared[:, :k], squared[:, k - 1 : k])
        votes /= votes.sum(axis=1, keepdims=True)
        if sample.numeric:
            losses[k] = probes.loss(np.vecdot(votes, sample.y[nearest[:, :k]]))
            continue
        shares = np.bincount(cells[:, :k].ravel(), votes.ravel(), len(probes) * sample.n_classes)
        logits = np.log(shares + 0.02 / sample.n_classes)
        losses[k] = probes.tempered_loss(logits.__mul__)[0]
    return losses
