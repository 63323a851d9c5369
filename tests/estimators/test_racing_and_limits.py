import signal
import time
import warnings
from dataclasses import replace

import numpy as np
import pytest
from sklearn import clone
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

from evoensemble import EvoensembleWarning, GPEnsembleClassifier, HeterogeneousBaggingClassifier
from evoensemble.crossfit import _pacing, _workers
from evoensemble.crossfit._jobs import INTERRUPTED, RACED_OUT, Job
from evoensemble.data._splits import make_splits
from evoensemble.io._training_table import Columns
from evoensemble.io.predictions._read import Files, read_blend
from evoensemble.learners._named import POOLS
from evoensemble.learners._pools import resolve_pool
from evoensemble.training import _bagging as _bagging_run
from evoensemble.training import _fusion as _pool_fit
from evoensemble.training import _racing

X, Y = make_classification(1500, 6, n_informative=4, random_state=0)
POOL, CLASSIC = ["rda", "logit", "knn"], ["NaiveBayes", "DecisionStump", "OneR"]
MODELS = {
    "fusion": GPEnsembleClassifier(POOL, generations=2),
    "fusion-paper": GPEnsembleClassifier(POOL, preset="paper", generations=2),
    "bagging": HeterogeneousBaggingClassifier(CLASSIC, n_bags=12),
    "bagging-folds": HeterogeneousBaggingClassifier(CLASSIC, n_bags=12, cv=3),
    "bagging-paper": HeterogeneousBaggingClassifier(CLASSIC, preset="paper", n_bags=3),
}
every_method = pytest.mark.parametrize("name", MODELS)
quietly = pytest.mark.filterwarnings("ignore::evoensemble.EvoensembleWarning")


def model(name, **settings):
    return clone(MODELS[name]).set_params(random_state=0, **settings)


@pytest.fixture
def ran(monkeypatch):
    run, keys = Job.run, []
    monkeypatch.setattr(Job, "run", lambda job, table: keys.append(job.key) or run(job, table))
    return keys


@pytest.fixture
def judged(monkeypatch):
    """The rows that each race saw. `knn` always loses."""
    races = []
    monkeypatch.setitem(POOLS, "fast", lambda seed: resolve_pool(POOL))
    monkeypatch.setattr(_racing, "shortlist", lambda s, *_: races.append(len(s)) or POOL[:2])
    return races


def raced(**settings):
    return GPEnsembleClassifier(preset="fast", generations=2, random_state=0, **settings)


def test_the_loser_of_the_race_gets_one_fold_and_no_warning(ran, judged):
    with warnings.catch_warnings():
        warnings.simplefilter("error", EvoensembleWarning)
        fitted = raced().fit(X, Y)
    scores = fitted._scores
    assert (fitted.skipped_, judged) == ({"knn": RACED_OUT}, [300])
    assert [fold for name, fold in ran if name == "knn"] == [0]
    assert (scores.chose_pool == (scores.folds == 0)).all()
    assert fitted._summary.estimate_rows == 1200
    saved = {"a": scores, "b": replace(scores, names=("x", "y"), chose_pool=scores.folds == 1)}
    blend = read_blend(Files(None, ("a", "b"), saved, (), None), Columns(), {})
    blend.scores.check()
    assert (blend.scores.chose_pool == (scores.folds < 2)).all()


@pytest.mark.parametrize(
    ("settings", "n_rows"), [({"cv": 2}, 1500), ({"estimators": "fast"}, 1500), ({}, 200)]
)
def test_no_race_for_a_chosen_pool_or_folds_or_few_rows(settings, n_rows, judged):
    fitted = raced(**settings).fit(X[:n_rows], Y[:n_rows])
    assert (fitted.skipped_, fitted._scores.chose_pool, judged) == ({}, None, [])


@pytest.mark.parametrize(("enough", "held", "spent"), [(300, 300, 60), (500, 600, 300)])
def test_a_large_table_gets_fewer_folds(enough, held, spent, judged, monkeypatch):
    monkeypatch.setattr(_pool_fit, "_ENOUGH_ROWS", enough)
    monkeypatch.setattr(_pool_fit, "_ENOUGH_OF_A_CLASS", 100)
    fitted = raced().fit(X, Y)
    assert np.isfinite(fitted.oof_scores_["rda"][:, 0]).sum() == held
    assert judged == [fitted._scores.chose_pool.sum()] == [spent]
    assert fitted._summary.estimate_rows == held - spent


