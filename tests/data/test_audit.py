import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from evoensemble.data._audit import audit
from evoensemble.data._schema import Schema
from evoensemble.data._target import encode_target

RNG = np.random.default_rng(0)
Y = np.sort(RNG.integers(3, size=600))
NOISE = RNG.normal(size=(600, 3))


def run(X, y, groups=None):
    classes, codes = encode_target(y)
    audit(Schema.infer(X, tidy=False).transform(X), codes, classes, groups)


@pytest.mark.parametrize(
    ("column", "leaks"),
    [
        (Y, True),
        (np.array(list("qrs"))[Y], True),
        (Y + RNG.random(600), True),
        (np.where(Y == 0, np.nan, Y), True),
        (Y + RNG.normal(size=600) / 2, False),
        (np.zeros(600), False),
        (np.array([f"u{i}" for i in range(600)]), False),
    ],
)
def test_a_column_that_gives_the_target_away(notices, column, leaks):
    run(pd.DataFrame(NOISE, columns=list("abc")).assign(suspect=column), Y)
    assert "given away by 'suspect'," in notices() if leaks else not notices()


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
