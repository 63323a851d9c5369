"""Methods of others to compare with.

For classes they are the ensembles of Acosta-Mendoza et al. (2014), who give no settings.
"""

from dataclasses import dataclass, replace
from typing import cast

import lightgbm
import numpy as np
from scipy.special import softmax
from sklearn.linear_model import RidgeCV
from sklearn.svm import SVC

from evoensemble.learners._boosting import freeze_booster
from evoensemble.learners._built_in import BuiltIn, Stages, dense_layer
from evoensemble.learners._encode import NATIVE, PAPER, STANDARD, UNSCALED
from evoensemble.learners._encoded_rows import EncodedRows
from evoensemble.learners._forests import N_TREES, grow_forest
from evoensemble.learners._frozen._layers import KernelTable, PairwiseMargins
from evoensemble.learners._frozen._model import chunks
from evoensemble.learners._kernels import freeze_svc

SVM_ROUNDS = 10
MOST_EXACT_ROWS = 2000
TREE_ROUNDS = 50
SHRINKAGE = 0.2
LEAVES = 8
LARGEST_RESPONSE = 4.0
_REPEATABLE = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "verbosity": -1}


def random_forest(sample: EncodedRows) -> Stages:
    """Breiman's: 100 trees grown out, each split among the square root of the columns."""
    return (grow_forest(sample, bootstrap=True, max_features="sqrt"),)


@dataclass(frozen=True, eq=False)
class _Machine:
    """A support vector machine. The class that wins most one-against-one contests is chosen."""

    support: KernelTable
    pairs: PairwiseMargins

    def labels(self, X: np.ndarray) -> np.ndarray:
        parts = chunks(len(X), self.support.footprint + self.pairs.footprint)
        wins = [(self.pairs.margins(self.support.apply(X[rows])) > 0).sum(axis=2) for rows in parts]
        return np.concatenate(wins).argmax(axis=1)


@dataclass(frozen=True, eq=False)
class _Vote:
    """A stage that sums its machines' weighted votes, which are AdaBoost's logits."""

    machines: tuple[_Machine, ...]
    weights: tuple[float, ...]
    footprint: int  # the number of classes

    def apply(self, X: np.ndarray) -> np.ndarray:
        votes = np.zeros((len(X), self.footprint))
        for machine, weight in zip(self.machines, self.weights, strict=True):
            votes[np.arange(len(X)), machine.labels(X)] += weight
        return votes


def adaboost_svm(sample: EncodedRows) -> Stages:
    """SAMME (Zhu et al., 2009) over Gaussian SVMs with C = 1.

    Row weights keep a mean of 1. Scaled to a sum of 1, as is usual, they would divide C by the
    number of rows, and every machine would predict the commonest class.
    """
    rng, exact = np.random.default_rng(sample.seed), len(sample) <= MOST_EXACT_ROWS
    kernel = _gaussian(sample.X).apply(sample.X) if exact else None
    machines: list[_Machine] = []
    votes, weights = [], sample.weights.copy()
    for _ in range(SVM_ROUNDS):
        weighted = replace(sample, weights=weights / weights.mean())
        machine = _fit_machine(weighted if exact else _resampled(weighted, rng), kernel)
        wrong = machine.labels(sample.X) != sample.y
        error = float(np.clip(np.average(wrong, weights=weights), 1e-10, 1 - 1e-10))
        vote = np.log((1 - error) / error * (sample.n_classes - 1))
        if vote <= 0 and machines:  # no better than chance
            break
        machines.append(machine)
        votes.append(max(vote, 1e-3))
        if not wrong.any():
            break
        weights[wrong] *= np.exp(vote)
    return cast(Stages, (_Vote(tuple(machines), tuple(votes), sample.n_classes),))


def _resampled(sample: EncodedRows, rng: np.random.Generator) -> EncodedRows:
    """Rows drawn by their weights, with the same total weight, and each class's heaviest row."""
    drawn = rng.choice(len(sample), MOST_EXACT_ROWS, p=sample.weights / sample.weights.sum())
    heaviest = [np.argmax(sample.weights * (sample.y == k)) for k in range(sample.n_classes)]
    rows, counts = np.unique(np.append(drawn, heaviest), return_counts=True)
    return replace(sample.take(rows), weights=counts * len(sample) / counts.sum())


