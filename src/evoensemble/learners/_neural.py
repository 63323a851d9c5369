"""Multilayer perceptrons."""

import numpy as np
from sklearn.neural_network import MLPClassifier

from evoensemble.learners._built_in import Stages, dense_layer
from evoensemble.learners._protocol import StepsAside
from evoensemble.learners._sample import Sample, held_out

_FULL_BATCH_ROWS = 2000
_DECAYS = (6.0, 2.0, 0.6, 0.15, 0.03)
_MOST_ROW_VISITS = 600_000


def perceptron(sample: Sample) -> Stages:
    if sample.width > 3000:
        raise StepsAside("it would be too slow on over 3,000 encoded columns")
    if len(sample) <= _FULL_BATCH_ROWS:
        return _with_weight_decay(sample)
    return _with_early_stopping(sample.at_most(200_000))


def _with_weight_decay(sample: Sample) -> Stages:
    """One hidden layer. The decay is loosened step by step while held-out log-loss falls."""

    def network() -> MLPClassifier:
        return MLPClassifier(
            (32,), solver="lbfgs", max_iter=25, warm_start=True, random_state=sample.seed
        )

    splits = sample.splits(3, enough=200)[:2]
    folds = [(network(), sample.take(train), sample.X[rows]) for train, rows in splits]
    best, least = 1.0, np.inf
    for decay in _DECAYS if splits else ():
        logits = []
        for model, train, X in folds:
            model.alpha = decay
            logits.append(_logits(freeze_network(model.fit(train.X, train.y, train.weights)), X))
        loss = held_out(sample, splits).log_loss(np.concatenate(logits))
        if loss > least:
            break
        best, least = decay, loss
    model = (folds[0][0] if folds else network()).set_params(alpha=best, max_iter=60)
    return freeze_network(model.fit(sample.X, sample.y, sample.weights))


def _with_early_stopping(sample: Sample) -> Stages:
    """Two hidden layers, by Adam. Each epoch is judged with a running average of the weights."""
    splits = sample.splits(10, enough=1)
    train, held = (sample.take(rows) for rows in splits[0]) if splits else (sample, sample)
    model = MLPClassifier(
        (128, 64),
        alpha=60 / len(train),
        batch_size=min(200, len(train)),
        learning_rate_init=0.004,
        random_state=np.random.RandomState(sample.seed),  # an integer would repeat one shuffle
    )
    best: Stages = ()
    average: list[np.ndarray] = []
    least, stale = np.inf, 0
    for epoch in range(int(np.clip(_MOST_ROW_VISITS // len(train), 8, 40))):
        model.partial_fit(train.X, train.y, train.weights, classes=np.arange(sample.n_classes))
        latest = [*model.coefs_, *model.intercepts_]
        kept = min(epoch / 8, 0.7)
        average = [
            kept * a + (1 - kept) * b for a, b in zip(average or latest, latest, strict=True)
        ]
        layers = _layers(average[:3], average[3:], "relu")
        loss = held.log_loss(_logits(layers, held.X))
        stale = 0 if loss < 0.998 * least else stale + 1
        if loss < least or not best:
            best, least = layers, loss
        if stale == 4:
            break
    return best


def freeze_network(model: MLPClassifier) -> Stages:
    """The network up to its logits."""
    return _layers(model.coefs_, model.intercepts_, model.activation)


def _layers(weights: list[np.ndarray], biases: list[np.ndarray], activation: str) -> Stages:
    activations = [activation] * (len(weights) - 1) + ["identity"]
    return tuple(map(dense_layer, weights, biases, activations))


def _logits(layers: Stages, X: np.ndarray) -> np.ndarray:
    for layer in layers:
        X = layer.apply(X)
    return X
