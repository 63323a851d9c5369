"""What must hold alike on the oldest libraries and the newest."""

import io

import numpy as np
import pandas as pd
import pytest

from evoensemble import read_table
from evoensemble._compat import lbfgs_network


def test_text_is_read_in_pandas_own_type_and_a_gap_stays_a_gap():
    text = "town,y\nKöln,a\n,b\n Bern,a\nNA,b\n"
    X, y = read_table(io.BytesIO(text.encode()))
    expected = pd.read_csv(io.StringIO(text), skipinitialspace=True)
    pd.testing.assert_series_equal(X["town"], expected["town"])
    assert X["town"][1] is np.nan  # scikit-learn's imputers take neither None nor pd.NA
    assert y.dtype == expected["y"].dtype


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("n_classes", "activation"), [(2, "tanh"), (3, "relu")])
def test_a_networks_weights_act_as_copies_of_rows(n_classes, activation):
    rng = np.random.default_rng(0)
    X, y, copies = (
        rng.normal(size=(40, 3)),
        rng.integers(n_classes, size=40),
        rng.integers(4, size=40),
    )

    def probabilities(*rows):
        network = lbfgs_network((4,), activation, alpha=2, max_iter=8, random_state=0)
        return network.fit(*rows).predict_proba(X)

    repeated = probabilities(X.repeat(copies, axis=0), y.repeat(copies))
    np.testing.assert_allclose(probabilities(X, y, copies.astype(float)), repeated, atol=1e-8)
    assert np.abs(probabilities(X, y) - repeated).max() > 0.05
