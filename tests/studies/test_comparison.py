import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, log_loss, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

from evoensemble import GPEnsembleClassifier, HeterogeneousBaggingClassifier, InputError, compare
from evoensemble.studies import _cache, _trial
from evoensemble.studies._cache import Scoring
from evoensemble.studies._compare import METHODS
from evoensemble.studies._dataset import Dataset
from tests.made_up import mixed_table

X, Y = mixed_table(120)
CHEAP = {"methods": [("nb", GaussianNB()), "logitboost"], "n_runs": 2}


def untimed(results):
    return results.drop(columns=results.filter(like="seconds"))


@pytest.fixture(scope="module")
def every_method():
    return compare(X, Y, methods=[*METHODS, "learner:rda"], pool="fast", n_runs=1)


def test_every_method_learns(every_method):
    results = every_method.results.set_index("method")
    assert list(results.index) == [*METHODS, "learner:rda"]
    assert (results["accuracy"] > 0.5).all()
    assert (results[["log_loss", "kilobytes"]] > 0).all(axis=None)
    assert results.loc["best-single", "kilobytes"] < results.loc["average", "kilobytes"]


@pytest.mark.parametrize(
    ("method", "model"),
    [
        ("fast", GPEnsembleClassifier(preset="fast", random_state=0)),
        ("bagging-paper", HeterogeneousBaggingClassifier(preset="paper", random_state=0)),
    ],
)
def test_a_method_scores_as_its_estimator_does(every_method, method, model):
    X_train, X_test, y_train, y_test = train_test_split(
        X, Y, test_size=0.3, stratify=Y, random_state=0
    )
    expected = log_loss(y_test, model.fit(X_train, y_train).predict_proba(X_test))
    row = every_method.results.set_index("method").loc[method]
    assert row["log_loss"] == pytest.approx(expected, rel=1e-4)


def test_figures_and_tests_agree_with_a_loop_by_hand():
    values, y = X[["width", "noise"]].to_numpy(), (Y == "top").to_numpy()
    methods = {"nb": GaussianNB(), "logit": LogisticRegression(C=0.01)}
    found = compare(values, y, methods=list(methods.items()), n_runs=4)
    for row in found.results[found.results["method"] == "nb"].itertuples():
        known, unseen, y_known, y_unseen = train_test_split(
            values, y, test_size=0.3, stratify=y, random_state=row.run
        )
        p = GaussianNB().fit(known, y_known).predict_proba(unseen)[:, 1]
        f1 = f1_score(y_unseen, p > 0.5, average=None)
        assert [row.macro_f1, row.f1_second_class, row.roc_auc, row.log_loss] == pytest.approx(
            [f1.mean(), f1[1], roc_auc_score(y_unseen, p), log_loss(y_unseen, p)], rel=1e-4
        )
    losses = found.results.pivot(index="run", columns="method", values="log_loss")
    test = found.tests.set_index("measure").loc["log_loss"]
    assert test["p"] == pytest.approx(stats.ttest_rel(losses["nb"], losses["logit"]).pvalue)
    assert test["p_corrected"] > test["p"]


def test_a_lower_log_loss_is_ahead():
    methods = [("logit", LogisticRegression()), ("flat", LogisticRegression(C=1e-6))]
    assert "ahead" in str(compare(X, Y, methods=methods, metric="log_loss", n_runs=4))
    assert "behind" in str(compare(X, Y, methods=methods[::-1], metric="log_loss", n_runs=4))


def test_test_rows_do_not_reach_the_training_scores():
    first = Dataset.of("a", X, Y)
    changed = X.copy()
    changed.loc[first.split(0.3, 0)[1], "width"] += 100
    before, after = (
        Scoring(each, "fast", 0).scores(None) for each in (first, Dataset.of("a", changed, Y))
    )
    assert (before.train.scores == after.train.scores).all()
    assert (before.test.scores != after.test.scores).any()


def test_groups_stay_whole_and_a_lone_row_trains():
    groups = np.arange(len(Y)) // 6
    train, test = Dataset.of("a", X, Y, groups).split(0.3, 0)
    assert not set(groups[train]) & set(groups[test])
    train, test = Dataset.of("a", X, ["lone", *Y[1:]]).split(0.3, 0)
    assert (0 in train, len(train) + len(test)) == (True, len(Y))


def test_sparse_input_and_margins():
    values = sparse.csr_matrix(X[["width", "noise"]].to_numpy())
    results = compare(values, Y, methods=[LinearSVC(), "random-forest"], n_runs=1).results
    assert results["log_loss"].isna().tolist() == [True, False]


def test_scores_are_computed_once_a_split_and_kept(tmp_path, monkeypatch):
    calls, real = [], _cache.out_of_fold_scores
    monkeypatch.setattr(
        _cache, "out_of_fold_scores", lambda *a, **k: calls.append(1) or real(*a, **k)
    )
    options = {"pool": "fast", "n_runs": 1, "output": tmp_path}
    compare(X, Y, methods=["average", "greedy"], **options)
    compare(X, Y, methods=["stacking"], **options)
    assert len(calls) == 1
    (stored,) = tmp_path.glob("scores/*/*.npz")
    stored.write_bytes(stored.read_bytes()[:100])
    compare(X, Y, methods=["best-single"], **options)
    assert len(calls) == 2
    assert len(pd.read_csv(tmp_path / "results.csv")) == 4


