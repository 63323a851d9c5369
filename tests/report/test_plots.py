import io
import re
import shutil
from itertools import combinations
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

from evoensemble import InputError, report
from evoensemble.model._holders import model_of
from evoensemble.report._layout import BOX_HEIGHT, lay_out

PLOTS = [name for name in report.__all__ if name.startswith("plot_")]
FOR_NUMBERS = ["plot_predictions", "plot_residuals", "plot_coverage"]
NEEDS = {"plot_kappa_error": "bagging"} | dict.fromkeys(FOR_NUMBERS, "prices")
NEEDS |= dict.fromkeys(["plot_importance", "plot_effect", "plot_gains"], "glass")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def svg_of(ax):
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(stream := io.StringIO(), format="svg")
    return stream.getvalue()


@pytest.mark.parametrize("name", PLOTS)
def test_each_plot_draws_on_the_axes_given_or_on_new_ones(name, fitted):
    model = fitted(NEEDS.get(name, "blend"))[0]
    given, column = plt.subplots()[1], ["noise"] * (name == "plot_effect")
    assert getattr(report, name)(model, *column, given) is given
    assert given.has_data()
    assert len(plt.get_fignums()) == 1
    assert getattr(report, name)(model, *column).figure is not given.figure


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("reads_maths", [True, False])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("plot_formula", "$b^$"),
        ("plot_contributions", "$b^$"),
        ("plot_leaderboard", "$b^$"),
        ("plot_confusion", "$\\x$ &amp; 日本"),
    ],
)
def test_dollar_signs_are_not_maths(name, text, reads_maths, fitted):
    with plt.rc_context({"text.parse_math": reads_maths}):
        assert f">{text}</text>" in svg_of(getattr(report, name)(fitted("fusion")[0]))


@pytest.mark.parametrize(
    ("name", "case_name", "cause"),
    [
        ("plot_formula", "bagging", "no formula"),
        ("plot_kappa_error", "blend", "no pair"),
        ("plot_importance", "blend", "no columns"),
        ("plot_gains", "blend", "for two classes"),
        ("plot_gains", "prices", "for two classes"),
        ("plot_search", "fusion", "no search"),
        ("plot_contributions", "nothing", "no learner"),
        ("plot_contributions", "no_members", "no learner"),
        ("plot_confusion", "prices", "for classes, and the model predicts a number"),
        ("plot_reliability", "prices", "for classes, and the model predicts a number"),
        ("plot_kappa_error", "tiny_amounts", "for classes, and the model predicts a number"),
        *((name, "blend", "for numbers, and the model predicts classes") for name in FOR_NUMBERS),
    ],
)
def test_a_plot_with_nothing_to_draw_says_why(name, case_name, cause, fitted):
    with pytest.raises(InputError, match=cause):
        getattr(report, name)(fitted(case_name)[0])
    assert not plt.get_fignums()


def test_the_plots_show_the_stored_figures(fitted):
    model = fitted("blend")[0]
    counts = [int(text.get_text()) for text in report.plot_confusion(model).texts]
    assert counts == model_of(model).summary.diagnostics.confusion.ravel().tolist()
    ax = report.plot_contributions(model)
    names = [label.get_text() for label in ax.get_yticklabels()]
    drawn = dict(zip(names, ax.containers[0].datavalues, strict=True))
    assert drawn == dict(
        zip(model.formula_.learners, model_of(model).summary.reliance[:, 0], strict=True)
    )
    point = report.plot_size(model).containers[0].lines[0].get_xydata()
    np.testing.assert_allclose(point, [[len(names), model.estimate_["macro_f1"]]])


def test_fitness_is_never_labelled_as_an_estimate(fitted):
    model = fitted("many_classes")[0]
    assert "no estimate" in report.plot_search(model).get_ylabel()
    assert "no estimate" in report.plot_size(model, search=True).get_ylabel()
    assert "held-out" in report.plot_size(model).get_ylabel()


def test_no_two_nodes_of_a_large_tree_overlap(with_formula, large_formula):
    tree = lay_out(with_formula(large_formula)[0].formula_._parts)
    assert sum(box.is_leaf for box in tree.boxes) == 256
    assert tree.boxes[0].y < BOX_HEIGHT
    assert tree.width < 600
    for a, b in combinations(tree.boxes, 2):
        assert abs(a.y - b.y) > BOX_HEIGHT or abs(a.middle - b.middle) > (a.width + b.width) / 2


@pytest.mark.usefixtures("undrawn")
def test_the_examples_in_the_docs_run(tmp_path, monkeypatch, capsys):
    root = Path(__file__).resolve().parents[2]
    text = (root / "docs" / "report.md").read_text("utf-8")
    shutil.copytree(root / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    assert capsys.readouterr().out.startswith("benign [{'term': ")
    assert (tmp_path / "report.html").exists()
    assert all(name in text for name in report.__all__)
