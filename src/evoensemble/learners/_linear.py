"""Logistic or ridge regression, on the columns themselves or on smooth steps along each."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

from evoensemble.learners._built_in import Stages, dense_layer
from evoensemble.learners._encoded_rows import EncodedRows, descend, held_out
from evoensemble.learners._frozen._layers import DenseLayer
from evoensemble.learners._protocol import NotApplicable
from evoensemble.learners._steps import soft_steps

_STRENGTHS = (0.002, 0.01, 0.05, 0.25, 1.25, 6.0, 30.0, 150.0, 750.0)
_MOST_NEWTON_WORK = 100_000_000  # below it, a few Newton steps beat many small ones
_MOST_STEP_CELLS = 20_000_000


def linear_model(sample: EncodedRows, *, quick: bool = False) -> Stages:
    """Ridge-penalised, with the penalty that has the least held-out loss."""
    kept, ways = np.arange(sample.width), np.array(sample.directions)
    layer = _tuned(sample, quick)
    # A column that goes the wrong way is left out, and the others are fitted again.
    while (wrong := layer.weights[:, -1] * ways[kept] < 0).any():
        if not len(kept := kept[~wrong]):
            bias = sample.baseline if sample.numeric else np.diff(sample.baseline)
            return (dense_layer(np.zeros(sample.width), bias),)
        layer = _tuned(replace(sample, X=sample.X[:, kept]), quick)
    weights = np.zeros((sample.width, layer.n_outputs))
    weights[kept] = layer.weights
    return (replace(layer, weights=weights),)


def _tuned(sample: EncodedRows, quick: bool) -> DenseLayer:
    trial = sample.at_most(4000)
    splits = trial.splits(3, enough=1 if quick else 400)
    strength = 1.0
    if splits:
        held = held_out(trial, splits)
        folds = [(_solver(), trial.take(train), trial.X[rows]) for train, rows in splits]

        def loss_at(strength: float) -> float:
            logits = [_fit(solver, train, strength).apply(X) for solver, train, X in folds]
            return held.loss(np.concatenate(logits))

        strength, _ = descend(loss_at, _STRENGTHS, 3)
    return _fit(_solver(), sample, strength)


def additive(sample: EncodedRows, *, knots: float = 1) -> Stages:
    """A smooth curve a column: a linear model on soft steps at the column's quantiles."""
    if sample.width > 400:
        raise NotApplicable("it would need too many terms for over 400 encoded columns")
    trial = sample.at_most(5000)
    steps = soft_steps(trial, round(knots * int(np.clip(len(trial) ** (1 / 3) / 2, 3, 8))))
    sample = sample.at_most(_MOST_STEP_CELLS // steps.layer.n_outputs)
    return (steps.layer, *linear_model(replace(sample, X=steps.of(sample.X), monotone={})))


def _solver() -> LogisticRegression:
    return LogisticRegression(warm_start=True, max_iter=100, tol=3e-4)


def _fit(solver: LogisticRegression, sample: EncodedRows, strength: float) -> DenseLayer:
    if sample.numeric:
        ridge = Ridge(1 / strength, tol=1e-6).fit(
            sample.X.astype(np.float64), sample.y, sample.weights
        )
        return dense_layer(ridge.coef_, ridge.intercept_)
    X, solver.C = sample.X, strength
    n_terms = sample.width * (1 if sample.n_classes == 2 else sample.n_classes)
    small = sample.n_classes <= 15 and n_terms < 300
    if isinstance(X, np.ndarray) and small and len(sample) * n_terms**2 < _MOST_NEWTON_WORK:
        X, solver.solver, solver.max_iter = X.astype(np.float64), "newton-cholesky", 15
    solver.fit(X, sample.y, sample.weights)
    return dense_layer(solver.coef_.T, solver.intercept_)
