"""How long a fit takes, over its time limit, by method, limit and size of table.

Libraries and kernels are loaded by a small fit first. The tables are made up, and regressors take
the three classes' indices as numbers.
"""

import argparse
import time
import warnings

from sklearn.datasets import make_classification

from benchmarks._common import print_table
from evoensemble import (
    EvoensembleWarning,
    GPEnsembleClassifier,
    GPEnsembleRegressor,
    HeterogeneousBaggingClassifier,
    HeterogeneousBaggingRegressor,
)

METHODS = {
    "fusion": (GPEnsembleClassifier, "default"),
    "fusion, fast": (GPEnsembleClassifier, "fast"),
    "fusion, paper": (GPEnsembleClassifier, "paper"),
    "bagging": (HeterogeneousBaggingClassifier, "default"),
    "bagging, paper": (HeterogeneousBaggingClassifier, "paper"),
    "fusion of numbers": (GPEnsembleRegressor, "default"),
    "bagging of numbers": (HeterogeneousBaggingRegressor, "default"),
}
CASES = ("2000:3:1", "30000:5:2", "30000:10:1", "300000:10:2")
TEST_ROWS = 2000


def table(n_rows):
    X, y = make_classification(
        n_rows + TEST_ROWS, 30, n_informative=12, n_classes=3, random_state=0
    )
    return (X[:n_rows], y[:n_rows]), (X[n_rows:], y[n_rows:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, metavar="ROWS:SECONDS:WORKERS")
    cases = [tuple(map(int, case.split(":"))) for case in parser.parse_args().cases]
    warnings.simplefilter("ignore", EvoensembleWarning)
    for kind, preset in METHODS.values():
        kind(preset=preset, cv=2, random_state=0).fit(*table(150)[0])
    rows, ratios = [], []
    for n_rows, limit, n_jobs in cases:
        train, test = table(n_rows)
        for name, (kind, preset) in METHODS.items():
            model = kind(preset=preset, time_limit=limit, n_jobs=n_jobs, random_state=0)
            started = time.perf_counter()
            model.fit(*train)
            ratios.append((time.perf_counter() - started) / limit)
            late = sum("time limit" in reason for reason in model.skipped_.values())
            figures = f"{ratios[-1]:.2f}", late, f"{model.score(*test):.3f}"
            rows.append((name, f"{n_rows:,}", limit, n_jobs, *figures))
    header = (
        "method",
        "rows",
        "limit, s",
        "workers",
        "time / limit",
        "left out for time",
        "accuracy or R²",
    )
    print_table(header, rows)
    print(f"The longest took {max(ratios):.2f} of its limit.")


if __name__ == "__main__":
    main()
