import re
import shutil
from pathlib import Path

import pytest

from evoensemble import Formula

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.filterwarnings("ignore::evoensemble.EvoensembleWarning")
@pytest.mark.parametrize("page", ["README.md", "docs/guide.md"])
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(ROOT / page, "python")), {})
    assert "softmax(" in capsys.readouterr().out


def test_the_printed_formula_parses_to_the_same_text():
    (text,) = blocks(ROOT / "docs" / "formulas.md", "text")
    assert str(Formula.parse(text)) == text.strip()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
