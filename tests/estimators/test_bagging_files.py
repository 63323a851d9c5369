"""Bagging in model files, in fusion pools, and on the command line."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

from evoensemble import GPEnsembleClassifier, HeterogeneousBaggingClassifier, InputError, load, save
from evoensemble.cli._main import main
from evoensemble.estimators._files import as_stored, save_stored
from evoensemble.learners import C45
from evoensemble.model._holders import model_of
from tests.made_up import mixed_table

pytestmark = pytest.mark.filterwarnings("ignore::evoensemble.EvoensembleWarning")


def bagging(estimators=None, **settings):
    return HeterogeneousBaggingClassifier(estimators, **{"n_bags": 8, "random_state": 0} | settings)


def fusion(estimators):
    return GPEnsembleClassifier(estimators, cv=3, generations=1, random_state=0)


@pytest.mark.parametrize(
    ("model", "only_records"),
    [
        (bagging(cost_matrix=[[0, 1, 4], [1, 0, 1], [4, 1, 0]]), True),
        (bagging(preset="paper", cv=3), True),
        (bagging([C45(), "rda"]), True),
        (bagging([GaussianNB()], n_bags=2), False),
        (fusion("classic"), True),
        (fusion([bagging(["C45", "NaiveBayes"])]), True),
        (fusion([C45()]), True),
    ],
)
def test_a_saved_model_predicts_the_same(model, only_records, tmp_path):
    X, y = mixed_table()
    save(model.fit(X, y), tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert model.skipped_ == {}
    assert model.score(*mixed_table(500, seed=1)) > 0.55
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    for name in ("leaderboard_", "history_", "front_", "composition_"):
        if hasattr(model, name):
            pd.testing.assert_frame_equal(getattr(loaded, name), getattr(model, name))
    with zipfile.ZipFile(tmp_path / "model") as archive:
        assert any(name.startswith("estimators/") for name in archive.namelist()) != only_records


def test_our_own_estimators_get_the_users_frame_in_a_pool():
    X, y = mixed_table()
    (member,) = model_of(fusion([bagging(["C45"])]).fit(X, y)).predictors.values()
    assert member.estimator.feature_names_in_.tolist() == list(X)
    trees = [each.predictor.estimator for each in model_of(bagging([C45()]).fit(X, y)).members]
    assert any("colour = red" in str(tree) for tree in trees)


@pytest.fixture(scope="module")
def stored():
    return as_stored(bagging(["NaiveBayes"]).fit(*mixed_table()))


@pytest.mark.parametrize(
    "damage",
    [
        lambda committee: replace(committee, learners=committee.learners[1:]),
        lambda committee: replace(committee, members=(1,) * len(committee.members)),
        lambda committee: replace(committee, rule=None),
        lambda committee: replace(committee, rule=replace(committee.rule, bias=np.zeros(2))),
        lambda committee: replace(committee, rule=replace(committee.rule, floor=0.0)),
        lambda committee: replace(committee, rule=replace(committee.rule, weights=(1.0,))),
        lambda committee: replace(committee, rule=replace(committee.rule, costs=np.eye(2))),
    ],
)
def test_a_damaged_file_is_an_error(damage, stored, tmp_path):
    fitted = stored.fitted | {"_committee": damage(stored.fitted["_committee"])}
    save_stored(replace(stored, fitted=fitted), tmp_path / "model")
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path / "model")


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = mixed_table()
    X.assign(day=np.arange(150), grade=y).to_csv("rows.csv", index=False)

    def call(line, status=0):
        actual, output = main(line.split()), capsys.readouterr()
        assert actual == status, output.err
        return output

    return call


@pytest.mark.parametrize("flags", ["--time day", "--preset paper --folds 3 --size-weight 0"])
def test_the_commands_work_as_for_fusion(run, flags):
    screen = run(f"fit rows.csv --method bagging --bags 5 --jobs 1 -o m.evo {flags}").out
    printed = run("show m.evo").out
    assert all(word in printed for word in ("Members", "share", "kohavi_wolpert", "Estimate"))
    content, model = json.loads(run("show m.evo --json").out), load("m.evo")
    assert content["method"] == "bagging"
    assert content["members"] == model.members_
    assert len(model.members_) <= 5
    assert f"The model: {len(model.members_)} member" in screen
    predicted = run("predict m.evo rows.csv").out.split()
    assert predicted == ["prediction", *model.predict(pd.read_csv("rows.csv").iloc[:, :-1])]
    assert "accuracy" in run("evaluate m.evo rows.csv").out


@pytest.mark.parametrize(
    "flags",
    [
        "--bags 3",
        "--size-weight 0",
        "--method bagging --metric accuracy",
        "--method bagging --max-learners 2",
        "--method bagging --save-scores scores",
    ],
)
def test_a_flag_of_the_other_method_is_refused(run, flags):
    assert f"{flags.split()[-2]} applies only to --method" in run(f"fit rows.csv {flags}", 2).err
