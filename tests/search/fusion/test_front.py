from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.special import softmax

from evoensemble import EvoensembleWarning, InputError
from evoensemble.metrics._metric import LOG_LOSS
from evoensemble.search.fusion import _estimate, _guarded
from evoensemble.search.fusion._cost_limit import CostLimit
from evoensemble.search.fusion._estimate import FORMULA, nested_predictions, point_entry
from evoensemble.search.fusion._fuse import _fuse, fuse, fuse_and_estimate
from evoensemble.search.fusion._mixture import maximise_likelihood
from evoensemble.search.fusion._predict import predictions_of
from evoensemble.search.fusion._settings import PRESETS
from tests.made_up import noisy_scores, score_set

QUICK = replace(PRESETS["fast"], generations=2)
MICROSECONDS = (400, 90, 60, 20, 10)


def priced(microseconds=MICROSECONDS, **more):
    costs = np.array([[each, 10 * each] for each in microseconds], np.float64)
    return score_set(*noisy_scores(), costs=costs, **more)


def spent(learners):
    return sum(MICROSECONDS[int(name[1])] for name in learners) / 1000


def test_the_menu_runs_from_dear_to_cheap_within_each_points_budget():
    parts, summary = fuse_and_estimate(priced(), QUICK)
    menu = summary.menu
    assert 4 <= len(menu) <= 9
    assert menu[summary.point]["formula"]._parts == parts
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
        parts, summary = fuse_and_estimate(priced(), replace(seeds_only, **limits))
        assert parts == each["formula"]._parts
        assert summary.estimate == each["summary"].estimate
        assert summary.leaderboard == each["summary"].leaderboard


def test_no_points_prediction_depends_on_the_held_rows_labels():
    scores, budgets = priced(), [CostLimit(1), CostLimit(2), CostLimit(latency=0.1)]
    y = np.where(scores.folds == 0, (scores.y + 1) % 3, scores.y).astype(np.int32)
    settings = replace(QUICK, max_learners=3)
    first, second = (
        nested_predictions(each, settings, _fuse, budgets)[0]
        for each in (scores, replace(scores, y=y))
    )
    for entry in (FORMULA, *map(point_entry, range(3))):
        same = first[entry].probabilities == second[entry].probabilities
        assert same[:120].all()
        assert not same[120:].all()


def test_rows_that_chose_the_pool_are_in_no_estimate():
    scores = priced()
    chose = (scores.folds == 0) | (np.arange(600) < 50)
    marked = replace(scores, chose_pool=chose, weights=1.0 + chose)
    assert (nested_predictions(marked, QUICK, _fuse)[0][FORMULA].weights == 1).all()
    summary = fuse_and_estimate(marked, QUICK)[1]
    assert {each["summary"].estimate_rows for each in summary.menu} == {(~chose).sum()}
    everyone = replace(scores, chose_pool=np.ones(600, bool))
    assert {e["summary"].estimate_rows for e in fuse_and_estimate(everyone, QUICK)[1].menu} == {0}


@pytest.mark.parametrize("preset", ["fast", "paper", "paper-average", "paper-single"])
@pytest.mark.parametrize("limit", [0.01, 0.085, 0.45])
def test_every_method_keeps_to_a_latency(preset, limit):
    settings = replace(PRESETS[preset], generations=3, population_size=20, max_latency=limit)
    assert 0 < spent(fuse(priced(), settings).parts.learners()) <= limit


def test_an_impossible_latency_names_the_cheapest_learner_and_a_figure_that_works():
    scores = priced((400, 90, 60, 20, 12.341))
    with pytest.raises(InputError, match=r"'m4', takes 0\.0124 ms"):
        fuse(scores, replace(QUICK, max_latency=0.001))
    assert fuse(scores, replace(QUICK, max_latency=0.0124)).parts.learners() == ("m4",)


def test_an_unknown_cost_meets_no_latency():
    scores = priced((np.nan, 90, 60, 20, 10))
    with pytest.warns(EvoensembleWarning, match="rules out 'm0'"):
        parts, summary = fuse_and_estimate(scores, replace(QUICK, max_latency=5.0))
    assert "m0" not in parts.learners()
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
        parts = fuse(scores.of_learners(names), seeds_only).parts
        return LOG_LOSS.value(predictions_of(parts, scores))

    assert min(views, key=lambda name: loss([name])) in ("whole", "rival")
    chosen = fuse(scores, replace(seeds_only, max_learners=2)).parts.learners()
    assert set(chosen) == set(min(combinations(views, 2), key=loss)) == {"left", "right"}


@pytest.mark.parametrize("stop", [{"deadline": 0.0}, {"interrupted": lambda: True}])
def test_once_the_time_is_up_only_a_blend_and_one_small_fold_remain(stop, monkeypatch):
    rows = []
    monkeypatch.setattr(_guarded, "HURRIED_CELLS", 600)
    monkeypatch.setattr(_estimate, "HURRIED_CELLS", 600)
    calibrate = _guarded.calibrate
    monkeypatch.setattr(_guarded, "calibrate", lambda s: rows.append(len(s)) or calibrate(s))
    parts, summary = fuse_and_estimate(priced(), replace(PRESETS["default"], **stop))
    assert parts.learners()
    assert (summary.history, len(summary.menu), summary.estimate_rows) == ({}, 1, 120)
    assert len(rows) == 2
    assert max(rows) < 480


def test_lopsided_folds_are_calibrated_once(monkeypatch):
    scores, calls, calibrate = priced(), [], _guarded.calibrate
    monkeypatch.setattr(_guarded, "calibrate", lambda s: calls.append(s) or calibrate(s))
    assert fuse(replace(scores, folds=scores.y), QUICK).parts.learners()
    assert len(calls) == 1


@pytest.mark.parametrize("shape", [(2, 1), (3, 37), (10, 2000)])
def test_the_compiled_em_matches_the_plain_one(shape):
    rng = np.random.default_rng(shape[1])
    likelihoods, shares = rng.random(shape) ** 4 + 1e-9, rng.random(shape[1])
    expected = rng.dirichlet(np.ones(shape[0]))
    arrays = [each.astype(np.float32) for each in (likelihoods, shares, expected, shares)]
    maximise_likelihood(*arrays)
    for _ in range(40):
        expected = expected * (likelihoods @ (shares / (expected @ likelihoods))) + 1
        expected /= expected.sum()
    np.testing.assert_allclose(arrays[2], expected, atol=1e-4)


def test_a_late_estimate_does_not_rest_on_a_handful_of_rows():
    scores = score_set(*noisy_scores(40))
    assert fuse_and_estimate(scores, replace(QUICK, deadline=0.0))[1].estimate_rows == 40