def _gaussian(centres: np.ndarray) -> KernelTable:
    return KernelTable(centres, np.ones(centres.shape[1]), "gaussian", 1 / centres.shape[1])


def _fit_machine(sample: EncodedRows, kernel: np.ndarray | None) -> _Machine:
    kernel = _gaussian(sample.X).apply(sample.X) if kernel is None else kernel
    machine = SVC(kernel="precomputed").fit(kernel, sample.y, sample.weights)
    return _Machine(_gaussian(sample.X[machine.support_]), freeze_svc(machine, 1.0))


def logitboost(sample: EncodedRows) -> Stages:
    """Friedman, Hastie and Tibshirani's (2000) algorithms 3 and 6, with shrinkage.

    Each round fits a regression tree a class to the clipped working responses z, by least squares
    with weights w = p(1 - p). LightGBM only grows those trees: given gradients -wz and Hessians w,
    its splits and leaves are exactly those of that regression.
    """
    targets = sample.signs / 2 + 0.5
    n_outputs = targets.shape[1]
    settings = {
        "objective": "none",
        "num_class": n_outputs,
        "learning_rate": SHRINKAGE * (1 if n_outputs == 1 else (n_outputs - 1) / n_outputs),
        "num_leaves": LEAVES,
        "min_data_in_leaf": 1,
        "min_data_in_bin": 1,
        "max_bin": 63,
        "feature_pre_filter": False,
        "seed": sample.seed,
        **_REPEATABLE,
    }

    def regression(logits: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
        logits = logits.reshape(targets.shape)
        if n_outputs == 1:
            logits = np.column_stack([np.zeros(len(logits)), logits])
        p = softmax(logits, axis=1)[:, -n_outputs:]
        weights = np.maximum(p * (1 - p), 1e-12)
        responses = np.clip((targets - p) / weights, -LARGEST_RESPONSE, LARGEST_RESPONSE)
        return (-weights * responses).squeeze(), weights.squeeze()

    booster = lightgbm.Booster(settings, lightgbm.Dataset(sample.X, sample.y, params=settings))
    for _ in range(TREE_ROUNDS):
        booster.update(fobj=regression)
    return (freeze_booster(booster),)


def regression_forest(sample: EncodedRows) -> Stages:
    """scikit-learn's default: 100 bagged trees grown out, each split among all the columns."""
    return grow_forest(sample, bootstrap=True), dense_layer(np.array([1 / N_TREES]), np.zeros(1))


def gradient_boosting(sample: EncodedRows) -> Stages:
    """LightGBM at its defaults."""
    settings = {"objective": "regression", "seed": sample.seed, **_REPEATABLE}
    data = lightgbm.Dataset(
        sample.X, sample.y, categorical_feature=list(sample.categorical), params=settings
    )
    return (freeze_booster(lightgbm.train(settings, data)),)


def ridge(sample: EncodedRows) -> Stages:
    """Its penalty is chosen by leave-one-out error."""
    fitted = RidgeCV(np.logspace(-3, 4, 15)).fit(sample.X.astype(np.float64), sample.y)
    return (dense_layer(fitted.coef_, fitted.intercept_),)


_PLAIN = replace(UNSCALED, mark_missing=False)
RIVALS = {
    learner.name: learner
    for learner in (
        BuiltIn("random-forest", random_forest, _PLAIN, "shares", 0.3, takes_sparse=True),
        BuiltIn("adaboost-svm", adaboost_svm, PAPER, "softmax", 0.3),
        BuiltIn("logitboost", logitboost, _PLAIN, "softmax", 0.1),
    )
}
NUMERIC_RIVALS = {
    learner.name: learner
    for learner in (
        replace(RIVALS["random-forest"], method=regression_forest),
        BuiltIn("gradient-boosting", gradient_boosting, NATIVE, "identity", 0.1, takes_sparse=True),
        BuiltIn("ridge-regression", ridge, STANDARD, "identity", 0.02, takes_sparse=True),
    )
}


def rivals_for(numeric: bool) -> dict[str, BuiltIn]:
    return NUMERIC_RIVALS if numeric else RIVALS
