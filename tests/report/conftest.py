import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest

from evoensemble import (
    Formula,
    FormulaFusion,
    FormulaFusionRegressor,
    GPEnsembleClassifier,
    GPEnsembleRegressor,
    HeterogeneousBaggingClassifier,
    HeterogeneousBaggingRegressor,
    load,
    report,
    save,
)
from tests.made_up import mixed_table, noisy_scores, tiny_pool, with_summary

pytest.importorskip("jinja2")
pytest.importorskip("matplotlib").use("agg")


def awkward_table():
    X, y = mixed_table()
    X = X.rename(columns={"width": "<script>column</script>"})
    return X, y.map({"low": "<script>class", "mid": "$\\x$ & 日本", "top": 'a"b\x07'})


def awkward_pool():
    return list(zip(["<script>learner", "$b^$"], dict(tiny_pool()).values(), strict=True))


def fusion():
    model = GPEnsembleClassifier(awkward_pool(), preset="paper-average", cv=3, random_state=0)
    return model, *awkward_table()


def bagging():
    return HeterogeneousBaggingClassifier(
        awkward_pool(), n_bags=8, random_state=0
    ), *awkward_table()


def published_bagging():
    model = HeterogeneousBaggingClassifier(
        awkward_pool(), preset="paper", n_bags=5, size_weight=0, cv=3, random_state=0
    )
    return model, *awkward_table()


def blend():
    return FormulaFusion(preset="fast", metric="macro_f1", random_state=0), *noisy_scores(400)


def many_classes():
    model = FormulaFusion(preset="paper", population_size=20, generations=3, random_state=0)
    return model, *noisy_scores(1500, 100, 3)


def many_learners():
    return FormulaFusion(preset="paper-average", cv=2, random_state=0), *noisy_scores(60, 2, 200)


def nothing():
    return FormulaFusion(preset="fast", random_state=0), {"a": np.full(80, 0.5)}, np.arange(80) % 2


def no_members():
    model = HeterogeneousBaggingClassifier(tiny_pool()[:1], n_bags=4, random_state=0)
    return model, np.arange(80.0)[:, None] // 2, np.arange(80) % 2


def churn_table():
    """Those who leave are new, or pay monthly."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"$tenure$": rng.integers(1, 60, 500), "noise": rng.normal(size=500)})
    X["<script>plan"], X["office"] = rng.choice(["<b>monthly", "$yearly$"], 500), "main"
    odds = 1 - X["$tenure$"] / 10 + 2.5 * (X["<script>plan"] == "<b>monthly")
    return X, pd.Series(np.where(odds > rng.logistic(size=500), "went", "stayed"), name="churn")


def glass():
    options = {"preset": "glass", "features": "none", "monotone": {"$tenure$": -1}, "cv": 3}
    return GPEnsembleClassifier(**options, random_state=0), *churn_table()


def priced_table():
    X = mixed_table(200)[0]
    noise = np.random.default_rng(1).normal(0, 0.1, len(X))
    return X, (1e5 * np.exp(0.4 * X["width"] + noise)).rename("<script>price")


def prices():
    X, y = priced_table()
    model = GPEnsembleRegressor(["linear", "knn"], preset="fast", cv=3, random_state=0)
    return model, X, y.map("${:,.0f}".format)


def tiny_amounts():
    X, y = priced_table()
    return HeterogeneousBaggingRegressor(["linear", "tree"], n_bags=4, random_state=0), X, y / 1e14


def published_means():
    options = {"preset": "paper", "n_bags": 3, "size_weight": 0, "cv": 3, "random_state": 0}
    return HeterogeneousBaggingRegressor(["linear", "tree"], **options), *priced_table()


def huge_amounts():
    y = 1e7 * priced_table()[1].to_numpy()
    scores = {
        name: y + np.random.default_rng(i).normal(0, 2e11, 200) for i, name in enumerate("ab")
    }
    model = FormulaFusionRegressor(
        preset="paper", population_size=20, generations=3, random_state=0
    )
    return model, scores, y


def constant():
    return (
        FormulaFusionRegressor(preset="fast", random_state=0),
        {"a": np.ones(14)},
        np.arange(14.0) % 4 - 1,
    )


NUMERIC_CASES = [prices, tiny_amounts, published_means, huge_amounts, constant]
CASES = [
    fusion,
    bagging,
    published_bagging,
    blend,
    many_classes,
    many_learners,
    nothing,
    no_members,
    glass,
]


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    """A case's name gives its model, as read back from a file, its rows, and that file."""
    folder, known = tmp_path_factory.mktemp("models"), {}

    def get(name):
        if name not in known:
            model, X, y = {case.__name__: case for case in CASES + NUMERIC_CASES}[name]()
            with warnings.catch_warnings(action="ignore"):
                save(model.fit(X, y), path := folder / f"{name}.evo")
            known[name] = load(path), X, path
        return known[name]

    return get


@pytest.fixture(scope="session")
def page_file(fitted, tmp_path_factory):
    """A case's name gives its report, with the row at position 2. Each is drawn once."""
    folder = tmp_path_factory.mktemp("pages")

    @cache
    def get(name):
        model, X, _ = fitted(name)
        with warnings.catch_warnings(action="error"):
            report.write_report(model, path := folder / f"{name}.html", X=X, row=2)
        return path

    return get


@pytest.fixture(params=[case.__name__ for case in CASES])
def case(request, fitted):
    return fitted(request.param)[:2]


@pytest.fixture(params=[case.__name__ for case in NUMERIC_CASES])
def numeric_case(request, fitted):
    return fitted(request.param)[:2]


@pytest.fixture
def with_formula(fitted):
    """The blend of m0 to m4 for three classes, with this expression in place of its own."""

    def build(text):
        blend, X, _ = fitted("blend")
        model = with_summary(blend, reliance=None)
        model.formula_ = Formula.parse(f"{text}\nclasses = [0, 1, 2]")
        return model, X

    return build


@pytest.fixture
def large_formula():
    text = "m0"
    for level in range(8):
        sign, function = "+-*/"[level % 4], ("sqrt", "log10")[level % 2]
        text = f"({text} {sign} {function}({text.replace('m0', f'm{level % 5}')})^2)"
    return f"softmax({text})"


@pytest.fixture
def undrawn(monkeypatch):
    """Pages with empty images, for tests of their words: laying out plots is most of the time."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
