import json
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, log_loss, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

import evoensemble
from evoensemble import GPEnsembleClassifier, HeterogeneousBaggingClassifier, InputError, compare
from evoensemble.studies._compare import METHODS
from evoensemble.studies._pool_scores import pool_scores
from evoensemble.studies._table import StudyTable
from tests.made_up import mixed_table

X, Y = mixed_table(120)
CHEAP = {"methods": [("nb", GaussianNB()), "logitboost"], "n_runs": 2}


def untimed(results):
    return results.drop(columns=results.filter(like="seconds"))


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes longer than a small comparison does."""
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*matplotlib")
        yield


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
    first = StudyTable.of("a", X, Y)
    changed = X.copy()
    changed.loc[first.split(0.3, 0)[1], "width"] += 100
    before, after = (
        pool_scores(each, "fast", 0) for each in (first, StudyTable.of("a", changed, Y))
    )
    assert (before.train.scores == after.train.scores).all()
    assert (before.test.scores != after.test.scores).any()


def test_groups_stay_whole_and_a_lone_row_trains():
    groups = np.arange(len(Y)) // 6
    train, test = StudyTable.of("a", X, Y, groups).split(0.3, 0)
    assert not set(groups[train]) & set(groups[test])
    train, test = StudyTable.of("a", X, ["lone", *Y[1:]]).split(0.3, 0)
    assert (0 in train, len(train) + len(test)) == (True, len(Y))


def test_sparse_input_and_margins():
    values = sparse.csr_matrix(X[["width", "noise"]].to_numpy())
    results = compare(values, Y, methods=[LinearSVC(), "random-forest"], n_runs=1).results
    assert results["log_loss"].isna().tolist() == [True, False]


def test_scores_are_computed_once_a_split_and_kept(tmp_path, no_figures):
    options = {"pool": "fast", "n_runs": 1, "output": tmp_path}
    first = compare(X, Y, methods=["average", "greedy"], **options).results
    assert first["pool_seconds"].nunique() == 1  # two computations would not tie
    (stored,) = tmp_path.glob("scores/*/*")
    os.utime(stored, (0, 0))
    compare(X, Y, methods=["stacking"], **options)
    assert [path.stat().st_mtime for path in stored.parent.iterdir()] == [0]
    stored.write_bytes(stored.read_bytes()[:100])
    compare(X, Y, methods=["best-single"], **options)
    assert stored.stat().st_size > 100
    assert len(pd.read_csv(tmp_path / "results.csv")) == 4


BEFORE_AND_AFTER_AN_EDIT = """
import sys
from pathlib import Path

sys.modules["matplotlib"] = None
for method in ("greedy", "stacking"):
    import evoensemble

    evoensemble.compare({"a": "a.csv"}, methods=[method], pool="fast", n_runs=1, output="out")
    print(len(list(Path("out").glob("scores/*/*"))))
    with open("evoensemble/learners/_linear.py", "a") as source:
        source.write("EDITED = True\\n")
    for name in [name for name in sys.modules if name.startswith("evoensemble")]:
        del sys.modules[name]
"""


def test_kept_scores_are_not_reused_once_the_packages_code_changes(tmp_path, no_figures):
    X.assign(grade=Y).to_csv(data := tmp_path / "a.csv", index=False)
    compare({"a": data}, methods=["average"], pool="fast", n_runs=1, output=tmp_path / "out")
    shutil.copytree(Path(evoensemble.__file__).parent, tmp_path / "evoensemble")
    command = [sys.executable, "-c", BEFORE_AND_AFTER_AN_EDIT]
    assert subprocess.check_output(command, cwd=tmp_path).split() == [b"1", b"2"]


class Interrupted(GaussianNB):
    """Ctrl-C comes during its second fit."""

    def fit(self, X, y):
        with Path("fits").open("a") as log:
            print(*y, file=log)
        if len(Path("fits").read_text().splitlines()) == 2:
            raise KeyboardInterrupt
        return super().fit(X, y)


@pytest.mark.parametrize("name", ["plain", "=1+1", "NA", "007", "<b>|$x^$"])
def test_an_interrupted_comparison_resumes(tmp_path, monkeypatch, name):
    data = {name: (X[["width", "noise"]], Y)}
    options = CHEAP | {"methods": [("nb", Interrupted()), "logitboost"]}
    monkeypatch.chdir(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        compare(data, output=tmp_path, **options)
    assert pd.read_csv(tmp_path / "results.csv")["run"].tolist() == [0, 0]
    resumed = compare(data, output=tmp_path, **options)
    first, cut_short, repeated = Path("fits").read_text().splitlines()
    assert first != cut_short == repeated
    whole = compare(data, **options)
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
def test_results_of_other_data_or_settings_are_refused(tmp_path, no_figures, change, cause):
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
        _, test = StudyTable.of("a", X, Y, groups).split(0.2, seed)
        assert abs(len(test) - 0.2 * len(Y)) <= 2


def test_a_users_figure_is_not_overwritten(tmp_path):
    (tmp_path / "comparison.png").write_bytes(b"mine")
    with pytest.raises(InputError, match="no study wrote"):
        compare(X, Y, methods=["random-forest"], n_runs=1, output=tmp_path)
