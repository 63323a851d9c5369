"""The systems under comparison. Each returns test probabilities and its costs."""

import json
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from sklearn.datasets import load_breast_cancer, load_wine

from benchmarks.rivals._costs import prediction_costs, sizes
from benchmarks.rivals._peers import EarlyStoppedLightGBM, pool_stacking
from evoensemble import GPEnsembleClassifier

DEFAULT_LIMIT, BEST_LIMIT = 300, 120
ROOT = Path(__file__).resolve().parents[2]
STORE = ROOT / "benchmarks" / ".store"
AUTOGLUON_PYTHON = STORE / "autogluon" / "bin" / "python"


def in_process_of_its_own(system, preset, limit, name, X, y, X_test, n_classes, folder):
    python = AUTOGLUON_PYTHON if system == "autogluon" else Path(sys.executable)
    if not python.exists():
        raise SystemExit("AutoGluon is not installed; see python -m benchmarks.rivals --help")
    X.assign(label_index=y).to_parquet(folder / "train.parquet")
    X_test.to_parquet(folder / "test.parquet")
    command = [python, "-m", f"benchmarks.rivals._{system}", folder, preset, limit, n_classes]
    with (STORE / "rivals" / f"{name} {system} {preset}.log").open("w") as log:
        subprocess.run(list(map(str, command)), cwd=ROOT, stdout=log, stderr=log, check=True)
    return np.load(folder / "probabilities.npy"), json.loads((folder / "figures.json").read_text())


def compile_kernels():
    """That happens once on a machine, so it is no part of a fit's time."""
    for X, y in (load_wine(return_X_y=True), load_breast_cancer(return_X_y=True)):
        GPEnsembleClassifier(random_state=0).fit(X, y).predict(X)


def peer(make, name, X, y, X_test, n_classes, folder):
    """These have one thread and no time limit, so CPU time serves."""
    started = time.process_time()
    model = make().fit(X, y)
    seconds = time.process_time() - started
    joblib.dump(model, path := folder / "model.joblib")
    probabilities, costs = prediction_costs(model.predict_proba, X_test, time.process_time)
    every_class = np.zeros((len(X_test), n_classes))
    every_class[:, np.unique(y)] = probabilities
    return every_class, {"fit_seconds": seconds, **costs, **sizes(path)}


SYSTEMS = {
    "default": partial(in_process_of_its_own, "evoensemble", "default", DEFAULT_LIMIT),
    "autogluon": partial(in_process_of_its_own, "autogluon", "default", DEFAULT_LIMIT),
    "stacking": partial(peer, pool_stacking),
    "lightgbm": partial(peer, EarlyStoppedLightGBM),
    "best": partial(in_process_of_its_own, "evoensemble", "best", BEST_LIMIT),
    "autogluon-best": partial(in_process_of_its_own, "autogluon", "best_quality", BEST_LIMIT),
}
