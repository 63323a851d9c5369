"""Prediction files must give the right scores, row for row and class for class, or an error."""

import io
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from evoensemble import InputError
from evoensemble.io._training_table import ColumnRoles
from evoensemble.io.predictions._read import Files, read_blend

N = 200
IDS = [f"{row:04d}" for row in range(N)]
SHUFFLE = np.random.default_rng(1).permutation(N)
TWO, THREE = ["no", "yes"], ["bird", "cat", "dog"]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def labelled(classes, **more):
    y = np.random.default_rng(0).integers(len(classes), size=N)
    write("labels.csv", {"id": IDS, "target": np.array(classes)[y], **more})
    return y


def model(y, seed=0, skill=1.5):
    noise = np.random.default_rng(seed + 10).normal(size=(len(y), y.max() + 1))
    return softmax(skill * np.eye(y.max() + 1)[y] + noise, axis=1)


def write(path, columns, rows=slice(None), **options):
    frame = pd.DataFrame(columns).iloc[rows]
    Path(path).parent.mkdir(exist_ok=True)
    if path.endswith(".parquet"):
        frame.to_parquet(path, **options)
    else:
        frame.to_csv(path, **{"index": False, **options})
    return path


def npy(path, array):
    np.save(path, array)
    return path


def named(names, values):
    return dict(zip(names, values.T, strict=True))


