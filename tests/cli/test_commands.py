import io
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from evoensemble import (
    Formula,
    GPEnsembleClassifier,
    HeterogeneousBaggingClassifier,
    load,
    read_table,
    save,
)
from evoensemble.cli._main import main
from evoensemble.data._forward import forward_splits
from evoensemble.model._holders import model_of
from evoensemble.storage._score_file import load_scores
from tests.made_up import mixed_table

QUICK = ("--preset", "fast", "--jobs", "1", "--folds", "3")


def table(n_rows=150, seed=0):
    X, y = mixed_table(n_rows, seed)
    ids = [f"{10**18 + row}" for row in range(n_rows)]
    return X.assign(key=ids, grade=y.map({"low": "01", "mid": "1", "top": "=top"}))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli")
    table().to_csv(path / "train.csv", index=False)
    table(300, seed=1).to_csv(path / "test.csv", index=False)
    (path / "empty.csv").touch()
    (path / "header.csv").write_text("a,b\n")
    assert main(["fit", f"{path}/train.csv", "--id", "key", "-o", f"{path}/m.evo", *QUICK]) == 0
    return path


def frame(text):
    return pd.read_csv(io.StringIO(text), dtype=str)


def test_show_prints_the_formula_and_the_estimate(run):
    shown = run("show", "m.evo").out
    assert shown.index("softmax(") < shown.index("Leaderboard") < shown.index("Estimate")
    content = json.loads(run("show", "m.evo", "--json").out)
    assert Formula.parse(content["formula"]) == load("m.evo").formula_
    assert Formula.parse(run("show", "m.evo", "--formula", "prefix").out) == load("m.evo").formula_
    assert content["estimate"] == load("m.evo").estimate_


@pytest.mark.parametrize(
    ("flags", "estimator"),
    [
        (
            "--preset fast --folds 2 --max-learners 2",
            GPEnsembleClassifier(preset="fast", cv=2, max_learners=2),
        ),
        (
            "--method bagging --pool classic --bags 4",
            HeterogeneousBaggingClassifier("classic", n_bags=4),
        ),
    ],
    ids=["fusion", "bagging"],
)
def test_the_command_and_the_estimator_give_the_same_model(run, flags, estimator):
    table().drop(columns="key").to_csv("plain.csv", index=False)
    flags += " --class-weight balanced --seed 7 --jobs 1 -o command.evo"
    run("fit", "plain.csv", *flags.split())
    estimator.set_params(class_weight="balanced", random_state=7, n_jobs=1)
    save(estimator.fit(*read_table("plain.csv")), "estimator.evo")
    assert Path("command.evo").read_bytes() == Path("estimator.evo").read_bytes()


def test_predict_keeps_ids_and_labels_as_written_and_agrees_with_evaluate(run):
    predicted, truth = frame(run("predict", "m.evo", "test.csv", "--proba").out), table(300, 1)
    assert list(predicted) == ["key", "prediction", "01", "1", "'=top"]
    assert predicted["key"].tolist() == truth["key"].tolist()
    np.testing.assert_allclose(predicted.iloc[:, 2:].astype(float).sum(axis=1), 1)
    accuracy = np.mean(predicted["prediction"].str.lstrip("'") == truth["grade"])
    assert json.loads(run("evaluate", "m.evo", "test.csv", "--json").out)["accuracy"] == accuracy
    assert accuracy > 0.65


def test_predict_takes_columns_in_any_order_without_target_or_id(run):
    table(300, 1)[["colour", "noise", "height", "width"]].to_csv("bare.csv", index=False, sep=";")
    expected = frame(run("predict", "m.evo", "test.csv").out)["prediction"]
    run("predict", "m.evo", "bare.csv", "-o", "out.csv")
    assert frame(Path("out.csv").read_text())["prediction"].tolist() == expected.tolist()


def test_an_unseen_label_is_an_error_with_a_notice(run):
    rows = table(300, 1)
    pd.concat([rows, rows.assign(grade="new")]).to_csv("new.csv", index=False)
    output = run("evaluate", "m.evo", "new.csv", "--json")
    before = json.loads(run("evaluate", "m.evo", "test.csv", "--json").out)
    assert json.loads(output.out)["accuracy"] == pytest.approx(before["accuracy"] / 2)
    assert "300 rows with a label that the model never saw" in output.err


def test_columns_with_roles_are_not_features(run):
    rows = table().assign(
        site=np.arange(150) // 5, w=np.arange(150) % 3 + 1, zone=np.arange(150) % 4
    )
    rows.to_csv("roles.csv", index=False)
    Path("costs.csv").write_text("true,=top,1,01\n1,4,0,3\n01,2,1,0\n=top,0,6,5\n")
    flags = (
        "--target Grade --group site --weight w --drop noise --categorical zone --costs costs.csv"
    )
    run("fit", "roles.csv", *flags.split(), "--save-scores", "s.scores", "-o", "r.evo", *QUICK)
    model, scores = load("r.evo"), load_scores("s.scores")
    assert model_of(model).schema.feature_names == ("width", "height", "colour", "zone")
    assert model_of(model).schema.categories[-1] == ("0", "1", "2", "3")
    assert "costs = [[0, 1, 2], [3, 0, 4], [5, 6, 0]]" in str(model.formula_)
    np.testing.assert_array_equal(scores.weights, rows["w"])
    assert (scores.folds.reshape(30, 5).std(axis=1) == 0).all()
    assert "cost" in json.loads(run("evaluate", "r.evo", "roles.csv", "--json").out)


