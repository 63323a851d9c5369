"""SMO and the RBF network against scikit-learn's solvers and plain NumPy."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.svm import SVC

from evoensemble.learners.classic import _logistic
from evoensemble.learners.classic._rbf_network import fit_rbf_network
from evoensemble.learners.classic._smo import fit_smo


def typical(X, n_categories, w=None):
    """Means and modes of the known values; 0 where there are none."""
    w, centre = np.ones(len(X)) if w is None else w, np.zeros(X.shape[1])
    for a, (x, width) in enumerate(zip(X.T, n_categories, strict=True)):
        if (known := ~np.isnan(x)).any() and width:
            centre[a] = np.bincount(x[known].astype(int), w[known]).argmax()
        elif known.any():
            centre[a] = np.average(x[known], weights=w[known])
    return centre


def svm_inputs(c, X):
    X = np.where(np.isnan(X), typical(c.X, c.V, c.w), X)
    low, span = np.nanmin(c.X, axis=0), np.nanmax(c.X, axis=0) - np.nanmin(c.X, axis=0)
    scaled = ((X - low) / np.where(span > 0, span, np.inf))[:, c.V <= 2]
    return np.hstack([scaled, *(X[:, [a]] == np.arange(c.V[a]) for a in np.flatnonzero(c.V > 2))])


@pytest.mark.parametrize("C", [1.0, 20.0])
@pytest.mark.parametrize("seed", range(20))
def test_smo_reaches_libsvm_objective_and_votes_by_its_margins(random_case, seed, C):
    c = random_case(seed, most_rows=160 if seed % 5 else 900)
    model = fit_smo(c.prepared, c.bag, C=C)
    inputs, asked = svm_inputs(c, c.X), svm_inputs(c, c.test.values)
    votes = np.zeros((len(asked), c.K))
    for pair, (first, second) in enumerate(combinations(np.unique(c.y), 2)):
        rows = np.isin(c.y, [first, second])
        X, sign, w = inputs[rows], np.where(c.y[rows] == second, 1, -1), c.w[rows]
        peer = SVC(kernel="linear", C=C, tol=1e-5).fit(X, sign, sample_weight=w)
        vector, intercept = model.coefficients[pair], model.intercepts[pair]
        ours, theirs = (
            v @ v / 2 + C * w @ np.maximum(0, 1 - sign * (X @ v + b))
            for v, b in [(vector, intercept), (peer.coef_[0], peer.intercept_[0])]
        )
        assert ours == pytest.approx(theirs, abs=5e-4 * C * w.sum())
        assert_allclose(vector, peer.coef_[0], atol=0.05)
        votes[np.arange(len(asked)), np.where(asked @ vector + intercept > 0, second, first)] += 1
    assert_allclose(model.scores(c.test), votes / votes.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("newton", [True, False])
@pytest.mark.parametrize("seed", range(8))
def test_output_layer_matches_unpenalised_logistic_regression(seed, newton, monkeypatch):
    monkeypatch.setattr(_logistic, "MOST_NEWTON_PARAMETERS", 800 * newton)
    rng, n_classes = np.random.default_rng(seed), 2 + seed % 4
    inputs = rng.dirichlet(np.ones(2 * n_classes), 400)
    y = (6 * inputs[:, :n_classes] + rng.gumbel(size=(400, n_classes))).argmax(axis=1)
    copies = rng.integers(1, 4, 400)
    theta = _logistic.fit_logistic(inputs, y, copies, n_classes)
    peer = LogisticRegression(C=1e9, tol=1e-10, max_iter=5000).fit(inputs, y, sample_weight=copies)
    ours = softmax(inputs @ theta[:, :-1].T + theta[:, -1], axis=1)
    assert_allclose(ours, peer.predict_proba(inputs), atol=1e-3)


def test_output_layer_fits_separable_classes():
    inputs, y = np.eye(6).repeat(5, axis=0), np.arange(3).repeat(10)
    theta = _logistic.fit_logistic(inputs, y, np.ones(30, int), 3)
    assert log_loss(y, softmax(inputs @ theta[:, :-1].T + theta[:, -1], axis=1)) < 1e-6


def k_means(X, n_categories):
    span = np.where(np.ptp(X, axis=0) > 1e-12, np.ptp(X, axis=0), np.inf)

    def distances(centre):
        return np.where(n_categories > 0, centre != X, ((X - centre) / span) ** 2).sum(axis=1)

    centres, before = [X[0], *X[distances(X[0]) > 0][:1]], None
    while True:
        nearest = np.argmin(np.round([distances(centre) for centre in centres], 11), axis=0)
        if np.array_equal(nearest, before):
            return [X[nearest == cluster] for cluster in np.unique(nearest)]
        centres = [typical(X[nearest == cluster], n_categories) for cluster in np.unique(nearest)]
        before = nearest


@pytest.mark.parametrize("seed", range(20))
def test_rbf_network_matches_reference(random_case, seed):
    c = random_case(seed)
    order, numeric = np.random.default_rng(seed).permutation(len(c.y)), c.V == 0
    centre = np.where(numeric, np.nanmean(c.X, axis=0), 0)
    unit = np.where(numeric, np.nanstd(c.X, axis=0, ddof=1), 1)
    X, y, asked = (c.X[order] - centre) / unit, c.y[order], (c.test.values - centre) / unit
    logs = []
    for label in np.unique(y):
        fill = typical(X[y == label], c.V)
        own, filled = (np.where(np.isnan(rows), fill, rows) for rows in (X[y == label], asked))
        clusters = k_means(own, c.V)
        for rows in clusters:
            overall = own.std(axis=0, ddof=1) if len(own) > 1 else 0
            deviation = np.where(rows.std(axis=0) > 0.1, rows.std(axis=0), np.maximum(overall, 0.1))
            counts = (filled[:, None] == rows).sum(axis=1)
            densities = np.where(
                numeric,
                norm.logpdf(filled, rows.mean(axis=0), deviation),
                np.log((counts + 1) / (len(rows) + c.V)),
            )
            prior = len(own) / len(y) * (len(rows) + 1) / (len(own) + len(clusters))
            logs.append(np.log(prior) + densities.sum(axis=1))
    model = fit_rbf_network(c.prepared, c.bag, seed)
    logits = softmax(logs, axis=0).T @ model.coefficients[:, :-1].T + model.coefficients[:, -1]
    assert_allclose(model.scores(c.test)[:, np.unique(y)], softmax(logits, axis=1), atol=1e-6)
