"""The made-up scores that every system gets, and the clock."""

import time
from dataclasses import replace

import numpy as np

from evoensemble.data._score_set import ScoreSet
from evoensemble.formula._machine import softmax
from evoensemble.metrics._metric import ACCURACY
from evoensemble.search.fusion._settings import PRESETS

LEARNERS = 10
SIZES = (1_000, 100_000, 1_000_000)
PAPER = replace(PRESETS["paper"], metric=ACCURACY)


def made_up_scores(n_rows, n_classes=2, n_learners=LEARNERS):
    """Probabilities from learners that see the true log-odds through ever more noise."""
    rng = np.random.default_rng(0)
    truth = 1.5 * rng.standard_normal((n_classes, n_rows), np.float32)
    y = (truth + rng.gumbel(size=truth.shape)).argmax(axis=0).astype(np.int32)
    scores = np.empty((n_learners, *truth.shape), np.float32)
    for index, spread in enumerate(np.linspace(1, 3, n_learners, dtype=np.float32)):
        scores[index] = softmax(truth + spread * rng.standard_normal(truth.shape, np.float32))
    names = tuple(f"m{index}" for index in range(n_learners))
    folds = (np.arange(n_rows) % 10).astype(np.int32)
    kinds = ("probability",) * n_learners
    return ScoreSet(scores, names, kinds, tuple(range(n_classes)), y, None, folds)


def warm_allocator():
    """After one large array is freed, glibc reuses memory instead of mapping fresh pages.

    NumPy's temporaries are then far cheaper, as they would be in any long-running process.
    """
    np.empty(30_000_000, np.uint8)


def timed(job, clock=time.process_time):
    started = clock()
    result = job()
    return clock() - started, result


def best_times(jobs, rounds, clock=time.process_time):
    """Each job's shortest time. They take turns, so that a slow spell hits them all."""
    return np.min([[timed(job, clock)[0] for job in jobs] for _ in range(rounds)], axis=0)
