import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from evoensemble import EvoensembleWarning, InputError
from evoensemble.metrics._metric import METRICS, Predictions, cost_metric, resolve_metric
from evoensemble.metrics._uncertainty import paired_gain, standard_error


def draw(seed, n_classes, n_rows=200, weighted=True):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows, dtype=np.int32)
    counts = rng.integers(1, 4, (n_rows, n_classes)) + (y[:, None] == np.arange(n_classes))
    probabilities = counts / counts.sum(axis=1, keepdims=True)  # with many ties
    weights = rng.random(n_rows) if weighted else np.ones(n_rows)
    return Predictions(y, weights, probabilities, probabilities.argmax(axis=1))


@pytest.mark.parametrize("n_classes", [2, 3, 7])
@pytest.mark.parametrize("seed", range(4))
def test_metrics_equal_scikit_learns(seed, n_classes):
    p = draw(seed, n_classes)
    scores, w = p.probabilities[:, 1] if n_classes == 2 else p.probabilities, p.weights
    expected = {
        "log_loss": reference.log_loss(p.y, scores, sample_weight=w),
        "accuracy": reference.accuracy_score(p.y, p.chosen, sample_weight=w),
        "balanced_accuracy": reference.balanced_accuracy_score(p.y, p.chosen, sample_weight=w),
        "macro_f1": reference.f1_score(p.y, p.chosen, average="macro", sample_weight=w),
        "roc_auc": reference.roc_auc_score(p.y, scores, multi_class="ovr", sample_weight=w),
        "average_precision": reference.average_precision_score(p.y, scores, sample_weight=w),
        "mcc": reference.matthews_corrcoef(p.y, p.chosen, sample_weight=w),
        "brier": sum(
            reference.brier_score_loss(p.y == k, p.probabilities[:, k], sample_weight=w)
            for k in range(n_classes == 2, n_classes)
        ),
    }
    assert {name: metric.value(p) for name, metric in METRICS.items()} == pytest.approx(expected)


def test_cost_by_rows_equals_cost_by_confusion():
    p, costs = draw(0, 3), np.arange(9.0).reshape(3, 3)
    metric, expected = cost_metric(costs), np.average(costs[p.y, p.chosen], weights=p.weights)
    assert (metric.value(p), metric.of_confusions(p.confusion())) == pytest.approx((expected,) * 2)


def test_the_error_of_a_mean_is_the_textbook_one():
    a, b = draw(0, 2, weighted=False), draw(1, 2, weighted=False)
    b = Predictions(a.y, a.weights, b.probabilities, b.chosen)
    hits = [1.0 * (p.y == p.chosen) for p in (a, b)]
    assert standard_error(METRICS["accuracy"], a, None) == pytest.approx(stats.sem(hits[0]))
    expected = (np.mean(hits[0] - hits[1]), stats.sem(hits[0] - hits[1]))
    assert paired_gain(METRICS["accuracy"], a, b, None) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["accuracy", "macro_f1", "roc_auc", "average_precision"])
def test_copies_within_a_group_do_not_shrink_the_error(name):
    p = draw(0, 2)
    copies, groups = Predictions.joined([p] * 9), np.tile(np.arange(200), 9)
    assert standard_error(METRICS[name], copies, groups) == pytest.approx(
        standard_error(METRICS[name], p, None)
    )


def test_the_jackknife_matches_the_spread_over_fresh_samples():
    metric, samples = METRICS["macro_f1"], [draw(seed, 3) for seed in range(150)]
    errors = [standard_error(metric, each, None) for each in samples]
    assert np.mean(errors) == pytest.approx(np.std([metric.value(p) for p in samples]), rel=0.2)


def test_a_users_metric_gets_weights_if_it_takes_them():
    p = draw(0, 2)
    metric = resolve_metric(lambda y, proba, sample_weight: sample_weight.sum(), weighted=True)
    assert metric.value(p) == p.weights.sum()
    with pytest.warns(EvoensembleWarning, match="sample_weight"):
        resolve_metric(lambda y, proba: 0.0, weighted=True)


def test_names_and_faults():
    assert resolve_metric("Macro-F1") is resolve_metric("f1_macro") is METRICS["macro_f1"]
    with pytest.raises(InputError, match="Choose from log_loss"):
        resolve_metric("rmse")
    with pytest.raises(InputError, match="one number"):
        resolve_metric(lambda y, proba: proba).value(draw(0, 2))
