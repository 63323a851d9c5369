"""The peer of the blend benchmarks. It needs only NumPy."""

import numpy as np

ROUNDS = 100
CHUNK = 4096  # rows; every model's share of them stays in the processor's cache


def greedy_weights(likelihoods):
    """Caruana's selection with replacement, on log-loss; the weights of the best round.

    `likelihoods` holds each model's probability of each row's true class, in float32.
    """
    n_models, n_rows = likelihoods.shape
    chunks = [
        np.add(likelihoods[:, start : start + CHUNK], np.float32(1e-15), order="C")
        for start in range(0, n_rows, CHUNK)
    ]
    sums = [np.zeros(chunk.shape[1], np.float32) for chunk in chunks]
    scratch = np.empty_like(chunks[0])
    counts, best, best_merit = np.zeros(n_models), None, -np.inf
    for size in range(1, ROUNDS + 1):
        merits = np.full(n_models, -n_rows * np.log(size))
        for chunk, summed in zip(chunks, sums, strict=True):
            trial = np.add(chunk, summed, out=scratch[:, : len(summed)])
            merits += np.log(trial, out=trial).sum(axis=1)
        choice = merits.argmax()
        counts[choice] += 1
        for chunk, summed in zip(chunks, sums, strict=True):
            summed += chunk[choice]
        if merits[choice] > best_merit:
            best, best_merit = counts / size, merits[choice]
    return best
