"""Time `FormulaFusion.fit` against greedy selection in NumPy: python -m benchmarks.blend"""

import argparse
import time

import numpy as np
from scipy.special import softmax

from benchmarks._greedy import greedy_weights
from evoensemble import FormulaFusion

FAMILIES = 5


def synthetic_scores(n_models, n_rows, n_classes, seed):
    """Probabilities of shape (models, rows, classes), and labels drawn from the true ones.

    Errors are shared by all models, by a family, and by none. Their sizes vary, as do each model's
    temperature and class bias, and every fifth model nearly repeats the one before.
    """
    rng = np.random.default_rng(seed)

    def noise(size):
        return np.float32(size) * rng.standard_normal((n_rows, n_classes), np.float32)

    truth = noise(1.6) + np.linspace(0.5, -0.5, n_classes, dtype=np.float32)
    y = (truth + rng.gumbel(size=truth.shape)).argmax(axis=1)
    seen = truth + noise(0.5)
    families = [noise(rng.uniform(0.3, 0.9)) for _ in range(FAMILIES)]
    scores = np.empty((n_models, n_rows, n_classes), np.float32)
    logits = seen
    for index in range(n_models):
        if index % 5 == 4:
            logits = logits + noise(0.03)
        else:
            logits = seen + families[rng.integers(FAMILIES)] + noise(rng.uniform(0.2, 1.5))
            calibrated = truth.var() / logits.var()
            logits *= np.float32(calibrated * rng.lognormal(0, 0.3))
            logits += rng.normal(0, 0.15, n_classes).astype(np.float32)
        scores[index] = softmax(logits, axis=1)
    return scores, y


def greedy_selection(scores, y):
    return greedy_weights(scores[:, np.arange(len(y)), y])


def timed(repeats, function, *arguments):
    """The result, and the least wall and CPU time."""
    times = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        result = function(*arguments)
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return result, np.min(times, axis=0)


def log_loss(probabilities, y):
    return -np.log(probabilities[np.arange(len(y)), y].clip(1e-15), dtype=np.float64).mean()


def by_name(scores):
    return {f"m{index}": values for index, values in enumerate(scores)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=50)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--classes", type=int, nargs="+", default=[2, 5])
    parser.add_argument("--preset", default="default")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    n = options.rows
    print(f"{options.models} models, {n:,} rows and as many test rows, one thread, ", end="")
    print(f"best of {options.repeats}\n")
    print("| classes | greedy s | ours s | ratio | CPU ratio ", end="")
    print("| greedy log-loss | our log-loss | greedy keeps | ours keeps |")
    print("|---" * 9 + "|")
    for n_classes in options.classes:
        scores, y = synthetic_scores(options.models, 2 * n, n_classes, seed=0)
        known, unseen = np.ascontiguousarray(scores[:, :n]), scores[:, n:]
        fusion = FormulaFusion(preset=options.preset, random_state=0)
        fusion.fit(by_name(known[:3, :5000]), y[:5000])  # loads the compiled kernels
        weights, peer = timed(options.repeats, greedy_selection, known, y[:n])
        _, ours = timed(options.repeats, fusion.fit, by_name(known), y[:n])
        wall, cpu = ours / peer
        theirs = log_loss(np.tensordot(weights.astype(np.float32), unseen, 1), y[n:])
        loss = log_loss(fusion.predict_proba(by_name(unseen)), y[n:])
        print(
            f"| {n_classes} | {peer[0]:.2f} | {ours[0]:.2f} | {wall:.2f} | {cpu:.2f} "
            f"| {theirs:.4f} | {loss:.4f} | {np.count_nonzero(weights)} "
            f"| {len(fusion.formula_.learners)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
