"""Importance, effects, attributions and reasons, in the user's own columns."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from evoensemble import FormulaFusion, GPEnsembleClassifier, InputError, load, report, save
from tests.exact_shapley import background_of, exact_shapley
from tests.features.planted import reviews
from tests.made_up import mixed_table, noisy_scores

pytestmark = pytest.mark.filterwarnings("ignore::evoensemble.EvoensembleWarning")

KINDS = ["fusion", "three classes", "number", "bagging", "glass", "glass number"]


def output_of(model):
    if not hasattr(model, "classes_"):
        return model.predict
    return lambda X: logit(model.predict_proba(X)[:, -1])


def last_label(model):
    return model.classes_[-1] if hasattr(model, "classes_") else None


@pytest.mark.parametrize("kind", KINDS)
def test_planted_columns_come_first_and_noise_gets_nothing(fitted, kind):
    table = report.importance(fitted(kind))
    assert set(table.index[:2]) == {"debt", "income"}
    assert set(table.index[2:4]) == {"plan", "opened"}
    assert table["importance"][-2:].abs().max() < 0.1 * table["importance"].max()
    assert (table["importance"] > 3 * table["standard_error"])[:2].all()


@pytest.mark.parametrize("kind", KINDS)
def test_attributions_add_up_and_follow_exact_shapley_values(fitted, new_rows, kind):
    model, rows = fitted(kind), new_rows[:12]
    parts = report.attributions(model, rows, last_label(model))
    assert list(parts) == [*rows, "baseline"]
    assert parts.sum(axis=1).to_numpy() == pytest.approx(output_of(model)(rows), abs=1e-3)
    exact = exact_shapley(output_of(model), rows, background_of(model))
    ours = parts[list(rows)].to_numpy()
    if "glass" in kind:
        assert ours == pytest.approx(exact, abs=1e-3)
    assert np.corrcoef(ours.ravel(), exact.ravel())[0, 1] > 0.98


@pytest.mark.parametrize("kind", ["fusion", "glass number"])
def test_a_saved_model_explains_a_row_alone_as_among_others(fitted, new_rows, kind, tmp_path):
    save(model := fitted(kind), tmp_path / "m.evo")
    loaded, rows = load(tmp_path / "m.evo"), new_rows.set_axis(new_rows.index + 100)
    alone = report.attributions(loaded, rows.iloc[[7], ::-1])
    pd.testing.assert_frame_equal(alone, report.attributions(model, rows).loc[[107]], atol=1e-5)
    pd.testing.assert_frame_equal(report.importance(loaded), report.importance(model))


def test_the_first_class_has_the_opposite_attributions(fitted, new_rows):
    late, good = (report.attributions(fitted("fusion"), new_rows, c) for c in (None, "good"))
    pd.testing.assert_frame_equal(good, -late)


def test_reasons_are_the_largest_attributions_in_words(fitted, new_rows):
    row = new_rows[:1].assign(
        debt=20_000.0, income=22_000.0, plan="gold", opened=pd.Timestamp("2021-03")
    )
    said = report.reasons(fitted("glass"), row, n=8).iloc[0].tolist()
    assert said[:2] == ["debt = 20000 raises", "plan = gold raises"]
    assert said[-2:] == ["", ""]
    assert report.reasons(fitted("glass"), row[:0]).shape == (0, 3)
    lowered = report.reasons(fitted("glass"), row, n=1, label="good")
    assert lowered.to_dict("list") == {"reason_1": ["debt = 20000 lowers"]}
    early = row.assign(debt=3000.0, plan=None, opened=pd.Timestamp("2020-01-09"))
    assert "opened = 2020-01-09 lowers" in report.reasons(fitted("glass"), early).iloc[0].tolist()


def test_of_more_classes_reasons_are_for_the_predicted_one(fitted, new_rows):
    model, rows = (
        fitted("three classes"),
        new_rows[:2].assign(debt=[800, 9000], income=[40_000, 15_000], plan="plus"),
    )
    assert model.predict(rows).tolist() == [0, 2]
    said = report.reasons(model, rows, n=1)["reason_1"].tolist()
    assert said == ["debt = 800 raises", "debt = 9000 raises"]


def test_an_effect_is_in_the_columns_own_units(fitted):
    plan = report.effect(fitted("number"), "plan").set_index("plan")["prediction"]
    assert plan["gold"] - plan["basic"] == pytest.approx(2, abs=0.5)
    debt = report.effect(fitted("fusion"), "debt")
    assert debt["debt"].between(500, 20_000).all()
    assert debt.corr("spearman").iat[0, 1] > 0.95
    assert report.effect(fitted("glass"), "opened")["opened"].dt.year.unique().tolist() == [
        2020,
        2021,
        2022,
    ]
    assert report.effect(fitted("fusion"), "noise")["noise"].isna().tolist()[-2:] == [False, True]


def test_a_pipeline_that_reads_the_table_itself_is_explained():
    X, y = mixed_table(300)
    prepare = make_column_transformer((OneHotEncoder(), ["colour"]), ("passthrough", ["width"]))
    pool = [("own", make_pipeline(prepare, LogisticRegression()))]
    model = GPEnsembleClassifier(pool, preset="fast", random_state=0).fit(X, y == "top")
    table, parts = report.importance(model), report.attributions(model, X[:20])
    assert table.index[:2].tolist() == ["width", "colour"]
    assert table.loc["height", "importance"] == 0
    assert parts["height"].abs().max() < 1e-5 < parts["colour"].abs().min()
    assert parts.sum(axis=1).to_numpy() == pytest.approx(output_of(model)(X[:20]), abs=1e-3)


def test_an_array_is_explained_by_position_and_a_text_by_its_name():
    X, y = reviews(300)
    model = GPEnsembleClassifier(["logit"], preset="fast", random_state=0).fit(X, y)
    assert report.importance(model).index[0] == "review"
    row = pd.DataFrame({"review": ["lovely\nand perfect"], "size": [0.0]})
    assert report.reasons(model, row).iat[0, 0] == "review = lovely and perfect raises"
    X = np.column_stack([X["size"], y + X["size"][::-1].to_numpy() / 2])
    model.set_params(features="none").fit(X, y)
    assert report.importance(model).index[0] == "x1"
    assert report.effect(model, 1)["probability"].is_monotonic_increasing


def test_a_rare_class_does_not_drown_in_the_sample():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1500, 40))).add_prefix("c")
    y = 2 * X["c0"] + 1.5 * X["c1"] + rng.logistic(size=1500) > 6
    model = GPEnsembleClassifier(["logit"], preset="fast", features="none", random_state=0)
    table = report.importance(model.fit(X, y))
    assert table.index[:2].tolist() == ["c0", "c1"]
    assert (table["importance"] > 2 * table["standard_error"])[:2].all()
    risen = log_loss(y, model.predict_proba(X.assign(c0=X["c0"].to_numpy()[::-1])))
    risen -= log_loss(y, model.predict_proba(X))
    assert table.loc["c0", "importance"] == pytest.approx(risen, rel=0.5)


def test_what_cannot_be_explained_is_named(fitted, new_rows):
    model = fitted("fusion")
    with pytest.raises(InputError, match="debt"):
        report.effect(model, "dept")
    with pytest.raises(InputError, match="at least 1, not 0"):
        report.reasons(model, new_rows, n=0)
    with pytest.raises(InputError, match="late"):
        report.attributions(model, new_rows, "lost")
    with pytest.raises(InputError, match="a blend has learners but no columns"):
        report.importance(
            FormulaFusion(preset="fast", random_state=0).fit(*noisy_scores(100, 2, 2))
        )
