import subprocess
import sys

import pytest
from sklearn import config_context

from evoensemble import GPEnsembleClassifier


def test_a_fitted_model_shows_its_own_short_view(case):
    model, _ = case
    html = model._repr_html_()
    assert model._repr_mimebundle_(include=None) == {"text/plain": repr(model), "text/html": html}
    assert f"{model.estimate_['accuracy']:.4f}" in html
    assert "<script" not in html
    assert len(html) < 10_000


@pytest.mark.parametrize("name", ["fusion", "bagging"])
def test_names_show_as_text(name, fitted):
    assert "&lt;script&gt;learner" in fitted(name)[0]._repr_html_()


def test_an_unfitted_model_keeps_scikit_learns_diagram():
    assert "sk-top-container" in GPEnsembleClassifier()._repr_mimebundle_()["text/html"]


def test_scikit_learns_display_setting_is_respected(fitted):
    model = fitted("blend")[0]
    with config_context(display="text"):
        assert not hasattr(model, "_repr_html_")
        assert list(model._repr_mimebundle_()) == ["text/plain"]


def test_the_view_and_explain_need_no_extra(fitted):
    script = """
import sys
sys.modules["matplotlib"] = sys.modules["jinja2"] = None
from evoensemble import load
from evoensemble.report import explain
model = load(sys.argv[1])
assert "Found nothing" in model._repr_html_()
assert explain(model, {"a": [0.5]})["probabilities"] == [0.5, 0.5]
"""
    subprocess.run([sys.executable, "-c", script, fitted("nothing")[2]], check=True)
