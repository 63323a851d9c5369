"""The manual's examples run, and its references match the code."""

import contextlib
import inspect
import re
import shlex
import shutil
import sys
from pathlib import Path

import click
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import evoensemble
from evoensemble import Formula, learners, load, read_table, report
from evoensemble.cli._main import commands, main
from evoensemble.learners._named import FAST_POOL, POOLS

pytestmark = pytest.mark.filterwarnings("ignore::evoensemble.EvoensembleWarning")

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
EXAMPLE = "examples/breast_cancer.csv"
SHARED_FIT = ["fit", EXAMPLE, "-o", "model.evo"]
# These need a cluster, the papers' data, the reader's own code, or minutes: syntax checks only.
NOT_RUN = re.compile(r"HOST|^evoensemble (reproduce|compare (?!.*--methods))|my_pipeline|orders")
# Added to each command that has the flag, to save time.
QUICKER = {"--jobs": "1", "--runs": "2"}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def command_lines(page):
    text = re.sub(r"\\\n\s*", "", page.read_text("utf-8"))
    code = "".join([*re.findall(r"(?m)^    (.*\n)", text), *blocks(page, "sh")])
    return re.findall(r"(?m)^evoensemble .*", code)


def sections(page):
    return re.split(r"(?m)^## ", page.read_text("utf-8"))


def flags_of(command):
    options = [each for each in command.params if isinstance(each, click.Option)]
    return {flag for option in options for flag in option.opts}


def flags_in(text):
    return set(re.findall(r"(?<![\w#-])--?[a-z][a-z-]*", " ".join(re.findall("`(.*?)`", text))))


def numbers_in(text):
    return set(re.findall(r"\d+(?:\.\d+)?", text))


def write_arff(table, path):
    *columns, target = table.columns
    header = "".join(f"@attribute {name} numeric\n" for name in columns)
    header += f"@attribute {target} {{{','.join(table[target].unique())}}}\n"
    path.write_text(f"@relation r\n{header}@data\n{table.to_csv(index=False, header=False)}")