@pytest.mark.parametrize(("n_rare", "n_folds"), [(5, 1), (400, 3), (100, 5), (5000, 1)])
def test_rare_classes_bring_more_folds(n_rare, n_folds):
    y = np.repeat([0, 1], [250_000, n_rare])
    assert _pool_fit._enough_folds(make_splits(5, y, y, None, 0), y) == n_folds


@every_method
def test_a_generous_limit_changes_nothing_and_starts_no_process(name, ran, monkeypatch):
    free, free_jobs = model(name).fit(X[:200], Y[:200]), sorted(ran)
    ran.clear()
    monkeypatch.setattr(_workers.Process, "__init__", None)
    limited = model(name, time_limit=3600).fit(X[:200], Y[:200])
    np.testing.assert_array_equal(limited.predict_proba(X), free.predict_proba(X))
    assert (limited.estimate_, sorted(ran)) == (free.estimate_, free_jobs)


@quietly
@every_method
def test_a_limit_that_has_passed_still_gives_a_model(name):
    with pytest.warns(EvoensembleWarning, match="time limit"):
        fitted = model(name, time_limit=1e-9).fit(X[:300], Y[:300])
    assert len(fitted.skipped_) == 2
    assert fitted.score(X[300:], Y[300:]) > 0.6


@quietly
@pytest.mark.parametrize("cv", [None, TimeSeriesSplit(3)], ids=["shuffled", "in time"])
@pytest.mark.parametrize("name", ["fusion", "bagging", "bagging-paper"])
def test_a_table_too_large_for_the_limit_is_sampled(name, cv, monkeypatch):
    for module in (_pool_fit, _bagging_run):
        monkeypatch.setattr(
            module, "affordable_rows", lambda y, _, seed: _pacing.affordable_rows(y, 0.25, seed)
        )
    monkeypatch.setattr(_pacing, "_LEAST_SAMPLE", 1)
    monkeypatch.setattr(_pool_fit, "_HOPELESS", 0)
    with pytest.warns(EvoensembleWarning, match=r" [23]\d\d of 1,200 rows"):
        fitted = model(name, time_limit=3600, cv=cv).fit(X[:1200], Y[:1200], 1 + Y[:1200])
    assert fitted._summary.estimate_rows < 400
    assert fitted.score(X[1200:], Y[1200:]) > 0.6


def press_ctrl_c_at(monkeypatch, number):
    """From within the job of this number, which then never ends."""
    run, started = Job.run, []

    def run_or_press(job, table):
        started.append(job.key)
        if len(started) == number:
            signal.raise_signal(signal.SIGINT)
            while True:
                time.sleep(0.01)
        return run(job, table)

    monkeypatch.setattr(Job, "run", run_or_press)
    return started


@quietly
@pytest.mark.parametrize("number", [2, 8])
@every_method
def test_ctrl_c_leaves_a_usable_model_and_is_raised(name, number, monkeypatch):
    press_ctrl_c_at(monkeypatch, number)
    fitted = model(name)
    with pytest.raises(KeyboardInterrupt, match="can be used"):
        fitted.fit(X[:300], Y[:300])
    assert fitted.score(X[300:], Y[300:]) > 0.6
    assert set(fitted.skipped_.values()) <= {INTERRUPTED}
    assert number > 2 or len(fitted.skipped_) == 2
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_before_any_result_aborts(monkeypatch):
    press_ctrl_c_at(monkeypatch, 1)
    with pytest.raises(KeyboardInterrupt):
        (fitted := model("fusion")).fit(X, Y)
    assert not hasattr(fitted, "formula_")


@quietly
def test_ctrl_c_stops_a_whole_grid_search(monkeypatch):
    started = press_ctrl_c_at(monkeypatch, 3)
    search = GridSearchCV(model("fusion", estimators=[GaussianNB()]), {"generations": [0, 1]})
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, Y)
    assert [fold for _, fold in started].count(0) == 1
