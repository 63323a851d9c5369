"""Regularised discriminant analysis (Friedman, 1989).

scikit-learn has its two ends, linear and quadratic, but takes no row weights in either.
"""

from functools import cache, partial

import numpy as np
from scipy.linalg import cholesky, lapack

from evoensemble.learners._built_in import Stages
from evoensemble.learners._encoded_rows import EncodedRows, descend, held_out
from evoensemble.learners._frozen._layers import DenseLayer, Gaussians
from evoensemble.learners._protocol import NotApplicable

_POOLING = (0.0, 0.1, 0.4, 0.8, 1.0)  # towards the covariance that the classes share
_SHRINKING = (1e-4, 1e-3, 0.01, 0.1, 0.3, 0.6, 0.95)  # towards independent columns
_MOST_COVARIANCE_CELLS = 2_000_000


class ClassMoments:
    """Each class's mean and covariance."""

    def __init__(self, sample: EncodedRows) -> None:
        totals = sample.class_weights
        self.log_priors = np.log(totals / totals.sum())
        self.means = np.empty((sample.n_classes, sample.width))
        self.shared = np.zeros((sample.width, sample.width))
        self.own = []
        for label, total in enumerate(totals):
            rows = sample.take(np.flatnonzero(sample.y == label))
            self.means[label] = rows.weights @ rows.X / total
            deviations = (rows.X - self.means[label]) * np.sqrt(rows.weights)[:, None]
            scatter = deviations.T @ deviations
            self.shared += scatter / totals.sum()
            if _affords_own_covariances(sample):
                self.own.append(scatter / total)

    def model(
        self, pooling: float, shrinking: float, factor: float = 1.0
    ) -> Gaussians | DenseLayer:
        """Log-posteriors up to a constant, with the log-densities multiplied by `factor`."""
        if pooling == 1:
            whitener = self._whitener(self.shared, shrinking)
            white = self.means @ whitener
            bias = self.log_priors - factor * np.square(white).sum(axis=1) / 2
            return DenseLayer(factor * whitener @ white.T, bias)
        blends = ((1 - pooling) * own + pooling * self.shared for own in self.own)
        whiteners = np.array([self._whitener(blend, shrinking) for blend in blends])
        log_volumes = np.log(np.diagonal(whiteners, axis1=1, axis2=2)).sum(axis=1)
        return Gaussians(
            self.means, whiteners * factor**0.5, self.log_priors + factor * log_volumes
        )

    def _whitener(self, covariance: np.ndarray, shrinking: float) -> np.ndarray:
        diagonal = 0.8 * np.diag(covariance) + 0.2 * np.diag(self.shared).mean() + 1e-3
        shrunk = (1 - shrinking) * covariance + np.diag(shrinking * diagonal)
        return lapack.dtrtri(cholesky(shrunk, check_finite=False))[0]


def discriminant(sample: EncodedRows, *, quick: bool = False) -> Stages:
    if sample.width > 1000:
        raise NotApplicable(
            "its covariance matrix would be too large for over 1,000 encoded columns"
        )
    trial = sample.at_most(2000 if quick else 8000)
    splits = trial.splits(3, enough=1) if quick else trial.splits(5, enough=1000)
    if not splits:
        return (ClassMoments(sample).model(1.0, 0.6),)
    held = held_out(trial, splits)
    folds = [(ClassMoments(trial.take(train)), trial.X[rows]) for train, rows in splits]
    log_priors = np.log(trial.class_weights)

    @cache
    def judge(pooling: float, shrinking: float) -> tuple[float, float]:
        densities = np.concatenate(
            [fold.model(pooling, shrinking).apply(X) - fold.log_priors for fold, X in folds]
        )
        return held.tempered_loss(lambda factor: factor * densities + log_priors)

    def loss_at(pooling: float, shrinking: float) -> float:
        return judge(pooling, shrinking)[0]

    poolings = _POOLING if _affords_own_covariances(sample) else (1.0,)
    promising = min(poolings, key=lambda pooling: loss_at(pooling, 0.1))
    choices = [
        (pooling, descend(partial(loss_at, pooling), _SHRINKING, 3)[0])
        for pooling in sorted({promising} if quick else {promising, 1.0})
    ]
    best = min(choices, key=lambda choice: loss_at(*choice))
    return (ClassMoments(sample).model(*best, judge(*best)[1]),)


def _affords_own_covariances(sample: EncodedRows) -> bool:
    return sample.n_classes * sample.width**2 <= _MOST_COVARIANCE_CELLS
