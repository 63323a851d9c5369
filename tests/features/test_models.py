"""Made features in a fitted ensemble: files, exports, the menu and the command line."""

import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

from evoensemble import (
    EvoensembleWarning,
    GPEnsembleClassifier,
    InputError,
    export,
    load,
    report,
    save,
)
from evoensemble._budget import TimeBudget
from evoensemble.cli._main import main
from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.data._dataset import Dataset
from evoensemble.training._features import feature_search, fit_features
from tests.fakes import FakeClock
from tests.features.planted import planted, reviews

EVERY_KIND = [
    "debt / income",
    "log(debt) - min(n0, 0.5)^2 + (n1 > n2) * abs(n3) + exp(sqrt(n4))",
    "debt - mean(debt by k0)",
    "rank(income by k1 & code)",
    "count(k0 & code)",
    "target(k2 & k3 & code)",
]


def ensemble(*pool, **more):
    return GPEnsembleClassifier(*pool, **{"preset": "fast", "random_state": 0} | more)


def table(n_rows, seed=0):
    X, y = planted("ratio", n_rows, seed)
    return X.assign(code=np.where(np.arange(n_rows) % 9, np.arange(n_rows) % 4 * 10, np.nan)), y


@pytest.fixture(scope="module")
def evolved():
    return ensemble().fit(*table(1200))


@pytest.fixture(scope="module")
def reader():
    return ensemble(["logit"]).fit(*reviews(400))


def test_an_evolved_feature_lowers_the_loss_and_the_estimate_knows_it(evolved):
    X, y = table(3000, 1)
    plain = ensemble(features="none").fit(*table(1200))
    loss = log_loss(y, evolved.predict_proba(X))
    assert loss < 0.9 * log_loss(y, plain.predict_proba(X))
    assert abs(evolved.estimate_["log_loss"] - loss) < 3 * evolved.estimate_se_["log_loss"]
    assert (plain.features_.shape, list(plain.features_)) == ((0, 2), ["feature", "gain"])
    assert "lgbm_plain" in {*evolved.oof_scores_, *evolved.skipped_}


def test_the_papers_presets_make_none():
    X, y = table(300)
    assert ensemble(["logit"], preset="paper", generations=1).fit(X, y).features_.empty
    with pytest.raises(InputError, match="under a paper preset"):
        ensemble(preset="paper", features=["debt / income"]).fit(X, y)
    with pytest.raises(InputError, match="a list of formulas, not 'debt / income'"):
        ensemble(features="debt / income").fit(X, y)


