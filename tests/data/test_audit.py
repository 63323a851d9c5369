import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from evoensemble import GPEnsembleClassifier
from evoensemble.data._audit import audit
from evoensemble.data._dataset import Dataset
from evoensemble.data._schema import Schema

RNG = np.random.default_rng(0)
Y = np.sort(RNG.integers(3, size=600))
NOISE = RNG.normal(size=(600, 3))


def run(X, y, groups=None):
    model = GPEnsembleClassifier(["logit"], cv=2, generations=1, population_size=8, random_state=0)
    warnings.filterwarnings("ignore", "Found nothing")  # the columns are noise
    model.fit(X, y, groups=groups)


@pytest.mark.parametrize(
    ("column", "leaks"),
    [
        (Y, True),
        (np.array(list("qrs"))[Y], True),
        (Y + RNG.random(600), True),
        (np.where(Y == 0, np.nan, Y), True),
        (Y + RNG.normal(size=600) / 2, False),
    ],
)
def test_a_column_that_gives_the_target_away(notices, column, leaks):
    run(pd.DataFrame(NOISE, columns=list("abc")).assign(suspect=column), Y)
    assert "given away by 'suspect'," in notices() if leaks else not notices()


@pytest.mark.parametrize("column", [np.zeros(600), [f"u{i}" for i in range(600)]])
def test_a_constant_or_an_identifier_is_no_leak(notices, column):
    X = pd.DataFrame(NOISE, columns=list("abc")).assign(suspect=column)
    # An estimator would leave the column out before the audit saw it.
    audit(Schema.infer(X, tidy=False).transform(X), Y, np.arange(3))
    assert not notices()


def test_imbalance_alone_is_no_leak(notices):
    run(RNG.normal(size=(15_000, 2)), np.arange(15_000) % 1000 == 0)
    assert not notices()


@pytest.mark.parametrize("wrap", [np.array, sparse.csr_matrix])
def test_duplicate_rows(notices, wrap):
    rows = np.arange(600) % 400
    run(wrap(NOISE[rows]), Y[rows], groups=rows)
    assert not notices()
    run(wrap(NOISE[rows]), Y[rows])
    assert "200 of 600 rows" in notices()
    assert "optimistic" in notices()
    assert "--group" in notices()


def test_coarse_columns_repeat_by_chance(notices):
    run(NOISE > 0, Y)
    assert not notices()


def test_one_notice_names_every_tiny_class(notices):
    run(NOISE, ["lone", "pair", "pair"] + ["usual"] * 597)
    assert notices().count("\n") == 0
    assert notices().endswith("'lone', 'pair'")


@pytest.mark.parametrize(("code", "named"), [(-999, True), (9999, True), (-9, True), (99, False)])
def test_a_value_that_may_stand_for_none_is_named(code, named, notices):
    ages = np.r_[np.arange(18.0, 80), [code] * 4]
    Dataset.from_arrays(pd.DataFrame({"age": ages}), np.arange(len(ages)) % 2)
    assert (f"column 'age' has {code} far from its other values" in notices()) == named


def test_one_label_in_two_spellings_is_named(notices):
    Dataset.from_arrays(np.arange(30.0)[:, None], ["yes", "no", "yes", "Yes ", "no"] * 6)
    assert "the labels 'yes', 'Yes ' are two classes" in notices()


@pytest.mark.parametrize("wrap", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize(("n_rows", "copies", "jitter"), [(100, 5, 1e-4), (4000, 2, 1e-2)])
def test_near_duplicate_rows(notices, wrap, n_rows, copies, jitter):
    rng = np.random.default_rng(0)
    rows = rng.permutation(n_rows * copies) % n_rows
    X = rng.normal(size=(n_rows, 6))[rows] + rng.normal(0, jitter, (len(rows), 6))
    X, y = wrap(X * [1, 1, 1, 1, 1e-3, 1e6]), rng.integers(2, size=n_rows)[rows]
    run(X, y, groups=rows)
    assert not notices()
    run(X, y)
    assert "of the rows are near duplicates" in notices()


def test_close_rows_that_give_no_label_away_are_no_twins(notices):
    run(NOISE[np.arange(600) % 200] + 1e-4 * NOISE, np.random.default_rng(1).permutation(Y))
    run(NOISE[:, :1], np.sin(9 * NOISE[:, 0]) + NOISE[:, 1] / 3 > 0)
    assert not notices()
