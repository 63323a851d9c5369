"""Time and memory of a whole fit on 1,000 rows and two cores, beside scikit-learn's stacking.

Each is a fresh process with warm caches. "Fit" is the time inside `fit`; "process" adds imports.
Memory is the peak of the proportional set size of the process and its children (Linux only).
"""

import argparse
import sys
import time
from statistics import median

from benchmarks._common import measured, print_table

METHODS = ("default", "fast", "paper", "stacking")


def stacking():
    """The default pool's families, as a scikit-learn user would stack them."""
    from lightgbm import LGBMClassifier
    from sklearn import discriminant_analysis, ensemble, linear_model, neighbors, svm
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    scaled = [
        svm.SVC(),
        linear_model.LogisticRegression(),
        discriminant_analysis.LinearDiscriminantAnalysis(),
        neighbors.KNeighborsClassifier(),
        MLPClassifier(),
    ]
    members = [make_pipeline(StandardScaler(), each) for each in scaled]
    members += [ensemble.RandomForestClassifier(), ensemble.ExtraTreesClassifier()]
    members.append(LGBMClassifier(n_jobs=1, verbose=-1))
    return ensemble.StackingClassifier([(str(i), m) for i, m in enumerate(members)], n_jobs=2)


def fit_once(method, n_classes):
    from sklearn.datasets import make_classification

    from evoensemble import GPEnsembleClassifier

    X, y = make_classification(1000, 20, n_informative=8, n_classes=n_classes, random_state=0)
    ours = GPEnsembleClassifier(preset=method, n_jobs=2, random_state=0)
    model = stacking() if method == "stacking" else ours
    started = time.perf_counter()
    model.fit(X, y)
    print(time.perf_counter() - started)


def measure(method, n_classes):
    command = [sys.executable, "-W", "ignore", "-m", "benchmarks.fit_cost", "--once", method]
    run = measured([*command, n_classes])
    return float(run.output), run.seconds, run.megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--once", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--methods", nargs="+", default=METHODS)
    options = parser.parse_args()
    if options.once:
        return fit_once(options.once[0], int(options.once[1]))
    rows = []
    for n_classes in (2, 4):
        runs = {m: [measure(m, n_classes) for _ in range(options.repeats)] for m in options.methods}
        medians = {m: [*map(median, zip(*each, strict=True))] for m, each in runs.items()}
        peer = medians[options.methods[-1]][0]
        for method, (fit, whole, peak) in medians.items():
            cells = [f"{fit:.1f}", f"{fit / peer:.2f}", f"{whole:.1f}", f"{peak:.0f}"]
            rows.append([n_classes, method, *cells])
    ratio = f"fit / {options.methods[-1]}"
    return print_table(["classes", "method", "fit, s", ratio, "process, s", "memory, MB"], rows)


if __name__ == "__main__":
    main()
