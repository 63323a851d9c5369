"""The check of new rows, and the report of drift."""

import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from evoensemble import (
    EvoensembleWarning,
    GPEnsembleClassifier,
    HeterogeneousBaggingClassifier,
    InputError,
    load,
    report,
    save,
)
from evoensemble.cli._main import main
from evoensemble.model._profile import _find_misfits

FORMAT_1 = Path(__file__).parents[1] / "storage" / "fixtures" / "v1"


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": rng.lognormal(10, 1, n_rows).round(),
            "age": np.where(rng.random(n_rows) < 0.3, np.nan, rng.integers(18, 80, n_rows)),
            "branch": rng.choice(["north", "south", "east"], n_rows),
            "joined": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(1500, size=n_rows), "D"),
            "noise": rng.normal(size=n_rows),
        }
    )
    merit = np.log(X["income"]) - 10 + X["age"].fillna(50) / 20 + 2 * (X["branch"] == "north")
    merit += (X["joined"].dt.year - 2020) * 0.7 + rng.normal(0, 0.3, n_rows)
    return X, pd.Series(np.where(merit > 4.5, "yes", "no"), name="paid")


TRAIN, NEW = table(1500, 0), table(600, 1)[0]


@pytest.fixture(scope="module")
def model():
    return GPEnsembleClassifier(["logit"], preset="fast", random_state=0).fit(*TRAIN)


@pytest.fixture(scope="module")
def path(model, tmp_path_factory):
    save(model, path := tmp_path_factory.mktemp("profile") / "model.evo")
    return path


def said(model, X):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", EvoensembleWarning)
        model.predict(X)
    return [str(each.message) for each in caught]


def test_ordinary_rows_and_segments_are_quiet(model):
    later = NEW.assign(joined=NEW["joined"] + pd.Timedelta(days=2000))
    segments = (NEW[NEW["branch"] == "east"], NEW.nlargest(100, "income"), later)
    singles = (NEW.iloc[[row]] for row in range(100))
    assert not [text for X in (NEW, NEW[:10], *segments, *singles) for text in said(model, X)]


CHANGES = [
    ("income", NEW["income"] * 100, "seems to be on another scale"),
    ("income", NEW["income"] / 1000, "seems to be on another scale"),
    ("income", np.nan, "is empty, against 0% of the rows at the fit"),
    ("age", None, "is empty, against 31% of the rows at the fit"),
    ("age", NEW["age"].fillna(-1), "is out of range in "),
    ("branch", NEW["branch"].str[0], "mostly has categories that the model has not seen"),
    ("branch", NEW["branch"].replace("north", "N"), "count as missing, such as 'N'"),
    ("branch", None, "is empty"),
    ("joined", NEW["joined"] + pd.Timedelta(days=36525), "with values such as 212"),
]


@pytest.mark.parametrize(("name", "cells", "words"), CHANGES)
def test_python_and_the_commands_name_a_column_that_no_longer_fits(
    model, path, name, cells, words, tmp_path, capsys
):
    changed = NEW.assign(**{name: cells})
    for each in (model, load(path), pickle.loads(pickle.dumps(model))):
        (text,) = said(each, changed)
        assert text.startswith(f"column {name!r} ")
        assert words in text
    changed.assign(paid="yes").to_csv(data := tmp_path / "new.csv", index=False)
    for command in ("predict", "evaluate"):
        assert main([command, str(path), str(data)]) == 0
        assert capsys.readouterr().err.count(words) == 1
    drift = report.drift(model, changed)
    assert drift.index[drift["moved"]].tolist() == [name] == drift.index[:1].tolist()
    assert words in drift["finding"].iloc[0]


def test_one_row_is_named_only_for_what_the_fit_never_had(model):
    row = NEW[:1]
    assert "'branch'" in said(model, row.assign(branch="west"))[0]
    assert "'income'" in said(model, row.assign(income=1e9))[0]
    assert not said(model, row.assign(age=np.nan))


def test_a_column_that_is_hardly_used_is_not_named(model):
    assert not said(model, NEW.assign(noise=np.nan))
    assert report.drift(model, NEW)["use"].idxmin() == "noise"


def test_use_follows_the_columns_that_an_own_estimator_reads():
    own = make_pipeline(make_column_transformer(("passthrough", ["age"])), LogisticRegression())
    X, y = TRAIN[0].fillna(50), TRAIN[1]
    fitted = GPEnsembleClassifier([own], preset="fast", random_state=0).fit(X, y)
    use = report.drift(fitted, X)["use"]
    assert use[use > 0].to_dict() == {"age": 1}


def test_bagging_has_a_profile_too():
    fitted = HeterogeneousBaggingClassifier(["logit"], n_bags=2, random_state=0).fit(*TRAIN)
    assert "'income'" in said(fitted, NEW.assign(income=np.nan))[0]


