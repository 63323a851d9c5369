from dataclasses import replace
from itertools import combinations, count

import numpy as np
import pytest
from scipy.special import softmax

from evoensemble import EvoensembleWarning, InputError
from evoensemble._budget import TimeBudget
from evoensemble.metrics._metric import LOG_LOSS, Predictions
from evoensemble.search._estimate import nested_estimate
from evoensemble.search._holdout import outer_splits
from evoensemble.search.fusion import _guarded
from evoensemble.search.fusion._cost_limit import CostLimit
from evoensemble.search.fusion._predict import predictions_of
from evoensemble.search.fusion._search import fuse, fusion_search
from evoensemble.search.fusion._settings import PRESETS
from evoensemble.training._fusion import search_and_estimate
from tests.made_up import noisy_scores, score_set

QUICK = replace(PRESETS["fast"], generations=2)
MICROSECONDS = (400, 90, 60, 20, 10)


def priced(microseconds=MICROSECONDS, n_rows=600):
    costs = np.array([[each, 10 * each] for each in microseconds], np.float64)
    return score_set(*noisy_scores(n_rows), costs=costs)


def spent(learners):
    return sum(MICROSECONDS[int(name[1])] for name in learners) / 1000


def fuse_and_estimate(scores, settings, budget=None):
    return search_and_estimate(scores, settings, budget or TimeBudget())[:2]


def estimate_of(scores, settings, limits=()):
    search = fusion_search(settings).for_estimate(scores, limits, hurried=False)
    return nested_estimate(search, scores, outer_splits(scores), LOG_LOSS, TimeBudget(), 0)


def overrun():
    return TimeBudget(1, clock=count(step=10).__next__)


def interrupted():
    (budget := TimeBudget()).can_finish_now()
    budget.interrupt()
    return budget


@pytest.fixture
def calibrated(monkeypatch):
    """The rows of each calibration, which is the dearest step of a blend."""
    rows, calibrate = [], _guarded.calibrate
    monkeypatch.setattr(
        _guarded, "calibrate", lambda s, **kw: rows.append(len(s)) or calibrate(s, **kw)
    )
    return rows


def test_the_menu_runs_from_dear_to_cheap_within_each_points_budget():
    formula, summary = fuse_and_estimate(priced(), QUICK)
    menu = summary.menu
    assert 4 <= len(menu) <= 9
    assert menu[summary.point]["formula"] == formula
    assert menu[summary.point]["summary"].estimate == summary.estimate
    assert [each["latency"] for each in menu] == sorted((e["latency"] for e in menu), reverse=True)
    assert len({each["formula"] for each in menu}) == len(menu)
    for each in menu:
        learners = each["formula"].learners
        assert each["latency"] == pytest.approx(spent(learners))
        assert each["latency"] <= (each["max_latency"] or 1)
        assert len(learners) <= (each["max_learners"] or 5)
        assert each["summary"].estimate_rows == 600
    assert menu[0]["summary"].estimate["log_loss"] < menu[-1]["summary"].estimate["log_loss"]


def test_a_point_is_what_a_fit_within_its_budget_gives():
    seeds_only = replace(QUICK, generations=0)
    for each in fuse_and_estimate(priced(), seeds_only)[1].menu:
        limits = {key: each[key] for key in ("max_learners", "max_latency")}
        formula, summary = fuse_and_estimate(priced(), replace(seeds_only, **limits))
        assert formula == each["formula"]
        assert summary.estimate == each["summary"].estimate
        assert summary.leaderboard == each["summary"].leaderboard


def test_no_points_prediction_depends_on_the_held_rows_labels():
    scores, limits = priced(), [CostLimit(1), CostLimit(2), CostLimit(latency=0.1)]
    y = np.where(scores.folds == 0, (scores.y + 1) % 3, scores.y).astype(np.int32)

    def of_each_point(scores):
        estimate = estimate_of(scores, replace(QUICK, max_learners=3), limits)
        others = ([held for _, held in estimate.alternatives[limit]] for limit in limits)
        return [estimate.own, *map(Predictions.joined, others)]

    for first, second in zip(*map(of_each_point, (scores, replace(scores, y=y))), strict=True):
        same = first.probabilities == second.probabilities
        assert same[:120].all()
        assert not same[120:].all()


