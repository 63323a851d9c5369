"""Learners and folds that a fusion gives up however much time it has."""

import warnings
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from sklearn.datasets import make_classification

from evoensemble import EvoensembleWarning, GPEnsembleClassifier
from evoensemble._budget import TimeBudget
from evoensemble.crossfit._jobs import ALL_ROWS, RACED_OUT
from evoensemble.data._dataset import Dataset
from evoensemble.io._training_table import ColumnRoles
from evoensemble.io.predictions._read import Files, read_blend
from evoensemble.learners import _encode
from evoensemble.learners._named import BY_NAME
from evoensemble.search._holdout import outer_splits, usable_rows
from evoensemble.training._fusion import fit_fusion
from evoensemble.training._heats import LOST_ON_A_SAMPLE, NOTHING_LEFT
from evoensemble.training._options import FusionOptions
from evoensemble.training._sampling import own_splits
from tests.fakes import FakeExecutor


def table(n_rows):
    return Dataset.from_arrays(*make_classification(n_rows, 6, n_informative=4, random_state=0))


def raced(dataset, knn_knows=False, additive=(3,), **settings):
    """The fast pool, with quick stand-ins. `knn` knows nothing, but for the labels of some rows."""

    def run(job, workload):
        name = job.learner.name.split()[0]
        columns = {"lgbm": (0, 1, 2), "logit": additive, "rda": additive}.get(name)
        stand_in = replace(BY_NAME["rda"], columns=columns, most_rows=2000)
        fit = replace(job, learner=stand_in).run(workload)
        if name != "knn" or job.fold == ALL_ROWS:
            return fit
        scores = np.where(np.reshape(knn_knows, (-1, 1)), np.eye(2)[workload.y], 0.5)
        return replace(fit, result=np.float32(scores[workload.splits[job.fold][1]]))

    executor = FakeExecutor(run=run)
    options = FusionOptions(
        preset="fast", features="none", generations=0, random_state=0, **settings
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error", EvoensembleWarning)
        return *fit_fusion(dataset, options, TimeBudget(), executor=executor), executor


@pytest.fixture(scope="module")
def race():
    return raced(table(1500))


def test_the_loser_of_the_race_gets_one_fold_and_no_warning(race):
    model, scores, executor = race
    assert model.skipped["knn"] == RACED_OUT.reason
    assert executor.folds_of("knn") == [0]
    assert (scores.chose_pool == (scores.folds == 0)).all()
    assert (scores.chose_pool.sum(), model.summary.estimate_rows) == (300, 1200)


def test_a_blend_of_saved_scores_knows_the_rows_of_each_race(race):
    scores = race[1]
    other = replace(scores, names=tuple(map(str.upper, scores.names)), chose_pool=scores.folds == 1)
    blend = read_blend(Files(None, ("a", "b"), {"a": scores, "b": other}), ColumnRoles(), {})
    blend.given.scores.check()
    assert (blend.given.scores.chose_pool == (scores.folds < 2)).all()


@pytest.mark.parametrize(
    ("settings", "n_rows"), [({"cv": 2}, 1500), ({"estimators": "fast"}, 1500), ({}, 200)]
)
def test_no_race_for_a_chosen_pool_or_folds_or_few_rows(settings, n_rows):
    model, scores, _ = raced(table(n_rows), **settings)
    assert (model.skipped, scores.chose_pool, "knn" in scores.names) == ({}, None, True)


@pytest.mark.parametrize(("n_rows", "spent"), [(240_000, 9_600), (120_000, 24_000)])
def test_a_large_table_gets_fewer_folds(n_rows, spent):
    model, scores, _ = raced(dataset := table(n_rows))
    assert (scores.scored.sum(), scores.chose_pool.sum()) == (48_000, spent)
    assert 20_000 <= model.summary.estimate_rows <= 48_000 - spent
    usable = usable_rows(scores, 0)
    held = np.concatenate([rows for _, rows in outer_splits(usable)])
    assert (len(held), usable.chose_pool[held].any()) == (48_000 - spent, False)
    model, _, executor = raced(dataset, knn_knows=~scores.chose_pool)
    assert (model.skipped["knn"], executor.folds_of("knn")) == (LOST_ON_A_SAMPLE, [])
    assert set(model.skipped) <= {"knn", "logit", "rda"}


def test_slow_learners_never_run_where_an_additive_model_finds_all_there_is():
    model, scores, executor = raced(table(1500), additive=None)
    assert (model.skipped["knn"], executor.folds_of("knn")) == (NOTHING_LEFT, [])
    assert (scores.chose_pool == (scores.folds == 0)).all()


def test_a_huge_table_holds_out_a_tenth_and_is_not_refitted():
    y = np.arange(480_000) % 2
    X = np.random.default_rng(0).normal(size=(len(y), 4)) + y[:, None]
    model, scores, executor = raced(Dataset.from_arrays(X, y))
    assert (scores.scored.sum(), executor.folds_of("lgbm")) == (48_000, [0])
    assert model.summary.estimate["accuracy"] > 0.8


@pytest.mark.parametrize(("n_rare", "n_folds"), [(5, 1), (400, 3), (100, 5), (5000, 1)])
def test_rare_classes_bring_more_folds(n_rare, n_folds):
    y = np.repeat([0, 1], [250_000, n_rare])
    dataset = Dataset.from_arrays(np.random.default_rng(0).random((len(y), 1)), y)
    assert len(own_splits(dataset, 5, 0)) == n_folds


def test_a_folds_learners_share_an_encoding_and_score_as_they_do_alone():
    X, y = make_classification(120, 6, random_state=0)
    model = GPEnsembleClassifier(["logit", "rda"], preset="fast", cv=2, random_state=0)
    with mock.patch.object(_encode, "fit_encoding", wraps=_encode.fit_encoding) as fitted:
        together = model.fit(X, y).oof_scores_["rda"]
    assert fitted.call_count == 3  # two folds, and all rows
    assert (model.set_params(estimators=["rda"]).fit(X, y).oof_scores_["rda"] == together).all()
