import re

import numpy as np
import pytest

from evoensemble import Formula, report
from evoensemble.model._holders import model_of
from tests.made_up import with_summary
from tests.report.test_page import sections


@pytest.fixture
def ax():
    return pytest.importorskip("matplotlib.figure").Figure().add_subplot()


@pytest.mark.parametrize("name", ["prices", "tiny_amounts", "huge_amounts", "constant"])
def test_the_page_gives_figures_at_the_targets_scale(name, fitted, page_file):
    (model, X, _), page = fitted(name), page_file(name).read_text("utf-8")
    assert {"row", "leaderboard", "numbers", "inputs"} <= set(sections(page))
    text = re.sub(r"<style>.*?</style>|<[^>]+>", " ", page, flags=re.DOTALL)
    assert not re.search(r"probabilit|class|softmax|log-loss|vote|\b1 nodes|\bnan\b", text)
    assert "<script" not in page
    assert ("&lt;script&gt;price, in $" in page) == (name == "prices")
    assert ('class="warning"' in page) == (name == "constant")
    shown = [re.search(f"{lead}([^ <]+)", page)[1] for lead in ("RMSE</dt><dd>", "ted <strong>")]
    figures = [float(each.replace(",", "").replace("\N{MINUS SIGN}", "-")) for each in shown]
    np.testing.assert_allclose(figures, [model.estimate_["rmse"], model.predict(X)[2]], 1e-3)


def test_a_prediction_and_its_bounds_have_the_same_decimals(page_file):
    page = page_file("prices").read_text("utf-8")
    figures = re.search(r"<strong>(\S+)</strong>, .* from (\S+) to (\S+)\.</p>", page).groups()
    assert len({len(each.partition(".")[2]) for each in figures}) == 1
    assert re.search(r"R²</dt><dd>0\.\d{4} <small>± 0\.\d{4}<", page)


def test_the_terms_add_up_to_the_prediction(numeric_case):
    model, X = numeric_case
    steps = report.explain(model, X, 7)
    summed = sum(term["values"][0] for term in steps["terms"])
    np.testing.assert_allclose([summed, *steps["total"], steps["prediction"]], model.predict(X)[7])


def test_a_row_has_an_interval_if_the_fit_had_the_rows_for_one(fitted):
    model, X, _ = fitted("prices")
    np.testing.assert_allclose(
        report.explain(model, X, 7)["interval"], model.predict_interval(X, 0.9)[7]
    )
    assert report.explain(*fitted("constant")[:2])["interval"] is None


def test_each_step_of_a_known_formula_under_its_floor(fitted):
    model = with_summary(fitted("huge_amounts")[0], reliance=None)
    model.formula_ = Formula.parse("max(2*a' - b, 0)\na' = (a - 1e12)/4\ntask = regression")
    steps = report.explain(model, {"a": [1e12 + 2], "b": [3.0]})
    assert steps["learners"][0] == {"name": "a", "raw": [1e12 + 2], "calibrated": [0.5]}
    assert steps["terms"] == [{"term": "2*a'", "values": [1]}, {"term": "-(b)", "values": [-3]}]
    assert (steps["total"], steps["prediction"]) == ([-2], 0)


def test_the_plots_show_the_stored_figures(fitted, ax):
    model = fitted("prices")[0]
    stored = model_of(model).summary.diagnostics
    np.testing.assert_allclose(
        report.plot_predictions(model, ax).lines[0].get_xydata(), stored.bands[:, :2]
    )
    assert ax.get_ylabel() == r"actual (\$)"
    ax.clear()
    np.testing.assert_allclose(
        report.plot_coverage(model, ax).lines[0].get_xydata(), stored.coverage[:, :2]
    )
    bars = [(bar.get_x(), bar.get_height()) for bar in report.plot_residuals(model, ax).patches]
    np.testing.assert_allclose(bars, stored.histogram[:, [0, 2]])


def test_bagging_is_drawn_on_its_front_by_rmse(fitted, ax):
    model = fitted("tiny_amounts")[0]
    point = report.plot_size(model, ax).containers[0].lines[0].get_xydata()
    np.testing.assert_allclose(point, [[len(model.members_), model.estimate_["rmse"]]])
    assert ax.get_ylabel() == "held-out RMSE"


@pytest.mark.parametrize("name", ["prices", "tiny_amounts"])
def test_drift_gives_predictions_in_the_targets_units(name, fitted):
    model, X, _ = fitted(name)

    def line(rows):
        return report.drift(model, rows).attrs["predictions"]["prediction"]

    wide = X[X["width"] > 0.5]
    assert [line(rows)["moved"] for rows in (X[::2], wide[:1], wide)] == [False, False, True]
    means = [model.predict(rows).mean() for rows in (X, wide)]
    np.testing.assert_allclose([line(wide)["mean_at_fit"], line(wide)["mean"]], means, 1e-5)
