"""Prints the seconds of fits, of one row and of start-up as JSON, on one core."""

import json
import subprocess
import sys
import tempfile
import timeit
from contextlib import chdir
from functools import partial

import evoensemble as ee
from benchmarks.release._tables import scores, table


def least(call, number=1, repeat=1):
    return min(timeit.repeat(call, "gc.enable()", number=number, repeat=repeat)) / number


def command(*arguments):
    line = [sys.executable, "-m", "evoensemble", *arguments]
    return least(partial(subprocess.run, line, check=True, capture_output=True), repeat=3)


if __name__ == "__main__":
    (X, y), (given, labels), seconds = table(1000), scores(5000, 3), {}
    few = {name: values[:300] for name, values in given.items()}
    one = {name: values[:1] for name, values in given.items()}
    cases = {
        "blend": (ee.FormulaFusion(), (few, labels[:300]), (given, labels), one),
        "bagging": (ee.HeterogeneousBaggingClassifier(), table(80), (X, y), X[:1]),
        "fusion": (ee.GPEnsembleClassifier(), table(80), (X, y), X[:1]),
    }
    for name, (model, warm_up, data, row) in cases.items():
        model.set_params(random_state=0).fit(*warm_up)
        seconds[f"{name}: fit"] = least(partial(model.fit, *data))
        seconds[f"{name}: one row"] = least(partial(model.predict_proba, row), 30, 20)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        ee.save(model, "model.evo")
        X[:100].to_csv("rows.csv", index=False)
        seconds["--help"] = command("--help")
        seconds["predict, 100 rows"] = command("predict", "model.evo", "rows.csv")
    print(json.dumps(seconds))
