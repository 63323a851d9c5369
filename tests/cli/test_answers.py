"""The screen of `fit`, and the commands that say what drives a model, why, and what to do."""

import contextlib
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score

from evoensemble import load, report
from evoensemble.cli._main import main
from evoensemble.io import _chunks, _delimited

FIT = "fit train.csv --id id --folds 2 --jobs 1 --monotone debt:ratio:+"
MODELS = {
    "m": "--preset fast --metric average_precision",
    "glass": "--preset glass --features none",
    "bags": "--method bagging --bags 3",
}


def customers(n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 2)).round(2), columns=["debt:ratio", "noise"])
    X["=plan"] = rng.choice(["basic", "plus"], n_rows)
    risk = 2.5 * X["debt:ratio"] + 2 * (X["=plan"] == "basic") - 1.5 + rng.logistic(size=n_rows)
    ids = [f"{row:04d}" for row in range(n_rows)]
    return X.assign(id=ids, country="NZ", left=np.where(risk > 0, "yes", "no"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("answers")
    for name, table in {
        "train": customers(),
        "new": customers(300, 1),
        "few": customers(30, 2),
    }.items():
        table.to_csv(path / f"{name}.csv", index=False)
    customers().query("left == 'no'").to_csv(path / "loyal.csv", index=False)
    for name, flags in MODELS.items():
        with contextlib.chdir(path), contextlib.redirect_stdout(io.StringIO()) as screen:
            assert main(f"{FIT} {flags} -o {name}.evo".split()) == 0
        (path / f"{name}.txt").write_text(screen.getvalue(), "utf-8")
    return path


def frame(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


@pytest.mark.parametrize("name", MODELS)
def test_fit_prints_one_screen_of_held_out_figures(run, name):
    screen, model = Path(f"{name}.txt").read_text("utf-8"), load(f"{name}.evo")
    lines, board = screen.splitlines(), model.leaderboard_.set_index("name")
    assert len(lines) <= 25
    assert max(map(len, lines)) <= 100
    assert lines[0] == "Predicts left: yes or no. Learnt from 3 columns and 400 rows."
    rivals = {"this model": model.estimate_, "guessing": board.loc["class shares"]}
    rivals |= {} if name == "glass" else {"a linear model": board.loc["logit"]}
    for who, scores in rivals.items():
        (line,) = (each for each in lines if each.startswith(f"  {who}"))
        assert f"{scores['log_loss']:.4f}" in line
        assert f"{scores['accuracy']:.1%}" in line
    assert re.findall(r"(?m)^  (\S+) +#", screen) == ["debt:ratio", "=plan"]
    assert "never vary: 'country'" in screen.partition("Cautions")[2]
    assert main(lines[-2].replace("NEW_DATA", "few.csv").split()[2:]) == 0


def test_a_leak_is_the_first_caution(run):
    table = customers(80)
    table.assign(refund=table["left"] == "yes").to_csv("leak.csv", index=False)
    output = run(
        *f"{FIT} --target left --preset glass --features none".replace("train", "leak").split()
    )
    assert "given away by 'refund'" in output.out.partition("\nCautions")[2].splitlines()[1]
    assert "given away by 'refund'" in output.err


def test_show_has_the_rest(run):
    shown, content = run("show", "m.evo").out, json.loads(run("show", "m.evo", "--json").out)
    expected = report.importance(load("m.evo"))
    assert content["importance"] == expected.reset_index().to_dict("records")
    assert re.search(r"debt:ratio +{:.4f} +{:.4f}\n".format(*expected.iloc[0]), shown)
    assert (content["metric"], content["monotone"]) == ("average_precision", {"debt:ratio": 1})
    assert "a higher value of 'debt:ratio' never lowers the probability of yes" in shown
    assert "rda, knn  it cannot keep to a monotone constraint" in shown
    assert run("threshold", "m.evo").out.partition("\n\n")[0] in shown
    assert report.glass_box(load("glass.evo")) in run("show", "glass.evo").out


def test_an_effect_follows_the_constraint(run):
    curve = json.loads(run("show", "m.evo", "--effect", "debt:ratio", "--json").out)
    assert curve["outputs"] == sorted(curve["outputs"])
    assert curve["outputs"][0] < 0.1 < 0.9 < curve["outputs"][-1]
    basic, plus = report.effect(load("m.evo"), "=plan", "no")["probability"]
    shown = run("show", "m.evo", "--effect", "=plan", "--label", "no").out
    assert shown.endswith(f"  basic  {basic:.4f}\n  plus   {plus:.4f}\n")


@pytest.mark.parametrize("label", ["yes", "no"])
def test_reasons_come_in_chunks_and_stay_text(run, monkeypatch, label):
    monkeypatch.setattr(_chunks, "CHUNK_BYTES", 300)
    monkeypatch.setattr(_delimited, "_MOST_LINES", 4)
    written = frame(run("predict", "m.evo", "few.csv", "--reasons", 2, "--label", label).out)
    expected = report.reasons(load("m.evo"), customers(30, 2), 2, label)
    assert list(written) == ["id", "prediction", "reason_1", "reason_2"]
    assert written["id"].tolist() == customers(30, 2)["id"].tolist()
    assert written.iloc[:, 2:].to_dict() == expected.replace("^=", "'=", regex=True).to_dict()
    assert f"'=plan = basic {'raises' if label == 'yes' else 'lowers'}" in written.to_numpy()


def test_reasons_follow_a_samples_order(run):
    ids = customers(30, 2)["id"][::-1]
    pd.DataFrame({"id": ids, "left": "no"}).to_csv("sample.csv", index=False)
    plain = run("predict", "glass.evo", "few.csv", "--reasons", 1)
    like = frame(run("predict", "glass.evo", "few.csv", "--reasons", 1, "--like", "sample.csv").out)
    assert list(like) == ["id", "left", "reason_1"]
    assert like.to_numpy().tolist() == frame(plain.out)[::-1].to_numpy().tolist()
    assert "probability of 'yes'" in plain.err


@pytest.mark.parametrize(
    ("name", "aim", "label"),
    [
        ("m", "precision", "yes"),
        ("bags", "recall", "no"),
        ("glass", "share", "yes"),
        ("m", "value", "no"),
    ],
)
def test_predict_and_evaluate_obey_a_threshold(run, name, aim, label):
    Path("t.evo").write_bytes(Path(f"{name}.evo").read_bytes())
    said = run("threshold", "t.evo", f"--{aim}", 0.85, "--label", label).out
    expected = load(f"{name}.evo").set_threshold(**{aim: 0.85}, label=label)
    listed = json.loads(run("threshold", "t.evo", "--json").out)
    assert listed["thresholds"] == expected.thresholds_.to_dict("records")
    assert said.partition("\nSaved to t.evo")[0] in run("show", "t.evo").out
    written, truth = frame(run("predict", "t.evo", "new.csv", "--proba").out), customers(300, 1)
    flagged, true = written["prediction"] == label, truth["left"] == label
    assert flagged.equals(written[label].map(float) >= listed["threshold"]["value"])
    assert written["prediction"].tolist() == expected.predict(truth).tolist()
    scores = json.loads(run("evaluate", "t.evo", "new.csv", "--json").out)
    rates = precision_score(true, flagged), recall_score(true, flagged), flagged.mean()
    assert [scores["threshold"][k] for k in ("precision", "recall", "share")] == pytest.approx(
        rates
    )
    assert scores["accuracy"] == pytest.approx(np.mean(flagged == true))
    assert f"flags {rates[2]:.1%} of these rows" in run("evaluate", "t.evo", "new.csv").out


@pytest.mark.parametrize("name", MODELS)
def test_refit_learns_new_rows_and_categories_as_python_does(run, name):
    table = customers(200, 3).replace({"=plan": {"plus": "gold"}})
    table.to_csv("later.csv", index=False)
    run("threshold", f"{name}.evo", "--value", 0.3, "-o", "r.evo")
    expected = load("r.evo").refit(table.drop(columns="left"), table["left"])
    screen = run("refit", "r.evo", "later.csv", "--jobs", 1).out
    assert "200 rows" in screen
    assert "400 held-out rows of the earlier data" in screen
    assert "from a probability of 0.3." in screen
    np.testing.assert_array_equal(load("r.evo").predict_proba(table), expected.predict_proba(table))
    assert "gold" in run("show", "r.evo", "--effect", "=plan").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("threshold m.evo --share 0.000001", "the nearest is"),
        ("threshold m.evo --precision 80", "between 0 and 1"),
        ("threshold m.evo --value 0.3 --recall 0.8", "do not go together"),
        ("threshold m.evo --value 0.3 --label maybe", "'maybe' is not one of"),
        ("threshold m.evo --value 0.3 -o -", "standard output"),
        ("threshold m.evo -o other.evo", "nothing to save"),
        ("refit m.evo loyal.csv", "no row has the class 'yes'"),
        ("refit m.evo train.csv -o train.csv", "already an input"),
        ("refit train.csv m.evo", "not an evoensemble model"),
        ("predict m.evo few.csv --label yes", "--reasons"),
        ("predict m.evo few.csv --reasons 1 --label maybe -o new.csv", "'maybe' is not one of"),
        ("show m.evo --effect country", "left out of the fit"),
    ],
)
def test_a_mistake_is_named_and_changes_no_file(run, folder, line, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    output = run(*line.split(), status=2)
    assert (output.out, message in output.err.splitlines()[-1]) == ("", True), output.err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
