"""A pool's scores on one split: computed once, and shared by every method that fuses them."""

import json
import pickle
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from threadpoolctl import threadpool_limits

from evoensemble._atomic import atomic_write
from evoensemble._errors import notify
from evoensemble._version import __version__
from evoensemble.crossfit._jobs import checked_scores
from evoensemble.crossfit._out_of_fold import out_of_fold_scores, refit
from evoensemble.data._score_set import ScoreSet
from evoensemble.data._splits import make_splits
from evoensemble.learners._pools import resolve_pool
from evoensemble.studies._dataset import Dataset, digest_of

_ARRAYS = ("scores", "y", "folds", "fit_seconds", "predict_seconds")


@dataclass(frozen=True, eq=False)
class Scored:
    """Out-of-fold scores for the training rows, and the refitted learners' for the test rows."""

    train: ScoreSet
    test: ScoreSet
    sizes: np.ndarray  # of each refitted learner, in bytes

    def flipped(self) -> "Scored":
        """With the two classes' scores exchanged, which turns a margin's sign round."""
        train, test = (
            replace(side, scores=np.ascontiguousarray(side.scores[:, ::-1]))
            for side in (self.train, self.test)
        )
        return Scored(train, test, self.sizes)


@dataclass(frozen=True, eq=False)
class Scoring:
    """Everything that a pool's scores depend on."""

    dataset: Dataset
    pool: str
    seed: int
    test_size: float = 0.3

    def path(self, cache: Path) -> Path:
        """Other data or settings give another name, so stale scores are never read."""
        parts: list[object] = [self.dataset.digest, self.pool, self.test_size, __version__]
        if self.pool in ("default", "fast", "best"):  # the others are fixed by their papers
            parts.append([learner.name for learner in resolve_pool(self.pool)])
        digest = digest_of(*parts)
        name = re.sub(r"[^\w-]", "_", self.dataset.name, flags=re.ASCII)[:40]
        return cache / self.pool.replace(":", "-") / f"{name}-{self.seed}-{digest}.npz"

    def scores(self, cache: Path | None) -> Scored:
        split = self.dataset.split(self.test_size, self.seed)
        if cache is None:
            return self._compute(*split)
        path = self.path(cache)
        with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile):  # absent or damaged
            return _read(path, self.dataset.groups_of(split[0]))
        scored = self._compute(*split)
        try:
            _write(path, scored)
        except OSError as error:  # a cluster's worker may not have this folder
            notify(f"the scores cannot be kept in {cache} ({error.strerror})")
        return scored

    def _compute(self, rows: np.ndarray, held: np.ndarray) -> Scored:
        dataset, seed = self.dataset, self.seed
        features, unseen = dataset.features((rows, held))
        y, groups, n_classes = dataset.y[rows], dataset.groups_of(rows), len(dataset.classes)
        learners = resolve_pool(self.pool, seed=seed)
        folds = make_splits(5 if self.pool in ("default", "fast") else 10, y, y, groups, seed)
        train, skipped = out_of_fold_scores(
            learners,
            features,
            y,
            dataset.classes.tolist(),
            weights=None,
            groups=groups,
            splits=folds,
            seed=seed,
            n_jobs=1,
        )
        kept = [learner for learner in learners if learner.name not in skipped]
        fitted = refit(kept, features, y, n_classes, weights=None, seed=seed, n_jobs=1)
        predictors = [fitted[name] for name in train.names]
        with threadpool_limits(1):
            scores = np.array([checked_scores(each, unseen, n_classes).T for each in predictors])
        test = replace(
            train,
            scores=np.ascontiguousarray(scores),
            y=dataset.y[held],
            folds=np.zeros(len(held), np.int32),
            groups=None,
        )
        return Scored(train, test, np.array([size_in_bytes(each) for each in predictors]))


def size_in_bytes(model: object) -> float:
    """One measure for every kind of model: the length of its pickle, if it has one."""
    try:
        return float(len(pickle.dumps(model, protocol=5)))
    except (pickle.PicklingError, AttributeError, TypeError):
        return np.nan


def _write(path: Path, scored: Scored) -> None:
    sides = {"train": scored.train, "test": scored.test}
    header = json.dumps({key: getattr(scored.train, key) for key in ("names", "kinds", "classes")})
    arrays = {f"{side}_{key}": getattr(sides[side], key) for side in sides for key in _ARRAYS}
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as stream:
        np.savez(stream, header=header, sizes=scored.sizes, **arrays)


def _read(path: Path, groups: np.ndarray | None) -> Scored:
    with path.open("rb") as stream, np.load(stream) as stored:
        header = json.loads(str(stored["header"]))
        shared: dict = {key: tuple(header[key]) for key in ("names", "kinds", "classes")}
        train, test = (
            ScoreSet(weights=None, **shared, **{key: stored[f"{side}_{key}"] for key in _ARRAYS})
            for side in ("train", "test")
        )
        sizes = stored["sizes"]
    train.check()
    test.check()
    return Scored(replace(train, groups=groups), test, sizes)
