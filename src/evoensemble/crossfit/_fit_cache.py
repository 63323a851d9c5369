"""Keeping finished jobs in a cache, under keys that cover all they depend on."""

from functools import cached_property
from typing import Any

import joblib

from evoensemble._errors import notify
from evoensemble.crossfit._cache import Cache, digest_of
from evoensemble.crossfit._code import code_digest, definitions
from evoensemble.crossfit._jobs import Fitted, Job, Workload, is_built_in
from evoensemble.learners._protocol import Learner


class FitCache:
    def __init__(self, cache: Cache, workload: Workload) -> None:
        self._cache, self._workload = cache, workload
        self._learners: dict[int, tuple[Learner, str | None]] = {}

    def recall(self, job: Job) -> Fitted | None:
        entries, types = [], _own_types(job.learner)
        for key in self._keys(job):
            if (entry := self._cache.read(key, types)) is None:
                return None
            entries.append(entry)
        return job.from_entries(entries) if entries else None

    def store(self, job: Job, fit: Fitted) -> None:
        types = _own_types(job.learner)
        for key, forms in zip(self._keys(job), job.cache_entries(fit), strict=False):
            any(self._cache.write(key, form, types) for form in forms)

    def _keys(self, job: Job) -> list[tuple[Any, ...]]:
        """None at all for a learner that cannot be recognised again."""
        if id(job.learner) not in self._learners:
            self._learners[id(job.learner)] = job.learner, self._learner_digest(job.learner)
        if (digest := self._learners[id(job.learner)][1]) is None:
            return []
        return [(digest, *key) for key in job.cache_keys(self._workload)]

    def _learner_digest(self, learner: Learner) -> str | None:
        try:
            own = () if is_built_in(learner) else (self._source_digest, *_code_of(learner))
            return digest_of(self._data_digest, joblib.hash(learner, "sha1"), *own)
        except Exception:
            notify(
                f"learner {learner.name!r} is not cached: its settings cannot be compared between "
                "runs, as when they hold a lambda or a local class"
            )
            return None

    @cached_property
    def _data_digest(self) -> str:
        workload = self._workload
        features, values = workload.features, workload.features.values
        cells = (values.data, values.indices, values.indptr) if features.is_sparse else (values,)
        columns = values.shape, features.n_categories, features.names, features.monotone
        labels = workload.y, workload.weights, workload.n_classes
        texts = [(index, own.tolist()) for index, own in features.texts.items()]
        return digest_of(*cells, *columns, *labels, workload.seed, texts)

    @cached_property
    def _source_digest(self) -> str:
        source = self._workload.features.source
        if hasattr(source, "columns"):  # how a frame is laid out in memory must not matter
            source = [
                (
                    name,
                    repr(c.dtype),
                    c.to_numpy().tolist() if c.dtype.kind == "O" else c.to_numpy().copy(),
                )
                for name, c in source.items()
            ]
        return digest_of(joblib.hash(source, "sha1"), sorted(self._workload.config.items()))


def _own_types(learner: Learner) -> set[str]:
    named = [each for each in definitions(learner) if hasattr(each, "__name__")]
    return {f"{getattr(each, '__module__', '')}.{each.__name__}" for each in named}


def _code_of(learner: Learner) -> list[str]:
    return sorted(set(map(code_digest, definitions(learner))))
