"""`fit` and `predict` on folders as people have them."""

import shutil

import numpy as np
import pandas as pd
import psutil
import pytest

from evoensemble import load
from evoensemble.cli._main import main

FIT = ["--preset=fast", "--features=none", "--folds=2", "--sample-rows=300", "--id=id", "--jobs=1"]


@pytest.fixture(scope="module")
def rows(table):
    rows = table(1500).drop(columns="amount").sort_values(["y", "shop"], ignore_index=True)
    return rows.assign(id=2**60 + rows.index, a=rows["a"].astype("float32").astype(float))


@pytest.fixture(scope="module")
def home(rows, tmp_path_factory, cluster):
    """A folder split by the target, with what writers leave behind, and a model of it."""
    home = tmp_path_factory.mktemp("folders")
    for label, part in rows.groupby("y"):
        (folder := home / "rows" / f"y={label}").mkdir(parents=True)
        part = part.drop(columns="y")
        part[:200].astype({"a": "float32", "shop": "category"}).to_parquet(
            folder / "part-2.parquet"
        )
        part[200:].iloc[:, ::-1].to_parquet(folder / "part-10.parquet")
        pd.DataFrame({"other": []}).to_parquet(folder / "part-11.parquet")
    for name in ("_SUCCESS", "_metadata", ".part-2.parquet.crc"):
        (home / "rows" / name).write_text("not a table")
    on = f"--scheduler={cluster.scheduler_address}"
    assert main(["fit", f"{home}/rows", *FIT, "--target=y", on, f"-o{home}/model.evo"]) == 0
    return home


@pytest.fixture
def run(home, tmp_path, cluster, monkeypatch, capsys):
    shutil.copytree(home, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def call(*words, status=0):
        on = [f"--scheduler={cluster.scheduler_address}"] * (words[0] != "show")
        actual, said = main([*words, *on]), capsys.readouterr()
        assert actual == status, said.err
        return said.out + said.err

    return call


def test_predictions_go_to_a_file_or_a_folder(run, rows, tmp_path):
    assert "rows of the sample that the search did not see" in run("show", "model.evo")
    run("predict", "model.evo", "rows", "--proba", "-o", "all.csv")
    for _ in range(2):
        run("predict", "model.evo", "rows", "--proba", "-o", "parts")
    assert len(list((tmp_path / "parts").iterdir())) == 4
    model = load("model.evo")
    for written in (pd.read_csv("all.csv"), pd.read_parquet("parts")):
        assert written["id"].tolist() == rows["id"].tolist()
        assert written["prediction"].tolist() == model.predict(rows).tolist()
        np.testing.assert_allclose(written[["no", "yes"]], model.predict_proba(rows))
    assert (model.predict(rows) == rows["y"]).mean() > 0.75


@pytest.mark.parametrize("output", ["all.parquet", "parts"])
def test_a_late_fault_leaves_the_earlier_output(output, run, rows, tmp_path):
    run("predict", "model.evo", "rows", "-o", output)
    before, names = pd.read_parquet(output), sorted(tmp_path.iterdir())
    last = tmp_path / "rows/y=yes/part-10.parquet"
    last.write_bytes(b"PAR1" + bytes(3000) + last.read_bytes()[3004:])  # its footer is whole
    said = run("predict", "model.evo", "rows", "--proba", "-o", output, status=2)
    assert "part-10.parquet: the Parquet file is damaged" in said
    pd.testing.assert_frame_equal(pd.read_parquet(output), before)
    assert sorted(tmp_path.iterdir()) == names


def test_a_faulty_folder_names_the_file_and_the_cause(run, rows, tmp_path):
    odd, few = tmp_path / "rows/y=yes/z.parquet", rows[:5].drop(columns="y")
    for make, message in [
        (few.drop(columns="b").to_parquet, "z.parquet: it lacks the column 'b', which"),
        (few.assign(b="many").to_parquet, "z.parquet: column 'b' is"),
        (few.to_csv, "z.parquet: it is not Parquet"),
    ]:
        make(odd)
        assert message in run("fit", "rows", "--target=y", status=2)
        assert message in run("predict", "model.evo", "rows", status=2)
    odd.unlink()
    for words, message in [
        ("fit rows", "is split by 'y', so no column is its last"),
        ("fit rows --method bagging", "takes no folder"),
        ("predict model.evo rows -o rows/new.csv", "would become part of the table"),
        ("predict model.evo rows -o .", "holds other files"),
    ]:
        assert message in run(*words.split(), status=2)
    (tmp_path / "rows/_delta_log").mkdir()
    assert "is a Delta Lake table" in run("predict", "model.evo", "rows", status=2)


def test_its_own_cluster_listens_on_the_loopback_and_gives_the_same_model(home, rows, monkeypatch):
    from pyarrow import parquet

    def listening():
        return {each.laddr for each in psutil.Process().net_connections() if not each.raddr}

    before, during, read = listening(), set(), parquet.ParquetFile.iter_batches

    def spy(*arguments, **options):
        during.update(listening() - before)
        return read(*arguments, **options)

    monkeypatch.setattr(parquet.ParquetFile, "iter_batches", spy)
    assert main(["fit", f"{home}/rows", *FIT, "--target=y", f"-o{home}/again.evo"]) == 0
    assert {each.ip for each in during} == {"127.0.0.1"}
    first, again = (load(home / name).predict_proba(rows) for name in ("model.evo", "again.evo"))
    np.testing.assert_array_equal(first, again)
