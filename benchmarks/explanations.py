"""Importance, attributions, reasons and thresholds of the default, on the business tables.

    python -m benchmarks.rivals --suite business --run default      # keeps the models
    python -m benchmarks.explanations --run costs shapley planted

Each run is added to results/explanations-PART.csv, and is not repeated while it stands there.
"""

import argparse
import time
import warnings
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.metrics import precision_score, recall_score
from threadpoolctl import threadpool_limits

from benchmarks._common import RESULTS, geometric_mean, print_table
from benchmarks.rivals.__main__ import finished_runs
from benchmarks.rivals._sets import data_sets
from benchmarks.rivals._systems import compile_kernels, model_path
from evoensemble import GPEnsembleClassifier, InputError, load, report
from evoensemble.inspection._facts import evolved_model
from evoensemble.inspection._shapley import outputs_of
from tests.exact_shapley import background_of, exact_shapley

MOST_COLUMNS, EXACT_ROWS, TIMED_ROWS = 10, 20, 1_000


def timed(function, *arguments, **options):
    started = time.process_time()
    return function(*arguments, **options), time.process_time() - started


def costs(name, split):
    """Of what is stored and of reasons, as shares of the fit; and what thresholds deliver."""
    run = finished_runs("business").set_index(["system", "set"]).loc["default", name]
    model, rows = load(model_path(name)), split.X_test.sample(10_000, replace=True, random_state=0)
    figures = {
        "storing": run.storing_seconds / (run.fit_seconds - run.storing_seconds),
        "reasons": timed(report.reasons, model, rows)[1] / run.fit_seconds,
    }
    return figures | (_delivered(model, split) if split.n_classes == 2 else {})


def _delivered(model, split):
    """For the rarer class: a recall of 0.7, and a precision halfway from its share to 0.9."""
    label, figures = np.bincount(split.y).argmin(), {}
    truth = split.y_test == label
    for kind, wanted, score in (
        ("recall", 0.7, recall_score),
        ("precision", round((np.mean(split.y == label) + 0.9) / 2, 2), precision_score),
    ):
        with suppress(InputError):  # it cannot be reached
            flagged = (
                model.set_threshold(**{kind: wanted}, label=label).predict(split.X_test) == label
            )
            # The threshold was set on a sample too, of 7 rows to these 3.
            count = (truth if kind == "recall" else flagged).sum() * 0.7
            figures[f"{kind}_gap"] = (gap := score(truth, flagged) - wanted)
            figures[f"{kind}_errors"] = gap / np.sqrt(wanted * (1 - wanted) / count)
    return figures


def shapley(name, split):
    """Against exact values, and against shap at the quickest setting that is as close to them."""
    import shap

    if split.X.shape[1] > MOST_COLUMNS:
        return None
    estimator = load(model_path(name))
    model, background = evolved_model(estimator), background_of(estimator)
    names, rows = list(background), split.X_test[:EXACT_ROWS]
    features = model.schema.transform(split.X_test)

    def output(frame):
        left_out = {each: rows[each].iloc[0] for each in rows if each not in names}
        return outputs_of(model, model.schema.transform(frame.assign(**left_out)))[:, -1]

    many = split.X_test.iloc[np.arange(TIMED_ROWS) % len(split.X_test)]
    ours, seconds = timed(report.attributions, estimator, many, split.n_classes - 1)
    ours, exact = (
        ours[names].to_numpy()[:EXACT_ROWS],
        exact_shapley(output, rows[names], background),
    )
    real = exact_shapley(output, rows[names], split.X[names].sample(64, random_state=0))

    def error(values):
        return np.sqrt(np.mean((values - exact) ** 2) / np.mean(exact**2))

    def on_arrays(values):  # so that shap pays nothing for frames
        return outputs_of(model, replace(features, values=np.asarray(values, float)))[:, -1]

    figures = {
        "correlation": np.corrcoef(ours.ravel(), exact.ravel())[0, 1],
        "with_real_rows": np.corrcoef(ours.ravel(), real.ravel())[0, 1],
        "error": error(ours),
    }
    if features.texts:  # shap's arrays cannot hold them
        return figures
    assert features.values.shape[1] == len(names)
    for size, orders in ((4, 1), (8, 1), (16, 1), (32, 1), (32, 2), (32, 4), (32, 8), (32, 16)):
        masker = model.background[np.random.default_rng(0).permutation(32)[:size]]
        explain = shap.PermutationExplainer(on_arrays, masker, seed=0)
        options = {"max_evals": orders * (2 * len(names) + 1), "silent": True}
        explain(features.values[:1], **options)
        theirs, their_seconds = timed(explain, features.values[:EXACT_ROWS], **options)
        if error(theirs.values) <= error(ours):
            break
    return figures | {
        "shap_error": error(theirs.values),
        "speed": (their_seconds / EXACT_ROWS) / (seconds / TIMED_ROWS),
    }


def planted(name, split):
    """Shuffled labels, with two new columns that tell of them and three that do not."""
    rng, X, y = np.random.default_rng(0), split.X[:2_000].copy(), split.y[:2_000]
    own, y = list(X), rng.permutation(y)
    X["planted_number"] = y + rng.normal(0, 0.7, len(y))
    X["planted_category"] = [f"c{each}" for each in 2 * y + rng.integers(5, size=len(y))]
    X["noise_number"] = rng.normal(size=len(y))
    X["noise_category"] = [f"c{each}" for each in rng.integers(300, size=len(y))]
    X["noise_code"] = rng.integers(100_000, size=len(y))
    table = report.importance(GPEnsembleClassifier(random_state=0, n_jobs=1).fit(X, y))
    shares = table["importance"] / table["importance"].max()
    return {
        "first": int(set(shares.index[:2]) == {"planted_number", "planted_category"}),
        "largest_noise": shares.filter(like="noise_").abs().max(),
        "largest_own": shares.filter(own).abs().max(),
    }


PARTS = {"costs": costs, "shapley": shapley, "planted": planted}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--run", nargs="*", default=[], choices=PARTS)
    parser.add_argument("--half", choices=["development", "held out"], help="by default, both")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    if options.run:
        compile_kernels()
    for part, measure in PARTS.items():
        path = RESULTS / f"explanations-{part}.csv"
        runs = pd.read_csv(path).to_dict("records") if path.exists() else []
        for name, (split, _, half) in data_sets("business").items() if part in options.run else ():
            wanted = options.half in (None, half) and all(run["set"] != name for run in runs)
            if wanted and (figures := measure(name, split)):
                runs.append({"set": name, "half": half, **figures})
                pd.DataFrame(runs).to_csv(path, index=False, float_format="%.4g")
        if runs:
            _print(part, pd.DataFrame(runs).select_dtypes("number"))


def _print(part, runs):
    rows = []
    for name, own in runs.items():
        own = own.dropna()
        ratio = f"{geometric_mean(own):.3g}" if own.min() > 0 else ""
        figures = (f"{each:.3g}" for each in (own.min(), own.median(), own.mean(), own.max()))
        rows.append([name, len(own), *figures, ratio])
    print_table([part, "sets", "least", "median", "mean", "most", "geometric mean"], rows)


if __name__ == "__main__":
    main()
