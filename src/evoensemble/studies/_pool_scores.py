"""A pool's scores on one split: computed once, and shared by every method that fuses them."""

import pickle
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from evoensemble._process_wide import one_thread
from evoensemble.crossfit._cache import Cache
from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.crossfit._jobs import as_read_by, checked_scores
from evoensemble.data._score_set import ScoreSet
from evoensemble.learners._pools import resolve_pool
from evoensemble.studies._table import StudyTable


@dataclass(frozen=True, eq=False)
class PoolScores:
    """Out-of-fold scores for the training rows, and the refitted learners' for the test rows."""

    train: ScoreSet
    test: ScoreSet
    sizes: np.ndarray  # of each refitted learner, in bytes

    def flipped(self) -> "PoolScores":
        """With the two classes' scores exchanged, which turns a margin's sign round."""
        train, test = (
            replace(side, scores=np.ascontiguousarray(side.scores[:, ::-1]))
            for side in (self.train, self.test)
        )
        return PoolScores(train, test, self.sizes)


def pool_scores(
    table: StudyTable, pool: str, seed: int, test_size: float = 0.3, folder: Path | None = None
) -> PoolScores:
    """From the cache in `folder`, if they are there."""
    cache, key = (
        Cache.of(folder),
        ("pool scores", table.digest, table.fitted_for, pool, seed, test_size),
    )
    if cache is not None and (entry := cache.read(key)) is not None:
        return PoolScores(*entry)
    scores = _computed(table, pool, seed, *table.split(test_size, seed))
    if cache is not None:
        cache.write(key, (scores.train, scores.test, scores.sizes))
    return scores


def _computed(
    table: StudyTable, pool: str, seed: int, rows: np.ndarray, held: np.ndarray
) -> PoolScores:
    dataset = table.training(rows)
    learners = resolve_pool(pool, seed=seed, target=dataset.target)
    dataset = as_read_by(learners, dataset)
    splits = dataset.splits(5 if pool in ("default", "fast") else 10, seed)
    with CrossFitter(dataset, splits, seed=seed) as fitter:
        train = fitter.score(learners)
        fitter.report_skipped(bool(names := train.names))
        predictors = fitter.refit([fitter.learners[name] for name in names]).values()
    unseen, n_outputs = dataset.schema.transform(table.rows(held)), dataset.target.n_outputs
    with one_thread():
        scores = np.array([checked_scores(each, unseen, n_outputs).T for each in predictors])
    if train.numeric_target is not None:
        scores = train.numeric_target.standardised(scores)
    test = replace(
        train,
        scores=np.ascontiguousarray(scores, np.float32),
        y=table.y[held],
        folds=np.zeros(len(held), np.int32),
        groups=None,
    )
    return PoolScores(train, test, np.array([size_in_bytes(each) for each in predictors]))


def size_in_bytes(model: object) -> float:
    """One measure for every kind of model: the length of its pickle, if it has one."""
    try:
        return float(len(pickle.dumps(model, protocol=5)))
    except (pickle.PicklingError, AttributeError, TypeError):
        return np.nan
