import copy
from pathlib import Path

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from evoensemble import (
    EvoensembleWarning,
    FormulaFusion,
    GPEnsembleClassifier,
    InputError,
    load,
    save,
)
from evoensemble.cli._main import main
from evoensemble.model._holders import model_of
from evoensemble.report import write_report
from tests.made_up import mixed_table, noisy_scores, tiny_pool, with_summary

X, y = mixed_table(200)
POOL = ["rf", "logit", "knn"]


def fitted(pool=POOL, **settings):
    quick = {"cv": 2, "generations": 0, "random_state": 3}
    return GPEnsembleClassifier(pool, **quick | settings).fit(X, y)


@pytest.fixture(scope="module")
def whole():
    return fitted(["rf", "knn"], class_weight="balanced")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("menu") / "one.evo"
    save(fitted(["rf", "knn"], class_weight="balanced", max_learners=1), path)
    return path


@pytest.mark.filterwarnings("error::evoensemble.EvoensembleWarning")
def test_a_loaded_model_becomes_the_fit_without_a_budget(whole, stored, tmp_path):
    model = load(stored)
    ((had, fitted_before),) = model_of(model).predictors.items()
    save(model.choose(1, X, y), tmp_path / "new.evo")
    assert model_of(model).predictors.keys() == {"rf", "knn"}
    assert model_of(model).predictors[had] is fitted_before
    for each in (model, load(tmp_path / "new.evo")):
        assert (each.formula_, each.estimate_) == (whole.formula_, whole.estimate_)
        assert each.leaderboard_.equals(whole.leaderboard_)
        assert each.menu_["chosen"].idxmax() == 1
        np.testing.assert_array_equal(each.predict_proba(X), whole.predict_proba(X))


def test_a_point_among_the_fitted_learners_needs_no_data(whole, tmp_path):
    model, last = copy.copy(whole), whole.menu_.iloc[-1]
    model.choose(last.name)
    assert tuple(model_of(model).predictors) == model.formula_.learners == last["learners"]
    assert model.estimate_["log_loss"] == last["log_loss"] != whole.estimate_["log_loss"]
    assert model.note_ != whole.note_
    write_report(model, page := tmp_path / "report.html")
    assert f'<tr class="own"><td>{last.name} *</td>' in page.read_text("utf-8")
    assert f"<th>{last.name} *</th>" in model._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, X, y), "no point 0"),
        ((99, X, y), "points 1 to"),
        ((1.0, X, y), "no point 1.0"),
        ((1,), "training data is needed"),
        ((1, X.drop(columns="width"), y), "missing: 'width'"),
        ((1, X, y.replace("low", "other")), "'other' are not among"),
        ((1, X, y.replace("low", "mid")), "no row has the class 'low'"),
        ((1, X, y[:-1]), "200 rows"),
    ],
)
def test_a_bad_choice_is_refused_and_changes_nothing(stored, arguments, message):
    model = load(stored)
    with pytest.raises(InputError, match=message):
        model.choose(*arguments)
    assert (model.formula_, model.note_) == (load(stored).formula_, load(stored).note_)


@pytest.mark.parametrize(
    "data", [(X[:150], y[:150]), (X.assign(noise=-X["noise"]), y), (X, y, np.arange(200))]
)
def test_other_rows_bring_a_warning(stored, data):
    with pytest.warns(EvoensembleWarning, match="not the training data"):
        assert len(load(stored).choose(1, *data).formula_.learners) == 2


@pytest.mark.parametrize("prefit", [False, True])
def test_own_estimators_have_no_cost_and_must_be_given_again(prefit, tmp_path):
    from sklearn.neighbors import KNeighborsClassifier

    numbers, pool = (
        X[["width", "height"]].fillna(0),
        [tiny_pool()[1], ("k", KNeighborsClassifier(9))],
    )
    if prefit:
        pool = [(name, each.fit(numbers, y)) for name, each in pool]
    model = GPEnsembleClassifier(pool, prefit=prefit, generations=0, max_learners=1, random_state=0)
    save(model.fit(numbers, y), tmp_path / "own.evo")
    assert model.menu_["latency_ms"].isna().all()
    loaded = load(tmp_path / "own.evo", trusted=True)
    with pytest.raises(InputError, match="set_params"):
        loaded.choose(1, numbers, y)
    loaded.set_params(estimators=pool).choose(1, numbers, y)
    assert len(loaded.formula_.learners) == 2
    assert (
        loaded.predict_proba(numbers) == model.choose(1, numbers, y).predict_proba(numbers)
    ).all()


