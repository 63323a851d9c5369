from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.naive_bayes import GaussianNB

from evoensemble import GPEnsembleClassifier, InputError, load, save
from evoensemble.crossfit._jobs import ALL_ROWS, Dropped
from evoensemble.data._dataset import Dataset
from evoensemble.data._score_set import ScoreSet
from evoensemble.learners._named import BY_NAME
from evoensemble.learners._recipes import GENES, Recipe
from evoensemble.search.fusion._cost_limit import CostLimit
from evoensemble.search.fusion._newcomers import admitted, gains, sample_of
from evoensemble.search.fusion._seeds import Seeder
from evoensemble.search.fusion._settings import Settings
from evoensemble.search.fusion._shortlist import shortlist
from evoensemble.training._choosing import learners_named
from evoensemble.training._fusion import fit_fusion
from evoensemble.training._options import FusionOptions
from tests.fakes import FakeExecutor

pytestmark = pytest.mark.filterwarnings("ignore::evoensemble.EvoensembleWarning")
ROWS = np.arange(1500)
SEEN = ROWS % 5 < 3


def scores_of(**views):
    """Each learner's logits, as a function of the two causes of the label and of fresh noise."""
    rng = np.random.default_rng(0)
    a, b = 2 * rng.normal(size=(2, len(ROWS)))
    y = (rng.random(len(ROWS)) < expit(a + b)).astype(np.int32)
    p = np.array([expit(view(a, b, rng.normal(size=len(y)))) for view in views.values()])
    scores, kinds = np.stack([1 - p, p], axis=1).astype(np.float32), ("probability",) * len(views)
    folds = (ROWS % 5).astype(np.int32)
    return ScoreSet(scores, tuple(views), kinds, (0, 1), y, None, folds, chose_pool=SEEN)


def test_fitness_is_what_a_learner_adds_and_not_its_own_merit():
    scores = scores_of(
        member=lambda a, b, e: a, twin=lambda a, b, e: a + e / 99, other=lambda a, b, e: b + 2 * e
    )
    formula = Seeder(sample_of(scores.of_learners(["member"]), ROWS)).blends(CostLimit())[0]
    found = gains(sample_of(scores, ROWS), formula, ["twin", "other"])
    assert 0 <= found["twin"] < 3
    assert found["other"] > 60


@pytest.mark.parametrize(
    ("view", "joins"),
    [(lambda a, b, e: b, True), (lambda a, b, e: np.where(SEEN, b, 2 * e), False)],
    ids=["sound", "lucky on the search's rows"],
)
def test_the_guard_judges_newcomers_on_unseen_rows(view, joins):
    scores = scores_of(founder=lambda a, b, e: a, newcomer=view)
    assert ("newcomer" in admitted(scores, Settings(newcomers=("newcomer",))).names) == joins


def test_the_shortlist_keeps_a_weak_complement_and_the_cheapest():
    twins = {f"twin{i}": lambda a, b, e: a + e / 3 for i in range(8)}
    scores = scores_of(**twins, other=lambda a, b, e: b + 2 * e, cheap=lambda a, b, e: e)
    kept = shortlist(scores, dict.fromkeys(scores.names, 1.0) | {"cheap": 0.01})
    assert {"other", "cheap"} <= set(kept)
    assert len(kept) < 8


@pytest.mark.parametrize("kind", GENES)
def test_every_value_of_every_gene_fits(kind):
    y = np.arange(30) % 2
    X = pd.DataFrame({"a": y + np.linspace(0, 0.5, 30), "b": list("xyz") * 10})
    features = Dataset.from_arrays(X, y).features
    for turn in range(max(map(len, GENES[kind].values()))):
        settings = tuple((gene, each[turn % len(each)]) for gene, each in GENES[kind].items())
        model = Recipe(kind, settings).learner("variant").fit(features, y, None, 2, 0)
        model.check()
        assert np.isfinite(model.scores(features)).all()


def test_offspring_are_valid_and_favour_important_features():
    rng, importance = np.random.default_rng(0), np.array([5, 0.01, 5, 0.01, 0.01])
    recipes = [Recipe(kind) for kind in (*GENES, "knn")]
    for _ in range(300):
        first, second = (recipes[index] for index in rng.integers(len(recipes), size=2))
        recipes.append(first.crossed(second, rng).mutated(importance, rng))
        assert recipes[-1].learner("child").effort > 0
    subsets = [recipe.columns for recipe in recipes if recipe.columns]
    assert len(subsets) > 30
    assert all({0, 2} <= set(each) or len(each) == 1 for each in subsets)


@pytest.mark.parametrize("recipe", [Recipe("oracle"), Recipe("rf", (("tried", 1e9),))])
def test_an_unknown_recipe_is_refused(recipe):
    with pytest.raises(InputError, match="cannot fit the learner 'x'"):
        recipe.learner("x")


def wavy(n_rows, seed):
    """Too fine a curve for the usual number of knots."""
    X = np.random.default_rng(seed).uniform(-1, 1, (n_rows, 2))
    return X, (np.sin(14 * X[:, 0]) > 0).astype(int)


OPTIONS = FusionOptions(
    estimators=["gam", "logit"], preset="best", features="none", generations=2, random_state=0
)
UNSEEN = wavy(1000, 1)


