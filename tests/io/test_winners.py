"""Prediction files that hold a label and its score."""

import numpy as np
import pandas as pd
import pytest

from evoensemble import InputError
from evoensemble.io._training_table import ColumnRoles
from evoensemble.io.predictions._read import Files, read_blend

RNG = np.random.default_rng(0)
SIGNAL = RNG.normal(size=200)
TRUTH = np.where(SIGNAL > 0, "yes", "no")
P, Q = (1 / (1 + np.exp(RNG.normal(size=(2, 200)) - 2 * SIGNAL))).round(4)


def winner(p, label="label", score="score", words=("no", "yes"), threshold=0.5, scale=1):
    chosen = p > threshold
    return {label: np.array(words)[1 * chosen], score: scale * np.where(chosen, p, 1 - p)}


@pytest.fixture
def read(tmp_path):
    def call(oof, test=None, truth=TRUTH):
        files = {"labels": {"kind": truth}, "oof": oof, "test": test or oof}
        paths = {name: str(tmp_path / f"{name}.csv") for name in files}
        for name, columns in files.items():
            pd.DataFrame(columns).to_csv(paths[name], index=False)
        given = Files(paths["labels"], [paths["oof"]], {}, [paths["test"]])
        blend = read_blend(given, ColumnRoles(), {})
        return blend.given.scores.scores, np.array([each.T for each in blend.test.values()])

    return call


FEATURES = {"age": RNG.integers(18, 90, 200), "owner": RNG.choice(["no", "yes"], 200)}
FEATURES |= {"ratio": RNG.uniform(0.5, 1, 200), "gap": np.nan, "kind": TRUTH}


@pytest.mark.parametrize(
    "columns",
    [
        winner(P, "a", "b"),
        winner(P, "Klasse", "Sicherheit", scale=100),
        winner(P, "prediction", "probability", words=(1.0, 0.0)),
        winner(P, words=("__label__no", "__label__yes")),
        winner(P, threshold=0.3),
        winner(P, "predicted", "score", words=(False, True)),
        FEATURES | winner(P, "prediction_label", "prediction_score"),
    ],
)
def test_the_winners_score_becomes_each_class_probability(read, notices, columns):
    for scores in read(columns):
        np.testing.assert_allclose(scores, [[1 - P, P]], atol=1e-6)
    assert "is read as the score of the class in" in notices()


@pytest.mark.parametrize("names", ["rf_label rf_score nb_label nb_score", "a b c d"])
def test_several_models_in_one_file(read, names):
    names = names.split()
    scores, _ = read(winner(P, *names[:2]) | winner(Q, *names[2:]))
    np.testing.assert_allclose(scores[:, 1], [P, Q], atol=1e-6)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"prediction": winner(P)["label"], "score": P}, P),
        ({"prediction": winner(P)["label"], "score": 0.5 + P / 2}, 0.5 + P / 2),
        (winner(P, "predict", "confidence") | {"p0": 1 - P, "p1": P}, P),
    ],
)
def test_a_class_own_probability_is_left_as_it_is(read, columns, expected):
    np.testing.assert_allclose(read(columns)[0][:, 1], [expected], atol=1e-6)


def test_other_classes_share_the_rest(read, notices):
    truth = np.array(["a", "b", "c"] * 20)
    columns = {"guess": np.where(np.arange(60) < 50, truth, "a"), "sure": np.linspace(0.4, 1, 60)}
    np.testing.assert_allclose(read(columns, truth=truth)[1][0, :, 0], [0.4, 0.3, 0.3], atol=1e-6)
    assert "share the rest" in notices()


def test_a_test_file_is_read_as_its_out_of_fold_file(read):
    assert read(winner(P), {"label": ["no"], "score": [0.75]})[1].tolist() == [[[0.75], [0.25]]]
    with pytest.raises(InputError, match="lacks 'label'"):
        read(winner(P), {"score": [0.75]})
    with pytest.raises(InputError, match="line 2: 'label' is 'maybe'"):
        read(winner(P), {"label": ["maybe"], "score": [0.75]})


def test_doubts_are_named(read, notices):
    read({"score": winner(P)["score"]})
    assert "never below 0.5" in notices()
    with pytest.raises(InputError, match="'b', 'c' may score the class"):
        read(winner(P, "a", "b") | {"c": winner(P)["score"] ** 0.5})
