"""Training a ReLU network by AdamW, with dropout and a learnt scale for each input.

scikit-learn's network has neither, nor a schedule or averaged weights, and PyTorch would be many
times the size of this package.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from evoensemble._jit import finite_kernel
from evoensemble.learners._encoded_rows import EncodedRows

SCALE_PACE = 4.0  # the inputs' log-scales learn this many times as fast as the weights
_RATE = 0.006
_LEAST_STEPS = 60
_LOOKS, _PATIENCE = 40, 8  # at held-out rows: in all, and without a gain
_INPUT_NORM = 32  # the most that the inputs' variances sum to

Layer = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Regime:
    hidden: tuple[int, ...]
    row_visits: int
    dropout: float
    decay: float
    noise: float  # added to each input, in its standard deviations


class Parameters:
    """One flat array, so that an update is one loop, with a view for each part."""

    def __init__(self, sizes: tuple[int, ...]) -> None:
        shapes = [shape for a, b in pairwise(sizes) for shape in ((a, b), (b,))] + [sizes[:1]]
        ends = np.cumsum([np.prod(shape) for shape in shapes])
        self.flat = np.zeros(ends[-1], np.float32)
        pieces = np.split(self.flat, ends[:-1])
        *parts, self.log_scales = map(np.reshape, pieces, shapes)
        self.weights, self.biases = parts[::2], parts[1::2]

    def scales(self) -> np.ndarray:
        return np.exp(SCALE_PACE * self.log_scales)[:, None]

    def layers(self, factor: np.float32) -> list[Layer]:
        """Copies, for inputs that have not been multiplied by `factor`."""
        weights = [self.weights[0] * self.scales() * factor, *map(np.copy, self.weights[1:])]
        return list(zip(weights, map(np.copy, self.biases), strict=True))


def train_network(
    sample: EncodedRows, regime: Regime, held: EncodedRows | None = None
) -> list[Layer]:
    """Weights and biases, up to the logits. The sample's columns must be centred.

    With `held` rows, it keeps the weights that suit them best, and stops once they get worse.
    """
    rng, n_rows = np.random.default_rng(sample.seed), len(sample)
    deviations = sample.X.std(axis=0)
    norm = min(sample.width, _INPUT_NORM) ** 0.5
    factor = np.float32(norm / max(float(np.linalg.norm(deviations)), 1e-6))
    sizes = (sample.width, *regime.hidden, sample.n_classes)
    now, slopes, average = Parameters(sizes), Parameters(sizes), Parameters(sizes)
    _initialise(now, sample, norm, rng)
    moments = np.zeros((2, len(now.flat)), np.float32)
    batch = min(int(np.clip(n_rows // 8, 16, 256)), n_rows)
    n_steps = max(regime.row_visits // batch, _LEAST_STEPS)
    # Drawing fresh random numbers would cost more than the step, so each takes a random slice.
    stock = 4 * batch + 64
    kept = rng.random((stock, max(regime.hidden))) >= regime.dropout
    masks = (kept / (1 - regime.dropout)).astype(np.float32)
    jitter = rng.standard_normal((stock, sample.width), np.float32) * deviations * regime.noise
    offsets = rng.integers(stock - batch, size=(n_steps, len(sizes) - 1)).tolist()
    shares, order = (sample.weights / batch).astype(np.float32), np.zeros(0, np.intp)
    best, least, idle = None, np.inf, 0
    for step, (first, *others) in enumerate(offsets):
        if len(order) < batch:
            order = np.append(order, rng.permutation(n_rows))
        rows, order = order[:batch], order[batch:]
        X = (sample.X[rows] + jitter[first : first + batch]) * factor
        dropped = [masks[start : start + batch] for start in others]
        fill_slopes(now, X, sample.y[rows], shares[rows], dropped, slopes)
        done = step / n_steps
        rate = _RATE * min(20 * (step + 1) / n_steps, 1) * (1 + np.cos(np.pi * done)) / 2
        memory = min(1 - 10 / n_steps, step / (step + 4))
        paces = np.array([rate, 1 - rate * regime.decay, memory], np.float32)
        adam_step(now.flat, slopes.flat, moments[0], moments[1], average.flat, paces)
        if held is not None and (n_steps - 1 - step) % (n_steps // _LOOKS + 1) == 0:
            loss, idle = held.loss(_outputs(layers := average.layers(factor), held.X)), idle + 1
            if loss < least:
                best, least, idle = layers, loss, 0
            if idle >= _PATIENCE:
                break
    return best or average.layers(factor)


def _outputs(layers: list[Layer], X: np.ndarray) -> np.ndarray:
    for weights, bias in layers[:-1]:
        X = np.maximum(X @ weights + bias, 0)
    return X @ layers[-1][0] + layers[-1][1]


def _initialise(
    now: Parameters, sample: EncodedRows, norm: float, rng: np.random.Generator
) -> None:
    for index, weights in enumerate(now.weights):
        gain = 0.1 if weights is now.weights[-1] else 2.0
        deviation = (gain / len(weights)) ** 0.5 if index else 1 / norm
        weights[:] = deviation * rng.standard_normal(weights.shape)
    now.biases[0][:] = rng.standard_normal(len(now.biases[0])) / 2
    now.biases[-1][:] = sample.baseline


def fill_slopes(
    now: Parameters,
    X: np.ndarray,
    y: np.ndarray,
    shares: np.ndarray,
    masks: list[np.ndarray],
    slopes: Parameters,
) -> None:
    """The gradient of the weighted log-loss, or for one output of half the squared error.

    That of the log-scales is over SCALE_PACE.
    """
    scales, outputs = now.scales(), [X]
    layers = [now.weights[0] * scales, *now.weights[1:]]
    for weights, bias, mask in zip(layers, now.biases, masks, strict=False):
        outputs.append(outputs[-1] @ weights)
        _activate(outputs[-1], bias, mask)
    errors = outputs[-1] @ layers[-1] + now.biases[-1]
    if errors.shape[1] == 1:
        errors -= y[:, None]
    else:
        errors -= errors.max(axis=1, keepdims=True)
        np.exp(np.maximum(errors, -25), out=errors)  # denormal numbers would slow every product
        errors /= errors.sum(axis=1, keepdims=True)
        errors[np.arange(len(y)), y] -= 1
    errors *= shares[:, None]
    slopes.biases[-1][:] = errors.sum(axis=0)
    for index in range(len(masks), 0, -1):
        np.matmul(outputs[index].T, errors, out=slopes.weights[index])
        errors = errors @ layers[index].T
        _pass_back(errors, outputs[index], masks[index - 1], slopes.biases[index - 1])
    np.matmul(X.T, errors, out=slopes.weights[0])
    slopes.weights[0] *= scales
    slopes.log_scales[:] = np.vecdot(slopes.weights[0], now.weights[0])


@finite_kernel
def _activate(sums: np.ndarray, bias: np.ndarray, mask: np.ndarray) -> None:
    for row in range(len(sums)):
        for unit in range(len(bias)):
            sums[row, unit] = max(sums[row, unit] + bias[unit], np.float32(0)) * mask[row, unit]


@finite_kernel
def _pass_back(errors: np.ndarray, outputs: np.ndarray, mask: np.ndarray, bias: np.ndarray) -> None:
    bias[:] = 0
    for row in range(len(errors)):
        for unit in range(len(bias)):
            error = errors[row, unit] * mask[row, unit]
            errors[row, unit] = error if outputs[row, unit] > 0 else np.float32(0)
            bias[unit] += errors[row, unit]


@finite_kernel
def adam_step(
    values: np.ndarray,
    slopes: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    average: np.ndarray,
    paces: np.ndarray,
) -> None:
    """`paces` holds the learning rate, the factor of weight decay, and the average's memory."""
    rate, shrink, memory, single = paces[0], paces[1], paces[2], np.float32
    for i in range(len(values)):
        # The tiny terms keep an idle unit's moments from decaying into denormal numbers.
        means[i] = single(0.9) * means[i] + single(0.1) * slopes[i] + single(1e-20)
        square = single(0.03) * slopes[i] * slopes[i]
        squares[i] = single(0.97) * squares[i] + square + single(1e-16)
        values[i] = shrink * values[i] - rate * means[i] / (np.sqrt(squares[i]) + single(1e-7))
        average[i] = memory * average[i] + (single(1) - memory) * values[i]
