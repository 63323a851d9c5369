"""A large file is read in chunks or mapped, and must give what a small one gives."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from evoensemble import FormulaFusion, InputError
from evoensemble.data import _score_set
from evoensemble.io import _chunks
from evoensemble.io._training_table import ColumnRoles
from evoensemble.io.predictions import _large
from evoensemble.io.predictions._model_columns import correlation
from evoensemble.io.predictions._read import Files, read_blend
from evoensemble.io.predictions._sheets import read_predictions

N = 30_000
RNG = np.random.default_rng(0)
Y, SHUFFLE = RNG.integers(2, size=N), RNG.permutation(N)
IDS = np.arange(N) + 2**40  # too long for float32
SCORES = (0.2 * Y[:, None] + 0.8 * RNG.random((N, 3))).round(4)


@pytest.fixture(autouse=True)
def _all_is_large(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_large, "LARGE_BYTES", 0)
    monkeypatch.setattr(_chunks, "CHUNK_BYTES", 2**16)
    monkeypatch.setattr(_score_set, "_MAPPED_BYTES", 0)
    pd.DataFrame({"id": IDS, "target": Y}).to_csv("labels.csv", index=False)


def wide():
    return pd.DataFrame(SCORES, columns=["rf", "svm", "net"]).assign(id=IDS)


def write(frame, path):
    frame.to_parquet(path) if path.endswith(".parquet") else frame.to_csv(path, index=False)
    return path


def read(path, test=(), **columns):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        files = Files("labels.csv", [path], {}, test)
        blend = read_blend(files, ColumnRoles(target="target", **columns), {})
    return blend, [str(each.message) for each in caught]


def assert_scores(blend, expected=SCORES):
    np.testing.assert_array_equal(blend.given.scores.scores[:, 1], expected.T.astype(np.float32))


@pytest.mark.parametrize("path", ["all.csv", "all.csv.gz", "all.parquet"])
def test_chunks_are_narrowed_and_matched_by_id(path):
    blend, notices = read(write(wide().iloc[SHUFFLE], path), [path], id="id")
    assert_scores(blend)
    assert (list(blend.test_ids), notices) == ([*map(str, IDS[SHUFFLE])], [])
    sheet = read_predictions(path, "id", lambda *_: False)
    assert sheet.table.frame["rf"].dtype == np.float32


@pytest.mark.parametrize("kind", ["<f4", ">f8"])
def test_arrays_are_mapped(kind):
    np.save("all.npy", np.stack([1 - SCORES, SCORES], axis=2).astype(kind))
    assert_scores(read("all.npy")[0])


@pytest.mark.parametrize(
    ("array", "cut", "message"),
    [(SCORES, 100, "damaged or cut short"), (SCORES.astype(object), 0, "never unpickled")],
)
def test_bad_arrays_are_refused(array, cut, message):
    np.save(path := Path("all.npy"), array)
    path.write_bytes(path.read_bytes()[: -cut or None])
    with pytest.raises(InputError, match=message):
        read("all.npy")


def test_whole_first_chunks_and_huge_scores_survive():
    frame = wide()
    frame.loc[: N // 2, "rf"] = frame["rf"].round()
    frame.loc[N - 1, "svm"] = 1e300
    frame.to_csv("all.csv", index=False, float_format="%g")
    scores = read("all.csv", id="id")[0].given.scores.scores
    np.testing.assert_array_equal(scores[0, 1], frame["rf"].astype(np.float32))
    assert 1e6 < scores[1, 1, -1] < np.inf


@pytest.mark.parametrize(
    ("column", "cell"), [("rf", "oops"), ("rf", ""), ("id", IDS[0]), ("id", 7)]
)
def test_a_late_fault_names_its_line(column, cell):
    frame = wide().astype(object)
    frame.loc[N - 10, column] = cell
    with pytest.raises(InputError, match=f"line {N - 8}"):
        read(write(frame, "all.csv"), id="id")


def test_a_skipped_line_is_found_where_rows_match_by_position():
    frame = wide().drop(columns="id")
    frame.iloc[N - 10] = np.nan
    with pytest.raises(InputError, match=f"line {N - 8}: the scores are NaN or empty"):
        read(write(frame, "all.csv"))


def test_a_header_of_class_numbers_is_still_found():
    frame = pd.DataFrame({"0": 1 - SCORES[:, 0], "1": SCORES[:, 0]})
    assert_scores(read(write(frame, "rf.csv"))[0], SCORES[:, :1])


def test_ids_that_the_output_lacks_get_a_notice():
    path = write(wide(), "all.csv")
    (notice,) = read(path, [path])[1]
    assert "ids in 'id' are left out of the output" in notice


def test_mapped_scores_give_the_same_formula(monkeypatch):
    def formula():
        return FormulaFusion(generations=0, random_state=0).fit(SCORES[:300], Y[:300]).formula_

    mapped = formula()
    monkeypatch.setattr(_score_set, "_MAPPED_BYTES", np.inf)
    assert mapped == formula()


@pytest.mark.parametrize("offset", [0, 1e9])
def test_correlation_in_blocks(offset):
    expected = np.corrcoef(SCORES[:, 0], Y)[0, 1]
    assert correlation(SCORES[:, 0] + offset, Y) == pytest.approx(expected, abs=1e-6)
    assert correlation(np.full(N, 0.1 + offset), Y) == 0
