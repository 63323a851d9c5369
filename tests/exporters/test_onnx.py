"""Exported graphs, fed by hand as the manual says."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB

from evoensemble import (
    EvoensembleWarning,
    FormulaFusion,
    GPEnsembleClassifier,
    HeterogeneousBaggingClassifier,
    InputError,
    export,
    load,
)
from evoensemble.cli._main import main
from evoensemble.data._dates import PARTS
from evoensemble.data._rule import ColumnRule
from evoensemble.data._schema import Schema
from evoensemble.exporters import _learners, _onnx
from evoensemble.exporters._columns import features
from evoensemble.exporters._graph import Graph
from evoensemble.exporters._probes import probe_rows
from evoensemble.learners import C45, NaiveBayes
from evoensemble.learners._frozen._trees import Trees
from evoensemble.model._holders import model_of
from tests.made_up import mixed_table, noisy_scores, tiny_pool

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "storage" / "fixtures" / "v1"
ROWS = pd.read_csv(FIXTURES / "rows.csv")
NOT_CONVERTIBLE = {
    FIXTURES / "classic_members.evo",
    FIXTURES.parent / "v1-own-estimator" / "pipeline.evo",
}
CONVERTIBLE = sorted(set(FIXTURES.parent.glob("v1*/*.evo")) - NOT_CONVERTIBLE)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def run(path, rows):
    session, feeds = onnxruntime.InferenceSession(path), {}
    for each in session.get_inputs():
        if each.name == "X":
            feeds["X"] = np.asarray(rows, float)
        elif each.type == "tensor(string)":
            feeds[each.name] = rows[each.name].fillna("").to_numpy(object)
        elif each.name == "day":
            feeds["day"] = (pd.to_datetime(rows["day"]) - pd.Timestamp(0)).dt.total_seconds().values
        else:
            column = np.asarray(rows[each.name], float)
            feeds[each.name] = column[:, None] if len(each.shape) > column.ndim else column
    return session.run(None, feeds)


def assert_agrees(model, path, rows, fed=None):
    labels, probabilities = run(path, rows if fed is None else fed)
    np.testing.assert_allclose(probabilities, model.predict_proba(rows), atol=1e-5)
    assert labels.tolist() == model.predict(rows).tolist()


@pytest.mark.parametrize("file", CONVERTIBLE, ids=lambda file: file.stem)
def test_every_kind_of_model(file, path):
    model = load(file)
    export(model, path, data=ROWS)
    onnx.checker.check_model(path, full_check=True)
    assert_agrees(model, path, ROWS)
    assert [each.shape for each in run(path, ROWS[:0])] == [(0,), (0, len(model.classes_))]
    about = onnxruntime.InferenceSession(path).get_modelmeta().custom_metadata_map
    assert json.loads(about["classes"]) == model.classes_.tolist()


@pytest.mark.parametrize("labels", [[3, 5], [False, True], [1.0, 2.0], ["a\0b", "é\n'"]], ids=repr)
def test_an_array_is_one_matrix_and_labels_keep_their_type(labels, path):
    X = np.random.default_rng(0).normal(size=(60, 3))
    model = C45().fit(X, np.array(labels, type(labels[0]))[(X[:, 0] > 0).astype(int)])
    export(model, path, data=X)
    X[:2, 0] = np.nan, np.inf
    with pytest.warns(EvoensembleWarning, match="infinite"):
        assert_agrees(model, path, X)
    assert type(run(path, X)[0].tolist()[0]) is type(labels[0])
    assert run(path, X[:0])[1].shape == (0, 2)


def test_columns_may_be_named_like_anything_in_the_graph(path):
    X, y = mixed_table()
    X.columns = ["label", "v/1", "probabilities", "é\0\n"]
    model = NaiveBayes().fit(X, y)
    export(model, path, data=X)
    assert_agrees(model, path, X, X.rename(columns={"é\0\n": "é\\x00\\n"}))
    outputs = onnxruntime.InferenceSession(path).get_outputs()
    assert [each.name for each in outputs] == ["label.1", "probabilities.1"]


def test_usual_spellings_are_known_and_others_are_reported(path):
    model = load(FIXTURES / "default_pool.evo")
    with pytest.warns(EvoensembleWarning, match="'colour' has spellings such as ' rEd'"):
        export(model, path, data=ROWS.assign(colour=" rEd"))
    assert_agrees(model, path, ROWS.assign(colour=["RED", "Blue", None, "teal"] * 2))


@pytest.mark.parametrize(
    ("category", "gap"),
    [("", ""), ("None", None), ("NONE", None), ("NaN", np.nan), ("<NA>", pd.NA)],
)
def test_a_category_that_looks_like_a_gap_is_reported_with_a_marker_that_works(category, gap, path):
    X = pd.DataFrame({"kind": [category, "a", "b", "b"] * 10})
    model = NaiveBayes().fit(X, X["kind"] == category)
    with pytest.warns(EvoensembleWarning, match=f"'kind': the graph reads '{gap}'") as said:
        export(model, path)
    marker = re.search("gaps with '(.*)'", str(said[0].message))[1]
    rows = pd.DataFrame({"kind": [category, None]})
    assert model.predict(rows).tolist() == [True, False]
    assert_agrees(model, path, rows, rows.fillna(marker))
    assert f"{marker!r} if missing" in onnx.load(path).graph.input[0].doc_string


@pytest.mark.filterwarnings("error")
def test_any_gap_is_missing_among_ordinary_categories(path):
    X = pd.DataFrame({"kind": ["nil", "a", "b", "b"] * 10})
    export(model := NaiveBayes().fit(X, X["kind"] == "nil"), path)
    gaps = np.array(["", None, np.nan, pd.NA], object)
    theirs = onnxruntime.InferenceSession(path).run(None, {"kind": gaps})[1]
    np.testing.assert_allclose(theirs, model.predict_proba(pd.DataFrame({"kind": [None] * 4})))


@pytest.mark.parametrize("name", ["notations", "bagging"])
def test_a_model_with_notations_takes_numbers_in_the_units_that_it_names(name, path):
    model = load(FIXTURES.parent / "v2" / f"{name}.evo")
    rows = pd.read_csv(FIXTURES.parent / "v2" / "rows.csv")
    export(model, path, data=rows)
    said = {each.name: each.doc_string.split(";")[0] for each in onnx.load(path).graph.input}
    assert (said["weight"], said["arrival"]) == ("in kg", "in seconds")
    born = pd.Timestamp("1956-03-28 07:00", tz="America/Lima").timestamp()
    fed = {"weight": [19.5], "arrival": [(11 * 60 + 26) * 60], "postcode": "10001", "born": born}
    assert_agrees(model, path, rows[:1], pd.DataFrame(fed))


@pytest.mark.filterwarnings("error")
def test_made_up_rows_have_a_time_zone_if_the_fit_had_one(path):
    X = pd.DataFrame({"at": pd.date_range("2024-01-01 00:00+02:00", periods=40, freq="7h")})
    export(C45().fit(X, X["at"].dt.day > 5), path)


def test_every_part_of_a_date():
    schema, graph = Schema(("at",), True, {"at": ColumnRule("date", parts=PARTS)}), Graph(["at"])
    graph.output("parts", features(graph, schema), np.float64, len(PARTS))
    session = onnxruntime.InferenceSession(graph.finish("dates", {}).SerializeToString())
    seconds = np.append(np.arange(-2.3e9, 4.2e9, 86_399), [np.nan, 0])
    expected = schema.transform(pd.DataFrame({"at": seconds.astype("datetime64[s]")})).values
    np.testing.assert_array_equal(session.run(None, {"at": seconds})[0], expected)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_blend_takes_each_learners_scores(n_classes, path):
    scores, y = noisy_scores(200, n_classes, 3)
    model = FormulaFusion(preset="fast", random_state=0).fit(scores, y)
    export(model, path, data=np.stack(list(scores.values()), axis=1))
    assert_agrees(model, path, scores)
    if n_classes == 2:
        assert_agrees(model, path, {name: values[:, 1] for name, values in scores.items()})
    scores[model.formula_.learners[0]][0, 0] = np.nan
    assert np.isnan(run(path, scores)[1]).any(axis=1).tolist() == [True] + [False] * 199


def test_listed_classic_classifiers_convert_if_they_read_columns_alike(path):
    X, y = mixed_table(60)
    members = [("tree", C45()), ("bayes", NaiveBayes())]
    model = GPEnsembleClassifier(members, preset="paper-average", cv=2).fit(X, y)
    export(model, path)
    assert_agrees(model, path, X)
    with pytest.raises(InputError, match=r"'C45' \(it reads column 'day' in a way of its own"):
        export(load(FIXTURES / "classic_members.evo"), path)  # the dates were text to them


def test_bagging_with_costs(path):
    X, y = mixed_table(60)
    costs = [[0, 1, 1], [1, 0, 1], [30, 30, 0]]
    model = HeterogeneousBaggingClassifier("classic", n_bags=3, cost_matrix=costs, random_state=0)
    export(model.fit(X, y), path)
    assert_agrees(model, path, X)
    assert (model.predict(X) != model.classes_[model.predict_proba(X).argmax(axis=1)]).any()


def test_probes_have_gaps_unseen_categories_and_the_tables_scale():
    X, y = mixed_table()
    model = NaiveBayes().fit(X.assign(width=X["width"] * 10 + 5000), y)
    probes = probe_rows(model_of(model).schema, model_of(model).predictors.values())
    assert probes.isna().any().all()
    assert set(probes["colour"].dropna()) > {"red", "green", "blue"}
    assert 4900 < probes["width"].min() < 4995 < 5005 < probes["width"].max() < 5100
    assert set(model.predict(probes)) == set(y)


def test_wrong_missing_values_are_caught_and_the_old_file_stays(path, monkeypatch):
    right = _learners.CONVERTERS[Trees]
    monkeypatch.setitem(_learners.CONVERTERS, Trees, lambda trees, x: right(trees, x.filled(9)))
    path.write_text("old")
    with pytest.raises(InputError, match=r"probabilities.* made-up rows.*nothing was written"):
        export(load(FIXTURES / "default_pool.evo"), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_a_fault_that_only_the_given_rows_reach_is_caught(path, monkeypatch):
    model = load(FIXTURES / "default_pool.evo")

    def faulty(*given):
        values = features(*given)
        return values.equals(1.2345).choose(-3, values)

    monkeypatch.setattr(_onnx, "features", faulty)
    export(model, path)
    with pytest.raises(InputError, match="8 of 8 given rows"):
        export(model, path, data=ROWS.assign(width=1.2345))


def test_labels_that_ignore_the_costs_are_caught(path, monkeypatch):
    translate = _onnx.translate
    monkeypatch.setattr(
        _onnx, "translate", lambda *given, **more: translate(*given, **more)[:1] * 2
    )
    with pytest.raises(InputError, match="labels differ"):
        export(load(FIXTURES / "costs.evo"), path)
    assert not path.exists()


@pytest.mark.filterwarnings("ignore::evoensemble.EvoensembleWarning")
def test_what_cannot_convert_is_named(path):
    X, y = mixed_table(90)
    X["note"] = [f"a long remark, number {row}, typed by someone at a desk" for row in range(90)]
    model = GPEnsembleClassifier(tiny_pool(), preset="paper-average", cv=2).fit(X, y)
    with pytest.raises(InputError) as refusal:
        export(model, path)
    for words in ("'linear' (your own LogisticRegression)", "'bayes'", "free text in 'note'"):
        assert words in str(refusal.value)
    assert not path.exists()
    export(model, path.with_suffix(".sql"), data=X)


def test_mistakes_are_one_clear_error(path, monkeypatch):
    model = load(FIXTURES / "bagging.evo")
    with pytest.raises(InputError, match="not a GaussianNB"):
        export(GaussianNB(), path)
    with pytest.raises(NotFittedError):
        export(GPEnsembleClassifier(), path)
    with pytest.raises(InputError, match="no format 'pmml'"):
        export(model, path, format="pmml")
    with pytest.raises(InputError, match="has no formula"):
        export(model, path, format="sql")
    with pytest.raises(InputError, match="missing: 'width'"):
        export(model, path, data=ROWS.drop(columns="width"))
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r'pip install "\.\[onnx\]"'):
        export(model, path)
    assert not path.exists()


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("guarded.evo -o out.onnx --data rows.csv", 0, "Compared on 8 given rows"),
        ("guarded.evo -o out.txt --format python --data rows.csv", 0, "Wrote out.txt"),
        ("blend.evo -o out.sql --data scores.csv", 0, "Compared on 8 given rows"),
        ("blend.evo -o out.onnx --data rows.csv", 2, "width_"),
        ("guarded.evo -o out.txt", 2, "end the name in .onnx, .py or .sql"),
        ("guarded.evo -o guarded.evo --format onnx", 2, "already an input"),
        ("guarded.evo -o - --format sql", 2, "needs a file"),
        ("guarded.evo -o out.onnx --sep ;", 2, "--sep needs a --data file"),
    ],
)
def test_the_command(arguments, status, said, tmp_path, monkeypatch, capsys):
    shutil.copytree(FIXTURES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    blend = load("blend.evo")
    names = [(name, label) for name in blend.formula_.learners for label in blend.classes_]
    pd.DataFrame({f"{name}_{label}": ROWS[name] for name, label in names}).to_csv("scores.csv")
    assert main(["export", *arguments.split()]) == status
    assert said in "".join(capsys.readouterr())
    assert len(list(tmp_path.glob("out.*"))) == (status == 0)


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    page, names = (ROOT / "docs" / "export.md").read_text("utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    del sys.modules["formula"]
    assert names["labels"].tolist() == names["model"].predict(names["X"]).tolist()
    assert names["predicted"]["label"].tolist() == names["small"].predict(names["X"]).tolist()
    assert names["answers"]["label"].tolist() == [names["formula"].predict(names["scores"])]
    np.testing.assert_allclose(
        names["numbers"], names["regressor"].predict(names["patients"]), atol=1e-3
    )