def best(**settings):
    return GPEnsembleClassifier(**vars(OPTIONS) | settings)


def fit(X, y, executor, seconds=None):
    return fit_fusion(
        Dataset.from_arrays(X, y), OPTIONS, executor.budget(seconds), executor=executor
    )


def learners_of(estimator, names):
    """Those that `choose` would fit."""
    return learners_named(estimator._model, FusionOptions.among(vars(estimator)), names)


@pytest.fixture(scope="module")
def evolved():
    return best().fit(*wavy(600, 0))


OUTCOMES = {}


def remembered(job, workload):
    """On `wavy(600, 0)`, each job is run once for all the tests."""
    key = job.key, repr(job.learner)
    return OUTCOMES.get(key) or OUTCOMES.setdefault(key, job.run(workload))


@pytest.fixture(scope="module")
def recorded():
    executor = FakeExecutor(run=remembered)
    return fit(*wavy(600, 0), executor).model, executor


def test_an_evolved_learner_wins(evolved, recorded):
    plain = best(preset="default").fit(*wavy(600, 0))
    assert evolved.score(*UNSEEN) > plain.score(*UNSEEN) + 0.1
    assert abs(evolved.estimate_["accuracy"] - evolved.score(*UNSEEN)) < 0.05
    assert recorded[0].summary.estimate_rows == 240


def test_children_are_fitted_side_by_side_and_their_order_changes_nothing(evolved, recorded):
    def run(job, workload):
        return remembered(job, workload) if job.key in needed else Dropped("it was never needed")

    needed, rng = recorded[1].started, np.random.default_rng(0)
    seconds = {key: rng.uniform(1, 5) for key in needed}
    model = fit(*wavy(600, 0), many := FakeExecutor(seconds, run=run, n_workers=64)).model
    assert str(model.formula) == str(evolved.formula_) == str(recorded[0].formula)
    assert (model.skipped, model.summary.estimate) == ({}, recorded[0].summary.estimate)
    children = [name for name, fold in many.started if fold == 0 and name not in BY_NAME]
    assert len(children) > 8
    assert many.clock.now < 0.8 * sum(seconds.values()) / 3


def test_an_evolved_learner_outlives_the_file(evolved, tmp_path):
    save(evolved, tmp_path / "model.evo")
    loaded, name = load(tmp_path / "model.evo"), evolved.formula_.learners[0]
    assert loaded.evolved_[name]["learner"] == "gam"
    (learner,) = learners_of(loaded, [name])
    assert learner.method.keywords == {"knots": loaded.evolved_[name]["knots"]}


@pytest.mark.parametrize("cv", [2, 3])
def test_with_few_folds_the_estimate_still_counts_the_evolved_learners(cv):
    model = best(cv=cv).fit(*wavy(600, 0))
    assert set(model.formula_.learners) & set(model.evolved_)
    assert abs(model.estimate_["accuracy"] - model.score(*UNSEEN)) < 0.06


def test_built_in_learners_can_be_chosen_though_an_own_estimator_was_not_saved(tmp_path):
    pool = [("curve", "gam"), "knn", ("mine", GaussianNB())]
    save(best(estimators=pool).fit(*wavy(300, 0)), tmp_path / "model.evo")
    loaded = load(tmp_path / "model.evo")
    names = ["curve", "knn", *loaded.evolved_]
    assert [learner.name for learner in learners_of(loaded, names)] == names
    with pytest.raises(InputError, match=r"not saved.*'mine' must be fitted"):
        learners_of(loaded, ["knn", "mine"])


def tried(executor):
    return {(name, fold) for name, fold in executor.started if fold >= 0}


def test_the_search_never_reads_the_guards_scores(recorded):
    def spoil(job, workload):
        done = remembered(job, workload)
        return replace(done, result=done.result[::-1]) if job.fold in (3, 4) else done

    fit(*wavy(600, 0), spoiled := FakeExecutor(run=spoil))
    assert tried(spoiled) == tried(recorded[1])


def test_poor_variants_are_dropped_early(recorded):
    varied = [fold for name, fold in tried(recorded[1]) if name not in BY_NAME]
    assert varied.count(0) > varied.count(2) > 0


def test_evolving_ends_in_time_for_the_refit(recorded):
    executor = FakeExecutor({name: 10 for name, _ in recorded[1].started}, run=remembered)
    model = fit(*wavy(600, 0), executor, 250).model
    assert {"gam", "logit"} < {name for name, _ in tried(executor)}
    assert len(tried(executor)) < len(tried(recorded[1]))
    assert all(ALL_ROWS in executor.folds_of(name) for name in model.predictors)
    assert (executor.clock.now <= 250, executor.stopped) == (True, [])


def test_ctrl_c_while_evolving_leaves_the_founders():
    executor = FakeExecutor(ctrl_c_at=11)
    fusion = fit(*wavy(600, 0), executor)
    assert (fusion.scores.names, len(tried(executor))) == (("gam", "logit"), 11)
    assert fusion.model.skipped == {}


def test_random_labels_are_estimated_at_chance():
    X, y = wavy(500, 0)
    model = best().fit(X, np.random.default_rng(1).permutation(y))
    assert model.estimate_["log_loss"] > 0.685
