import base64
import re
import sys
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import pandas as pd
import pytest

from evoensemble import Formula
from evoensemble.cli._main import main
from evoensemble.report import write_report
from evoensemble.report._mathml import mathml_lines
from tests.made_up import with_summary
from tests.report.conftest import CASES


def page_of(model, folder, **options):
    write_report(model, folder / "report.html", **options)
    return (folder / "report.html").read_text("utf-8")


def sections(page):
    return re.findall(r'<section id="(\w+)"', page)


@pytest.mark.parametrize("name", [case.__name__ for case in CASES])
def test_every_kind_of_model_gives_one_page_that_fetches_nothing(name, fitted, page_file):
    model, page = fitted(name)[0], page_file(name).read_text("utf-8")
    assert sections(page)[0] == "quality"
    assert {"row", "leaderboard", "classes", "search", "inputs"} <= set(sections(page))
    assert f"{model.estimate_['accuracy']:.4f}" in page
    assert not re.search(r'<script|url\(|@import|(?:src|href)="(?!data:)', page)
    images = [base64.b64decode(each) for each in re.findall(r'base64,([^"]+)', page)]
    assert len(images) >= 4
    assert all(ElementTree.fromstring(image).tag.endswith("svg") for image in images)
    assert len(page) < 600_000
    assert not plt.get_fignums()


def test_the_page_depends_on_the_model_alone(fitted, page_file, tmp_path):
    (model, X, _), first = fitted("nothing"), page_file("nothing").read_text("utf-8")
    assert "Found nothing" in first
    with plt.rc_context({"text.usetex": True, "font.size": 30}):
        assert page_of(model, tmp_path, X=X, row=2) == first


@pytest.mark.usefixtures("undrawn")
def test_a_model_without_an_estimate_says_so(fitted, tmp_path):
    blank = {"estimate_rows": 0, "leaderboard": {}, "history": {}, "diagnostics": None}
    page = page_of(with_summary(fitted("blend")[0], **blank), tmp_path)
    assert sections(page) == ["cautions", "estimate", "formula", "inputs"]
    assert "There is no estimate" in page


@pytest.mark.parametrize(
    ("text", "reads"),
    [
        ("a - (b - c)*-2", "a-(b-c)*-2"),
        ("(a + b)^2 + sqrt(a)^2", "sup[(a+b) 2]+(root[a]sup[) 2]"),
        ("(a/b)^2*1e-07", "sup[(frac[a b]) 2]*1*sup[10 -7]"),
        ("min(a, log10(b))", "min(a,sub[log 10](b))"),
        ('"<b>"[1]', "sub[<b> 1]"),
        ("a_long_name/(another_long_name*c)", "a_long_name/(another_long_name*c)"),
    ],
)
def test_the_typeset_formula_keeps_its_meaning(text, reads):
    def read(element):
        inner = [read(child) for child in element]
        name = {"msup": "sup", "msub": "sub", "mfrac": "frac", "msqrt": "root"}.get(element.tag)
        return f"{name}[{' '.join(inner)}]" if name else element.text or "".join(inner)

    (line,) = mathml_lines(Formula.parse(text)._parts)
    signs = {0x2212: "-", 0x22C5: "*", 0xD7: "*"}
    assert read(ElementTree.fromstring(f"<p>{line}</p>")).translate(signs) == f"p={reads}"


@pytest.mark.usefixtures("undrawn")
def test_the_command_explains_the_row_asked_for(fitted, tmp_path):
    model, X, path = fitted("fusion")
    X.to_csv(data := tmp_path / "rows.csv", index=False)
    output = tmp_path / "out.html"
    assert main(["report", str(path), "-o", str(output), "--data", str(data), "--row", "150"]) == 0
    page = output.read_text("utf-8")
    assert "Row 150 of rows.csv" in page
    assert f"with probability {model.predict_proba(X)[149].max():.4f}" in page


@pytest.mark.usefixtures("undrawn")
def test_the_command_explains_a_two_class_blend_from_a_column_a_learner(fitted, tmp_path, capsys):
    model, X, path = fitted("many_learners")
    pd.DataFrame({name: X[name][:, 1] for name in X}).to_csv(
        data := tmp_path / "s.csv", index=False
    )
    assert main(["report", str(path), "-o", "-", "--data", str(data)]) == 0
    assert f"with probability {model.predict_proba(X)[0].max():.4f}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("fusion", "--row 2", "--row needs --data"),
        ("fusion", "--sep ;", "--sep needs --data"),
        ("fusion", "--data rows.csv --row 151", "rows.csv has 150 rows"),
        ("fusion", "--data rows.csv -o rows.csv", "already an input"),
        ("fusion", "--data absent.csv", "absent.csv"),
        ("blend", "--data rows.csv", "two classes"),
        ("many_learners", "--data rows.csv", "Scores are missing for 'm0'"),
    ],
)
def test_a_mistake_gives_one_line_and_no_file(
    name, flags, message, fitted, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    fitted("fusion")[1].to_csv("rows.csv", index=False)
    assert main(["report", str(fitted(name)[2]), *flags.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]


@pytest.mark.parametrize("library", ["jinja2", "matplotlib"])
def test_a_missing_library_names_its_install_command(library, fitted, monkeypatch, capsys):
    for name in [library, *(name for name in sys.modules if name.startswith(f"{library}."))]:
        monkeypatch.setitem(sys.modules, name, None)
    assert main(["report", str(fitted("blend")[2]), "-o", "-"]) == 2
    assert f'need {library}: run pip install ".[plot]"' in capsys.readouterr().err
