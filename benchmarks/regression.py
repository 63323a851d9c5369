"""Fusion and bagging of numbers against their plain rivals, on the test rows of the business sets.

    python -m benchmarks.regression fusion
    python -m benchmarks.regression bagging

Each takes at most 5,000 training rows of a set, without made features or text. Every fuser gets the
same stored scores. A stopped run resumes from benchmarks/results; delete that file after a change.
"""

import argparse
import time
import warnings

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import BaggingRegressor
from threadpoolctl import threadpool_limits

from benchmarks._common import RESULTS, geometric_mean, print_table
from benchmarks.rivals._sets import data_sets
from evoensemble import FormulaFusionRegressor, HeterogeneousBaggingRegressor
from evoensemble._atomic import atomic_write
from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.data._dataset import Dataset
from evoensemble.learners._pools import resolve_pool
from evoensemble.search.fusion._baselines import greedy_means, nonnegative_weights

ROWS = 5000
STORE = RESULTS.parent / ".store" / "regression"


def stored_scores(name, X, y, X_test):
    """The default pool's predictions: out of fold, and for the test rows."""
    if (path := STORE / f"{name}.joblib").exists():
        return joblib.load(path)
    dataset = Dataset.from_arrays(X, y, numeric=True, text=None)
    pool, test = resolve_pool("default", target=dataset.target), dataset.schema.transform(X_test)
    with CrossFitter(dataset, dataset.splits(5, 0)) as fitter:
        scores = fitter.score(pool)
        fitted = fitter.refit([fitter.learners[each] for each in scores.names])
    known = pd.DataFrame(scores.in_own_units()[:, 0].T, columns=scores.names)
    unseen = pd.DataFrame({each: fitted[each].scores(test)[:, 0] for each in scores.names})
    STORE.mkdir(parents=True, exist_ok=True)
    joblib.dump((known, unseen), path)
    return known, unseen


def fusion(name, X, y, X_test):
    known, unseen = stored_scores(name, X, y, X_test)
    blend = FormulaFusionRegressor(random_state=0).fit(known, y)
    yield "ours", blend.predict(unseen), {"size": len(blend.formula_.learners)}
    taught = known.to_numpy().T, y, np.ones(len(y))
    for rival, weights in {
        "non-negative least squares": nonnegative_weights(*taught),
        "greedy selection": greedy_means(*taught),
        "average": np.full(known.shape[1], 1 / known.shape[1]),
        "best single learner": np.eye(known.shape[1])[((taught[0] - y) ** 2).mean(1).argmin()],
    }.items():
        yield rival, unseen.to_numpy() @ weights, {"size": np.count_nonzero(weights)}


def bagging(name, X, y, X_test):
    schema = Dataset.from_arrays(X, y, numeric=True, text=None).schema
    coded = [schema.transform(rows).values for rows in (X, X_test)]
    for system, model, (known, unseen) in (
        ("ours", HeterogeneousBaggingRegressor(random_state=0), (X, X_test)),
        ("100 bagged trees", BaggingRegressor(n_estimators=100, random_state=0), coded),
    ):
        started = time.process_time()
        model.fit(known, y)
        size = len(model.members_ if system == "ours" else model.estimators_)
        figures = {"size": size, "seconds": time.process_time() - started}
        yield system, model.predict(unseen), figures


def report(runs):
    errors, rows = runs.pivot(index=["half", "set"], columns="system", values="rmse"), []
    for system, own in runs.groupby("system", sort=False):
        ratios = errors["ours"] / errors[system]
        halves = [f"{geometric_mean(part):.3f}" for _, part in ratios.groupby("half")]
        lower = f"{(ratios < 1).sum()} of {len(ratios)}"
        seconds = [f"{own.seconds.median():.1f}"] if "seconds" in own else []
        rows.append([system, f"{geometric_mean(ratios):.3f}", *halves, lower, own["size"].mean()])
        rows[-1] += seconds
    header = ["system", "our RMSE / its", *sorted(runs.half.unique()), "ours lower on", "mean size"]
    print_table(header + ["median CPU seconds"] * ("seconds" in runs), rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("method", choices=["fusion", "bagging"])
    parser.add_argument("--half", choices=["development", "held out"], help="by default, both")
    options = parser.parse_args()
    run = {"fusion": fusion, "bagging": bagging}[options.method]
    path = RESULTS / f"regression-{options.method}.csv"
    rows = pd.read_csv(path).to_dict("records") if path.exists() else []
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    for name, ((X, y, X_test, y_test, _), _, half) in data_sets("regression").items():
        if options.half not in (None, half) or any(row["set"] == name for row in rows):
            continue
        for system, predicted, figures in run(name, X[:ROWS], y[:ROWS], X_test):
            rmse = np.sqrt(np.mean((predicted - y_test) ** 2))
            rows.append({"set": name, "half": half, "system": system, "rmse": rmse, **figures})
        with atomic_write(path) as stream:
            pd.DataFrame(rows).to_csv(stream, index=False, float_format="%.6g")
    report(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