@pytest.mark.parametrize("classes", [2, 3])
def test_every_kind_of_term_survives_files_gaps_and_onnx(classes, tmp_path):
    (X, y), new = table(300), table(40, 1)[0]
    y = np.where((classes == 3) & (X["k2"] == "u"), "maybe", y)
    model = ensemble(["lgbm", "logit"], features=EVERY_KIND).fit(X, y)
    assert set(model.features_["feature"]) == set(EVERY_KIND)
    new.loc[:3, ["income", "debt", "k0", "code"]] = [[0, 5, "new", 7], [0, 0, None, 0.5]] * 2
    new.loc[4] = None
    save(model, tmp_path / "model.evo")
    whole = model.predict_proba(new)
    for each in (load(tmp_path / "model.evo"), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(each.features_, model.features_)
        with pytest.warns(EvoensembleWarning):
            rows = [each.predict_proba(new[row : row + 1])[0] for row in range(6)]
        np.testing.assert_allclose(rows, whole[:6], atol=1e-6)
    pytest.importorskip("onnxruntime")
    export(model, tmp_path / "model.onnx", data=new)  # it compares the graph with the model
    assert (tmp_path / "model.onnx").exists()


def test_your_own_estimator_reads_them_too():
    model = ensemble([LogisticRegression()], features=["debt / income"]).fit(*table(400))
    assert model.estimate_["accuracy"] > 0.7
    own = make_pipeline(make_column_transformer(("passthrough", ["n0"])), LogisticRegression())
    with pytest.warns(EvoensembleWarning, match="features are left out|Found nothing") as caught:
        ensemble([own], features=["debt / income"]).fit(*table(100))
    assert "features are left out" in str(caught[0].message)


def test_a_learner_fitted_later_gets_the_same_features(evolved):
    (X, y), model = table(1200), pickle.loads(pickle.dumps(evolved))
    for point in (*model.menu_.index[::-1], *model.menu_.index[model.menu_["chosen"]]):
        model.choose(point, X, y)
    np.testing.assert_array_equal(model.predict_proba(X), evolved.predict_proba(X))


def test_free_text_is_learnt_from(reader, tmp_path):
    X, y = reviews(300, 1)
    assert reader.features_["feature"].tolist() == ["text(review)"]
    save(reader, tmp_path / "model.evo")
    assert load(tmp_path / "model.evo").score(X, y) > 0.93
    assert reader.predict({"review": "LOVELY, and then some!", "size": 0}).tolist() == [1]
    assert ensemble(["logit"]).fit(X[["review"]], y).estimate_["accuracy"] > 0.9
    with pytest.warns(EvoensembleWarning, match="missing, and count as empty: 'review'"):
        reader.predict(X[["size"]][:1])


def test_a_texts_score_exports_to_onnx(reader, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    export(reader, tmp_path / "model.onnx", data=reviews(100, 1)[0])
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    for texts in (["TRÈS bien, 語!", "a", "awful " * 900, None], [""], [None], ["?"]):
        rows = {"review": np.array(texts, object), "size": np.zeros(len(texts))}
        np.testing.assert_allclose(
            session.run(None, rows)[1], reader.predict_proba(rows), atol=1e-5
        )


@pytest.mark.filterwarnings("ignore::evoensemble.EvoensembleWarning")
@pytest.mark.parametrize("cells", [[None], [""], ["same"], ["!", "?"], [1.5, "a"]])
def test_text_with_nothing_to_learn_is_no_trouble(cells):
    X, y = table(60)
    X["note"] = np.resize(np.array(cells, object), 60)
    model = ensemble(["logit"], text=["note"]).fit(X, y)
    assert model.features_.empty
    assert np.isfinite(model.predict_proba(X.assign(note="new words"))).all()


def test_the_commands_show_and_take_features(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        assert main(arguments) == status
        return "".join(capsys.readouterr())

    X, y = planted("noise", 250)
    X.assign(mood=np.where(y == "yes", "so glad", "so sad"), y=y).to_csv("a.csv", index=False)
    fit = ("fit", "a.csv", "--preset", "fast", "--folds", "2", "--jobs", "1", "-o", "a.evo")
    run(*fit, "--drop", "mood")
    assert "No feature made from the columns helped" in run("show", "a.evo")
    assert "eature" not in run(*fit, "--features", "none") + run("show", "a.evo")
    screen = run(*fit, "--feature", "n0*n1", "--text", "mood")
    assert "Made from the columns: text(mood); n0 * n1\n" in screen
    assert "  n0 * n1 " in run("show", "a.evo")
    shown = json.loads(run("show", "a.evo", "--json"))["features"]
    assert [each["feature"] for each in shown] == ["text(mood)", "n0 * n1"]
    assert "applies only to --method fusion" in run(
        *fit, "--method", "bagging", "--text", "mood", status=2
    )


def test_the_report_lists_them(evolved, tmp_path):
    pytest.importorskip("matplotlib")
    report.write_report(evolved, tmp_path / "a.html")
    assert evolved.features_["feature"][0] in (tmp_path / "a.html").read_text("utf-8")


@pytest.mark.parametrize("features", ["auto", ["debt / income"]], ids=["evolved", "given"])
def test_without_time_only_your_own_features_are_made(features):
    dataset, clock = Dataset.from_arrays(*table(300)), FakeClock()
    search, budget = feature_search(features, "fast", dataset), TimeBudget(1, clock)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with CrossFitter(dataset, dataset.splits(2, 0), budget.reserve(1)) as fitter:
            found = fit_features(search, fitter)
    said = [str(each.message) for each in caught]
    late = ([], ["there was no time to evolve features"])
    assert (sorted(found), said) == (late if features == "auto" else ([-1, 0, 1], []))


def test_a_second_fit_finds_its_features_in_the_cache(tmp_path):
    first = ensemble(["logit"], memory=tmp_path).fit(*(rows := planted("cross", 700)))
    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.fit")}
    second = ensemble(["logit"], memory=tmp_path).fit(*rows)
    assert written.keys() == set(tmp_path.rglob("*.fit"))
    assert len(written) == 2 * (5 + 1)  # the features and the learner, for each fold and all rows
    np.testing.assert_array_equal(first.predict_proba(rows[0]), second.predict_proba(rows[0]))
