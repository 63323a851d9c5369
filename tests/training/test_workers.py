"""Whole fits on many workers, which wait for nothing but a job's own inputs."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_classification

from evoensemble.crossfit._jobs import ALL_ROWS, RACED_OUT, Dropped, Fitted
from evoensemble.data._dataset import Dataset
from evoensemble.training._fusion import fit_fusion
from evoensemble.training._options import FusionOptions
from tests.fakes import FakeExecutor
from tests.features.planted import planted

OPTIONS = FusionOptions(preset="fast", generations=0, random_state=0)


def alone_and_with_many(X, y, options, seconds, stand_in=lambda job, workload: None):
    """The model, and the executor of 64 workers on which every job that is not needed fails."""

    def record(job, workload):
        outcomes[key(job)] = stand_in(job, workload) or job.run(workload)
        return outcomes[key(job)]

    def key(job):
        return job.key, job.added and job.added.values.tobytes()

    def fit(executor):
        return fit_fusion(dataset, options, executor.budget(), executor=executor).model

    outcomes, dataset = {}, Dataset.from_arrays(X, y)
    alone = fit(FakeExecutor(run=record))
    replay = lambda job, _: outcomes.get(key(job), Dropped("it was never needed"))  # noqa: E731
    model = fit(many := FakeExecutor(seconds, run=replay, n_workers=64))
    np.testing.assert_array_equal(model.predict(X).values, alone.predict(X).values)
    np.testing.assert_array_equal(model.summary.importance, alone.summary.importance)
    assert (model.skipped, model.summary.estimate) == (alone.skipped, alone.summary.estimate)
    return model, many


def test_without_features_a_fit_takes_as_long_as_its_longest_job():
    def stand_in(job, workload):
        if job.learner.name == "features":
            return Fitted((), "features", 0.0)
        if job.learner.name == "knn" and job.fold != ALL_ROWS:  # it knows nothing, and is dear
            return replace(fit := job.run(workload), result=np.full_like(fit.result, 0.5))

    seconds = dict.fromkeys(("features", "lgbm", "logit", "rda", "knn"), 10)
    table = make_classification(1500, 6, n_informative=4, random_state=0)
    model, many = alone_and_with_many(*table, OPTIONS, seconds, stand_in)
    assert model.skipped["knn"] == RACED_OUT.reason
    assert sorted(many.folds_of("knn")) == sorted(many.folds_of("features")) == [-1, 0, 1, 2, 3, 4]
    assert many.clock.now == pytest.approx(10)


def test_a_folds_learners_wait_only_for_its_own_features():
    options = replace(OPTIONS, estimators=["logit"], cv=2)
    seconds = {"features": 20, ("features", 1): 100, "logit": 30, ("logit", 1): 2}
    model, many = alone_and_with_many(*planted("ratio", 700), options, seconds)
    assert model.summary.refit["features"]
    assert many.clock.now == pytest.approx((100 + 2) / 2)
