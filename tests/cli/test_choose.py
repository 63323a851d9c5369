import json

import numpy as np
import pytest

from evoensemble import load
from evoensemble.cli._main import main
from evoensemble.model._holders import model_of
from tests.made_up import mixed_table

FIT = "fit train.csv --preset fast --jobs 1 --folds 3 --id key --weight w --time day"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path, (X, y) = tmp_path_factory.mktemp("choose"), mixed_table(400)
    rng = np.random.default_rng(0)
    more = {"key": range(400), "w": rng.integers(1, 4, 400), "day": rng.permutation(400)}
    table = X.assign(**more, grade=y.mask(np.arange(400) == 7))
    table.to_csv(path / "train.csv", index=False)
    table.drop(columns="w").to_csv(path / "light.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(path)
        assert main(f"{FIT} --max-learners 2 -o two.evo".split()) == 0
        assert main(f"{FIT} --max-learners 1 -o one.evo".split()) == 0
    return path


@pytest.fixture
def run(folder, capsys, monkeypatch):
    monkeypatch.chdir(folder)
    capsys.readouterr()

    def call(line, status=0):
        actual, output = main(line.split()), capsys.readouterr()
        assert actual == status, output.err
        return output

    return call


def test_choosing_gives_the_model_that_a_fit_would(run):
    two = json.loads(run("show two.evo --json").out)
    menu = json.loads(run("show one.evo --json").out)["menu"]
    (point,) = (each["point"] for each in menu if each["expression"] == two["expression"])
    chosen = run(f"choose one.evo {point} train.csv --jobs 1 -o new.evo")
    assert len(two["learners"]) > 1
    assert "not the training data" not in chosen.err
    assert two["formula"].partition("\n")[0] in chosen.out
    assert f"\n  {point} *  " in run("show new.evo").out
    assert (
        run("predict new.evo train.csv --proba").out == run("predict two.evo train.csv --proba").out
    )
    assert model_of(load("new.evo")).roles == model_of(load("two.evo")).roles


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("one.evo 40 train.csv -o x.evo", "no point 40"),
        ("one.evo glass train.csv -o x.evo", "no point 'glass'"),
        ("one.evo 1 -o x.evo", "training data is needed"),
        ("one.evo 1 light.csv -o x.evo", "no column 'w'"),
        ("one.evo 1 train.csv -o train.csv", "already an input"),
        ("one.evo 1 train.csv -o -", "standard output"),
    ],
)
def test_mistakes_give_one_line(run, folder, line, message):
    assert message in run(f"choose {line}", status=2).err.splitlines()[-1]
    assert not (folder / "x.evo").exists()