def write_stand_ins(folder):
    """The reader's own files, which examples name, made from a corner of the example table."""
    table = pd.read_csv(ROOT / EXAMPLE).iloc[::5, [0, 1, 4, -1]]
    table.to_csv(folder / "a.csv", index=False)
    for name in ("b.arff", "glass.arff", "weather.arff"):
        write_arff(table, folder / name)
    shutil.copy(ROOT / EXAMPLE, folder / "test.csv")
    table.rename(columns={"diagnosis": "churned"}).to_csv(folder / "sales.csv", index=False)
    rows, noise = np.arange(len(table)), np.random.default_rng(0).normal
    labels = {name: noise(size=len(rows)) + table.iloc[:, 0] > 15 for name in ("y", "species")}
    for name in ("train.csv", "new.csv"):
        table.assign(id=rows, day=rows // 2, **labels).to_csv(folder / name, index=False)
    for name in ("oof/a.csv", "oof/b.csv", "test/a.csv", "test/b.csv", "network.csv"):
        (folder / name).parent.mkdir(exist_ok=True)
        scores = table.iloc[:, 0] - 15 + noise(size=len(rows))
        pd.DataFrame({"id": rows, "score": scores}).to_csv(folder / name, index=False)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """A folder with every file that the examples read, and the one full fit that they share."""
    folder = tmp_path_factory.mktemp("manual")
    shutil.copytree(ROOT / "examples", folder / "examples")
    write_stand_ins(folder)
    with contextlib.chdir(folder):
        assert main([*SHARED_FIT, "--jobs", "1"]) == 0
    return folder


@pytest.fixture
def workspace(prepared, tmp_path, monkeypatch):
    """A copy of that folder, in which any further fit gets two cheap learners and fewer rows."""
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    pd.read_csv(ROOT / EXAMPLE).iloc[::3].to_csv(tmp_path / EXAMPLE, index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for pool in ("default", "fast", "best"):
        monkeypatch.setitem(POOLS, pool, lambda seed: FAST_POOL[2:])
    plt.switch_backend("agg")
    yield
    plt.close("all")
    sys.modules.pop("formula", None)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_python_examples_run(page, workspace):
    X, y = read_table(EXAMPLE)
    names = {"X": X, "y": y, "model": load("model.evo"), "contextlib": contextlib}
    for block in blocks(page, "python"):
        code = compile(block, page.name, "exec")
        if not NOT_RUN.search(block):
            exec(code, names)


@pytest.mark.parametrize("page", [p for p in PAGES if command_lines(p)], ids=lambda p: p.name)
def test_the_command_lines_run(page, workspace, capsys):
    for line in command_lines(page):
        words = shlex.split(line, comments=True)[1:]
        known = flags_of(commands.commands[words[0]])
        assert {word for word in words if re.match("--?[a-z]", word)} <= known, line
        if words == SHARED_FIT or NOT_RUN.search(line):
            continue
        matches = [sorted(map(str, Path().glob(word))) if "*" in word else [word] for word in words]
        words = [word for each in matches for word in each]
        words += [f"{flag}={value}" for flag, value in QUICKER.items() if flag in known]
        assert main(words) == 0, f"{line}\n{capsys.readouterr().err}"


def test_the_printed_formula_parses_to_the_same_text():
    (text,) = blocks(DOCS / "formulas.md", "text")
    assert str(Formula.parse(text)) == text.strip()


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "examples" / "README.md"], ids=lambda p: p.relative_to(ROOT).as_posix()
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in {re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles}


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []


def test_a_table_that_cites_stored_results_has_their_figures():
    text = (DOCS / "measurements.md").read_text("utf-8")
    cited = re.findall(r"\[results\]\((.*?)\)[^|]*.*\n\|-.*\n((?:\|.*\n)+)", text)
    assert cited
    for path, rows in cited:
        assert numbers_in(rows) <= numbers_in((DOCS / path).read_text("utf-8")), path


def test_the_architecture_names_files_that_exist():
    paths = re.findall(r"`([\w.]+/[\w./]+)`", (DOCS / "architecture.md").read_text("utf-8"))
    homes = (ROOT, ROOT / "src" / "evoensemble")
    assert paths
    assert [path for path in paths if not any((home / path).exists() for home in homes)] == []


@pytest.mark.parametrize("name", commands.commands)
def test_every_flag_is_documented_and_no_other(name):
    parts = {part.partition("\n")[0]: flags_in(part) for part in sections(DOCS / "cli.md")}
    own, common = parts[f"`{name}`"], parts["In every command"]
    assert flags_of(commands.commands[name]) - common == own - common


PUBLIC = {
    name: getattr(module, name)
    for module in (evoensemble, learners, report)
    for name in module.__all__
}
CALLABLE = [
    name
    for name, value in PUBLIC.items()
    if callable(value) and not (inspect.isclass(value) and issubclass(value, Exception))
]


def own_members(value):
    """The public methods and properties that a class does not owe to scikit-learn."""
    ours = [each for each in getattr(value, "__mro__", ()) if "evoensemble" in each.__module__]
    names = {name for each in ours for name in vars(each)}
    return {name for name in names if not re.search(r"^_|^[gs]et_params$|_request$", name)}


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [each.replace(annotation=each.empty) for each in found if each.name != "self"]


def signatures(name):
    value = PUBLIC[name]
    functions = {} if value is Formula else {name: value}  # a Formula is parsed, never built
    if name in evoensemble.__all__:
        functions |= {f"{name}.{each}": getattr(value, each) for each in own_members(value)}
    return {
        title + str(inspect.Signature(parameters(function))).replace("'", '"')
        for title, function in functions.items()
        if callable(function)
    }


def test_the_reference_has_every_signature_and_no_other():
    text = re.sub(r"\n {8}", " ", (DOCS / "api.md").read_text("utf-8"))
    assert set(re.findall(r"(?m)^    (.*)", text)) == set().union(*map(signatures, CALLABLE))
    assert [name for name in PUBLIC.keys() - CALLABLE if f"`{name}`" not in text] == []


@pytest.mark.parametrize("name", CALLABLE)
def test_the_reference_describes_every_parameter_and_attribute(name):
    value = PUBLIC[name]
    (section,) = [each for each in sections(DOCS / "api.md") if re.search(rf"    {name}\b", each)]
    fitted = re.findall(r"\b[a-z]\w+_\b", inspect.getdoc(value).partition("Attributes\n")[2])
    settings = [] if value is Formula else [each.name for each in parameters(value)]
    wanted = {*fitted, *settings, *own_members(value)}
    assert [each for each in wanted if not re.search(rf"`{each}`|\.{each}\(", section)] == []
