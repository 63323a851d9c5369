"""Estimators on folders and Dask frames."""

import re
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.metrics import log_loss, root_mean_squared_error

from evoensemble import (
    GPEnsembleClassifier,
    GPEnsembleRegressor,
    HeterogeneousBaggingClassifier,
    InputError,
    export,
    load,
    report,
    save,
)
from tests.notices import notices  # noqa: F401

dd = pytest.importorskip("dask.dataframe")
pytestmark = [
    pytest.mark.usefixtures("client"),
    pytest.mark.filterwarnings("ignore::ResourceWarning"),
]
QUICK = {"features": "none", "cv": 2, "generations": 0, "sample_rows": 400, "random_state": 0}


def classifier(learners=("lgbm",), **settings):
    return GPEnsembleClassifier(list(learners), **QUICK | settings)


def rows_seen(text, name):
    return int(re.findall(rf"{name}[\w, ]* saw ([\d,]+)", text)[-1].replace(",", ""))


class Spy(DummyClassifier):
    """Keeps the rows that it is asked about, which over all the folds are the sample."""

    asked: ClassVar[list] = []

    def predict_proba(self, X):
        Spy.asked.append(np.asarray(X)[:, 1])
        return super().predict_proba(X)


def test_a_folder_sorted_by_its_target_teaches_more_than_a_sample(table, write, tmp_path, notices):  # noqa: F811
    rows, new = table(4000).drop(columns="amount"), table(2000, 1)
    rows.loc[7, "shop"] = "closed"
    folder = write(rows.sort_values("y"), tmp_path / "rows")
    settings = {"features": ["a * b"], "max_learners": 1}
    model = classifier(**settings).fit(folder, "y")
    alone = classifier(**settings).fit(rows[:400].drop(columns="y"), rows["y"][:400])
    chances = model.predict_proba(new)
    assert log_loss(new["y"], chances) < log_loss(new["y"], alone.predict_proba(new))
    assert 3500 < rows_seen(notices(), "lgbm") < 3700  # a tenth is held out
    assert "'shop' hold categories that the sample lacks, in 1 cell" in notices()
    assert model.note_.endswith("The estimate is that of a sample, 400 of the table's 4,000 rows.")

    save(model, tmp_path / "model.evo")
    np.testing.assert_array_equal(load(tmp_path / "model.evo").predict_proba(new), chances)
    export(model, tmp_path / "model.sql", whole=True)  # which runs the query, and compares
    odds = report.attributions(model, new[:3]).sum(axis=1)
    np.testing.assert_allclose(odds, np.log(chances[:3, 1] / chances[:3, 0]), atol=1e-6)


def test_a_lost_worker_changes_nothing(table, cluster, client):
    frame = dd.from_pandas(table(1300).drop(columns="amount"), 3)
    first = classifier().fit(frame.drop(columns="y"), frame["y"])

    class Killer(pytest.importorskip("distributed").SchedulerPlugin):
        victim = None

        def transition(self, key, start, finish, *_, **details):
            if finish == "memory" and "lesson" in key and not Killer.victim:
                Killer.victim = details["worker"]
                remove = cluster.scheduler.remove_worker
                cluster.loop.add_callback(remove, Killer.victim, stimulus_id="lost")

    cluster.scheduler.add_plugin(Killer(), name="killer")
    second = classifier().fit(frame, "y")
    cluster.scheduler.remove_plugin("killer")
    assert Killer.victim not in cluster.scheduler.workers
    np.testing.assert_array_equal(*(each.predict_proba(table(50, 1)) for each in (first, second)))


def test_a_rare_class_is_kept_and_keeps_its_share(table, write, tmp_path, notices):  # noqa: F811
    rows = table(5000).drop(columns="amount")
    rows.loc[4980:, "y"] = "rare"
    folder = write(rows, tmp_path / "rows")
    model = classifier().fit(folder, "y")
    assert model.classes_.tolist() == ["no", "rare", "yes"]
    assert model.predict_proba(table(2000, 1))[:, 1].mean() == pytest.approx(20 / 5000, rel=0.4)
    assert rows_seen(notices(), "lgbm") > 4000
    shares = rows["y"].value_counts(normalize=True)
    guessing = model.leaderboard_.set_index("name").loc["class shares", "log_loss"]
    assert guessing == pytest.approx(-shares @ np.log(shares), abs=0.02)  # unweighted: 0.85


