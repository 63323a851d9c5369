import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from evoensemble import GPEnsembleRegressor, HeterogeneousBaggingRegressor, load
from evoensemble.cli._main import main

QUICK = ("--preset", "fast", "--jobs", "1", "--folds", "2", "--features", "none")


def houses(n_rows=200, seed=0):
    random = np.random.default_rng(seed)
    size, age = random.uniform(40, 200, n_rows).round(1), random.integers(0, 80, n_rows)
    price = (100_000 + 2000 * size - 900 * age + random.normal(0, 9000, n_rows)).round()
    ids = [f"h{row}" for row in range(n_rows)]
    return pd.DataFrame({"id": ids, "size": size, "age": age, "price": price.astype(int)})


def in_dollars(table):
    return table.assign(price=table["price"].map("${:,}".format))


def frame(text):
    cells = pd.read_csv(io.StringIO(text), dtype=str)  # pandas' own parser may lose a digit
    return cells.assign(**{name: cells[name].map(float) for name in cells if name != "id"})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("regression")
    in_dollars(houses()).to_csv(path / "train.csv", index=False)
    in_dollars(houses(300, 1)).to_csv(path / "test.csv", index=False)
    files = ["-o", f"{path}/m.evo", "--save-scores", f"{path}/m.scores"]
    assert main(["fit", f"{path}/train.csv", "--id", "id", *files, *QUICK]) == 0
    return path


def test_show_and_inspect_state_the_task(run):
    assert run("show", "m.evo").out.startswith("Target: price\nTask: regression\n")
    shown = json.loads(run("show", "m.evo", "--json").out)
    assert (shown["task"], shown["metric"], shown["classes"]) == ("regression", "rmse", [])
    assert "Task: regression" in run("inspect", "train.csv").out
    read = json.loads(run("inspect", "train.csv", "--json").out)
    assert (read["task"], read["values"]["most"]) == ("regression", houses()["price"].max())


def test_predictions_and_bounds_are_those_of_python_to_the_last_digit(run):
    written, model = (
        frame(run("predict", "m.evo", "test.csv", "--interval", 0.8).out),
        load("m.evo"),
    )
    assert isinstance(model, GPEnsembleRegressor)
    assert list(written) == ["id", "prediction", "lower", "upper"]
    X = houses(300, 1)
    assert written["prediction"].tolist() == model.predict(X).tolist()
    assert np.array_equal(written[["lower", "upper"]], model.predict_interval(X, 0.8))
    assert frame(run("predict", "m.evo", "test.csv").out).equals(written[["id", "prediction"]])


def test_a_sample_submission_gets_numbers_and_bounds(run):
    plain = frame(run("predict", "m.evo", "test.csv", "--interval", 0.9).out)[::-1]
    sample = pd.DataFrame({"id": plain["id"], "SalePrice": 0})
    sample.to_csv("sample.csv", index=False)
    sample.assign(pi_upper=1, pi_lower=0).to_csv("bounds.csv", index=False)
    like = ("predict", "m.evo", "test.csv", "--like")
    assert frame(run(*like, "sample.csv").out)["SalePrice"].tolist() == list(plain["prediction"])
    written = frame(run(*like, "bounds.csv", "--interval", 0.9).out)
    assert np.array_equal(written, plain[["id", "prediction", "upper", "lower"]])
    assert "--interval" in run(*like, "bounds.csv", status=2).err
    assert "no columns 'lower'" in run(*like, "sample.csv", "--interval", 0.9, status=2).err


def test_evaluate_scores_numbers_and_counts_what_it_leaves_out(run):
    table = houses(300, 1).astype({"price": float})
    table.loc[:3, "price"] = [0, 0, -5, np.nan]
    table.to_csv("odd.csv", index=False)
    output = run("evaluate", "m.evo", "odd.csv", "--json", "--interval", 0.5)
    scores, model, table = json.loads(output.out), load("m.evo"), table.dropna()
    errors = (model.predict(table) - table["price"]).abs()
    assert scores["mae"] == pytest.approx(errors.mean())
    assert scores["mape"] == pytest.approx((errors / table["price"].abs())[2:].mean())
    assert (
        scores["coverage"] == table["price"].between(*model.predict_interval(table, 0.5).T).mean()
    )
    assert "left out 1 row with no label" in output.err
    assert "left out of mape: 2 rows where the target is 0" in output.err
    assert "rmsle and poisson_deviance: 1 row where the target is negative" in output.err
    assert "The 90% intervals cover" in run("evaluate", "m.evo", "test.csv").out


