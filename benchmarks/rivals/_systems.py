"""The systems under comparison. Each returns test probabilities and its costs."""

import json
import subprocess
import time
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from sklearn.datasets import load_breast_cancer, load_wine

from benchmarks.rivals._costs import prediction_costs, sizes
from benchmarks.rivals._peers import EarlyStoppedLightGBM, pool_stacking
from evoensemble import GPEnsembleClassifier, load, save

DEFAULT_LIMIT, BEST_LIMIT = 300, 120
ROOT = Path(__file__).resolve().parents[2]
STORE = ROOT / "benchmarks" / ".store"
AUTOGLUON_PYTHON = STORE / "autogluon" / "bin" / "python"


def autogluon(preset, limit, name, X, y, X_test, n_classes, folder):
    if not AUTOGLUON_PYTHON.exists():
        raise SystemExit("AutoGluon is not installed; see python -m benchmarks.rivals --help")
    X.assign(label_index=y).to_parquet(folder / "train.parquet")
    X_test.to_parquet(folder / "test.parquet")
    command = [AUTOGLUON_PYTHON, "-m", "benchmarks.rivals._autogluon", folder, preset, limit]
    with (STORE / "rivals" / f"{name} autogluon {preset}.log").open("w") as log:
        arguments = [*map(str, command), str(n_classes)]
        subprocess.run(arguments, cwd=ROOT, stdout=log, stderr=log, check=True)
    return np.load(folder / "probabilities.npy"), json.loads((folder / "figures.json").read_text())


def ours(preset, limit, name, X, y, X_test, n_classes, folder):
    model = GPEnsembleClassifier(preset=preset, time_limit=limit, random_state=0)
    seconds = _fit_seconds(model, X, y)
    save(model, path := folder / "model.evo")
    probabilities, costs = prediction_costs(load(path).predict_proba, X_test)
    learners = " ".join(model.formula_.learners)
    return probabilities, {"fit_seconds": seconds, **costs, **sizes(path), "learners": learners}


def compile_kernels():
    """That happens once on a machine, so it is no part of a fit's time."""
    for X, y in (load_wine(return_X_y=True), load_breast_cancer(return_X_y=True)):
        GPEnsembleClassifier(random_state=0).fit(X, y).predict(X)


def peer(make, name, X, y, X_test, n_classes, folder):
    seconds = _fit_seconds(model := make(), X, y)
    joblib.dump(model, path := folder / "model.joblib")
    probabilities, costs = prediction_costs(model.predict_proba, X_test)
    every_class = np.zeros((len(X_test), n_classes))
    every_class[:, np.unique(y)] = probabilities
    return every_class, {"fit_seconds": seconds, **costs, **sizes(path)}


def _fit_seconds(model, X, y):
    started = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - started


SYSTEMS = {
    "default": partial(ours, "default", DEFAULT_LIMIT),
    "autogluon": partial(autogluon, "default", DEFAULT_LIMIT),
    "stacking": partial(peer, pool_stacking),
    "lightgbm": partial(peer, EarlyStoppedLightGBM),
    "best": partial(ours, "best", BEST_LIMIT),
    "autogluon-best": partial(autogluon, "best_quality", BEST_LIMIT),
}
