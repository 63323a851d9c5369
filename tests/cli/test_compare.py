import json
import subprocess
import sys
import time

import pandas as pd
import pytest

from evoensemble.cli import _compare
from evoensemble.cli._main import main
from evoensemble.studies._compare import METHODS, USUAL_METHODS
from tests.made_up import mixed_table

CHEAP = ["--methods", "logitboost, adaboost-svm", "--runs", "2", "--jobs", "1"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["a.csv", "b.csv.gz"]):
        X, y = mixed_table(90, seed)
        X.assign(site=X.index // 5, grade=y).to_csv(name, index=False)
    return tmp_path


def test_two_sets_give_results_a_report_and_a_figure(folder, capsys):
    assert main(["compare", "a.csv", "b.csv.gz", "-o", "new/out", *CHEAP]) == 0
    assert "with Holm" in capsys.readouterr().out
    results = pd.read_csv("new/out/results.csv")
    assert results.groupby("dataset").size().to_dict() == {"a": 4, "b": 4}
    assert "(comparison.png)" in (folder / "new/out/report.md").read_text()
    assert (folder / "new/out/comparison.png").read_bytes().startswith(b"\x89PNG")


def test_without_matplotlib_the_rest_is_written(folder, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert main(["compare", "a.csv", "-o", "out", *CHEAP]) == 0
    assert 'pip install ".[plot]"' in capsys.readouterr().err
    written = {path.name for path in (folder / "out").iterdir()}
    assert written == {"results.csv", "report.md", "settings.json"}
    assert ".png" not in (folder / "out/report.md").read_text()


def test_column_flags_reach_the_data(capsys):
    def accuracy(*flags):
        assert main(["compare", "a.csv", "--json", *CHEAP, *flags]) == 0
        return json.loads(capsys.readouterr().out)["results"][0]["accuracy"]

    pd.read_csv("a.csv").eval("leak = grade").to_csv("a.csv", index=False)
    assert accuracy("--target", "grade", "--group", "site") == 1
    assert accuracy("--target", "grade", "--drop", "leak", "--categorical", "site") < 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "missing.csv"),
        (["a.csv", "a.csv"], "two data sets are named 'a'"),
        (["a.csv", "--methods", "forest"], "unknown method 'forest'"),
        (["a.csv", "--drop", "nope"], "--drop"),
        (["a.csv", "--jobs", "0"], "n_jobs"),
        (["a.csv", "-o", "a.csv"], "is a file"),
    ],
)
def test_a_mistake_is_one_line(arguments, message, capsys):
    assert main(["compare", *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_the_help_lists_the_methods():
    listed = _compare.command.epilog.partition(":\n")[2].replace(",", " ").split()
    assert {name.rstrip("*") for name in listed} == {*METHODS, "learner:NAME"}
    assert [name[:-1] for name in listed if name.endswith("*")] == list(USUAL_METHODS)


def test_a_killed_comparison_resumes(folder):
    arguments = ["compare", "a.csv", "--methods", "logitboost", "--jobs", "1", "-o", "out"]
    with subprocess.Popen([sys.executable, "-m", "evoensemble", *arguments, "--runs", "9999"]) as p:
        while p.poll() is None and not (folder / "out/results.csv").exists():
            time.sleep(0.02)
        p.kill()
    saved = pd.read_csv("out/results.csv")
    assert main([*arguments, "--runs", str(len(saved) + 2)]) == 0
    results = pd.read_csv("out/results.csv")
    assert results["run"].tolist() == list(range(len(saved) + 2))
    pd.testing.assert_frame_equal(results[: len(saved)], saved)
