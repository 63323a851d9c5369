import numpy as np
import pytest
from sklearn import config_context
from sklearn.model_selection import GroupKFold, PredefinedSplit, StratifiedKFold, cross_validate

from evoensemble import (
    FormulaFusion,
    GPEnsembleClassifier,
    HeterogeneousBaggingClassifier,
    InputError,
)
from tests.made_up import mixed_table, noisy_scores
from tests.notices import notices  # noqa: F401


def blend(seed=0, **settings):
    return FormulaFusion(**{"generations": 0, "random_state": seed, **settings})


def fusion(seed=0, **settings):
    return GPEnsembleClassifier(["rda"], generations=0, n_jobs=1, random_state=seed, **settings)


def bagging(seed=0):
    return HeterogeneousBaggingClassifier(["rda"], n_bags=3, n_jobs=1, random_state=seed)


def blind_estimates(make, y, n_seeds, **fit):
    """A constant column leaves only the class shares to learn."""
    X = np.full((len(y), 1), 0.5) + 1e-3 * np.random.default_rng(0).random((len(y), 1))
    return [make(seed).fit(X, y, **fit).estimate_ for seed in range(n_seeds)]


@pytest.mark.parametrize(
    ("make", "groups"),
    [
        (blend, None),
        (blend, np.arange(100) // 2),
        (lambda seed: blend(seed, cv=StratifiedKFold(shuffle=True)), None),
        (fusion, None),
        (bagging, None),
    ],
)
def test_a_majority_that_chance_explains_earns_no_accuracy(make, groups):
    y = np.repeat([0, 1], [52, 48])  # stratified folds would say 0.52 for every seed
    assert np.mean([e["accuracy"] for e in blind_estimates(make, y, 6, groups=groups)]) < 0.5


def test_a_clear_majority_earns_its_share():
    assert blind_estimates(blend, np.repeat([0, 1], [75, 25]), 1)[0]["accuracy"] == 0.75


def test_folds_that_lean_different_ways_show_no_skill_and_no_lack_of_it():
    for estimate in blind_estimates(blend, np.repeat([0, 1], [151, 149]), 3):
        assert estimate["roc_auc"] == estimate["balanced_accuracy"] == 0.5
        assert estimate["macro_f1"] < 1 / 3 + 0.01


def test_the_users_own_folds_stay_whole():
    y, folds = np.repeat([0, 1], [55, 45]), PredefinedSplit(np.arange(100) % 5)
    estimates = blind_estimates(lambda seed: blend(seed, cv=folds), y, 4)
    assert {each["accuracy"] for each in estimates} == {0.55}


@pytest.mark.parametrize("make", [fusion, bagging])
def test_a_handful_of_rows_gets_no_estimate(make):
    few = make().fit(np.arange(5.0)[:, None], [0, 0, 1, 1, 1])
    assert np.isnan([*few.estimate_.values(), *few.estimate_se_.values()]).all()
    y = np.repeat([0, 1], 6)
    assert make().fit((np.arange(12.0) + 20 * y)[:, None], y).estimate_["accuracy"] == 1


@pytest.mark.parametrize("make", [fusion, bagging])
def test_very_uneven_weights_are_named(make):
    X, y = mixed_table()
    weights = np.linspace(1, 5, len(y))
    assert "weights" not in make().fit(X, y, sample_weight=weights).note_
    weights[0] = 10_000
    assert "150 held-out rows count as 1," in make().fit(X, y, sample_weight=weights).note_


def test_a_plain_pool_that_wins_under_another_metric_is_a_blend_and_is_offered_once():
    def likelihood(y, probabilities):
        return np.log(probabilities[np.arange(len(y)), y]).mean()

    rng = np.random.default_rng(0)
    y = (rng.random(300) < 0.25).astype(int)
    odds = np.exp(2 * y - 1 + 1.3 * rng.normal(size=(3, 300)))
    model = FormulaFusion(preset="fast", metric=likelihood, random_state=0)
    model.fit((odds / (1 + odds)).T, y)
    assert model.note_.startswith("This is a simple blend")
    assert model.menu_["learners"].map(frozenset).is_unique


def test_choose_says_when_it_ignores_other_rows(notices):  # noqa: F811
    X, y = mixed_table()
    model = fusion().fit(X, y).choose(1, X, y)
    assert not notices()
    model.choose(1, X[:100], y[:100])
    assert "These rows are ignored" in notices()


def test_groups_reach_the_inner_folds_or_the_error_says_how():
    scores, y = noisy_scores(100, 2, 1)
    X, groups, model = scores["m0"][:, 1:], np.arange(100) // 4, blend(cv=GroupKFold(3))
    options = {"cv": GroupKFold(2), "error_score": "raise"}
    with pytest.raises(InputError, match=r'params=\{"groups": groups\}'):
        cross_validate(model, X, y, groups=groups, **options)
    advised = cross_validate(model, X, y, groups=groups, params={"groups": groups}, **options)
    with config_context(enable_metadata_routing=True):
        routed = cross_validate(model, X, y, params={"groups": groups}, **options)
    assert routed["test_score"].tolist() == advised["test_score"].tolist()