def test_rows_that_chose_the_pool_are_in_no_estimate():
    scores = priced()
    chose = (scores.folds == 0) | (np.arange(600) < 50)
    marked = replace(scores, chose_pool=chose, weights=1.0 + chose)
    assert (estimate_of(marked, QUICK).own.weights == 1).all()
    summary = fuse_and_estimate(marked, QUICK)[1]
    assert {each["summary"].estimate_rows for each in summary.menu} == {(~chose).sum()}
    everyone = replace(scores, chose_pool=np.ones(600, bool))
    assert {e["summary"].estimate_rows for e in fuse_and_estimate(everyone, QUICK)[1].menu} == {0}


@pytest.mark.parametrize("preset", ["fast", "paper", "paper-average", "paper-single"])
@pytest.mark.parametrize("limit", [0.01, 0.085, 0.45])
def test_every_method_keeps_to_a_latency(preset, limit):
    settings = replace(PRESETS[preset], generations=3, population_size=20, max_latency=limit)
    assert 0 < spent(fuse(priced(), settings).combiner.learners()) <= limit


def test_an_impossible_latency_names_the_cheapest_learner_and_a_figure_that_works():
    scores = priced((400, 90, 60, 20, 12.341))
    with pytest.raises(InputError, match=r"'m4', takes 0\.0124 ms"):
        fuse(scores, replace(QUICK, max_latency=0.001))
    assert fuse(scores, replace(QUICK, max_latency=0.0124)).combiner.learners() == ("m4",)


def test_an_unknown_cost_meets_no_latency():
    scores = priced((np.nan, 90, 60, 20, 10))
    with pytest.warns(EvoensembleWarning, match="rules out 'm0'"):
        formula, summary = fuse_and_estimate(scores, replace(QUICK, max_latency=5.0))
    assert "m0" not in formula.learners
    assert all(np.isnan(e["latency"]) == ("m0" in e["formula"].learners) for e in summary.menu)
    with pytest.raises(InputError, match="unknown"):
        fuse(replace(scores, costs=None), replace(QUICK, max_latency=5.0))


def test_the_best_pair_need_not_hold_the_best_learner():
    rng = np.random.default_rng(0)
    halves = rng.normal(0, 1.5, (2, 3000, 2))
    y = (halves.sum(axis=0) + rng.gumbel(size=(3000, 2))).argmax(axis=1)
    views = {"left": halves[0], "right": halves[1]}
    for name in ("whole", "rival"):
        views[name] = halves.sum(axis=0) + rng.normal(0, 1.3, (3000, 2))
    scores = score_set({name: softmax(each, axis=1) for name, each in views.items()}, y)
    seeds_only = replace(QUICK, generations=0)

    def loss(names):
        parts = fuse(scores.of_learners(names), seeds_only).combiner
        return LOG_LOSS.value(predictions_of(parts, scores))

    assert min(views, key=lambda name: loss([name])) in ("whole", "rival")
    chosen = fuse(scores, replace(seeds_only, max_learners=2)).combiner.learners()
    assert set(chosen) == set(min(combinations(views, 2), key=loss)) == {"left", "right"}


@pytest.mark.parametrize("budget", [overrun, interrupted])
def test_once_the_time_is_up_only_a_blend_and_one_small_fold_remain(budget, calibrated):
    formula, summary = fuse_and_estimate(priced(n_rows=5000), PRESETS["default"], budget())
    assert formula.learners
    assert (summary.history, len(summary.menu), summary.estimate_rows) == ({}, 1, 1000)
    assert len(calibrated) == 2
    assert max(calibrated) < 4000


def test_lopsided_folds_are_calibrated_once(calibrated):
    scores = priced()
    assert fuse(replace(scores, folds=scores.y), QUICK).combiner.learners()
    assert len(calibrated) == 1


def test_a_late_estimate_does_not_rest_on_a_handful_of_rows():
    scores = score_set(*noisy_scores(40))
    assert fuse_and_estimate(scores, QUICK, overrun())[1].estimate_rows == 40
