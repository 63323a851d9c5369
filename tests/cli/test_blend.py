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


def rewrite(name, change):
    frame = pd.read_csv(name, dtype={"id": str}).set_index("id")
    change(frame).to_csv(name)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("test_rf.csv", lambda frame: frame * 0 + 0.25, "same in every row"),
        ("test_rf.csv", lambda frame: 1 * frame.eq(frame.max(axis=1), axis=0), "holds labels"),
        ("test_rf.csv", lambda frame: frame.mul(np.arange(60) != 3, axis=0), "line 5"),
        ("oof_rf.csv", lambda frame: frame.mul(np.arange(240) != 3, axis=0), "all zero"),
    ],
)
def test_columns_that_are_not_scores_are_refused(run, name, change, message):
    rewrite(name, change)
    status, _, err = run(f"{BLEND} {FILES}")
    assert status == 2
    assert name in err
    assert message in err


def test_shrunken_test_scores_and_flawless_files_get_a_notice(run):
    rewrite("test_rf.csv", lambda frame: frame / 5)
    assert "varies by" in run(f"{BLEND} {FILES}")[2]
    labels = pd.read_csv("labels.csv", dtype=str).set_index("id")["kind"]
    (pd.get_dummies(labels) * 0.7 + 0.1).to_csv("oof_rf.csv")
    assert "in-sample" in run(f"{BLEND} --oof oof_rf.csv")[2]


def test_a_test_array_is_refused_where_the_class_order_is_in_doubt(run):
    rewrite("oof_rf.csv", lambda frame: frame[CLASSES[::-1]])
    np.save("test_rf.npy", pd.read_csv("test_rf.csv")[CLASSES[::-1]].to_numpy())
    status, _, err = run(f"{BLEND} --oof oof_rf.csv --test test_rf.npy")
    assert status == 2
    assert "not the sorted one" in err


@pytest.mark.parametrize(
    ("oof", "test"),
    [
        (["oof_C0.1.csv", "oof_C0.01.csv"], ["test_C0.01.csv", "test_C0.1.csv"]),
        (["oof_a.csv", "oof_lgb.csv"], ["test_lgb.csv", "test_b.csv"]),
        (["first.csv", "second.csv"], ["x.csv", "y.csv"]),
    ],
)
def test_swapped_test_files_are_told_by_their_names_or_headers(run, oof, test):
    sources = ("oof_rf", "oof_svm", "test_svm", "test_rf")
    for source, name in zip(sources, (*oof, *test), strict=True):
        prefix = f"{source.partition('_')[2]}_" if "first.csv" in oof else ""
        rewrite(f"{source}.csv", lambda frame, prefix=prefix: frame.add_prefix(prefix))
        Path(f"{source}.csv").rename(name)
    status, _, err = run(f"{BLEND} --oof {' '.join(oof)} --test {' '.join(test)}")
    assert status == 2
    assert "in the order of the out-of-fold files" in err
