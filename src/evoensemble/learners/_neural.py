"""Multilayer perceptrons."""

from dataclasses import replace

import numpy as np
from sklearn.neural_network import MLPClassifier

from evoensemble._compat import lbfgs_network
from evoensemble.learners._built_in import Stages, dense_layer, outputs_of
from evoensemble.learners._descent import Regime, train_network
from evoensemble.learners._encoded_rows import EncodedRows, held_out
from evoensemble.learners._protocol import NotApplicable
from evoensemble.learners._steps import soft_steps

_FULL_BATCH_ROWS = 2000
_DECAYS = (6.0, 2.0, 0.6, 0.15, 0.03)
_EPOCHS = 100
_HELD_ONE_IN = 8
_MOST_ROW_VISITS = 400_000
_MOST_STEPPED_COLUMNS = 150
_MOST_CELLS = 40_000_000
_LOCAL_STEP_HEIGHT = 0.3


def perceptron(sample: EncodedRows) -> Stages:
    """Strongly regularised, which suits noisy labels."""
    if len(sample) > _FULL_BATCH_ROWS or sample.numeric:
        return deep_network(sample, width=0.5, dropout=0.35, decay=0.5, noise=0.05)
    _refuse_if_wide(sample)
    return _with_weight_decay(sample)


def deep_network(
    sample: EncodedRows,
    *,
    width: float = 1,
    depth: int = 2,
    length: float = 1,
    dropout: float = 0.15,
    decay: float = 0.3,
    noise: float = 0.05,
    knots: int = 6,
) -> Stages:
    """A network on soft steps of the columns. `width` and `length` scale what the rows decide."""
    _refuse_if_wide(sample)
    trial = sample.at_most(5000)
    stepped = knots and sample.width <= _MOST_STEPPED_COLUMNS
    steps = soft_steps(trial, knots) if stepped else None
    sample = sample.at_most(_MOST_CELLS // (len(steps.spans) if steps else sample.width))
    front: Stages
    if steps is None or steps.spans.all():
        front, X, heights = (), sample.X.copy(), np.ones(sample.width)
    else:
        front, X = (steps.layer,), steps.of(sample.X)
        heights = np.where(steps.spans > 0, steps.spans, _LOCAL_STEP_HEIGHT)
    centre = X.mean(axis=0, dtype=np.float64)
    X -= centre
    X *= heights
    units = 16 * round(width * np.clip(len(sample) ** 0.5 / 4, 4, 16))
    visits = length * min(_EPOCHS * len(sample), max(_MOST_ROW_VISITS, 6 * len(sample)))
    regime = Regime((units,) * depth, round(visits), dropout, decay, noise)
    sample, held = replace(sample, X=X), None
    # A squared error, unlike a log-loss, lets a network chase the noise without end.
    if sample.numeric and len(sample) >= 4 * _HELD_ONE_IN:
        train, rows = sample.splits(_HELD_ONE_IN, enough=1)[0]
        sample, held = sample.take(train), sample.take(rows).at_most(2000)
    weights, biases = map(list, zip(*train_network(sample, regime, held), strict=True))
    weights = [_coarse(each) for each in (weights[0] * heights[:, None], *weights[1:])]
    biases[0] = biases[0] - centre @ weights[0]
    return (*front, *_layers(weights, biases, "relu"))


def _refuse_if_wide(sample: EncodedRows) -> None:
    if sample.width > 3000:
        raise NotApplicable("it would be too slow on over 3,000 encoded columns")


def _coarse(weights: np.ndarray) -> np.ndarray:
    """To eight binary digits, which dropout's noise dwarfs. The file is a third of the size."""
    fractions, exponents = np.frexp(weights.astype(np.float64))
    return np.ldexp(np.round(256 * fractions) / 256, exponents)


def _with_weight_decay(sample: EncodedRows) -> Stages:
    """One hidden layer. The decay is loosened step by step while held-out log-loss falls."""

    def network() -> MLPClassifier:
        return lbfgs_network((32,), max_iter=25, warm_start=True, random_state=sample.seed)

    splits = sample.splits(3, enough=200)[:2]
    folds = [(network(), sample.take(train), sample.X[rows]) for train, rows in splits]
    best, least = 1.0, np.inf
    for decay in _DECAYS if splits else ():
        logits = []
        for model, train, X in folds:
            model.alpha = decay
            logits.append(outputs_of(freeze_network(model.fit(train.X, train.y, train.weights)), X))
        loss = held_out(sample, splits).loss(np.concatenate(logits))
        if loss > least:
            break
        best, least = decay, loss
    model = (folds[0][0] if folds else network()).set_params(alpha=best, max_iter=60)
    return freeze_network(model.fit(sample.X, sample.y, sample.weights))


def freeze_network(model: MLPClassifier) -> Stages:
    """The network up to its logits."""
    return _layers(model.coefs_, model.intercepts_, model.activation)


def _layers(weights: list[np.ndarray], biases: list[np.ndarray], activation: str) -> Stages:
    activations = [activation] * (len(weights) - 1) + ["identity"]
    return tuple(map(dense_layer, weights, biases, activations))