def test_drift_finds_a_shift_within_the_range_and_in_the_predictions(model):
    assert not (quiet := report.drift(model, NEW))["moved"].any()
    assert not quiet.attrs["predictions"]["yes"]["moved"]
    drift = report.drift(model, north := NEW[NEW["branch"] == "north"])
    assert drift.index[drift["moved"]].tolist() == ["branch"]
    assert drift.loc["age", "missing"] == north["age"].isna().mean()
    assert drift.loc["income", "typical"] == north["income"].median()
    yes = drift.attrs["predictions"]["yes"]
    assert yes["moved"]
    assert yes["mean"] == pytest.approx(model.predict_proba(north)[:, 1].mean())
    assert yes["mean_at_fit"] == pytest.approx((TRAIN[1] == "yes").mean(), abs=0.03)


@pytest.mark.parametrize(("factor", "status"), [(1, 0), (100, 1)])
def test_check_is_strict_only_when_asked(path, factor, status, tmp_path, capsys):
    NEW.assign(income=NEW["income"] * factor).to_csv(data := tmp_path / "new.csv", index=False)
    assert main(["check", str(path), str(data)]) == 0
    assert ("'income' seems to be on another scale" in capsys.readouterr().out) == bool(status)
    assert main(["check", str(path), str(data), "--strict", "--json"]) == status
    result = json.loads(capsys.readouterr().out)
    assert (result["rows"], result["moved"]) == (600, bool(status))
    assert [line["column"] for line in result["columns"] if line["moved"]] == ["income"] * status
    assert [line["class"] for line in result["predictions"]] == ["no", "yes"]


def test_a_model_of_format_1_has_no_profile():
    old, rows = load(FORMAT_1 / "guarded.evo"), pd.read_csv(FORMAT_1 / "rows.csv")
    assert not said(old, rows.assign(**dict.fromkeys(rows.select_dtypes("number"), 1e6)))
    with pytest.raises(InputError, match="keeps no profile"):
        report.drift(old, rows)


@pytest.mark.parametrize("name", ["y", "sample_weight", "groups"])
def test_an_index_in_another_order_brings_a_notice(name):
    X, y = table(60, 0)
    given = {"y": y, "sample_weight": X["income"], "groups": X["income"] % 20}
    given[name] = given[name][::-1]
    with pytest.warns(EvoensembleWarning) as caught:
        GPEnsembleClassifier(["logit"], preset="fast", generations=0).fit(X, **given)
    about_order = [str(each.message) for each in caught if "another order" in str(each.message)]
    assert [text.split()[0] for text in about_order] == [name]


def plain_misfits(values, limits, rates, use, n_fitted):
    shares = np.zeros((len(use), 4))
    for j, column in enumerate(values.T):
        known = column[~np.isnan(column)]
        sizes, (low, high, small, large) = np.abs(known[known != 0]), limits[j]
        events = (np.isnan(column), (known < low) | (known > high), sizes < small, sizes > large)
        for way, odd in enumerate(events):
            if not odd.any() or (share := odd.mean()) <= (rate := rates[j, way]):
                continue
            excess, p = (share - rate) / (1 - rate), max(rate, 0.5 / n_fitted)
            divergence = sum(a * np.log(a / b) for a, b in ((share, p), (1 - share, 1 - p)) if a)
            evidence = 2 * divergence / (1 / len(odd) + 1 / n_fitted)
            least, severity = (0.2, 1) if way < 2 else (0.5, 3)
            matters = excess >= least and excess * use[j] * severity >= 0.05
            far = np.abs(known - (low + high) / 2) > 1.5 * (high - low)
            is_new = far.mean() > 0.5 if way == 1 else not rate and share > 0.5
            shares[j, way] = share * (matters and (evidence >= 30 or is_new))
    return shares


@given(st.integers(0, 10**6), st.sampled_from([1, 3, 40, 300]))
def test_the_kernel_finds_what_a_plain_count_does(seed, n_rows):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_rows, 6)) * 10.0 ** rng.integers(-2, 3, 6)
    values[rng.random(values.shape) < rng.random(6) ** 3] = np.nan
    values[rng.random(values.shape) < 0.2] = 0
    limits, rates = np.tile([-3, 3, 0.05, 5], (6, 1)), rng.choice([0, 0.01, 0.4, 1], (6, 4))
    arguments, shares = (values, limits, rates, rng.random(6) ** 3, 500.0), np.zeros((6, 4))
    assert _find_misfits(*arguments, shares) == plain_misfits(*arguments).any()
    np.testing.assert_allclose(shares, plain_misfits(*arguments))


def test_a_target_named_like_a_feature_does_not_take_its_place(tmp_path):
    X = NEW[["noise", "income"]][:100]
    save(GPEnsembleClassifier(["logit"], preset="fast").fit(X, X["noise"] > 0), tmp_path / "a.evo")
    X.to_csv(tmp_path / "a.csv", index=False)
    assert main(["predict", str(tmp_path / "a.evo"), str(tmp_path / "a.csv")]) == 0