def test_check_choose_and_export_take_a_regressor(run):
    assert "Mean prediction" in run("check", "m.evo", "test.csv", "--strict").out
    (line,) = json.loads(run("check", "m.evo", "test.csv", "--json").out)["predictions"]
    assert (line["target"], "class" in line) == ("price", False)
    assert line["mean"] == pytest.approx(load("m.evo").predict(houses(300, 1)).mean())
    houses().assign(size=lambda table: table["size"] + 100).to_csv("larger.csv", index=False)
    assert "now, moved" in run("check", "m.evo", "larger.csv", "--strict", status=1).out
    last = len(json.loads(run("show", "m.evo", "--json").out)["menu"])
    output = run("choose", "m.evo", last, "train.csv", "-o", "other.evo", "--jobs", 1)
    assert output.out.startswith("Predicts a number: price, in $.")
    assert "not the training data" not in output.err
    assert "predictions differ" in run("export", "m.evo", "-o", "m.sql", "--data", "test.csv").out


@pytest.mark.parametrize(("factor", "offset"), [(1e-14, 0), (1e-3, 1e12)])
def test_tiny_and_huge_targets_lose_nothing(run, factor, offset):
    table = houses().assign(price=lambda table: table["price"] * factor + offset)
    table.to_csv("scaled.csv", index=False)
    printed = run("fit", "scaled.csv", "--id", "id", "-o", "scaled.evo", *QUICK).out
    assert " 0.0000" not in printed + run("show", "scaled.evo").out.partition("Estimate")[2]
    errors = frame(run("predict", "scaled.evo", "scaled.csv").out)["prediction"] - table["price"]
    assert np.sqrt(np.mean(errors**2)) < 11_000 * factor


