"""Whole fits under a time limit, and after Ctrl-C."""

import itertools
import signal
import subprocess
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

from evoensemble import (
    EvoensembleWarning,
    FormulaFusion,
    GPEnsembleClassifier,
    HeterogeneousBaggingClassifier,
)
from evoensemble._budget import TimeBudget
from evoensemble.crossfit._jobs import ALL_ROWS, INTERRUPTED, OUT_OF_TIME
from evoensemble.data._dataset import Dataset
from evoensemble.data._given_scores import GivenScores
from evoensemble.learners._bagged import Bagged
from evoensemble.learners._boosting import shaped_trees
from evoensemble.learners._encoded_rows import EncodedRows
from evoensemble.learners._named import BY_NAME
from evoensemble.training._bagging import fit_bagging, open_bags
from evoensemble.training._fusion import fit_blend, fit_fusion
from evoensemble.training._options import BaggingOptions, BlendOptions, FusionOptions
from tests.fakes import FakeClock, FakeExecutor
from tests.made_up import noisy_scores

X, Y = make_classification(17_000, 6, n_informative=4, random_state=0)
SMALL, UNSEEN = (X[:300], Y[:300]), (X[16_000:], Y[16_000:])
POOL, CLASSIC = ["rda", "logit", "knn"], ["NaiveBayes", "DecisionStump", "OneR"]
METHODS = {
    "fusion": FusionOptions(estimators=POOL, features="none", generations=2),
    "fusion-paper": FusionOptions(estimators=POOL, preset="paper", generations=2),
    "bagging": BaggingOptions(estimators=CLASSIC, n_bags=12),
    "bagging-folds": BaggingOptions(estimators=CLASSIC, n_bags=12, cv=3),
    "bagging-paper": BaggingOptions(estimators=CLASSIC, preset="paper", n_bags=3),
}
every_method = pytest.mark.parametrize("name", METHODS)
pytestmark = pytest.mark.filterwarnings("ignore::evoensemble.EvoensembleWarning")


def fit(name, executor, seconds=None, data=SMALL, **settings):
    dataset, budget = Dataset.from_arrays(*data), executor.budget(seconds)
    options = replace(METHODS[name], random_state=0, **settings)
    if isinstance(options, BaggingOptions):
        return fit_bagging(dataset, options, budget, executor=executor)
    return fit_fusion(dataset, options, budget, executor=executor).model


def estimator(name, **settings):
    kind = HeterogeneousBaggingClassifier if "bagging" in name else GPEnsembleClassifier
    return kind(**vars(METHODS[name]) | {"random_state": 0} | settings)


def accuracy(model):
    return np.mean(model.target.decode(model.predict(UNSEEN[0]).decisions) == UNSEEN[1])


@cache
def unlimited(name):
    return fit(name, executor := FakeExecutor()), executor.started


def assert_same(first, second):
    np.testing.assert_array_equal(first.predict(UNSEEN[0]).values, second.predict(UNSEEN[0]).values)
    assert first.summary.estimate == second.summary.estimate


@every_method
def test_a_generous_limit_changes_nothing(name):
    free, free_jobs = unlimited(name)
    assert_same(fit(name, executor := FakeExecutor(), 3600), free)
    assert sorted(executor.started) == sorted(free_jobs)


@every_method
def test_a_limit_starts_no_process_for_built_in_learners(name, monkeypatch):
    free = unlimited(name)[0]
    monkeypatch.setattr(subprocess, "Popen", None)
    limited = estimator(name, time_limit=3600).fit(*SMALL)
    np.testing.assert_array_equal(limited.predict_proba(UNSEEN[0]), free.predict(UNSEEN[0]).values)
    assert limited.estimate_ == free.summary.estimate


class SeemsSlow(Bagged):
    def seconds_a_bag(self, features, n_classes):
        """By this guess 32 bags are affordable, but not within 20 seconds."""
        return 1.0


