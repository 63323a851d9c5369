"""The report's first page, the plots on it, and the notebook's view of the same."""

import copy
import html
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from evoensemble import GPEnsembleClassifier, GPEnsembleRegressor, load, report
from tests.made_up import mixed_table
from tests.report.conftest import churn_table
from tests.report.test_page import page_of, sections

FORMAT_1 = Path(__file__).parents[1] / "storage" / "fixtures" / "v1"
PRIVATE = (
    r"learner|formula|fitness|out-of-|outer fold|class shares|softmax|calibrat|\bbags?\b|nan\b"
)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def words(page, section=None):
    """Of one section, or else of all that comes before the technical part."""
    span = f'<section id="{section}">(.*?)</section>' if section else "<body>(.*?)Technical part"
    text = re.sub("<[^>]*>?", " ", re.search(span, page, re.DOTALL)[1])
    return " ".join(html.unescape(text).split())


def scores_of(model, name):
    return model.leaderboard_.set_index("name").loc[name]


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("glass", "quality drivers threshold cautions glass"),
        ("bagging", "quality drivers cautions"),
        ("prices", "quality drivers cautions"),
        ("many_learners", "quality threshold cautions"),
        ("huge_amounts", "quality cautions"),
        ("nothing", "quality cautions"),
    ],
)
def test_it_says_what_has_a_meaning_and_in_no_private_terms(name, first, page_file):
    page = page_file(name).read_text("utf-8")
    assert " ".join(sections(page)).startswith(f"{first} estimate")
    assert not re.findall(PRIVATE, words(page))


def test_quality_is_set_against_guessing_and_one_plain_model(fitted, page_file):
    model, text = fitted("prices")[0], words(page_file("prices").read_text("utf-8"), "quality")
    blind, plain = scores_of(model, "constant"), scores_of(model, "linear")
    assert f"It misses by {model.estimate_['mae']:,.2f} on average" in text
    assert f"the same number misses by {blind['mae']:,.2f}" in text
    assert f"{1 - model.estimate_['rmse'] / blind['rmse']:.0%} less error than guessing" in text
    assert f"a linear model {plain['rmse']:,.2f} {plain['r2']:.1%}" in text
    model, text = fitted("blend")[0], words(page_file("blend").read_text("utf-8"), "quality")
    assert f"best single model {scores_of(model, 'best single learner')['macro_f1']:.4f}" in text


def test_costs_are_compared_as_costs_and_a_rare_flag_has_both_its_values():
    X, y = churn_table()
    X = X[["$tenure$"]].assign(flag=(np.arange(len(X)) < 3).astype(int))
    options = {"preset": "fast", "features": "none", "cv": 2, "random_state": 0}
    model = GPEnsembleClassifier(["logit", "rda"], cost_matrix=[[0, 1], [4, 0]], **options).fit(
        X, y
    )
    own, blind, plain = (scores_of(model, n)["cost"] for n in ("formula", "class shares", "logit"))
    said = f"cost is {own:.3g} a row, against {blind:.3g} for guessing and {plain:.3g} for a linear"
    assert said in model._repr_html_()
    assert report.effect(model, "flag")["flag"].tolist() == [0, 1]


def test_drivers_and_cautions_name_the_users_columns(page_file):
    text = words(page_file("glass").read_text("utf-8"))
    assert text.startswith("Predicting churn: went or stayed")
    assert "It relies most on $tenure$ and <script>plan ." in text
    assert "a higher value of '$tenure$' never raises the probability of went" in text
    assert "left out, as they never vary: 'office'" in text


def test_a_glass_box_is_shown_whole(fitted, page_file):
    shown = words(page_file("glass").read_text("utf-8"), "glass")
    lines = [" ".join(line.split()) for line in report.glass_box(fitted("glass")[0]).splitlines()]
    assert any(line.startswith("<b>monthly +") for line in lines)
    assert [line for line in lines if line not in shown] == []


@pytest.mark.usefixtures("undrawn")
@pytest.mark.filterwarnings("ignore::evoensemble.EvoensembleWarning")
def test_the_page_obeys_a_threshold_and_marks_a_refit(fitted, tmp_path):
    model, (X, y) = copy.copy(fitted("glass")[0]), churn_table()
    before = model.estimate_["accuracy"]
    model.refit(X, y).set_threshold(value=0.1)
    row = int(np.abs(model.predict_proba(X)[:, 1] - 0.3).argmin())
    page = page_of(model, tmp_path, X=X, row=row)
    assert model.estimate_["accuracy"] < before - 0.05
    assert f"it is right for {model.estimate_['accuracy']:.1%} of rows" in words(page)
    assert "flagged as went when its probability is at least 0.1 ," in words(page, "threshold")
    assert re.search("Predicted went .* follows the threshold", words(page, "row"))
    assert f"{model.estimate_['accuracy']:.4f}" in words(page, "leaderboard")
    assert all("those of the earlier data" in each for each in (words(page), model._repr_html_()))
    share, recall = report.plot_gains(model).lines[-1].get_xydata()[0]
    assert share == pytest.approx(np.mean(model.predict(X) == "went"), abs=0.05)
    assert f"0.1 {share:.1%}" in words(page, "threshold")
    assert f"they hold {recall:.0%} of all went rows" in words(page, "threshold")