@pytest.mark.filterwarnings("ignore:refitted on all rows")
def test_max_latency_chooses_a_cheaper_model(whole):
    limit = 0.99 * whole.menu_["latency_ms"].max()
    menu = fitted(["rf", "knn"], max_latency=limit).menu_
    assert 0 < menu.loc[menu["chosen"], "latency_ms"].item() <= limit


def test_a_final_fit_that_outgrows_the_limit_says_so():
    limit = fitted(["knn"]).menu_.loc[1, "latency_ms"]
    with pytest.warns(EvoensembleWarning, match="over the max_latency"):
        fitted(["knn"], max_latency=limit)


@pytest.mark.parametrize("limit", [0, -1, np.nan, "1", True])
def test_a_bad_latency_is_refused(limit):
    with pytest.raises(InputError, match="max_latency must be"):
        fitted(max_latency=limit)


def test_a_blend_keeps_each_points_way_of_completing_one_column():
    scores, labels = noisy_scores(n_classes=2)
    margins = {name: np.log(each[:, 1] / each[:, 0]) for name, each in scores.items()}
    model = FormulaFusion(generations=0, random_state=0).fit(margins, labels)
    single = FormulaFusion(generations=0, max_learners=1, random_state=0).fit(margins, labels)
    assert model.choose(len(model.menu_)).formula_ == single.formula_


def test_an_older_file_offers_its_own_formula():
    model = load(Path(__file__).parents[1] / "storage/fixtures/v1/guarded.evo")
    formula = model.formula_
    assert model.menu_["chosen"].tolist() == [True]
    assert model.choose(1).formula_ == formula


def test_an_unfitted_model_has_no_menu():
    with pytest.raises(NotFittedError):
        GPEnsembleClassifier().choose(1, X, y)


@pytest.mark.parametrize("damage", [{"formula": "rf"}, {"latency": "1"}, {"summary": None}])
def test_a_damaged_menu_is_refused(whole, damage, tmp_path):
    menu = tuple(point | damage for point in model_of(whole).menu)
    save(with_summary(whole, menu=menu), tmp_path / "bad.evo")
    with pytest.raises(InputError, match="menu"):
        load(tmp_path / "bad.evo")


def with_recipes(path, **recipes):
    model = load(path)
    return with_summary(model, refit=model_of(model).summary.refit | {"recipes": recipes})


def test_a_stored_recipe_stands_behind_its_name(whole, stored, tmp_path, capsys):
    recipe = ("et", (("leaf_rows", 8),), (0, 3))
    save(with_recipes(stored, rf=recipe, knn=recipe), tmp_path / "evolved.evo")
    model = load(tmp_path / "evolved.evo").choose(1, X, y)
    wanted = {"learner": "et", "leaf_rows": 8, "columns": ["width", "colour"]}
    assert model.evolved_ == {"rf": wanted, "knn": wanted}
    assert not np.allclose(model.predict_proba(X), whole.predict_proba(X))
    assert whole.evolved_ == {}
    save(model, tmp_path / "chosen.evo")
    assert main(["show", str(tmp_path / "chosen.evo")]) == 0
    assert "  knn  et, leaf_rows=8; on width, colour\n" in capsys.readouterr().out


@pytest.mark.parametrize("recipe", ["et", ("et", (), (4,)), ("et", (), ()), ("et", (1,), None)])
def test_a_damaged_recipe_is_refused(stored, recipe, tmp_path):
    save(with_recipes(stored, rf=recipe), tmp_path / "bad.evo")
    with pytest.raises(InputError, match="recipe"):
        load(tmp_path / "bad.evo")