def read(*oof, test=(), saved=None, labels="labels.csv", test_ids=None, **columns):
    """The blend, and its notices as one text."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        files = Files(labels, oof, saved or {}, test, test_ids)
        blend = read_blend(files, ColumnRoles(**{"target": "target", **columns}), {})
    return blend, "\n".join(str(each.message) for each in caught)


def assert_scores(blend, *expected):
    np.testing.assert_allclose(blend.given.scores.scores, [each.T for each in expected], atol=1e-6)


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet"])
@pytest.mark.parametrize(
    "spelling", ["{}", "proba_{}", "class {}", "P({})", ".pred_{}", "{}_prob", "rf.{}", "p{}"]
)
@pytest.mark.parametrize("classes", [["A b", "Cat", "Dog"], [0, 1], [1, 2, 10], [-1, 1]], ids=str)
def test_rows_match_by_id_and_columns_by_class(classes, spelling, suffix):
    p = model(labelled(classes))
    columns = named([spelling.format(label) for label in classes][::-1], p[:, ::-1])
    path = write(f"rf{suffix}", {"id": IDS, **columns}, SHUFFLE)
    blend, notices = read(path, id="id", test=[path])
    assert_scores(blend, p)
    np.testing.assert_allclose(blend.test["rf"], p[SHUFFLE], atol=1e-6)
    assert list(blend.test_ids) == [IDS[row] for row in SHUFFLE]
    assert (blend.given.scores.names, notices) == (("rf",), "")


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize(
    "classes", [[0, 1], TWO, THREE, [0, 1, 2], [3, 11], [False, True], [0.0, 1.0]], ids=str
)
def test_pandas_default_names_are_a_header(classes, index):
    p = model(labelled(classes))
    paths = [write("a.csv", p, index=index), write("b.csv", p[:, 1], index=index)]
    paths = paths if len(classes) == 2 else paths[:1]
    blend, _ = read(*paths, test=paths)
    assert_scores(blend, *[p] * len(paths))
    for values in blend.test.values():
        np.testing.assert_allclose(values, p, atol=1e-6)


@pytest.mark.parametrize("classes", [[0, 1], [0, 1, 2]], ids=str)
def test_files_without_names_go_by_position(classes):
    p = model(labelled(classes))
    p[[0, 5]] = np.eye(len(classes))[1]
    np.savetxt("a.txt", p, "%.9g", ",")
    paths = ["a.txt", npy("b.npy", p.astype(">f4")), npy("c.npy", np.stack([p, p], axis=1))]
    blend, _ = read(*paths, npy("d.npy", np.hstack([p, p])))
    assert_scores(blend, *[p] * 6)
    assert blend.given.scores.names == ("a", "b", "c_m0", "c_m1", "d_m0", "d_m1")


@pytest.mark.parametrize(
    ("classes", "header", "side"),
    [
        *[(TWO, name, 1) for name in ("pred", "yes", "target", "prediction", "no_tuning", "x")],
        *[(TWO, name, 0) for name in ("no", "proba_no", "rf_no")],
        *[([0, 1], name, 1) for name in ("0", "1", "lgbm_0")],
        *[([0, 1], name, 0) for name in ("0", "p0")],
    ],
)
def test_one_column_scores_the_second_class_unless_it_names_the_first(classes, header, side):
    p = model(labelled(classes))
    path = write("a.csv", {"id": IDS, header: p[:, side]})
    blend, _ = read(path, id="id", test=[path])
    assert_scores(blend, p)
    np.testing.assert_allclose(blend.test["a"], p, atol=1e-6)


@pytest.mark.parametrize("names", [["rf", "svm"], ["m0", "m1"], ["0", "1"], ["x_0", "x_1", "x_2"]])
@pytest.mark.parametrize("key", ["id", None])
def test_wide_file_of_two_classes_has_a_model_a_column(names, key):
    y = labelled([0, 1])
    models = [model(y, seed) for seed in range(len(names))]
    extras = {"id": IDS, "fold": np.arange(N) % 5, "target": y, "flipped": 1 - y}
    columns = {name: p[:, 1] for name, p in zip(names, models, strict=True)}
    blend, _ = read(write("wide.csv", extras | columns, index=True), id=key)
    assert blend.given.scores.names == tuple(names)
    assert_scores(blend, *models)


@pytest.mark.parametrize(
    "spelling", ["{m}_{c}", "{c}_{m}", "{m}[{c}]", "{m}_proba_{c}", "('{m}', '{c}')", "{m}:{c}"]
)
@pytest.mark.parametrize("classes", [[0, 1], [0, 1, 2], ["good", "not_good"], THREE], ids=str)
def test_wide_file_with_model_and_class_names(classes, spelling):
    y = labelled(classes)
    models, columns = {f"m{seed}": model(y, seed) for seed in range(3)}, {}
    for name, p in models.items():
        columns |= named([spelling.format(m=name, c=label) for label in classes], p)
    path = write("wide.csv", columns)
    blend, _ = read(path, test=[write("test.csv", dict(reversed(columns.items())))])
    assert blend.given.scores.names == tuple(models)
    assert_scores(blend, *models.values())
    np.testing.assert_allclose(list(blend.test.values()), list(models.values()), atol=1e-6)


def test_labels_and_scores_may_share_a_file():
    y = np.arange(N) % 2
    a, b = model(y), model(y, 1)
    write("all.csv", {"id": IDS, "target": y, "a": a[:, 1], "b": b[:, 1]})
    test = write("test.csv", {"id": IDS, "target": np.nan, "b": b[:, 1], "a": a[:, 1]})
    blend, _ = read("all.csv", labels="all.csv", id="id", test=[test])
    assert_scores(blend, a, b)
    np.testing.assert_allclose(blend.test["b"], b, atol=1e-6)


def test_huge_margins_are_not_taken_for_ids():
    p = model(labelled(TWO))[:, 1]
    blend, _ = read(write("wide.csv", {"svm": (p - 0.5) * 1e30, "rf": p}))
    assert (blend.given.scores.names, blend.given.scores.kinds) == (
        ("svm", "rf"),
        ("margin", "probability"),
    )


def test_clashing_stems_take_their_folder():
    p = model(labelled(TWO))[:, 1]
    paths = [write(path, {"p": p}) for path in ("rf/oof.csv", "svm/oof.csv", "a.csv", "a.parquet")]
    names = read(*paths, npy("lr_0.5.npy", p))[0].given.scores.names
    assert names == ("rf_oof", "svm_oof", "a", "a.1", "lr_0.5")


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ([*IDS[:-1], "0003"], r"a.csv: line 201: the id '0003' is a duplicate of that on line 5"),
        ([*IDS[:-1], "199"], r"a.csv: line 201: the id '199' is not in labels.csv"),
        (IDS[1:], r"a.csv: the id '0000', on line 2 of labels.csv, is missing"),
        ([*IDS[:-1], ""], r"a.csv: line 201: the id in 'id' is empty"),
    ],
)
def test_ids_must_agree(ids, message):
    p = model(labelled(TWO))[: len(ids), 1]
    with pytest.raises(InputError, match=message):
        read(write("a.csv", {"id": ids, "p": p}), id="id")


def test_long_ids_match_digit_for_digit_across_formats():
    y, ids = np.arange(N) % 2, 9 * 10**18 + np.arange(N)
    write("labels.csv", {"id": ids, "target": y})
    path = write("a.parquet", {"ID": ids, "p": model(y)[:, 1]}, SHUFFLE)
    blend, _ = read(path, id="id", test=[path])
    assert_scores(blend, model(y))
    assert list(blend.test_ids) == list(map(str, ids[SHUFFLE]))


@pytest.mark.parametrize("sign", ["id", "renamed id", "index", "parquet index", "target", "count"])
def test_position_is_refused_where_the_order_visibly_differs(sign):
    y = labelled(TWO)
    shown = {"id": {"id": IDS}, "renamed id": {"who": IDS}, "target": {"y_true": y}}.get(sign, {})
    path = "a.parquet" if sign == "parquet index" else "a.csv"
    rows = slice(1, None) if sign == "count" else SHUFFLE
    write(path, shown | {"p": model(y)[:, 1]}, rows, index="index" in sign)
    with pytest.raises(InputError, match=f"{path}.*--id"):
        read(path)


def test_a_test_file_with_numbered_columns_may_follow_an_array():
    p = model(labelled([0, 1]))
    blend, notices = read(npy("a.npy", p), test=[write("t.csv", p)])
    np.testing.assert_allclose(blend.test["a"], p, atol=1e-6)
    assert "is read as the header" in notices
    with pytest.raises(InputError, match="could be a header"):
        read(write("a.csv", p, header=False), test=["t.csv"])


def test_a_header_of_numbers_does_not_stand_in_for_a_lost_row():
    with pytest.raises(InputError, match="could be a header"):
        read(write("a.csv", model(labelled([0, 1]))[1:]))


@pytest.mark.parametrize("key", ["id", None])
def test_unlabelled_rows_are_left_out(key):
    y = np.arange(N) % 2
    write("labels.csv", {"id": IDS, "target": ["", *map(str, y[1:])]})
    blend, notices = read(write("a.csv", {"id": IDS, "p": [np.nan, *model(y)[1:, 1]]}), id=key)
    assert_scores(blend, model(y)[1:])
    assert "left out 1 row with no label" in notices


@pytest.mark.parametrize(
    ("classes", "names", "message"),
    [
        (THREE, ["bird", "cat", "wolf"], "no class is named in 'wolf'.*'dog' is missing"),
        (THREE, ["bird", "cat"], "'dog' is missing"),
        (THREE, [*THREE, "wolf"], "no class is named in 'wolf'"),
        ([1, 2, 3], ["0", "1", "2"], "'3' is missing"),
        (TWO, ["neg", "pos"], "no class is named in 'neg', 'pos'"),
        (TWO, ["no", "yes", "maybe"], "no class is named in 'maybe'"),
        ([0, 1], ["0", "1", "2"], "no class is named in '2'"),
    ],
)
def test_class_columns_must_agree(classes, names, message):
    labelled(classes)
    with pytest.raises(InputError, match=f"a.csv: .*{message}"):
        read(write("a.csv", named(names, model(np.arange(N) % len(names)))))


@pytest.mark.parametrize("cell", ["", "nan", "inf", "oops"])
def test_a_bad_score_names_the_file_and_line(cell):
    p = model(labelled(TWO))[:, 1].astype(object)
    p[SHUFFLE[7]] = cell
    with pytest.raises(InputError, match=r"a.csv: line 9: "):
        read(write("a.csv", {"id": IDS, "p": p, "q": 0.5}, SHUFFLE), id="id")


def test_a_blank_line_is_not_a_lost_test_row():
    p = model(labelled(TWO))[:, 1]
    oof = write("a.csv", {"p": p})
    for text in ('p\n0.1\n""\n0.3\n', "p\n0.1\n\n0.3\n"):
        Path("t.csv").write_text(text)
        with pytest.raises(InputError, match=r"t.csv: line 3"):
            read(oof, test=["t.csv"])


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.where(np.arange(N) == 6, np.nan, 0.5), "row 7: .*NaN"),
        (np.array([{}] * N), "never unpickled"),
        (np.full((N, 3), 1 / 3), "shape"),
        (np.full((N, 2, 3), 0.5), "shape"),
        (np.full((2, N), 0.5), "has 2 rows"),
        (np.full(N, 1j), "complex"),
        (np.float64(1), "shape"),
    ],
)
def test_bad_arrays(array, message):
    labelled(TWO)
    with pytest.raises(InputError, match=f"a.npy.*{message}"):
        read(npy("a.npy", array))


def test_arrays_take_their_ids_from_other_files():
    y = labelled(TWO)
    p = model(y)
    array, table = npy("a.npy", p), write("b.csv", {"id": IDS, "p": p[:, 1]})
    assert read(array, labels=npy("y.npy", y))[0].given.scores.y.tolist() == y.tolist()
    assert list(read(array, id="id", test=[array], test_ids="labels.csv")[0].test_ids) == IDS
    assert list(read(array, table, id="id", test=[array, table])[0].test_ids) == IDS
    other = write("c.csv", {"id": IDS, "p": p[:, 1]}, SHUFFLE)
    with pytest.raises(InputError, match="--test-ids"):
        read(array, table, other, id="id", test=[array, table, other])


def test_test_files_may_differ_in_row_order_and_form():
    y = labelled(TWO)
    a, b = model(y), model(y, 1)
    oof = [write("a.csv", {"id": IDS, "oof": a[:, 1]}), write("b.csv", {"id": IDS, "no": b[:, 0]})]
    test = [
        write("a_test.csv", {"id": IDS, "target": a[:, 1]}),
        write("b_test.parquet", {"id": IDS, **named(TWO, b)}, SHUFFLE),
    ]
    blend, _ = read(*oof, id="id", test=test)
    np.testing.assert_allclose(list(blend.test.values()), [a, b], atol=1e-6)
    with pytest.raises(InputError, match="another order"):
        read(*oof, test=test)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("swapped", "test_svm.csv is paired with oof_rf.csv"),
        ("fewer", "2 out-of-fold files and 1 test file"),
        ("margins", "test_svm.csv: line .*margins"),
        ("probabilities", "test_svm.csv: .*probabilities"),
        ("models", "holds 2 models"),
        ("class", "may not score the same class"),
        ("rows", "test_svm.csv has 199 rows"),
        ("nan", "test_svm.csv: line 2"),
    ],
)
def test_test_files_must_follow_their_out_of_fold_files(fault, message):
    p = model(labelled(TWO))[:, 1]
    second = {"p": 10 * p - 5 if fault == "probabilities" else p}
    oof = [write("oof_rf.csv", {"p": p}), write("oof_svm.csv", second)]
    columns = {
        "margins": {"p": 10 * p - 5},
        "models": {"p": p, "q": p},
        "class": {"no": 1 - p},
        "rows": {"p": p[1:]},
        "nan": {"id": IDS, "p": [np.nan, *p[1:]]},
    }
    test = [write("test_rf.csv", {"p": p}), write("test_svm.csv", columns.get(fault, {"p": p}))]
    with pytest.raises(InputError, match=message):
        read(*oof, test={"swapped": test[::-1], "fewer": test[:1]}.get(fault, test))


@pytest.mark.parametrize("classes", [TWO, THREE])
@pytest.mark.parametrize(
    ("skills", "suspects"),
    [
        ([9, 1.5, 1.5], "0"),
        ([1.5, 9, 1.5, 9], "13"),
        ([9, 0], "0"),
        ([2, 1.5, 1], ""),
        ([9, 9, 9], ""),
        ([9, 9, 9, 0], ""),
        ([9], ""),
    ],
)
def test_in_sample_files_are_pointed_out(classes, skills, suspects):
    y = labelled(classes)
    paths = [npy(f"{i}.npy", model(y, i, skill)) for i, skill in enumerate(skills)]
    lines = read(*paths)[1].splitlines()
    assert sorted(line[0] for line in lines if "looks in-sample" in line) == list(suspects)
    assert any("next to no row" in line for line in lines) == (9 in skills and not suspects)


def test_swapped_columns_and_shuffled_rows_are_pointed_out():
    p = model(labelled(TWO))
    notices = read(npy("a.npy", p), npy("b.npy", p[:, ::-1]), npy("c.npy", p[SHUFFLE]))[1]
    assert "b.npy is worse than chance" in notices
    assert "another row order: 'c'" in notices


def test_groups_weights_and_time_come_from_the_labels_file():
    y = labelled(TWO, g=np.arange(N) // 4, w=np.arange(N) + 1, t=SHUFFLE)
    path, order = write("a.csv", {"w": np.arange(N) + 1, "p": model(y)[:, 1]}), np.argsort(SHUFFLE)
    blend, _ = read(path, group="g", weight="w", time="t")
    assert_scores(blend, model(y)[order])
    assert blend.given.scores.ordered
    assert blend.given.scores.folds.tolist() == (np.arange(N) // 20).tolist()
    assert blend.given.scores.weights.tolist() == (order + 1).tolist()
    assert blend.given.scores.groups.tolist() == pd.factorize(order // 4)[0].tolist()


def test_saved_scores_keep_their_design_beside_other_files():
    y = labelled(TWO, g=np.arange(N) // 4, w=np.arange(N) + 1, t=SHUFFLE)
    fitted = read(npy("rf.npy", model(y)), group="g", weight="w", time="t")[0].given.scores
    saved = {"fit.scores": replace(fitted, folds=fitted.folds - 1)}
    other, order = npy("svm.npy", model(y, 1)), np.argsort(SHUFFLE)[20:]
    blend, _ = read("fit.scores", other, saved=saved, time="t")
    assert_scores(blend, model(y)[order], model(y, 1)[order])
    alone, _ = read("fit.scores", saved=saved, labels=None)
    for scores in (blend.given.scores, alone.given.scores):
        assert scores.ordered
        assert scores.names[0] == "rf"
        assert scores.folds.tolist() == (fitted.folds[20:] - 1).tolist()
        assert scores.groups.tolist() == fitted.groups[20:].tolist()
        assert scores.weights.tolist() == fitted.weights[20:].tolist()
    with pytest.raises(InputError, match="the same --time"):
        read("fit.scores", other, saved=saved)
    with pytest.raises(InputError, match="without this --group"):
        read("fit.scores", saved=saved, time="t", group="w")
    with pytest.raises(InputError, match="differ in their groups"):
        read("fit.scores", "b", saved=saved | {"b": replace(fitted, groups=None)}, labels=None)


NAMES = st.sampled_from(["id", "", "0", "1", "p_0", "p_1", "target", "fold", "a", "prediction"])
CELLS = st.sampled_from(["0", "1", "2", "0.5", ".25", "", "nan", "inf", "x", "-3", "1e300", '"'])
COLUMNS = st.one_of(
    st.lists(CELLS, min_size=4, max_size=4),
    st.permutations(["1", "2", "3", "4"]),
    st.sampled_from([["0", "1", "0", "1"], [".1", ".8", ".3", ".6"], [".9", ".2", ".7", ".4"]]),
)


@st.composite
def contents(draw):
    if draw(st.booleans()):
        columns = draw(st.lists(st.tuples(NAMES, COLUMNS), min_size=1, max_size=4))
        rows = list(zip(*([name, *cells] for name, cells in columns), strict=True))
        data = "\n".join(map(",".join, rows[draw(st.integers(0, 1)) :])).encode()
    else:
        shape = draw(st.sampled_from([(4,), (4, 1), (4, 2), (4, 3), (4, 2, 2), (4, 0), (), (3,)]))
        kind = draw(st.sampled_from(["f2", "f8", "i1", "?", "U3", "S3", "M8[D]", "f4,f4"]))
        np.save(stream := io.BytesIO(), np.random.default_rng(0).random(shape).astype(kind))
        data = stream.getvalue()
    cut = draw(st.integers(0, 3 * len(data)))
    return data[:cut] + draw(st.binary(max_size=2)) * (cut < len(data)) + data[cut + 1 :]


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(contents(), contents(), st.sampled_from(["id", None]), st.sampled_from([0, 1, 2]))
def test_any_file_gives_scores_or_our_own_error(first, second, key, role):
    write("labels.csv", {"id": [1, 2, 3, 4], "target": [0, 1, 0, 1]})
    good = write("good.csv", {"id": [1, 2, 3, 4], "p": [0.1, 0.8, 0.3, 0.6]})
    Path("a").write_bytes(first)
    Path("b").write_bytes(second)
    oof, test, labels = [("a", "a", "labels.csv"), (good, "b", "labels.csv"), (good, good, "a")][
        role
    ]
    try:
        blend, _ = read(oof, test=[test], labels=labels, id=key)
    except InputError:
        return
    blend.given.scores.check()
    assert all(np.isfinite(values).all() for values in blend.test.values())
