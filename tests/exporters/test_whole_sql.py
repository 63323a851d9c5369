"""Whole models as queries, in each database, on the raw columns."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from evoensemble import (
    Formula,
    GPEnsembleClassifier,
    GPEnsembleRegressor,
    HeterogeneousBaggingClassifier,
    HeterogeneousBaggingRegressor,
    InputError,
    export,
    save,
)
from evoensemble.cli._main import main
from evoensemble.exporters.sql import _stages, _trees
from evoensemble.learners import C45
from evoensemble.model._holders import model_of
from tests.exporters.formulas import BLEND, TEXTS
from tests.exporters.test_onnx import run
from tests.made_up import altered, mixed_table, prices, tiny_pool

pytestmark = pytest.mark.filterwarnings("ignore::evoensemble.EvoensembleWarning")

SMALL = {"cv": 2, "random_state": 0, "n_jobs": 1}
MEAN = SMALL | {"preset": "paper-average", "features": "none"}  # it keeps every learner
TERMS = ["width / count", "log(width) + sqrt(height)", "exp(width * 30)", "min(width, height)^2"]
TERMS += ["width > height", "target(shop)", "count(colour & count)", "rank(width by colour)"]


def table(n_rows, seed):
    """Numbers with gaps and zeros, a heavy tail, truths, and few and many categories."""
    (X, grade), rng = mixed_table(n_rows, seed), np.random.default_rng(seed)
    X["count"], X["tail"] = rng.integers(4, size=n_rows), rng.lognormal(0, 2, n_rows)
    X["shop"], X["new"] = [f"Café {i}" for i in rng.integers(36, size=n_rows)], X["width"] > 1
    return X.drop(columns="noise"), grade


X, GRADE = table(150, 0)
TOP, PRICE = np.where(GRADE == "top", "yes", "no"), prices(150)[1]
NEW = table(20, 1)[0]
NEW.loc[0:3, "colour"], NEW.loc[4, "shop"] = ["violet", None, " RED", "Blue"], "unknown shop"
NEW.loc[5:9, "width"] = [np.nan, 1e30, -np.inf, 1e-300, 0]
CLASSICS = ["C45", "SMO", "DecisionStump", "OneR", ("own", C45())]
MODELS = {
    "glass": GPEnsembleClassifier(preset="glass", features=TERMS[:1], **SMALL),
    "glass for a number": GPEnsembleRegressor(preset="glass", features="none", **SMALL),
    "features": GPEnsembleClassifier(["logit"], preset="fast", features=TERMS, **SMALL),
    "fusion": GPEnsembleClassifier(["lgbm", "rda"], **MEAN),
    "fusion for a number": GPEnsembleRegressor(["lgbm_shallow", "gam_log", "tree"], **MEAN),
    "majority": HeterogeneousBaggingClassifier(
        ["REPTree", "SMO"], preset="paper", n_bags=3, **SMALL
    ),
    "soft vote": HeterogeneousBaggingClassifier(
        CLASSICS, n_bags=5, size_weight=0, cost_matrix=[[0, 1, 1], [4, 0, 1], [1, 2, 0]], **SMALL
    ),
    "mean for a number": HeterogeneousBaggingRegressor(["tree", "linear"], n_bags=3, **SMALL),
}


@cache
def fitted(name):
    two_classes = name in ("glass", "fusion", "majority")
    return MODELS[name].fit(X, PRICE if "number" in name else TOP if two_classes else GRADE)


@pytest.fixture(scope="module")
def query_of(tmp_path_factory):
    """Each model is exported once for all the databases."""

    @cache
    def written(model):
        export(model, path := tmp_path_factory.mktemp("query") / "model.sql", whole=True)
        return path

    return written


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.sql"


def answers(database, path, rows, **columns):
    cells = rows.astype(object).where(rows.notna(), None).to_dict("list")
    database.load("data", {"id": range(len(rows)), **cells, **columns})
    header, lines = database.query(path)
    return pd.DataFrame(lines, columns=header)


def assert_agrees(model, theirs, rows):
    if not hasattr(model, "classes_"):
        assert list(theirs) == ["id", "prediction"]
        np.testing.assert_allclose(theirs["prediction"], model.predict(rows), 1e-5)
        return
    assert list(theirs) == ["id", "label", *(f"p_{label}" for label in model.classes_)]
    np.testing.assert_allclose(theirs.iloc[:, 2:], model.predict_proba(rows), atol=1e-5)
    assert theirs["label"].tolist() == model.predict(rows).tolist()


@pytest.mark.parametrize("name", MODELS)
def test_a_query_predicts_as_the_model_does(name, database, query_of):
    assert_agrees(fitted(name), answers(database, query_of(fitted(name)), NEW), NEW)


@pytest.mark.parametrize("name", ["glass", "glass for a number"])
def test_the_glass_box_in_onnx(name, tmp_path):
    model, rows = fitted(name), NEW[4:].assign(new=NEW["new"].astype(str))
    export(model, tmp_path / "model.onnx")
    ours = getattr(model, "predict_proba", model.predict)(rows)
    np.testing.assert_allclose(run(tmp_path / "model.onnx", rows)[-1], ours, 1e-6, 1e-6)


def test_text_in_a_column_of_numbers_is_read_or_missing_or_gives_no_answer(database, query_of):
    model, rows = fitted("glass"), NEW[10:15].assign(width=[" 1.5", "", "N/A", "-2e-1", "1,200 kg"])
    theirs = answers(database, query_of(model), rows, id=[7] * 5)
    assert_agrees(model, theirs[:4], rows[:4])
    assert theirs["id"].tolist() == [7] * 5
    assert theirs.iloc[4, 1:].isna().all()


@cache
def on_times(zone):
    rng = np.random.default_rng(0)
    times = pd.Timestamp("1960", tz=zone) + pd.to_timedelta(rng.integers(2e9, size=100), "s")
    rows = pd.DataFrame({"seen": times, "flag": rng.integers(2, size=100)})
    y = (
        1000
        + times.year
        + times.month
        + times.day
        + times.day_of_week
        + times.hour
        + 9 * rows["flag"]
    )
    return GPEnsembleRegressor(["linear"], **MEAN).fit(rows, y)


@pytest.mark.parametrize("zone", [None, "+02:00"])
def test_dates_and_truths(zone, database, query_of):
    model = on_times(zone)
    texts = ["2000-02-29", "1969-12-31T23:59:59.5Z", "2024-03-01 00:30-05:30", "1900-03-01 07:05"]
    rows = pd.DataFrame({"seen": [*texts, None], "flag": [True, False, None, True, False]})
    assert_agrees(model, answers(database, query_of(model), rows), rows)
    typed = [pd.Timestamp("2021-01-31 18:45:10").to_pydatetime()] * 5
    theirs = answers(database, query_of(model), rows, seen=typed)
    assert_agrees(model, theirs, rows.assign(seen=typed))
    assert answers(database, query_of(model), rows[:1].assign(seen="3 May 2024")).iloc[0, 1] is None


@cache
def named_oddly():
    texts = [text for text in TEXTS if "\0" not in text and text.strip()]
    names = [text for text in texts if text not in ("rf", "x" * 71) and "%" not in text]
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(100, len(names))), columns=names)
    rows["it's"], rows["id"] = (texts * 5)[:100], np.arange(100) // 2 % 7
    y = rows.iloc[:, 1:].sum(axis=1) + rows["it's"].map(texts.index)
    return GPEnsembleRegressor(["linear"], **MEAN).fit(rows, 1000 + y), rows[: len(texts)]


def test_users_text_stays_text(database, query_of):
    model, rows = named_oddly()
    assert_agrees(model, answers(database, query_of(model), rows), rows)


@pytest.mark.parametrize("label", ["no", "yes"])
def test_every_export_obeys_the_threshold(label, tmp_path, path):
    model, rows = altered(fitted("glass")), X.assign(new=X["new"].astype(str))
    usual, wanted = (
        model.predict(X),
        model.set_threshold(value=0.9, label=label).predict(X).tolist(),
    )
    assert 3 < np.sum(usual != wanted) < 100
    scores = {"glass": model_of(model).learner_outputs(X)["glass"].astype(float)}
    export(model, tmp_path / "model.onnx")
    assert run(tmp_path / "model.onnx", rows)[0].tolist() == wanted
    export(model, tmp_path / "formula.py")
    exec((tmp_path / "formula.py").read_text(), module := {})
    assert [module["predict"]({"glass": own}) for own in scores["glass"]] == wanted
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("data", database, index_label="id")
        given = pd.DataFrame(scores["glass"], columns=["glass_no", "glass_yes"])
        given.to_sql("scores", database, index_label="id")
        for whole in (False, True):
            export(model, path, whole=whole)
            assert pd.read_sql(path.read_text("utf-8"), database)["label"].tolist() == wanted


@pytest.mark.parametrize("label", ["no", "yes"])
def test_a_probability_at_the_threshold_is_flagged(label, database, path):
    model = altered(
        fitted("glass"), combiner=Formula.parse("softmax(0*glass)\nclasses = [no, yes]")
    )
    export(model.set_threshold(value=0.5, label=label), path, whole=True)
    assert answers(database, path, NEW[10:12])["label"].tolist() == [label] * 2


def test_a_vote_obeys_the_threshold(tmp_path):
    model = altered(fitted("majority")).set_threshold(value=0.95)
    assert (model.predict(X) != fitted("majority").predict(X)).any()
    export(model, tmp_path / "model.onnx")
    theirs = run(tmp_path / "model.onnx", X.assign(new=X["new"].astype(str)))[0]
    assert theirs.tolist() == model.predict(X).tolist()


def test_a_learner_without_a_form_is_named_with_a_point_that_has_one(path):
    glass = model_of(fitted("glass")).menu[0]
    knn = GPEnsembleClassifier(["knn"], **MEAN).fit(X, TOP)
    summary = model_of(knn).summary
    model = altered(knn, summary=replace(summary, menu=(model_of(knn).menu[0], glass), refit=None))
    with pytest.raises(
        InputError, match=r"'knn' \(it compares.*choose\(.glass.\), which is point 2"
    ):
        export(model, path, whole=True)
    assert not path.exists()


def test_other_refusals_say_what_to_do(path, monkeypatch):
    with pytest.raises(
        InputError, match=r"'linear' \(your own LogisticRegression\).*preset=.glass"
    ):
        export(GPEnsembleClassifier(tiny_pool(), **MEAN).fit(X, TOP), path, whole=True)
    notes = X.assign(note=[f"a {word} answer, number {i}" for i, word in enumerate(TOP)])
    worded = GPEnsembleClassifier(["logit"], preset="fast", features=["text(note)"], **SMALL)
    with pytest.raises(InputError, match=r"free text in 'note'\); fit without that column"):
        export(worded.fit(notes, TOP), path, whole=True)
    with pytest.raises(InputError, match="a blend has no learners"):
        export(BLEND, path, whole=True)
    with pytest.raises(InputError, match="Python holds only the formula"):
        export(fitted("glass"), path, format="python", whole=True)
    monkeypatch.setattr(_trees, "MOST_TESTS", 5)
    with pytest.raises(InputError, match=r"'lgbm' \(its trees have \d+ tests, and the limit is 5"):
        export(fitted("fusion"), path, whole=True)
    assert not path.exists()


def test_a_wrong_translation_leaves_the_old_file(path, monkeypatch):
    path.write_text("old")
    monkeypatch.setattr(_stages, "or_else", lambda value, gap: value)
    with pytest.raises(InputError, match="nothing was written"):
        export(fitted("features"), path, whole=True)
    assert path.read_text() == "old"


def test_the_command(tmp_path, path, query_of, capsys):
    save(fitted("glass"), stored := tmp_path / "model.evo")
    NEW.to_csv(rows := tmp_path / "rows.csv", index=False)
    assert main(["export", str(stored), "-o", str(path), "--whole", "--data", str(rows)]) == 0
    assert "Compared on 20 given rows: probabilities differ" in capsys.readouterr().out
    assert path.read_bytes() == query_of(fitted("glass")).read_bytes()
