"""The check of new rows: its false alarms, what it finds, and what it costs.

python -m benchmarks.new_rows [--preset fast] [--seed 0]

Each business table is split 70 to 30. A numeric target is cut at its median, so that every table
serves. The most important column is that whose shuffling raises the test log-loss most.
"""

import argparse
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from benchmarks._common import print_table
from benchmarks.rivals._sets import DATA
from evoensemble import EvoensembleWarning, GPEnsembleClassifier, InputError, read_table, report
from evoensemble.model._holders import model_of


def said(model, X):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", EvoensembleWarning)
        try:
            model.predict(X)
        except InputError as error:
            return str(error)
    return "\n".join(str(each.message) for each in caught)


def by_importance(model, X, y):
    X, y, rng = X[:1000], y[:1000], np.random.default_rng(0)

    def loss(name):
        shuffled = X.assign(**{name: X[name].array[rng.permutation(len(X))]})
        return log_loss(y, model.predict_proba(shuffled), labels=model.classes_)

    return sorted(model_of(model).schema.used_columns, key=loss, reverse=True)


def faults(X, names):
    """For each kind of fault, the most important column that can have it, and its new cells."""
    number = next((name for name in names if pd.api.types.is_numeric_dtype(X[name])), None)
    yield "emptied", names[0], np.nan
    if number is not None:
        yield "scaled by 100", number, X[number] * 100
    cells = X[names[0]]
    if names[0] == number:  # to the next block of numbers, as when codes 1, 2, 3 become 4, 5, 6
        yield "recoded", number, cells + (cells.max() - cells.min() + 1)
    else:
        yield "recoded", names[0], pd.Series(pd.factorize(cells)[0]).map("code {}".format).array


def cost(model, X, number):
    """The time with the check over that without, each the least of several turns."""
    checked = model_of(model)
    times = {checked: [], replace(checked, profile=None): []}
    for _ in range(7):
        for each, own in times.items():
            started = time.process_time()
            for _ in range(number):
                each.predict(X)
            own.append(time.process_time() - started)
    return np.divide(*map(min, times.values()))


def measure(path, preset, seed):
    X, y = read_table(path)
    if y.nunique() > 10 or path.parent.name == "regression":
        y = y.astype(float) > y.astype(float).median()
    X, new, y, y_new = train_test_split(X, y, test_size=0.3, random_state=seed)
    model = GPEnsembleClassifier(preset=preset, random_state=seed).fit(X, y)
    drift, singles = report.drift(model, new), (new.iloc[[row]] for row in range(200))
    row = {"set": path.name.partition(".")[0], "alarm": said(model, new)}
    row["single rows"] = np.mean([bool(said(model, each)) for each in singles])
    moved = (*drift["moved"], *(each["moved"] for each in drift.attrs["predictions"].values()))
    row |= {
        "moved": any(moved),
        "batch": cost(model, new[:1000], 1),
        "one row": cost(model, new[:1], 20),
    }
    for kind, name, cells in faults(new, by_importance(model, new, y_new)):
        row[kind] = repr(name) in said(model, new.assign(**{name: cells}))
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="fast")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", type=Path, default=DATA)
    options = parser.parse_args()
    warnings.simplefilter("ignore", EvoensembleWarning)
    paths = sorted(options.data.glob("business/*/*.csv.gz"))
    runs = pd.DataFrame([measure(path, options.preset, options.seed) for path in paths])
    print_table(runs.columns, runs.round(3).to_numpy())
    print(f"a notice on {runs['alarm'].astype(bool).sum()} of {len(runs)} sets")
    print(f"a notice on {runs['single rows'].mean():.2%} of single rows")
    print(f"drift on {runs['moved'].sum()} of {len(runs)} sets")
    for kind in ("emptied", "scaled by 100", "recoded"):
        print(f"{kind}: named on {runs[kind].dropna().sum()} of {runs[kind].count()}")
    for size in ("batch", "one row"):
        print(f"{size}: {runs[size].median():.3f} times as long; at most {runs[size].max():.3f}")