def test_groups_stay_whole_across_partitions(table, write, tmp_path):
    rows = table(3000)[["a", "y"]].assign(client=np.arange(3000) % 200)
    folder = write(rows.assign(copy=rows["client"] + 0.5), tmp_path / "rows")
    samples = []
    for seed in (0, 1):
        Spy.asked.clear()
        classifier([("spy", Spy())], random_state=seed).fit(folder, "y", groups="client")
        first, second = Spy.asked[:2]
        assert not set(first) & set(second)
        assert pd.Series([*first, *second]).value_counts().tolist() == [15] * 27
        samples.append({*first, *second})
    assert samples[0] != samples[1]
    with pytest.raises(InputError, match="groups of 'client' are so large"):
        classifier(sample_rows=100).fit(folder, "y", groups="client")


@pytest.mark.parametrize("name", ["lgbm_shallow", "lgbm_log"])
def test_a_number_gains_from_the_bags(name, table):
    rows, new = (table(size, size).drop(columns="y") for size in (2500, 1000))
    rows, new = (each.assign(amount=np.exp(each["amount"] / 4)) for each in (rows, new))
    model = GPEnsembleRegressor([name], **QUICK).fit(dd.from_pandas(rows, 2), "amount")
    said = model.predict(new)
    assert root_mean_squared_error(new["amount"], said) < 0.9 * model.estimate_["rmse"]
    assert said.mean() == pytest.approx(new["amount"].mean(), rel=0.03)


def test_weights_and_constraints_hold_in_the_bags(table):
    rows = table(2500).drop(columns="amount").assign(w=lambda t: 1 + 3.0 * (t["y"] == "yes"))
    model = classifier(monotone={"a": 1}).fit(dd.from_pandas(rows, 2), "y", sample_weight="w")
    assert model.feature_names_in_.tolist() == ["a", "b", "shop"]
    mean = np.average(model.predict_proba(rows)[:, 1], weights=rows["w"])
    assert mean == pytest.approx(np.average(rows["y"] == "yes", weights=rows["w"]), abs=0.03)
    sweep = pd.DataFrame({"a": np.linspace(-3, 3, 200), "b": -1.0, "shop": "s1"})
    assert (np.diff(model.predict_proba(sweep)[:, 1]) >= -1e-12).all()


def test_a_small_table_gives_the_model_of_memory_and_lazy_answers(
    table, write, tmp_path, monkeypatch
):
    monkeypatch.setattr("evoensemble.io._folder._PIECE_CELLS", 100)
    monkeypatch.setattr("evoensemble.io._folder._SLICE_CELLS", 250)  # row groups come in slices
    rows = table(300).drop(columns="y")
    X, folder = rows.drop(columns="amount"), write(rows, tmp_path / "rows")
    model = GPEnsembleRegressor(["linear"], **QUICK).fit(folder, "amount")
    wanted = GPEnsembleRegressor(["linear"], **QUICK).fit(X, rows["amount"]).predict(X)
    pd.testing.assert_series_equal(
        model.predict(folder).compute(), pd.Series(wanted, name="prediction")
    )
    frame = dd.from_pandas(X, 3)
    bounds = model.predict_interval(
        frame.map_partitions(lambda part: part.loc[150:])
    ).compute()  # one partition is empty
    assert (bounds.columns.tolist(), bounds.index[0]) == (["lower", "upper"], 150)
    np.testing.assert_allclose(bounds, model.predict_interval(X[150:]))
    with pytest.raises(InputError, match="columns that the model needs are missing: 'b'"):
        model.predict(frame.drop(columns="b"))