@pytest.mark.parametrize("name", ["plain", "=1+1", "NA", "007", "<b>|$x^$"])
def test_an_interrupted_comparison_resumes(tmp_path, monkeypatch, name):
    data, real, runs = {name: (X, Y)}, _trial.Trial.measure, []

    def measure(self, method, run):
        runs.append(run)
        if len(runs) == 3:
            raise KeyboardInterrupt
        return real(self, method, run)

    whole = compare(data, **CHEAP)
    monkeypatch.setattr(_trial.Trial, "measure", measure)
    with pytest.raises(KeyboardInterrupt):
        compare(data, output=tmp_path, **CHEAP)
    resumed = compare(data, output=tmp_path, **CHEAP)
    assert runs == [0, 0, 1, 1, 1]
    pd.testing.assert_frame_equal(untimed(resumed.results), untimed(whole.results))
    assert "\n=" not in (tmp_path / "results.csv").read_text()
    assert " <b>" not in (tmp_path / "report.md").read_text()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"data": X.assign(noise=X["noise"].where(X.index > 0, 9))}, "data set named data"),
        ({"y": np.roll(Y, 1)}, "data set named data"),
        ({"groups": np.arange(len(Y))}, "data set named data"),
        ({"test_size": 0.4}, "test size"),
        ({"random_state": 1}, "seed"),
        ({"pool": "fast"}, "pool"),
        ({"metric": "macro_f1"}, "metric"),
        ({"methods": [("nb", GaussianNB(var_smoothing=1))]}, "method named nb"),
    ],
)
def test_results_of_other_data_or_settings_are_refused(tmp_path, monkeypatch, change, cause):
    monkeypatch.setattr("evoensemble.studies._figures.save_figure", lambda *_: None)
    options = {"data": X, "y": Y, "output": tmp_path, **CHEAP}
    compare(**options)
    before = (tmp_path / "results.csv").read_bytes()
    with pytest.raises(InputError, match=f"another {cause}"):
        compare(**options | change)
    assert (tmp_path / "results.csv").read_bytes() == before
    (tmp_path / "results.csv").unlink()
    assert len(compare(**options | change).results)


@pytest.mark.parametrize("name", ["results.csv", "settings.json", "report.md"])
def test_a_strangers_file_is_not_overwritten(tmp_path, name):
    (tmp_path / name).write_text("[1]")
    with pytest.raises(InputError, match="no study wrote"):
        compare(X, Y, output=tmp_path, **CHEAP)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["[1]"]


@pytest.mark.parametrize("content", ["", "a,b\n1,2\n"])
def test_damaged_results_are_one_error(tmp_path, content):
    (tmp_path / "settings.json").write_text(json.dumps({"study": "compare", "version": "0"}))
    (tmp_path / "results.csv").write_text(content)
    with pytest.raises(InputError, match="damaged"):
        compare(X, Y, output=tmp_path, **CHEAP)


def test_workers_change_nothing():
    alone, shared = (compare(X, Y, n_jobs=n_jobs, **CHEAP).results for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(*(untimed(r).drop(columns="kilobytes") for r in (alone, shared)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"methods": ["nope"]}, "unknown method 'nope'"),
        ({"methods": []}, "methods must be"),
        ({"methods": ["average", "average"]}, "repeats"),
        ({"methods": [("average", GaussianNB())]}, "cannot name"),
        ({"methods": [Ridge()]}, "not a classifier"),
        ({"methods": [LogisticRegression(C=-1)]}, "data: logistic_regression failed"),
        ({"methods": ["average"], "pool": "nope"}, "unknown pool"),
        ({"metric": "mcc"}, "metric is one of"),
        ({"test_size": 1}, "between 0 and 1"),
        ({"test_size": 0.001}, "too few rows"),
        ({"n_runs": 0}, "n_runs"),
        ({"y": None}, "needs a table and y"),
        ({"y": Y[:5]}, "but y has 5"),
        ({"y": ["a"] * len(Y)}, "one class"),
        ({"data": {"a": X}, "y": None}, "must be a path"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(InputError, match=message):
        compare(**{"data": X, "y": Y, **CHEAP} | change)


def test_uneven_groups_still_hold_out_the_share_of_rows():
    groups = np.maximum(np.arange(len(Y)) // 3, len(Y) // 6)  # one holds half of the rows
    for seed in range(10):
        _, test = Dataset.of("a", X, Y, groups).split(0.2, seed)
        assert abs(len(test) - 0.2 * len(Y)) <= 2


def test_a_users_figure_is_not_overwritten(tmp_path):
    (tmp_path / "comparison.png").write_bytes(b"mine")
    with pytest.raises(InputError, match="no study wrote"):
        compare(X, Y, methods=["random-forest"], n_runs=1, output=tmp_path)