@pytest.mark.usefixtures("undrawn")
def test_the_menus_glass_box_has_its_price_shown(tmp_path):
    X, y = churn_table()
    options = {"monotone": {"$tenure$": -1}, "features": "none", "cv": 2, "random_state": 0}
    with pytest.warns(match="left out"):
        model = GPEnsembleClassifier(**options).fit(X := X[:200], y := y[:200])
    full, text = model.estimate_["log_loss"], words(page_of(model, tmp_path))
    figures = f"(log-loss {model.choose('glass', X, y).estimate_['log_loss']:.4f} against "
    assert f"this one {figures}{full:.4f})" in text
    assert f"the fullest model on offer {figures}" in model._repr_html_()
    assert "cannot keep to a constraint were left out: 'svm'" in text


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize("name", ["guarded", "bagging", "costs"])
def test_a_model_of_format_1_says_what_it_lacks(name, tmp_path):
    model = load(FORMAT_1 / f"{name}.evo")
    text = words(page_of(model, tmp_path))
    assert f"right for {model.estimate_['accuracy']:.1%} of rows" in text
    assert "keeps no measure of its columns' importance" in text
    assert "what drives it" not in model._repr_html_()


def test_the_plots_show_the_tables_figures(fitted):
    model = fitted("glass")[0]
    ax, table = report.plot_importance(model), report.importance(model)
    errors, bars = ax.containers
    np.testing.assert_allclose(bars.datavalues, table["importance"])
    spans = np.diff(np.array(errors.lines[2][0].get_segments())[:, :, 0])[:, 0]
    np.testing.assert_allclose(spans, 2 * table["standard_error"], atol=1e-12)
    curve = report.plot_effect(model, "$tenure$", label="stayed").lines[0].get_xydata()
    np.testing.assert_allclose(curve, report.effect(model, "$tenure$", "stayed"))
    ax, table = report.plot_effect(model, "<script>plan"), report.effect(model, "<script>plan")
    assert [each.get_text() for each in ax.get_yticklabels()] == ["<b>monthly", r"\$yearly\$"]
    np.testing.assert_allclose(ax.containers[0].datavalues, np.sort(table["probability"])[::-1])
    gains = report.plot_gains(model).lines[0].get_xydata()
    np.testing.assert_allclose(gains[1:], model.thresholds_[["share", "recall"]])


def test_an_effect_has_a_curve_for_each_class_and_a_level_for_its_gaps(fitted):
    model = fitted("bagging")[0]
    ax = report.plot_effect(model, "height")
    assert ax.get_legend().get_texts()[-1].get_text() == "if missing"
    for label, curve, gap in zip(model.classes_, ax.lines[:3], ax.lines[3:], strict=True):
        drawn = [*curve.get_ydata(), gap.get_ydata()[0]]
        np.testing.assert_allclose(drawn, report.effect(model, "height", label)["probability"])


def test_a_date_is_drawn_as_one_and_a_giveaway_is_named():
    X = mixed_table(100)[0].assign(day=pd.date_range("2020-01-01", periods=100, freq="7D"))
    options = {"preset": "fast", "features": "none", "cv": 2, "random_state": 0}
    with pytest.warns(match="given away"):
        model = GPEnsembleRegressor(["linear"], **options).fit(X, np.arange(100.0))
    assert report.plot_effect(model, "day").lines[0].get_xdata().dtype.kind == "M"
    assert "almost wholly through 'day'" in html.unescape(model._repr_html_())


def test_the_notebook_leads_with_quality_and_drivers(fitted):
    view = (model := fitted("glass")[0])._repr_html_()
    right = f"right for {model.estimate_['accuracy']:.1%}"
    places = [view.index(each) for each in (right, "<td>&lt;script&gt;plan", "softmax(")]
    assert places == sorted(places)


@pytest.mark.filterwarnings("ignore")  # shap's own
@pytest.mark.parametrize("plot", ["beeswarm", "bar", "scatter", "waterfall"])
def test_shaps_plots_take_the_explanation(plot, fitted):
    shap, (model, X, _) = pytest.importorskip("shap"), fitted("prices")
    whole = report.shap_explanation(model, X[:12])
    assert whole[0].base_values + whole[0].values.sum() == pytest.approx(model.predict(X[:1])[0])
    part = {"scatter": whole[:, "colour"], "waterfall": whole[0]}.get(plot, whole)
    getattr(shap.plots, plot)(part, show=False)
    labels = [text for ax in plt.gcf().axes for text in (*ax.get_yticklabels(), ax.xaxis.label)]
    assert any("colour" in text.get_text() for text in labels)