def test_what_is_not_supported_is_said(table, write, tmp_path):
    folder = write(rows := table(30), tmp_path / "rows")
    for call, message in [
        (lambda: HeterogeneousBaggingClassifier().fit(folder, "y"), "bagging needs its rows"),
        (lambda: classifier().refit(folder, "y"), "refit needs its rows in memory"),
        (lambda: classifier().fit(folder, rows["y"]), "y must name a column"),
        (lambda: classifier().fit(folder / "part-0.parquet", "y"), "is not a folder"),
        (lambda: classifier(cv=[([0], [1])]).fit(folder, "y"), "cv cannot list"),
        (lambda: classifier().fit(folder, "y", "a"), ".parquet: column 'a' needs weights"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_nets_are_averaged_and_exported(table, tmp_path, notices):  # noqa: F811
    rows = table(700).drop(columns="y")
    model = GPEnsembleRegressor(["net"], **QUICK | {"sample_rows": 100})
    model.fit(dd.from_pandas(rows, 2), "amount")
    assert rows_seen(notices(), "net") > 150
    save(model, tmp_path / "model.evo")
    np.testing.assert_array_equal(load(tmp_path / "model.evo").predict(rows), model.predict(rows))
    export(model, tmp_path / "model.onnx", data=rows[:50])  # which runs it, and compares


def test_a_rare_class_of_two_is_still_learnt(table):
    rows = table(60_000).drop(columns=["amount", "shop"])
    rows["y"] = np.random.default_rng(1).random(len(rows)) < np.exp(1.2 * rows["a"] - 7)
    model = classifier(["logit"], sample_rows=4000).fit(dd.from_pandas(rows, 2), "y")
    assert model.estimate_["roc_auc"] > 0.7
    assert model.predict_proba(rows)[:, 1].mean() == pytest.approx(rows["y"].mean(), rel=0.25)


def test_the_sample_is_not_drawn_by_a_column_of_the_same_seed():
    rows = pd.DataFrame({"a": np.random.default_rng(0).random(4000)})
    model = GPEnsembleRegressor(["linear"], **QUICK)
    model.fit(dd.from_pandas(rows.assign(y=rows["a"] ** 2), 1), "y")
    assert model.predict(rows).mean() == pytest.approx(1 / 3, abs=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_the_formula_is_scaled_again_for_a_learner_that_grew(seed, table):
    rows, new = (table(size, size).drop(columns="y") for size in (12_000, 4000))
    rows, new = (each.assign(amount=np.exp(each["amount"].clip(-3, 3) / 3)) for each in (rows, new))
    model = GPEnsembleRegressor(["lgbm_poisson"], **QUICK)
    model.set_params(sample_rows=200, random_state=seed)
    said = model.fit(dd.from_pandas(rows, 2), "amount").predict(new)
    assert np.polyfit(said, new["amount"], 1)[0] == pytest.approx(1, abs=0.04)
    assert said.mean() == pytest.approx(new["amount"].mean(), rel=0.015)


def test_a_fault_outside_the_sample_keeps_the_samples_model(table, write, tmp_path, notices):  # noqa: F811
    rows = table(3000).drop(columns="y")
    rows.loc[2999, "amount"] = np.inf
    model = GPEnsembleRegressor(["lgbm"], **QUICK).fit(write(rows, tmp_path / "rows"), "amount")
    assert re.search(r"stopped learning from .*part-10.parquet: .*inf", notices())
    assert rows_seen(notices(), "lgbm") == 400
    assert model.score(rows[:-1], rows["amount"][:-1]) > 0.3


def test_probabilities_of_numbered_classes_can_be_written(table, tmp_path):
    rows = table(100).assign(y=lambda t: (t["y"] == "yes").astype(int))
    model = classifier(["logit"]).fit(X := rows[["a", "b"]], rows["y"])
    model.predict_proba(dd.from_pandas(X, 2)).to_parquet(tmp_path / "scores")
    np.testing.assert_allclose(
        pd.read_parquet(tmp_path / "scores")["1"], model.predict_proba(X)[:, 1]
    )