def test_time_orders_the_rows_whatever_their_order_in_the_file(run):
    rows = table().assign(day=pd.date_range("2024-01-01", periods=150).strftime("%d/%m/%Y"))
    outputs = []
    for each in (rows, rows.sample(frac=1, random_state=0)):
        each.to_csv("time.csv", index=False)
        flags = ("--target", "grade", "--time", "day", "--save-scores", "t.scores", *QUICK)
        outputs.append(run("fit", "time.csv", *flags))
    assert outputs[0].out == outputs[1].out
    assert outputs[0].out.startswith("Predicts grade: one of 3 classes")
    assert "not saved" in outputs[0].err
    scores = load_scores("t.scores")
    assert scores.ordered
    assert scores.folds[0] == -1
    assert (np.diff(scores.folds) >= 0).all()


def test_forward_splits_keep_equal_times_and_groups_together():
    times, groups = np.repeat(np.arange(9), 7), np.arange(63) // 10
    splits = forward_splits(times, 4, groups)
    assert len(splits) > 2
    for train, test in splits:
        assert times[train].max() < times[test].min()
        assert not set(groups[train]) & set(groups[test])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit absent.csv", "absent.csv"),
        ("fit empty.csv", "empty"),
        ("fit header.csv", "no rows"),
        ("fit train.csv --target grad", "grade"),
        ("fit train.csv --group grade", "which is the target"),
        ("fit train.csv --drop size", "--drop"),
        ("fit train.csv --id key --weight colour", "line 2"),
        ("fit train.csv --id key --metric rmse", "rmse"),
        ("fit train.csv --id key --preset huge", "huge"),
        ("fit train.csv --id key --jobs 0", "jobs"),
        ("fit train.csv --id key --target width --task classification", "continuous"),
        ("fit train.csv --colour", "--colour"),
        ("fit train.csv -o ./train.csv", "already an input"),
        ("fit train.csv -o nowhere/m.evo", "does not exist"),
        ("predict m.evo test.csv -o m.evo", "already an input"),
        ("predict train.csv test.csv", "not an evoensemble model"),
        ("predict m.evo test.csv --id nope", "nope"),
        ("evaluate m.evo test.csv --target other", "other"),
        ("fit train.csv --id key --monotone width", "COL:+ or COL:-"),
        ("fit train.csv --id key --monotone width:+ --monotone width:-", "both directions"),
        ("fit train.csv --id key --monotone wdth:+", "did you mean 'width'"),
        ("threshold m.evo --share 0.1", "two classes"),
        ("show m.evo --effect width", "name one of the classes"),
        ("show", "MODEL"),
        ("shw m.evo", "shw"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(run, arguments, message):
    before = [Path(name).read_bytes() for name in ("train.csv", "m.evo")]
    output = run(*arguments.split(), status=2)
    assert (output.out, output.err.count("\n")) == ("", 1)
    assert message in output.err
    assert [Path(name).read_bytes() for name in ("train.csv", "m.evo")] == before


def test_an_interrupt_leaves_the_previous_model(run, monkeypatch):
    class Keyboard(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            signal.raise_signal(signal.SIGINT)

    before = Path("m.evo").read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Keyboard())))
    assert run("fit", "-", "-o", "m.evo", status=130).err == "error: interrupted\n"
    assert Path("m.evo").read_bytes() == before


def test_a_terminal_gets_progress_on_stderr(run, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    output = run("fit", "train.csv", "--id", "key", "--json", *QUICK)
    assert "Scoring" in output.err
    assert json.loads(output.out)["rows"] == 150


def test_help_does_not_import_the_numeric_stack():
    script = (
        "import sys; from evoensemble.cli._main import commands, main\n"
        "assert not any(main([*name.split(), '--help']) for name in ['', *commands.commands])\n"
        "assert not {'numpy', 'pandas', 'sklearn', 'numba', 'scipy'} & set(sys.modules)"
    )
    assert b"Usage:" in subprocess.check_output([sys.executable, "-c", script])


def test_a_closed_pipe_is_a_quiet_exit(folder):
    command = [sys.executable, "-m", "evoensemble", "predict", "m.evo", "-", "--proba"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=folder, **pipes) as process:
        process.stdin.write(table(5000).to_csv(index=False).encode())
        process.stdin.close()
        assert process.stdout.readline().startswith(b"key,prediction")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_evaluate_multiplies_an_arff_files_weights_by_the_column_as_fit_does(run, folder):
    head = "@relation r\n@attribute a numeric\n@attribute w numeric\n@attribute y {p,q}\n@data\n"
    rows = [(i % 7 + i % 2 * 3, 1 + i % 3, "pq"[i % 2], 1 + i % 5) for i in range(60)]
    (folder / "own.arff").write_text(
        head + "".join(f"{a},{w},{y},{{{v}}}\n" for a, w, y, v in rows)
    )
    (folder / "product.arff").write_text(
        head + "".join(f"{a},{w * v},{y}\n" for a, w, y, v in rows)
    )
    run("fit", "own.arff", "--weight", "w", "-o", "own.evo", *QUICK)
    own, product = (run("evaluate", "own.evo", f"{n}.arff", "--json") for n in ("own", "product"))
    assert json.loads(own.out) == json.loads(product.out)
