import json
import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

from evoensemble import GPEnsembleClassifier, load, save
from evoensemble.cli._main import main
from evoensemble.io import _chunks, _delimited
from tests.made_up import mixed_table

FITTING_PACKAGES = ("search", "training", "crossfit", "studies", "learners.classic")
PREDICT = ["predict", "model.evo", "rows.csv", "--proba"]
# Permissions do not stop root, so the interpreter itself refuses to make or change a file.
READ_ONLY = """
import errno, os, sys

def refuse(event, arguments):
    if event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        raise OSError(errno.EROFS, "Read-only file system")

sys.addaudithook(refuse)
"""
AT_ONCE = "from evoensemble._jit import stop_deferring; stop_deferring()"
COMMAND = """
import json, sys
from evoensemble.cli._main import main

status = main()
kernels = {
    name: len(value.signatures)
    for module in list(sys.modules) if module.startswith("evoensemble.")
    for name, value in vars(sys.modules[module]).items() if getattr(value, "signatures", None)
}
print(json.dumps({"modules": list(sys.modules), "kernels": kernels}))
sys.exit(status)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, (X, y) = tmp_path_factory.mktemp("serving"), mixed_table()
    settings = {"cv": 2, "generations": 1, "population_size": 8, "random_state": 0}
    save(GPEnsembleClassifier(["logit"], **settings).fit(X, y), folder / "model.evo")
    X.rename_axis("row").to_csv(folder / "rows.csv")
    return folder


def run(folder, prelude=""):
    done = subprocess.run(
        [sys.executable, "-c", prelude + COMMAND, *PREDICT],
        cwd=folder,
        env=os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    *table, facts = done.stdout.splitlines()
    return table, done.stderr, json.loads(facts)


@pytest.fixture(scope="module")
def runs(folder):
    return run(folder), run(folder, AT_ONCE), run(folder)


def test_a_few_rows_wait_for_no_compiler_and_get_the_same_answers(runs):
    table, notices, facts = runs[0]
    assert (table, notices, facts["kernels"]) == (runs[1][0], "", {})


def test_only_one_run_compiles_and_it_says_so_once(runs):
    _, (table, first_notices, _), (again, later_notices, _) = runs
    assert first_notices == "notice: compiling for this machine; later runs will start faster\n"
    assert (again, later_notices) == (table, "")


def test_it_runs_where_nothing_is_writable(folder, runs):
    table, notices, _ = run(folder, READ_ONLY + AT_ONCE)
    assert table == runs[0][0]
    assert notices.count("\n") == notices.count("no folder is writable") == 1


def test_predict_imports_and_compiles_only_what_it_needs(runs):
    modules, kernels = runs[2][2]["modules"], runs[2][2]["kernels"]
    unneeded = (
        *("lightgbm", "xgboost", "catboost", "sklearn", "skops", "joblib", "dask", "onnx"),
        *("matplotlib", "jinja2", "rich", "openpyxl", "scipy.stats", "scipy.optimize"),
        *(f"evoensemble.{name}" for name in FITTING_PACKAGES),
    )
    assert all(find_spec(f"evoensemble.{name}") for name in FITTING_PACKAGES)
    assert [name for name in modules if name.startswith(unneeded)] == []
    assert kernels == dict.fromkeys(
        ["_encode", "apply_link", "_enter", "_by_row", "evaluate_trees", "_find_misfits"], 1
    )


def test_chunks_print_what_a_whole_read_does(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    assert main([*PREDICT, "--id", "row"]) == 0
    whole = capsys.readouterr()
    labels = [line.split(",")[1] for line in whole.out.splitlines()[1:]]
    assert labels == load("model.evo").predict(mixed_table()[0]).tolist()
    monkeypatch.setattr(_chunks, "CHUNK_BYTES", 300)
    monkeypatch.setattr(_delimited, "_MOST_LINES", 4)
    assert main([*PREDICT, "--id", "row"]) == 0
    assert capsys.readouterr() == whole
