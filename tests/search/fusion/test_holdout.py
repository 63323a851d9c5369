from dataclasses import replace

import numpy as np
import pytest

from evoensemble._budget import TimeBudget
from evoensemble.formula._formula import Formula
from evoensemble.metrics._metric import LOG_LOSS, Predictions
from evoensemble.search._estimate import nested_estimate
from evoensemble.search._holdout import outer_splits, subsample, usable_rows, validation_split
from evoensemble.search.fusion._guarded import guard_winner
from evoensemble.search.fusion._search import GuardedFusion, fuse
from evoensemble.search.fusion._settings import PRESETS
from tests.made_up import noisy_scores, score_set


def every_split(scores):
    return [*outer_splits(scores), validation_split(scores)]


def test_no_group_lies_on_both_sides():
    groups = np.random.default_rng(0).integers(40, size=300, dtype=np.int32)
    scores = usable_rows(score_set(*noisy_scores(300), np.zeros(300), groups=groups), 0)
    splits = every_split(scores)
    assert len(splits) == 6
    for fit, held in splits:
        assert len(fit) + len(held) == 300
        assert not set(groups[fit]) & set(groups[held])


@pytest.mark.parametrize("n_folds", [1, 2, 3, 20])
def test_no_later_row_informs_an_earlier_one(n_folds):
    folds = np.arange(420) * (n_folds + 1) // 420 - 1
    scores = usable_rows(score_set(*noisy_scores(420), folds, ordered=True), 0)
    assert len(scores) == (folds >= 0).sum()
    splits = every_split(scores)
    assert len(splits) > 1
    assert all(fit.max() < held.min() for fit, held in splits)


def test_thinning_keeps_rare_classes_and_their_share_of_the_weight():
    y = np.repeat([0, 1], [19_980, 20])
    sample = subsample(score_set(noisy_scores(20_000, 2)[0], y), 2000, 0)
    assert len(sample) < 2200
    assert sample.y.sum() == 20
    assert np.average(sample.y, weights=sample.weights) == pytest.approx(0.001, rel=0.1)


def test_the_estimate_never_scores_a_row_that_its_fusion_saw():
    scores = score_set(*noisy_scores(200), weights=np.arange(1.0, 201))  # a weight names its row
    seen = []

    class Watched(GuardedFusion):
        def fit(self, known, budget, seed):
            seen.append(set(known.weights))
            return super().fit(known, budget, seed)

    search = Watched(PRESETS["fast"]).for_estimate(scores, (), hurried=False)
    estimate = nested_estimate(search, scores, outer_splits(scores), LOG_LOSS, TimeBudget(), 0)
    for known, held in zip(seen, estimate.own.weights.reshape(5, -1), strict=True):
        assert known == set(scores.weights) - set(held)
    assert {tuple(each.weights) for each in estimate.baselines.values()} == {
        tuple(estimate.own.weights)
    }


def test_guard_rows_reach_neither_calibration_nor_seeds_nor_search():
    """The search's fitness rests on all three, so any leak would show in its history."""
    scores = score_set(*noisy_scores(300))
    guard = validation_split(scores)[1]
    y = scores.y.copy()
    y[guard] = (y[guard] + 1) % 3
    first, second = (fuse(each, PRESETS["default"]) for each in (scores, replace(scores, y=y)))
    assert first.history
    assert first.history == second.history
    assert Formula(first.combiner) != Formula(second.combiner)


def test_the_guard_wants_a_clear_win():
    y, rng = np.ones(400, np.int32), np.random.default_rng(0)

    def entry(log_gain, spread):
        noise = rng.normal(size=400)
        p = 0.3 * np.exp(log_gain + spread * (noise - noise.mean()))
        return Predictions(y, np.ones(400), np.column_stack([1 - p, p]), y.astype(np.int64))

    holder, lucky, clear = entry(0, 0), entry(0.005, 0.2), entry(0.1, 0.2)
    assert guard_winner([holder, lucky], LOG_LOSS, None) == 0
    assert guard_winner([holder, clear, lucky], LOG_LOSS, None) == 1