@pytest.mark.parametrize("cv", [None, 2])
def test_a_cache_and_a_limit_that_is_never_reached_change_nothing(tmp_path, cv):
    settings = {"cv": cv, "memory": tmp_path, "size_weight": 0, "n_bags": None}
    first, *others = (
        fit("bagging", FakeExecutor(), limit, estimators=[SeemsSlow("C45", "C45")], **settings)
        for limit in (None, None, 20)
    )
    for other in others:
        assert len(other.members) == len(first.members) > 1
        assert_same(other, first)


@every_method
def test_a_limit_that_has_passed_still_gives_a_model(name):
    with pytest.warns(EvoensembleWarning, match="time limit"):
        fitted = estimator(name, time_limit=1e-9).fit(*SMALL)
    assert len(fitted.skipped_) == 2
    assert fitted.score(*UNSEEN) > 0.6


@every_method
def test_a_slow_learner_is_left_out_and_the_limit_is_kept(name):
    *quick, slow = METHODS[name].estimators
    executor = FakeExecutor(dict.fromkeys(quick, 1) | {slow: 1000})
    with pytest.warns(EvoensembleWarning, match=f"left out learner '{slow}'") as notices:
        model = fit(name, executor, 300)
    assert (model.skipped, len(notices)) == ({slow: OUT_OF_TIME}, 1)
    assert executor.clock.now <= 300
    assert accuracy(model) > 0.6


@pytest.mark.parametrize("name", [name for name in METHODS if name != "bagging"])
def test_time_is_kept_back_for_the_refit(name):
    pool, free_jobs = METHODS[name].estimators, unlimited(name)[1]
    fit(name, free := FakeExecutor(dict.fromkeys(pool, 10)))
    limit, executor = 0.8 * free.clock.now, FakeExecutor(dict.fromkeys(pool, 10))
    model = fit(name, executor, limit)
    assert len(executor.started) < len(free_jobs)
    assert {n for n, fold in executor.started if fold == ALL_ROWS} == set(model.predictors) != set()
    assert (executor.clock.now <= limit, executor.stopped) == (True, [])


@pytest.mark.parametrize("name", ["fusion", "bagging"])
def test_an_overrun_is_reported(name):
    executor = FakeExecutor(dict.fromkeys(METHODS[name].estimators, 100))
    with pytest.warns(EvoensembleWarning, match="the time limit was overrun by"):
        assert accuracy(fit(name, executor, 10)) > 0.6


def seeming_slow(effort):
    return [replace(BY_NAME["rda"], effort=effort)]


@pytest.mark.parametrize("cv", [None, TimeSeriesSplit(3)], ids=["shuffled", "in time"])
@pytest.mark.parametrize("name", ["fusion", "bagging", "bagging-paper"])
def test_a_table_too_large_for_the_limit_is_sampled(name, cv):
    data = X[:16_000], Y[:16_000], 1 + Y[:16_000]
    with pytest.warns(EvoensembleWarning, match=r" (3,9|4,0)\d\d of 16,000 rows"):
        model = fit(name, FakeExecutor(), 3600, data, cv=cv, estimators=seeming_slow(10_000))
    assert 0 < model.summary.estimate_rows < 4_100
    assert accuracy(model) > 0.6


def test_a_sample_keeps_rare_classes_and_is_the_same_for_a_similar_limit():
    y = np.repeat([0, 1], [200_000, 15])
    large = Dataset.from_arrays(np.random.default_rng(0).random((len(y), 1)), y)

    def sample(share, dataset=large):
        learners = seeming_slow(1000)
        ten_bags = 10 * learners[0].expected_seconds(dataset.features, 2)
        budget = TimeBudget(share * ten_bags, FakeClock())
        bags, _ = open_bags(dataset, BaggingOptions(estimators=learners, random_state=0), budget)
        return bags.fitter.dataset

    assert np.bincount(sample(0.11).y).tolist() == [pytest.approx(25_000, rel=0.03), 15]
    assert sample(0.11).digest == sample(0.13).digest
    assert len(sample(1)) == len(sample(np.inf)) == len(large)
    assert len(sample(1e-9, large.take(np.arange(len(y))[-3000:]))) == 3000


