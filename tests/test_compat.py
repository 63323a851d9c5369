"""What must hold alike on the oldest libraries and the newest."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from evoensemble import EvoensembleWarning, GPEnsembleClassifier, read_table
from evoensemble._compat import lbfgs_network
from evoensemble.data._schema import Schema
from tests.made_up import mixed_table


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


def test_each_time_is_read_alone_whatever_its_year_and_zone():
    cells = {
        "2020-01-01T00:00+01:00": "2019-12-31T23:00",
        "2020-01-01T00:00": "2020-01-01T00:00",
        "9999-12-31": "9999-12-31T00:00",
        "1600-01-01T10:00-02:00": "1600-01-01T12:00",
    }
    rows = "".join(f"{cell},{row % 2}\n" for row, cell in enumerate(cells))
    arff = f"@relation r\n@attribute at date\n@attribute y {{0,1}}\n@data\n{rows}"
    X, _ = read_table(io.BytesIO(arff.encode()))
    np.testing.assert_array_equal(X["at"], np.array([*cells.values()], "datetime64[us]"))


def test_later_times_are_in_the_zone_of_the_fit_in_any_year():
    at = pd.date_range("2024-01-01", periods=30, freq="7h", tz="Europe/Berlin")
    schema = Schema.infer(pd.DataFrame({"at": at}))
    new = schema.transform(
        pd.DataFrame({"at": ["2050-07-01 10:00", "9999-12-31 10:00", "0001-01-01"]})
    )
    assert new.values[:, new.names.index("at (hour)")].round().tolist() == [8, 9, 23]


@pytest.mark.parametrize("pool", [["logit"], [make_pipeline(GaussianNB())]])
def test_the_users_frame_is_left_alone_without_copy_on_write(pool):
    X, y = mixed_table()
    X = X.assign(paid=y == "top", noise=X["noise"].mask(X.index == 3, np.inf))
    new = X.astype({"paid": str})
    before = X.copy(), y.copy(), new.copy()
    with pytest.warns(EvoensembleWarning):
        GPEnsembleClassifier(pool, preset="fast", cv=2, random_state=0).fit(X, y).predict(new)
    assert all(now.equals(then) for now, then in zip((X, y, new), before, strict=True))
