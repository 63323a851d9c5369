"""The jackknife's shortcuts against leaving each block's rows out."""

import numpy as np
import pytest

from evoensemble.metrics._metric import METRICS, Metric, Predictions
from evoensemble.metrics._uncertainty import paired_gain, standard_error


@pytest.mark.parametrize(
    "name", ["roc_auc", "average_precision", "balanced_accuracy", "macro_f1", "mcc"]
)
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("n_rows", [3, 12, 300])
@pytest.mark.parametrize("grouped", [False, True])
def test_shortcuts_keep_the_standard_error(name, n_classes, n_rows, grouped):
    rng = np.random.default_rng(n_rows)
    y = rng.integers(n_classes, size=n_rows).astype(np.int32)
    weights = rng.uniform(0.1, 2, n_rows)
    groups = rng.integers(n_rows, size=n_rows) if grouped else None
    tied = rng.dirichlet(np.ones(n_classes), (2, n_rows)).round(1)
    one, other = (Predictions(y, weights, each, each.argmax(axis=1)) for each in tied)
    fast = METRICS[name]
    plain = Metric(name, fast.sign, of_predictions=fast.value)
    found, expected = (
        [standard_error(metric, one, groups), *paired_gain(metric, one, other, groups)]
        for metric in (fast, plain)
    )
    np.testing.assert_allclose(found, expected, atol=1e-12)
