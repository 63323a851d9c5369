"""`--like`: predictions in the layout of a sample submission."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from evoensemble import GPEnsembleClassifier, InputError, save
from evoensemble.cli._main import main
from evoensemble.io._write import write_table
from evoensemble.io.predictions._answers import answers_for, submission
from evoensemble.io.predictions._submission import read_sample
from tests.notices import notices  # noqa: F401  a fixture

TWO, THREE = np.array([[0.75, 0.25], [0.125, 0.875]]), np.array([[0.5, 0.25, 0.25], [0, 0, 1]])
BITS, ANSWERS, PETS = [0, 1], ["no", "yes"], ["cat", "dog", "fox"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def laid_out(classes, text, proba=False):
    Path("sample.csv").write_text(text.replace(" ", "\n"))
    sample, given = read_sample("sample.csv", None, "y"), TWO if len(classes) == 2 else THREE
    answers = answers_for(sample, np.array(classes), "y", proba=proba)
    write_table(submission(sample, answers, given, given.argmax(axis=1)), "out.csv")
    return " ".join(Path("out.csv").read_text().split())


@pytest.mark.parametrize(
    ("classes", "sample", "expected"),
    [
        (BITS, "id,y 07,1 08,0", "id,y 07,0 08,1"),
        (BITS, "id,y a,0.5 b,0.5", "id,y a,0.25 b,0.875"),
        (BITS, "y,id 0.0,a 0.0,b", "y,id 0.25,a 0.875,b"),
        (BITS, "id,Probability a,0 b,0", "id,Probability a,0.25 b,0.875"),
        (BITS, "id,1,0 a,0,1 b,0,1", "id,1,0 a,0.25,0.75 b,0.875,0.125"),
        (BITS, ",y 0,False 1,False", ",y 0,False 1,True"),
        ([False, True], "id,y a,1 b,0", "id,y a,0 b,1"),
        (ANSWERS, "name,y a,YES b,YES", "name,y a,NO b,YES"),
        (ANSWERS, "id,y a,1 b,0", "id,y a,0 b,1"),
        (ANSWERS, "id,P(no) a, b,", "id,P(no) a,0.75 b,0.125"),
        (ANSWERS, "id,y,confidence a,no,1 b,no,1", "id,y,confidence a,no,0.75 b,yes,0.875"),
        (PETS, "y dog dog", "y cat fox"),
        (PETS, "id,y,usage a,dog,Public b,dog,Private", "id,y,usage a,cat,Public b,fox,Private"),
        (PETS, "id,label a, b,", "id,label a,cat b,fox"),
        (
            PETS,
            "id,p_fox,p_cat,p_dog a,1,0,0 b,1,0,0",
            "id,p_fox,p_cat,p_dog a,0.25,0.5,0.25 b,1.0,0.0,0.0",
        ),
    ],
)
def test_columns_and_values_say_what_to_write(classes, sample, expected):
    assert laid_out(classes, sample) == expected


def test_zeros_get_labels_with_a_notice_or_probabilities_on_request(notices):  # noqa: F811
    assert laid_out(BITS, "id,y a,0 b,0", proba=True) == "id,y a,0.25 b,0.875"
    assert not notices()
    assert laid_out(BITS, "id,y a,0 b,0") == "id,y a,0 b,1"
    assert "--proba" in notices()


@pytest.mark.parametrize(
    ("classes", "sample", "message"),
    [
        (PETS, "id,y a,0.5 b,0.5", "cannot tell what to write in 'y'"),
        (ANSWERS, "id,y a,red b,blue", "holds 'red', 'blue'"),
        (ANSWERS, "id,y a, b,", "is empty"),
        (PETS[:2], "id,y a,0 b,1", "cannot tell"),
        (ANSWERS, "id,u,v a,0.5,0.5 b,0.5,0.5", "which of 'u', 'v'"),
        (PETS, "id,cat,dog a,0,1 b,0,1", "no column for the class 'fox'"),
        (PETS[:2], "id,cat,dog,fox a,0,1,0 b,0,1,0", "'fox' is none of the classes"),
        (BITS, "id,y a,0 a,1", "'a' twice"),
    ],
)
def test_a_sample_that_does_not_tell_is_refused(classes, sample, message):
    with pytest.raises(InputError, match=message):
        laid_out(classes, sample)


X = pd.DataFrame({"x": np.linspace(-3, 3, 60)})
LABELS = np.where((X["x"] > 0) ^ (X.index % 10 == 3), "yes", "no")
IN_ORDER = "Key,y\n03,yes\n01,no\n02,no\n"


@pytest.fixture
def run(capsys):
    def call(line, sample="Key,y\n03,no\n01,no\n02,no\n"):
        Path("sample.csv").write_text(sample)
        return main([*line.split(), "--like", "sample.csv"]), *capsys.readouterr()

    return call


def test_predict_matches_rows_by_the_samples_ids(run, monkeypatch):
    model = GPEnsembleClassifier(["logit"], preset="fast", n_jobs=1, random_state=0)
    save(model.fit(X, LABELS), "model.evo")
    Path("new.csv").write_text(new := "x,key\n-2,01\n-3,02\n2,03\n")
    assert run("predict model.evo new.csv") == (0, IN_ORDER, "")
    monkeypatch.setattr("sys.stdin", io.StringIO(new))
    assert run("predict model.evo -")[1] == IN_ORDER
    _, out, err = run("predict model.evo new.csv", "ImageId,y\n7,no\n8,no\n9,no\n")
    assert (out, "by position" in err) == ("ImageId,y\n7,no\n8,no\n9,yes\n", True)
    assert (
        run("predict model.evo new.csv --id key", "id,y\n3,no\n1,no\n2,no\n")[1]
        == "id,y\n3,yes\n1,no\n2,no\n"
    )
    for sample, message in (
        ("Key,y\n01,no\n02,no\n04,no\n", "'04' of sample.csv is not in new.csv"),
        ("Key,y\n01,no\n02,no\n", "'03' of new.csv is not in sample.csv"),
        ("y\nno\n", "has 1 row, but there are 3"),
    ):
        status, _, err = run("predict model.evo new.csv", sample)
        assert (status, message in err) == (2, True)
    assert "already an input" in run("predict model.evo new.csv -o sample.csv")[2]


@pytest.mark.parametrize("flags", ["--id key", ""])
def test_blend_matches_rows_by_the_samples_ids(run, flags):
    pd.DataFrame({"key": X.index, "y": LABELS}).to_csv("labels.csv", index=False)
    pd.DataFrame({"key": X.index, "yes": 1 / (1 + np.exp(-X["x"]))}).to_csv("oof.csv", index=False)
    Path("test.csv").write_text("key,yes\n01,0.1\n02,0.05\n03,0.9\n")
    line = f"blend --labels labels.csv --target y --preset fast --jobs 1 --oof oof.csv {flags}"
    assert run(f"{line} --test test.csv")[:2] == (0, IN_ORDER)
    assert "--like needs --test" in run(line)[2]
