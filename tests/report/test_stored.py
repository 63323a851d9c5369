"""The figures that a fit stores for its report."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import cohen_kappa_score, precision_recall_fscore_support

from evoensemble import Formula, InputError, load, save
from evoensemble.inspection._facts import class_figures, commonest_mistakes
from evoensemble.metrics._diagnostics import diagnose, kappa_error_pairs
from evoensemble.metrics._metric import Predictions
from evoensemble.model._holders import model_of
from evoensemble.search.fusion._reliance import reliance
from tests.made_up import altered, noisy_scores, score_set, with_summary


def predictions(n_classes, weights=None):
    scores, y = noisy_scores(500, n_classes, 1)
    weights = np.ones(500) if weights is None else weights
    return Predictions(y.astype(np.int32), weights, scores["m0"], scores["m0"].argmax(axis=1))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_reliability_agrees_with_scikit_learn_on_repeated_rows(n_classes):
    repeats = np.arange(500) % 3 + 1
    held = predictions(n_classes, repeats.astype(float))
    truth, stated = held.y == held.chosen, held.probabilities.max(axis=1)
    if n_classes == 2:
        truth, stated = held.y, held.probabilities[:, 1]
    observed, mean = calibration_curve(truth.repeat(repeats), stated.repeat(repeats), n_bins=10)
    bins = diagnose(held).reliability
    np.testing.assert_allclose(bins[:, :2], np.column_stack([mean, observed]))
    assert bins[:, 2].sum() == 500


def test_figures_by_class_agree_with_scikit_learn(with_formula):
    model, _ = with_formula("softmax(m0)")
    held = predictions(3, np.linspace(0.5, 2, 500))
    model = model_of(with_summary(model, diagnostics=diagnose(held)))
    expected = precision_recall_fscore_support(held.y, held.chosen, sample_weight=held.weights)
    table = class_figures(model)
    np.testing.assert_allclose(table[["precision", "recall", "f1"]].T, expected[:3])
    assert table["rows"].tolist() == np.bincount(held.y).tolist()
    (worst,) = commonest_mistakes(model, 1)
    rows = (held.y == worst["true"]) & (held.chosen == worst["predicted"])
    assert worst["true"] != worst["predicted"]
    assert worst["rows"] == pytest.approx(held.weights[rows].sum())


def test_the_confusion_matrix_is_that_of_the_estimate(case):
    model, _ = case
    stored = model_of(model).summary.diagnostics
    assert stored.class_rows.sum() == model_of(model).summary.estimate_rows
    assert np.trace(stored.confusion) / stored.confusion.sum() == pytest.approx(
        model.estimate_["accuracy"]
    )


def test_pairs_agree_with_scikit_learn_on_the_rows_that_both_voted_on():
    rng = np.random.default_rng(0)
    y, weights = rng.integers(3, size=200), rng.uniform(0.5, 2, 200)
    votes = np.where(rng.random((5, 200)) < 0.6, y, rng.integers(-1, 3, (5, 200)))
    expected = []
    for pair in combinations(votes, 2):
        both = (np.array(pair) >= 0).all(axis=0)
        first, second = (each[both] for each in pair)
        wrong = np.mean([first != y[both], second != y[both]], axis=0)
        kappa = cohen_kappa_score(first, second, sample_weight=weights[both])
        expected.append([kappa, np.average(wrong, weights=weights[both])])
    np.testing.assert_allclose(kappa_error_pairs(votes, y, weights), expected, atol=1e-4)


@pytest.mark.parametrize(
    "votes", [np.empty((0, 2)), [[0, 1]], [[0, 0], [0, 0]], [[0, -1], [-1, 1]]], ids=str
)
def test_pairs_without_a_kappa_are_left_out(votes):
    assert kappa_error_pairs(np.array(votes, int), np.arange(2), np.ones(2)).shape == (0, 2)


def test_a_large_committee_stores_a_sample_of_its_pairs():
    votes = np.random.default_rng(0).integers(2, size=(300, 50))
    assert len(kappa_error_pairs(votes, votes[0], np.ones(50))) == 64 * 63 / 2


def test_reliance_is_the_mean_over_all_swaps_and_ignores_the_labels():
    scores, y = noisy_scores(40, 3, 3)
    formula = Formula.parse("softmax(3*m0*sqrt(m1) + m2 - m2)")
    measured = reliance(formula._parts, score_set(scores, y), 0)
    rows, others = np.divmod(np.arange(40 * 40), 40)
    kept = {name: values[rows] for name, values in scores.items()}
    for name, (moved, relabelled) in zip(formula.learners, measured, strict=True):
        before, after = (
            formula.evaluate(kept),
            formula.evaluate(kept | {name: scores[name][others]}),
        )
        assert moved == pytest.approx(np.abs(after - before).sum(axis=1).mean() / 2, abs=0.01)
        assert relabelled == pytest.approx(np.mean(after.argmax(1) != before.argmax(1)), abs=0.03)
    assert measured[0, 0] > measured[1, 0] > measured[2, 0] == 0
    assert (reliance(formula._parts, score_set(scores, y[::-1]), 0) == measured).all()


@pytest.mark.parametrize(
    "damage",
    [
        lambda s: replace(s, reliance=np.zeros(3)),
        lambda s: replace(s, member_pairs=np.full((1, 2), np.nan)),
        lambda s: replace(s, diagnostics="text"),
        lambda s: replace(s, diagnostics=replace(s.diagnostics, confusion=np.zeros((2, 3)))),
    ],
)
def test_damaged_figures_are_refused_on_loading(damage, with_formula, tmp_path):
    model, _ = with_formula("softmax(m0)")
    save(altered(model, summary=damage(model_of(model).summary)), tmp_path / "model.evo")
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path / "model.evo")
