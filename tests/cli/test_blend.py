import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from evoensemble import Formula, load
from evoensemble.cli._main import main

CLASSES = ["01", "=2", "cat"]
BLEND = "blend --labels labels.csv --target kind --id id --preset fast --jobs 1"
FILES = "--oof oof_rf.csv oof_svm.csv --test test_rf.csv test_svm.csv"


@pytest.fixture
def run(capsys):
    def call(line):
        return main(line.split()), *capsys.readouterr()

    return call


@pytest.fixture(autouse=True)
def test_scores(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    y, ids = rng.integers(3, size=300), [f"{row:03d}" for row in range(300)]
    features = {f"x{code}": (y == code) + rng.normal(0, 0.5, 300) for code in range(3)}
    table = pd.DataFrame({"id": ids, "day": rng.permutation(300), **features})
    table.assign(kind=np.array(CLASSES)[y])[:240].to_csv("labels.csv", index=False)
    scores = {}
    for name in ("rf", "svm"):
        p = softmax(1.5 * np.eye(3)[y] + rng.normal(size=(300, 3)), axis=1)
        frame = pd.DataFrame(p, pd.Index(ids, name="id"), CLASSES)
        frame[:240].sample(frac=1, random_state=0).to_csv(f"oof_{name}.csv")
        frame[240:].to_csv(f"test_{name}.csv")
        scores[f"oof_{name}"] = p[240:]
    return scores


def test_the_submission_is_the_printed_formula_on_the_test_files(run, test_scores):
    status, out, err = run(f"{BLEND} {FILES} -o out.csv --save blend.evo --json")
    assert (status, err) == (0, "")
    summary, written = json.loads(out), pd.read_csv("out.csv", dtype={"id": str})
    assert list(written) == ["id", "prediction", "01", "'=2", "cat"]
    assert list(written["id"]) == [str(row) for row in range(240, 300)]
    assert (summary["models"], summary["rows"]) == (["oof_rf", "oof_svm"], 240)
    assert summary["estimate"]["accuracy"] > 0.75
    expected = Formula.parse(summary["formula"]).evaluate(test_scores)
    np.testing.assert_allclose(written.iloc[:, 2:], expected, atol=1e-5)
    np.testing.assert_allclose(load("blend.evo").predict_proba(test_scores), expected)
    assert "blend --test" in run("predict blend.evo labels.csv")[2]


def test_without_an_output_file_the_submission_alone_goes_to_stdout(run):
    files = "--oof=oof_rf.csv --test test_rf.csv --oof oof_svm.csv --test test_svm.csv"
    status, out, err = run(f"{BLEND} {files}")
    assert (status, pd.read_csv(io.StringIO(out)).shape) == (0, (60, 5))
    assert all(heading in err for heading in ("Formula", "Leaderboard", "Estimate"))
    assert run(f"{BLEND} --oof oof_rf.csv oof_svm.csv")[1] == err
    _, out, err = run(f"{BLEND} {FILES} --json")
    assert json.loads(out)["output"] is None
    assert "not written" in err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        *[
            (f"{FILES} {flag} {name}", "already an input")
            for flag in ("-o", "--save")
            for name in ("labels.csv", "./oof_svm.csv", "test_svm.csv")
        ],
        ("--oof oof_rf.csv -o out.csv", "need --test"),
        ("--oof oof_rf.csv ./oof_rf.csv", "given twice"),
        ("--oof --json", "needs at least one file"),
        ("--oof absent.csv", "absent.csv"),
        ("--oof oof_rf.csv labels.csv", "labels.csv"),
        (f"{FILES} -o - --json", "standard output"),
        (f"{FILES} -o out.csv --metric nope", "nope"),
    ],
)
def test_refusals_write_nothing(run, flags, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = run(f"{BLEND} {flags}")
    assert (status, out) == (2, "")
    assert message in err.splitlines()[-1]
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


def test_what_fit_and_predict_write_can_be_blended(run):
    fit = "fit labels.csv --id id --time day --preset fast --jobs 1 --json"
    fitted = json.loads(run(f"{fit} -o model.evo --save-scores fit.scores")[1])
    again = json.loads(run("blend --oof fit.scores --preset fast --json")[1])
    assert again["estimate_rows"] == fitted["estimate_rows"]
    assert again["estimate"]["log_loss"] == pytest.approx(fitted["estimate"]["log_loss"], abs=0.05)
    assert run("predict model.evo labels.csv --proba -o own.csv")[0] == 0
    both = json.loads(run(f"{BLEND} --time day --oof fit.scores own.csv --json")[1])
    assert both["models"] == [*again["models"], "own"]


def test_hundreds_of_near_duplicates(run):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    margins = (2 * y - 1 + rng.normal(size=(3, 400))).repeat(80, axis=0)
    margins[::2] += rng.normal(0, 1e-4, (120, 400))
    pd.DataFrame(margins.T).add_prefix("m").assign(y=y).to_csv("wide.csv", index=False)
    status, out, err = run("blend --labels wide.csv --target y --oof wide.csv --preset fast --json")
    summary = json.loads(out)
    assert (status, err, len(summary["models"])) == (0, "", 240)
    assert len(summary["learners"]) <= 8
    assert summary["estimate"]["accuracy"] > 0.92
