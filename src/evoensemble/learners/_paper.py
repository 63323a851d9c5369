"""The ten learners of Acosta-Mendoza et al. (2014), each one class against the rest.

The paper names them without settings, so these are ours. A probability p is given as 2p - 1,
and a margin is clipped to [-1, 1].
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC, LinearSVC

from evoensemble._compat import lbfgs_network
from evoensemble.learners._built_in import BuiltIn, Stages, dense_layer
from evoensemble.learners._encode import PAPER
from evoensemble.learners._encoded_rows import EncodedRows
from evoensemble.learners._forests import N_TREES, grow_forest
from evoensemble.learners._frozen._layers import DenseLayer, Gaussians, KernelTable
from evoensemble.learners._frozen._trees import join_trees
from evoensemble.learners._kernels import kernel_ridge
from evoensemble.learners._nearest import neighbour_table, stored_rows

_MOST_EXACT_ROWS = 2000
_CENTRES = 300
_MOST_MAPPED_ROWS = 50_000


def _each_class(model: Any, X: Any, sample: EncodedRows) -> Any:
    """Fit the model for each class in turn. Read what is needed from it before the next."""
    for signs in sample.signs.T:
        yield model.fit(X, signs, sample_weight=sample.weights)


def _forest(sample: EncodedRows) -> Stages:
    n_outputs, parts = sample.signs.shape[1], []
    for output, signs in enumerate(sample.signs.T):
        one_class = replace(sample, y=(signs > 0).astype(np.intp), n_classes=2)
        trees = grow_forest(one_class, bootstrap=True, max_features="sqrt")
        votes = trees.leaf_values * (2 * trees.leaf_outputs - 1).astype(np.float32) / N_TREES
        outputs = np.full_like(trees.leaf_outputs, output)
        parts.append(replace(trees, leaf_values=votes, leaf_outputs=outputs, n_outputs=n_outputs))
    return (join_trees(parts),)


def _svm(sample: EncodedRows) -> Stages:
    gamma = 1 / (sample.width * float(sample.X.var(dtype=np.float64)) or 1.0)
    if len(sample) > _MOST_EXACT_ROWS:
        return _on_kernel_map(LinearSVC(loss="hinge", tol=0.01, random_state=sample.seed), sample)
    duals, bias = np.zeros(sample.signs.shape), []
    for output, machine in enumerate(_each_class(SVC(gamma=gamma), sample.X, sample)):
        duals[machine.support_, output] = machine.dual_coef_[0]
        bias.append(machine.intercept_[0])
    used = duals.any(axis=1)
    table = KernelTable(sample.X[used], np.ones(sample.width), "gaussian", gamma)
    return table, dense_layer(duals[used], np.array(bias))


def _centres(sample: EncodedRows) -> np.ndarray:
    return sample.X[np.random.default_rng(sample.seed).permutation(len(sample))[:_CENTRES]]


def _kernel_map(sample: EncodedRows) -> tuple[KernelTable, np.ndarray]:
    """Nystroem's features are the table's outputs times the matrix."""
    table = KernelTable(_centres(sample), np.ones(sample.width), "gaussian", 1 / sample.width)
    values, vectors = linalg.eigh(table.apply(table.centres), driver="evd")
    kept = values > 1e-8
    return table, vectors[:, kept] / np.sqrt(values[kept])


def _on_kernel_map(model: Any, sample: EncodedRows) -> Stages:
    sample = sample.at_most(_MOST_MAPPED_ROWS)
    table, basis = _kernel_map(sample)
    fits = _each_class(model, table.apply(sample.X) @ basis, sample)
    weights, bias = zip(*((fit.coef_[0].copy(), fit.intercept_[0]) for fit in fits), strict=True)
    return table, dense_layer(basis @ np.array(weights).T, np.array(bias))


def _as_confidence(log_odds: Any) -> DenseLayer:
    """2 sigmoid(z) - 1 is tanh(z / 2)."""
    return DenseLayer(log_odds.weights / 2, log_odds.bias / 2, "tanh")


def _kernel_logistic(sample: EncodedRows) -> Stages:
    table, log_odds = _on_kernel_map(LogisticRegression(), sample)
    return table, _as_confidence(log_odds)


def _linear_ridge(sample: EncodedRows) -> Stages:
    model = Ridge().fit(sample.X.astype(np.float64), sample.signs, sample.weights)
    return (dense_layer(model.coef_.T, model.intercept_),)


def _quadratic_ridge(sample: EncodedRows) -> Stages:
    centres = sample.X if len(sample) <= _MOST_EXACT_ROWS else _centres(sample)
    table = KernelTable(centres, np.ones(sample.width), "quadratic", 1 / sample.width)
    return table, kernel_ridge(table, sample, sample.signs, 1.0)


def _tuned_kernel_ridge(sample: EncodedRows) -> Stages:
    sample = sample.at_most(_MOST_MAPPED_ROWS)
    table, basis = _kernel_map(sample)
    model = RidgeCV(alphas=np.logspace(-3, 3, 7), gcv_mode="eigen")
    model.fit(table.apply(sample.X) @ basis, sample.signs, sample.weights)
    return table, dense_layer(basis @ model.coef_.T, model.intercept_)


def _neighbours(k: int, sample: EncodedRows) -> Stages:
    table = neighbour_table(stored_rows(sample), np.ones(sample.width), k, tapered=False)
    return table, dense_layer(2 * np.eye(sample.n_classes), np.array(-1.0))


def _naive_bayes(sample: EncodedRows) -> Stages:
    fits = _each_class(GaussianNB(), sample.X.astype(np.float64), sample)
    parts = zip(*((fit.theta_, fit.var_, fit.class_prior_) for fit in fits), strict=True)
    means, variances, priors = (np.concatenate(part) for part in parts)
    variances = np.maximum(variances, 1e-30)
    densities = Gaussians(
        means, variances**-0.5, np.log(priors) - np.log(variances).sum(axis=1) / 2
    )
    differences = np.kron(np.eye(len(means) // 2), [[-1], [1]])
    return densities, _as_confidence(dense_layer(differences, np.zeros(1)))


def _neural_net(sample: EncodedRows) -> Stages:
    model = lbfgs_network((10,), "tanh", max_iter=100, random_state=sample.seed)
    fits = _each_class(model, sample.X, sample)
    first, second, first_bias, second_bias = zip(
        *((*fit.coefs_, *fit.intercepts_) for fit in fits), strict=True
    )
    hidden = dense_layer(np.hstack(first), np.concatenate(first_bias), "tanh")
    log_odds = dense_layer(linalg.block_diag(*second), np.concatenate(second_bias))
    return hidden, _as_confidence(log_odds)


PAPER_POOL = (
    BuiltIn("rf", _forest, PAPER, "confidence", 0.3, takes_sparse=True),
    BuiltIn("svm", _svm, PAPER, "confidence", 0.04),
    BuiltIn("klogistic", _kernel_logistic, PAPER, "confidence", 0.04),
    BuiltIn("ridge", _linear_ridge, PAPER, "confidence", 0.005, takes_sparse=True),
    BuiltIn("kridge", _quadratic_ridge, PAPER, "confidence", 0.03),
    BuiltIn("gkridge", _tuned_kernel_ridge, PAPER, "confidence", 0.06),
    BuiltIn("knn1", partial(_neighbours, 1), PAPER, "confidence", 0.01),
    BuiltIn("knn3", partial(_neighbours, 3), PAPER, "confidence", 0.01),
    BuiltIn("nb", _naive_bayes, PAPER, "confidence", 0.005),
    BuiltIn("mlp", _neural_net, PAPER, "confidence", 0.05),
)
