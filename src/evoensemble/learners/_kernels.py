"""Kernel machines: a Gaussian SVM, and ridge regression with a Laplace or Gaussian kernel."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy import linalg
from sklearn.svm import SVC

from evoensemble.learners._boosting import relevance
from evoensemble.learners._built_in import Stages, dense_layer
from evoensemble.learners._encoded_rows import EncodedRows, descend, held_out
from evoensemble.learners._frozen._layers import (
    DenseLayer,
    KernelTable,
    PairwiseMargins,
    couple,
    squared_distances,
)
from evoensemble.learners._frozen._model import chunks

_TRIAL_ROWS = 1000  # settings are chosen on this many
_MOST_SVM_ROWS = 12_000
_MOST_EXACT_RIDGE_ROWS = 3000
_RIDGE_CENTRES = 1500
_COSTS = (0.25, 1.0, 4.0, 16.0, 64.0, 256.0)
_GAMMAS = (1 / 27, 1 / 9, 1 / 3, 1.0, 3.0, 9.0, 27.0)  # over the total variance
_RIDGES = (0.003, 0.03, 0.15, 0.5, 1.5, 5.0)
_NUMERIC_RIDGES = (1e-5, 1e-4, 0.001, 0.005, 0.03, 0.15, 0.5, 1.5, 5.0)
# Relevance was measured on the rows that judge it, which flatters it by about this factor.
RELEVANCE_HANDICAP = 1.03


def support_vectors(
    sample: EncodedRows, *, cost: float = 1, gamma: float = 1, focus: float = 1
) -> Stages:
    """One-against-one machines, with the cost, width and metric of least held-out log-loss.

    `cost` and `gamma` multiply what was chosen, and `focus` is a power of the columns' weights.
    """
    # libsvm's work grows with the square of the rows, times the columns.
    sample = sample.at_most(min(_MOST_SVM_ROWS, int(7e4 / sample.width**0.5)))
    stretch, best_gamma, best_cost, slope = _tune_svm(sample, focus)
    cost, gamma = cost * best_cost, gamma * best_gamma
    machine = SVC(C=cost, gamma=gamma, cache_size=100, max_iter=200 * len(sample) + 10_000)
    machine.fit(sample.X * stretch, sample.y, sample.weights)
    table = KernelTable(sample.X[machine.support_], stretch, "gaussian", gamma)
    return table, freeze_svc(machine, slope)


def _tune_svm(sample: EncodedRows, focus: float) -> tuple[np.ndarray, float, float, float]:
    trial = sample.at_most(_TRIAL_ROWS)
    splits = trial.splits(3, enough=500)
    stretches = [_unit_variance(sample, np.ones(sample.width))]
    if not splits:
        return stretches[0], 1.0, 1.0, 2.0
    stretches.append(_unit_variance(sample, relevance(sample) ** focus))
    held = held_out(trial, splits)

    @cache
    def distances(metric: int) -> np.ndarray:
        return squared_distances(trial.X * stretches[metric], trial.X * stretches[metric])

    @cache
    def judge(metric: int, gamma: float, cost: float) -> tuple[float, float]:
        kernel = np.exp(-gamma * distances(metric))
        parts = []
        for train, rows in splits:
            machine = SVC(C=cost, kernel="precomputed", tol=0.01, max_iter=30 * len(trial))
            machine.fit(kernel[train].take(train, axis=1), trial.y[train], trial.weights[train])
            similarities = kernel[rows].take(train[machine.support_], axis=1)
            parts.append(freeze_svc(machine, 1.0).margins(similarities))
        margins = np.concatenate(parts)
        return held.tempered_loss(lambda slope: couple(2 * slope * margins))

    metric = int(judge(1, 1.0, 1.0)[0] * RELEVANCE_HANDICAP < judge(0, 1.0, 1.0)[0])
    cost, _ = descend(lambda cost: judge(metric, 1.0, cost)[0], _COSTS, 1)
    gamma, _ = descend(lambda gamma: judge(metric, gamma, cost)[0], _GAMMAS, 3)
    cost, _ = descend(lambda cost: judge(metric, gamma, cost)[0], _COSTS, _COSTS.index(cost))
    return stretches[metric], gamma, cost, 2 * judge(metric, gamma, cost)[1]


def freeze_svc(machine: SVC, slope: float) -> PairwiseMargins:
    n_classes = len(machine.classes_)
    bias = np.zeros((n_classes, n_classes))
    # With two classes scikit-learn turns libsvm's margin round, to favour the second.
    bias[np.triu_indices(n_classes, 1)] = machine.intercept_ * (-1 if n_classes == 2 else 1)
    starts = np.cumsum([0, *machine.n_support_], dtype=np.int32)
    return PairwiseMargins(np.abs(machine.dual_coef_.T, order="C"), starts, bias - bias.T, slope)


def laplace_ridge(
    sample: EncodedRows, *, gamma: float = 1, focus: float = 1, gaussian: bool = False
) -> Stages:
    """Regression on numbers, or on -1 and 1, with the settings of least leave-one-out loss."""
    trial = sample.at_most(_TRIAL_ROWS)
    shape, gamma = "gaussian" if gaussian else "laplace", gamma / 2
    stretches = [_unit_variance(sample, s) for s in relevance(sample) ** np.array([[0], [focus]])]

    @cache
    def kernel(metric: int, width: float) -> np.ndarray:
        return KernelTable(trial.X, stretches[metric], shape, gamma * width).apply(trial.X)

    @cache
    def loss_at(metric: int, width: float, ridge: float) -> float:
        return _leave_one_out_loss(trial, kernel(metric, width), ridge)

    metric = int(loss_at(1, 1.0, 0.15) * RELEVANCE_HANDICAP < loss_at(0, 1.0, 0.15))
    ridges, width = _NUMERIC_RIDGES if sample.numeric else _RIDGES, 1.0
    ridge, _ = descend(partial(loss_at, metric, width), ridges, ridges.index(0.15))
    if sample.numeric and gaussian:  # a Laplace kernel's width matters little
        width, _ = descend(lambda width: loss_at(metric, width, ridge), _GAMMAS, 3)
        ridge, _ = descend(partial(loss_at, metric, width), ridges, ridges.index(ridge))
    exact = len(sample) <= _MOST_EXACT_RIDGE_ROWS
    centres = sample.X if exact else sample.at_most(_RIDGE_CENTRES).X
    table = KernelTable(centres, stretches[metric], shape, gamma * width)
    mean = np.average(sample.signs, axis=0, weights=sample.weights)
    sample = sample.at_most(50_000)
    layer = kernel_ridge(table, sample, sample.signs - mean, ridge)
    return table, replace(layer, bias=mean)


def _leave_one_out_loss(sample: EncodedRows, kernel: np.ndarray, ridge: float) -> float:
    signs = sample.signs
    system = kernel.copy()
    system[np.diag_indices_from(system)] += ridge / sample.weights
    factor = linalg.cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)
    inverse = linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    duals = inverse.T @ (inverse @ (signs - np.average(signs, axis=0, weights=sample.weights)))
    margins = signs - duals / np.einsum("ij,ij->j", inverse, inverse)[:, None]
    if sample.numeric:
        return sample.loss(margins)
    return sample.tempered_loss(lambda slope: 2 * slope * margins)[0]


def kernel_ridge(
    table: KernelTable, sample: EncodedRows, targets: np.ndarray, ridge: float
) -> DenseLayer:
    """Weighted kernel ridge regression, exact if the table's centres are the sample's rows.

    With fewer centres it is the Nystroem approximation, summed in chunks to bound memory.
    """
    system = table.apply(table.centres)
    diagonal = np.diag_indices_from(system)
    if table.centres is sample.X:
        system[diagonal] += ridge / sample.weights
        right = targets
    else:
        system *= ridge
        right = np.zeros((len(system), targets.shape[1]))
        for rows in chunks(len(sample), len(system)):
            roots = np.sqrt(sample.weights[rows, None])
            similarities = table.apply(sample.X[rows]) * roots
            system += similarities.T @ similarities
            right += similarities.T @ (targets[rows] * roots)
        system[diagonal] += 1e-11 * system[diagonal].max()  # centres may repeat
    factor = linalg.cho_factor(system.T, overwrite_a=True, check_finite=False)
    return dense_layer(linalg.cho_solve(factor, right), np.zeros(1))


def _unit_variance(sample: EncodedRows, stretch: np.ndarray) -> np.ndarray:
    """The stretch, scaled so that the stretched columns' variances sum to 1."""
    return stretch / np.sqrt(max(sample.X.var(axis=0) @ np.square(stretch), 1e-12))