@pytest.mark.parametrize("number", [2, 8])
@every_method
def test_ctrl_c_leaves_a_usable_model(name, number):
    model = fit(name, executor := FakeExecutor(ctrl_c_at=number))
    assert accuracy(model) > 0.6
    assert executor.stopped == [executor.started[number - 1]]
    assert set(model.skipped.values()) <= {INTERRUPTED}
    assert number > 2 or len(model.skipped) == 2


def pressing(number):
    """A pool that sends this process SIGINT during the fit of this number, and its fits."""
    fits = []

    class Presses(GaussianNB):
        def fit(self, X, y):
            fits.append(len(y))
            if len(fits) == number:
                signal.raise_signal(signal.SIGINT)
            return super().fit(X, y)

    return [Presses()], fits


@every_method
def test_an_estimator_raises_ctrl_c_once_it_is_fitted(name):
    fitted = estimator(name, estimators=pressing(5)[0])
    with pytest.raises(KeyboardInterrupt, match="can be used"):
        fitted.fit(*SMALL)
    assert fitted.score(*UNSEEN) > 0.6
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_before_any_result_aborts():
    fitted = estimator("fusion", estimators=pressing(1)[0])
    with pytest.raises(KeyboardInterrupt):
        fitted.fit(*SMALL)
    assert not hasattr(fitted, "formula_")


def test_ctrl_c_stops_a_whole_grid_search():
    pool, fits = pressing(3)
    search = GridSearchCV(estimator("fusion", estimators=pool), {"generations": [0, 1]})
    with pytest.raises(KeyboardInterrupt):
        search.fit(*SMALL)
    assert len(fits) <= 5 + 1 + 1  # the first candidate's folds, one of them twice, and its refit


SCORES, LABELS = noisy_scores()


def test_ctrl_c_leaves_a_usable_blend_and_is_raised():
    calls = itertools.count(1)

    def metric(y, probabilities):
        if next(calls) == 10:  # after those that find out its direction
            signal.raise_signal(signal.SIGINT)
        return np.mean(probabilities.argmax(axis=1) == y)

    blend = FormulaFusion(preset="paper", metric=metric, generations=50, random_state=0)
    with pytest.raises(KeyboardInterrupt, match="can be used"):
        blend.fit(SCORES, LABELS)
    assert len(blend.history_) <= 2
    assert blend.score(SCORES, LABELS) > 0.6
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def blend(budget, **settings):
    options = BlendOptions(random_state=0, **settings)
    return fit_blend(GivenScores.from_arrays(SCORES, LABELS), options, budget).summary


def test_a_blend_keeps_time_back_from_its_search():
    short, ample = (blend(TimeBudget(seconds, FakeClock()), generations=2) for seconds in (0.1, 1))
    assert len(short.history.get("generation", ())) < len(ample.history["generation"])
    assert 0 < short.estimate_rows < ample.estimate_rows


def test_a_blend_ends_within_its_limit_with_an_estimate():
    clock = FakeClock(tick=1)
    summary = blend(TimeBudget(100, clock), preset="paper", generations=1000, population_size=20)
    assert 1 < len(summary.history["generation"]) < 50
    assert summary.estimate_rows > 0
    assert clock.now <= 110


def test_a_blend_whose_limit_has_passed_is_usable():
    fitted = FormulaFusion(time_limit=1e-9, random_state=0).fit(SCORES, LABELS)
    assert len(fitted.history_) <= 1
    assert fitted.score(SCORES, LABELS) > 0.6


def test_the_trees_that_size_intervals_stop_when_their_time_is_up():
    rows = EncodedRows(X[:500].astype(np.float32), X[:500, 0] * X[:500, 1], np.ones(500), 1, 0)
    hurried, patient = (
        len(shaped_trees(rows, out_of_time=budget.expired)[0].roots)
        for budget in (TimeBudget(2.5, clock=FakeClock(tick=1)), TimeBudget())
    )
    assert hurried < 16 < 50 < patient
