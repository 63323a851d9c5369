"""The glass box: what it learns, and that what is printed is the model."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from evoensemble import (
    EvoensembleWarning,
    GPEnsembleClassifier,
    GPEnsembleRegressor,
    InputError,
    load,
    report,
    save,
)
from evoensemble.data._schema import Schema
from evoensemble.learners._glass import GLASS_LEARNER
from evoensemble.learners._named import FAST_POOL, POOLS
from tests.exact_shapley import background_of, exact_shapley
from tests.features.planted import planted, reviews
from tests.made_up import mixed_table

pytestmark = pytest.mark.filterwarnings("ignore::evoensemble.EvoensembleWarning")


def by_hand(text, X):
    """The output from the printed curves and tables alone, as a reader would work it out."""
    heading, *blocks = text.split("\n\n")
    total = np.full(len(X), float(re.search(r"starts? at (\S+),", heading)[1]))
    for title, *lines in map(str.splitlines, blocks):
        terms = {label: float(value) for label, value in (x.strip().rsplit(None, 1) for x in lines)}
        cells, gap = X.eval(title), terms.pop("missing", 0)
        if "any other" in terms:
            total += cells.map(terms).fillna(terms["any other"])
        else:
            curve = np.interp(cells, [*map(float, terms)], [*terms.values()])
            total += np.where(cells.isna(), gap, curve)
    return total.to_numpy()


def curves_and_tables(n_rows, seed=0):
    X, rng = mixed_table(n_rows, seed)[0], np.random.default_rng([seed, 1])
    truth = X["width"].abs() + X["height"].fillna(3) + 2 * (X["colour"] == "red")
    return X, truth, truth + rng.normal(0, 0.3, n_rows)


@pytest.mark.parametrize("numeric", [True, False])
def test_the_printed_text_is_the_whole_model(numeric):
    (X, _, y), new = curves_and_tables(600), curves_and_tables(200, seed=1)[0]
    kind = GPEnsembleRegressor if numeric else GPEnsembleClassifier
    model = kind(preset="glass", features="none", random_state=0).fit(
        X, y - 2 if numeric else y > 2
    )
    said = model.predict(new) if numeric else logit(model.predict_proba(new)[:, 1])
    assert by_hand(report.glass_box(model), new) == pytest.approx(said, abs=2e-3)


def test_it_finds_a_bend_a_gap_and_a_category_and_next_to_nothing_in_noise():
    (X, _, y), (new, truth, _) = curves_and_tables(1000), curves_and_tables(300, seed=1)
    model = GPEnsembleRegressor(preset="glass", features="none", random_state=0).fit(X, y)
    assert np.abs(model.predict(new) - truth).median() < 0.05
    assert report.attributions(model, new)["noise"].abs().mean() < 0.03


def test_an_interaction_becomes_a_term_that_can_be_read():
    X, y = planted("ratio", 800)
    model = GPEnsembleClassifier(preset="glass", random_state=0).fit(X[["debt", "income", "n0"]], y)
    assert report.glass_box(model).split("\n\n")[1].splitlines()[0] in (
        "debt / income",
        "income / debt",
    )
    assert model.estimate_["log_loss"] < 0.45


def test_two_categories_get_a_table_of_both():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(["a", "b"], (400, 2)), columns=["left", "right"])
    y = 10 * (X["left"] == X["right"]) + rng.normal(size=400)
    model = GPEnsembleRegressor(preset="glass", features="none", random_state=0).fit(X, y)
    assert "left (down) by right (across)" in report.glass_box(model)
    assert model.estimate_["rmse"] < 1.2


def test_the_default_offers_it_on_the_menu(monkeypatch):
    monkeypatch.setitem(POOLS, "default", lambda seed: FAST_POOL[2:])
    X, y = mixed_table(200)
    model = GPEnsembleClassifier(features="none", random_state=0, n_jobs=1).fit(X, y == "top")
    with pytest.raises(InputError, match="no glass box"):
        report.glass_box(model)
    model.choose("glass", X, y == "top")
    assert model.formula_.learners == ("glass",)
    assert by_hand(report.glass_box(model), X) == pytest.approx(
        logit(model.predict_proba(X)[:, 1]), abs=2e-3
    )


def test_a_column_of_tiny_numbers_or_of_zeros_and_gaps_does_no_harm():
    X, _, y = curves_and_tables(300)
    X = X.assign(tiny=np.exp(-740 * X["noise"].rank(pct=True) ** 0.1), zeros=0 * X["height"])
    model = GPEnsembleRegressor(preset="glass", features="none", random_state=0).fit(X, y)
    assert model.score(X, y) > 0.9


def glass_alone(X, y, new):
    schema = Schema.infer(X)
    box = GLASS_LEARNER.fit(schema.transform(X), y.to_numpy(float), None, 1, 0)
    return box.scores(schema.transform(new))[:, 0]


def test_a_blank_or_new_cell_gets_no_part_of_a_rare_categorys_effect():
    X = pd.DataFrame({"plan": ["basic", "plus"] * 97 + ["enterprise"] * 6})
    y = X["plan"].map({"basic": 10, "plus": 30, "enterprise": 5000})
    assert glass_alone(X, y, {"plan": [None, "trial"]}) == pytest.approx(y.mean(), rel=0.05)


def test_a_curve_follows_a_long_tail():
    X = pd.DataFrame({"size": np.r_[np.linspace(1, 10, 996), 50, 100, 150, 200]})
    y = 3 * X["size"] + np.random.default_rng(0).normal(size=1000)
    assert glass_alone(X, y, {"size": [120, 190]}) == pytest.approx([360, 570], rel=0.1)


def test_a_text_in_a_table_of_two_is_explained():
    (X, liked), rng = reviews(300), np.random.default_rng(1)
    X = X[["review"]].fillna("fine").assign(shop=rng.choice(["a", "b"], 300))
    y = liked * np.where(X["shop"] == "a", 8, 2) + rng.normal(0, 0.3, 300)
    model = GPEnsembleRegressor(preset="glass", features=["text(review)"], random_state=0).fit(X, y)
    assert "shop (down) by text(review) (across)" in report.glass_box(model)
    exact = exact_shapley(model.predict, X[:5], background_of(model))
    assert report.attributions(model, X[:5])[list(X)].to_numpy() == pytest.approx(exact, abs=0.1)


def test_odd_columns_are_shown_as_a_reader_needs_them():
    steps = np.arange(300.0)
    X = pd.DataFrame({"time\non hold": pd.to_timedelta(steps, "min"), "gaps": steps % 7})
    X = X.assign(gaps=X["gaps"].mask(steps < 2), seldom=np.where(steps % 100, np.nan, steps))
    model = GPEnsembleRegressor(preset="glass", features="none", random_state=0).fit(X, steps)
    assert r"time\non hold (seconds)" in report.glass_box(model).splitlines()
    assert report.reasons(model, X[:1]).iat[0, 0].startswith("time on hold = ")
    assert report.effect(model, "gaps")["gaps"].isna().tolist()[-2:] == [False, True]
    assert report.effect(model, "seldom")["seldom"].tolist()[:2] == [0, 200]


def test_it_is_compared_with_a_plain_model(fitted):
    losses = fitted("glass").leaderboard_.set_index("name")["log_loss"]
    assert losses["glass"] < losses["logit"] < losses["class shares"]


def test_the_report_repeats_what_the_fit_said_of_the_rows(tmp_path):
    X, _, y = curves_and_tables(100)
    model = GPEnsembleRegressor(preset="glass", features="none", random_state=0)
    save(model.fit(pd.concat([X, X]), pd.concat([y, y])), tmp_path / "m.evo")
    report.write_report(load(tmp_path / "m.evo"), page := tmp_path / "m.html")
    assert re.search("The fit noted that [^<]*the estimate may be optimistic", page.read_text())


def test_a_constraint_against_the_rows_names_the_class_that_it_is_about():
    X, _, y = curves_and_tables(200)
    model = GPEnsembleClassifier(preset="glass", features="none", monotone={"height": 1})
    with pytest.warns(EvoensembleWarning, match="probability of 'good' rise with 'height', but"):
        model.fit(X, np.where(y > 2, "bad", "good"))