def test_ratings_are_classes_until_the_task_says_otherwise(run):
    houses(80).assign(price=lambda table: table["price"] // 70_000).to_csv("stars.csv", index=False)
    assert "--task regression" in run("inspect", "stars.csv").err
    flags = ("--method", "bagging", "--bags", 3, "--folds", 2, "--jobs", 1, "--id", "id")
    output = run("fit", "stars.csv", *flags, "--task", "regression", "-o", "stars.evo")
    assert ("mean miss" in output.out, output.err) == (True, "")
    assert isinstance(load("stars.evo"), HeterogeneousBaggingRegressor)


@pytest.mark.parametrize(
    ("cell", "flags", "message"),
    [
        ("sold", (), "bad.csv: line 7: the target 'price' is 'sold', which is not a number (1 "),
        ("inf", (), "bad.csv: line 7: the target 'price' is 'inf', which is infinite"),
        ("-1", ("--metric", "rmsle"), "bad.csv: line 7: column 'price': rmsle is undefined"),
        ("1", ("--class-weight", "balanced"), "--class-weight is for classes"),
        ("1", ("--costs", "test.csv"), "--costs is for classes"),
        ("1", ("--task", "classification"), "the target is continuous"),
        ("1", ("--task", "regression", "--metric", "mcc"), "'mcc' is for classification"),
        ("1", ("--task", "regression", "--target", "same"), "'same': the target is 4 in all"),
    ],
)
def test_fit_says_what_is_wrong_with_a_target(run, cell, flags, message):
    table = houses().astype({"price": str})
    table.insert(0, "same", 4)
    table.loc[5, "price"] = cell
    table.to_csv("bad.csv", index=False)
    assert message in run("fit", "bad.csv", "--id", "id", *flags, status=2).err


def test_rows_without_a_number_are_counted(run):
    table = in_dollars(houses())
    table.loc[10:49, "price"] = "NA"
    table.to_csv("gaps.csv", index=False)
    notices = run("inspect", "gaps.csv").err
    assert "dropped 40 rows with no label in 'price', the first on line 12" in notices
    assert "class" not in notices


def test_each_column_of_the_leaderboard_has_one_precision(run):
    board = run("show", "m.evo").out.partition("Leaderboard")[2].partition("\n\n")[0]
    rows = [line.split()[-3:] for line in board.splitlines()[2:]]
    assert {tuple(len(cell.partition(".")[2]) for cell in row) for row in rows} == {(2, 4, 2)}


def test_inspect_names_the_line_of_a_faulty_target(run):
    table = houses().astype({"price": str})
    table.loc[5, "price"] = "sold"
    table.to_csv("bad.csv", index=False)
    assert "line 7: the target 'price' is 'sold'" in run("inspect", "bad.csv").err


def test_a_doubtful_mark_in_money_gets_one_notice(run):
    assert "the mark" not in run("inspect", "train.csv").err
    euros = houses().assign(price=lambda table: table["price"].map("{:_} €".format))
    euros["price"] = euros["price"].str.replace("_", ".")
    for sep in ",;":
        euros[["age", "price"]].to_csv("euros.csv", sep=sep, index=False)
        assert run("inspect", "euros.csv").err.count("is read as a decimal mark") == 1
    read = json.loads(run("inspect", "euros.csv", "--decimal", ",", "--json").out)
    assert read["values"]["most"] == houses()["price"].max()


def test_evaluate_tells_of_a_target_in_another_unit(run):
    table, price = houses(), houses()["price"]
    table.assign(price=price.map("{} €".format)).to_csv("other.csv", index=False)
    refusal = run("evaluate", "m.evo", "other.csv", status=2).err
    assert "which is in '€' (200 such rows of 200); the model predicts '$'" in refusal
    table.assign(price=(price / 1e4).map("{:.2f}%".format)).to_csv("percent.csv", index=False)
    table.assign(price=price / 1e6).to_csv("shares.csv", index=False)
    assert "12% is 12" in run("fit", "percent.csv", "--id", "id", "-o", "p.evo", *QUICK).err
    assert "% sign" not in run("evaluate", "p.evo", "percent.csv").err
    assert "0.12 is read as 0.12%" in run("evaluate", "p.evo", "shares.csv").err


def test_blend_points_from_counts_to_the_task(run):
    table = houses().assign(price=lambda table: table["price"] // 150_000)
    table.to_csv("counts.csv", index=False)
    table[["id"]].assign(mine=table["size"] / 70).to_csv("guess.csv", index=False)
    command = ("blend", "--oof", "guess.csv", "--labels", "counts.csv", "--target", "price")
    assert "pass --task regression" in run(*command, "--id", "id", status=2).err
    flags = ("--id", "id", "--task", "regression", "--proba")
    assert "the target is a number; leave it out" in run(*command, *flags, status=2).err


def test_compare_takes_the_task(run):
    houses(80).assign(price=lambda table: table["price"] // 70_000).to_csv("few.csv", index=False)
    flags = ("--methods", "ridge-regression", "--runs", 1, "--jobs", 1, "--drop", "id", "--json")
    results = json.loads(run("compare", "few.csv", "--task", "regression", *flags).out)["results"]
    assert 0 < results[0]["rmse"] < 0.6


def test_outputs_of_the_other_task_are_refused(run):
    assert "--proba is for classes" in run("predict", "m.evo", "test.csv", "--proba", status=2).err
    assert "such as 0.9" in run("predict", "m.evo", "test.csv", "--interval", 90, status=2).err


def noisy(table, seed, spread=20_000):
    """Whole numbers that all differ, as ids do."""
    return (table["price"] + np.random.default_rng(seed).normal(0, spread, len(table))).round()


def test_blend_takes_one_number_a_row_in_any_layout(run):
    for part, table in (("oof", houses()), ("new", houses(300, 1))):
        Path(part).mkdir()
        own = table[["id"]].assign(price=noisy(table, 1))
        own[::-1].to_csv(f"{part}/own.csv", index=False)
        wide = table[["id"]].assign(fold=table.index % 5, a=noisy(table, 2), pred=noisy(table, 3))
        wide.assign(actual=table["price"] if part == "oof" else "").to_csv(f"{part}/wide.csv")
        np.save(f"{part}/array.npy", noisy(table, 4))
    names = ("wide.csv", "own.csv", "array.npy")
    files = ["--oof", *(f"oof/{n}" for n in names), "--test", *(f"new/{n}" for n in names)]
    labels = ("--labels", "train.csv", "--target", "price", "--id", "id", "--test-ids", "test.csv")
    output = run("blend", *files, *labels, "--preset", "fast", "--jobs", 1, "--save", "b.evo")
    assert "Target: price\nTask: regression\n" in output.err
    blended = frame(output.out)
    assert list(blended) == ["id", "prediction"]
    assert np.std(blended["prediction"] - houses(300, 1)["price"]) < 12_000
    assert load("b.evo").n_features_in_ == 4


def test_blend_refuses_rows_in_another_order_and_names_suspects(run):
    table = houses()
    labels = ("--labels", "train.csv", "--target", "price", "--preset", "fast", "--jobs", 1)
    table[["price"]].assign(a=noisy(table, 1))[::-1].to_csv("turned.csv", index=False)
    assert (
        "turned.csv: line 2: 'price' is"
        in run("blend", "--oof", "turned.csv", *labels, status=2).err
    )
    scores = {
        "fair": noisy(table, 1),
        "seen": noisy(table, 2, 900),
        "logs": np.log(noisy(table, 3)),
    }
    pd.DataFrame(scores).assign(turned=noisy(table, 4).to_numpy()[::-1]).to_csv("odd_scores.csv")
    notices = run("blend", "--oof", "odd_scores.csv", *labels).err
    assert "'seen' in odd_scores.csv looks in-sample" in notices
    assert "'logs' in odd_scores.csv rises with the target" in notices
    assert "another row order: 'turned'" in notices


def test_saved_scores_bring_their_task(run):
    houses()[["id"]].assign(mine=noisy(houses(), 1)).to_csv("mine.csv", index=False)
    labels = ("--labels", "train.csv", "--target", "price", "--id", "id", "--metric", "mae")
    output = run("blend", "--oof", "m.scores", "mine.csv", *labels, "--preset", "fast", "--json")
    content = json.loads(output.out)
    assert (content["task"], content["target"], content["metric"]) == ("regression", "price", "mae")
    assert content["estimate"]["rmse"] < 12_000
    refused = run("blend", "--oof", "m.scores", "--task", "classification", status=2)
    assert "m.scores holds scores for regression" in refused.err
