from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from evoensemble.cli._main import main
from evoensemble.cli._reproduce import STUDY_NAMES
from evoensemble.learners._named import POOLS
from evoensemble.search.fusion._settings import PRESETS
from evoensemble.studies._reproduce import STUDIES
from evoensemble.studies._transfer import matrix_of

FILES = ("keel/ring.dat", "keel/iris.dat", "arff/iris.arff", "large/mfeat.csv")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Small made-up tables under the papers' file names. Only ring has two classes."""
    folder, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    for name in FILES:
        y = np.arange(60) % (2 if "ring" in name else 3)
        table = pd.DataFrame(rng.normal(1.5 * y, size=(4, 60)).T.round(2)).assign(label=y)
        labels = ",".join(map(str, np.unique(y)))
        header = "".join(f"@attribute x{column} real\n" for column in range(4))
        header = f"@relation r\n{header}@attribute label {{{labels}}}\n@data\n"
        (folder / name).parent.mkdir(exist_ok=True)
        header = "a,b,c,d,label\n" if name.endswith(".csv") else header
        (folder / name).write_text(header + table.to_csv(index=False, header=False))
    return folder


@pytest.fixture
def run(data, tmp_path, monkeypatch, capsys):
    for name, settings in PRESETS.items():
        monkeypatch.setitem(PRESETS, name, replace(settings, generations=2, population_size=12))
    for name in [name for name in POOLS if name.startswith("homogeneous")]:
        monkeypatch.setitem(POOLS, name, lambda seed, pool=POOLS[name]: pool(seed)[:2])

    def call(study, *flags, folder=data, status=0):
        arguments = [study, "--data", folder, "-o", tmp_path, "--cache", data / "cache", *flags]
        assert main(["reproduce", "--jobs", "1", "--runs", "1", *map(str, arguments)]) == status
        return capsys.readouterr()

    return call


def test_the_command_offers_every_study():
    assert tuple(STUDIES) == STUDY_NAMES


def test_fusion(run, tmp_path):
    shown = run("fusion")
    assert "going on with 2 of the 40 sets" in shown.err
    assert "2 data sets with 1 split of each (the paper has 40 with 10)" in shown.out
    assert "85.75 (12.21)" in shown.out
    assert {path.stem[-1] for path in tmp_path.glob("figure-*.png")} == set("346")
    results = pd.read_csv(tmp_path / "results.csv")
    assert set(results.query("flipped")["dataset"]) == {"ring"}
    averages = results.query("dataset == 'ring' and method == 'paper-average'")
    plain, flipped = averages.groupby("flipped")["accuracy"].mean()
    assert plain > 0.8
    assert flipped == pytest.approx(1 - plain, abs=1e-5)
    assert run("fusion").out == shown.out


def test_a_formula_transferred_to_its_own_set_scores_the_same(run, data, tmp_path):
    assert "48.81" in run("transfer", "--quick", folder=data / "keel").out
    results = pd.read_csv(tmp_path / "results.csv")
    for measure in ("accuracy", "macro_f1"):
        own = results.query("method == 'paper' and fitness == @measure and not flipped")[measure]
        assert np.diagonal(matrix_of(results, measure, False)) == pytest.approx(100 * own.values)


def test_homogeneous_searches_share_one_split(run, tmp_path):
    assert "rf, published" in run("homogeneous", "--runs", 2).out
    averages = pd.read_csv(tmp_path / "results.csv").query("method == 'paper-average'")
    assert averages.groupby(["pool", "flipped"])["roc_auc"].nunique().tolist() == [1] * 12


def test_objects_names_its_stand_in_and_takes_any_file(run, data):
    shown = run("objects", "--set", data / "keel/ring.dat").out
    assert "from ring instead" in " ".join(shown.split())


def test_bagging_separates_searched_from_test_errors(run, tmp_path):
    assert "Diversity" in run("bagging").out
    results = pd.read_csv(tmp_path / "results.csv").set_index("method")
    alone = results[results.index.str.startswith("homogeneous")]
    assert alone.loc["homogeneous, picked", "searched"] == alone["searched"].min()
    assert results.loc[["paper, 0.01", "default"], ["test", "estimate"]].lt(0.4).all(axis=None)


def test_another_studys_folder_is_refused(run):
    run("objects", "--set", "mfeat", "--quick")
    assert "another study" in run("fusion", status=2).err


@pytest.mark.parametrize(
    ("flags", "folder", "message"),
    [
        ([], "nowhere", "is not a folder"),
        ([], "arff", "where to get the data"),
        (["--set", "iris", "--set", "nope"], "keel", "'nope.dat'"),
    ],
)
def test_missing_data_is_one_line(run, data, flags, folder, message):
    (line,) = run("fusion", *flags, folder=data / folder, status=2).err.splitlines()
    assert message in line
